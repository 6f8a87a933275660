"""All that Handloom reads of attrs' private details. Each has a canary test.

`attrs.inspect` tells some of this, but it is experimental, and newer than our oldest attrs.
"""

from pathlib import Path
from types import CodeType

import attr

CACHED_HASH = "_attrs_cached_hash"
"""The attribute in which an instance keeps its hash under `cache_hash=True`."""

_SOURCE = str(Path(attr.__file__).parent)


def caches_hash(cls: type) -> bool:
    code = getattr(cls.__hash__, "__code__", None)
    return code is not None and CACHED_HASH in code.co_names


def is_from_attrs(code: CodeType) -> bool:
    """Whether attrs supplied a method ready-made, as it does a frozen class's `__setattr__`."""
    return code.co_filename.startswith(_SOURCE)

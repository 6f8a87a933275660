"""freezegun puts subclasses in place of `date` and `datetime`, in our modules and generated ones.

They then pass for the real classes everywhere but in msgspec and in comparisons of annotations.
"""

from typing import Any

import msgspec


def real_class(kind: Any) -> Any:
    is_fake = getattr(kind, "__module__", None) == "freezegun.api" and isinstance(kind, type)
    return kind.__bases__[0] if is_fake else kind


def write(value: Any) -> Any:
    """msgspec calls this only for a value that it cannot encode."""
    if (real := real_class(type(value))) is type(value):
        raise TypeError(f"Encoding objects of type {real.__name__} is unsupported")
    return real.fromisoformat(value.isoformat())


def read(kind: type, raw: Any) -> Any:
    """msgspec calls this only for a class that it does not know, and checks what it returns."""
    real = real_class(kind)
    return raw if real is kind else msgspec.convert(raw, real)

"""Makes generated code import a library's definitions by their public paths.

A `Ref` names the module that defines something. In a library that is often a private module, which
any release may move. Contracts keep the defining name, so only the import statements change.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache

from handloom_codegen.emit.source import import_lines
from handloom_codegen.emit.text import indent
from handloom_codegen.model.refs import Ref

_IMPORT = re.compile(r"^( *)from ([\w.]+) import (?:\(([^)]*)\)|(.*))$", re.MULTILINE)


def with_public_imports(
    files: Mapping[str, str], public_path: Callable[[Ref], Ref]
) -> dict[str, str]:
    @cache  # Most statements stand in many files.
    def rewrite(statement: str, margin: str, module: str, names: str) -> str:
        listed = (each.split() for each in names.split(","))
        written = {Ref(module, words[0]): words[-1] for words in listed if words}
        public = {public_path(ref): local for ref, local in written.items()}
        return statement if public == written else indent(import_lines(public), len(margin) // 4)

    def in_file(text: str) -> str:
        # Imports end where two blank lines begin the module's first definition.
        top, gap, rest = text.partition("\n\n\n")
        return _IMPORT.sub(lambda x: rewrite(x[0], x[1], x[2], x[3] or x[4]), top) + gap + rest

    return {path: in_file(text) for path, text in files.items()}

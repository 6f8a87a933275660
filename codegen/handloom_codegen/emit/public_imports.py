"""Makes generated code import a library's definitions by their public paths.

A `Ref` names the module that defines something. In a library that is often a private module, which
any release may move. Contracts keep the defining name, so only the import statements change.
"""

import re
from collections.abc import Callable

from handloom_codegen.emit.source import import_lines
from handloom_codegen.emit.text import indent
from handloom_codegen.model.refs import Ref

_IMPORT = re.compile(r"^( *)from ([\w.]+) import (?:\(([^)]*)\)|(.*))$", re.MULTILINE)


def with_public_imports(text: str, public_path: Callable[[Ref], Ref]) -> str:
    def rewrite(statement: re.Match[str]) -> str:
        margin, module = statement[1], statement[2]
        listed = (each.split() for each in (statement[3] or statement[4]).split(","))
        written = {Ref(module, words[0]): words[-1] for words in listed if words}
        public = {public_path(ref): local for ref, local in written.items()}
        return statement[0] if public == written else indent(import_lines(public), len(margin) // 4)

    # Imports end where two blank lines begin the module's first definition.
    top, gap, rest = text.partition("\n\n\n")
    return _IMPORT.sub(rewrite, top) + gap + rest

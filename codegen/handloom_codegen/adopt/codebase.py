"""All of a project's Python files, tests and scripts included, and names followed between them."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import libcst as cst

from handloom._util.project import Project
from handloom.errors import ConfigError
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import UNKNOWN, literal
from handloom_codegen.dotted import module_at
from handloom_codegen.python_files import python_files


class Codebase:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.files = [self._read(path) for path in sorted(set(self._paths()))]
        self.modules = {file.module: file for file in self.files}

    def matching(self, pattern: str) -> list[File]:
        """The files whose text has a pattern. Parsing is slow, so only these are looked into."""
        search = re.compile(pattern.encode()).search
        return [file for file in self.files if search(file.content)]

    @cached_property
    def asking_by_id(self) -> File | None:
        """A file that looks up or revokes a Celery task."""
        files = self.matching(r"\bAsyncResult\(|\bcontrol\.(?:revoke|terminate)\(")
        return next((file for file in files if not file.is_test), None)

    def name_of(self, file: File, node: cst.CSTNode) -> str:
        """The full name of an expression or its callee, in the module that defines it."""
        return self.follow(file.dotted(node.func if isinstance(node, cst.Call) else node))

    def follow(self, dotted: str, seen: frozenset[str] = frozenset()) -> str:
        """Follow a full name through the project's own imports."""
        file, name, rest = self.split(dotted)
        if not file or dotted in seen:
            return dotted
        if name.encode() not in file.content and b"import *" not in file.content:
            return dotted
        names, seen = file.bindings[file.tree], seen | {dotted}
        if name in names:
            origin = next((each for each in names[name] if isinstance(each, str)), None)
            return self.follow(f"{origin}{rest}", seen) if origin else dotted
        for star in names.get("*", ()):
            if self.definition(found := self.follow(f"{star}.{name}", seen)):
                return f"{found}{rest}"
        return dotted

    def split(self, dotted: str) -> tuple[File | None, str, str]:
        """The file that a full name leads into, the name there, and the attributes after it."""
        parts = dotted.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            if file := self.modules.get(".".join(parts[:cut])):
                return file, parts[cut], "".join(f".{each}" for each in parts[cut + 1 :])
        return None, "", ""

    def definition(self, dotted: str) -> tuple[File, cst.Name] | None:
        """The last statement that binds a name at the top level of one of the project's modules."""
        file, name, rest = self.split(dotted)
        if not file or rest:
            return None
        found = [x for x in file.bindings[file.tree].get(name, ()) if isinstance(x, cst.Name)]
        return (file, found[-1]) if found else None

    def is_imported(self, module: str, name: str) -> bool:
        """Whether any file may import a name from a module, as far as a skim of its text shows."""
        last = module.rpartition(".")[2]
        for file in self.files:
            if last.encode() in file.content and name.encode() in file.content:
                for origin in (x for each in file.skimmed.values() for x in each):
                    if origin.attributes == (name,) and file.absolute(origin.module) == module:
                        return True
        return False

    def value(self, file: File, node: cst.CSTNode | None, depth: int = 0) -> object:
        """A literal, a module constant that is assigned once, or a product of those."""
        if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Multiply):
            left, right = (self.value(file, each, depth) for each in (node.left, node.right))
            if isinstance(left, int | float) and isinstance(right, int | float):
                return left * right
        found = literal(node)
        is_name = found is UNKNOWN and isinstance(node, cst.Name | cst.Attribute)
        if node and is_name and (defined := self.definition(self.name_of(file, node))):
            home, name = defined
            if len(home.bound(name)) == 1 and depth < 10:
                return self.value(home, home.assigned(name), depth + 1)
        return found

    def _paths(self) -> Iterator[Path]:
        project, output = self.project, self.project.output_dir
        outside = [each for each in project.import_roots if not each.is_relative_to(project.root)]
        for path in chain.from_iterable(map(python_files, (project.root, *outside))):
            if not (path.is_symlink() or path.is_relative_to(output)):
                yield path

    def _read(self, path: Path) -> File:
        project = self.project
        root = next((each for each in path.parents if each in project.import_roots), project.root)
        module = module_at(path.relative_to(root))
        shown = Path(os.path.relpath(path, project.root)).as_posix()
        try:
            return File(path, shown, module, path.read_bytes())
        except OSError as error:
            raise ConfigError(f"cannot read {shown}: {error.strerror}") from None

"""A task, and all that converting it would change."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import libcst as cst

from handloom.declarations.names import attribute_name
from handloom_codegen.adopt.codebase import Codebase
from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import UNKNOWN, keywords


@dataclass(frozen=True)
class Choices:
    """What the user asked for, and vouched for."""

    library: Literal["celery", "dramatiq"]
    only: tuple[str, ...] = ()
    """The modules, packages or tasks to convert. All, if it is empty."""
    on_celery: bool = False
    assume_json: bool = False
    assumed_bases: tuple[str, ...] = ()
    dropped_options: tuple[str, ...] = ()
    ignore_names: bool = False
    ignore_tests: bool = False

    def assumes(self, dotted: str) -> bool:
        return any(f".{dotted}".endswith(f".{each}") for each in self.assumed_bases)


class Remark(NamedTuple):
    file: str
    line: int
    text: str

    @classmethod
    def at(cls, file: File, node: cst.CSTNode, text: str) -> "Remark":
        return cls(file.shown, file.line(node), text)


class Obstacle(Exception):
    """Why a task is left as it is."""

    def __init__(self, file: File, node: cst.CSTNode, reason: str) -> None:
        super().__init__(reason)
        self.remark = Remark.at(file, node, reason)


class Edit(NamedTuple):
    file: File
    node: cst.CSTNode
    change: Callable[[Any], Any]
    """Takes the node, with the edits below it made, and gives what replaces it."""


class Import(NamedTuple):
    file: File
    scope: cst.CSTNode
    module: str
    name: str
    alias: str


@dataclass(eq=False)
class Task:
    codebase: Codebase
    choices: Choices
    file: File
    function: cst.FunctionDef
    decorator: cst.Decorator
    maker: str
    """The full name of its decorator."""
    job_name: str = ""
    job_options: dict[str, str] = field(default_factory=dict)
    """The code of each option of `@job`."""
    callers: set[File] = field(default_factory=set)
    """The files that call it as a plain function."""
    sends: list[tuple[File, str]] = field(default_factory=list)
    """Each place that enqueues it, with the scheduler's method; `using` too, if it has options."""
    tied: list["Task"] = field(default_factory=list)
    """The tasks that share a table with it, and so are converted with it or not at all."""
    edits: list[Edit] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    left: Remark | None = None

    @property
    def name(self) -> str:
        return self.function.name.value

    @property
    def dotted(self) -> str:
        return f"{self.file.module}.{self.name}"

    @property
    def attribute(self) -> str:
        return attribute_name(self.job_name)

    @property
    def options(self) -> dict[str, cst.BaseExpression]:
        given = keywords(self.decorator.decorator)
        return {name: given[name] for name in given if name not in self.choices.dropped_options}

    @property
    def message_name(self) -> str:
        """The name that its messages carry; "" if that cannot be read."""
        is_celery = self.choices.library == "celery"
        name = self.option("name" if is_celery else "actor_name", None)
        if name is UNKNOWN:
            return ""
        return str(name or (self.dotted if is_celery else self.name))

    def option(self, name: str, default: object) -> object:
        """The value of one of its decorator's options, or `UNKNOWN`."""
        node = self.options.get(name)
        return self.codebase.value(self.file, node) if node else default

    def obstacle(self, node: cst.CSTNode, reason: str) -> Obstacle:
        return Obstacle(self.file, node, reason)

    def note(self, file: File, node: cst.CSTNode, text: str) -> None:
        self.notes.append(Remark.at(file, node, text))

    def edit(self, file: File, node: cst.CSTNode, change: Callable[[Any], Any]) -> None:
        self.edits.append(Edit(file, node, change))

    def ours(self, name: str) -> str:
        """Import one of Handloom's names beside the task, and return what to call it."""
        return self.need(self.file, self.function.body, "handloom", name)

    def need(
        self,
        file: File,
        at: cst.CSTNode,
        module: str,
        name: str,
        scope: cst.CSTNode | None = None,
        prefix: str = "handloom",
    ) -> str:
        """Import a name for use at a node, under an alias if it means something else there."""
        around = [at, file.parents[at], *file.scopes(at)]

        def is_free(alias: str) -> bool:
            bound = [x for each in around for x in file.bindings.get(each, {}).get(alias, ())]
            if not bound and "*" in file.bindings[file.tree]:
                return all(each.value != alias or file.bound(each) for each in file.references)
            return all(each == f"{module}.{name}" for each in bound)

        alias = name
        while not is_free(alias):
            alias = f"{prefix.title()}{alias}" if alias[0].isupper() else f"{prefix}_{alias}"
        self.imports.append(Import(file, scope or file.tree, module, name, alias))
        return alias

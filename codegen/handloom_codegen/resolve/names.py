"""Follow a name through scopes, imports and re-exports to what it stands for."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple, TypeAlias

from handloom_codegen.dotted import is_within
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import NOT_INSTALLED
from handloom_codegen.program import INJECTABLE_OUTPUT
from handloom_codegen.read import summary as s
from handloom_codegen.read.sources import Sources
from handloom_codegen.resolve.scopes import Binding, Scope, SourceModule, in_effect

_EMPTY = s.Summary((), None, False)
_MODULES_WITHOUT_FILES = ("collections.abc", "os.path")
_OUTPUT_MODULES = ("invokers", "schedulers", "serializers")


class Imported(NamedTuple):
    """A module, which is not read until something is asked of it."""

    name: str


class External(NamedTuple):
    """Something known by its name alone: its source is not read, or it is a member of a value."""

    ref: Ref


class Parameter(NamedTuple):
    """A type parameter in the brackets of `owner`."""

    declaration: s.TypeParameter
    owner: Binding


class Missing(NamedTuple):
    reason: str
    ref: Ref | None = None


Target: TypeAlias = Binding | Imported | External | Parameter | Missing

_UNDEFINED = Missing("it is not defined")


class Names:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._exported: dict[tuple[str, str], Target] = {}
        self._following: set[object] = set()
        self._loops = 0
        self.choices = 0
        """How often a lookup has chosen one of several branches that bind a name."""
        self.branches: set[tuple[Binding, ...]] = set()
        """The statements that each such choice was between, with the chosen one first."""
        self._chosen: set[tuple[str, str]] = set()
        self._written: dict[Ref, set[Ref]] = {}
        self.unreadable: dict[str, tuple[str, s.Unreadable]] = {}
        """The modules that were needed and could not be read, each with its path."""
        self.module = cache(self._load)
        self.is_unread = cache(self._is_unread)
        self._is_own = cache(sources.is_own)
        self.imported = cache(self._imported)
        self.definition = cache(self._definition)

    def resolve(
        self, name: s.Dotted, place: Binding, *, as_type: bool = False, deferred: bool = False
    ) -> Target:
        """Look a name up from a statement: as of that statement or, if `deferred`, afterwards."""
        target = self._lookup(name.parts[0], place, as_type, deferred)
        for part in name.parts[1:]:
            owner = self.unalias(target)
            target = self._attribute(owner, part)
            if isinstance(owner, Imported):
                self._note_path(place, Ref(owner.name, part), target)
        return target

    def _note_path(self, place: Binding, path: Ref, target: Target) -> None:
        """Remember how the project's own code reaches a library's definition."""
        if isinstance(target, Binding | External) and target.ref != path:
            is_own = self._is_own
            if is_own(place.scope.module.name) and not is_own(path.module):
                self._written.setdefault(target.ref, set()).add(path)

    def public_path(self, ref: Ref) -> Ref:
        """The path to a library's definition that the user wrote, or else a public one."""
        if self.is_unread(ref.module) or self._is_own(ref.module):
            return ref
        if written := self._written.get(ref):
            return min(written, key=lambda path: ("._" in path.module, len(path.module), path))
        parts = ref.module.split(".")
        private = next((i for i, part in enumerate(parts) if part.startswith("_")), 0)
        for count in range(private, 0, -1):
            module = self.module(".".join(parts[:count]))
            if isinstance(module, SourceModule):
                found = self._bound(module.scope, ref.qualname)
                bindings = module.scope.names.get(ref.qualname, ())
                is_sure = not any(each.statement.guard.is_conditional for each in bindings)
                if isinstance(found, Binding) and found.ref == ref and is_sure:
                    return Ref(module.name, ref.qualname)
        return ref

    def attributes(self, target: Target, names: Iterable[str]) -> Target:
        for name in names:
            target = self._attribute(self.unalias(target), name)
        return target

    def unalias(self, target: Target) -> Target:
        """See through `Alias = Name`, however many there are in a row."""
        seen = set()
        while isinstance(target, Binding):
            statement = target.statement
            if not (isinstance(statement, s.Assignment) and isinstance(statement.value, s.Dotted)):
                break
            if target in seen or target in self._following:
                return Missing("it is defined in terms of itself", target.ref)
            seen.add(current := target)
            self._following.add(current)
            target = self.resolve(statement.value, current)
            self._following.remove(current)
        return target

    def _definition(self, ref: Ref) -> Binding | None:
        """The statement that a reference names, once its module has been imported."""
        module = None if self.is_unread(ref.module) else self.module(ref.module)
        if not isinstance(module, SourceModule):
            return None
        scope, found = module.scope, None
        for name in ref.qualname.split("."):
            if found and not isinstance(found.statement, s.Class):
                return None
            target = self._bound(found.body if found else scope, name)
            if not (isinstance(target, Binding) and target.scope.module is module):
                return None
            found = target
        return found

    def qualified(self, name: str) -> Target:
        """Resolve a full dotted name, as the settings give them."""
        module, *rest = name.split(".")
        while rest[1:] and self._submodule(module, rest[0]):
            module += f".{rest.pop(0)}"
        return self.attributes(self.imported(module), rest)

    def _imported(self, name: str) -> Imported | Missing:
        if self.is_unread(name) or (not name.startswith(".") and self._sources.find(name)):
            return Imported(name)
        return Missing(f"module {name!r} {NOT_INSTALLED}")

    def _is_unread(self, module: str) -> bool:
        """Whether the rules know a module's contents by name, so that its source is not needed."""
        return (
            self._is_output(module)
            or Ref(module, "").is_known_library
            or module == "typing_extensions"
            or self._sources.is_standard(module.partition(".")[0])
        )

    def _is_output(self, module: str) -> bool:
        return is_within(module, self._sources.output_package)

    def _load(self, name: str) -> SourceModule | Missing:
        file = self._sources.find(name)
        if file is None:
            return Missing(f"module {name!r} {NOT_INSTALLED}")
        summary = self._sources.summary(file.path) if file.path and not file.is_compiled else _EMPTY
        if isinstance(summary, s.Unreadable):
            self.unreadable[name] = file.path, summary
            return Missing(f"module {name!r} cannot be read: {summary.message}")
        return SourceModule(name, file, summary)

    def _lookup(self, name: str, place: Binding, as_type: bool, deferred: bool) -> Target:
        for binding in place.outwards:
            scope = binding.scope
            if name in binding.type_parameters:
                return Parameter(binding.type_parameters[name], binding)
            # A class body is out of sight of the classes and functions inside it.
            if binding is place or not scope.is_class:
                if scope.owner and name in scope.owner.parameters:
                    return Missing("it is a parameter")
                if found := self._bound(scope, name, None if deferred else binding.index, as_type):
                    return found
        if hasattr(builtins, name):
            return External(Ref("builtins", name))
        # Not bound yet: a forward reference, which stubs and Python 3.14 need not quote.
        later = (self._bound(each.scope, name, None, as_type) for each in place.outwards)
        return next((found for found in later if found and found is not place), _UNDEFINED)

    def _bound(
        self, scope: Scope, name: str, before: int | None = None, as_type: bool = False
    ) -> Target | None:
        """What a scope binds a name to, at the end or `before` a statement."""
        bindings = scope.names.get(name, ())
        if not (bindings or scope.stars):
            return None
        limit = len(scope.bindings) if before is None else before
        if len(bindings) == 1 and not (scope.stars or (as_type and scope.is_class)):
            return self.follow(bindings[0], name) if bindings[0].index < limit else None
        bindings = [each for each in bindings if each.index < limit]
        if as_type and scope.is_class:
            bindings = [each for each in bindings if _may_name_a_type(each.statement)]
        if scope.stars:
            # A star import is opened only if it could hide what is bound by name.
            floor = in_effect(bindings)[0].index if bindings else -1
            stars = (each for each in scope.stars if floor < each.index < limit)
            bindings += (each for each in stars if self._star_gives(each, name))
            bindings.sort(key=lambda each: each.index)
        if len(bindings) > 1:
            return self._first_available(in_effect(bindings), name)
        return self.follow(bindings[0], name) if bindings else None

    def _first_available(self, branches: Sequence[Binding], name: str) -> Target:
        if len(branches) > 1:
            self.choices += 1
            self.branches.add(tuple(branches))
        first = self.follow(branches[0], name)
        if isinstance(first, Missing):
            for branch in branches[1:]:
                target = self.follow(branch, name)
                if not (isinstance(target, Missing) or _is_placeholder(branch.statement)):
                    return target
        return first

    def follow(self, binding: Binding, name: str) -> Target:
        """What one statement binds a name to, through any imports."""
        statement = binding.statement
        if not isinstance(statement, s.Import):
            return binding
        source = binding.source
        attribute = name if statement.name == "*" else statement.attribute
        module = self.imported(source)
        if attribute is None:
            return module
        if isinstance(module, Missing):
            return Missing(module.reason, Ref(source, attribute))
        target = self._export(source, attribute)
        self._note_path(binding, Ref(source, attribute), target)
        return target

    def _attribute(self, target: Target, name: str) -> Target:
        match target:
            case Imported(module):
                return self._export(module, name)
            case Binding(statement=s.Class()):
                return self._member(target, name, set()) or External(target.ref.member(name))
            case Binding() | External():
                return External(target.ref.member(name))
            case Missing(reason, ref):
                return Missing(reason, ref and ref.member(name))
        return Missing("a type parameter has no attributes")

    def _member(self, owner: Binding, name: str, seen: set[Binding]) -> Target | None:
        if owner in seen or owner in self._following or not isinstance(owner.statement, s.Class):
            return None
        seen.add(owner)
        if found := self._bound(owner.body, name):
            return found
        for written in owner.statement.bases:
            base = written.value if isinstance(written, s.Subscript) else written
            if isinstance(base, s.Dotted):
                self._following.add(owner)
                target = self.unalias(self.resolve(base, owner))
                self._following.remove(owner)
                if isinstance(target, Binding) and (found := self._member(target, name, seen)):
                    return found
        return None

    def _export(self, module: str, name: str) -> Target:
        key = module, name
        if key in self._exported:
            self.choices += key in self._chosen
            return self._exported[key]
        if key in self._following:
            # As in `from . import jobs` within a package's own __init__.
            self._loops += 1
            return self._submodule(module, name) or Missing("it is imported in a circle")
        loops, choices = self._loops, self.choices
        self._following.add(key)
        target = self._unread(module, name) if self.is_unread(module) else self._read(module, name)
        self._following.remove(key)
        if self.choices > choices:
            self._chosen.add(key)
        # What is found from inside a circle of imports depends on where it was entered.
        if self._loops == loops or not self._following:
            self._exported[key] = target
        return target

    def _read(self, module_name: str, name: str) -> Target:
        if f"{module_name}.{name}" == self._sources.output_package:
            return Imported(self._sources.output_package)
        module, ref = self.module(module_name), Ref(module_name, name)
        if isinstance(module, Missing):
            return Missing(module.reason, ref)
        if found := self._bound(module.scope, name) or self._submodule(module_name, name):
            return found
        if module.file.is_compiled:
            return External(ref)
        stubs = self._stubs(module)
        found = self._bound(stubs.scope, name) if stubs else None
        if found and not (isinstance(found, Binding) and found.scope.module is stubs):
            return found
        if found or module.scope.names.get("__getattr__"):
            return External(ref)
        return Missing(f"module {module_name!r} has no {name!r}", ref)

    def _stubs(self, module: SourceModule) -> SourceModule | None:
        """The stub beside a source file, which lists what that binds only as it runs."""
        file = module.file._replace(path=f"{module.file.path}i")
        summary = self._sources.summary(file.path) if file.path.endswith(".pyi") else None
        return SourceModule(module.name, file, summary) if isinstance(summary, s.Summary) else None

    def _unread(self, module: str, name: str) -> Target:
        full_name = f"{module}.{name}"
        if self._is_output(module):
            is_module = module == self._sources.output_package and name in _OUTPUT_MODULES
        elif module == "handloom" and name in _public_names(module):
            is_module = False
        else:
            is_module = full_name in _MODULES_WITHOUT_FILES or bool(self._submodule(module, name))
        return Imported(full_name) if is_module else External(Ref.canonical(module, name))

    def _submodule(self, module: str, name: str) -> Imported | None:
        return Imported(f"{module}.{name}") if self._sources.find(f"{module}.{name}") else None

    def _star_gives(self, star: Binding, name: str) -> bool:
        source = star.source
        if self._is_output(source):
            suffix = {"schedulers": "Scheduler", "invokers": "Invoker"}.get(source.split(".")[-1])
            if suffix:
                return name.endswith(suffix) and name != suffix
            return name in INJECTABLE_OUTPUT
        if self.is_unread(source):
            return name in _public_names(source)
        module = self.module(source) if isinstance(self.imported(source), Imported) else None
        if not isinstance(module, SourceModule):
            return False
        if module.summary.exports is not None:
            return name in module.summary.exports
        if name.startswith("_"):
            return False
        if (star, name) in self._following:
            self._loops += 1
            return False
        self._following.add((star, name))
        found = self._bound(module.scope, name)
        self._following.remove((star, name))
        return found is not None


@cache
def _public_names(module_name: str) -> frozenset[str]:
    """What a star import takes from the standard library or one that we depend on: no user code."""
    try:
        module = import_module(module_name)
    except ImportError:
        return frozenset()
    return frozenset(getattr(module, "__all__", [n for n in vars(module) if n[0] != "_"]))


def _may_name_a_type(statement: s.Statement) -> bool:
    """In a class body, a field or method named `date` does not hide the type `date`."""
    if not isinstance(statement, s.Assignment):
        return not isinstance(statement, s.Function)
    if isinstance(statement.annotation, s.Dotted):
        return statement.annotation.parts[-1] == "TypeAlias"
    if isinstance(statement.value, s.Call):
        callee = statement.value.callee
        return isinstance(callee, s.Dotted) and callee.parts[-1] in ("NewType", "TypeVar")
    return not statement.annotation and not isinstance(statement.value, s.Literal)


def _is_placeholder(statement: s.Statement) -> bool:
    """Whether this is the `Client = None` that stands in for an optional import."""
    return isinstance(statement, s.Assignment) and statement.value in (
        s.Literal("None"),
        s.Dotted(("Any",)),
        s.Dotted(("object",)),
    )

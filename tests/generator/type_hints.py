"""Compare the resolver with `typing.get_type_hints`, over the record classes of real packages."""

import collections.abc
import dataclasses
import importlib
import inspect
import json
import pkgutil
import sys
import types
import typing
import warnings
from pathlib import Path

import attrs
import typing_extensions

from handloom._util.project import Project
from handloom_codegen.cache import Cache
from handloom_codegen.model import types as t
from handloom_codegen.model.classes import lineage
from handloom_codegen.model.refs import Ref
from handloom_codegen.read.sources import Sources
from handloom_codegen.resolve.catalog import SourceCatalog


def compare_package(package):
    """Return how many fields agree, and a line for each that does not."""
    catalog = SourceCatalog(Sources(Project(Path.cwd()), Cache(Path.cwd())))
    agreed, disagreements = 0, []
    for cls in record_classes(package):
        written = {
            attribute.name: attribute.type
            for facts, _ in reversed(list(lineage(catalog, t.Instance(ref_of(cls)))))
            for attribute in facts.attributes
            if attribute.type and not attribute.qualifiers
        }
        for name, hint in hints_of(cls).items():
            ours = written.get(name)
            if ours and all(map(is_accepted, t.walk(ours))):
                if agrees(t.plain(ours), hint):
                    agreed += 1
                else:
                    disagreements.append(f"{ref_of(cls).fullname}.{name}: {ours} is not {hint}")
    return agreed, disagreements


def is_accepted(part):
    """An alias from a library that is not read, such as pydantic, is known only by its name."""
    if isinstance(part, t.Instance) and part.ref.is_known_library:
        return inspect.isclass(load(part.ref))
    return not isinstance(part, t.Unresolved)


def record_classes(package):
    root = importlib.import_module(package)
    found = pkgutil.walk_packages(root.__path__, f"{package}.", onerror=lambda name: None)
    with warnings.catch_warnings(action="ignore"):
        for name in [package, *(each.name for each in found)]:
            if name.endswith("__main__") or ".test" in name:
                continue
            try:
                module = importlib.import_module(name)
            except Exception:  # An integration whose library is not installed.
                continue
            for cls in list(vars(module).values()):
                is_own = inspect.isclass(cls) and cls.__module__ == name
                if is_own and (dataclasses.is_dataclass(cls) or attrs.has(cls)):
                    yield cls


def hints_of(cls):
    try:
        return typing.get_type_hints(cls)
    except (NameError, TypeError, AttributeError):  # Names imported only for type checkers.
        return {}


def ref_of(cls):
    return Ref(cls.__module__, cls.__qualname__)


def load(ref):
    if ref.module == "typing" and not hasattr(typing, ref.qualname):
        return getattr(typing_extensions, ref.qualname)
    return pkgutil.resolve_name(f"{ref.module}:{ref.qualname}")


def agrees(ours, hint):
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(origin or hint, typing_extensions.TypeAliasType):
        value = (origin or hint).__value__
        return isinstance(ours, t.AliasType) or agrees(ours, value[args] if args else value)
    if origin is typing.Annotated:
        return agrees(ours, args[0])
    match ours:
        case t.AliasType():
            # typing unfolds a recursive alias once, and leaves a forward reference inside.
            return isinstance(hint, typing.ForwardRef) or origin is not None
        case t.UnionType(members):
            theirs = list(members_of(hint))
            return all(
                any(agrees(a, b) for b in theirs) for a in members if type(a) is not t.AliasType
            ) and all(any(agrees(a, b) for a in members) for b in theirs)
        case t.NoneType():
            return hint in (None, types.NoneType)
        case t.AnyType():
            # A generic alias that is used bare keeps its variables at run time.
            return hint is typing.Any or isinstance(hint, typing.TypeVar)
        case t.TypeVariable(name):
            return name == getattr(hint, "__name__", None) or hint is typing_extensions.Self
        case t.NewType(ref):
            return load(ref) is hint
        case t.LiteralType(value):
            value = load(value.enum)[value.name] if isinstance(value, t.EnumMember) else value
            return origin is typing.Literal and args == (value,)
        case t.TupleType(items):
            return origin is tuple and all_agree(items, args)
        case t.CallableType(parameters, returns):
            if (origin or hint) is not collections.abc.Callable:
                return False
            if not args:
                return returns == t.ANY
            return agrees(returns, args[1]) and (not parameters or all_agree(parameters, args[0]))
        case t.Instance(ref, arguments):
            cls = load(ref)
            given = [arg for arg in args if arg is not Ellipsis]
            return (typing.get_origin(cls) or cls) is (origin or hint) and all_agree(
                arguments, given
            )


def all_agree(ours, hints):
    return len(ours) == len(hints) and all(map(agrees, ours, hints))


def members_of(hint):
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        for arg in args:
            yield from members_of(arg)
    elif origin is typing.Literal:
        yield from (None if arg is None else typing.Literal[arg] for arg in args)
    else:
        yield hint


if __name__ == "__main__":
    print(json.dumps([compare_package(package) for package in sys.argv[1:]]))

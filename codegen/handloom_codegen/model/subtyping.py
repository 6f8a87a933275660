"""Whether one type is acceptable where another is declared."""

import pkgutil
import sys

from msgspec import Struct

from handloom.staleness.subtyping import NOT_PROTOCOL_MEMBERS, is_standard_subclass
from handloom_codegen.model import classes, types as t
from handloom_codegen.model.facts import Catalog, FunctionFacts
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import ANY, Instance, Type, plain

_PROPERTIES = {"builtins.property", "functools.cached_property"}
_KEEP_RETURN_TYPE = {"abc.abstractmethod", "typing.override"}
_AWAITABLE = Ref("collections.abc", "Awaitable")


def is_subtype(catalog: Catalog, actual: Type, declared: Type) -> bool:
    """Nominal for classes and structural for protocols, with type arguments taken as covariant.

    `Any`, and a type that could not be resolved, fit either way.
    """
    return _Comparison(catalog, frozenset()).fits(plain(actual), plain(declared))


class _Comparison(Struct, frozen=True):
    catalog: Catalog
    assumed: frozenset[tuple[Type, Type]]
    """The pairs being compared further up, which lets recursive types end."""

    def fits(self, actual: Type, declared: Type) -> bool:
        if actual == declared or t.key_of(declared) == "builtins.object":
            return True
        if (actual, declared) in self.assumed:
            return True
        inner = _Comparison(self.catalog, self.assumed | {(actual, declared)})
        match actual, declared:
            case (t.AnyType() | t.Unresolved(), _) | (_, t.AnyType() | t.Unresolved()):
                return True
            case t.AliasType() as alias, _:
                return inner.fits(plain(classes.expand(self.catalog, alias)), declared)
            case _, t.AliasType() as alias:
                return inner.fits(actual, plain(classes.expand(self.catalog, alias)))
            case t.UnionType(members), _:
                return all(self.fits(member, declared) for member in members)
            case _, t.UnionType(members):
                return any(self.fits(actual, member) for member in members)
            case _, t.TypeVariable(bound=bound):
                return inner.fits(actual, bound or ANY)
            case (t.NewType(base=wider), _) | (t.TypeVariable(bound=Instance() as wider), _):
                return self.fits(wider, declared)
            case t.LiteralType(t.EnumMember(enum)), Instance():
                return self.fits(Instance(enum), declared)
            case t.LiteralType(value), Instance():
                return self.fits(t.builtin(type(value).__name__), declared)
            case t.TupleType(items), t.TupleType(slots):
                return len(items) == len(slots) and all(map(self.fits, items, slots))
            case t.TupleType(items), Instance():
                return self.fits(t.builtin("tuple", t.union(items or (ANY,))), declared)
            case t.CallableType(_, returns), t.CallableType(_, expected):
                return self.fits(returns, expected)
            case t.NoneType(), Instance(ref):
                return ref.key == "collections.abc.Hashable"
            case Instance() as instance, Instance() as base:
                return inner._inherits(instance, base) or inner._conforms(instance, base)
        return False

    def _inherits(self, actual: Instance, declared: Instance) -> bool:
        return any(
            (base.ref == declared.ref or _standard_subclass(base.ref, declared.ref))
            and all(map(self.fits, map(plain, base.args), declared.args))
            for base in classes.ancestors(self.catalog, actual)
        )

    def _conforms(self, actual: Instance, protocol: Instance) -> bool:
        if protocol.ref.module == "collections.abc":
            required = getattr(_standard_class(protocol.ref), "__abstractmethods__", ())
            structural = "__subclasshook__" in vars(_standard_class(protocol.ref) or int)
            return structural and all(self._member(actual, name) for name in required)
        if not classes.is_protocol(self.catalog, protocol.ref):
            return False
        names = {
            name
            for facts, _ in classes.lineage(self.catalog, protocol)
            for name in (*facts.methods, *(attribute.name for attribute in facts.attributes))
        }
        return all(
            self._member_fits(self._member(actual, name), self._member(protocol, name))
            for name in sorted(names - NOT_PROTOCOL_MEMBERS)
        )

    def _member(self, instance: Instance, name: str) -> Type | FunctionFacts | None:
        """A method, or the type of an attribute or property."""
        known: Type | None = None
        for facts, arguments in classes.lineage(self.catalog, instance):
            for attribute in facts.attributes:
                if attribute.name == name and attribute.type:
                    return plain(t.substitute(attribute.type, arguments))
            if name in facts.methods and (
                method := classes.find_method(self.catalog, instance, name)
            ):
                is_property = _PROPERTIES & classes.decorator_keys(self.catalog, method)
                return plain(method.returns or ANY) if is_property else method
            untyped = (*facts.assigned, *(attribute.name for attribute in facts.attributes))
            may_hide_it = any(isinstance(base, t.Unresolved) for base in facts.bases)
            if name in untyped or may_hide_it or "__getattr__" in facts.methods:
                known = ANY
        standard = (_standard_class(base.ref) for base in classes.ancestors(self.catalog, instance))
        return ANY if any(base and hasattr(base, name) for base in standard) else known

    def _member_fits(
        self, actual: Type | FunctionFacts | None, declared: Type | FunctionFacts | None
    ) -> bool:
        if actual is None or declared is None:
            return False
        if isinstance(actual, FunctionFacts) and isinstance(declared, FunctionFacts):
            return self.fits(self._result(actual), self._result(declared))
        if isinstance(actual, FunctionFacts) or isinstance(declared, FunctionFacts):
            return any(isinstance(each, t.AnyType | t.CallableType) for each in (actual, declared))
        return self.fits(actual, declared)

    def _result(self, method: FunctionFacts) -> Type:
        """What a call gives, which is unknown under a decorator such as `contextmanager`."""
        if classes.decorator_keys(self.catalog, method) - _KEEP_RETURN_TYPE:
            return ANY
        returns = t.substitute(plain(method.returns or ANY), {"Self": ANY})
        if method.is_async and not method.is_generator:
            return Instance(_AWAITABLE, (returns,))
        if isinstance(returns, Instance) and returns.ref.key == "collections.abc.Coroutine":
            return Instance(_AWAITABLE, returns.args[2:])
        return returns


def _standard_subclass(actual: Ref, declared: Ref) -> bool:
    base = _standard_class(declared)
    return base is not None and is_standard_subclass(_standard_class(actual), base)


def _standard_class(ref: Ref) -> type | None:
    """Import a class of the standard library, which is safe: it runs no code of the user's."""
    if ref.package not in sys.stdlib_module_names:
        return None
    try:
        found = pkgutil.resolve_name(f"{ref.module}:{ref.qualname}")
    except (ImportError, AttributeError):
        return None
    return found if isinstance(found, type) else None

"""What follows from the facts: inheritance, members, and the values behind names."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from handloom_codegen.model import types as t
from handloom_codegen.model.facts import (
    AliasFacts,
    Catalog,
    ClassFacts,
    FunctionFacts,
    VariableFacts,
)
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance, Type, substitute
from handloom_codegen.model.values import Call, Constant, Items, Name, Starred, Value, callee_key

_MAX_DEPTH = 12
"""Ends the expansion of a name that is defined in terms of itself, such as `A = (*A, B)`."""


def class_facts(catalog: Catalog, ref: Ref) -> ClassFacts | None:
    facts = catalog.lookup(ref)
    return facts if type(facts) is ClassFacts else None


def bind(parameters: Sequence[t.TypeVariable], args: Sequence[Type]) -> dict[str, Type]:
    """Pair type parameters with arguments. One left out takes its default, or else `Any`."""
    bound: dict[str, Type] = {}
    for index, parameter in enumerate(parameters):
        given = index < len(args)
        bound[parameter.name] = (
            args[index] if given else substitute(parameter.default or t.ANY, bound)
        )
    return bound


def expand(catalog: Catalog, alias: t.AliasType) -> Type:
    """Unfold a recursive alias once."""
    facts = catalog.lookup(alias.ref)
    if not isinstance(facts, AliasFacts):
        return t.Unresolved(str(alias), "its definition cannot be read", alias.ref)
    return substitute(facts.target, bind(facts.type_parameters, alias.args))


def ancestors(
    catalog: Catalog, instance: Instance, below: frozenset[Ref] = frozenset()
) -> Sequence[Instance]:
    """A class and its bases in method resolution order, with their type arguments filled in.

    A base whose source is not read, such as `enum.Enum`, is listed but its own bases are not.
    `below` has the subclasses that led here, and ends a circle of inheritance.
    """
    # Only a bare class is cached: type variables with one name but other bounds compare equal.
    if instance.args or instance.ref in below:
        return _linearize(catalog, instance, below)
    if instance.ref not in catalog.ancestries:
        catalog.ancestries[instance.ref] = _linearize(catalog, instance, below)
    return catalog.ancestries[instance.ref]


def lineage(catalog: Catalog, instance: Instance) -> list[tuple[ClassFacts, dict[str, Type]]]:
    """The ancestors that can be read, each with the arguments for its type parameters."""
    found = []
    for ancestor in ancestors(catalog, instance):
        if type(facts := catalog.lookup(ancestor.ref)) is ClassFacts:
            parameters = facts.type_parameters
            found.append((facts, bind(parameters, ancestor.args) if parameters else {}))
    return found


def find_base(catalog: Catalog, instance: Instance, *keys: str) -> Instance | None:
    """The nearest ancestor that has one of these `Ref.key`s."""
    for base in ancestors(catalog, instance):
        if base.ref.key in keys:
            return base
    return None


def unresolved_base(catalog: Catalog, instance: Instance) -> t.Unresolved | None:
    """A base that could not be followed, behind which any member may hide."""
    for facts, _ in lineage(catalog, instance):
        for base in facts.bases:
            if type(base) is t.Unresolved:
                return base
    return None


def find_method(catalog: Catalog, instance: Instance, name: str) -> FunctionFacts | None:
    """A method, inherited or not, with its signature specialised for `instance`."""
    for facts, arguments in lineage(catalog, instance):
        method = catalog.lookup(facts.ref.member(name)) if name in facts.methods else None
        if isinstance(method, FunctionFacts):
            if not arguments:
                return method
            parameters = tuple(
                replace(parameter, type=parameter.type and substitute(parameter.type, arguments))
                for parameter in method.parameters
            )
            returns = method.returns and substitute(method.returns, arguments)
            return replace(method, parameters=parameters, returns=returns)
    return None


def applied(catalog: Catalog, decorator: Value, depth: int = 0) -> list[Value]:
    """The decorators that one stands for, through assignments, `compose` and `partial`."""
    value = evaluate(catalog, decorator)
    if type(value) is not Call or depth > _MAX_DEPTH:
        return [value]
    key = callee_key(value)
    if key == "handloom.compose":
        parts = spread(catalog, value.args)
        return [each for part in parts for each in applied(catalog, part, depth + 1)]
    if key == "functools.partial" and value.args:
        return applied(catalog, Call(value.args[0], value.args[1:], value.keywords), depth + 1)
    bound = evaluate(catalog, value.callee) if type(value.callee) is Call else None
    if type(bound) is Call and callee_key(bound) == "functools.partial":
        merged = tuple(dict(bound.keywords + value.keywords).items())
        return applied(catalog, Call(bound.callee, bound.args + value.args, merged), depth + 1)
    return [value]


def decorators_of(catalog: Catalog, facts: ClassFacts | FunctionFacts) -> list[Value]:
    return [each for decorator in facts.decorators for each in applied(catalog, decorator)]


def decorator_keys(catalog: Catalog, facts: ClassFacts | FunctionFacts) -> set[str | None]:
    return set(map(callee_key, decorators_of(catalog, facts)))


def is_protocol(catalog: Catalog, ref: Ref) -> bool:
    facts = class_facts(catalog, ref)
    bases = facts.bases if facts else ()
    return "typing.Protocol" in map(t.key_of, bases)


def abstract_methods(catalog: Catalog, ref: Ref) -> list[str]:
    """The methods marked abstract that nothing overrides."""
    own = class_facts(catalog, ref)
    if own is None or not _may_be_abstract(catalog, own):
        return []
    seen: set[str] = set()
    abstract = []
    for facts, _ in lineage(catalog, Instance(ref)):
        if _may_be_abstract(catalog, facts):
            for name in facts.methods:
                method = None if name in seen else catalog.lookup(facts.ref.member(name))
                keys = decorator_keys(catalog, method) if isinstance(method, FunctionFacts) else ()
                if "abc.abstractmethod" in keys:
                    abstract.append(name)
        seen.update(facts.methods, (attribute.name for attribute in facts.attributes))
    return abstract


def evaluate(catalog: Catalog, value: Value) -> Value:
    """Follow a name, or a call's callee, through the assignments of modules and class bodies."""
    name = value.callee if type(value) is Call else value
    if type(name) is not Name or name.ref.is_known_library:
        return value
    seen: set[Ref] = set()
    caller: Call | None = None
    while True:
        if type(value) is Call and not caller:
            caller, value = value, value.callee
        elif type(value) is Name and value.ref not in seen:
            seen.add(value.ref)
            value = assigned_value(catalog, value.ref) or value
        else:
            return Call(value, caller.args, caller.keywords) if caller else value


def constant(catalog: Catalog, value: Value | None) -> object:
    """The literal behind a value; None if it is absent, or cannot be known without running code."""
    known = value and evaluate(catalog, value)
    return known.value if isinstance(known, Constant) else None


def spread(catalog: Catalog, values: Sequence[Value], depth: int = 0) -> Iterator[Value]:
    """Arguments or items, with `*starred` displays opened."""
    for value in values:
        inner = evaluate(catalog, value.value) if type(value) is Starred else None
        if type(inner) is Items and depth < _MAX_DEPTH:
            yield from spread(catalog, inner.items, depth + 1)
        else:
            yield value


def assigned_value(catalog: Catalog, ref: Ref) -> Value | None:
    if ref.is_known_library:
        return None
    owner_name, _, name = ref.qualname.rpartition(".")
    if not owner_name:
        facts = catalog.lookup(ref)
        return facts.value if type(facts) is VariableFacts else None
    owner = catalog.lookup(Ref(ref.module, owner_name))
    if isinstance(owner, ClassFacts):
        return next((each.value for each in owner.attributes if each.name == name), None)
    if isinstance(owner, VariableFacts) and isinstance(owner.value, Name):
        return Name(owner.value.ref.member(name))
    return None


def _may_be_abstract(catalog: Catalog, facts: ClassFacts) -> bool:
    """Whether `abstractmethod` has any effect here. If not, no signature need be resolved."""
    if not (facts.bases or facts.keywords):
        return False
    instance = Instance(facts.ref)
    bases = (base.ref for base in ancestors(catalog, instance))
    keys = ("abc.ABC", "typing.Protocol", "pydantic.BaseModel")
    return any(base.key in keys or base.module == "collections.abc" for base in bases) or any(
        "metaclass" in dict(each.keywords) for each, _ in lineage(catalog, instance)
    )


def _linearize(catalog: Catalog, instance: Instance, below: frozenset[Ref]) -> Sequence[Instance]:
    facts = class_facts(catalog, instance.ref)
    if facts is None or not facts.bases or instance.ref in below:
        return [instance]
    arguments = bind(facts.type_parameters, instance.args)
    bases = [
        Instance(base.ref, tuple(substitute(arg, arguments) for arg in base.args))
        for base in facts.bases
        if isinstance(base, Instance) and base.ref.key not in ("builtins.object", "typing.Generic")
    ]
    chains = [ancestors(catalog, base, below | {instance.ref}) for base in bases]
    return [instance, *(chains[0] if len(chains) == 1 else _merge([*chains, bases]))]


def _merge(chains: list[Sequence[Instance]]) -> Iterator[Instance]:
    """Merge orders as Python's C3 does. Where Python would refuse them, take the first class."""
    while chains := [chain for chain in chains if chain]:
        tails = {base.ref for chain in chains for base in chain[1:]}
        head = next((chain[0] for chain in chains if chain[0].ref not in tails), chains[0][0])
        yield head
        chains = [[base for base in chain if base.ref != head.ref] for chain in chains]

"""Payloads that satisfy the type checker but would be refused at enqueue."""

from collections.abc import Iterator

from mypy import nodes, types
from mypy.plugin import MethodContext

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import types as model
from handloom_codegen.model.classes import ancestors, expand, find_base
from handloom_codegen.model.records import record_of
from handloom_codegen.model.types import Instance, Type, key_of, members_of
from handloom_mypy.checked_module import CheckedModule, stale_message
from handloom_mypy.internals import in_checked_function, inferred_type

_NARROWED = {("datetime.datetime", "datetime.date"), ("builtins.bool", "builtins.int")}
"""Pairs of a scalar and its base, where a value stored as the base would come back changed."""

_SENT = {"payload", "payloads", "input"}

Part = tuple[nodes.Expression, Type, str]


def check_payloads(module: CheckedModule, ctx: MethodContext) -> None:
    scheduler = module.catalog.translate.type(ctx.type)
    base = isinstance(scheduler, Instance) and find_base(
        module.catalog, scheduler, "handloom.Scheduler"
    )
    if not (base and base.args and in_checked_function(module.checker)):
        return
    declared = base.args[0]
    if not _SENT.isdisjoint(ctx.callee_arg_names):
        _check_recorded(module, declared, ctx.context)
    for name, arguments, given in zip(ctx.callee_arg_names, ctx.args, ctx.arg_types, strict=True):
        for argument, type_ in zip(arguments, given, strict=True):
            if name in ("payload", "input"):
                _check_any(module, argument, type_, declared)
                _check_value(module, argument, declared, "payload")
            elif name == "payloads":
                for item, item_type in _items(module, argument, type_):
                    _check_any(module, item, item_type, declared)
                _check_value(module, argument, model.builtin("list", declared), "payloads")


def check_arguments(module: CheckedModule, method: str, ctx: MethodContext) -> None:
    """Check what is given to a function's scheduler, as the fields of a class's payload are."""
    found = ctx.type.type.get_method(method) if isinstance(ctx.type, types.Instance) else None
    signature = found and found.type
    if not (isinstance(signature, types.CallableType) and in_checked_function(module.checker)):
        return
    formals = zip(
        ctx.callee_arg_names, signature.arg_types[1:], ctx.args, ctx.arg_kinds, strict=True
    )
    for name, declared, arguments, kinds in formals:
        for argument, kind in zip(arguments, kinds, strict=True):
            if not kind.is_star():
                path = f"payload.{name}" if name else "this argument"
                _check_value(module, argument, module.catalog.translate.type(declared), path)


def _check_recorded(module: CheckedModule, declared: Type, call: nodes.Context) -> None:
    shape = module.stored_as(declared)
    if shape and module.staleness and (name := module.staleness.changed_type([shape])):
        module.fail(Code.STALE, stale_message(name), call)


def _check_any(
    module: CheckedModule, argument: nodes.Expression, given: types.Type | None, declared: Type
) -> None:
    members = map(types.get_proper_type, types.flatten_nested_unions([given] if given else []))
    unknown = [each for each in members if isinstance(each, types.AnyType)]
    is_checkable = not isinstance(declared, model.AnyType) and key_of(declared) != "handloom.Json"
    if is_checkable and any(each.type_of_any != types.TypeOfAny.from_error for each in unknown):
        module.fail(
            Code.ANY_PAYLOAD,
            f"the payload is typed Any, so nothing shows that it is {declared}; "
            "build it with its constructor, or annotate where it comes from",
            argument,
        )


def _items(
    module: CheckedModule, collection: nodes.Expression, type_: types.Type
) -> list[tuple[nodes.Expression, types.Type | None]]:
    """A display's items one by one, since mypy gives the display the type that was expected."""
    if items := _written_items(collection):
        return [(item, inferred_type(module.checker, item)) for item in items]
    proper = types.get_proper_type(type_)
    args = proper.args if isinstance(proper, types.Instance) else ()
    return [(collection, args[0] if args else proper)]


def _written_items(expression: nodes.Expression) -> list[nodes.Expression]:
    match expression:
        case nodes.ListExpr() | nodes.SetExpr() | nodes.TupleExpr():
            return [item for item in expression.items if not isinstance(item, nodes.StarExpr)]
        case nodes.ListComprehension() | nodes.SetComprehension():
            return [expression.generator.left_expr]
        case nodes.GeneratorExpr():
            return [expression.left_expr]
        case nodes.DictExpr():
            return [value for key, value in expression.items if key]
        case nodes.DictionaryComprehension():
            return [expression.value]
    return []


def _check_value(
    module: CheckedModule, expression: nodes.Expression, declared: Type, path: str
) -> None:
    inferred = inferred_type(module.checker, expression)
    given = module.catalog.translate.type(inferred) if inferred else model.ANY
    parts = list(_parts(module, expression, given, declared, path))
    for part in parts:
        _check_value(module, *part)
    if parts and not isinstance(expression, nodes.CallExpr):
        return
    for subclass, base in _narrowings(module, given, declared):
        module.fail(
            Code.SUBCLASS,
            f"{path} is declared as {base} but given its subclass {subclass}, which would not "
            f"arrive as itself; pass a plain {base}, or declare {base} | {subclass}",
            expression,
        )


def _parts(
    module: CheckedModule, expression: nodes.Expression, given: Type, declared: Type, path: str
) -> Iterator[Part]:
    """The expressions that this one is built from, each with the type declared for it."""
    if isinstance(expression, nodes.ConditionalExpr):
        yield from ((each, declared, path) for each in (expression.if_expr, expression.else_expr))
    elif isinstance(expression, nodes.CallExpr):
        yield from _constructor_parts(module, expression, given, path)
    elif items := _written_items(expression):
        options = _options(module, declared)
        records = (_fields(module, each) for each in options)
        keys = next(filter(None, records), {}) if isinstance(expression, nodes.DictExpr) else {}
        if keys and isinstance(expression, nodes.DictExpr):
            for key, value in expression.items:
                if isinstance(key, nodes.StrExpr) and key.value in keys:
                    yield value, keys[key.value], f"{path}.{key.value}"
            return
        for index, item in enumerate(items):
            yield item, _declared_item(options, index), f"{path}[]"


def _constructor_parts(
    module: CheckedModule, call: nodes.CallExpr, built: Type, path: str
) -> Iterator[Part]:
    callee = call.callee.base if isinstance(call.callee, nodes.IndexExpr) else call.callee
    is_class = isinstance(callee, nodes.RefExpr) and isinstance(
        callee.node, nodes.TypeInfo | nodes.TypeAlias
    )
    record = is_class and isinstance(built, Instance) and record_of(module.catalog, built)
    if not record or record.custom_init:
        return
    fields = [field for field in record.fields if field.in_init]
    named = {field.init_name: field for field in fields}
    positional = iter([field for field in fields if not field.kw_only])
    for argument, kind, name in zip(call.args, call.arg_kinds, call.arg_names, strict=True):
        if kind.is_star():
            positional = iter([])
        field = named.get(name) if name else next(positional, None)
        # A converter may well turn a subclass into the declared class.
        if field and not field.has_converter:
            yield argument, field.type, f"{path}.{field.name}"


def _fields(module: CheckedModule, type_: Type) -> dict[str, Type]:
    record = isinstance(type_, Instance) and record_of(module.catalog, type_)
    return {field.name: field.type for field in record.fields} if record else {}


def _options(module: CheckedModule, declared: Type) -> tuple[Type, ...]:
    """The members of a declared type, with recursive aliases unfolded once."""
    members = members_of(model.plain(declared))
    unfolded = (expand(module.catalog, m) if isinstance(m, model.AliasType) else m for m in members)
    return members_of(model.union(unfolded))


def _declared_item(containers: tuple[Type, ...], index: int) -> Type:
    """What any of these containers takes at an index."""
    items = [item for each in containers if (item := _item_type(each, index))]
    return model.union(items or [model.ANY])


def _item_type(container: Type, index: int) -> Type | None:
    if isinstance(container, model.TupleType):
        return container.items[index] if index < len(container.items) else None
    if isinstance(container, Instance) and container.ref.package in ("builtins", "collections"):
        return container.args[-1] if container.args else None
    return None


def _narrowings(module: CheckedModule, given: Type, declared: Type) -> Iterator[tuple[Type, Type]]:
    """Each class in `given` that fits `declared` only by being a subclass, with that base."""
    options = _options(module, declared)
    refs = {each.ref: each for each in options if isinstance(each, Instance)}
    for member in members_of(given):
        items = member.items if isinstance(member, model.TupleType) else [_item_type(member, 0)]
        for index, item in enumerate(filter(None, items)):
            yield from _narrowings(module, item, _declared_item(options, index))
        if not isinstance(member, Instance) or member.ref in refs:
            continue
        inherited = {base.ref for base in ancestors(module.catalog, member)}
        for ref, base in refs.items():
            is_record = ref in inherited and record_of(module.catalog, base) is not None
            if is_record or (member.ref.key, ref.key) in _NARROWED:
                yield member, base

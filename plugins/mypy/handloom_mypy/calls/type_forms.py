"""Types given as arguments, as in `scope.get(Mailer)`, for a mypy that lacks `TypeForm`."""

from mypy import nodes, types
from mypy.plugin import CheckerPluginInterface

from handloom_mypy.internals import erase_typevars, expand_type
from handloom_mypy.routes import Before

_ANY = types.AnyType(types.TypeOfAny.special_form)


def bind_type_form(ctx: Before) -> types.CallableType:
    """Put the given type in place of the `T` of a parameter that is declared as `TypeForm[T]`."""
    signature = ctx.default_signature
    for declared, given in zip(signature.arg_types, ctx.args, strict=False):
        if given and (variable := _variable_of(declared, signature)):
            bound = expand_type(signature, {variable.id: written_type(ctx.api, given[0])})
            pairs = zip(signature.arg_types, bound.arg_types, strict=True)
            return bound.copy_modified(
                arg_types=[_ANY if old is declared else new for old, new in pairs],
                variables=[each for each in signature.variables if each.id != variable.id],
            )
    return signature


def _variable_of(
    declared: types.Type, signature: types.CallableType
) -> types.TypeVarLikeType | None:
    """mypy leaves a `TypeForm[T]` unbound before 1.19, and then treats it as `type[T]`."""
    match types.get_proper_type(declared):
        case types.UnboundType(args=[types.TypeVarType(name=name)]):
            return next((each for each in signature.variables if each.name == name), None)
        case types.TypeType(item=types.TypeVarType() as variable):
            is_free = types.is_named_instance(variable.upper_bound, "builtins.object")
            return variable if is_free else None
    return None


def written_type(api: CheckerPluginInterface, expression: nodes.Expression) -> types.Type:
    """The class or union of classes that an expression names. Any other form is taken as `Any`."""
    if isinstance(expression, nodes.OpExpr) and expression.op == "|":
        sides = (expression.left, expression.right)
        return types.UnionType([written_type(api, each) for each in sides])
    form = types.get_proper_type(api.get_expression_type(expression))
    if isinstance(form, types.NoneType):
        return form
    if isinstance(form, types.TypeType):
        return form.item
    return instance_of(form) or _ANY


def instance_of(form: types.Type | None) -> types.Type | None:
    """The type of a class's instances, if `form` is the type of the class itself."""
    form = types.get_proper_type(form)
    if isinstance(form, types.FunctionLike) and form.is_type_obj():
        return erase_typevars(form.items[0].ret_type)
    return None

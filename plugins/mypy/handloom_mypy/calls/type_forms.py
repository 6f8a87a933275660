"""Types given as arguments, as in `scope.get(Mailer)`, for a mypy that lacks `TypeForm`."""

from mypy import nodes, types
from mypy.plugin import CheckerPluginInterface, FunctionSigContext, MethodSigContext

from handloom_mypy.internals import erase_typevars, expand_type


def bind_type_form(ctx: FunctionSigContext | MethodSigContext) -> types.CallableType:
    """Put the given type in place of the `T` of a `TypeForm[T]` that mypy could not read."""
    signature = ctx.default_signature
    for declared, given in zip(signature.arg_types, ctx.args, strict=False):
        if given and _is_unread(declared):
            inferable = [each for each in signature.variables if each in signature.arg_types]
            written = written_type(ctx.api, given[0])
            bound = {each.id: written for each in signature.variables if each not in inferable}
            return expand_type(signature, bound).copy_modified(variables=inferable)
    return signature


def _is_unread(declared: types.Type) -> bool:
    """mypy leaves a `TypeForm` unbound before 1.19, and then rejects it as experimental."""
    match types.get_proper_type(declared):
        case types.UnboundType() | types.AnyType(type_of_any=types.TypeOfAny.from_error):
            return True
    return False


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
    return instance_of(form) or types.AnyType(types.TypeOfAny.special_form)


def instance_of(form: types.Type | None) -> types.Type | None:
    """The type of a class's instances, if `form` is the type of the class itself."""
    form = types.get_proper_type(form)
    if isinstance(form, types.FunctionLike) and form.is_type_obj():
        return erase_typevars(form.items[0].ret_type)
    return None

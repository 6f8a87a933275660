"""What it takes to store the classes of SDKs and other libraries as they are."""

from collections.abc import Iterator

from handloom.serialization.wire import ATTACHED, EXTRA, FIELDS_SET
from handloom_codegen.diagnostics import Code
from handloom_codegen.model import classes, types
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.types import Instance, Type
from handloom_codegen.shapes import model as sh
from handloom_codegen.shapes.model import Field


def model_state(may_omit: bool, allows_extra: bool) -> Iterator[Field]:
    """The entries for what a pydantic model holds beside its fields."""
    if may_omit or allows_extra:
        names = sh.Collection("list", sh.STR)
        yield Field(FIELDS_SET, names, optional=True, in_fingerprint=may_omit)
    for name in (EXTRA, ATTACHED) if allows_extra else ():
        yield Field(name, sh.Dictionary(sh.STR, sh.JSON), optional=True, in_fingerprint=False)


def widest(variable: types.TypeVariable) -> Type:
    constrained = types.union(variable.constraints) if variable.constraints else None
    return variable.default or variable.bound or constrained or types.ANY


def may_be_left_out(problems: list[tuple[str, Code, str]]) -> bool:
    """Whether a library's union does without a member, such as the open file of `bytes | IO`.

    A value of that member is refused at enqueue. One from a package that is not installed counts.
    """
    return bool(problems) and all(
        code in (Code.UNSTORABLE, Code.LIVE_OBJECT) or why.endswith(types.NOT_INSTALLED)
        for _, code, why in problems
    )


def is_like_sequence(catalog: Catalog, instance: Instance) -> bool:
    """Whether this is a protocol that a list meets, as the SDKs' `SequenceNotStr` is."""
    if len(instance.args) > 1 or not classes.is_protocol(catalog, instance.ref):
        return False
    chain = classes.lineage(catalog, instance)
    methods = {name for facts, _ in chain for name in facts.methods}
    return {"__iter__", "__len__"} <= methods <= set(dir(list))

"""The configuration of pydantic's classes, as far as their source shows it."""

from collections.abc import Iterator

from handloom_codegen.model import classes
from handloom_codegen.model.facts import Catalog, ClassFacts, FunctionFacts
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Call, Constant, Name, Opaque, Value, callee_key

_UNREADABLE = "**"


def config_of(catalog: Catalog, instance: Instance) -> dict[str, Value]:
    """Each setting, inherited or not, in whichever of pydantic's spellings it is given."""
    chain = reversed(classes.lineage(catalog, instance))
    return {name: value for facts, _ in chain for name, value in _own_settings(catalog, facts)}


def may_allow_extra(catalog: Catalog, instance: Instance) -> bool:
    """Whether a model has `extra="allow"`, or has settings that cannot be read."""
    config = config_of(catalog, instance)
    if "extra" not in config:
        return _UNREADABLE in config
    extra = classes.evaluate(catalog, config["extra"])
    if isinstance(extra, Name):
        return extra.ref.name not in ("forbid", "ignore")
    return extra not in (Constant("forbid"), Constant("ignore"), Constant(None))


def is_settings(catalog: Catalog, instance: Instance) -> bool:
    """Whether a class is a `BaseSettings`, which fills its own fields from the environment."""
    return bool(classes.find_base(catalog, instance, "pydantic_settings.main.BaseSettings"))


def _own_settings(catalog: Catalog, facts: ClassFacts) -> Iterator[tuple[str, Value]]:
    if nested := classes.class_facts(catalog, facts.ref.member("Config")):
        yield from ((each.name, each.value) for each in nested.attributes if each.value)
    written = [each.value for each in facts.attributes if each.name == "model_config"]
    for decorator in classes.decorators_of(catalog, facts):
        if isinstance(decorator, Call) and callee_key(decorator) == "pydantic.dataclass":
            written.append(decorator.keyword("config"))
    for value in (classes.evaluate(catalog, each) for each in written if each):
        if isinstance(value, Call) and not _is_computed(catalog, value):
            yield from value.keywords
        else:
            yield _UNREADABLE, Opaque()
    yield from facts.keywords


def _is_computed(catalog: Catalog, call: Call) -> bool:
    if call.args or not isinstance(call.callee, Name):
        return True
    return isinstance(catalog.lookup(call.callee.ref), FunctionFacts)

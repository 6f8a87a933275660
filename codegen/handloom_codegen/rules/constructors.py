"""What a class or a factory needs in order to be called."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from handloom_codegen.diagnostics import Code
from handloom_codegen.model import classes
from handloom_codegen.model.config import is_settings
from handloom_codegen.model.facts import FunctionFacts, ParameterKind
from handloom_codegen.model.payloads import VARIADIC
from handloom_codegen.model.records import RecordClass, record_of
from handloom_codegen.model.refs import Ref, Site
from handloom_codegen.model.types import ANY, Instance, Type, key_of, members_of, plain, union, walk
from handloom_codegen.program import Dependency
from handloom_codegen.rules.review import Review, within


def constructor_of(
    review: Review, instance: Instance, site: Site, *, takes_data: bool = False
) -> tuple[Dependency, ...]:
    """The parameters of a class's constructor. Problems outside `site.ref` are placed at `site`."""
    catalog, ref = review.catalog, instance.ref
    abstract = classes.abstract_methods(catalog, ref)
    if abstract or classes.is_protocol(catalog, ref):
        advice = f"define {', '.join(abstract)}" if abstract else "use a class that implements it"
        review.report(
            Code.CONSTRUCTOR, site, f"{ref.qualname} is abstract and cannot be built; {advice}"
        )

    record = record_of(catalog, instance)
    dependencies: tuple[Dependency, ...]
    if is_settings(catalog, instance):
        dependencies = ()
    elif record and not record.custom_init:
        dependencies = tuple(_from_fields(record))
    elif init := classes.find_method(catalog, instance, "__init__"):
        dependencies = tuple(from_parameters(replace(init, parameters=init.parameters[1:])))
    else:
        dependencies = ()
        if base := classes.unresolved_base(catalog, instance):
            review.check_resolved(base, site, f"the class statement of {ref.qualname}")
    return injectable(review, ref, dependencies, site, takes_data=takes_data)


def from_parameters(function: FunctionFacts) -> Iterator[Dependency]:
    for position, parameter in enumerate(function.parameters):
        if parameter.kind not in VARIADIC:
            yield Dependency(
                name=parameter.name,
                type=_wanted(parameter.type or ANY),
                annotation=parameter.type or ANY,
                has_default=parameter.has_default,
                keyword_only=parameter.kind is ParameterKind.KEYWORD_ONLY,
                position=position,
                site=Site(function.ref, parameter=parameter.name),
                positional_only=parameter.kind is ParameterKind.POSITIONAL_ONLY,
                varies=parameter.name in function.varying,
            )


def injectable(
    review: Review,
    owner: Ref,
    dependencies: Iterable[Dependency],
    site: Site,
    *,
    takes_data: bool = False,
) -> tuple[Dependency, ...]:
    """Report and leave out the parameters that no provider could fill."""
    sound = []
    for dependency in dependencies:
        if fault := _fault(dependency, takes_data):
            review.report(
                Code.CONSTRUCTOR,
                within(owner, dependency.site) if site.ref == owner else site,
                f"the parameter {dependency.name} of {owner.qualname} {fault}",
            )
        else:
            sound.append(dependency)
    return tuple(sound)


def _fault(dependency: Dependency, takes_data: bool) -> str | None:
    if dependency.type == ANY and not dependency.has_default:
        return "has no type to be injected by; annotate it, or give it a default"
    if is_data(dependency) and not takes_data:
        return "is job data, which only a @job receives; read `execution.data` instead"
    if is_data(dependency) and dependency.positional_only:
        return "is job data, which is passed by name; put it after the `/`"
    if "handloom.Data" in map(key_of, walk(dependency.type)[1:]):
        return "has Data inside another type; put it outermost, as in Data[int | None]"
    if "handloom.Injected" in map(key_of, walk(dependency.type)):
        return "has Injected inside another type; put it outermost, as in Injected[Mailer | None]"
    return None


def _wanted(annotation: Type) -> Type:
    """The type to be injected by. `Injected[T]` asks for a `T`, wherever it is written."""
    type_ = plain(annotation)
    if isinstance(type_, Instance) and type_.ref.key == "handloom.Injected":
        type_ = type_.args[0] if type_.args else ANY
    # A message is stored, so the notes on its type count, as they do on a payload's.
    inboxes = {plain(each): each for each in walk(annotation) if key_of(each) == "handloom.Inbox"}
    return union(inboxes.get(each, each) for each in members_of(type_)) if inboxes else type_


def is_data(dependency: Dependency) -> bool:
    return key_of(dependency.type) == "handloom.Data"


def _from_fields(record: RecordClass) -> Iterator[Dependency]:
    fields = [field for field in record.fields if field.in_init]
    # Libraries and their versions differ on the order of inherited fields, and a wrong position
    # would inject the wrong service. Keywords are always right.
    order_is_sure = {field.owner for field in fields} <= {record.type.ref}
    for position, field in enumerate(sorted(fields, key=attrgetter("kw_only"))):
        yield Dependency(
            name=field.init_name,
            type=_wanted(field.type),
            annotation=field.type,
            has_default=field.has_default,
            keyword_only=field.kw_only or not order_is_sure,
            position=position,
            site=field.site,
            varies=field.varies,
        )

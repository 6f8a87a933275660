"""The whole client package. Its imports are relative, so it works under any name."""

from handloom.declarations.names import attribute_name
from handloom.dispatch.bindings import contract_with_steps
from handloom.staleness.interface import INTERFACE
from handloom_codegen.client.classes import Classes
from handloom_codegen.client.schedulers import Schedulers
from handloom_codegen.client.serializers import Serializers
from handloom_codegen.contracts.document import ContractsError
from handloom_codegen.contracts.fingerprints import fingerprints
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.emit.source import HEADER, Module, runtime
from handloom_codegen.emit.text import bracketed, indent, literal
from handloom_codegen.model.refs import Ref

CLIENT_HEADER = HEADER.replace("handloom generate", "handloom client")

_APP = """\
class App({BaseClient}):
    _package = __name__
    _interface = {interface}
    _places = {places}

    @{cached_property}
    def jobs(self) -> Jobs:
        return Jobs(self._wiring)"""


def emit_client(contracts: Contracts) -> dict[str, str]:
    """Return the text of each file, by its path inside the package."""
    digests = fingerprints(contracts)
    of_steps = [digests[name] for name in contracts.steps]
    classes = Classes(contracts.only(*contracts.jobs))
    serializers = Serializers(classes)
    schedulers = Schedulers(classes, serializers)
    index = Module(".__init__", "Enqueues the jobs of another service.", ["App", "Jobs", "wiring"])
    attributes, places = [], []
    for name, job in contracts.jobs.items():
        if not (attribute := attribute_name(name)).isidentifier():
            raise ContractsError(f"{name!r} is not the name of a job")
        fingerprint = (
            contract_with_steps(digests[name], of_steps) if job.uses_steps else digests[name]
        )
        scheduler, place = schedulers.add(name, job, fingerprint)
        attributes.append(f"self.{attribute} = {index.use(scheduler)}(wiring)")
        places.append(f"{literal(name)}: {literal(place)}")
    index.add('__all__ = ["App", "Jobs"]')
    index.add(
        "class Jobs:",
        f"    def __init__(self, wiring: {index.mention(runtime('Wiring'))}) -> None:",
        indent("\n".join(attributes) or "pass", 2),
    )
    index.add(
        _APP.format(
            BaseClient=index.use(runtime("BaseClient")),
            interface=INTERFACE,
            places=indent(bracketed("{", places, "}", column=14)).lstrip(),
            cached_property=index.use(Ref("functools", "cached_property")),
        )
    )
    modules = (index, classes.module, schedulers.module, schedulers.bindings)
    texts = {each.name: each.render() for each in modules} | {".serializers": serializers.render()}
    return {f"{name[1:]}.py": x.replace(HEADER, CLIENT_HEADER, 1) for name, x in texts.items()}

"""The whole output package."""

from handloom._util.project import Project
from handloom_codegen.cache import Cache
from handloom_codegen.emit.app import emit_app
from handloom_codegen.emit.callers import Callers
from handloom_codegen.emit.django_tasks import emit_django_tasks
from handloom_codegen.emit.events import emit_events
from handloom_codegen.emit.payloads import emit_payloads
from handloom_codegen.emit.pipelines import Pipelines
from handloom_codegen.emit.public_imports import with_public_imports
from handloom_codegen.emit.serializers import SerializerEmitter
from handloom_codegen.emit.services import Services
from handloom_codegen.wiring.plan import Plan


def emit_package(plan: Plan, project: Project, cache: Cache) -> dict[str, str]:
    """Return the text of each file, by its path inside the package."""
    serializers = SerializerEmitter(plan, cache)
    callers = Callers(plan)
    services = Services(plan, callers)
    pipelines = Pipelines(plan, services, serializers)
    files = {
        **emit_app(plan, project, callers, services, pipelines, serializers),
        **callers.files(),
        **emit_payloads(plan),
        **emit_events(plan, callers),
        **emit_django_tasks(plan),
        **services.files(),
        **pipelines.files(),
        **serializers.files(),
    }
    return with_public_imports(files, plan.program.catalog.public_path)

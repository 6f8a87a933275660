"""`app.admin.queues`. A queue exists while a job, a worker or a pause names it."""

from handloom.admin.methods import StoreApi, async_and_sync
from handloom.errors import ConfigError
from handloom.stores.engine.queries import Operation
from handloom.stores.operations import lifecycle
from handloom.stores.operations.inspecting import status
from handloom.stores.operations.inspecting.filters import storable


def pause(name: str) -> Operation[None]:
    """Stop every worker from claiming this queue's jobs. Those that are running finish."""
    if name == "":
        raise ConfigError("a queue's name cannot be empty")
    yield from lifecycle.pause_queue(storable("a queue's name", name))


def resume(name: str) -> Operation[None]:
    """Let workers claim this queue's jobs again."""
    yield from lifecycle.resume_queue(storable("a queue's name", name))


class Queues(StoreApi):
    list, list_sync = async_and_sync(status.queues)
    pause, pause_sync = async_and_sync(pause, writes=True)
    resume, resume_sync = async_and_sync(resume, writes=True)

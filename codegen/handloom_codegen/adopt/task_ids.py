"""Whether a job's id can take the place of a task's."""

import libcst as cst

from handloom_codegen.adopt.files import File
from handloom_codegen.adopt.syntax import last_name
from handloom_codegen.adopt.tasks import Obstacle, Task

_LOGGING = ("print", "debug", "info", "warning", "error", "exception")


def check_id(task: Task, file: File, node: cst.CSTNode) -> None:
    """Celery knows nothing of a job's id, so it would report it pending for ever."""
    calls = (each for each in file.ancestors(node) if isinstance(each, cst.Call))
    is_logged = last_name(next(calls, None)) in _LOGGING
    if not is_logged and (asking := task.codebase.asking_by_id):
        reason = f"its id is read, and {asking.shown} asks Celery about tasks by their ids"
        raise Obstacle(file, node, reason)

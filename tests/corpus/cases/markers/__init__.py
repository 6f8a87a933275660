from .shared import careless as sloppy
from .shared import task, web, web_job

__all__ = ["sloppy", "task", "web", "web_job"]

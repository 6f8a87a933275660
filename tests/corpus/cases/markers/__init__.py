from .shared import careless as sloppy, task, web, web_job

__all__ = ["sloppy", "task", "web", "web_job"]

"""Adds the tasks that the generator found to an app's jobs. It needs no Tasks framework."""

from functools import cached_property
from importlib.util import find_spec

from handloom.dispatch.bindings import JobBinding
from handloom.dispatch.registry import Registry


class RegistryWithTasks(Registry):
    """A task's job is named by its dotted path, which is imported only if it is in the list."""

    @cached_property
    def task_paths(self) -> frozenset[str]:
        has_tasks = find_spec(f"{self.manifest.package}.django_tasks")
        return frozenset(self.load("django_tasks:TASKS") if has_tasks else ())

    @property
    def job_names(self) -> list[str]:
        return [*super().job_names, *sorted(self.task_paths)]

    def job(self, name: str) -> JobBinding:
        if name not in self._jobs and name in self.task_paths:
            from handloom.django.tasks.running import bind

            self._jobs[name] = bind(name)
        return super().job(name)

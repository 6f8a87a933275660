"""Finds generated code by name, and loads it on first use."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from traceback import walk_tb
from typing import Any, NamedTuple

import attrs

from handloom._util.project import Project, find_project
from handloom._util.suggestions import did_you_mean
from handloom.dispatch.bindings import (
    HandlerBinding,
    JobBinding,
    Provider,
    StepBinding,
    contract_with_steps,
)
from handloom.errors import ConfigError, ScopeError, StaleCodeError, UnknownJobError
from handloom.staleness.comparer import expect
from handloom.staleness.settings import SettingsSpec

_FROM_A_LIBRARY = "if an installed library declares it, list that in [tool.handloom] packages"


class Manifest(NamedTuple):
    """The index of a generated package. A place is a `module:name` inside that package."""

    package: str
    handlers: Mapping[str, str]
    """The place of each binding that is not a job's or a step's, by the handler's name."""
    jobs: Mapping[str, str]
    services: Mapping[str, Sequence[str]]
    """The modules of providers, by the `__name__` of each type that they provide."""
    middleware: Sequence[str]
    listeners: Sequence[str]
    settings: Mapping[str, Sequence[str]]
    """The app-wide lists as pyproject.toml had them."""
    subscribers: str | None = None
    """The place of the function that says who gets an event, if anything subscribes."""
    steps: Mapping[str, str] = {}
    step_contracts: Mapping[str, str] = {}
    """Their fingerprints, so that enqueueing a job need not import them."""


class Registry:
    """One app's view of its generated package. What it returns has been checked to be fresh."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._handlers: dict[str, HandlerBinding] = {}
        self._jobs: dict[str, JobBinding] = {}
        self._providers: dict[object, Provider] = {}

    @property
    def job_names(self) -> list[str]:
        return list(self.manifest.jobs)

    def jobs(self) -> list[JobBinding]:
        return [self.job(name) for name in self.job_names]

    def job(self, name: str) -> JobBinding:
        if name not in self._jobs:
            if name not in self.manifest.jobs:
                hint = did_you_mean(name, self.manifest.jobs) or f"; {_FROM_A_LIBRARY}"
                raise UnknownJobError(f"there is no job named {name!r}{hint}")
            job: JobBinding = self.load(self.manifest.jobs[name])
            if job.uses_steps:
                of_steps = self.manifest.step_contracts.values()
                job = attrs.evolve(job, contract=contract_with_steps(job.contract, of_steps))
            self._jobs[name] = job
        return self._jobs[name]

    def handler(self, name: str) -> HandlerBinding:
        if name not in self._handlers:
            place = self.manifest.handlers.get(name) or self.manifest.steps.get(name)
            self._handlers[name] = self.load(place) if place else self.job(name)
        return self._handlers[name]

    @cached_property
    def steps(self) -> Mapping[str, StepBinding]:
        """Every step, by its name and by its former ones."""
        steps: list[StepBinding] = [self.load(place) for place in self.manifest.steps.values()]
        return {name: step for step in steps for name in (step.name, *step.policy.aliases)}

    @cached_property
    def subscribers(self) -> Callable[[object], Iterable[Any]] | None:
        """The function that yields a `Delivery` for each subscriber of an event."""
        place = self.manifest.subscribers
        return self.load(place) if place else None

    def provider(self, service: object) -> Provider:
        if service in self._providers:
            return self._providers[service]
        name = getattr(service, "__name__", str(service))
        services = self.manifest.services
        # A library's class may go by another name than its source gives it, hence the rest.
        for modules in (services.get(name, ()), *services.values()):
            for module in modules:
                providers = self.load(f"{module}:PROVIDERS")
                self._providers |= {provider.key: provider for provider in providers}
                if service in self._providers:
                    return self._providers[service]
        raise ScopeError(
            f"nothing provides {name}; declare it with @service and run `handloom generate`, "
            f"or supply an instance as an override; {_FROM_A_LIBRARY}"
        )

    @cached_property
    def project(self) -> Project | None:
        """The project that the package was generated in, where its pyproject.toml is at hand."""
        project = find_project(Path(sys.modules[self.manifest.package].__path__[0]))
        return project if project and project.output_package == self.manifest.package else None

    def load(self, place: str) -> Any:
        """Import generated code, which checks the user's classes as it is imported."""
        if self.project:
            expect(self.project, SettingsSpec(self.manifest.settings))
        module, _, name = place.partition(":")
        try:
            return getattr(import_module(f"{self.manifest.package}.{module}"), name)
        except (ImportError, AttributeError) as error:
            # Raised by a generated line, this means that a class was renamed, moved or deleted.
            *_, (frame, _) = walk_tb(error.__traceback__)
            if not frame.f_globals["__name__"].startswith(f"{self.manifest.package}."):
                raise
            if isinstance(error, ImportError) and _is_being_imported(error.name):
                raise ConfigError(
                    f"{error.name} uses a handler or a service before it has defined all of its "
                    "own; move that use into a function, or to the end of the module"
                ) from error
            if isinstance(error, ModuleNotFoundError) and self._is_library(error.name):
                raise ConfigError(
                    f"the package {error.name!r} is not installed here, but a declaration needs it"
                ) from error
            raise StaleCodeError(str(error)) from error

    def _is_library(self, module: str | None) -> bool:
        """Whether a missing module is a whole package, and not one that the project scans."""
        scanned = self.project.packages if self.project else ()
        return "." not in (module or ".") and module not in scanned


def _is_being_imported(module: str | None) -> bool:
    # importlib has no public way to tell. Should its flag go, only this error gets less exact.
    spec = getattr(sys.modules.get(module or ""), "__spec__", None)
    return getattr(spec, "_initializing", False)

"""Findings, with the stable codes that the generator, the mypy plugin and the docs share."""

import re
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Location, Site


class Code(StrEnum):
    """Each has a section in docs/diagnostics.md."""

    CONFIG = "handloom-config"
    SYNTAX = "handloom-syntax"
    UNRESOLVED = "handloom-unresolved"
    DECLARATION = "handloom-declaration"
    STATIC = "handloom-static"
    HANDLE = "handloom-handle"
    CONSTRUCTOR = "handloom-constructor"
    NAME = "handloom-name"
    DUPLICATE = "handloom-duplicate"
    POLICY = "handloom-policy"
    DURATION = "handloom-duration"
    CRON = "handloom-cron"
    TIMEZONE = "handloom-timezone"
    CRON_CONTEXT = "handloom-cron-context"
    CRON_INPUT = "handloom-cron-input"
    EXTRACTOR = "handloom-extractor"
    CONTEXT_KEY = "handloom-context-key"
    BEHAVIOR = "handloom-behavior"
    SERVICE = "handloom-service"
    EVENT = "handloom-event"
    STEP = "handloom-step"
    HOOK = "handloom-hook"
    UNSTORABLE = "handloom-unstorable"
    LIVE_OBJECT = "handloom-live-object"
    SECRET = "handloom-secret"
    CREDENTIAL = "handloom-credential"
    MISSING_PROVIDER = "handloom-missing-provider"
    AMBIGUOUS_PROVIDER = "handloom-ambiguous-provider"
    CYCLE = "handloom-cycle"
    LIFETIME = "handloom-lifetime"
    ASYNC_DEPENDENCY = "handloom-async-dependency"
    ANY_PAYLOAD = "handloom-any-payload"
    SUBCLASS = "handloom-subclass"
    OVERRIDE = "handloom-override"
    DATA_READ = "handloom-data-read"
    REPLAY = "handloom-replay"
    STALE = "handloom-stale"

    @property
    def is_advisory(self) -> bool:
        """Whether correct code can be generated all the same, so that a comment may silence it."""
        return self in (Code.CREDENTIAL, Code.CRON_INPUT, Code.REPLAY)


class Diagnostic(Struct, frozen=True):
    code: Code
    message: str
    """What is wrong, then how to mend it."""
    place: Site | Location

    def located(self, catalog: Catalog) -> "Finding":
        location = catalog.locate(self.place) if isinstance(self.place, Site) else self.place
        return Finding(location, self.code, self.message)


class Finding(Struct, frozen=True, order=True):
    """A diagnostic whose place has been found. `str()` gives the line to print."""

    location: Location
    code: Code
    message: str

    def __str__(self) -> str:
        path, line, column = self.location
        place = f"{path}:{line}:{column}" if line else path
        return f"{place}: error: {self.message}  [{self.code}]"

    def is_silenced_by(self, source_line: str) -> bool:
        """Whether a `# type: ignore` on the finding's own line covers it."""
        comment = _IGNORE.search(source_line)
        if not (comment and self.code.is_advisory):
            return False
        return comment[1] is None or self.code in map(str.strip, comment[1].split(","))


class BuildError(Exception):
    """Every finding of a run, in the order of the source."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = sorted(set(findings))
        super().__init__("\n".join(map(str, self.findings)))


_IGNORE = re.compile(r"#\s*type:\s*ignore\b\s*(?:\[([^\]]*)\])?")

from contextvars import ContextVar
from typing import Generic, TypeVar

import attrs

from handloom import ContextExtractor, ContextVarExtractor, job, uses_context

T = TypeVar("T")
KEY = "tenant"
locale: ContextVar[str] = ContextVar("locale")


class Carrier(ContextExtractor[T], Generic[T]):
    def capture(self) -> T | None: ...
    def restore(self, snapshot: T) -> None: ...


@attrs.define
class Tenant(Carrier[str], key=KEY): ...


class AlsoTenant(Carrier[int]):
    key = "tenant"


class Keyless(Carrier[str]): ...


class Opaque(Carrier[object], key="opaque"): ...


class Forgetful(ContextExtractor[str], key="forgetful"):
    def capture(self) -> str | None: ...


class Slow(ContextExtractor[str], key="slow"):
    def capture(self) -> str | None: ...
    async def restore(self, snapshot: str) -> None: ...


class Locale(ContextVarExtractor[str], key="locale", var=locale): ...


class NoVariable(ContextVarExtractor[str], key="nothing"): ...


class Work:
    def handle(self) -> None: ...


@job
# expect[extractor]: Work is not an extractor
@uses_context(Work)
class UsesNoExtractor(Work): ...


@job
# expect[context-key]: Keyless has no key
@uses_context(Keyless)
class UsesKeyless(Work): ...


@uses_context(Tenant)
@job
# expect[context-key]: Tenant and AlsoTenant both
@uses_context(AlsoTenant)
class UsesOneKeyTwice(Work): ...


@job
# expect[unstorable]: is object
@uses_context(Opaque)
class UsesOpaque(Work): ...


@job
# expect[extractor]: restore(self, snapshot)
# expect[extractor]: names no ContextVar
@uses_context(Forgetful, NoVariable)
class UsesIncomplete(Work): ...


@job
# expect[extractor]: is a sync job
@uses_context(Slow)
class RestoresAsync(Work): ...


@job
# expect[static]: the name of a class
@uses_context(Tenant())
class UsesInstance(Work): ...


# expect[cron-context]: requires Tenant
@job(cron="@daily")
@uses_context(Tenant, required=True)
class CronNeedsContext(Work): ...


@uses_context(Tenant, required=True)
class TenantWork(Work): ...


# expect[cron-context]: requires Tenant
@job(cron="@daily")
class CronInheritsContext(TenantWork): ...


@job(cron="@daily")
@uses_context(Tenant, Locale, Slow)
@uses_context(Tenant)
class SoundContext:
    async def handle(self) -> None: ...

import attrs

from handloom import job as renamed

from . import names, shared, sloppy, task, web, web_job

local = task


class Work:
    def handle(self) -> None: ...


@task
@attrs.define
# expect[handle]: ByAlias has no handle()
class ByAlias: ...


@attrs.define
@local
# expect[handle]: ByAliasOfAlias has no handle()
class ByAliasOfAlias: ...


@shared.module_task
# expect[handle]: ByModuleAttribute has no handle()
class ByModuleAttribute: ...


# expect[policy]: max_attempts
@task(max_attempts=-1)
class ByCalledAlias(Work): ...


# expect[cron]: every day
@shared.nightly
class ByBoundOptions(Work): ...


# expect[duration]: soon
@shared.impatient(max_attempts=1)
class ByPartial(Work): ...


# expect[duration]: soon
@shared.impatient
class ByBarePartial(Work): ...


# expect[context-key]: Keyless
@sloppy
class ByComposition(Work): ...


# expect[cron-context]: Tenant
@renamed(cron="@daily")
@web
class ByComposedContext(Work): ...


# expect[policy]: found -36893488147419103232
# expect[duration]: inf
@task(max_attempts=names.HUGE, timeout=names.ENDLESS)
class ByUnusualConstants(Work): ...


@web_job
class SoundByMarker(Work): ...

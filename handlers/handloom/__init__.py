"""Typed handlers and durable background jobs.

Each name is imported when it is first used, so that the command and the mypy plugin start quickly.
"""

from typing import TYPE_CHECKING

from handloom._util.lazy import export_lazily

if TYPE_CHECKING:
    from handloom._util.clock import ManualClock as ManualClock
    from handloom.admin import Admin as Admin, Attempt as Attempt, JobRecord as JobRecord
    from handloom.admin.triggers import UnknownTriggerError as UnknownTriggerError
    from handloom.declarations.behaviors import (
        Behavior as Behavior,
        HandlerInfo as HandlerInfo,
        Next as Next,
        StreamNext as StreamNext,
        SyncNext as SyncNext,
    )
    from handloom.declarations.context import (
        ContextExtractor as ContextExtractor,
        ContextVarExtractor as ContextVarExtractor,
    )
    from handloom.declarations.decorators import (
        Injected as Injected,
        compose as compose,
        handler as handler,
        job as job,
        service as service,
        step as step,
        uses_behaviors as uses_behaviors,
        uses_context as uses_context,
    )
    from handloom.declarations.policy import Backoff as Backoff, Queue as Queue
    from handloom.declarations.signals import (
        Abort as Abort,
        RefireNow as RefireNow,
        Retry as Retry,
        Snooze as Snooze,
        Unschedule as Unschedule,
    )
    from handloom.dispatch.invokers import (
        Invoker as Invoker,
        StreamInvoker as StreamInvoker,
        SyncInvoker as SyncInvoker,
    )
    from handloom.errors import (
        ConfigError as ConfigError,
        DataMismatchError as DataMismatchError,
        HandloomError as HandloomError,
        JobDataTypeError as JobDataTypeError,
        JobNotFoundError as JobNotFoundError,
        MissingContextError as MissingContextError,
        MissingInputError as MissingInputError,
        PayloadError as PayloadError,
        ScopeError as ScopeError,
        StaleCodeError as StaleCodeError,
        UnknownJobError as UnknownJobError,
    )
    from handloom.jobs.batch import Batch as Batch
    from handloom.jobs.cancellation import (
        Cancellation as Cancellation,
        JobInterrupted as JobInterrupted,
    )
    from handloom.jobs.data.injection import Data as Data
    from handloom.jobs.data.job_data import JobData as JobData
    from handloom.jobs.events import Publisher as Publisher
    from handloom.jobs.execution import (
        Execution as Execution,
        JobDetails as JobDetails,
        current_execution as current_execution,
    )
    from handloom.jobs.handle import JobFailed as JobFailed, JobHandle as JobHandle
    from handloom.jobs.messages import JobFinishedError as JobFinishedError
    from handloom.jobs.middleware import (
        Extension as Extension,
        JobListener as JobListener,
        JobMiddleware as JobMiddleware,
        JobNext as JobNext,
    )
    from handloom.jobs.outcome import Outcome as Outcome, Veto as Veto
    from handloom.jobs.scheduler import (
        NoPayloadScheduler as NoPayloadScheduler,
        Scheduler as Scheduler,
    )
    from handloom.jobs.steps import (
        Inbox as Inbox,
        ReplayError as ReplayError,
        StepFailed as StepFailed,
        StepLimitError as StepLimitError,
    )
    from handloom.jobs.triggers.records import Tick as Tick, TriggerRecord as TriggerRecord
    from handloom.schedules.cron import Cron as Cron
    from handloom.schedules.every import Every as Every
    from handloom.schedules.exclusions import Exclude as Exclude
    from handloom.schedules.rrule import RRule as RRule
    from handloom.schedules.schedule import Schedule as Schedule, ScheduleError as ScheduleError
    from handloom.serialization import Serializer as Serializer
    from handloom.serialization.converter import converter as converter
    from handloom.serialization.markers import (
        Json as Json,
        RenamedFrom as RenamedFrom,
        retired_fields as retired_fields,
    )
    from handloom.stores.errors import (
        ForeignConnectionError as ForeignConnectionError,
        StoreBusyError as StoreBusyError,
        StoreError as StoreError,
        StoreUnavailableError as StoreUnavailableError,
        StoreVersionError as StoreVersionError,
    )
    from handloom.stores.operations.batches import (
        BatchGraph as BatchGraph,
        BatchNotFoundError as BatchNotFoundError,
        BatchRecord as BatchRecord,
    )
    from handloom.stores.operations.graphs import ParentGoneError as ParentGoneError
    from handloom.stores.operations.progress import Progress as Progress
    from handloom.worker import Worker as Worker
else:
    export_lazily(
        __name__,
        {
            "admin": "Admin Attempt JobRecord",
            "admin.triggers": "UnknownTriggerError",
            "_util.clock": "ManualClock",
            "jobs.data.injection": "Data",
            "jobs.data.job_data": "JobData",
            "declarations.behaviors": "Behavior HandlerInfo Next StreamNext SyncNext",
            "declarations.context": "ContextExtractor ContextVarExtractor",
            "declarations.decorators": (
                "Injected compose handler job service step uses_behaviors uses_context"
            ),
            "jobs.middleware": "Extension JobListener JobMiddleware JobNext",
            "declarations.policy": "Backoff Queue",
            "dispatch.invokers": "Invoker StreamInvoker SyncInvoker",
            "errors": (
                "ConfigError DataMismatchError HandloomError JobDataTypeError JobNotFoundError "
                "MissingContextError MissingInputError PayloadError ScopeError StaleCodeError "
                "UnknownJobError"
            ),
            "jobs.batch": "Batch",
            "jobs.cancellation": "Cancellation JobInterrupted",
            "jobs.execution": "Execution JobDetails current_execution",
            "jobs.events": "Publisher",
            "jobs.handle": "JobFailed JobHandle",
            "jobs.messages": "JobFinishedError",
            "jobs.steps": "Inbox ReplayError StepFailed StepLimitError",
            "jobs.outcome": "Outcome Veto",
            "jobs.scheduler": "NoPayloadScheduler Scheduler",
            "declarations.signals": "Abort RefireNow Retry Snooze Unschedule",
            "schedules.cron": "Cron",
            "schedules.every": "Every",
            "schedules.exclusions": "Exclude",
            "schedules.rrule": "RRule",
            "schedules.schedule": "Schedule ScheduleError",
            "serialization": "Serializer",
            "serialization.converter": "converter",
            "serialization.markers": "Json RenamedFrom retired_fields",
            "stores.errors": (
                "ForeignConnectionError StoreBusyError StoreError StoreUnavailableError "
                "StoreVersionError"
            ),
            "stores.operations.graphs": "ParentGoneError",
            "stores.operations.batches": "BatchGraph BatchNotFoundError BatchRecord",
            "jobs.triggers.records": "Tick TriggerRecord",
            "stores.operations.progress": "Progress",
            "worker": "Worker",
        },
    )

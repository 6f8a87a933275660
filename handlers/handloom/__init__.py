"""Typed handlers and durable background jobs.

Each name is imported when it is first used, so that the command and the mypy plugin start quickly.
"""

from typing import TYPE_CHECKING

from handloom._util.lazy import export_lazily

if TYPE_CHECKING:
    from handloom._util.clock import ManualClock
    from handloom.admin import Admin, Attempt, JobRecord
    from handloom.admin.triggers import UnknownTriggerError
    from handloom.declarations.behaviors import Behavior, HandlerInfo, Next, StreamNext, SyncNext
    from handloom.declarations.context import ContextExtractor, ContextVarExtractor
    from handloom.declarations.decorators import (
        compose,
        handler,
        job,
        service,
        uses_behaviors,
        uses_context,
    )
    from handloom.declarations.policy import Backoff, Queue
    from handloom.declarations.signals import Abort, RefireNow, Retry, Snooze, Unschedule
    from handloom.dispatch.invokers import Invoker, StreamInvoker, SyncInvoker
    from handloom.errors import (
        ConfigError,
        HandloomError,
        JobNotFoundError,
        MissingContextError,
        PayloadError,
        ScopeError,
        StaleCodeError,
        UnknownJobError,
    )
    from handloom.jobs.batch import Batch
    from handloom.jobs.cancellation import Cancellation, JobInterrupted
    from handloom.jobs.data.errors import DataMismatchError, JobDataTypeError, MissingInputError
    from handloom.jobs.data.injection import Data
    from handloom.jobs.data.job_data import JobData
    from handloom.jobs.execution import Execution, JobDetails, current_execution
    from handloom.jobs.extension import Extension
    from handloom.jobs.handle import JobFailed, JobHandle
    from handloom.jobs.middleware import JobListener, JobMiddleware, JobNext
    from handloom.jobs.outcome import Outcome, Veto
    from handloom.jobs.scheduler import NoPayloadScheduler, Scheduler
    from handloom.jobs.triggers.records import Tick, TriggerRecord
    from handloom.schedules.cron import Cron
    from handloom.schedules.every import Every
    from handloom.schedules.exclusions import Exclude
    from handloom.schedules.rrule import RRule
    from handloom.schedules.schedule import Schedule, ScheduleError
    from handloom.serialization import Serializer
    from handloom.serialization.converter import converter
    from handloom.serialization.markers import Json, RenamedFrom, retired_fields
    from handloom.stores.errors import (
        ForeignConnectionError,
        StoreBusyError,
        StoreError,
        StoreUnavailableError,
        StoreVersionError,
    )
    from handloom.stores.operations.batches import (
        BatchGraph,
        BatchNotFoundError,
        BatchRecord,
    )
    from handloom.stores.operations.graphs import ParentGoneError
    from handloom.worker import Worker
else:
    export_lazily(
        __name__,
        {
            "admin": "Admin Attempt JobRecord",
            "admin.triggers": "UnknownTriggerError",
            "_util.clock": "ManualClock",
            "jobs.data.errors": "DataMismatchError JobDataTypeError MissingInputError",
            "jobs.data.injection": "Data",
            "jobs.data.job_data": "JobData",
            "declarations.behaviors": "Behavior HandlerInfo Next StreamNext SyncNext",
            "declarations.context": "ContextExtractor ContextVarExtractor",
            "declarations.decorators": "compose handler job service uses_behaviors uses_context",
            "jobs.middleware": "JobListener JobMiddleware JobNext",
            "declarations.policy": "Backoff Queue",
            "dispatch.invokers": "Invoker StreamInvoker SyncInvoker",
            "errors": (
                "ConfigError HandloomError JobNotFoundError MissingContextError "
                "PayloadError ScopeError StaleCodeError UnknownJobError"
            ),
            "jobs.batch": "Batch",
            "jobs.cancellation": "Cancellation JobInterrupted",
            "jobs.execution": "Execution JobDetails current_execution",
            "jobs.extension": "Extension",
            "jobs.handle": "JobFailed JobHandle",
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
            "worker": "Worker",
        },
    )

__all__ = [
    "Abort",
    "Admin",
    "Attempt",
    "Backoff",
    "Batch",
    "BatchGraph",
    "BatchNotFoundError",
    "BatchRecord",
    "Behavior",
    "Cancellation",
    "ConfigError",
    "ContextExtractor",
    "ContextVarExtractor",
    "Cron",
    "Data",
    "DataMismatchError",
    "Every",
    "Exclude",
    "Execution",
    "Extension",
    "ForeignConnectionError",
    "HandlerInfo",
    "HandloomError",
    "Invoker",
    "JobData",
    "JobDataTypeError",
    "JobDetails",
    "JobFailed",
    "JobHandle",
    "JobInterrupted",
    "JobListener",
    "JobMiddleware",
    "JobNext",
    "JobNotFoundError",
    "JobRecord",
    "Json",
    "ManualClock",
    "MissingContextError",
    "MissingInputError",
    "Next",
    "NoPayloadScheduler",
    "Outcome",
    "ParentGoneError",
    "PayloadError",
    "Queue",
    "RRule",
    "RefireNow",
    "RenamedFrom",
    "Retry",
    "Schedule",
    "ScheduleError",
    "Scheduler",
    "ScopeError",
    "Serializer",
    "Snooze",
    "StaleCodeError",
    "StoreBusyError",
    "StoreError",
    "StoreUnavailableError",
    "StoreVersionError",
    "StreamInvoker",
    "StreamNext",
    "SyncInvoker",
    "SyncNext",
    "Tick",
    "TriggerRecord",
    "UnknownJobError",
    "UnknownTriggerError",
    "Unschedule",
    "Veto",
    "Worker",
    "compose",
    "converter",
    "current_execution",
    "handler",
    "job",
    "retired_fields",
    "service",
    "uses_behaviors",
    "uses_context",
]

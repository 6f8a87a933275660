"""All that generated code imports from Handloom. Applications have no need of it.

Whatever changes here, or in how these are called, also changes `staleness.interface.INTERFACE`.
"""

from typing import TypeAlias

from handloom._util.blocking import finish as finish
from handloom._util.lazy import export_lazily as export_lazily
from handloom.app import BaseApp as BaseApp
from handloom.client import (
    BaseClient as BaseClient,
    ClientScheduler as ClientScheduler,
    remote_bounds as remote_bounds,
    remote_context as remote_context,
    remote_job as remote_job,
)
from handloom.dispatch.bindings import (
    ContextBinding as ContextBinding,
    DataField as DataField,
    HandlerBinding as HandlerBinding,
    JobBinding as JobBinding,
    Provider as Provider,
    StepBinding as StepBinding,
)
from handloom.dispatch.defaults import DEFAULT as DEFAULT, Defaults as Defaults
from handloom.dispatch.invokers import (
    AsyncCaller as AsyncCaller,
    Invoker as Invoker,
    StreamCaller as StreamCaller,
    StreamInvoker as StreamInvoker,
    SyncCaller as SyncCaller,
    SyncInvoker as SyncInvoker,
    stream_through as stream_through,
)
from handloom.dispatch.namespaces import Lazy as Lazy, Namespace as Namespace
from handloom.dispatch.registry import Manifest as Manifest
from handloom.dispatch.scope import ScopeState
from handloom.jobs.events import Delivery as Delivery, Publisher as Publisher
from handloom.jobs.handle import JobHandle as JobHandle
from handloom.jobs.messages import Sender as Sender
from handloom.jobs.options import EnqueueOptions as EnqueueOptions
from handloom.jobs.scheduler import (
    FunctionScheduler as FunctionScheduler,
    NoPayloadScheduler as NoPayloadScheduler,
    Scheduler as Scheduler,
)
from handloom.jobs.scope import BaseScope as BaseScope, public_scope as public_scope
from handloom.jobs.steps import (
    AsyncStepCaller as AsyncStepCaller,
    BaseSteps as BaseSteps,
    Inbox as Inbox,
    StepInvoker as StepInvoker,
    SyncStepCaller as SyncStepCaller,
    SyncStepInvoker as SyncStepInvoker,
)
from handloom.jobs.wiring import Wiring as Wiring
from handloom.serialization import Serializer as Serializer
from handloom.serialization.classes import (
    StoredClass as StoredClass,
    renamed_field as renamed_field,
)
from handloom.serialization.constraints.signatures import constrained_inbox as constrained_inbox
from handloom.serialization.containers import (
    check_abstract as check_abstract,
    distinct as distinct,
    in_order as in_order,
    read_int_key as read_int_key,
    read_key as read_key,
    write_key as write_key,
)
from handloom.serialization.enums import StoredEnum as StoredEnum, StoredFlag as StoredFlag
from handloom.serialization.hooks import HookedType as HookedType
from handloom.serialization.index import Index as Index
from handloom.serialization.markers import retired_fields as retired_fields
from handloom.serialization.msgspec_first import msgspec_first as msgspec_first
from handloom.serialization.problems import Place as Place, deeper as deeper, mismatch as mismatch
from handloom.serialization.scalars import (
    decimal_text as decimal_text,
    not_decimal as not_decimal,
    read_datetime as read_datetime,
    read_decimal as read_decimal,
    read_literal as read_literal,
    read_path as read_path,
    read_pure_path as read_pure_path,
    read_pure_posix_path as read_pure_posix_path,
    read_pure_windows_path as read_pure_windows_path,
    read_time as read_time,
    to_decimal as to_decimal,
    unchanged as unchanged,
    write_bool as write_bool,
    write_bytes as write_bytes,
    write_date as write_date,
    write_datetime as write_datetime,
    write_decimal as write_decimal,
    write_float as write_float,
    write_int as write_int,
    write_json as write_json,
    write_literal as write_literal,
    write_none as write_none,
    write_path as write_path,
    write_pure_path as write_pure_path,
    write_pure_posix_path as write_pure_posix_path,
    write_pure_windows_path as write_pure_windows_path,
    write_str as write_str,
    write_time as write_time,
    write_timedelta as write_timedelta,
    write_uuid as write_uuid,
)
from handloom.serialization.unions import Alternative as Alternative, StoredUnion as StoredUnion
from handloom.serialization.wire import (
    Text as Text,
    Wire as Wire,
    as_json as as_json,
    parse as parse,
)
from handloom.staleness.comparer import expect as expect
from handloom.staleness.components import (
    ComponentSpec as ComponentSpec,
    ExtractorSpec as ExtractorSpec,
    HandlerSpec as HandlerSpec,
    ServiceSpec as ServiceSpec,
)

AppScope: TypeAlias = ScopeState[Wiring]

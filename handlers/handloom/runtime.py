"""All that generated code imports from Handloom. Applications have no need of it.

Whatever changes here, or in how these are called, also changes `staleness.interface.INTERFACE`.
"""

from typing import TypeAlias

from handloom._util.lazy import export_lazily
from handloom.app import BaseApp
from handloom.dispatch.bindings import (
    ContextBinding,
    DataField,
    HandlerBinding,
    JobBinding,
    Provider,
)
from handloom.dispatch.invokers import Invoker, StreamInvoker, SyncInvoker, stream_through
from handloom.dispatch.namespaces import Lazy, Namespace
from handloom.dispatch.registry import Manifest
from handloom.dispatch.scope import ScopeState
from handloom.jobs.scheduler import NoPayloadScheduler, Scheduler
from handloom.jobs.scope import BaseScope, public_scope
from handloom.jobs.wiring import Wiring
from handloom.serialization import Serializer
from handloom.serialization.containers import (
    check_abstract,
    distinct,
    in_order,
    read_int_key,
    read_key,
    write_key,
)
from handloom.serialization.enums import Flags, Members
from handloom.serialization.hooks import Hooked
from handloom.serialization.index import Index
from handloom.serialization.problems import Place, deeper, mismatch
from handloom.serialization.records import Record, one_of
from handloom.serialization.scalars import (
    decimal_text,
    read_datetime,
    read_decimal,
    read_literal,
    read_path,
    read_pure_path,
    read_pure_posix_path,
    read_pure_windows_path,
    read_time,
    unchanged,
    write_bool,
    write_bytes,
    write_date,
    write_datetime,
    write_decimal,
    write_float,
    write_int,
    write_json,
    write_literal,
    write_none,
    write_path,
    write_pure_path,
    write_pure_posix_path,
    write_pure_windows_path,
    write_str,
    write_time,
    write_timedelta,
    write_uuid,
)
from handloom.serialization.shortcuts import Shortcut
from handloom.serialization.unions import Choice, Member
from handloom.serialization.wire import Text, Wire, as_json, parse
from handloom.staleness.comparer import expect
from handloom.staleness.components import ComponentSpec, ExtractorSpec, HandlerSpec, ServiceSpec

AppScope: TypeAlias = ScopeState[Wiring]

__all__ = [
    "AppScope",
    "BaseApp",
    "BaseScope",
    "Choice",
    "ComponentSpec",
    "ContextBinding",
    "DataField",
    "ExtractorSpec",
    "Flags",
    "HandlerBinding",
    "HandlerSpec",
    "Hooked",
    "Index",
    "Invoker",
    "JobBinding",
    "Lazy",
    "Manifest",
    "Member",
    "Members",
    "Namespace",
    "NoPayloadScheduler",
    "Place",
    "Provider",
    "Record",
    "Scheduler",
    "Serializer",
    "ServiceSpec",
    "Shortcut",
    "StreamInvoker",
    "SyncInvoker",
    "Text",
    "Wire",
    "as_json",
    "check_abstract",
    "decimal_text",
    "deeper",
    "distinct",
    "expect",
    "export_lazily",
    "in_order",
    "mismatch",
    "one_of",
    "parse",
    "public_scope",
    "read_datetime",
    "read_decimal",
    "read_int_key",
    "read_key",
    "read_literal",
    "read_path",
    "read_pure_path",
    "read_pure_posix_path",
    "read_pure_windows_path",
    "read_time",
    "stream_through",
    "unchanged",
    "write_bool",
    "write_bytes",
    "write_date",
    "write_datetime",
    "write_decimal",
    "write_float",
    "write_int",
    "write_json",
    "write_key",
    "write_literal",
    "write_none",
    "write_path",
    "write_pure_path",
    "write_pure_posix_path",
    "write_pure_windows_path",
    "write_str",
    "write_time",
    "write_timedelta",
    "write_uuid",
]

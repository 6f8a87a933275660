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
from handloom.serialization.classes import StoredClass, renamed_field
from handloom.serialization.containers import (
    check_abstract,
    distinct,
    in_order,
    read_int_key,
    read_key,
    write_key,
)
from handloom.serialization.enums import StoredEnum, StoredFlag
from handloom.serialization.frozen import msgspec_first
from handloom.serialization.hooks import HookedType
from handloom.serialization.index import Index
from handloom.serialization.problems import Place, deeper, mismatch
from handloom.serialization.scalars import (
    decimal_text,
    not_decimal,
    read_datetime,
    read_decimal,
    read_literal,
    read_path,
    read_pure_path,
    read_pure_posix_path,
    read_pure_windows_path,
    read_time,
    to_decimal,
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
from handloom.serialization.unions import Alternative, StoredUnion
from handloom.serialization.wire import Text, Wire, as_json, parse
from handloom.staleness.comparer import expect
from handloom.staleness.components import ComponentSpec, ExtractorSpec, HandlerSpec, ServiceSpec

AppScope: TypeAlias = ScopeState[Wiring]

__all__ = [
    "Alternative",
    "AppScope",
    "BaseApp",
    "BaseScope",
    "ComponentSpec",
    "ContextBinding",
    "DataField",
    "ExtractorSpec",
    "HandlerBinding",
    "HandlerSpec",
    "HookedType",
    "Index",
    "Invoker",
    "JobBinding",
    "Lazy",
    "Manifest",
    "Namespace",
    "NoPayloadScheduler",
    "Place",
    "Provider",
    "Scheduler",
    "Serializer",
    "ServiceSpec",
    "StoredClass",
    "StoredEnum",
    "StoredFlag",
    "StoredUnion",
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
    "msgspec_first",
    "not_decimal",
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
    "renamed_field",
    "stream_through",
    "to_decimal",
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

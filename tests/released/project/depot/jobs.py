"""A program written for the first release. It is never edited, as a user's would not be."""

import enum
import os
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Annotated, Literal, NamedTuple, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import msgspec
import pydantic

from handloom import (
    Backoff,
    ContextVarExtractor,
    Data,
    Execution,
    JobDetails,
    Json,
    RenamedFrom,
    Scheduler,
    converter,
    handler,
    job,
    uses_context,
)

tenant: ContextVar[str] = ContextVar("tenant")


class Tenant(ContextVarExtractor[str], key="tenant"):
    var = tenant


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Care(enum.Flag):
    COLD = 1
    UPRIGHT = 2


class Place(NamedTuple):
    aisle: int
    shelf: str


class Label(TypedDict):
    text: str


class Sender(pydantic.BaseModel):
    name: str
    country: str = "NO"


class Van(msgspec.Struct):
    plate: str


@dataclass
class Bike:
    rider: str


@converter.register_unstructure_hook
def fraction_to_text(value: Fraction) -> str:
    return str(value)


@converter.register_structure_hook
def text_to_fraction(text: str, _: type) -> Fraction:
    return Fraction(text)


@attrs.frozen
class Parcel:
    id: UUID
    reference: str | UUID
    price: Decimal
    weight: float
    share: Fraction
    size: Size
    care: Care
    speed: Literal["slow", "fast"]
    place: Place
    label: Label
    sender: Sender
    carrier: Van | Bike
    packed: datetime
    due: date
    opens: time
    keeps: timedelta
    seal: bytes
    scan: PurePosixPath
    tags: frozenset[str]
    counts: dict[int, list[bool]]
    extra: Json
    note: Annotated[str | None, RenamedFrom("remark")] = None


PARCEL = Parcel(
    id=UUID(int=1),
    reference=UUID(int=2),
    price=Decimal("4.50"),
    weight=0.1,
    share=Fraction(1, 3),
    size=Size.LARGE,
    care=Care.COLD | Care.UPRIGHT,
    speed="fast",
    place=Place(3, "B"),
    label={"text": "blåbær \0 📦"},
    sender=Sender(name="Ada", country="NO"),
    carrier=Bike("Kim"),
    packed=datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo")),
    due=date(2026, 2, 28),
    opens=time(9, 15, 0, 5),
    keeps=timedelta(days=1, seconds=90),
    seal=b"\0\xff",
    scan=PurePosixPath("scans/1.png"),
    tags=frozenset({"b", "a"}),
    counts={7: [True]},
    extra={"big": 2**70, "list": [None, 1.5]},
)
SETTINGS = {
    "id": UUID(int=3),
    "price": Decimal("1.10"),
    "packed": PARCEL.packed,
    "due": PARCEL.due,
    "opens": PARCEL.opens,
    "keeps": PARCEL.keeps,
    "seal": PARCEL.seal,
    "size": Size.SMALL,
    "place": (1, "A"),
    "nested": {"list": [1, None, 2.5], "set": {1}},
    "bike": Bike("Kim"),
}
LONG_TEXT = "long text " * 210


@handler
class Ping:
    def handle(self) -> None: ...


@job(aliases=["post"])
@uses_context(Tenant, required=True)
class Ship:
    def handle(self, request: Parcel) -> tuple[str, Parcel]:
        return tenant.get(), request


@job
class Echo:
    async def handle(self, request: str) -> str:
        return request


@job(queue="night")
class Sweep:
    async def handle(self) -> None: ...


@job(max_attempts=2, backoff=Backoff.fixed("10m"))
@dataclass
class Flaky:
    details: JobDetails

    def handle(self, failures: int) -> int:
        if self.details.attempt <= failures:
            raise ConnectionError(f"no answer {self.details.attempt}")
        return self.details.attempt


@job
class Crash:
    def handle(self) -> str:
        if os.environ.get("DEPOT_CRASH"):
            os._exit(0)
        return "survived"


@job
@dataclass
class Split:
    echo: Scheduler[str, str]

    def handle(self, request: list[str]) -> None:
        self.echo.enqueue_many_sync(request, follow="before", delay="5m")


@job
@dataclass
class Join:
    echo: Scheduler[str, str]

    def handle(self) -> str:
        return " ".join(self.echo.parent_results_sync())


@job(persist_data=True)
@dataclass
class Count:
    execution: Execution
    step: Data[int] = 1

    def handle(self) -> int:
        saved = self.execution.job_data
        saved["total"] = saved.read("total", int, default=0) + self.step
        return saved.read("total", int)


@job
@dataclass
class Inspect:
    execution: Execution

    def handle(self) -> list[str]:
        """Return the keys whose values did not arrive."""
        data = self.execution.data
        return [key for key, value in SETTINGS.items() if data[key] != value]


@job(cron="0 3 * * *", tz="Europe/Oslo")
class Purge:
    def handle(self) -> None: ...


@job
@uses_context(Tenant)
@dataclass
class Report:
    execution: Execution

    def handle(self, region: Bike) -> str:
        return f"{tenant.get()} {region.rider} {self.execution.data.get('pages')}"

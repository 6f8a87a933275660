"""A payload's round trip, object to bytes to object, beside cattrs with orjson and pydantic.

msgspec alone is the limit: it checks nothing on the way out, and drops unknown fields on the way
in. cattrs and pydantic check nothing on the way out either, and cattrs coerces on the way in.
"""

import importlib
import time
import timeit
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import msgspec
import orjson
from cattrs.preconf.orjson import make_converter

from benchmarks.harness import compare, generated_project

CLASSES = """
{decorator}
class Flat{base}:
    id: UUID
    name: str
    count: int
    at: datetime

{decorator}
class Address{base}:
    street: str
    city: str
    postcode: str | None

{decorator}
class Customer{base}:
    id: UUID
    email: str
    active: bool
    address: Address

{decorator}
class Line{base}:
    sku: str
    quantity: int
    price: Decimal

{decorator}
class Order{base}:
    id: UUID
    placed: datetime
    status: Status
    customer: Customer
    tags: list[str]
    lines: list[Line]

{decorator}
class Sample{base}:
    name: str
    count: int
    value: float

{decorator}
class Samples{base}:
    samples: list[Sample]
"""

HEADER = """
import dataclasses, enum
from datetime import datetime
from decimal import Decimal
from uuid import UUID
import attrs, pydantic
from handloom import job

class Status(enum.Enum):
    PAID = "paid"
"""

JOB = """
@job
class Take{0}:
    def handle(self, request: {0}) -> None: ...
"""

STYLES = {"attrs.frozen": "@attrs.frozen", "dataclass": "@dataclasses.dataclass"}
NOW = datetime(2027, 1, 2, 3, 4, 5, 678, tzinfo=UTC)
ID = UUID("0d9c1f4e-6b1a-4c57-9a52-3f2b8e7d1c60")


def payloads(m: Any) -> dict[str, Any]:
    """The same values, in the classes of whichever module is given."""

    def order(lines: int) -> Any:
        address = m.Address(street="1 High Street", city="Leeds", postcode=None)
        return m.Order(
            id=ID,
            placed=NOW,
            status=m.Status.PAID,
            customer=m.Customer(id=ID, email="ada@example.com", active=True, address=address),
            tags=["gift", "express"],
            lines=[m.Line(sku=f"SKU-{n}", quantity=n, price=Decimal("9.99")) for n in range(lines)],
        )

    samples = [m.Sample(name=f"sensor-{n}", count=n, value=n * 1.5) for n in range(100)]
    return {
        "flat": m.Flat(id=ID, name="welcome", count=3, at=NOW),
        "nested": order(3),
        "100 order lines": order(100),
        "100 items of str, int and float": m.Samples(samples=samples),
    }


def payload(module: Any, name: str) -> Any:
    return payloads(module)[name]


def with_cattrs(value: Any, *, names_paths: bool) -> Callable[[], Any]:
    cls = type(value)
    converter = make_converter(detailed_validation=names_paths)
    converter.register_unstructure_hook(Decimal, str)
    converter.register_structure_hook(Decimal, lambda text, _: Decimal(text))
    converter.register_structure_hook(UUID, lambda text, _: UUID(text))
    unstructure, structure = converter.get_unstructure_hook(cls), converter.get_structure_hook(cls)
    return lambda: structure(orjson.loads(orjson.dumps(unstructure(value))), cls)


def contestants(
    serializer: Any, make: Callable[[], Any], model: Any
) -> dict[str, Callable[[], Any]]:
    """Every lookup is done beforehand. Each has its own value: reading `__dict__` slows one."""
    value, ours, theirs = make(), make(), make()
    encode, decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(type(value)).decode
    to_json, from_json = model.__pydantic_serializer__.to_json, type(model).model_validate_json
    dumps, loads = serializer.dumps, serializer.loads
    trips = {
        "Handloom": lambda: loads(dumps(ours)),
        "cattrs with orjson": with_cattrs(make(), names_paths=True),
        "cattrs with orjson, errors without paths": with_cattrs(make(), names_paths=False),
        "pydantic, strict": lambda: from_json(to_json(model), strict=True),
        "msgspec (the limit)": lambda: decode(encode(theirs)),
    }
    assert all(trip() in (value, model) for trip in trips.values())
    return trips


def microseconds(trip: Callable[[], Any]) -> Callable[[], float]:
    number = max(1, int(0.02 / min(timeit.repeat(trip, number=1, repeat=5))))
    return lambda: timeit.timeit(trip, timer=time.process_time, number=number) / number * 1e6


def main() -> None:
    models = HEADER + CLASSES.format(decorator="", base="(pydantic.BaseModel)")
    jobs = "".join(JOB.format(name) for name in ("Flat", "Order", "Samples"))
    for style, decorator in STYLES.items():
        package = f"payloads_{style.replace('.', '_')}"
        source = HEADER + CLASSES.format(decorator=decorator, base="") + jobs
        with generated_project(package, source) as root:
            (root / package / "models.py").write_text(models, "utf-8")
            importlib.invalidate_caches()
            app = importlib.import_module(f"{package}.generated").App("memory://")
            as_models = payloads(importlib.import_module(f"{package}.models"))
            module = importlib.import_module(f"{package}.jobs")
            for name, model in as_models.items():
                scheduler = getattr(app.jobs, f"take_{type(model).__name__.lower()}")
                trips = contestants(scheduler.serializer, partial(payload, module, name), model)
                timed = {who: microseconds(trip) for who, trip in trips.items()}
                compare(f"Serializer round trip: {name} ({style})", timed, unit="us", rounds=15)


if __name__ == "__main__":
    main()

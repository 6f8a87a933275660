import asyncio
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Generic, TypedDict, TypeVar
from uuid import UUID

import attrs

from handloom import Cron, Every, JobData, Retry, Scheduler, Snooze

from .custom_types.money import Money

T = TypeVar("T")


@dataclass
class Animal:
    name: str


@dataclass
class Dog(Animal): ...


class Pen(TypedDict):
    resident: Animal


@attrs.frozen
class Crate(Generic[T]):
    content: T


@attrs.frozen
class Visit:
    animal: Animal
    day: date = date.min
    others: Sequence[Animal] = ()
    either: Animal | Dog | None = None
    crate: Crate[Animal] | None = None
    pen: Pen | None = None


async def payloads(animals: Scheduler[Animal], raw: Any, many: list[Any], dog: Dog) -> None:
    # plugin[any-payload]: nothing shows that it is Animal
    await animals.enqueue(raw)
    # plugin[any-payload]
    animals.enqueue_many_sync(many)
    # plugin[any-payload]
    await animals.enqueue_many([Animal("a"), raw])
    # plugin[any-payload]
    await animals.configure(input=raw)
    # plugin[subclass]: payload is declared as Animal but given its subclass Dog
    await animals.enqueue(dog)
    # plugin[subclass]
    await animals.enqueue_many(Dog(name) for name in "ab")
    # plugin[subclass]
    await animals.add_trigger("daily", Cron("@daily"), input=dog)
    # plugin[subclass]
    await asyncio.gather(animals.enqueue(Animal("a")), animals.enqueue(payload=dog))
    await animals.enqueue(dog)  # type: ignore[handloom-subclass]
    await animals.enqueue(Animal(raw))
    await animals.enqueue_many([Animal(name) for name in many])


def constructors(visits: Scheduler[Visit], cat: Animal, dog: Dog, dogs: list[Dog]) -> None:
    # plugin[subclass]: payload.animal is declared as Animal
    visits.enqueue_sync(Visit(Dog("rex")))
    # plugin[subclass]: payload.day is declared as date but given its subclass datetime
    visits.enqueue_sync(Visit(cat, datetime.now()))
    # plugin[subclass]: payload.others[]
    visits.enqueue_sync(Visit(cat, others=[cat, dog]))
    # plugin[subclass]: payload.others
    visits.enqueue_sync(Visit(cat, others=dogs))
    # plugin[subclass]: payload.crate.content
    visits.enqueue_sync(Visit(cat, crate=Crate(dog)))
    # plugin[subclass]: payload.pen.resident
    visits.enqueue_sync(Visit(cat, pen={"resident": dog}))
    # plugin[subclass]
    visits.enqueue_sync(Visit(cat if dogs else dog))
    visits.enqueue_sync(Visit(cat, date.today(), (cat,), dog, Crate(cat), {"resident": cat}))


async def literals(animals: Scheduler[Animal], cat: Animal, delay: str) -> None:
    # plugin[duration]: '10 minutes' is not a duration
    handle = await animals.enqueue(cat, delay="10 minutes")
    # plugin[duration]
    await handle.result(timeout=-5)
    # plugin[duration]
    Every("often")
    # plugin[duration]
    Snooze("later")
    # plugin[duration]
    Retry(after="1x")
    # plugin[cron]
    Cron("* * *")
    # plugin[cron]
    Cron.quartz("0 0 12 * *")
    # plugin[timezone]
    Cron("@daily", tz="Mars/Olympus")
    # plugin[timezone]
    Every(days=1, tz="Mars/Olympus")
    Cron.quartz("0 0 12 ? * 6L", tz="Europe/Oslo")
    await animals.enqueue(cat, delay="1h30m", group="not a duration")
    await animals.enqueue(cat, delay=timedelta(days=1))
    await animals.enqueue(cat, delay=delay)


def reading(data: JobData) -> None:
    # plugin[data-read]: cannot be read as Connection
    data.read("db", sqlite3.Connection)
    # plugin[data-read]
    data.read("db", sqlite3.Connection, default=None)
    # plugin[data-read]
    data.try_read("all", list[complex])
    data.read("ids", dict[str, UUID] | None)
    data.read("visit", Visit)
    data.read("price", Money)
    data.try_read("anything", list)


def unchecked(animals, typed: Scheduler[Animal]):
    animals.enqueue_sync(1)

"""Small operations that every topic builds on."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from handloom.stores.engine.database import ConnectionLostError
from handloom.stores.engine.queries import Operation, Queries
from handloom.stores.errors import StoreError
from handloom.stores.records import State

T = TypeVar("T")
sql = Queries("common")

CHUNK = 5000
"""The most rows in a statement: enough to hide its fixed cost, few enough to bound its memory."""
MOST_CHARACTERS = 16_000_000
"""In a statement: far below what either database takes as one value, even once it is escaped."""

IN_LINE, AT_GROUP_LIMIT = "refused !order ", "refused !group "
"""The lanes of parked jobs. The schema gives a lane of its own to any value of `refused_by`, so
these stand there as if they were contracts, which never begin with `!`."""


class Lane(NamedTuple):
    """The jobs that share a state, a name, a queue and the `lane` column."""

    state: State
    name: str
    queue: str
    lane: str
    """Empty for plain jobs. Otherwise `ranked`, `linked`, a parked lane, or refused."""
    oldest: int
    age: int
    """Microseconds since the oldest job fell due or finished. Negative when it is not due yet."""
    paused: bool
    first_id: str
    """With `oldest`, a place in the index that none of its jobs comes before."""

    @property
    def place(self) -> tuple[str, str, str]:
        """The columns that find it among the lanes of its state."""
        return self.name, self.queue, self.lane


def refused_by(lane: str) -> list[str]:
    """The contracts whose workers could not read the jobs with this value in the `lane` column."""
    found = lane.split(" ")[1:-1] if lane.startswith("refused ") else []
    return [each for each in found if not each.startswith("!")]


def now() -> Operation[int]:
    [(moment,)] = yield sql.now.alone()
    return int(moment)


def wake() -> Operation[None]:
    """Tell idle workers to look for work once this transaction commits."""
    yield sql.wake()


def lock(key: str) -> Operation[None]:
    """Wait for others who hold `key`, and hold it until this transaction ends."""
    yield sql.lock(key=key)


def survey(*states: State) -> Operation[list[Lane]]:
    """The lanes that have jobs in these states, at a cost that follows lanes and not jobs."""
    rows = yield sql.lanes.alone(states=states)
    return [Lane(*row) for row in rows]


def isolated(operation: Operation[object]) -> Operation[Exception | None]:
    """Run an operation that may fail by itself: undo its writes and return its error."""
    yield sql.savepoint()
    failure = None
    try:
        yield from operation
    except ConnectionLostError:
        raise
    except Exception as error:
        failure = error
        try:
            yield sql.undo()
        except StoreError:  # SQLite ends the whole transaction when its disk is full.
            raise error from None
    yield sql.release()
    return failure


def apart(
    items: Sequence[T], operation: Callable[[Sequence[T]], Operation[object]]
) -> Operation[list[tuple[T, Exception]]]:
    """Run an operation on all the items that it works for, and return the others with their errors.

    Those are found by halving. For the rest of the transaction, no lock is waited for.
    """
    failures, parts = [], [items] if items else []
    if parts:
        yield sql.stop_waiting()
    while parts:
        part = parts.pop()
        if error := (yield from isolated(operation(part))):
            if half := len(part) // 2:
                parts += [part[half:], part[:half]]
            else:
                failures.append((part[0], error))
    return failures


def chunks(items: Sequence[T], size: int = CHUNK) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))

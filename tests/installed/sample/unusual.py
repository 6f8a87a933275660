"""Valid declarations whose generated code is hard to make acceptable to both type checkers."""

from typing import Generic, NewType, TypeVar

import attrs

from handloom import handler, service

T = TypeVar("T")


@service
class Cache(Generic[T]):
    pass


class Database:
    pass


Replica = NewType("Replica", Database)


@service(provides=Replica)
def replica() -> Database:
    return Database()


@attrs.define
class Reader:
    _replica: Replica


@handler
@attrs.define
class ListCaches(Reader):
    def handle(self) -> list[Cache[int]]:
        return []

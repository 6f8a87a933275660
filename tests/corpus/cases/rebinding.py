from typing import TypeVar

from handloom import job

T = TypeVar("T")


def register(target: T) -> T:
    return target


# generator[declaration]: its name is bound again
@job(cron="bad")
class Rebound:
    def handle(self) -> None: ...


# plugin[cron]: bad cron expression
Rebound = register(Rebound)

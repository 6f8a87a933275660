from dataclasses import dataclass
from typing import TypeVar

from handloom import Behavior, Next

from .commands import Command

Req = TypeVar("Req", bound=Command)
Res = TypeVar("Res")


@dataclass
class Transaction(Behavior[Req, Res]):
    async def handle(self, request: Req, next: Next[Req, Res]) -> Res:
        return await next(request)

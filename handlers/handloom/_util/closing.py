"""`with` and `async with` for whatever has `close` and `close_sync`."""

from abc import abstractmethod
from typing import Self


class Closing:
    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def close_sync(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.close_sync()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, _type: object, error: BaseException | None, _traceback: object
    ) -> None:
        await self.close()

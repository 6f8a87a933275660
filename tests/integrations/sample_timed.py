"""Jobs that depend on what a store keeps."""

import attrs

from handloom import job


@job(cron="*/10 * * * *")
class Report:
    def handle(self) -> None: ...


@job(rate="2/m")
@attrs.define
class Throttled:
    async def handle(self, number: float) -> None: ...

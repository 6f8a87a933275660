"""A recurring job, tuned through job data."""

import attrs

from handloom import Data, job
from shop.mail import MAIL, Mailer


@job(cron="0 6 * * MON", tz="Europe/Berlin", queue=MAIL)
@attrs.define
class SalesReport:
    mailer: Mailer
    lookback_days: Data[int] = 7

    async def handle(self) -> None:
        await self.mailer.send("sales@example.com", f"Sales of the last {self.lookback_days} days")

import asyncio

from .generated import App
from .jobs import GetUser, Tenant, Welcome


async def main() -> None:
    async with App() as app:
        user = await app.handlers.get_user(GetUser.Query(7))
        async with app.scope() as scope:
            scope.get(Tenant).id = "acme"
            handle = await scope.jobs.send_welcome.enqueue(Welcome(user.id), delay="10m")
            await app.worker(concurrency=50).drain()
            await scope.jobs.send_welcome.enqueue(Welcome(user.id))
        record = await app.admin.get(handle.id)
        print(record.state)


if __name__ == "__main__":
    asyncio.run(main())

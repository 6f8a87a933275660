"""Sending a message to a job's inbox."""

from functools import partial
from typing import Generic, TypeVar

from handloom._util.blocking import finish
from handloom._util.ids import new_id
from handloom.dispatch.bindings import JobBinding
from handloom.errors import HandloomError, JobNotFoundError, PayloadError
from handloom.jobs.enqueueing import BaseScheduler
from handloom.jobs.limits import stored_text
from handloom.stores.operations import inboxes
from handloom.stores.records import State

Message = TypeVar("Message", contravariant=True)
Result = TypeVar("Result", covariant=True)


class JobFinishedError(HandloomError):
    """A message was refused, because its job has finished."""

    def __init__(self, job_id: str, state: State) -> None:
        super().__init__(job_id, state)
        self.job_id = job_id
        self.state = state

    def __str__(self) -> str:
        return f"job {self.job_id} has finished ({self.state}), so it takes no more messages"


class Sender(BaseScheduler[Result], Generic[Message, Result]):
    """A further base of the scheduler of a job that has an inbox."""

    __slots__ = ()

    async def send(self, job_id: str, message: Message, *, connection: object = None) -> None:
        """Store a message for the job's inbox of that type, which keeps it until it is received.

        It joins the transaction that an enqueue would, and then arrives on commit. Raises
        `JobFinishedError` if the job has finished, and `JobNotFoundError` if there is none.
        """
        await self._post(job_id, message, connection, blocking=False)

    def send_sync(self, job_id: str, message: Message, *, connection: object = None) -> None:
        finish(self._post(job_id, message, connection, blocking=True))

    async def _post(self, job_id: str, message: object, connection: object, blocking: bool) -> None:
        job = self._job
        inbox, body = _addressed(job, message, self._wiring.storage.max_job_bytes)
        stored = inboxes.Message(new_id(), inbox, job.contract, body)
        send = partial(inboxes.send, self.handle(job_id).id, job.stored_names, stored)
        answer = await self._run(send, blocking, connection)
        if answer == "missing":
            raise JobNotFoundError(f"{job.name} {job_id}")
        if answer == "full":
            raise HandloomError(
                f"job {job_id} has yet to receive {inboxes.MAX_UNRECEIVED:,} messages of {inbox}, "
                "which is all that an inbox holds; send this one later"
            )
        if answer != "sent":
            raise JobFinishedError(job_id, answer)


def _nearness(refusal: PayloadError) -> tuple[int, bool]:
    """How near a message came to fitting. A check that raised had a value of the right type."""
    return len(refusal.path), refusal.__cause__ is not None


def _addressed(job: JobBinding, message: object, limit: int) -> tuple[str, str]:
    """Return the one inbox whose serializer takes the message, and the message's stored form."""
    fitting, refusals = [], []
    for inbox, serializer in job.inboxes.items():
        try:
            fitting.append((inbox, stored_text(serializer, message, "message", limit)))
        except PayloadError as refusal:
            refusals.append(refusal)
    if not fitting:
        raise max(refusals, key=_nearness)
    if len(fitting) > 1:
        names = " and ".join(inbox for inbox, _ in fitting)
        raise PayloadError(f"fits the inboxes of both {names}; give each a class", "message")
    return fitting[0]

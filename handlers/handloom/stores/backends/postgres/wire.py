"""Talking to PostgreSQL, with a deadline on every wait.

No fixed limit suits both a claim and an index build. So when the server has been quiet for a while,
a second connection asks it whether it is still working, and the wait goes on only while it is.

psycopg connects, but statements go straight to its libpq layer: that gives up the GIL less often
than a cursor does, and each time it may take a busy event loop milliseconds to hand the GIL back.
"""

import select
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.pq.abc import PGresult

from handloom.stores.engine.database import ConnectionLostError, DuplicateRowError
from handloom.stores.engine.queries import Queries, Query, Rows
from handloom.stores.errors import StoreBusyError, StoreError, StoreUnavailableError

sql = Queries("connections")

SHORTEST_WAIT = 2
"""Seconds that the server has for an answer, however little patience the store has."""
_LONGEST_QUIET = 3
"""Seconds of silence after which the server is asked what it is doing."""
_BUFFERED_BYTES = 4_000_000
_SLOWEST_BYTES_A_SECOND = 200_000
"""So much of a large statement may still be on its way, and so slowly, once it counts as sent."""
_LOCK_STATES = ("55P03", "40P01", "40001")
"""Lock not available, deadlock, and serialization failure."""
_ON_A_STANDBY = "25006"


class Wire:
    """One connection. It closes itself when a call is cut short, since the reply may yet come."""

    def __init__(self, parameters: Mapping[str, Any], patience: float) -> None:
        self._parameters = parameters
        self._patience = max(patience, SHORTEST_WAIT)
        self._connection = psycopg.connect(autocommit=True, **parameters)
        self._pq = self._connection.pgconn
        self._transformer = Transformer(self._connection)
        self._prepared: dict[str, bytes] = {}
        self._statement = ""
        self._transit = 0.0
        self._reply_is_due = False
        self._started = ""
        """When the server process began, which tells it from another with the same id."""
        self.is_pooled = False
        self.on_notification: Callable[[bytes], None] | None = None
        """Is given the payload of each notification, on whichever thread is using the wire."""

    def detect_pooler(self) -> None:
        """A pooler greets its clients with a made-up process id, not that of a server process."""
        [(pid, self._started)] = self._fetch_as_login(sql.process)
        self.is_pooled = pid != self._pq.backend_pid

    def run(
        self, statement: str, values: Sequence[bytes | None] = (), *, prepared: bool = False
    ) -> PGresult:
        """Run one statement and return its result."""
        if prepared and statement not in self._prepared:
            name = f"handloom_{len(self._prepared)}".encode()
            self.check(*self._call(statement, 0, self._pq.send_prepare, name, statement.encode()))
            self._prepared[statement] = name
        send = self._pq.send_query_prepared if prepared else self._pq.send_query_params
        subject = self._prepared[statement] if prepared else statement.encode()
        size = sum([len(value) for value in values if value])
        # Early releases of psycopg 3.2 take the values only as a list.
        return self.check(self._call(statement, size, send, subject, list(values))[0])

    def run_script(self, script: str) -> list[PGresult]:
        """Run statements in one round trip, up to the first that fails. Nothing is checked."""
        return self._call(script, 0, self._pq.send_query, script.encode())

    def send(self, statement: str) -> None:
        """Start a statement whose result does not matter, and do not wait for it."""
        self._call(statement, 0, self._pq.send_query, statement.encode(), wait=False)

    def fetch(self, query: Query, *values: object) -> Rows:
        """Run a query that is written for libpq, with parameters such as $1."""
        texts = [str(value).encode() for value in values]
        return self.rows(self.run(query.text["postgres"], texts))

    def rows(self, result: PGresult) -> Rows:
        self._transformer.set_pgresult(result)
        return self._transformer.load_rows(0, result.ntuples, tuple)

    def check(self, result: PGresult) -> PGresult:
        """Raise the store's error for a result that is a failure."""
        if result.status != pq.ExecStatus.FATAL_ERROR:
            return result
        # Only the first line: the detail may quote a row.
        message = result.get_error_message().partition("\n")[0]
        state = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode()
        if self._pq.status == pq.ConnStatus.BAD or state.startswith(("08", "57P", _ON_A_STANDBY)):
            raise _lost(message)
        if state in _LOCK_STATES:
            raise StoreBusyError(
                "another transaction holds a lock that the store needs; if it is the application's "
                f"own, commit it first or pass it to enqueue as connection= ({message})"
            )
        if state.startswith(("53", "57", "58")):
            raise StoreUnavailableError(f"PostgreSQL cannot do the work for now: {message}")
        if state == "23505":
            raise DuplicateRowError(message)
        raise StoreError(f"PostgreSQL refused the statement: {message}")

    def read_notifications(self) -> int:
        """Pass on those that have arrived, and return the socket on which more will."""
        try:
            self._pq.consume_input()
            self._pass_on_notifications()
            return self._pq.socket
        except psycopg.OperationalError as error:
            raise _lost(error) from None

    def close(self) -> None:
        self._connection.close()

    def _call(
        self, statement: str, size: int, send: Callable[..., None], *args: object, wait: bool = True
    ) -> list[PGresult]:
        try:
            if self._reply_is_due:
                self._receive()
            self._statement = statement
            self._transit = min(size, _BUFFERED_BYTES) / _SLOWEST_BYTES_A_SECOND
            send(*args)
            self._reply_is_due = True
            while self._pq.flush():
                self._wait(writing=True)
            return self._receive() if wait else []
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.OperationalError):
                raise _lost(error) from None
            raise

    def _receive(self) -> list[PGresult]:
        results = []
        while True:
            while self._pq.is_busy():
                self._wait(writing=False)
            if (result := self._pq.get_result()) is None:
                break
            results.append(result)
        self._reply_is_due = False
        if self.on_notification:
            self._pass_on_notifications()
        return results

    def _pass_on_notifications(self) -> None:
        while notification := self._pq.notifies():
            if self.on_notification:
                self.on_notification(notification.extra)

    def _wait(self, *, writing: bool) -> None:
        """Wait until the socket is ready, and read what it has."""
        quiet = min(self._patience / 3, _LONGEST_QUIET)
        alive_at, denials = time.monotonic(), 0
        pause = quiet + self._transit
        while not is_ready(self._pq.socket, pause, writing=writing):
            left = alive_at + self._patience - time.monotonic()
            working = self._ask_if_working(quiet, max(left, SHORTEST_WAIT))
            silence = time.monotonic() - alive_at
            if working:
                alive_at, silence, denials = time.monotonic(), 0, 0
            denials += working is False  # One proves nothing: the reply may be on its way.
            if denials > 1 or silence >= self._patience:
                if is_ready(self._pq.socket, 0, writing=writing):
                    break
                if denials > 1:  # Its open transaction would keep locks that the next try needs.
                    self._ask(SHORTEST_WAIT, sql.end_process, self._pq.backend_pid, self._started)
                raise _lost(f"no answer in {silence:.0f} s", silence)
            pause = min(quiet, self._patience - silence)
        self._pq.consume_input()

    def _ask_if_working(self, quiet: float, seconds: float) -> bool | None:
        """Whether the server is at work on our statement, or None if that cannot be learned."""
        pid = 0 if self.is_pooled else self._pq.backend_pid
        found = self._ask(seconds, sql.is_working, pid, self._statement, quiet / 2)
        # A pooler may be keeping the statement until a server connection is free.
        return None if found is None or (self.is_pooled and not found) else bool(found)

    def _ask(self, seconds: float, query: Query, *values: object) -> Rows | None:
        """Run a query on a connection of its own. Return None if that fails."""
        parameters = {**self._parameters, "connect_timeout": round(seconds)}
        with suppress(psycopg.Error, StoreError), closing(_Probe(parameters, seconds)) as probe:
            return probe._fetch_as_login(query, *values)
        return None

    def _fetch_as_login(self, query: Query, *values: object) -> Rows:
        """A role that was taken on, as by Django's `assume_role`, may not see the sessions."""
        self.check(self.run_script("BEGIN; SET LOCAL ROLE NONE")[-1])
        rows = self.fetch(query, *values)
        self.run("COMMIT")
        return rows


class _Probe(Wire):
    def _ask(self, seconds: float, query: Query, *values: object) -> None:
        return None


def is_ready(socket: int, seconds: float, *, writing: bool = False) -> bool:
    """Wait for a socket. Going through `select` at each call lets gevent run other greenlets."""
    if not hasattr(select, "poll"):  # Windows. Elsewhere `select` refuses a socket past 1,023.
        return any(select.select([socket], [socket] if writing else [], [], seconds))
    poll = select.poll()
    poll.register(socket, select.POLLIN | select.POLLOUT if writing else select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def _lost(cause: object, waited: float = 0) -> ConnectionLostError:
    return ConnectionLostError(f"lost the connection to PostgreSQL: {cause}", waited)

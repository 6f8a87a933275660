"""Copied into the Django example by test_django.py, and run there by `manage.py test`."""

import threading
from collections.abc import Iterator
from functools import partial
from unittest import skipUnless
from unittest.mock import patch

import attrs
from asgiref.sync import async_to_sync, sync_to_async
from celery import Celery
from django.core.exceptions import SynchronousOnlyOperation
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.test import TestCase, TransactionTestCase, override_settings
from django.urls import path
from mysite.generated import App
from mysite.main import app
from tickets.jobs import RouteTicket, tenant
from tickets.models import Ticket

import handloom.celery
from handloom import ContextExtractor, ScopeError, job, service, uses_context
from handloom.django import connect
from handloom.testing import Harness

SEEN = []
on_postgres = skipUnless(connection.vendor == "postgresql", "it needs a server")


def backend():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


def terminate(pid):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])


class Lookup(ContextExtractor[int], key="lookup"):
    def capture(self) -> int:
        return 1

    def restore(self, snapshot: int) -> None:
        Ticket.objects.count()


@job(max_attempts=1)
@uses_context(Lookup)
class LoseConnection:
    """Has its own connection cut, as a server does to one that sits idle."""

    def handle(self) -> None:
        SEEN.append(backend())
        cutter = threading.Thread(target=lambda: (terminate(SEEN[-1]), connection.close()))
        cutter.start()
        cutter.join()


@job
class CreateTicket:
    async def handle(self, text: str) -> None:
        await Ticket.objects.acreate(text=text)


@attrs.define
class Audit:
    text: str = "unset"


@service
def audit() -> Iterator[Audit]:
    entry = Audit()
    yield entry
    Ticket.objects.create(text=entry.text)


def view(request, how):
    request.handloom.get(Audit).text = how
    if how == "crash":
        raise ZeroDivisionError

    def chunks():
        yield app.current_scope().get(Audit).text

    async def async_chunks():
        yield app.current_scope().get(Audit).text

    streams = {"stream": chunks, "async-stream": async_chunks}
    return StreamingHttpResponse(streams[how]()) if how in streams else HttpResponse()


urlpatterns = [path("<how>", view)]


def texts():
    return sorted(Ticket.objects.values_list("text", flat=True))


def queued():
    return sorted(job.payload for job in app.admin.list_sync(state="pending"))


class Transactions(TransactionTestCase):
    def tearDown(self):
        app.admin.cancel_sync(app.admin.ids_sync())
        SEEN.clear()

    def test_sync_and_async_enqueues_join_the_atomic_block(self):
        enqueue = app.jobs.create_ticket
        for number, call in enumerate([enqueue.enqueue_sync, async_to_sync(enqueue.enqueue)]):
            with self.subTest(number):
                before = queued()
                with transaction.atomic():
                    call(f"kept {number}")
                    with self.assertRaises(ZeroDivisionError), transaction.atomic():
                        call("rolled back")
                        raise ZeroDivisionError
                    self.assertEqual(queued(), before)
                call(f"outside {number}")
        self.assertEqual(queued(), ['"kept 0"', '"kept 1"', '"outside 0"', '"outside 1"'])

    def test_celery_refuses_an_atomic_block_and_serves_what_follows_it(self):
        celery = Celery(set_as_current=False)
        celery.conf.task_always_eager = True
        sent = connect(App())
        handloom.celery.connect(sent, celery)
        scheduler = sent.jobs.create_ticket
        for call in [scheduler.enqueue_sync, async_to_sync(scheduler.enqueue)]:
            with transaction.atomic():
                with self.assertRaisesRegex(handloom.celery.CeleryUnsupportedError, "transactions"):
                    call("inside")
                transaction.on_commit(partial(call, "after"))
        self.assertEqual(texts(), ["after", "after"])

    async def test_a_blocking_enqueue_in_async_code_is_refused(self):
        with self.assertRaisesRegex(SynchronousOnlyOperation, "await enqueue"):
            app.jobs.create_ticket.enqueue_sync("blocking")

    def test_the_command_runs_sync_and_async_jobs_that_use_the_orm(self):
        tenant.set("acme")
        app.jobs.route_ticket.enqueue_sync(Ticket.objects.create(text="sync").id)
        app.jobs.create_ticket.enqueue_many_sync(["a", "b"])
        call_command("handloom", "worker", "--settings", "changed", "--drain")
        self.assertEqual(texts(), ["a", "b", "sync"])
        self.assertEqual(Ticket.objects.get(text="sync").routed_for, "acme")
        with self.assertRaises(CommandError) as caught:
            call_command("handloom", "worker", "--no-such-option")
        self.assertEqual(caught.exception.returncode, 2)

    @on_postgres
    def test_a_job_never_meets_the_dead_connection_of_the_one_before(self):
        for settings in [{}, {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}]:
            with self.subTest(settings), patch.dict(connection.settings_dict, settings):
                handles = [app.jobs.lose_connection.enqueue_sync() for _ in range(2)]
                app.worker(concurrency=1).drain_sync()
                self.assertEqual([each.result_sync() for each in handles], [None, None])


@override_settings(ROOT_URLCONF=__name__, MIDDLEWARE=["handloom.django.ScopeMiddleware"])
class Requests(TestCase):
    def test_under_wsgi(self):
        self.client.raise_request_exception = False
        self.client.get("/fine")
        self.assertEqual(self.client.get("/crash").status_code, 500)
        self.assertEqual(self.client.get("/stream").getvalue(), b"stream")
        self.assertEqual(texts(), ["fine", "stream"])
        self.assertIsNone(app.current_scope())

    def test_a_stream_that_is_never_read_closes_its_scope(self):
        """This is also the canary for Django's private `_resource_closers`."""
        response = self.client.get("/stream")
        with patch("django.http.response.signals"):  # They would close the test's connection.
            response.close()
        with self.assertRaisesRegex(ScopeError, "has closed"):
            response.wsgi_request.handloom.use_connection(None)
        self.assertEqual(texts(), [])

    async def test_under_asgi(self):
        self.async_client.raise_request_exception = False
        await self.async_client.get("/fine")
        await self.async_client.get("/crash")
        response = await self.async_client.get("/async-stream")
        self.assertEqual([chunk async for chunk in response], [b"async-stream"])
        self.assertEqual(await sync_to_async(texts)(), ["async-stream", "fine"])


class WithAHarness(TestCase):
    def test_jobs_see_the_rows_of_the_tests_transaction(self):
        with Harness(app) as harness:
            reply = self.client.post(
                "/tickets", {"text": "hi"}, "application/json", headers={"X-Tenant": "acme"}
            )
            harness.assert_enqueued(RouteTicket, reply.json()["id"], context={"tenant": "acme"})
            app.jobs.create_ticket.enqueue_sync("async")
            harness.drain_sync()
        self.assertEqual(Ticket.objects.get(text="hi").routed_for, "acme")
        self.assertEqual(texts(), ["async", "hi"])

"""Copied into the Django example by test_django.py, and run there by `manage.py test`."""

import threading
from collections.abc import Iterator
from functools import partial
from io import StringIO
from unittest import skipUnless
from unittest.mock import patch

import attrs
from asgiref.sync import async_to_sync, sync_to_async
from celery import Celery
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.core.exceptions import SynchronousOnlyOperation
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.http import HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.test import SimpleTestCase, TestCase, TransactionTestCase, override_settings
from django.urls import include, path
from django.utils.deprecation import MiddlewareMixin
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
    if how == "redirect":
        raise LookupError

    def chunks():
        yield app.current_scope().get(Audit).text

    async def async_chunks():
        yield app.current_scope().get(Audit).text

    streams = {"stream": chunks, "async-stream": async_chunks}
    return StreamingHttpResponse(streams[how]()) if how in streams else HttpResponse()


class Redirecting(MiddlewareMixin):
    def process_exception(self, request, exception):
        return HttpResponseRedirect("/") if isinstance(exception, LookupError) else None


urlpatterns = [
    path("admin/", admin.site.urls),
    path("ops/jobs/", include("handloom.django.urls")),
    path("<how>", view),
]


def texts():
    return sorted(Ticket.objects.values_list("text", flat=True))


def enqueues():
    return [app.jobs.create_ticket.enqueue_sync, async_to_sync(app.jobs.create_ticket.enqueue)]


def queued():
    return sorted(job.payload for job in app.admin.list_sync(state="pending"))


class Transactions(TransactionTestCase):
    def setUp(self):
        self.assertEqual(app.admin.list_sync(), [])  # Most of these tests leave jobs behind.
        SEEN.clear()

    def test_a_transaction_may_read_and_then_write_beside_a_worker(self):
        app.admin.counts_sync()
        writer = threading.Thread(target=app.admin.queues.pause_sync, args=["other"])
        with transaction.atomic():
            Ticket.objects.count()
            writer.start()
            writer.join(0.2)
            Ticket.objects.create(text="written")
        writer.join()
        self.assertEqual(texts(), ["written"])

    def test_sync_and_async_enqueues_join_the_atomic_block(self):
        for number, call in enumerate(enqueues()):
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

    def test_a_cancel_joins_the_atomic_block(self):
        handle = app.jobs.create_ticket.enqueue_sync("a")
        with self.assertRaises(ZeroDivisionError), transaction.atomic():
            handle.cancel_sync()
            raise ZeroDivisionError
        self.assertEqual(queued(), ['"a"'])
        with transaction.atomic():
            self.assertTrue(async_to_sync(handle.cancel)())
        self.assertEqual(queued(), [])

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


@override_settings(
    ROOT_URLCONF=__name__, MIDDLEWARE=["handloom.django.ScopeMiddleware", f"{__name__}.Redirecting"]
)
class Requests(TestCase):
    def test_under_wsgi(self):
        self.client.raise_request_exception = False
        self.client.get("/fine")
        self.assertEqual(self.client.get("/crash").status_code, 500)
        self.assertEqual(self.client.get("/redirect").status_code, 302)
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
        await self.async_client.get("/redirect")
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

    def test_jobs_follow_savepoints_and_cost_no_query(self):
        with Harness(app) as harness, self.captureOnCommitCallbacks() as callbacks:
            with self.assertNumQueries(0):
                app.jobs.create_ticket.enqueue_sync("kept")
            for enqueue in enqueues():
                with self.assertRaises(ZeroDivisionError), transaction.atomic():
                    enqueue("rolled back")
                    harness.assert_enqueued(CreateTicket, "rolled back")
                    raise ZeroDivisionError
            self.assertEqual(harness.enqueued(CreateTicket), ["kept"])
        self.assertEqual(callbacks, [])


class WithNoDatabase(SimpleTestCase):
    def test_an_enqueue_is_refused_as_a_query_is(self):
        for enqueue in enqueues():
            with self.assertRaisesRegex(AssertionError, "not allowed in SimpleTestCase"):
                enqueue("real")

    def test_a_harness_needs_none(self):
        with Harness(app) as harness:
            app.jobs.create_ticket.enqueue_sync("a")
            harness.assert_enqueued(CreateTicket)


@override_settings(
    ROOT_URLCONF=__name__,
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
)
class Dashboard(TransactionTestCase):
    def log_in(self, *permissions, is_staff=True):
        user = User.objects.create(username=str(User.objects.count()), is_staff=is_staff)
        user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
        self.client = self.client_class(enforce_csrf_checks=True)
        self.client.force_login(user)
        return user

    def test_it_is_for_staff_with_a_permission_and_linked_from_the_admin(self):
        job_id = app.jobs.create_ticket.enqueue_sync("é").id
        page, cancel = f"/ops/jobs/jobs/{job_id}", f"/ops/jobs/api/jobs/{job_id}/cancel"
        ours = {"X-Handloom-Action": "1"}
        self.assertRedirects(
            self.client.get(page), f"/admin/login/?next={page}", fetch_redirect_response=False
        )
        for permissions, is_staff in [(["change_job"], False), ([], True)]:
            self.log_in(*permissions, is_staff=is_staff)
            self.assertEqual(self.client.get(page).status_code, 403)
        self.assertNotContains(self.client.get("/admin/"), "/admin/handloom/job/")

        user = self.log_in("view_job")
        self.assertContains(self.client.get("/admin/"), "/admin/handloom/job/")
        self.assertRedirects(self.client.get("/admin/handloom/job/"), "/ops/jobs/")
        self.assertContains(self.client.get(page), "/ops/jobs/static/dashboard.css")
        self.assertContains(self.client.get("/ops/jobs/static/dashboard.css"), "{")
        self.assertContains(self.client.get("/ops/jobs/jobs?name=create-ticket"), job_id)
        self.assertEqual(self.client.post(cancel, headers=ours).status_code, 403)
        self.async_client.force_login(user)
        self.assertContains(async_to_sync(self.async_client.get)(page), "é")

        self.log_in("change_job")
        self.assertEqual(self.client.post(cancel).status_code, 403)
        with patch.dict(connection.settings_dict, ATOMIC_REQUESTS=True):
            self.assertEqual(self.client.post(cancel, headers=ours).status_code, 200)
        self.assertEqual(app.admin.get_sync(job_id).state, "cancelled")

    def test_its_model_needs_no_migration_and_no_table(self):
        call_command("makemigrations", "--check", verbosity=0)
        call_command("dumpdata", "handloom", stdout=(dumped := StringIO()))
        self.assertEqual(dumped.getvalue().strip(), "[]")

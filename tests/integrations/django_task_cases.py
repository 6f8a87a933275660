"""Copied into the Django example by test_django.py. Django's own backend is the reference."""

import decimal
from dataclasses import fields
from datetime import datetime, timedelta

import django
from asgiref.sync import async_to_sync
from django.conf import settings
from django.core import checks
from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase, override_settings
from django.utils import timezone
from mysite.main import app
from tickets.models import Ticket

from handloom import JobFailed, PayloadError, StaleCodeError
from handloom.testing import Harness

if django.VERSION >= (6,):
    from django.tasks import default_task_backend, exceptions, signals, task

    IMMEDIATE = "django.tasks.backends.immediate.ImmediateBackend"
else:
    from django_tasks import default_task_backend, exceptions, signals, task

    IMMEDIATE = "django_tasks.backends.immediate.ImmediateBackend"


@task
def echo(*args, **kwargs):
    return args, kwargs


@task(priority=5, takes_context=True)
async def create(context, text):
    await Ticket.objects.acreate(text=text)
    return [context.attempt, context.task_result.status, context.task_result.args]


class Refused(Exception):
    pass


@task
async def fail(how):
    raise {"own": Refused("no:\nValueError: not this"), "builtin": KeyError()}[how]


@task
def unstorable():
    return decimal.Decimal(1)


@task(backend="patient", takes_context=True)
async def fail_at_first(context):
    if context.attempt == 1:
        raise ConnectionError("the line is down")
    return len(context.task_result.errors)


def undecorated():
    pass


def drain():
    app.worker(concurrency=1).drain_sync()


def described(result):
    """All that a result says, less what differs from run to run."""
    said = {each.name: getattr(result, each.name) for each in fields(result)}
    said |= {name: bool(value) for name, value in said.items() if name.endswith(("_at", "id"))}
    said["worker_ids"] = len(result.worker_ids)
    said["errors"] = [error.exception_class for error in result.errors]
    return {**said, "args": [*result.args]}


class Tasks(TransactionTestCase):
    def listen(self):
        heard = []

        def receive(signal, sender, task_result, **_):
            Ticket.objects.count()
            self.assertIs(sender, type(task_result.task.get_backend()))
            heard.append((signal, described(task_result)))

        for signal in (signals.task_enqueued, signals.task_started, signals.task_finished):
            signal.connect(receive, weak=False)
            self.addCleanup(signal.disconnect, receive)
        return heard

    def test_results_and_signals_are_those_of_djangos_own_backend(self):
        heard = self.listen()
        reference = {"default": {**settings.TASKS["default"], "BACKEND": IMMEDIATE}}
        for declared, args, kwargs in [
            (echo.using(priority=-3, queue_name="mail"), [1, ("é", b"b")], {"delay": {"a": None}}),
            (create, ["text"], {}),
            (fail, [], {"how": "own"}),
            (fail, ["builtin"], {}),
            (unstorable, [], {}),
        ]:
            with self.subTest(declared.name, args=args):
                heard.clear()
                with override_settings(TASKS=reference):
                    expected = described(declared.enqueue(*args, **kwargs)), [*heard]
                heard.clear()
                result = async_to_sync(declared.aenqueue)(*args, **kwargs)
                self.assertEqual(described(declared.get_result(result.id)), described(result))
                drain()
                result.refresh()
                self.assertEqual((described(result), heard), expected)

    def test_priorities_and_run_after(self):
        later = timezone.now() + timedelta(hours=1)
        deferred = create.using(run_after=later, priority=100).enqueue("deferred")
        for text, priority in [("last", -100), ("second", None), ("first", 6)]:
            create.using(priority=priority).enqueue(text)
        drain()
        ran = Ticket.objects.order_by("id").values_list("text", flat=True)
        self.assertEqual([*ran], ["first", "second", "last"])
        found = async_to_sync(create.aget_result)(deferred.id)
        self.assertEqual((found.status, found.task.run_after), ("READY", later))
        app.admin.cancel_sync(deferred.id)
        found.refresh()
        self.assertEqual((found.status, found.errors[0].exception_class), ("FAILED", JobFailed))

    @override_settings(USE_TZ=False)
    def test_a_site_with_no_time_zones(self):
        result = echo.using(run_after=datetime.now() - timedelta(seconds=1)).enqueue()
        drain()
        result.refresh()
        self.assertLess(abs(datetime.now() - result.finished_at), timedelta(minutes=5))

    def test_options_give_retries_and_only_the_last_attempt_finishes(self):
        heard, result = self.listen(), fail_at_first.enqueue()
        drain()
        result.refresh()
        self.assertEqual((result.return_value, result.attempts), (1, 2))
        self.assertIs(result.errors[0].exception_class, ConnectionError)
        statuses = [said["status"] for _, said in heard]
        self.assertEqual(statuses, ["READY", "RUNNING", "RUNNING", "SUCCESSFUL"])

    def test_a_task_joins_the_transaction(self):
        with self.assertRaises(ZeroDivisionError), transaction.atomic():
            result = echo.enqueue()
            result.refresh()
            raise ZeroDivisionError
        with self.assertRaises(exceptions.TaskResultDoesNotExist):
            result.refresh()

    def test_what_is_refused(self):
        with self.assertRaises(TypeError):
            echo.enqueue(timezone.now())
        with self.assertRaisesRegex(PayloadError, "should be str"):
            echo.enqueue({1: "its key would come back as text"})
        with self.assertRaisesRegex(StaleCodeError, "undecorated is not a known task"):
            task(undecorated).enqueue()
        with self.assertRaises(exceptions.TaskResultMismatch):
            create.get_result(echo.enqueue().id)
        for other in ["nonsense", "0" * 32, app.jobs.create_ticket.enqueue_sync("a").id]:
            with self.assertRaises(exceptions.TaskResultDoesNotExist):
                default_task_backend.get_result(other)
        backend = type(echo.get_backend())("typo", {"OPTIONS": {"max_atempts": 2}})
        self.assertEqual(
            [(each.level, each.id) for each in backend.check()], [(checks.ERROR, "handloom.E001")]
        )

    def test_a_path_in_a_row_is_never_run(self):
        result = echo.enqueue()
        with connection.cursor() as cursor:
            cursor.execute("UPDATE handloom_jobs SET name = %s", [f"{__name__}.undecorated"])
        drain()
        self.assertEqual(app.admin.get_sync(result.id).attempts, [])
        with self.assertRaises(exceptions.TaskResultDoesNotExist):
            result.refresh()


class InATestCase(TestCase):
    def test_a_result_is_there_before_the_commit(self):
        self.assertEqual(echo.get_result(echo.enqueue(1).id).args, [1])

    def test_a_harness_runs_tasks(self):
        with Harness(app) as harness:
            result = create.using(run_after=timezone.now() + timedelta(hours=1)).enqueue("a")
            self.assertEqual([call["args"] for call in harness.enqueued(create)], [["a"]])
            with self.assertRaisesRegex(AssertionError, r"at least 1 unfinished echo\("):
                harness.assert_enqueued(echo)
            harness.advance_sync("2h")
            result.refresh()
        self.assertEqual(result.return_value, [1, "RUNNING", ["a"]])
        self.assertEqual(Ticket.objects.count(), 1)

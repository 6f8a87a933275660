from django.test import TestCase
from mysite.main import app

from handloom.testing import Harness
from tickets.jobs import RouteTicket
from tickets.models import Ticket


class AddTicket(TestCase):
    def test_a_refused_ticket_leaves_neither_a_row_nor_a_job(self):
        with Harness(app) as harness:
            for text, status in [(" ", 400), ("hello", 201)]:
                reply = self.client.post(
                    "/tickets", {"text": text}, "application/json", headers={"X-Tenant": "acme"}
                )
                self.assertEqual(reply.status_code, status)
            self.assertEqual(harness.enqueued(RouteTicket), [reply.json()["id"]])
            harness.drain_sync()
        self.assertEqual([*Ticket.objects.values_list("text", "routed_for")], [("hello", "acme")])

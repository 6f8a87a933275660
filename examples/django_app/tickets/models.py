from django.db import models


class Ticket(models.Model):
    text = models.TextField()
    routed_for = models.TextField(null=True)

"""Django ties permissions and the admin's links to models, so here is one with no table."""

from django.db import models


class _NoRows(models.Manager["Job"]):
    def get_queryset(self) -> models.QuerySet["Job"]:
        return super().get_queryset().none()  # `dumpdata` reads even models that are not managed.


class Job(models.Model):
    id: "models.CharField[str, str]" = models.CharField(primary_key=True, max_length=32)

    objects = _NoRows()

    class Meta:
        managed = False
        default_permissions = ("view", "change")

"""The admin's link to the dashboard."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import NoReverseMatch, URLPattern, path, reverse
from django.views.generic import RedirectView

from handloom.django.models import Job


@admin.register(Job)
class DashboardLink(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        redirect = self.admin_site.admin_view(RedirectView.as_view(pattern_name="handloom:index"))
        return [path("", redirect, name="handloom_job_changelist")]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_model_perms(self, request: HttpRequest) -> dict[str, Any]:
        try:
            reverse("handloom:index")
        except NoReverseMatch:  # The site does not include the dashboard.
            return {}
        return {"view": self.has_view_permission(request)}

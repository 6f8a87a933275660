"""What `handloom.django` in `INSTALLED_APPS` does."""

from django.apps import AppConfig

from handloom.django.wiring import connected, project_app


class HandloomConfig(AppConfig):
    name = "handloom.django"
    label = "handloom"

    def ready(self) -> None:
        # If one is, it may be what is setting Django up, from a module that is half imported.
        if not connected:
            project_app()

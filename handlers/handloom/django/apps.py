"""What `handloom.django` in `INSTALLED_APPS` does."""

from django.apps import AppConfig

from handloom.django.wiring import project_app, setting_up


class HandloomConfig(AppConfig):
    name = "handloom.django"
    label = "handloom"

    def ready(self) -> None:
        if not setting_up:  # Otherwise the app is there already, in a half imported module.
            project_app()

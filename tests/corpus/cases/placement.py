import os

from handloom import job, uses_behaviors, uses_context


def make() -> None:
    # expect[declaration]: cannot be registered
    @job
    class Local:
        def handle(self) -> None: ...

    # expect[declaration]: cannot be registered
    @uses_behaviors
    class Bare: ...


if os.environ.get("EXTRA"):
    # expect[declaration]: cannot be registered
    @job(name="conditional")
    class Conditional:
        def handle(self) -> None: ...


@job(name="celery-style")
def celery_style() -> None: ...


# expect[declaration]: @uses_context does nothing on helper
@uses_context()
def helper() -> None: ...


# expect[declaration]: @uses_context does nothing on bare_helper
@uses_context
def bare_helper() -> None: ...


class Outer:
    @job
    class SoundWhenNested:
        def handle(self) -> None: ...

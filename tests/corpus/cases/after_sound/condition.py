import os

from handloom import job


@job
class BeforeCondition:
    def handle(self) -> None: ...


if os.environ.get("EXTRA"):
    # expect[declaration]: cannot be registered
    @job
    class Conditional:
        def handle(self) -> None: ...

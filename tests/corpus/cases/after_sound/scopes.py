from handloom import job, service


@job
class BeforeScopes:
    def handle(self) -> None: ...


def make() -> None:
    # expect[declaration]: cannot be registered
    @job
    class Local:
        def handle(self) -> None: ...


class Factory:
    # expect[declaration]: cannot be registered
    @service
    def number(self) -> int:
        return 1

from handloom import job

from .money import Money, Weight


@job
class SoundWithHooks:
    def handle(self, request: list[Money]) -> None: ...


@job
class Weigh:
    # expect[unstorable]: payload is Weight
    def handle(self, request: Weight) -> None: ...

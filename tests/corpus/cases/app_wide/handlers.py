from handloom import handler, uses_behaviors

from .commands import Cancel


@handler
# expect[behavior]: Transaction matches the sync handler
class CancelSync:
    def handle(self, request: Cancel) -> None: ...


@handler
@uses_behaviors(replace=True)
class SoundOutsideThePipeline:
    def handle(self, request: Cancel) -> None: ...

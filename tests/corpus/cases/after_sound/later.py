from handloom import job

from . import faulty

NEIGHBOUR = faulty


@job
class LaterInCycle:
    def handle(self) -> None: ...

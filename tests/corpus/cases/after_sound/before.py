from handloom import job

from . import faulty

NEIGHBOUR = faulty


@job
class BeforeInCycle:
    def handle(self) -> None: ...

import cases.cycle.first
from handloom import job


@job
class SecondInCycle:
    def handle(self, request: "cases.cycle.first.Page") -> None: ...

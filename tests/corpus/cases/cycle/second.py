import cases.cycle.first
from handloom import job


@job
class SecondInCycle:
    # expect[unstorable]: payload.size is Any
    def handle(self, request: "cases.cycle.first.Page") -> None: ...

from handloom import job

from . import before, later

NEIGHBOURS = before, later


@job
# expect[handle]: InTheSameCycle has no handle()
class InTheSameCycle: ...

from handloom import job

from .leaf import Rank
from .middle import Page, Processor, Routes


@job
# expect[live-object]: payload.items[].hops[][1].wire
class Reroute(Processor[Routes]): ...


@job
class SoundWithGenericBase(Processor[Page[int]]): ...


@job
class SoundWithReplacedClassVar(Processor[Rank]): ...

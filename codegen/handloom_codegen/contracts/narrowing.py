"""The old and the new bounds of a value, followed down its type to the parts that they limit."""

from collections.abc import Iterator
from typing import NamedTuple

from handloom_codegen.shapes import bounds
from handloom_codegen.shapes.model import Limit, Literals, Member, Shape, Union


class Bounds(NamedTuple):
    old: tuple[Limit, ...] = ()
    new: tuple[Limit, ...] = ()
    place: str = ""
    """The field that declares them, at which a narrowing is reported."""

    def from_member(self, union: Union, member: Member) -> "Bounds":
        return self._replace(old=bounds.on_member(self.old, union, member))

    def into_member(self, union: Union, member: Member) -> "Bounds":
        return self._replace(new=bounds.on_member(self.new, union, member))

    def of_part(self, old: int, new: int) -> "Bounds":
        """Those of a type argument, given its position in each version."""
        return Bounds(
            bounds.below(self.old, f"{old}."), bounds.below(self.new, f"{new}."), self.place
        )

    def without_parts(self, count: int) -> "Bounds":
        return self._replace(new=bounds.outside(self.new, *(f"{n}." for n in range(count))))

    def cases(self) -> list["Bounds"]:
        """One for each of the old members that were stored alike."""
        return [self._replace(old=each) for each in bounds.alternatives(self.old)]

    def unmet(self, old: Shape) -> Iterator[Limit]:
        """The new bounds that a stored value of this shape may break."""
        literals = [value for name, value in self.old if name == bounds.LITERAL]
        values = old.values if isinstance(old, Literals) else literals
        for known in [self.old + bounds.met_by(each) for each in values] or [self.old]:
            unmet = (
                [each for each in wanted if not bounds.is_implied(each, known)]
                for wanted in bounds.alternatives(self.new)
            )
            # Of several members that refuse it, show the nearest that is no literal.
            yield from min(unmet, key=lambda each: (bounds.LITERAL in dict(each), len(each)))

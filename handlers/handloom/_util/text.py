"""Text that is shown to a person."""

import re

# C0 and C1 controls drive terminals, bidirectional overrides reorder what is read, and lone
# surrogates cannot be encoded.
_ACTIVE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_BLOCK = re.compile(f"[{_ACTIVE}]")
_IN_LINE = re.compile(f"[\t\n{_ACTIVE}]")


def inert(text: str, *, multiline: bool = False) -> str:
    """Spell out every character that a terminal would act on, as Python would write it."""
    pattern = _IN_BLOCK if multiline else _IN_LINE
    return pattern.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")

"""All that Handloom reads of msgspec's private details. Each has a canary test.

A `ValidationError` has no attributes: its path and its cause are only in its English message.
`msgspec.structs.fields` is the public view of a struct, but it evaluates annotations, which can
fail and is slow.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from handloom.errors import PayloadError
from handloom.serialization.problems import OtherCodeError, Place, path_of, refusal, show

_MESSAGE = re.compile(r"(.*?)(?: - at `\$(.*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_EXPECTED = re.compile(r"Expected `(.*)`, got `\w+`")
_INDEX = re.compile(r"\[(\d+)\]")


def encoded_names(struct: msgspec.Struct) -> tuple[str, ...]:
    return struct.__struct_encode_fields__


def has_default(cls: type[msgspec.Struct], name: str) -> bool:
    defaults = dict(zip(cls.__struct_fields__[::-1], cls.__struct_defaults__[::-1], strict=False))
    return defaults.get(name, msgspec.NODEFAULT) is not msgspec.NODEFAULT


def explain(raw: Any, form: Any, message: str, at: Place) -> PayloadError:
    """Turn msgspec's message about `raw` into an error with the whole path and the value found."""

    def still_fails() -> bool:
        try:
            msgspec.convert(document, form)
        except msgspec.ValidationError as error:
            return str(error) == message
        return False

    parts = _MESSAGE.fullmatch(message)
    problem, path = (parts[1], parts[2] or "") if parts else (message, "")
    # Finding a key prunes the dicts on the way, and a union may yet offer `raw` to another member.
    document = found = msgspec.to_builtins(raw) if "[...]" in path else raw
    while path:
        step: Any
        if path.startswith("[...]") and type(found) is dict:
            step, path = _failing_key(found, still_fails), path.removeprefix("[...]")
            at = (at, [step])
        elif (index := _INDEX.match(path)) and type(found) is list:
            step, path = int(index[1]), path[index.end() :]
            at = (at, step)
        elif type(found) is dict and (names := [k for k in found if path.startswith(f".{k}")]):
            step = max(names, key=len)
            path, at = path[len(step) + 1 :], (at, step)
        else:
            return PayloadError(f"cannot be read: {problem}", path_of(at) + path)
        found = found[step]
    return _reword(problem, found, at)


def _failing_key(entries: dict[str, Any], still_fails: Callable[[], bool]) -> str:
    """msgspec does not say which key of a dict it stopped at, so halve the dict until it shows."""
    suspects = list(entries.items())
    while True:
        half = (len(suspects) + 1) // 2
        entries.clear()
        entries.update(suspects[:half])
        if len(suspects) == 1:
            return suspects[0][0]
        suspects = suspects[:half] if still_fails() else suspects[half:]


def _reword(problem: str, found: object, at: Place) -> PayloadError:
    if field := _FIELD.fullmatch(problem):
        if field[1] == "missing required":
            return refusal("is missing", (at, field[2]))
        return OtherCodeError("is not a field that this code knows", path_of((at, field[2])))
    if problem.startswith("Invalid enum value"):
        return OtherCodeError(f"is {show(found)}, which this code does not know", path_of(at))
    if expected := _EXPECTED.fullmatch(problem):
        return refusal(f"should be {expected[1]}, found {show(found)}", at)
    return refusal(f"cannot be read from {show(found)}: {problem}", at)

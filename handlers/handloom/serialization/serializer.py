"""The object that turns one declared type into JSON and back."""

import re
from copy import copy
from typing import Any, Generic, Self, TypeVar

import msgspec

from handloom._util import faked_dates
from handloom.errors import PayloadError
from handloom.serialization.msgspec_internals import explain
from handloom.serialization.problems import Place
from handloom.serialization.sharing import check_sharing
from handloom.serialization.wire import MAX_DIGITS, Transform, check_encodable, encode

T = TypeVar("T")

# Every 400th byte is sampled. An int that is too long shows there as ten digits in a row.
_SAMPLE_STRIDE = MAX_DIGITS // 10
_TEN_DIGITS = re.compile(rb"\d{10}")
_USUAL_LIMIT = 4 * 1024 * 1024
_TOO_DEEP = "nests too deeply, or is part of a cycle"


class Serializer(Generic[T]):
    """A value arrives equal and of the same type, or is refused with a `PayloadError`.

    Generated modules compare their classes with the live ones as they are imported, so a
    serializer that exists is not stale.
    """

    def __init__(
        self, type: Any, form: Any, write: Transform, read: Transform, *, nests: bool = False
    ) -> None:
        """`nests` says that values can be deep enough for their shared parts to matter."""
        self._nests = nests
        self.type = type
        self._form = form
        self._write = write
        self._read = read
        self._decode = msgspec.json.Decoder(form, dec_hook=faked_dates.read).decode
        self.check: Transform | None = None
        """Refuses a value that breaks a constraint which no class of its own declares."""

    def constrained(self, check: Transform | None) -> Self:
        """This serializer, for an annotation that adds constraints to its type."""
        if check is None:
            return self

        def write(value: Any, at: Place) -> Any:
            wire = self._write(value, at)
            check(value, at)
            return wire

        def read(wire: Any, at: Place) -> Any:
            value = self._read(wire, at)
            check(value, at)
            return value

        other = copy(self)
        other._write, other._read, other.check = write, read, check
        return other

    def dumps(self, value: T, name: str = "payload", limit: int = _USUAL_LIMIT) -> bytes:
        """Return the value as UTF-8 JSON. `name` starts the path in an error.

        A value whose shared parts alone would take more than `limit` bytes is refused unwritten.
        """
        write = self._write  # Python is slow to call an attribute that is not a method.
        try:
            if self._nests:
                check_sharing(value, limit, name)
            wire = write(value, name)
            try:
                data = encode(wire)
            except ValueError:
                check_encodable(wire, name)
                raise
            if len(data) > MAX_DIGITS and _TEN_DIGITS.search(data[::_SAMPLE_STRIDE]):
                check_encodable(wire, name)
        except RecursionError:
            raise PayloadError(_TOO_DEEP, name) from None
        except (AttributeError, KeyError) as error:
            raise PayloadError(f"has a field that is not set: {error}", name) from error
        return data

    def loads(self, data: bytes | str, name: str = "payload") -> T:
        """Read what `dumps` wrote. Nothing is coerced, and no unknown field is dropped."""
        decode, read = self._decode, self._read
        try:
            try:
                wire = decode(data)
            except msgspec.ValidationError as error:
                raise explain(msgspec.json.decode(data), self._form, str(error), name) from None
            value: T = read(wire, name)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise PayloadError(f"is not valid JSON: {error}", name) from None
        except RecursionError:
            raise PayloadError(_TOO_DEEP, name) from None
        return value

    def __repr__(self) -> str:
        return f"<Serializer of {self.type!r}>"

"""The map that jobs and middleware read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeVar, overload

from typing_extensions import TypeForm

from handloom.errors import JobDataTypeError
from handloom.jobs.data import codec, conversion

T = TypeVar("T")
D = TypeVar("D")
_REQUIRED: Any = object()


class JobData(MutableMapping[str, Any]):
    """A mutable mapping with string keys and a typed reader. It is built as a `dict` is."""

    def __init__(
        self, values: Mapping[str, Any] | Iterable[tuple[str, Any]] = (), /, **more: Any
    ) -> None:
        self._values: dict[str, Any] = dict(raw(values), **more)
        lost = values._lost if isinstance(values, JobData) else {}
        self._lost: dict[str, str] = {key: lost[key] for key in lost.keys() - more.keys()}
        """For each key that only `read` can give, the stored class that did not load."""

    @overload
    def read(self, key: str, as_type: TypeForm[T], /) -> T: ...
    @overload
    def read(self, key: str, as_type: TypeForm[T], /, default: D) -> T | D: ...
    def read(self, key: str, as_type: Any, /, default: Any = _REQUIRED) -> Any:
        """Return a value as it is stored, else from its string form, else converted without loss.

        A missing key gives `default`, or raises `KeyError` if there is none. A value that cannot
        be read raises `JobDataTypeError`, with or without a default.
        """
        if key not in self._values and default is not _REQUIRED:
            return default
        return conversion.read(key, self._values[key], as_type)

    def try_read(self, key: str, as_type: TypeForm[T], /) -> T | None:
        """Return what `read` does, or None if the key is missing or its value cannot be read."""
        try:
            return self.read(key, as_type, default=None)
        except JobDataTypeError:
            return None

    def put_as_string(self, key: str, value: object) -> None:
        """Set a key to a string from which `read` gets the value back exactly, in any locale."""
        self[key] = codec.string_form(codec.encode(value, codec.path_of(key)), key)

    def __getitem__(self, key: str) -> Any:
        if key in self._lost:
            raise JobDataTypeError(
                f"Job data {key!r} holds a {self._lost[key]}, which has moved, has changed or is "
                f"not imported; name its type, as in read({key!r}, T)"
            )
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value
        self._lost.pop(key, None)

    def __delitem__(self, key: str) -> None:
        del self._values[key]
        self._lost.pop(key, None)

    def clear(self) -> None:
        self._values.clear()
        self._lost.clear()

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __copy__(self) -> JobData:
        return JobData(self)

    def __repr__(self) -> str:
        return f"JobData({self._values!r})"


def decoded(nodes: Mapping[str, codec.Node]) -> JobData:
    data = JobData({key: codec.decode(node) for key, node in nodes.items()})
    data._lost = {key: name for key, value in data.items() if (name := codec.lost_class(value))}
    return data


def raw(data: T) -> T | dict[str, Any]:
    """Return the values of a map, with those that did not load in the form that is stored again."""
    return data._values if isinstance(data, JobData) else data

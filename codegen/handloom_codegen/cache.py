"""What earlier runs worked out, kept in the project under keys that hash what it came from."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

import handloom

FOLDER = ".handloom_cache"

_DIGEST_BYTES = 16


def digest(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


class Cache:
    """One file of entries. If it is missing, damaged or another version's, it counts as empty."""

    def __init__(self, project_root: Path) -> None:
        self._path = project_root / FOLDER / "entries"
        self._stored: dict[bytes, bytes] = {}
        self._used: dict[bytes, bytes] = {}
        with suppress(OSError):
            data = memoryview(self._path.read_bytes())
            checksum, body = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
            if checksum == _checksum(body):
                self._stored = msgspec.msgpack.decode(body)

    def get(self, key: bytes) -> bytes | None:
        value = self._used.get(key) or self._stored.get(key)
        if value is not None:
            self._used[key] = value
        return value

    def put(self, key: bytes, value: bytes) -> None:
        self._used[key] = value

    def remember(self, key: bytes, compute: Callable[[], bytes]) -> bytes:
        value = self.get(key)
        if value is None:
            value = self._used[key] = compute()
        return value

    def save(self, *, prune: bool) -> None:
        """Write the entries, or with `prune` those that this run used. Failing costs only time."""
        entries = self._used if prune else self._stored | self._used
        if entries == self._stored:
            return
        body = msgspec.msgpack.encode(entries)
        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            self._path.with_name(".gitignore").write_text("*\n")
            # A reader that meets a half-written file finds that its checksum is wrong.
            with self._path.open("wb") as file:
                file.writelines((_checksum(body), body))


def _checksum(body: bytes | memoryview) -> bytes:
    return digest(_toolchain() + digest(body))


@cache
def _toolchain() -> bytes:
    """Identify the interpreter and our own code, which in an editable install has no version."""
    parts: list[object] = [sys.version, sys.platform, sys.prefix]
    for package in (handloom.__file__, __file__):
        for folder, children, names in os.walk(os.path.dirname(package)):
            children[:] = sorted(set(children) - {"__pycache__"})
            for name in sorted(names):
                status = os.stat(os.path.join(folder, name))
                parts.append((name, status.st_size, status.st_mtime_ns))
    return digest(ascii(parts).encode())

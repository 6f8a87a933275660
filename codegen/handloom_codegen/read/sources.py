"""The generator's only view of source files, which notes all that it is asked.

A later run that gets the same answers would write the same output, and so need not be made.
"""

import os
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from importlib.util import decode_source
from pathlib import Path

import msgspec

from handloom._util.project import Project
from handloom_codegen.cache import Cache, digest
from handloom_codegen.read.finder import Finder, ModuleFile
from handloom_codegen.read.screen import Screening, screen
from handloom_codegen.read.summary import Summary, Unreadable

_ENCODING_ADVICE = "save the file as UTF-8, or name its encoding in a coding line"
_SCREENING = msgspec.msgpack.Decoder(Screening)
_SUMMARY = msgspec.msgpack.Decoder(Summary | Unreadable)


class Question(StrEnum):
    MODULES = "modules"
    STANDARD = "standard"
    FILE = "file"
    SCREENING = "screening"
    SUMMARY = "summary"
    CONTENT = "content"


Answers = Mapping[tuple[Question, str], bytes]
"""The digest of each answer, by the question and the package, module or path that it was about."""


class Sources:
    def __init__(self, project: Project, entries: Cache, edited: Mapping[str, bytes] = {}) -> None:
        """`edited` gives, by path, what to read in place of some files."""
        self.project = project
        self.output_package = project.output_package
        self.answers: dict[tuple[Question, str], bytes] = {}
        self._cache = entries
        self._finder = Finder([str(root) for root in project.import_roots])
        # Each file is read once, so that an edit during the run cannot be half seen.
        self._content = cache(lambda path: edited.get(path) or _read(path))

    def modules(self, package: str) -> list[str]:
        """A package and all the modules below it, apart from our own output."""
        return msgspec.msgpack.decode(self._ask(Question.MODULES, package), type=list[str])

    def is_standard(self, package: str) -> bool:
        return bool(self._ask(Question.STANDARD, package))

    def is_own(self, module: str) -> bool:
        """Whether a module belongs to the project: it is under its roots, or is scanned."""
        package = module.partition(".")[0]
        scanned = (each.partition(".")[0] for each in self.project.packages)
        return package in scanned or self._finder.is_under_roots(package)

    def find(self, module: str) -> ModuleFile | None:
        if (Question.FILE, module) not in self.answers:
            self._ask(Question.FILE, module)
        return self._finder.find(module)

    def screening(self, path: str) -> Screening:
        return _SCREENING.decode(self._ask(Question.SCREENING, path))

    def summary(self, path: str) -> Summary | Unreadable:
        summary: Summary | Unreadable = _SUMMARY.decode(self._ask(Question.SUMMARY, path))
        return summary

    def summary_with_positions(self, path: str) -> Summary | Unreadable:
        key = b"positions" + self._ask(Question.CONTENT, path)
        encoded = self._cache.remember(key, lambda: self._summarize(path, positions=True))
        summary: Summary | Unreadable = _SUMMARY.decode(encoded)
        return summary

    def line(self, path: str, number: int) -> str:
        self._ask(Question.CONTENT, path)
        text = self._text(path)
        return "".join(text.split("\n")[number - 1 : number]) if isinstance(text, str) else ""

    def display_path(self, path: str) -> str:
        """A path as diagnostics give it: from the project's root, if it is inside."""
        file, root = Path(path), self.project.root
        return file.relative_to(root).as_posix() if file.is_relative_to(root) else path

    def would_give(self, answers: Answers) -> bool:
        return all(digest(self._answer(*asked)) == answer for asked, answer in answers.items())

    def _ask(self, question: Question, subject: str) -> bytes:
        answer = self._answer(question, subject)
        self.answers[question, subject] = digest(answer)
        return answer

    def _answer(self, question: Question, subject: str) -> bytes:
        match question:
            case Question.MODULES:
                names = self._finder.walk(subject, skip=self.output_package)
                return msgspec.msgpack.encode(list(names))
            case Question.STANDARD:
                return b"yes" if self._finder.is_standard(subject) else b""
            case Question.FILE:
                return ascii(self._finder.find(subject)).encode()
            case Question.CONTENT:
                content = self._content(subject)
                return digest(content) if isinstance(content, bytes) else content.message.encode()
            case Question.SCREENING | Question.SUMMARY:
                read: Callable[[str], bytes]
                read = self._screen if question is Question.SCREENING else self._summarize
                key = question.encode() + self._answer(Question.CONTENT, subject)
                return self._cache.remember(key, lambda: read(subject))

    def _screen(self, path: str) -> bytes:
        text = self._text(path)
        screening = screen(text) if isinstance(text, str) else Screening({}, is_suspect=True)
        return msgspec.msgpack.encode(screening)

    def _summarize(self, path: str, *, positions: bool = False) -> bytes:
        from handloom_codegen.read.parser import summarize  # Importing libcst is slow.

        text = self._text(path)
        summary = summarize(text, positions=positions) if isinstance(text, str) else text
        return msgspec.msgpack.encode(summary)

    def _text(self, path: str) -> str | Unreadable:
        content = self._content(path)
        try:
            return decode_source(content) if isinstance(content, bytes) else content
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            return Unreadable(f"this line is not {error.encoding}; {_ENCODING_ADVICE}", (line, 1))
        except (SyntaxError, LookupError) as error:
            return Unreadable(f"{error}; {_ENCODING_ADVICE}", (1, 1))


def _read(path: str) -> bytes | Unreadable:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        return Unreadable(f"cannot read the file: {os.strerror(error.errno or 0)}")

"""How many of a library's pydantic models and TypedDicts a job can take, as they are.

Run it as `python -m benchmarks.library_types openai anthropic`, with those installed. Each class
becomes the request of a job. It counts as accepted if the build finds nothing and its serializer
loads; then random instances of it are written, read back and compared.
"""

import collections.abc
import enum
import importlib
import pkgutil
import random
import re
import sys
import tempfile
import types
import typing
import warnings
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args, get_origin
from uuid import UUID

import pydantic
from typing_extensions import is_typeddict

from handloom import PayloadError
from handloom.staleness.annotations import field_annotation, members_of
from handloom_codegen.diagnostics import BuildError, Finding
from handloom_codegen.generate import generate

LIBRARIES = ["openai", "anthropic", "mcp_types", "groq", "mistralai"]
INSTANCES = 3
"""How many of each class are tried."""

_LINES_PER_JOB = 4
_SCALARS: dict[object, Any] = {
    str: "text",
    int: 1,
    float: 0.5,
    bool: True,
    bytes: b"\xff",
    Decimal: Decimal("1.5"),
    UUID: UUID(int=1, version=4),
    date: date(2027, 1, 2),
    time: time(3),
    datetime: datetime(2027, 1, 2, tzinfo=UTC),
    timedelta: timedelta(seconds=1),
    types.NoneType: None,
    pydantic.AwareDatetime: datetime(2027, 1, 2, tzinfo=UTC),
    pydantic.AnyUrl: "https://example.com/a",
    pydantic.HttpUrl: "https://example.com/a",
    Any: {"any": [1, None]},
    object: {"any": [1, None]},
}


def classes_of(library: str) -> list[type]:
    """The public models and TypedDicts that the library's modules define."""
    package = importlib.import_module(library)
    modules = [package]
    for each in pkgutil.walk_packages(package.__path__, f"{library}.", onerror=lambda _: None):
        if not re.search(r"\.(__main__|tests?|cli)\b", each.name):
            with suppress(Exception):  # It needs an optional dependency, and says so its own way.
                modules.append(importlib.import_module(each.name))
    return [
        cls
        for module in modules
        for name, cls in vars(module).items()
        if issubclass(type(cls), type) and name.isidentifier()  # pydantic adds each `Page[int]`.
        if (cls.__module__, cls.__name__) == (module.__name__, name) and name[0] != "_"
        if is_typeddict(cls) or issubclass(cls, pydantic.BaseModel)
    ]


def build(
    root: Path, package: str, classes: list[type], comment: str = ""
) -> dict[type, list[Finding]]:
    """Generate a job for each class, or return the findings that stop that."""
    jobs = (
        f"from {cls.__module__} import {cls.__name__} as C{n}\n@job(name='j{n}')\n"
        f"class J{n}:\n    def handle(self, request: C{n}) -> None: ...{comment}\n"
        for n, cls in enumerate(classes)
    )
    (root / package / "jobs.py").write_text("from handloom import job\n" + "".join(jobs), "utf-8")
    refused = defaultdict(list)
    try:
        generate(root)
    except BuildError as error:
        for finding in error.findings:
            refused[classes[(finding.location.line - 2) // _LINES_PER_JOB]].append(finding)
    return refused


def example(annotation: Any, owner: object, rng: random.Random, depth: int = 0) -> Any:
    """A value of a type. Raises `LookupError` if it cannot make one."""
    members = members_of(annotation, owner)
    rng.shuffle(members)
    if depth > 3:
        members.sort(key=lambda member: member not in _SCALARS)
    for member in members if depth < 12 else ():
        with suppress(Exception):  # The class wants other input, and may say so in any way.
            return _example_of(member, owner, rng, depth)
    raise LookupError(annotation)


def _example_of(member: Any, owner: object, rng: random.Random, depth: int) -> Any:
    cls, arguments = get_origin(member) or member, get_args(member) or (Any, Any)

    def some(annotation: Any, owner: object = owner) -> Any:
        return example(annotation, owner, rng, depth + 1)

    def fields(required: collections.abc.Container[str], names: Any) -> list[str]:
        return [x for x in names if x in required or rng.random() < 0.7 / (1 + depth)]

    count = 1 if depth < 4 else 0
    if cls is typing.Literal:
        return arguments[0]
    if cls in _SCALARS or not isinstance(cls, type):
        return _SCALARS[cls]
    if issubclass(cls, enum.Enum):
        return rng.choice(list(cls))
    if is_typeddict(cls):
        # With postponed annotations, only their text shows which keys are required.
        written = {name: str(x) for name, x in cls.__annotations__.items()}
        required = {x for x in written if re.search(r"\bRequired\[", written[x])}
        keys = fields(required | vars(cls)["__required_keys__"], written)
        return {key: some(*field_annotation([cls], key)[::-1]) for key in keys}
    if issubclass(cls, pydantic.RootModel):
        return cls(some(cls.model_fields["root"].annotation, cls))
    if issubclass(cls, pydantic.BaseModel):
        declared = cls.model_fields
        names = fields({name for name in declared if declared[name].is_required()}, declared)
        data = {declared[x].alias or x: some(declared[x].annotation, cls) for x in names}
        if cls.model_config.get("extra") == "allow" and rng.random() < 0.5:
            data["added_by_the_api"] = "text"
        return cls.model_validate(data)
    if issubclass(cls, collections.abc.Mapping):
        key = "key" if arguments[0] is Any else some(arguments[0])
        return {key: some(arguments[1])} if count else {}
    if cls is tuple:
        return tuple(some(each) for each in arguments if each is not ...)
    if cls in (set, frozenset):
        return cls(some(arguments[0]) for _ in range(count))
    if cls.__module__ in ("builtins", "collections.abc") and issubclass(list, cls):
        return [some(arguments[0]) for _ in range(count)]
    raise LookupError(member)


def round_trip(serializer: Any, cls: type, rng: random.Random) -> tuple[str, str]:
    """The outcome for one instance, and its detail."""
    try:
        value = example(cls, cls, rng)
    except LookupError:
        return "could not be made by this script", ""
    try:
        stored = serializer.dumps(value)
    except PayloadError as error:
        return "refused at enqueue", str(error)
    arrived = serializer.loads(stored)
    is_same = arrived == value and type(arrived) is type(value)
    return ("arrived equal", "") if is_same else ("ARRIVED CHANGED", stored.decode())


def survey(library: str, root: Path) -> None:
    package = f"survey_{library.replace('.', '_')}"
    (root / package).mkdir()
    (root / package / "__init__.py").touch()
    settings = f'[tool.handloom]\npackages = ["{package}"]\noutput = "{package}/generated"\n'
    (root / "pyproject.toml").write_text(settings, "utf-8")
    classes = classes_of(library)
    refused = build(root, package, classes)
    # A field that is only named like a credential can be silenced, so those classes are tried too.
    stopped = {cls for cls in refused if any(not x.code.is_advisory for x in refused[cls])}
    built = [cls for cls in classes if cls not in stopped]
    silence = "  # type: ignore[handloom-credential]"
    if refused and (again := build(root, package, built, silence)):
        raise SystemExit(f"the second build of {library} failed: {again}")
    worst = {cls: min(found, key=lambda x: x.code.is_advisory) for cls, found in refused.items()}
    reasons = {cls: (finding.code.value, finding.message) for cls, finding in worst.items()}

    sys.path.insert(0, str(root))
    index = importlib.import_module(f"{package}.generated.serializers").index
    app = importlib.import_module(f"{package}.generated").App("memory://")
    rng, outcomes, details = random.Random(0), Counter[str](), {}
    for number, cls in enumerate(built):
        try:
            # The index lacks a class that type checkers see as another.
            serializer = index.find(cls) or getattr(app.jobs, f"j{number}").serializer
        except Exception as error:  # Any failure to load would stop a worker, and so counts.
            reasons[cls] = ("does not load", repr(error))
            continue
        for _ in range(INSTANCES):
            outcome, detail = round_trip(serializer, cls, rng)
            outcomes[outcome] += 1
            if detail:
                details[cls] = (outcome, detail)

    accepted = len(classes) - len(reasons)
    print(f"\n{library}: {accepted} of {len(classes)} accepted ({accepted / len(classes):.1%})")
    print("  refused:", dict(Counter(code for code, _ in reasons.values())))
    print("  instances:", dict(outcomes))
    for cls, (kind, text) in (reasons | details).items():
        print(f"    {cls.__name__}: [{kind}] {text:.200}")


def main() -> None:
    warnings.simplefilter("ignore")  # The libraries warn of their own deprecated classes.
    for library in sys.argv[1:] or LIBRARIES:
        with tempfile.TemporaryDirectory() as root:
            survey(library, Path(root))


if __name__ == "__main__":
    main()

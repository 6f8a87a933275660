"""Declared constraints are always checked, and code that parses raw input never sees a value."""

import json
from contextvars import copy_context
from decimal import Decimal

import pytest
from msgspec.structs import replace

from handloom import JobFailed, PayloadError
from handloom_codegen.contracts import document
from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.contracts.fingerprints import fingerprints
from handloom_codegen.diagnostics import BuildError
from tests.serialization.support import IMPORTS, KINDS, Samples, exactly, job_source

POSITIVE = """Aliased Split Wrapped Validated Whole Either Called Deferred Managed Struct Plain
Frozen Row Entry Hooked Assigned Classic""".split()  # noqa: SIM905

CENT = "Annotated[Decimal, annotated_types.Ge(0.01)]"
WHOLE = "Annotated[float, annotated_types.MultipleOf(1)]"
TENTHS = "Annotated[int | float, annotated_types.MultipleOf(0.1)]"
ROWS = "list[Sequence[PositiveInt]]"
NAIVE = "Annotated[datetime, annotated_types.Timezone(None)]"

BROKEN = [
    ("Deep", {"several": []}, "payload.several", "at least 1"),
    ("Deep", {"several": [1, 0]}, "payload.several", "greater than 0"),
    ("Deep", {"tree": [[1], [[0]]]}, "payload.tree", "greater than 0"),
    ("Deep", {"names": {"long": [1, "a"]}}, "payload.names", "at most 3"),
    ("Deep", {"names": {"a": [1, "abc"]}}, "payload.names", "at most 2"),
    ("Deep", {"price": "1.234"}, "payload.price", "2 decimal places"),
    ("Deep", {"codes": ["a", "b"]}, "payload.codes", "at most 1"),
    ("DeepPlain", {"tree": [[1], [[0]]]}, "payload.tree", "greater than 0"),
    ("DeepPlain", {"sizes": {"a": "", "b": [10]}}, "payload.sizes", "less than or equal to 9"),
    ("DeepPlain", {"when": "2027-01-02T03:04:05"}, "payload.when", "timezone"),
    ("DeepPlain", {"code": "b"}, "payload.code", "pattern"),
    ("DeepPlain", {"code": "abc"}, "payload.code", "at most 2"),
    ("Defaulted", {"limit": -1}, "payload.limit", "greater than 0"),
    ("Defaulted", {"items": [0], "$set": []}, "payload.items", "greater than 0"),
    ("Required", {"kind": "gift", "reason": None}, "payload.reason", "'gift' (KeyError)"),
    ("Required", {"kind": "gift"}, "payload", "'gift' (KeyError)"),
    ("Unwrapped", {"id": 0}, "payload.id", "greater than 0"),
    ("Parsed", {"day": "2027-01-02", "listed": [0]}, "payload.listed", "greater than 0"),
    ("Swapped", {"left": 0, "right": 1}, "payload.left", "greater than 0"),
    ("Arbitrary", {"thing": None, "amount": 0}, "payload.amount", "greater than 0"),
    ("PositiveInt", 0, "payload", "greater than 0"),
    ("list[Cents] | None", [1, 0], "payload", "greater than 0"),
    ("Annotated[str, msgspec.Meta(max_length=1)]", "ab", "payload", "at most 1"),
    ("Box[PositiveInt]", {"held": 1, "others": [{"held": 0}]}, "payload", "greater than 0"),
    ("Keyed[Cents]", {"held": 0}, "payload", "greater than 0"),
    ("Labelled", {"held": 0, "label": 1}, "payload.held", "greater than 0"),
    ("Relabelled[Cents]", {"held": 1, "label": 1, "more": 0}, "payload", "greater than 0"),
    ("Handed[Cents]", {"held": [0]}, "payload", "greater than 0"),
    ("KeptTwice", {"held": 0}, "payload.held", "greater than 0"),
    ("KeptThrice", {"held": 0}, "payload.held", "greater than 0"),
    (WHOLE, 1000000000.5, "payload", "multiple of 1"),
    (NAIVE, "2027-01-02T03:04:05Z", "payload", "tz=False"),
    ("Purse", {"held": 0}, "payload", "greater than 0"),
    ("Wallet", {"held": 0}, "payload.held", "greater than 0"),
    ("Crate", {"held": 0}, "payload.held", "greater than 0"),
    ("Shelf", {"box": {"held": 0}}, "payload.box", "greater than 0"),
    ("Page[Cents]", {"items": [0]}, "payload", "greater than 0"),
    ("Shelf", {"box": {"held": 1}, "page": {"items": [0]}}, "payload.page", "greater than 0"),
    ("Cart", {"box": {"held": {"held": 0}}}, "payload.box", "greater than 0"),
]

VALID = [
    "Split(amount=1, tags='a,b')",
    "Wrapped(amount=' 1 ')",
    "Validated(amount=1)",
    "Whole(amount=1)",
    "Either(amount=-1)",
    "Either(amount=-1.5)",
    "Either(amount='-5')",
    "Struct(None)",
    "Deep(tree=[[1], 2], names={'a': (1, 'b')})",
    "DeepPlain(sizes={'a': 'text'}, step=0.3, hints={'a': 1})",
    "Defaulted()",
    "Defaulted(cls=2)",
    "Required(kind='refund')",
    "Unwrapped.model_validate({'object': {'id': 1}})",
    "Parsed(day='01/02/2027', blob='/w==', listed='[1]', upper='a')",
    "InContext.model_validate({'tenant': 'a'}, context={'tenants': ['a']})",
    "Swapped((1, 2))",
    "Priced(price=' 1 ')",
    "int(-1)",
    "Labelled(held=1, label=-1)",
    "Box[int](-1)",
    "Purse[int](-1)",
    "Box[PositiveInt](1, [Box(2)])",
    "Shelf(box=Box(1))",
]


def class_of(source):
    return source.partition("(")[0].partition(".")[0]


@pytest.fixture(scope="module")
def samples(make_project):
    types = [CENT, TENTHS, ROWS, *POSITIVE, *(case[0] for case in BROKEN), *map(class_of, VALID)]
    return Samples(make_project, types, KINDS.with_name("constrained.py"))


@pytest.mark.parametrize("type_", POSITIVE)
def test_a_constraint_is_checked_in_both_directions_and_changes_nothing(samples, type_):
    serializer = samples.serializer(type_)
    value = serializer.loads('{"amount": 500}')
    assert json.loads(serializer.dumps(value))["amount"] == 500

    with pytest.raises(PayloadError, match="is refused by its class"):
        serializer.loads('{"amount": -500}')
    if isinstance(value, dict):
        value["amount"] = -500
    elif isinstance(value, tuple):
        value = value._replace(amount=-500)
    else:
        (setattr if type_ == "Struct" else object.__setattr__)(value, "amount", -500)
    with pytest.raises(PayloadError, match="is refused by its class"):
        serializer.dumps(value)


@pytest.mark.parametrize(("type_", "stored", "path", "problem"), BROKEN)
def test_a_broken_constraint_is_named_wherever_it_stands(samples, type_, stored, path, problem):
    with pytest.raises(PayloadError) as refused:
        samples.serializer(type_).loads(json.dumps(stored))

    assert refused.value.path == path
    assert problem in str(refused.value)


@pytest.mark.parametrize("source", VALID)
def test_a_value_that_its_class_made_arrives_equal(samples, source):
    serializer, value = samples.serializer(class_of(source)), samples.value(source)

    arrived = serializer.loads(serializer.dumps(value))

    assert arrived == value
    assert exactly(arrived) == exactly(samples.value(source))


def test_a_default_that_pydantic_validates_is_validated_when_the_field_was_not_stored(samples):
    assert samples.serializer("Required").loads('{"kind": "refund"}').reason == "asked"


def test_a_functions_parameters_keep_their_constraints(samples):
    with pytest.raises(PayloadError, match=r"payload\.amount .*greater than 0"):
        samples.app.jobs.pay.enqueue_sync(-500)


def test_a_generic_model_with_a_constrained_argument_arrives_equal(samples):
    for source in ("Page[Cents](items=[1])", "Shelf(box=Box(1), page={'title': 'long'})"):
        serializer, value = samples.serializer(class_of(source)), samples.value(source)
        assert serializer.loads(serializer.dumps(value)) == value
    with pytest.raises(PayloadError, match=r"found Page\[str\]"):
        samples.serializer("Page[Cents]").dumps(samples.value("Page[str]()"))


def test_a_float_bounds_a_decimal_as_it_is_written(samples):
    assert samples.serializer(CENT).loads('"0.01"') == Decimal("0.01")


def test_a_constraint_holds_for_whatever_stands_for_a_sequence(samples):
    assert samples.serializer(ROWS).dumps([range(1, 3)]) == b"[[1,2]]"
    with pytest.raises(PayloadError, match="greater than 0"):
        samples.serializer(ROWS).dumps([range(3)])


def test_a_multiple_of_a_float_is_judged_in_decimal(samples):
    for number in (3, 0.3, 0.1 + 0.2, 123456789.1):
        assert samples.serializer(TENTHS).dumps(number) == repr(number).encode()


def test_what_is_stored_outside_a_record_keeps_its_constraints(samples):
    jobs, floor = samples.app.jobs, samples.value("Floor.var")
    with pytest.raises(PayloadError, match="greater than 0"):
        samples.scheduler("PositiveInt").enqueue_sync(0)
    with pytest.raises(PayloadError, match=r"data\['speed'\].*greater than 0"):
        jobs.lift.enqueue_sync(1, data={"speed": "0"})
    with pytest.raises(PayloadError, match=r"data\['load'\].*greater than 0"):
        jobs.carry.using(data={"load": [0]}).enqueue_sync()
    with pytest.raises(PayloadError, match=r"context\.floor .*greater than 0"):
        copy_context().run(lambda: (floor.set(0), jobs.lift.enqueue_sync(1)))

    low, high = jobs.lift.enqueue_many_sync([9, 10])
    nothing = jobs.carry.enqueue_sync()
    samples.app.worker().drain_sync()

    assert low.result_sync() == 9
    for handle, problem in ((high, "less than 10"), (nothing, "greater than 0")):
        with pytest.raises(JobFailed, match=f"result .*{problem}"):
            handle.result_sync(timeout=1)


def test_a_message_keeps_its_constraints_whoever_injects_the_inbox(samples):
    tally = samples.app.jobs.tally
    handle = tally.enqueue_sync()
    for wrong, problem in ((0, "greater than 0"), ("abc", "at most 2")):
        with pytest.raises(PayloadError, match=problem):
            tally.send_sync(handle.id, wrong)
    for message in (2, "ab"):
        tally.send_sync(handle.id, message)
    samples.app.worker().drain_sync()

    assert handle.result_sync(timeout=1) == "abab"


def test_a_fingerprint_covers_no_bound_or_entry_that_stored_jobs_lack(make_project):
    model = "class Price(pydantic.BaseModel):\n    sum: Decimal\n"
    bare = job_source("b", "int")
    project = make_project({"jobs.py": IMPORTS + model + job_source("a", "Price") + bare})

    def contracts():
        path = project.generate().root / project.package / "generated" / "contracts.json"
        return document.loads(path.read_text("utf-8"), "")

    before = contracts()
    project.edit("jobs.py", "BaseModel)", "BaseModel, extra='allow')")
    project.edit("jobs.py", "sum: Decimal", "sum: Decimal = pydantic.Field(decimal_places=2)")
    project.edit("jobs.py", "request: int", "request: pydantic.PositiveInt")
    after = contracts()

    assert fingerprints(after) == fingerprints(before)
    assert [each.place for each in breaks_between(before, after)] == ["payload.sum", "payload"]
    assert breaks_between(replace(before, lists_checks=False), after) == []


LINTED = """
    from __future__ import annotations
    from typing import TYPE_CHECKING
    from handloom import job

    if TYPE_CHECKING:
        import annotated_types as bounds
        from typing import Annotated, TypeAlias, TypeVar
        from .kinds import Unseen
        from .passed_on import Money

        try:
            from pydantic import PositiveInt
        except ImportError:
            pass

        T = TypeVar("T")
        Some = Annotated[list[T], bounds.MinLen(1)]
        Size: TypeAlias = "Annotated[int, bounds.Gt(0)]"
        Sizes = Some[Size]

    @job
    def pack(size: Size | None, sizes: Sizes, other: Unseen) -> None: ...

    @job
    def tip(count: PositiveInt, each: list[Money], tip: Annotated[int, bounds.Gt(0)]) -> None: ...
"""


PASSED_ON = """
    from typing import TYPE_CHECKING

    if not TYPE_CHECKING:
        pass
    else:
        from .kinds import Cents as Money
"""


def test_a_constraint_counts_when_only_type_checkers_see_its_name(make_project):
    kinds = KINDS.with_name("constrained.py")
    files = {"jobs.py": LINTED, "passed_on.py": PASSED_ON, "kinds.py": kinds}
    with make_project(files).generate().App("memory://") as app:
        app.jobs.tip.enqueue_sync(1, [1], 1)
        for wrong in ((0, [1], 1), (1, [0], 1), (1, [1], 0)):
            with pytest.raises(PayloadError, match="greater than 0"):
                app.jobs.tip.enqueue_sync(*wrong)
        app.jobs.pack.enqueue_sync(None, [1], 1)
        for wrong in ((0, [1], 1), (1, [0], 1), (1, [], 1), (1, [1], 0)):
            with pytest.raises(PayloadError, match=r"greater than 0|at least 1"):
                app.jobs.pack.enqueue_sync(*wrong)


BRANCHED = """
    from dataclasses import dataclass
    from typing import TYPE_CHECKING, Annotated
    from annotated_types import Gt
    from pydantic import conint
    from handloom import job

    if TYPE_CHECKING:
        from pydantic import PositiveInt
        Size = Annotated[int, Gt(0)]
        Both = Annotated[int, Gt(0)]
        Live = int

        @dataclass
        class Stub:
            size: Annotated[int, Gt(1)]
    else:
        PositiveInt = Size = int
        Both = Live = conint(gt=0)

        @dataclass
        class Stub:
            size: int

    @dataclass
    class Crate:
        if TYPE_CHECKING:
            depth: Annotated[int, Gt(2)]
        else:
            depth: int

    @job
    def pack(count: PositiveInt, sizes: list[Size], stub: Stub, crate: Crate) -> None: ...

    @job
    def tip(both: Both, live: Live) -> None: ...
"""


def test_a_constraint_that_the_running_branch_lacks_is_refused(make_project):
    project = make_project({"jobs.py": BRANCHED})
    with pytest.raises(BuildError) as refused:
        project.generate()
    found = [
        (each.location.line, each.message.split(" only")[0]) for each in refused.value.findings
    ]
    assert found == [
        (9, "PositiveInt has gt=0"),
        (10, "Size has gt=0"),
        (15, "Stub has size.gt=1"),
        (28, "depth has gt=2"),
    ]

    project.edit("jobs.py", "@job\ndef pack", "def pack")
    with project.generate().App("memory://") as app:
        for wrong in ((0, 1), (1, 0)):
            with pytest.raises(PayloadError, match="greater than 0"):
                app.jobs.tip.enqueue_sync(*wrong)

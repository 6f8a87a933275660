"""Values arrive equal and of the same type. The JSON beside each is the wire format, for good."""

import decimal
import functools
import json
import sys
from datetime import datetime, timedelta, tzinfo

import cattrs
import pytest
from dateutil.tz import gettz

from handloom import PayloadError
from tests.serialization.support import IMPORTS, Samples, exactly, job_source

ID = "00000000-0000-0000-0000-000000000001"
PARIS = 'tzinfo=ZoneInfo("Europe/Paris")'

CASES = [
    ("str", r'"é\0\n😀"', "é\0\n😀"),
    ("int", "-(10**3999)", -(10**3999)),
    ("float", "-0.0", -0.0),
    ("bool", "True", True),
    ("bytes", r'b"\xff\0"', "/wA="),
    ("Decimal", 'Decimal("1.10")', "1.10"),
    ("Decimal", 'Decimal("NaN")', "NaN"),
    ("UserId", "UUID(int=1)", ID),
    ("date", "date.min", "0001-01-01"),
    ("time", "time(9, 30, 0, 5)", "09:30:00.000005"),
    ("time", f"time(9, {PARIS})", "09:00:00[Europe/Paris]"),
    ("timedelta", "timedelta(days=-1, microseconds=1)", "-PT86399.999999S"),
    ("datetime", "datetime(2026, 1, 2, 3)", "2026-01-02T03:00:00"),
    ("datetime", "datetime(2026, 1, 2, tzinfo=UTC)", "2026-01-02T00:00:00Z"),
    (
        "datetime",
        "datetime(2026, 1, 2, tzinfo=timezone(timedelta(seconds=-3601)))",
        "2026-01-02T00:00:00-01:00:01",
    ),
    (
        "datetime",
        f"datetime(2026, 10, 25, 2, 30, fold=1, {PARIS})",
        "2026-10-25T02:30:00+01:00[Europe/Paris]",
    ),
    (
        "datetime",
        f"datetime(2026, 3, 29, 2, 30, {PARIS})",
        "2026-03-29T02:30:00+01:00[Europe/Paris]",
    ),
    ("Path", 'Path("a/b")', "a/b"),
    ("PureWindowsPath", 'PureWindowsPath("c:/a")', "c:\\a"),
    ("Color", "Color.RED", "red"),
    ("Level", "Level.HIGH", 2),
    ("Mood", "Mood.CALM", "calm"),
    ("Planet", "Planet.MARS", "MARS"),
    ("Access", "Access.ALL", ["READ", "WRITE"]),
    ("Access", "Access(0)", []),
    ("Literal[Color.RED]", "Color.RED", "red"),
    ("Literal[1, True, 'a']", "True", True),
    ("Annotated[list[int], 'note']", "[1]", [1]),
    ("tuple[int, Decimal]", "(1, Decimal(2))", [1, "2"]),
    ("tuple[int, ...]", "(1, 2)", [1, 2]),
    ("frozenset[str]", 'frozenset("cab")', ["a", "b", "c"]),
    (
        "Json",
        '{"a": [1, 1.0, None, True], "$type": "x"}',
        {"a": [1, 1.0, None, True], "$type": "x"},
    ),
    ("Nested", '[1, {"a": [2]}]', [1, {"a": [2]}]),
    ("Optional[int]", "None", None),
    ("int | float", "1", 1),
    ("int | float", "1.0", 1.0),
    ("str | UUID", f'"{ID}"', ID),
    ("str | UUID", "UUID(int=1)", {"$type": "UUID", "$value": ID}),
    ("str | Mood", "Mood.CALM", {"$type": "Mood", "$value": "calm"}),
    ("list[float] | list[int]", "[1]", {"$type": "list[int]", "$value": [1]}),
    ("Box[float] | Box[int]", "Box(1)", {"$type": "Box[int]", "item": 1}),
    ("Cat | Dog", 'Dog("Rex")', {"$type": "Dog", "name": "Rex"}),
    ("Cat | dict[str, str]", '{"$type": "Cat"}', {"$type": "dict", "$value": {"$type": "Cat"}}),
    ("Card | Cash", "Cash()", {"kind": "cash"}),
    ("Line | Gift", 'Line("a", 1)', {"$type": "Line", "sku": "a", "quantity": 1, "price": "0"}),
    (
        "Order",
        'Order(UUID(int=1), datetime(2026, 1, 2), [Line("a", 1)], Color.RED)',
        {
            "id": ID,
            "placed": "2026-01-02T00:00:00",
            "lines": [{"sku": "a", "quantity": 1, "price": "0"}],
            "color": "red",
        },
    ),
    (
        "Order",
        f"Order(UUID(int=1), datetime(1900, 1, 2, {PARIS}), [])",
        {
            "id": ID,
            "placed": "1900-01-02T00:00:00+00:09:21[Europe/Paris]",
            "lines": [],
            "color": None,
        },
    ),
    (
        "Featured",
        'Featured(private=1, other="a", cents=3)',
        {
            "_private": 1,
            "aliased": "a",
            "cents": 300,
            "positive": 1,
            "tags": ["seen"],
            "double": 2,
            "size": 1,
        },
    ),
    ("frozenset[Hashed]", 'frozenset([Hashed("a")])', [{"name": "a"}]),
    ("Derived", "Derived(1)", {"count": 2}),
    ("Salted", 'Salted("a", "b")', {"digest": "ab"}),
    (
        "Shadows",
        'Shadows(date.min, [1], UUID(int=1), "v", 1.5, b"", 2)',
        {
            "date": "0001-01-01",
            "list": [1],
            "UUID": ID,
            "value": "v",
            "at": 1.5,
            "wire": "",
            "größe": 2,
        },
    ),
    ("Point", "Point(1.5)", {"x": 1.5, "y": 0.0}),
    ("Movie", '{"title": "a"}', {"title": "a"}),
    ("Movie", '{"title": "a", "year": None}', {"title": "a", "year": None}),
    ("Headers", '{"class": Decimal(1), "content-type": ""}', {"class": "1", "content-type": ""}),
    ("Profile", 'Profile(userName="a")', {"user_name": "a!", "age": None}),
    (
        "Profile",
        'Profile(userName="a", age=None)',
        {"user_name": "a!", "age": None, "$set": ["age", "user_name"]},
    ),
    ("Page[int]", "Page[int](items=[1])", {"items": [1]}),
    ("Tags", 'Tags(["a"])', {"root": ["a"]}),
    (
        "Stock",
        "Stock(count=1, checked=datetime(2026, 1, 2, tzinfo=UTC))",
        {"count": 1, "checked": "2026-01-02T00:00:00Z"},
    ),
    (
        "Stock",
        "Stock(count=1, checked='2026-01-02T00:00:00+01:00')",
        {"count": 1, "checked": "2026-01-02T00:00:00+01:00"},
    ),
    ("Paint", 'Paint(color="green")', {"color": "green", "levels": None, "base": "red"}),
    (
        "Paint",
        'Paint(color="red", levels={"red": [1]}, base="red")',
        {
            "color": "red",
            "levels": {"red": [1]},
            "base": "red",
            "$set": ["base", "color", "levels"],
        },
    ),
    ("Parcel", "Parcel(2)", {"grams": 2}),
    ("Slotted", "Slotted(name='a')", {"name": "a"}),
    ("Reading", "Reading(1)", {"sensor_id": 2, "unit": "C"}),
    ("LineBox", 'LineBox(Line("a", 1))', {"item": {"sku": "a", "quantity": 1, "price": "0"}}),
    ("Box[Nested]", "Box([1])", {"item": [1]}),
    ("Node", "Node([Node([])])", {"children": [{"children": []}]}),
    (
        "Keys",
        'Keys({-1: "a"}, {UUID(int=1): Path("a")}, {}, {Color.RED: Level.LOW}, {Level.LOW: [1]})',
        {
            "numbers": {"-1": "a"},
            "ids": {ID: "a"},
            "days": {},
            "colors": {"red": 1},
            "levels": {"1": [1]},
        },
    ),
    ("Loose", "Loose(name='a', other=[1])", {"name": "a", "$extra": {"other": [1]}}),
    (
        "FreeForm",
        "FreeForm(1.0, None, {'a': [1]}, [True])",
        {"anything": 1.0, "thing": None, "table": {"a": [1]}, "items": [True]},
    ),
    (
        "Marked",
        "Marked(skipped=None, duck=Point(1.0), trusted=Decimal(1))",
        {"skipped": None, "duck": {"x": 1.0, "y": 0.0}, "trusted": "1"},
    ),
    ("pydantic.HttpUrl", "pydantic.HttpUrl('https://a.example/b')", "https://a.example/b"),
    ("pydantic.NameEmail", "pydantic.NameEmail('Ada', 'a@example.com')", "Ada <a@example.com>"),
    ("ipaddress.IPv6Network", "ipaddress.ip_network('::/8')", "::/8"),
    (
        "pydantic.IPvAnyAddress",
        "ipaddress.ip_address('::1')",
        {"$type": "IPv6Address", "$value": "::1"},
    ),
    ("ZoneInfo", "ZoneInfo('Europe/Paris')", "Europe/Paris"),
    ("collections.deque[Decimal]", "collections.deque([Decimal(1)])", ["1"]),
    ("collections.OrderedDict[str, int]", "collections.OrderedDict(b=1, a=2)", {"b": 1, "a": 2}),
    ("collections.Counter[Color]", "collections.Counter([Color.RED])", {"red": 1}),
    ("Version", "Version(1, 2)", {"parts": [1, 2]}),
    ("dict[Fraction, Fraction | None]", "{Fraction(1, 3): Fraction(2)}", {"1/3": "2"}),
]

ARRIVING_AS_DECLARED = [
    ("float", "3", "3.0"),
    ("float | str", "3", "3.0"),
    ("str", "Mood.CALM", '"calm"'),
    ("str | int", "Level.LOW", "1"),
    ("Literal['calm']", "Mood.CALM", '"calm"'),
    ("Json", "[Mood.CALM]", '["calm"]'),
    (
        "UserId",
        "__import__('asyncpg.pgproto.pgproto').pgproto.pgproto.UUID(bytes(16))",
        "UUID(int=0)",
    ),
    ("str", "__import__('django.db.models').db.models.TextChoices('Size', 'BIG').BIG", '"BIG"'),
    ("str", "__import__('django.utils.safestring').utils.safestring.mark_safe('a')", '"a"'),
    ("datetime", "type('Frozen', (datetime,), {})(2026, 1, 2)", "datetime(2026, 1, 2)"),
    (
        "Collections",
        'Collections(("a",), range(2), frozenset([1]), collections.Counter("a"))',
        'Collections(["a"], [0, 1], {1}, {"a": 1})',
    ),
]

WRITTEN_BY_OLDER_CODE = [
    ("Line", {"sku": "a", "quantity": 1}, 'Line("a", 1)'),
    ("Parcel", {}, "Parcel()"),
    (
        "Reminder",
        {"due": "2020-01-02T00:00:00"},
        "Reminder.model_construct(due=datetime(2020, 1, 2))",
    ),
    ("Point", {"x": 1}, "Point(1.0)"),
    ("Featured", {"_private": 1, "aliased": "a"}, 'Featured(private=1, other="a")'),
    ("Profile", {"user_name": "a!"}, 'Profile(userName="a")'),
    ("Contact", {"address": "a", "fax": [1]}, 'Contact("a")'),
    ("Contact", {"mail": "a", "birthday": "0001-01-01"}, 'Contact("a", date.min)'),
    ("Contact", {"email": "", "pet": {"$type": "Hound", "name": ""}}, 'Contact("", pet=Dog(""))'),
    ("Cat | Line", {"name": "Tom"}, 'Cat("Tom")'),
]


@pytest.fixture(scope="module")
def samples(make_project):
    cases = CASES + ARRIVING_AS_DECLARED + WRITTEN_BY_OLDER_CODE
    lists = [f"list[{item}]" for item in ("Line", "Plain", "Charge", "Point")]
    return Samples(make_project, ["Both", *lists, *(type_ for type_, *_ in cases)])


@pytest.mark.parametrize(("type_", "source", "stored"), CASES, ids=[case[0] for case in CASES])
def test_a_value_is_stored_as_documented_and_arrives_unchanged(samples, type_, source, stored):
    serializer, value = samples.serializer(type_), samples.value(source)

    assert exactly(json.loads(serializer.dumps(value))) == exactly(stored)
    assert exactly(serializer.loads(json.dumps(stored))) == exactly(value)
    assert exactly(value) == exactly(samples.value(source))


@pytest.mark.parametrize(("type_", "given", "expected"), ARRIVING_AS_DECLARED)
def test_what_loses_nothing_arrives_as_the_declared_type(samples, type_, given, expected):
    serializer = samples.serializer(type_)

    arrived = serializer.loads(serializer.dumps(samples.value(given)))

    assert exactly(arrived) == exactly(samples.value(expected))


@pytest.mark.parametrize(("type_", "stored", "expected"), WRITTEN_BY_OLDER_CODE)
def test_older_data_is_read_through_defaults_and_former_names(samples, type_, stored, expected):
    arrived = samples.serializer(type_).loads(json.dumps(stored))

    assert exactly(arrived) == exactly(samples.value(expected))


def test_state_that_a_post_init_hook_sets_beside_the_fields_is_there(samples):
    assert samples.serializer("Derived").loads(b'{"count": 2}').cache == {}


@pytest.mark.parametrize("arguments", ["", "age=None", "age=3"])
def test_a_pydantic_model_remembers_which_fields_were_given(samples, arguments):
    serializer, value = (
        samples.serializer("Profile"),
        samples.value(f"Profile(userName='', {arguments})"),
    )

    arrived = serializer.loads(serializer.dumps(value))

    assert arrived == value
    assert arrived.model_dump(exclude_unset=True) == value.model_dump(exclude_unset=True)


def test_a_deep_tree_of_typed_dicts_takes_no_exponential_time(samples):
    serializer, tree = samples.serializer("Both"), {"terms": [], "op": "or"}
    for _ in range(60):
        tree = {"terms": [tree], "op": "and"}

    assert serializer.loads(serializer.dumps(tree)) == tree


def test_a_long_chain_of_classes_can_be_loaded_and_has_its_nesting_limited(make_project):
    link = "@dataclasses.dataclass\nclass Link{}:\n    inner: {}\n"
    links = (link.format(n, f"Link{n - 1} | None" if n else "int") for n in range(200))
    source = IMPORTS + "".join(links) + job_source("pull", "Link199")
    project = make_project({"jobs.py": source}).generate()
    serializer, jobs = project.App("memory://").jobs.pull.serializer, project.module("jobs")
    value = jobs.Link199(jobs.Link198(None))
    whole = functools.reduce(lambda inner, n: getattr(jobs, f"Link{n}")(inner), range(200), 1)

    assert serializer.loads(serializer.dumps(value)) == value
    with pytest.raises(PayloadError, match="more than 100 levels"):
        serializer.dumps(whole)


def test_the_threads_decimal_context_changes_nothing(samples):
    serializer = samples.serializer("Decimal")

    with decimal.localcontext(prec=2, capitals=0, traps=[]):
        assert serializer.dumps(serializer.loads('"1.2345E+9"')) == b'"1.2345E+9"'
        with pytest.raises(PayloadError, match="a decimal number"):
            serializer.loads('"much"')
        with pytest.raises(PayloadError, match="a decimal number"):
            samples.serializer("list[Line]").loads('[{"sku": "", "quantity": 1, "price": "much"}]')


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
def test_type_statements_and_type_parameters(make_project):
    source = """
        from dataclasses import dataclass
        from handloom import job

        type Tree[T] = T | list[Tree[T]]
        type Pair[T] = tuple[T, T]

        @dataclass
        class Holder[T]:
            tree: Tree[T]
            pair: Pair[T] | None

        @job
        class Hold:
            def handle(self, request: Holder[bytes]) -> None: ...
    """
    project = make_project({"jobs.py": source}).generate()
    serializer = project.App("memory://").jobs.hold.serializer
    value = project.module("jobs").Holder([b"a", [b"b"]], (b"", b"c"))

    assert serializer.loads(serializer.dumps(value)) == value


def test_an_instant_is_kept_when_its_zone_has_had_new_rules(samples):
    arrived = samples.serializer("datetime").loads('"2026-01-02T12:00:00+03:00[Europe/Paris]"')

    assert exactly(arrived) == exactly(samples.value(f"datetime(2026, 1, 2, 10, {PARIS})"))


class PytzSummer(tzinfo):
    """As in pytz, each offset of a zone is an object of its own, which has the zone's name."""

    zone = "Europe/Oslo"

    def utcoffset(self, moment):
        return timedelta(hours=2)


@pytest.mark.parametrize(
    ("month", "day", "zone", "suffix"),
    [
        (3, 27, gettz("Europe/Oslo"), "+01:00[Europe/Oslo]"),
        (7, 1, PytzSummer(), "+02:00[Europe/Oslo]"),
        (10, 31, PytzSummer(), "+02:00"),  # In a repeated hour, no other zone gives an equal value.
        (1, 1, PytzSummer(), "+02:00"),
        (1, 1, gettz("UTC"), "+00:00"),
    ],
)
def test_another_librarys_zone_keeps_its_name(samples, month, day, zone, suffix):
    serializer = samples.serializer("datetime")
    sent = datetime(2027, month, day, 2, 30, tzinfo=zone)
    stored = serializer.dumps(sent)

    assert stored.decode() == f'"2027-{month:02}-{day:02}T02:30:00{suffix}"'
    assert serializer.loads(stored) == sent


def test_an_applications_own_converter_can_use_the_generated_hooks(samples):
    converter = cattrs.Converter()
    samples.project.module("generated").serializers.register(converter)
    lines, declared = samples.value('[Line("a", 1)]'), samples.value("list[Line]")
    data = [{"sku": "a", "quantity": 1, "price": "0"}]

    assert converter.unstructure(lines) == data
    assert converter.structure(data, declared) == lines
    assert converter.structure({"item": 1}, samples.value("Box[float]")).item == 1.0
    with pytest.raises(PayloadError, match="quantity should be int"):
        converter.structure({"sku": "a", "quantity": "1"}, samples.value("Line"))


@pytest.mark.parametrize(
    "checker",
    [
        ("mypy", "--strict", "--follow-imports=silent"),
        ("pyright", "--pythonpath", sys.executable),
        ("ruff", "check", "--ignore-noqa", "--select=F,B"),
    ],
    ids=lambda checker: checker[0],
)
@pytest.mark.usefixtures("warm_mypy")
def test_generated_serializers_pass_the_checkers(samples, checker):
    project = samples.project
    folder = f"{project.package}/generated/serializers"
    (project.root / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')

    result = project.run(*checker, folder)

    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("item", ["Line", "Plain"])
def test_long_lists_are_read_like_short_ones(samples, item):
    serializer = samples.serializer(f"list[{item}]")
    values = samples.value(f'[{item}("a", 1)] * 9')
    stored = json.loads(serializer.dumps(values))
    assert exactly(serializer.loads(json.dumps(stored))) == exactly(values)

    stored[7] = {"sku": "a", "quantity": 1}
    assert exactly(serializer.loads(json.dumps(stored))) == exactly(values)

    with pytest.raises(PayloadError, match=r"payload\[9\]\.quantity should be int"):
        serializer.dumps([*values, samples.value(f'{item}("a", None)')])

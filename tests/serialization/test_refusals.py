"""What could not arrive as it is gets refused, on the way out and on the way in."""

import pytest

from handloom import PayloadError
from handloom.serialization import OtherCodeError
from tests.serialization.support import Samples

ORDER = "Order(UUID(int=1), datetime(2026, 1, 2), {})"
STORED_ORDER = '{"id": "00000000000000000000000000000001", "placed": "%s", "lines": [%s]}'
NOON = "2026-01-02T12:00:00"

ON_THE_WAY_OUT = [
    ("int", '"3"', "payload", 'should be int, found "3"'),
    ("int", "True", "payload", "should be int, found True"),
    ("int", "1.0", "payload", "should be int"),
    ("bool", "1", "payload", "should be bool"),
    ("bytes", "bytearray()", "payload", "should be bytes"),
    ("Decimal", "1", "payload", "should be Decimal"),
    ("Path", '"a"', "payload", "should be Path"),
    ("Path", r'Path("\udcff")', "payload", "lone surrogate"),
    ("float", "2**53 + 1", "payload", "no float equals"),
    ("list[float]", '[1.0, float("nan")]', "payload[1]", "JSON cannot hold"),
    ("Json", '{"a": [float("inf")]}', 'payload["a"][0]', "JSON cannot hold"),
    ("Json", "[(1, 2)]", "payload[0]", "should be Json"),
    ("Json", "{1: 2}", "payload[1]", "should be str"),
    ("list[int]", "[1, -(10**4000)]", "payload[1]", "more than 4000 digits"),
    ("list[int]", "[10**5000]", "payload[0]", "more than 4000 digits"),
    ("list[int]", "(1,)", "payload", "should be list, found tuple"),
    ("set[str]", r'{"\ud800"}', "payload", "lone surrogate"),
    ("tuple[int, int]", "(1,)", "payload", "a tuple of 2"),
    ("tuple[float, float]", "Point(1.0)", "payload", "found Point"),
    ("dict[str, int]", "collections.Counter()", "payload", "found Counter"),
    ("dict[int, int]", '{"1": 1}', 'payload["1"]', "should be int"),
    ("date", "datetime(2026, 1, 2)", "payload", "time would be lost"),
    ("datetime", "date.min", "payload", "should be datetime"),
    ("str", "noted(type('Text', (str,), {})('a'))", "payload", "more than would be stored"),
    ("Color", '"red"', "payload", "should be Color"),
    ("Level", "1", "payload", "should be Level"),
    ("Access", "Access(8)", "payload", "bits that no member"),
    ("Literal[Color.RED]", "Color.GREEN", "payload", "should be Color.RED"),
    ("Literal[1, 'a']", "True", "payload", "found True"),
    ("Cat | Dog", "1", "payload", "should be Cat | Dog"),
    ("Cat | Dog", "Dog(1)", "payload.name", "should be str"),
    ("Order", "{}", "payload", "should be Order, found dict"),
    ("Order", ORDER.format('[Line("a", 1), Line("b", "2")]'), "payload.lines[1].quantity", "int"),
    ("Order", ORDER.format(r'[Line("\ud800", 1)]'), "payload.lines[0].sku", "lone surrogate"),
    ("Order", ORDER.format('[Gift("a", 1)]'), "payload.lines[0]", "its subclass Gift"),
    ("Collections", 'Collections(sequence="abc")', "payload.sequence", "a Sequence"),
    ("Collections", "Collections(iterable=iter([1]))", "payload.iterable", "Iterable"),
    ("Collections", "Collections(iterable={1: 2})", "payload.iterable", "Iterable"),
    ("Movie", "{}", "payload.title", "is missing"),
    ("Movie", '{"title": "", "stars": 1}', 'payload["stars"]', "not a key of Movie"),
    ("Late", "Late()", "payload.value", "is not set"),
    ("Derived", "noted(Derived(1))", "payload._note", "would be lost"),
    ("Profile", "noted(Profile(userName=''))", "payload._note", "would be lost"),
    ("Priced", "Priced(1)", "payload.label", "would be lost"),
    ("Route", 'Route(("a",))', "payload.stops", "must be <class 'tuple'>"),
    ("Paint", "Paint.model_construct(color=Color.RED)", "payload.color", "use_enum_values"),
    ("Paint", "Paint.model_construct(color='blue')", "payload.color", "should be Color"),
    (
        "datetime",
        "datetime(2026, 1, 2, tzinfo=timezone(timedelta(microseconds=5)))",
        "payload",
        "whole number of seconds",
    ),
    ("Loose", "Loose(name='', other=date.min)", "payload.other", "should be Json"),
    ("Charge", "noted(Charge(Decimal(1)))", "payload._note", "would be lost"),
    ("list[Charge]", "[noted(Charge(Decimal(1)))]", "payload[0]._note", "would be lost"),
    ("Tags", "noted(Tags([]))", "payload._note", "would be lost"),
    ("Noted", "noted(Noted(1))", "payload._note", "would be lost"),
    ("dict[str, Any]", "{'a': date.min}", 'payload["a"]', "should be Json"),
    ("collections.deque[int]", "collections.deque([], 5)", "payload", "maxlen would be lost"),
    ("collections.deque[int]", "collections.deque('a')", "payload[0]", "should be int"),
    ("pydantic.HttpUrl", "'https://a.example'", "payload", "should be"),
    ("Version", "Version(1, 2, 3, 4)", "payload", "would not arrive equal"),
    ("Version", "type('Beta', (Version,), {})(1)", "payload", "would arrive as Version"),
]

ON_THE_WAY_IN = [
    ("bool", '"false"', "payload", 'should be bool, found "false"'),
    ("int", "1.0", "payload", "should be int"),
    ("int", "true", "payload", "should be int"),
    ("Decimal", "1.5", "payload", "should be str"),
    ("Line", '{"sku": "", "quantity": 1, "price": "x"}', "payload.price", "a decimal number"),
    ("list[int]", '"abc"', "payload", "should be array"),
    ("set[str]", '["a", "a"]', "payload", "twice"),
    ("dict[int, int]", '{"01": 1}', "payload", "int keys"),
    ("dict[str, int]", '{"a": 1, "b": "x", "c": "y"}', 'payload["b"]', 'found "x"'),
    ("dict[str, dict[str, Cat]]", '{"a": {}, "b": {"c": {}}}', 'payload["b"]["c"].name', "missing"),
    ("date", f'"{NOON}"', "payload", "cannot be read"),
    ("Order", STORED_ORDER % ("2026-01-02", ""), "payload.placed", "should be a datetime"),
    ("Order", STORED_ORDER % (f"{NOON}Z[Mars/Base]", ""), "payload.placed", "time zone"),
    ("Order", STORED_ORDER % (f"{NOON}Z[../x]", ""), "payload.placed", "should be a datetime"),
    (
        "Order",
        STORED_ORDER % (NOON, '{"sku": "a", "quantity": "three"}'),
        "payload.lines[0].quantity",
        'should be int, found "three"',
    ),
    ("Order", "{", "payload", "not valid JSON"),
    ("str", b'"\xff"', "payload", "not valid JSON"),
    ("Json", "[" * 100_000, "payload", "nests too deeply"),
    ("Cat | Dog", '{"name": ""}', "payload", "fits several members"),
    ("Card | Cash", '{"kind": "card", "last_four": 1}', "payload.last_four", "should be str"),
    ("Contact", '{"email": "", "mail": ""}', "payload.email", "its other name"),
    ("Contact", "{}", "payload.email", "is missing"),
    (
        "Featured",
        '{"_private": 1, "aliased": "", "positive": 0}',
        "payload.positive",
        "must be > 0",
    ),
    ("Derived", '{"count": -1}', "payload", "count is negative"),
    ("Profile", '{"user_name": "", "age": -1}', "payload.age", "greater than or equal to 0"),
    ("Batch", '{"sizes": [0]}', "payload.sizes", "greater than 0"),
    ("list[Charge]", '[{"sum": "1"}, {"sum": "x"}]', "payload[1].sum", "a decimal number"),
    ("Fraction", '"1/0"', "payload", "structure hook"),
    ("pydantic.HttpUrl", '"ftp://a.example"', "payload", "scheme"),
    ("ZoneInfo", '"../x"', "payload", "structure hook"),
]

WRITTEN_BY_NEWER_CODE = [
    ("Order", STORED_ORDER % (NOON, '{"sku": "", "quantity": 1, "x": 1}'), "payload.lines[0].x"),
    ("Movie", '{"title": "", "stars": 1}', "payload.stars"),
    ("Loose", '{"name": "", "other": 1}', "payload.other"),
    ("Color", '"blue"', "payload"),
    ("Access", '["READ", "RUN"]', "payload[1]"),
    ("Literal[1, 'a']", '"b"', "payload"),
    ("Cat | Dog", '{"$type": "Fox", "name": ""}', "payload"),
    ("Cat | Dog", '{"$type": "Cat", "name": "", "lives": 9}', "payload.lives"),
    ("Card | Cash", '{"kind": "cheque"}', "payload"),
]


@pytest.fixture(scope="module")
def samples(make_project):
    cases = ON_THE_WAY_OUT + ON_THE_WAY_IN + WRITTEN_BY_NEWER_CODE
    return Samples(make_project, ["Node", "Nested", *(type_ for type_, *_ in cases)])


def noted(value):
    value._note = "state"
    return value


@pytest.mark.parametrize(("type_", "source", "path", "problem"), ON_THE_WAY_OUT)
def test_enqueue_names_the_path_and_stores_nothing(samples, type_, source, path, problem):
    with pytest.raises(PayloadError) as refused:
        samples.scheduler(type_).enqueue_sync(samples.value(source, noted=noted))

    assert refused.value.path == path
    assert problem in str(refused.value)
    assert not any(samples.app.admin.counts_sync().values())


@pytest.mark.parametrize(
    ("type_", "stored", "path", "problem"), ON_THE_WAY_IN, ids=[each[0] for each in ON_THE_WAY_IN]
)
def test_stored_data_is_never_coerced(samples, type_, stored, path, problem):
    with pytest.raises(PayloadError) as refused:
        samples.serializer(type_).loads(stored)

    assert refused.value.path == path
    assert problem in str(refused.value)


@pytest.mark.parametrize(("type_", "stored", "path"), WRITTEN_BY_NEWER_CODE)
def test_what_newer_code_added_is_never_dropped(samples, type_, stored, path):
    with pytest.raises(OtherCodeError) as refused:
        samples.serializer(type_).loads(stored)

    assert refused.value.path == path


@pytest.mark.parametrize(
    ("type_", "wrap"), [("Node", "Node(inner)"), ("Nested", "inner"), ("Json", "inner")]
)
def test_nesting_stops_past_a_hundred_levels_and_so_does_a_cycle(samples, type_, wrap):
    serializer, innermost = samples.serializer(type_), []
    value = samples.value(wrap, inner=innermost)
    for _ in range(99):
        value = samples.value(wrap, inner=[value])

    assert serializer.loads(serializer.dumps(value)) == value
    with pytest.raises(PayloadError, match="more than 100 levels"):
        serializer.dumps(samples.value(wrap, inner=[value]))
    innermost.append(value)
    with pytest.raises(PayloadError, match="cycle"):
        serializer.dumps(value)


def test_a_value_changed_behind_its_validator_is_refused_before_it_is_stored(samples):
    value = samples.value("Featured(private=1, other='')")
    object.__setattr__(value, "positive", 0)

    with pytest.raises(PayloadError, match=r"payload\.positive is refused"):
        samples.serializer("Featured").dumps(value)


@pytest.mark.parametrize(
    ("type_", "wrap"),
    [("Node", "Node([x, x])"), ("Nested", "[x, x]"), ("Json", "{'a': x, 'b': x}")],
)
def test_shared_parts_are_stored_until_they_would_pass_the_size_limit(samples, type_, wrap):
    serializer, levels = (
        samples.serializer(type_),
        [samples.value("Node([])" * (type_ == "Node") or "1")],
    )
    for _ in range(40):
        levels.append(samples.value(wrap, x=levels[-1]))

    assert serializer.loads(serializer.dumps(levels[5])) == levels[5]
    with pytest.raises(PayloadError, match=r"is too large.*1,048,576"):
        samples.scheduler(type_).enqueue_sync(levels[40])


def test_shared_parts_are_measured_in_a_type_of_fixed_depth_too(make_project):
    cube = "list[list[list[int]]]"
    with pytest.raises(PayloadError, match="with its shared parts written out"):
        Samples(make_project, [cube]).scheduler(cube).enqueue_sync([[[0] * 200] * 200] * 200)

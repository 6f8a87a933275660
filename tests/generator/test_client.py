"""A second service enqueues through a generated client, and the real app's worker runs the jobs."""

import importlib
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from decimal import Decimal
from functools import partial

import pytest
from click.testing import CliRunner

from handloom import ConfigError, MissingContextError, PayloadError
from handloom.cli import main
from tests.support.projects import BIN

SERVICE = """
    import enum, os, re
    from dataclasses import dataclass, field
    from datetime import date
    from decimal import Decimal
    from typing import Annotated, Generic, Literal, NotRequired
    from typing import TypeAlias, TypedDict, TypeVar, Union

    import attrs, pydantic
    from handloom import ContextExtractor, Data, Inbox, Injected, converter, job, uses_context
    from . import other

    T = TypeVar("T")
    Tree: TypeAlias = Union[int, list["Tree"]]

    class Tenant(ContextExtractor[str], key="tenant"):
        def capture(self) -> str | None: return "ours"
        def restore(self, snapshot: str) -> None: print(snapshot)

    class Colour(enum.Enum):
        RED = "red"

    class Access(enum.Flag):
        READ = 4
        WRITE = 16

    class Code(str):
        def __repr__(self) -> str: return f"Code({self})"

    @converter.register_unstructure_hook
    def code_to_text(value: Code) -> str: return str(value)

    @converter.register_structure_hook
    def text_to_code(text: str, _: type) -> Code: return Code(text)

    @dataclass
    class Card:
        kind: Literal["card"] = "card"

    @dataclass
    class Cash:
        kind: Literal["cash"] = "cash"

    @dataclass
    class Line:
        price: Decimal
        quantity: int = 1

    @dataclass
    class Page(Generic[T]):
        items: list[T]

    Extras = TypedDict("Extras", {"from": str, "a b": NotRequired[Colour]})

    @dataclass
    class Order:
        lines: Page[Line]
        either: list[Line | other.Line]
        paid: Card | Cash
        codes: dict[Code, Code | str]
        access: Access
        tree: Tree
        extras: Extras
        date: date
        tags: list[str] = field(default_factory=lambda: ["new"])

    class Receipt(pydantic.BaseModel):
        total: Decimal
        note: str = ""

    @job(queue="money", max_attempts=7, priority=5)
    @uses_context(Tenant, required=True)
    @dataclass
    class Charge:
        colour: Data[Colour | None] = None

        def handle(self, request: Order) -> Receipt:
            print(request, self.colour)
            return Receipt(total=request.lines.items[0].price, note="")

    @job
    def greet(name: str, greeting: str = "hello") -> str: return f"{greeting}, {name}"

    class Stock(pydantic.BaseModel):
        count: pydantic.PositiveInt
        shelf: str | None = pydantic.Field(default=None, max_length=2)

    @job(name="stock.fill-up")
    class Restock:
        def handle(self, request: Stock) -> None: ...

    Sku = Annotated[str, pydantic.Field(pattern="^[A-Z]+$")]

    class Label(pydantic.BaseModel, extra="allow"):
        skus: dict[str, list[Sku]]
        word: str = pydantic.Field("a", pattern=r"^\\p{L}+$")
        price: Decimal = pydantic.Field(Decimal(1), ge=Decimal("0.01"))

    @attrs.frozen
    class Shelf:
        row: str = attrs.field(validator=attrs.validators.matches_re("a", re.IGNORECASE))

    @job
    @uses_context(Tenant, required=True)
    def stick(label: Label, finish: Shelf | None = None, *, context: int) -> Label: return label

    @job
    class Count:
        def handle(self, request: pydantic.PositiveInt) -> None: ...

    @job(queue=os.environ.get("TIDY_QUEUE", "slow"))
    def tidy() -> None: ...

    class Quote(pydantic.BaseModel):
        price: Decimal = pydantic.Field(max_digits=5, decimal_places=2)
        size: pydantic.PositiveInt | Sku | list[pydantic.PositiveInt] | None = None
        weight: pydantic.PositiveInt | float = 1
        depth: Annotated[int | float, pydantic.Field(lt=9)] | Decimal = 1
        width: pydantic.PositiveInt | float = pydantic.Field(1, gt=-5)
        codes: list[pydantic.PositiveInt] | list[Sku] = []
        limit: pydantic.PositiveInt | Literal[-1] = 1
        shift: pydantic.PositiveInt | pydantic.NegativeInt | str = 1
        wei: Decimal = pydantic.Field(Decimal(1), max_digits=48, decimal_places=18)
        rate: Decimal = pydantic.Field(Decimal(1), decimal_places=2)

    @job(priority=int(os.environ.get("QUOTE_PRIORITY", "9")))
    def quote(quote: Quote) -> None: ...

    @job
    def settle(cards: Injected[Inbox[Card]], cash: Injected[Inbox[Cash]]) -> None: ...
"""
OTHER = "from dataclasses import dataclass\n@dataclass\nclass Line:\n    price: int"

USE = """
from typing import assert_type
from remote import App
from remote.types import Cash, GreetPayload, Order, Receipt

async def use(app: App, order: Order) -> None:
    handle = await app.jobs.charge.enqueue(order, context={"tenant": "a"}, delay="1m")
    assert_type(await handle.result(), Receipt)
    assert_type((await handle.result()).note, str)
    app.jobs.greet.enqueue_many_sync([GreetPayload("Ada")], unique=lambda each: each.name)
    assert_type(await (await app.jobs.greet.using(delay="1m").enqueue("Ada")).result(), str)
    await app.jobs.greet.enqueue("Ada", delay="1m")  # wrong
    await app.jobs.charge.enqueue(order)  # wrong
    await app.jobs.charge.enqueue(order, context={"tenant": 1})  # wrong
    await app.jobs.greet.enqueue(order)  # wrong
    await app.jobs.settle.send(handle.id, Cash())
    await app.jobs.settle.send(handle.id, order)  # wrong
    app.jobs.greet.send  # wrong
    app.worker  # wrong
"""


def write_client(contracts, output):
    return CliRunner().invoke(main, ["client", str(contracts), "--output", str(output)])


@pytest.fixture(scope="module")
def service(make_project):
    project = make_project({"jobs.py": SERVICE, "other.py": OTHER}).generate()
    project.contracts = project.root / project.package / "generated/contracts.json"
    return project


@pytest.fixture(scope="module")
def home(service, tmp_path_factory):
    """The second service's folder, which holds none of the first one's code."""
    folder = tmp_path_factory.mktemp("second")
    result = write_client(service.contracts, folder / "remote")
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def remote(home, monkeypatch):
    monkeypatch.syspath_prepend(home)
    importlib.import_module("remote.types")
    yield sys.modules["remote"]
    for name in [name for name in sys.modules if name.partition(".")[0] == "remote"]:
        del sys.modules[name]


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/jobs.db"


def order(types, line, other_line, page):
    return types.Order(
        page([line(Decimal("4.50"))]),
        [line(Decimal(1), 2), other_line(3)],
        types.Cash(),
        {types.Code("a"): types.Code("b"), types.Code("c"): "d"},
        types.Access.READ | types.Access.WRITE,
        [1, [2]],
        {"from": "Ada", "a b": types.Colour.RED},
        date(2027, 1, 2),
    )


def client_order(types):
    lines = (value for name, value in vars(types).items() if name.endswith(("sLine", "rLine")))
    return order(types, *lines, types.PageLine)


def test_the_service_runs_what_a_client_enqueues_and_the_client_reads_the_result(
    service, remote, store
):
    jobs, types = service.module("jobs"), remote.types
    with remote.App(store) as client:
        options = {"context": {"tenant": "acme"}, "data": {"colour": types.Colour.RED}}
        charge = client.jobs.charge.enqueue_sync(client_order(types), **options)
        greeting = client.jobs.greet.enqueue_sync("Ada")
        worker = service.run("handloom", "worker", "--drain", "--store", store)
        assert charge.result_sync(timeout=5) == types.Receipt(Decimal("4.50"), "")
        assert greeting.result_sync(timeout=5) == "hello, Ada"
    expected = order(jobs, jobs.Line, jobs.other.Line, jobs.Page)
    assert f"acme\n{expected} Colour.RED\n" in worker.stdout


def test_a_clients_row_is_the_one_that_the_service_would_store(service, remote, store):
    jobs = service.module("jobs")
    with remote.App(store) as client, service.App(store) as app:
        client.jobs.charge.enqueue_sync(client_order(remote.types), context={"tenant": "ours"})
        app.jobs.charge.enqueue_sync(order(jobs, jobs.Line, jobs.other.Line, jobs.Page))
    with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as connection:
        columns = "name, queue, contract, context, max_attempts, priority"
        theirs, ours = connection.execute(f"SELECT {columns} FROM handloom_jobs")
    assert theirs == ours


async def test_an_enqueue_joins_the_callers_transaction(remote, store):
    async with remote.App(store) as client:
        await client.jobs.tidy.enqueue(queue="slow")
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as connection:
            for end, count in ((connection.rollback, 1), (connection.commit, 2)):
                connection.execute("BEGIN")
                client.jobs.tidy.enqueue_sync(queue="slow", connection=connection)
                end()
                assert len(connection.execute("SELECT id FROM handloom_jobs").fetchall()) == count


def test_what_the_service_could_not_run_is_refused(remote, store):
    types = remote.types
    with remote.App(store) as client:
        with pytest.raises(MissingContextError, match="pass context="):
            client.jobs.charge.enqueue_sync(client_order(types), context={"tenant": None})
        with pytest.raises(ConfigError, match="uses no context 'tenant'"):
            client.jobs.greet.enqueue_many_sync(
                [types.GreetPayload("Ada")], context={"tenant": "a"}
            )
        with pytest.raises(PayloadError, match=r"payload\.greeting should be str"):
            client.jobs.greet.enqueue_sync("Ada", 1)
        client.jobs.stock_fill_up.enqueue_many_sync([types.Stock(1), types.Stock(1, None)])
        for name, wrong in {"count": types.Stock(0), "shelf": types.Stock(1, "abc")}.items():
            with pytest.raises(PayloadError, match=name):
                client.jobs.stock_fill_up.enqueue_sync(wrong)
        with pytest.raises(ConfigError, match="pass queue="):
            client.jobs.tidy.enqueue_sync()
    with pytest.raises(ConfigError, match="needs the service's store"):
        remote.App().jobs.tidy.enqueue_sync(queue="slow")


def test_a_functions_job_takes_its_parameters_and_extra_fields_go_both_ways(service, remote, store):
    types = remote.types
    label = types.Label({"a": ["AB"]}, "é", Decimal("0.01"), {"new": [1]})
    with remote.App(store) as client:
        stick = client.jobs.stick.using(unique="a")
        first, again = (
            stick.enqueue_sync(label, types.Shelf("A"), context=1, context_={"tenant": "a"})
            for _ in range(2)
        )
        client.jobs.tidy.using(queue="slow").enqueue_sync()
        with service.App(store) as app:
            app.worker().drain_sync()
        assert (again.id, first.result_sync(timeout=5)) == (first.id, label)


def test_patterns_and_bounds_outside_a_record_are_checked(remote, store):
    with remote.App(store) as client:
        label = remote.types.Label({"a": ["ab"]})
        with pytest.raises(PayloadError, match=r"payload\.label\.skus .*pattern"):
            client.jobs.stick.enqueue_sync(label, context=1, context_={"tenant": "a"})
        with pytest.raises(PayloadError, match="greater than 0"):
            client.jobs.count.enqueue_sync(0)


def test_digits_and_bounds_in_a_union_are_checked_as_the_service_would(service, remote, store):
    prices = ["1.25", "1.250", "1.255", "999.99", "-999.99", "1000", "-1000", "0", "1E+2", "1E+40"]
    cases = [{"price": Decimal(each)} for each in prices]
    others = {
        "size": (1, 0, "A", "a", [1], [0], None),
        "weight": (1, -1.5),
        "depth": (8, 8.5, Decimal(10)),
        "width": (1, -4.5, -5.5),
        "codes": ([1], [0], ["A"], ["a"]),
        "limit": (1, -1),
        "shift": (1, -1),
        "wei": map(Decimal, ("1E-18", "1E-19", "1E+29", "1E+30")),
        "rate": map(Decimal, ("1E+40", "0.001")),
    }
    cases += [{"price": Decimal(1), name: x} for name, values in others.items() for x in values]

    def accepts(error, act):
        try:
            act()
        except error:
            return False
        return True

    theirs = service.module("jobs").Quote
    with remote.App(store) as client:
        enqueue = client.jobs.quote.using(priority=9).enqueue_sync
        for case in cases:
            sent = accepts(PayloadError, partial(enqueue, remote.types.Quote(**case)))
            assert sent == accepts(ValueError, partial(theirs, **case)), case
        with pytest.raises(ConfigError, match="pass priority="):
            client.jobs.quote.enqueue_sync(remote.types.Quote(Decimal(1)))


@pytest.mark.parametrize(
    ("name", "right", "wrong", "reason"),
    [
        ("weight", -1.0, 0, "greater than 0"),
        ("depth", Decimal(9), 9.5, "less than 9"),
        ("wei", Decimal(f"{'9' * 30}.{'9' * 18}"), Decimal(f"{'9' * 29}.{'9' * 19}"), "multiple"),
        ("rate", Decimal("1E+999999999"), Decimal("1E-999999999"), "multiple of 0.01"),
    ],
)
def test_a_bound_holds_for_its_own_member_and_at_any_size(
    remote, store, name, right, wrong, reason
):
    with remote.App(store) as client:
        enqueue = client.jobs.quote.using(priority=9).enqueue_sync
        enqueue(remote.types.Quote(Decimal(1), **{name: right}))
        with pytest.raises(PayloadError, match=f"{name} .*{reason}"):
            enqueue(remote.types.Quote(Decimal(1), **{name: wrong}))


def test_no_worker_starts_on_a_client(home, store):
    command = [BIN / "handloom", "worker", "--drain", "--app", "remote:App", "--store", store]
    ended = subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "not a Handloom App" in ended.stderr) == (1, True)


def test_the_output_of_generate_is_never_replaced(service):
    for output in (service.contracts.parent, service.contracts.parent / "a", service.root):
        assert "a folder of its own" in write_client(service.contracts, output).stderr


@pytest.mark.parametrize("name", ['"greet"', '"greeting"', '"RED"'])
def test_a_name_that_is_no_identifier_is_never_written_as_code(service, tmp_path, name):
    contracts = tmp_path / "contracts.json"
    contracts.write_text(service.contracts.read_text().replace(name, json.dumps("a = 1; b")))
    assert "'a = 1; b'" in write_client(contracts, tmp_path / "remote").stderr
    assert not (tmp_path / "remote").exists()


@pytest.mark.parametrize(
    "checker", [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]]
)
@pytest.mark.usefixtures("warm_mypy")
def test_strict_type_checkers_pass_the_client_and_flag_each_wrong_use(home, checker):
    (home / "use.py").write_text(USE)
    (home / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    command = [BIN / checker[0], *checker[1:], "remote", "use.py"]
    printed = subprocess.run(command, cwd=home, capture_output=True, text=True).stdout
    flagged = set(re.findall(r"(\w+\.py):(\d+):(?:\d+ -)? error", printed))
    wrong = {str(n) for n, line in enumerate(USE.split("\n"), 1) if line.endswith("# wrong")}
    assert flagged == {("use.py", number) for number in wrong}, printed

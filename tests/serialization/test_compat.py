"""`handloom compat --against`: which changes break queued jobs, and which do not."""

import subprocess

import pytest
from click.testing import CliRunner

from handloom.cli import main
from tests.serialization.support import IMPORTS

SOURCE = """
class Size(enum.Enum):
    BIG = enum.auto()
    SMALL = enum.auto()

@attrs.frozen
class Cat:
    name: str

@attrs.frozen
class Dog:
    name: str

@attrs.frozen
class Line:
    sku: str | None
    size: Size

class Box(pydantic.BaseModel, extra="allow"):
    grams: pydantic.PositiveInt
    labels: list[str]
    sent: datetime | None
    depth: pydantic.NegativeInt | float
    code: str = pydantic.Field(max_length=8)
    cost: Decimal = pydantic.Field(1, decimal_places=2, ge=Decimal("0.5"))

@attrs.frozen
class Order:
    lines: list[Line]
    box: Box
    pet: Cat | Dog
    count: int
    id: UUID
    speed: Literal["slow", "fast"]
    note: Annotated[str, RenamedFrom("memo")] = ""

class Tenant(ContextExtractor[str], key="tenant"):
    def capture(self): ...
    def restore(self, snapshot) -> None: ...

@job(name="JOB", aliases=["JOB-v1"], queue="mail")
@uses_context(Tenant)
@attrs.define
class Ship:
    days: Data[int] = 30

    def handle(self, request: Order) -> int: ...
"""

RENAMED = 'Annotated[int, RenamedFrom("count")]'

# The edits, and the places of the breaks that they make.
CASES = {
    "job renamed": ({'"JOB", ': '"JOB-new", '}, [""]),
    "job renamed with an alias": ({'"JOB", aliases=[': '"JOB-new", aliases=["JOB", '}, []),
    "alias dropped": ({'["JOB-v1"]': "[]"}, ["aliases.JOB-v1"]),
    "queue renamed": ({'"mail"': '"post"'}, ["queue"]),
    "queue taken from a setting": ({'"mail"': '"MAIL".lower()'}, []),
    "result bounded": ({"-> int": "-> pydantic.PositiveInt"}, ["result"]),
    "data bounded": ({"Data[int]": "Data[Annotated[int, msgspec.Meta(gt=0)]]"}, ["data.days"]),
    "bounded data added": ({" = 30": " = 30\n    more: Data[pydantic.PositiveInt] = 1"}, []),
    "snapshot bounded": ({"Extractor[str]": "Extractor[pydantic.EmailStr]"}, ["context.tenant"]),
    "payload dropped": ({", request: Order": ""}, ["payload"]),
    "result changed": ({"-> int": "-> str"}, ["result"]),
    "required field added": ({"size: Size": "size: Size\n    tax: int"}, ["payload.lines[].tax"]),
    "defaulted field added": ({"size: Size": "size: Size\n    tax: int = 0"}, []),
    "default removed": ({' = ""': ""}, ["payload.note"]),
    "field removed": ({"count: int": ""}, ["payload.count"]),
    "field retired": (
        {"count: int": "", "class Order": '@retired_fields("count")\nclass Order'},
        [],
    ),
    "field renamed": ({"count: int": "total: int"}, ["payload.count", "payload.total"]),
    "field renamed from": ({"count: int": f"total: {RENAMED}"}, []),
    "former name dropped": ({'Annotated[str, RenamedFrom("memo")]': "str"}, ["payload.memo"]),
    "narrowed": ({"str | None": "str"}, ["payload.lines[].sku"]),
    "bound tightened": ({"max_length=8": "max_length=7"}, ["payload.box.code"]),
    "bound tightened through a constant": (
        {
            "pydantic.Field(max_length=8)": "CODE",
            "class Box": "CODE = pydantic.Field(max_length=7)\nclass Box",
        },
        ["payload.box.code"],
    ),
    "bound loosened": ({"max_length=8": "max_length=9", "PositiveInt": "NonNegativeInt"}, []),
    "bound respelled": ({"pydantic.PositiveInt": "Annotated[int, pydantic.Field(gt=0)]"}, []),
    "bounded type widened": ({"PositiveInt": "PositiveInt | str"}, []),
    "bounded member's union widened": ({"Int | float": "Int | float | Literal[1] | str"}, []),
    "bound moved to another member": (
        {"pydantic.NegativeInt | float": "int | pydantic.NegativeFloat"},
        ["payload.box.depth"],
    ),
    "bound on items": (
        {"list[str]": "list[Annotated[str, pydantic.StringConstraints(min_length=1)]]"},
        ["payload.box.labels"],
    ),
    "format required": ({"sent: datetime": "sent: pydantic.AwareDatetime"}, ["payload.box.sent"]),
    "validator added": (
        {' = ""': ' = attrs.field(default="", validator=[attrs.validators.max_len(9)])'},
        ["payload.note"],
    ),
    "places limited": ({"decimal_places=2": "decimal_places=1"}, ["payload.box.cost"]),
    "decimal bound raised": ({'Decimal("0.5")': 'Decimal("0.6")'}, ["payload.box.cost"]),
    "decimal bound lowered": ({'Decimal("0.5")': 'Decimal("0.4")'}, []),
    "text limited by config": (
        {"    grams:": "    model_config = pydantic.ConfigDict(str_max_length=9)\n    grams:"},
        ["payload.box.labels"],
    ),
    "bound outside pydantic": (
        {"count: int": "count: Annotated[int, msgspec.Meta(gt=0)] | str"},
        ["payload.count"],
    ),
    "extra fields dropped": (
        {', extra="allow"': ""},
        ["payload.box.$extra", "payload.box.$attached"],
    ),
    "type changed": ({"count: int": "count: str"}, ["payload.count"]),
    "int to float": ({"count: int": "count: float"}, ["payload.count"]),
    "list to tuple": ({"list[Line]": "tuple[Line, ...]"}, ["payload.lines"]),
    "list to Sequence": ({"list[Line]": "Sequence[Line]"}, []),
    "widened": ({"count: int": "count: float | int | str | None"}, []),
    "widened to Json": ({"str | None": "Json"}, []),
    "widened by a tagged type": ({"str | None": "UUID | str | None"}, []),
    "widened by another syntax": ({"id: UUID": "id: date | UUID"}, []),
    "widened by another record": ({"list[Line]": "list[Cat | Line]"}, []),
    "widened by what takes its text": ({"id: UUID": "id: UUID | str"}, ["payload.id"]),
    "literal dropped": ({', "fast"': ""}, ["payload.speed"]),
    "literal widened": ({'Literal["slow", "fast"]': "str"}, []),
    "enum member dropped": ({"SMALL = enum.auto()": ""}, ["payload.lines[].size"]),
    "enum member appended": ({"SMALL = ": "SMALL = enum.auto()\n    TINY = "}, []),
    "enum renumbered": ({"SMALL = ": "MID = enum.auto()\n    SMALL = "}, ["payload.lines[].size"]),
    "union member dropped": ({"Cat | Dog": "Cat | Line"}, ["payload.pet"]),
    "union reordered and widened": ({"Cat | Dog": "Line | Dog | Cat"}, []),
    "union member renamed": ({"Dog": "Hound"}, ["payload.pet"]),
    "union member keeps its tag": (
        {"class Dog": "class Hound", "| Dog": '| Annotated[Hound, RenamedFrom("Dog")]'},
        [],
    ),
    "classes renamed": ({"Line": "Item", "Size": "Bulk", "Ship": "Send", "Tenant": "Firm"}, []),
    "another library": ({"attrs.frozen": "dataclasses.dataclass"}, []),
    "data field renamed": ({"days": "weeks"}, ["data.days"]),
    "data field made required": ({" = 30": ""}, ["data.days"]),
    "context key removed": ({"@uses_context(Tenant)": ""}, ["context.tenant"]),
    "context made required": ({"(Tenant)": "(Tenant, required=True)"}, ["context.tenant"]),
    "snapshot changed": ({"Extractor[str]": "Extractor[int]"}, ["context.tenant"]),
}
JOBS = {case: f"j{index}" for index, case in enumerate(CASES)}


def module(job, edits=()):
    source = SOURCE
    for old, new in dict(edits).items():
        assert old in source
        source = source.replace(old, new)
    return IMPORTS + source.replace("JOB", job)


def commit(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Deploy"]):
        subprocess.run(["git", *command], cwd=project.root, check=True, capture_output=True)
    return project


def compat(project, *options):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root / project.package)
        return CliRunner().invoke(main, ["compat", *options], catch_exceptions=False)


@pytest.fixture(scope="module")
def report(make_project):
    project = commit(make_project({f"{job}.py": module(job) for job in JOBS.values()}).generate())
    # Every class moves to another module as well.
    for case, job in JOBS.items():
        project.write({f"{job}.py": "", f"moved_{job}.py": module(job, CASES[case][0])})
    result = compat(project, "--against", "HEAD")
    assert result.exit_code == 1
    return result.stdout.splitlines()


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_named_with_its_remedy_only_if_it_breaks_queued_jobs(report, case):
    job = JOBS[case]
    found = [index for index, line in enumerate(report) if line.startswith(f"{job}:")]

    names = [report[index].partition(": ")[0] for index in found]
    assert names == [f"{job}:{x}".rstrip(":").replace("JOB", job) for x in CASES[case][1]]
    assert all(report[index + 1].startswith("  To make it safe, ") for index in found)


@pytest.fixture
def deployed(make_project):
    return commit(make_project({"jobs.py": module("ship")}).generate())


def test_a_safe_change_passes(deployed):
    deployed.edit("jobs.py", "count: int", "count: int | None")

    assert compat(deployed, "--against", "HEAD").exit_code == 0


@pytest.mark.parametrize(
    ("names", "status"),
    [(["ship:queue"], 1), (["ship:queue", "ship:result"], 0), (["ship"], 0), (["shi"], 1)],
)
def test_only_the_breaks_that_are_named_are_accepted(deployed, names, status):
    deployed.write({"jobs.py": module("ship", {'"mail"': '"post"', "-> int": "-> str"})})

    result = compat(deployed, "--against", "HEAD", *(f"--accept={name}" for name in names))

    assert result.exit_code == status


def test_a_moved_output_hides_no_break(deployed):
    settings = deployed.root / "pyproject.toml"
    settings.write_text(settings.read_text().replace("/generated", "/wiring"))
    deployed.edit("jobs.py", '"mail"', '"post"')

    assert "ship:queue" in compat(deployed, "--against", "HEAD").stdout


def test_an_unknown_revision_is_wrong_use(deployed):
    result = compat(deployed, "--against", "nowhere")

    assert result.exit_code == 2
    assert "git cannot find 'nowhere'" in result.stderr


def test_a_revision_from_before_the_first_output_passes_unless_git_ignores_the_output(make_project):
    project = commit(make_project({"jobs.py": module("ship")})).generate()
    assert compat(project, "--against", "HEAD").exit_code == 0

    (project.root / ".gitignore").write_text("generated/\n")
    result = compat(project, "--against", "HEAD")

    assert result.exit_code == 1
    assert "git ignores" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": 1', '"version": 2', "upgrade Handloom"), ('"jobs"', "<<<<<<<", "is damaged")],
)
def test_contracts_that_cannot_be_read_do_not_pass(deployed, old, new, message):
    deployed.edit("generated/contracts.json", old, new)

    result = compat(commit(deployed), "--against", "HEAD")

    assert result.exit_code == 1
    assert message in result.stderr

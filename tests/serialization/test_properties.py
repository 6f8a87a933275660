"""Seeded properties over random graphs of types. Set HANDLOOM_GRAPHS to draw more."""

import enum
import json
import os
from collections import deque

import jsonschema
import pytest

from handloom_codegen.contracts import document
from handloom_codegen.contracts.compat import breaks_between
from handloom_codegen.contracts.json_schema import json_schema
from tests.serialization.random_types import Graph
from tests.serialization.support import exactly, fields_of

SEEDS = range(int(os.environ.get("HANDLOOM_GRAPHS", 60)))
VALUES = 12


class Version:
    """A project with one job for each graph."""

    def __init__(self, make_project, graphs):
        files = {f"graph{seed}.py": graph.source(f"j{seed}") for seed, graph in graphs.items()}
        self.project = make_project(files).generate()
        self.app = self.project.App("memory://")
        path = self.project.root / self.project.package / "generated" / "contracts.json"
        self.text = path.read_text("utf-8")
        # Each project's package has a name of its own, which two real versions would share.
        self.contracts = document.loads(self.text.replace(self.project.package, "shop"), "")

    def serializer(self, seed):
        return getattr(self.app.jobs, f"j{seed}").serializer


@pytest.fixture(scope="module")
def old(make_project):
    return Version(make_project, {seed: Graph(seed) for seed in SEEDS})


def values(version, seed):
    graph, module = Graph(seed), version.project.module(f"graph{seed}")
    return [graph.value(module) for _ in range(VALUES)]


def test_random_values_of_random_types_arrive_equal_and_of_the_same_type(old):
    for seed in SEEDS:
        serializer = old.serializer(seed)
        for value in values(old, seed):
            assert exactly(serializer.loads(serializer.dumps(value))) == exactly(value), seed


def test_what_is_written_meets_the_exported_schema(old):
    for seed in SEEDS:
        schema = json_schema("", old.contracts.jobs[f"j{seed}"].payload, old.contracts.types)
        validator = jsonschema.Draft202012Validator(schema)
        for value in values(old, seed)[:3]:
            assert validator.is_valid(json.loads(old.serializer(seed).dumps(value))), seed


def test_contracts_are_read_as_they_were_written_and_break_nothing_in_themselves(old):
    assert json.loads(document.dumps(document.loads(old.text, ""), {})) == json.loads(old.text)
    assert breaks_between(old.contracts, old.contracts) == []


def test_whenever_compat_passes_the_new_version_reads_all_that_the_old_wrote(make_project, old):
    graphs = {seed: Graph(seed) for seed in SEEDS}
    edits = {seed: graph.edit() for seed, graph in graphs.items()}
    new = Version(make_project, graphs)
    broken = {each.job for each in breaks_between(old.contracts, new.contracts)}
    passed = [seed for seed in SEEDS if f"j{seed}" not in broken]

    for seed in passed:
        retired = {name for record in graphs[seed].records for name in record.retired}
        for value in values(old, seed):
            arrived = new.serializer(seed).loads(old.serializer(seed).dumps(value))
            assert corresponds(value, arrived, retired), (seed, edits[seed], value, arrived)
    assert len(SEEDS) / 3 < len(passed) < len(SEEDS)
    assert {"add", "remove", "rename", "widen", "class"} <= {edits[seed] for seed in passed}


def identity(value):
    return type(value).__name__.rstrip("x")


def corresponds(old, new, retired):
    """Whether `new` is what `old` was, allowing for renames, retired fields and added ones."""
    if identity(old) != identity(new):
        return False
    if isinstance(old, enum.Enum):
        members = (each if isinstance(each, enum.Flag) else [each] for each in (old, new))
        before, after = ({member.name.rstrip("x") for member in each} for each in members)
        return before == after
    if fields_of(old) is not None:
        old, new = fields_of(old), fields_of(new)
    if isinstance(old, dict):
        return all(
            any(
                corresponds(key, other.rstrip("x") if type(other) is str else other, retired)
                and corresponds(item, new[other], retired)
                for other in new
            )
            or key in retired
            for key, item in old.items()
        )
    if isinstance(old, set | frozenset):
        return len(old) == len(new) and all(
            any(corresponds(a, b, retired) for b in new) for a in old
        )
    if isinstance(old, list | tuple | deque):
        return all(corresponds(a, b, retired) for a, b in zip(old, new, strict=True))
    return exactly(old) == exactly(new)

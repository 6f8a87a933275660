"""Types that come from installed libraries are taken as they are."""

import io
import json
import shutil
import sys
import uuid

import pytest

from handloom import PayloadError
from handloom_codegen.diagnostics import BuildError
from tests.serialization.support import IMPORTS, KINDS, exactly, job_source

SDK = f"sdk_{uuid.uuid4().hex[:10]}"
TYPES = ["Reply", "Later", "Page", "Params"]

SERVICES = f"""
import os, pydantic_settings, sqlmodel
from handloom import service
from {SDK} import Client as Api

@service
def api() -> Api: return Api()

@service(lifetime="singleton")
class Settings(pydantic_settings.BaseSettings):
    sample_region: str

class Note(sqlmodel.SQLModel):
    title: str = sqlmodel.Field(max_length=5)

@job
def find(id: sdk.Id) -> sdk.Id: return id

@job
class Fetch:
    def handle(self, request: sdk.Id) -> sdk.Id: return request

@job
@attrs.define
class Call:
    client: Api
    settings: Settings
    def handle(self, request: Note) -> str: return request.title + self.settings.sample_region
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / SDK).mkdir()
    shutil.copy(KINDS.with_name("sdk.py"), site / SDK / "_types.py")
    (site / SDK / "__init__.py").write_text("from ._types import *\n")
    sys.path.append(str(site))
    yield site / SDK
    sys.path.remove(str(site))


@pytest.fixture(scope="module")
def project(make_project, library):
    jobs = "".join(job_source(name.lower(), f"sdk.{name}") for name in TYPES)
    project = make_project(
        {"jobs.py": f"{IMPORTS}import {SDK} as sdk\n{SERVICES}{jobs}"}
    ).generate()
    # A patch release moves the private module, after the code was generated.
    (library / "_types.py").rename(library / "_moved.py")
    (library / "__init__.py").write_text("from ._moved import *\n")
    return project


@pytest.fixture(scope="module")
def app(project):
    return project.App("memory://")


@pytest.fixture(scope="module")
def sdk(project):
    return project.module("jobs").sdk


def test_services_are_built_from_public_paths_and_settings_from_the_environment(
    project, app, monkeypatch
):
    monkeypatch.setenv("SAMPLE_REGION", "-eu")

    assert app.handlers.call(project.module("jobs").Note(title="a")) == "a-eu"
    for stored, problem in (("{}", "is missing"), ('{"title": "too long"}', "at most 5")):
        with pytest.raises(PayloadError, match=problem):
            app.jobs.call.serializer.loads(stored)


def test_a_model_keeps_what_the_api_added_and_what_the_client_attached(app, sdk):
    value, serializer = sdk.Reply(id="a", title="b", added=[1]), app.jobs.reply.serializer
    value._request_id = "req"

    arrived = serializer.loads(serializer.dumps(value))

    assert (arrived, arrived.added, arrived._request_id) == (value, [1], "req")
    with pytest.raises(PayloadError, match=r"payload\.added should be Json"):
        serializer.dumps(sdk.Reply(id="a", title="b", added=(1,)))
    with pytest.raises(PayloadError, match=r"payload\.model_dump is not a field"):
        serializer.loads('{"id": "", "title": "", "$attached": {"model_dump": 1}}')


def test_an_extra_field_that_the_library_has_since_declared_arrives_in_that_field(app, sdk):
    arrived = app.jobs.later.serializer.loads('{"id": "a", "$extra": {"seenAt": 5, "other": 1}}')

    assert arrived == sdk.Later(id="a", seenAt=5, other=1)


def test_a_field_is_required_if_the_function_that_describes_it_says_so(app):
    with pytest.raises(PayloadError, match=r"payload\.title .*required"):
        app.jobs.reply.serializer.loads('{"id": "a"}')


def test_a_class_is_found_though_its_library_renames_its_module(project, sdk, monkeypatch):
    monkeypatch.setattr(sdk.Later, "__module__", SDK)

    assert project.module("generated.serializers").index.find(sdk.Later).type is sdk.Later


def test_a_signature_may_have_a_type_that_differs_at_run_time(app):
    assert app.handlers.find("a") == app.handlers.fetch("a") == "a"


def test_a_bare_generic_model_holds_json(app, sdk):
    value, serializer = sdk.Page(data=[{"a": 1}]), app.jobs.page.serializer

    assert serializer.loads(serializer.dumps(value)) == value


def test_stubs_protocols_and_unions_with_live_members_are_stored(app, sdk):
    stored = {
        "names": ["a"],
        "metadata": {"a": [None]},
        "colour": "red",
        "size": 2,
        "region": "east",
    }
    members = {"colour": sdk.Colour.RED, "size": sdk.Size.LARGE, "region": sdk.Region.east}
    value, serializer = stored | members, app.jobs.params.serializer

    assert json.loads(serializer.dumps(value | {"names": ("a",)})) == stored
    assert exactly(serializer.loads(json.dumps(stored))) == exactly(value)
    for key, live in (("file", io.BytesIO()), ("on_done", print)):
        with pytest.raises(PayloadError, match=rf"payload\.{key} should be"):
            serializer.dumps(value | {key: live})


def test_a_credential_in_a_library_is_silenced_from_the_users_line(make_project, library):
    project = make_project(
        {"jobs.py": f"{IMPORTS}import {SDK}\n{job_source('a', f'{SDK}.Server')}"}
    )
    with pytest.raises(BuildError, match=r"jobs\.py.*payload\.api_key.*end this line with"):
        project.generate()

    project.edit("jobs.py", "None: ...", "None: ...  # type: ignore[handloom-credential]")
    assert project.generate().App("memory://").jobs.a.serializer.dumps({"api_key": ""})

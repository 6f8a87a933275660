"""Types and names that must not be stored, each with what to do instead."""

import re
from functools import cache

from handloom_codegen.diagnostics import Code
from handloom_codegen.model.classes import abstract_methods, ancestors, class_facts, is_protocol
from handloom_codegen.model.facts import Catalog
from handloom_codegen.model.refs import Ref
from handloom_codegen.model.types import Instance
from handloom_codegen.model.values import Constant
from handloom_codegen.shapes.model import STR, Scalar, Shape, inside

FREE_FORM = "give it a precise type, or use handloom.Json for free-form data"
INJECT = "inject it into the job's constructor, or pass an id"
FETCH_SECRET = "job data is readable in every backup; inject the secret, or pass an id to fetch it"
LIKE_A_CREDENTIAL = f"is named like a credential, and {FETCH_SECRET}"
SILENCE = "; if it never holds one, end this line with # type: ignore[handloom-credential]"

_ORM_PACKAGES = {"sqlalchemy", "peewee", "tortoise", "mongoengine", "beanie", "ormar"}
_ORM_BASES = {Ref("django.db.models.base", "Model"), Ref("django.db.models", "Model")}
_LIVE_MODULES = re.compile(
    r"_?(aiohttp|aiosqlite|asyncio|asyncpg|boto3|botocore|concurrent|httpx|io|logging|loguru"
    r"|multiprocessing|psycopg2?|psycopg_pool|pymongo|queue|redis|requests|smtplib|socket|sqlite3"
    r"|ssl|structlog|subprocess|thread|threading|django\.db|django\.http|http\.client)(\.|$)"
)
_LIVE_NAMES = re.compile(r"(Client|Connection|Cursor|Engine|Lock|Logger|Pool|Session|Socket)$")
_LIVE_KEYS = {"typing.IO", "typing.TextIO", "typing.BinaryIO"}
_CREDENTIAL = re.compile(
    r"(^|_)(pass(word|wd|phrase)|secret|credentials?|(api|secret|private|access)_?key"
    r"|(access|refresh|auth|api|bearer|session)_?token)s?$"
)


@cache
def _is_credential(name: str) -> bool:
    return _CREDENTIAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()) is not None


def may_be_credential(name: str, shape: Shape) -> bool:
    """Whether a field or a key of job data holds text under a name such as `password`."""
    return _is_credential(name) and any(x in (STR, Scalar("bytes")) for x in inside(shape))


def forbidden(catalog: Catalog, instance: Instance) -> tuple[Code, str] | None:
    """Why a class cannot be stored even if it is made of fields."""
    bases = [base.ref for base in ancestors(catalog, instance)]
    packages = {base.package for base in bases}
    if any(map(_is_secret, bases)):
        return Code.SECRET, f"is the secret type {instance}, and {FETCH_SECRET}"
    if "sqlmodel" in packages:
        facts = class_facts(catalog, instance.ref)
        table = dict(facts.keywords).get("table") if facts else None
        is_row = table not in (None, Constant(False))
    else:
        is_mapped = bool(packages & _ORM_PACKAGES) or not _ORM_BASES.isdisjoint(bases)
        is_row = is_mapped and instance.ref.package not in _ORM_PACKAGES
    if is_row:
        return Code.LIVE_OBJECT, (
            f"is the ORM instance {instance}, which will be out of date when the job runs; "
            "pass an id and load it in the job"
        )
    if any(base.module.startswith("pydantic.v1") for base in bases):
        return Code.UNSTORABLE, f"is {instance}, a class of pydantic 1; move it to pydantic 2"
    if is_protocol(catalog, instance.ref):
        return Code.UNSTORABLE, f"is the protocol {instance}, which names no class; {INJECT}"
    if abstract_methods(catalog, instance.ref):
        return Code.UNSTORABLE, (
            f"is the abstract class {instance}; declare a union of its concrete classes, {INJECT}"
        )
    return None


def _is_secret(ref: Ref) -> bool:
    return ref.package in ("pydantic", "starlette") and ref.name.startswith("Secret")


def unsupported(catalog: Catalog, instance: Instance) -> tuple[Code, str]:
    """Why a class that is neither a record nor a known type cannot be stored."""
    if instance.ref.key == "collections.defaultdict":
        return Code.UNSTORABLE, (
            "is a defaultdict, whose factory is code and cannot be stored; declare a dict, and "
            "pass dict(value)"
        )
    if instance.ref.key in ("builtins.type", "collections.abc.Callable"):
        return Code.UNSTORABLE, f"is {instance}, and code cannot be stored; {INJECT}"
    for base in ancestors(catalog, instance):
        ref = base.ref
        if _LIVE_MODULES.match(ref.module) or _LIVE_NAMES.search(ref.name) or ref.key in _LIVE_KEYS:
            return Code.LIVE_OBJECT, f"is {instance}, a live object of this process; {INJECT}"
        if ref.package in _ORM_PACKAGES:
            return Code.LIVE_OBJECT, f"is {instance}, a live object of an ORM; {INJECT}"
    return Code.UNSTORABLE, (
        f"is {instance}, which Handloom cannot store; use a dataclass or an attrs class, register "
        f"hooks for it on handloom.converter, {INJECT}"
    )

"""The contracts that a project had at a git revision."""

import tomllib
from pathlib import PurePosixPath

from handloom._util.project import Project
from handloom_codegen.contracts import document
from handloom_codegen.contracts.document import ContractsError
from handloom_codegen.contracts.model import Contracts
from handloom_codegen.git import NOT_INSTALLED, is_ignored, run_git


class UnknownRevisionError(ContractsError):
    """git does not know the revision."""


def contracts_at(project: Project, revision: str) -> Contracts | None:
    """Return None if the project had generated nothing yet."""
    found = run_git(
        project.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}"
    )
    if found.returncode == NOT_INSTALLED:
        raise ContractsError("comparing with a revision needs git, which is not installed")
    if found.returncode:
        reason = found.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UnknownRevisionError(
            f"git cannot find {revision!r} ({reason}); in a shallow clone, fetch it first"
        )
    tree = found.stdout.decode().strip()
    settings = run_git(project.root, "cat-file", "blob", f"{tree}:./pyproject.toml")
    try:
        table = tomllib.loads(settings.stdout.decode("utf-8-sig")).get("tool", {}).get("handloom")
    except ValueError as error:
        raise ContractsError(f"cannot read pyproject.toml at {revision}: {error}") from None
    if table is None:
        return None
    # The output may have moved since.
    path = PurePosixPath(table.get("output", Project(project.root).output), document.FILE_NAME)
    recorded = run_git(project.root, "cat-file", "blob", f"{tree}:./{path}")
    if not recorded.returncode:
        return document.loads(recorded.stdout, f"{path} at {revision}")
    if is_ignored(project.root, path):
        raise ContractsError(f"git ignores {path}, so no revision has it; commit it")
    return None

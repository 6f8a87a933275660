"""The contracts that a project had at a git revision."""

import subprocess
import tomllib
from pathlib import Path, PurePosixPath

from handloom._util.project import Project
from handloom_codegen.contracts import document
from handloom_codegen.contracts.document import ContractsError
from handloom_codegen.contracts.model import Contracts


class UnknownRevisionError(ContractsError):
    """git does not know the revision."""


def contracts_at(project: Project, revision: str) -> Contracts | None:
    """Return None if the project had generated nothing yet."""
    found = _git(project.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    if found.returncode:
        reason = found.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise UnknownRevisionError(
            f"git cannot find {revision!r} ({reason}); in a shallow clone, fetch it first"
        )
    tree = found.stdout.decode().strip()
    settings = _git(project.root, "cat-file", "blob", f"{tree}:./pyproject.toml")
    try:
        table = tomllib.loads(settings.stdout.decode("utf-8-sig")).get("tool", {}).get("handloom")
    except ValueError as error:
        raise ContractsError(f"cannot read pyproject.toml at {revision}: {error}") from None
    if table is None:
        return None
    # The output may have moved since.
    path = PurePosixPath(table.get("output", Project(project.root).output), document.FILE_NAME)
    recorded = _git(project.root, "cat-file", "blob", f"{tree}:./{path}")
    if not recorded.returncode:
        return document.loads(recorded.stdout, f"{path} at {revision}")
    if not _git(project.root, "check-ignore", "--", str(path)).returncode:
        raise ContractsError(f"git ignores {path}, so no revision has it; commit it")
    return None


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise ContractsError(
            "comparing with a revision needs git, which is not installed"
        ) from None

"""Questions for Git, which a project may do without."""

import subprocess
from pathlib import Path, PurePath

NOT_INSTALLED = 127
"""The exit status that stands for a machine without Git, as it does in a shell."""


def run_git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", *arguments]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True)
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, NOT_INSTALLED, b"", b"")


def is_ignored(folder: Path, path: PurePath) -> bool:
    return not run_git(folder, "check-ignore", "--quiet", "--", str(path)).returncode

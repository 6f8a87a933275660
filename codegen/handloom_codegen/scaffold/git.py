"""Tell Git about the output and the default store."""

import re
from pathlib import Path

from handloom._util.project import Project
from handloom_codegen.git import is_ignored


def mark_as_generated(project: Project) -> str | None:
    """Add the attribute by which GitHub and GitLab fold a file away in a review."""
    if not project.output_dir.is_relative_to(project.root):
        return None
    folder = project.output_dir.relative_to(project.root).as_posix()
    pattern = re.sub(r"[\s*?\[\\]", "?", folder)  # A pattern ends at a space, but `?` matches one.
    line = f"{pattern}/** linguist-generated=true gitlab-generated"
    is_new = _add_line(project.root / ".gitattributes", line.encode())
    return "Marked the output as generated in .gitattributes." if is_new else None


def ignore_default_store(project: Project) -> str | None:
    """Keep `git add .` from committing the default store, with every job's payload in it."""
    is_new = _add_line(project.root / ".gitignore", b"handloom.db*")
    return "Added the default store, handloom.db, to .gitignore." if is_new else None


def _add_line(path: Path, line: bytes) -> bool:
    """Append a line with the file's own line ending, and return whether the file lacked it."""
    old = path.read_bytes() if path.exists() else b""
    if line in old.splitlines():
        return False
    end = b"\r\n" if b"\r\n" in old else b"\n"
    with path.open("ab") as file:
        file.write((end if old and not old.endswith(b"\n") else b"") + line + end)
    return True


def check_not_ignored(project: Project) -> str | None:
    advice = f"Git ignores {project.output}, so commits and wheels would miss it; mend .gitignore."
    return advice if is_ignored(project.root, project.output_dir / "__init__.py") else None

"""Work out a project's settings from its folders."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from handloom._util.project import Project, read_pyproject
from handloom.errors import ConfigError
from handloom_codegen.dotted import module_at
from handloom_codegen.output import Output
from handloom_codegen.read.screen import screen

_PROJECT_FILES = ("pyproject.toml", "setup.py", "manage.py", "requirements.txt")
_TOPS = (*_PROJECT_FILES, ".git")
_NOT_APPLICATIONS = re.compile(
    "tests?|testing|docs?|examples?|scripts?|tools|benchmarks?|build|dist|v?env"
    "|migrations|alembic|node_modules|generated|__pycache__"
)


def find_root(start: Path) -> Path:
    """The nearest folder that is the top of a project, or else `start`."""
    start = start.resolve()
    tops = (f for f in (start, *start.parents) if any((f / name).exists() for name in _TOPS))
    return next(tops, start)


def detect_layout(root: Path, names: Sequence[str], output: str | None) -> Project:
    """Scan the named packages, or all that are found, and generate inside the first."""
    defaults = Project(root)
    found = [_locate(defaults, name) for name in names] or _detect(defaults)
    home = found[0][1]
    # A lone module has no inside, so the output goes beside it.
    folder = (home if home.is_dir() else home.parent) / "generated"
    roots = [import_root.relative_to(root).as_posix() for import_root, _ in found]
    project = defaults._replace(
        packages=tuple(module_at(path.relative_to(top)) for top, path in found),
        roots=defaults.roots if set(roots) <= set(defaults.roots) else tuple(dict.fromkeys(roots)),
        output=output or folder.relative_to(root).as_posix(),
    )
    taken = project.output_dir / "__init__.py"
    if taken.exists() and taken.name not in Output(project.output_dir).files:
        raise ConfigError(f"{project.output} is already a package; name another with --output")
    return project


def _locate(project: Project, name: str) -> tuple[Path, Path]:
    """The import root and the path of a package that is given by name or by path."""
    for import_root in project.import_roots if "/" not in name else ():
        path = import_root.joinpath(*name.split("."))
        for each in (path, path.parent / f"{path.name}.py"):
            if each.is_dir() or (each.is_file() and each.suffix == ".py"):
                return import_root, each
    path = Path(name).resolve()
    if path.exists() and path.stem.isidentifier() and project.root in path.parents:
        return next(up for up in path.parents if not (up / "__init__.py").exists()), path
    raise ConfigError(f"there is no package {name!r} in {project.root} or its src folder")


def _detect(project: Project) -> list[tuple[Path, Path]]:
    own_name = _distribution_name(project.root)
    inner = _inner_projects(project)
    for import_root in project.import_roots:
        folders = [
            path
            for path in sorted(import_root.glob("*/"))
            if path.name.isidentifier()
            and (path.name == own_name or not _NOT_APPLICATIONS.fullmatch(path.name))
            and not (path / "pyvenv.cfg").exists()
            and not any(each.is_relative_to(path) for each in inner)
            and any(path.rglob("*.py"))
        ]
        regular = [p for p in folders if (p / "__init__.py").exists() or p.name == own_name]
        module = import_root / f"{own_name}.py"
        packages = regular or ([module] if module.is_file() else folders)
        if not packages or (inner and not regular):
            continue
        # A folder such as `apps` needs no __init__.py of its own to hold the project's packages.
        holders = [path for path in folders if any(path.glob("*/__init__.py"))]
        homes = (
            [path for path in packages if path.name == own_name]
            or [path for path in packages if any(path.glob("[aw]sgi.py"))]  # Django's own
            or packages
        )
        every = dict.fromkeys([*homes, *packages, *holders])
        if len(homes) > 1:
            options = " ".join(f"--package {path.name}" for path in every)
            raise ConfigError(
                "found several packages; list those to scan, with the one that is to hold the "
                f"output first: handloom init {options}"
            )
        return [each for path in every for each in _as_imported(import_root, path, own_name)]
    if inner:
        places = " or ".join(f"{path.relative_to(project.root).as_posix()}/" for path in inner)
        raise ConfigError(f"this folder holds projects, and is not one; run this in {places}")
    raise ConfigError(
        f"found no package in {project.root} or its src folder; "
        "create one, or name it with --package"
    )


def _inner_projects(project: Project) -> list[Path]:
    """The folders of a monorepo that are Python projects themselves, two levels down at most."""
    found: list[Path] = []
    for path in (*sorted(project.root.glob("*/")), *sorted(project.root.glob("*/*/"))):
        parts = path.relative_to(project.root).parts
        is_passed_over = (
            any(part[0] == "." or _NOT_APPLICATIONS.fullmatch(part) for part in parts)
            or path.parent in found
            or path in project.import_roots
            or any((each / "__init__.py").exists() for each in (path, path.parent))
        )
        is_project = not is_passed_over and any((path / x).is_file() for x in _PROJECT_FILES)
        if is_project and any(path.rglob("*.py")):
            found.append(path)
    return found


def _as_imported(import_root: Path, package: Path, own_name: str) -> list[tuple[Path, Path]]:
    """What to scan of a folder, each with its import root."""
    if (package / "__init__.py").exists() or package.is_file():
        return [(import_root, package)]
    apps = sorted(path.parent for path in package.glob("*/__init__.py"))
    imported = {
        origin.module.partition(".")[0]
        for path in package.rglob("*.py")
        for origins in screen(path.read_text("utf-8-sig", "replace")).imports.values()
        for origin in origins
    }
    names = {app.name for app in apps} - sys.stdlib_module_names
    # Some projects put the folder on sys.path, and import its apps by their own names.
    if package.name not in imported and imported & names:
        return [(package, app) for app in apps]
    may_be_shared = import_root.name == "src" or own_name.startswith(f"{package.name}_")
    return [(import_root, _own_part(package) if may_be_shared else package)]


def _own_part(package: Path) -> Path:
    """Step into a namespace such as `acme`, which distributions share, if it holds one package."""
    inside = [
        path for path in package.glob("*") if path.name[0] not in "._" or path.suffix == ".py"
    ]
    return _own_part(inside[0]) if len(inside) == 1 and inside[0].is_dir() else package


def _distribution_name(root: Path) -> str:
    path = root / "pyproject.toml"
    settings = read_pyproject(path) if path.exists() else {}
    table = settings.get("project") or settings.get("tool", {}).get("poetry", {})
    return re.sub(r"[-_.]+", "_", str(table.get("name", root.name))).lower()

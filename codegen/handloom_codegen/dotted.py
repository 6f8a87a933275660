"""The dotted names of modules."""

from pathlib import PurePath


def is_within(name: str, *packages: str) -> bool:
    """Whether a name is one of these packages, or lies below one."""
    return any(name == each or name.startswith(f"{each}.") for each in packages)


def module_at(path: PurePath) -> str:
    """The name of the module or package at a path below an import root."""
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


def absolute(name: str, importer: str, *, is_package: bool) -> str:
    """Spell out a module name that may be relative. One that climbs too far stays as it is."""
    rest = name.lstrip(".")
    levels = len(name) - len(rest)
    package = importer.split(".") if is_package else importer.split(".")[:-1]
    if not 0 < levels <= len(package):
        return name
    return ".".join(filter(None, [*package[: len(package) - levels + 1], rest]))


def sibling(module: str, name: str) -> str:
    """The full name of what lies beside a module, in the same package."""
    return ".".join([*module.split(".")[:-1], name])

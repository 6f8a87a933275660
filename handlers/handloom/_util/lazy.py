"""Packages that import a name's module only when the name is asked for."""

import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any


def export_lazily(package: str, modules: Mapping[str, str]) -> None:
    """Give a package the names of its submodules, which `modules` lists between spaces."""
    namespace = vars(sys.modules[package])
    module_of = {name: module for module, names in modules.items() for name in names.split()}

    def __getattr__(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(import_module(f"{package}.{module_of[name]}"), name)
        return namespace[name]

    namespace.setdefault("__all__", sorted(module_of))
    namespace.update(__getattr__=__getattr__, __dir__=lambda: sorted({*namespace, *module_of}))

"""Handloom's mypy plugin: `plugins = ["handloom_mypy"]`."""

from mypy.plugin import Plugin

from handloom_mypy.codes import ERROR_CODES
from handloom_mypy.entry import HandloomPlugin, ProbingPlugin
from handloom_mypy.internals import HAS_MODULE_HOOK

__all__ = ["ERROR_CODES", "plugin"]


def plugin(version: str) -> type[Plugin]:
    return HandloomPlugin if HAS_MODULE_HOOK else ProbingPlugin

"""Handloom's mypy plugin: `plugins = ["handloom_mypy"]`."""

from mypy.plugin import Plugin

from handloom_mypy.codes import ERROR_CODES
from handloom_mypy.entry import HandloomPlugin

__all__ = ["ERROR_CODES", "plugin"]


def plugin(version: str) -> type[Plugin]:
    return HandloomPlugin

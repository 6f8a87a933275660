"""Signatures that name each option, where the source has `**options: Unpack[...]`."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def shows_options(options: type) -> Callable[[Function], Function]:
    """Make `help()` and `inspect.signature` list the keys of the TypedDict `options`."""

    def decorate(function: Function) -> Function:
        written = signature(function)
        *named, _options = written.parameters.values()
        for name, annotation in options.__annotations__.items():
            text = getattr(annotation, "__forward_arg__", annotation)
            named.append(Parameter(name, Parameter.KEYWORD_ONLY, default=..., annotation=text))
        target: Any = function
        target.__signature__ = written.replace(parameters=named)
        return function

    return decorate

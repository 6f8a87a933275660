"""Makes `**options: Unpack[...]` act at run time as the keywords that it stands for."""

from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from typing import Any, TypeVar

from handloom._util.suggestions import did_you_mean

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


def check_options(given: Iterable[str], options: Any) -> None:
    """Refuse a keyword that is no key of the TypedDict `options`."""
    known = options.__optional_keys__
    for name in given:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}{did_you_mean(name, known)}")

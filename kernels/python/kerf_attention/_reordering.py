"""Functions that take another's arguments in another order, given as the words of a string."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def by_name(order: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Adds to kwargs the arguments that were given by position, whose names are the words of `order`."""
    names = order.split() if args else []
    if len(args) > len(names):
        raise TypeError(f"the arguments after {names[-1]} must be given by name")
    for name, value in zip(names, args, strict=False):
        if name in kwargs:
            raise TypeError(f"{name} is given twice, by position and by name")
        kwargs[name] = value
    return kwargs


def shows(model: Callable[..., Any], order: str, keywords: str = "", **defaults: Any) -> Callable[[Function], Function]:
    """Replaces *args and **kwargs in a function's signature, from which libraries learn what they may pass."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        known = {name: parameter.default for name, parameter in inspect.signature(model).parameters.items()} | defaults
        parameters = [named for named in signature.parameters.values() if named.kind is Parameter.POSITIONAL_OR_KEYWORD]
        for kind, names in ((Parameter.POSITIONAL_OR_KEYWORD, order), (Parameter.KEYWORD_ONLY, keywords)):
            parameters += [Parameter(name, kind, default=known.get(name)) for name in names.split()]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate

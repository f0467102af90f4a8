"""Keep the former spelling of a public name working."""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def former_keywords(**new_names: str) -> Callable[[F], F]:
    """Let a function take keyword arguments by their former names, given as `former="new"`.

    The former name wins over the new one, because `dataclasses.replace` passes every field by
    its new name beside the changes that it was given.
    """

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            for former in new_names.keys() & keywords.keys():
                keywords[new_names[former]] = keywords.pop(former)
            return function(*arguments, **keywords)

        vars(call)["new_names"] = new_names
        return cast(F, call)

    return decorate


def former_fields(**new_names: str) -> Callable[[type[T]], type[T]]:
    """The same for a dataclass, whose fields can also be read by their former names."""

    def decorate(kind: Any) -> Any:
        kind.__init__ = former_keywords(**new_names)(kind.__init__)
        for former, new in new_names.items():
            setattr(kind, former, property(attrgetter(new)))
        return kind

    return decorate


def link_methods(kind: type, former: str, new: str) -> None:
    """Give a class the nearest override of a renamed method under both of its names."""
    nearest = next(vars(base) for base in kind.__mro__ if {former, new} & vars(base).keys())
    for missing, written in ((former, new), (new, former)):
        if missing not in nearest:
            setattr(kind, missing, nearest[written])

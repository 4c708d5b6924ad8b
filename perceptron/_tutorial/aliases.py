"""Keyword aliases for the parameters that the two tutorials name differently."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Result = TypeVar("Result")


class _Missing:
    """The type of the sentinel for an argument that was not passed."""

    def __repr__(self) -> str:
        return "<required>"


MISSING = _Missing()


def add_keyword_aliases(
    **aliases: str,
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Return a decorator that accepts aliases, given as `alias="parameter_name"`."""

    def decorate_method(method: Callable[..., Result]) -> Callable[..., Result]:
        @wraps(method)
        def call_with_aliases(*args: Any, **kwargs: Any) -> Result:
            if not kwargs:
                return method(*args)
            for alias in aliases.keys() & kwargs.keys():
                if (parameter_name := aliases[alias]) in kwargs:
                    raise TypeError(
                        f"{method.__name__}() got both argument {parameter_name!r} "
                        f"and its alias {alias!r}."
                    )
                kwargs[parameter_name] = kwargs.pop(alias)
            return method(*args, **kwargs)

        return call_with_aliases

    return decorate_method

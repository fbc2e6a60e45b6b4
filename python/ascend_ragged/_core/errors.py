"""Errors that the clauses written for another library's errors catch too."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result")


class IndexOutOfRangeError(IndexError, RuntimeError):
    """torch raises either of these for a bad index, depending on the operator."""


class DropInError(IndexError, RuntimeError, TypeError, ValueError):
    """A drop-in's refusal. Its peer raises one of these, whichever its failing step does."""


def with_peers_errors(function: Callable[P, Result]) -> Callable[P, Result]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except (IndexError, TypeError, ValueError) as error:
            raise DropInError(*error.args).with_traceback(error.__traceback__) from None

    return call

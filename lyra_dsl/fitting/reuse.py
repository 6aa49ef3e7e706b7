"""Does the work on columns that scenarios share once for them all. Those columns are known by being read-only.

Scenarios that differ only in an effect have the same design matrix, and the same model of the treatment.
"""

import dataclasses
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numpy as np

Result = TypeVar("Result")
_KEPT = ContextVar[dict[Hashable, tuple[Any, object]] | None]("kept", default=None)
_OWN = object()


@contextmanager
def reusing() -> Iterator[None]:
    """Results are kept until it ends."""
    token = _KEPT.set({})
    try:
        yield
    finally:
        _KEPT.reset(token)


def reused(function: Callable[..., Result], *arguments: object) -> Result:
    """The function's result, which may be another caller's too. An array that is kept counts as shared in its turn."""
    kept = _KEPT.get()
    if kept is None or _OWN in (key := (function, *_identity(arguments))):
        return function(*arguments)
    if key not in kept:
        kept[key] = (result := function(*arguments)), arguments  # which keep their addresses from others
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
    return cast(Result, kept[key][0])


def _identity(value: Any) -> Iterator[Hashable]:
    """A shared array is known by where it lies."""
    if isinstance(value, np.ndarray):
        place = value.tobytes() if value.ndim == 0 else _OWN if value.flags.writeable else value.ctypes.data
        yield from (place, value.shape, value.strides, value.dtype.str)
    elif isinstance(value, list | tuple):
        yield len(value)
        for each in value:
            yield from _identity(each)
    elif dataclasses.is_dataclass(value):
        yield from _identity([getattr(value, field.name) for field in dataclasses.fields(value)])
    else:
        yield value

"""Checks on what callers pass to a world."""

import math
import secrets
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from lyra_dsl.diagnostics import WorldError

MOST_ROWS = 10**12

Request = tuple[tuple[str, ...] | None, tuple[tuple[str, Any], ...], tuple[str, ...]]
"""The `rows`, `do` and `include` of a sample, in a form that can key a cache."""


def size(n: object) -> int:
    if not _is_whole(n) or not 1 <= (whole := int(n)) <= MOST_ROWS:  # type: ignore[call-overload]
        raise WorldError(f"n must be a whole number from 1 to {MOST_ROWS:,}, not {n!r}")
    return int(whole)


def seed(given: Any) -> int:
    """A fresh one where none is given."""
    if given is None:
        return secrets.randbits(48)
    if isinstance(given, bool) or not isinstance(given, Integral) or given < 0:
        raise WorldError(f"the seed must be a whole number, at least 0, not {given!r}")
    return int(given)


def precision(given: Any) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 < float(given) < math.inf:
        raise WorldError(f"the precision is a standard error, and must be a number above 0, not {given!r}")
    return float(given)


def method(given: Any) -> Any:
    if given is not None and given != "monte_carlo":
        hint = "leave it out to get the best method that applies"
        raise WorldError(f"the only method that can be asked for is monte_carlo, not {given!r}", hint=hint)
    return given


def request(rows: Any, do: Any, include: Any) -> Request:
    if do is not None and not isinstance(do, Mapping):
        raise WorldError(f'`do` must map variables to values, as in {{"treat": 1}}, not be {do!r}')
    settings = tuple((name, _setting(name, value)) for name, value in (do or {}).items())
    return (
        None if rows is None else _texts("rows", rows),
        settings,
        () if include is None else _texts("include", include),
    )


def plain(value: Any) -> Any:
    """A param's value without NumPy's or pandas' types."""
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _is_whole(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0


def _setting(name: object, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(name, str) or not (
        isinstance(value, str | int) or (isinstance(value, float) and value - value == 0)
    ):
        raise WorldError(
            f"`do` sets a variable to a finite number or to an expression in text, not {name!r} to {value!r}"
        )
    return int(value) if isinstance(value, bool) else value


def _texts(option: str, given: Any) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise WorldError(f"`{option}` must be text or a list of texts, not {given!r}")
    return tuple(dict.fromkeys(texts))

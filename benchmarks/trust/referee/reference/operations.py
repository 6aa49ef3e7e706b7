"""Operators and built-in functions, in floats, as a plain loop would work them out."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from scipy import special

from benchmarks.trust.referee.reference.noise import Value

_ROUNDING = 1e-12


def select(index: Value, items: Sequence[Value]) -> Value:
    found: Value = np.float64(np.nan)
    for place, item in enumerate(items):
        found = np.where(index == place, item, found)
    return found


OPERATIONS: dict[str, Callable[..., Value]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.mod,
    "^": np.power,
    "neg": np.negative,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "between": lambda low, x, high: (low < x) & (x <= high),
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "index": lambda index, *items: select(index, items),
    "min": lambda *args: reduce(np.minimum, args),
    "max": lambda *args: reduce(np.maximum, args),
    "clip": np.clip,
    "abs": np.abs,
    "sign": np.sign,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "Phi": special.ndtr,
}


def nearly_tied(first: Value, second: Value) -> bool:
    """Whether in some outcome only rounding sets the two apart, so that exact arithmetic may order them otherwise."""
    gap = np.abs(first - second)
    return bool(np.any((gap > 0) & (gap < _ROUNDING)))


def turns_on_rounding(name: str, args: Sequence[Value]) -> bool:
    match name:
        case "==" | "!=" | "<" | "<=" | ">" | ">=":
            return nearly_tied(*args)
        case "between":
            return nearly_tied(args[0], args[1]) or nearly_tied(args[1], args[2])
        case "sign":
            return nearly_tied(args[0], 0)
        case "floor" | "ceil":
            return nearly_tied(args[0], np.rint(args[0]))
        case "round":
            return nearly_tied(args[0], np.floor(args[0]) + 0.5)
        case "%":
            return nearly_tied(args[0], args[1] * np.rint(args[0] / args[1]))
    return False

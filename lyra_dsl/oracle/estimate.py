"""What the oracle answers with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Method = Literal["exact", "quadrature", "monte_carlo"]
METHODS: tuple[Method, ...] = ("exact", "quadrature", "monte_carlo")

Progress = Callable[[int, int], None]
"""Called with the work done and the work planned."""


def weakest(methods: Iterable[Method]) -> Method:
    return max(methods, key=METHODS.index, default="exact")


@dataclass(frozen=True)
class Estimate:
    """A truth. `error` is 0 if exact, a bound for quadrature, and the standard error for Monte Carlo."""

    value: float
    error: float
    method: Method
    notes: tuple[str, ...] = ()  # what every reader must know, such as that the value depends on n
    steps: tuple[str, ...] = field(default=(), repr=False)  # the derivation
    write_formula: Callable[[], str | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def formula(self) -> str | None:
        """The closed form in the world's params. It is written on demand, since sympy is slow to import."""
        return self.write_formula() if self.write_formula else None

    def __float__(self) -> float:
        return self.value

    def __reduce__(self) -> tuple[object, ...]:
        fields = (self.value, self.error, self.method, self.notes, self.steps)
        return Estimate, fields, {"formula": self.formula}


@dataclass(frozen=True)
class Curve:
    """A truth function at some points."""

    values: NDArray[np.float64]
    errors: NDArray[np.float64]
    method: Method
    notes: tuple[str, ...] = ()
    steps: tuple[str, ...] = field(default=(), repr=False)

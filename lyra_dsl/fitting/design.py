"""What a model is fitted to, and what every kind of solver gives back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lyra_dsl.fitting.linear_algebra import (
    REDUNDANT,
    SymmetricInverse,
    combination,
    cross_products,
    diagonal,
    empty_columns,
    inner,
    layout,
    totals,
)
from lyra_dsl.fitting.reuse import reused
from lyra_dsl.runtime.ragged.rows import Array


@dataclass(frozen=True)
class Observations:
    """Finite values that broadcast to `shape`, which is (replications, rows). A row of weight 0 plays no part.

    `intercept` is the place of the design's column of ones, which the instruments then have in the same place.
    """

    shape: tuple[int, int]
    responses: Sequence[Array]
    design: Sequence[Array]
    intercept: int | None = None
    weights: Array | None = None
    offset: Array | None = None
    instruments: Sequence[Array] | None = None
    is_boolean: bool = False  # whether the response is known to be 0 or 1

    def full(self, values: Array) -> Array:
        return np.ascontiguousarray(values if np.shape(values) == self.shape else np.broadcast_to(values, self.shape))

    def less_offset(self) -> Array:
        """The response of a linear model."""
        return self.full(self.responses[0] if self.offset is None else self.responses[0] - self.offset)

    @cached_property
    def total_weight(self) -> Array:
        return np.full(self.shape[0], float(self.shape[1])) if self.weights is None else totals(self.weights)

    @cached_property
    def counts(self) -> Array:
        """Of the rows that play a part."""
        return self.total_weight if self.weights is None else np.count_nonzero(self.weights, axis=1)


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


class DesignMatrix:
    """A matrix whose columns are centred where an intercept makes up for it, so that a large mean costs no digits.

    Solvers work with the coefficients of these centred `columns`. The redundant ones are zeroed.
    """

    def __init__(self, columns: Sequence[Array], data: Observations, is_centred: bool = False) -> None:
        count, rows = data.shape
        self._intercept = data.intercept
        self.columns, self._means = (
            empty_columns(count, len(columns), rows),
            np.zeros((count, len(columns)), order=layout(len(columns))),
        )
        for j, column in enumerate(columns):
            if j == data.intercept or not (is_centred or data.intercept is not None):
                self.columns[:, j] = column
                continue
            column = data.full(column)
            self._means[:, j] = means = totals(column, data.weights) / data.total_weight
            np.subtract(column, means[:, None], out=self.columns[:, j])
        self.gram = cross_products(self.columns, data.weights, data.intercept)
        # What centring leaves of a constant is rounding error.
        self.scales = diagonal(self.gram) + REDUNDANT * self._means**2 * data.total_weight[:, None]
        self.inverse = SymmetricInverse(self.gram, self.scales)
        self.redundant = self.inverse.redundant
        if self.redundant.any():
            self.columns[self.redundant] = 0
        self._last: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, columns: Sequence[Array], data: Observations, is_centred: bool = False) -> "DesignMatrix":
        """It may be other fits' too."""
        return reused(cls, columns, Observations(data.shape, (), (), data.intercept, data.weights), is_centred)

    def along(self, multipliers: Array) -> Array:
        """Their `combination` of the columns. Fits by least squares that share a design mostly ask for the same."""
        if self._last is None or not np.array_equal(multipliers, self._last[0]):
            self._last = multipliers, combination(multipliers, self.columns)
        return self._last[1]

    def uncentred(self, coefficients: Array) -> Array:
        """The coefficients of the columns as they were given. Any beyond the design's are left as they are."""
        return self._shifted(coefficients, -self._means)

    def centred(self, coefficients: Array) -> Array:
        return self._shifted(coefficients, self._means)

    def _shifted(self, coefficients: Array, means: Array) -> Array:
        if self._intercept is None:
            return coefficients
        found = coefficients.copy("K")
        found[:, self._intercept] += inner(coefficients[:, : means.shape[1]], means)
        return found

    def centred_gradient(self, gradient: Array) -> Array:
        """A gradient in the original coefficients, as one in those of the centred columns."""
        if self._intercept is None:
            return gradient
        found = gradient.copy()
        found[:, : self._means.shape[1]] -= gradient[:, self._intercept, None] * self._means
        return found


class Sensitivities(NamedTuple):
    """The derivatives of a function of the coefficients in each row's data, for each unit of that row's weight.

    That in instrument j is `multipliers[:, j]` times `residuals`. That in the design's column j is the coefficient
    times `predictor`, which is also that in the offset.
    """

    multipliers: Array
    residuals: Array
    predictor: Array
    responses: Sequence[Array]


class ModelSolution(ABC):
    """A fitted model. Its methods take the `gradient` of some function in the coefficients, and describe that function.

    `redundant` marks the columns that were left out, with the coefficient 0. `failures` has, for each cause, the
    replications that it struck. Their numbers are junk.
    """

    coefficients: Array
    redundant: Array
    failures: dict[str, Array]

    @abstractmethod
    def influence(self, gradient: Array) -> Array:
        """The derivative in each row's weight."""

    @abstractmethod
    def sensitivities(self, gradient: Array) -> Sensitivities: ...

    @abstractmethod
    def classical_variance(self, gradient: Array) -> Array:
        """The variance if the model is right, and its weights and columns are known."""

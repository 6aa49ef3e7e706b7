"""Weighted least squares, and its form with as many instruments as columns, from the normal equations."""

import numpy as np

from lyra_dsl.fitting.design import DesignMatrix, ModelSolution, Observations, Sensitivities, weighted
from lyra_dsl.fitting.linear_algebra import (
    SymmetricInverse,
    combination,
    cross_products,
    quadratic_form,
    times,
    transform,
)
from lyra_dsl.runtime.ragged.rows import Array

IRRELEVANT = "the instruments are redundant, or don't move the columns that they stand for"
# The normal equations lose as many digits as a variance inflation factor has. Iterative refinement wins them back.
_MOST_INFLATION, _REFINEMENTS = 1e6, 4
_ROUNDING = 1e-14  # of the response's mean


class LeastSquares(ModelSolution):
    """Solves Z'W(y - offset - Xb) = 0, where Z is X unless there are instruments."""

    def __init__(self, data: Observations) -> None:
        self._data = data
        self._x = x = DesignMatrix.of(data.design, data)
        self._z = z = x if data.instruments is None else DesignMatrix.of(data.instruments, data)
        self.redundant, self.failures = x.redundant, {}
        # The inverse of Z'WX is the product of `_inverse` and, with instruments, `_projection`.
        self._inverse, self._projection = x.inverse, None
        if z is not x:
            weights = None if data.weights is None else data.weights[:, None]
            factor = np.ascontiguousarray(z.inverse.factor)
            explained = weighted(x.columns, weights) @ z.columns.mT @ factor.mT
            self._inverse = SymmetricInverse(cross_products(explained, None), x.scales)
            self._projection = explained @ factor
            are_too_few = z.redundant.sum(axis=1) > x.redundant.sum(axis=1)  # which rounding may hide from the inverse
            self.failures[IRRELEVANT] = are_too_few | (self._inverse.redundant != x.redundant).any(axis=1)
        y = data.less_offset()
        centred, variances = self._solved(y), self._inverse.diagonal
        is_ill_conditioned = (variances * x.scales > _MOST_INFLATION).any(axis=1, keepdims=True)
        for _ in range(_REFINEMENTS if is_ill_conditioned.any() else 0):
            centred += np.where(is_ill_conditioned, self._solved(y - combination(centred, x.columns)), 0)
        predicted = combination(centred, x.columns)
        self._residuals = np.subtract(y, predicted, out=predicted)
        if data.intercept is not None:
            # In a perfect fit, as to a constant, the standard errors would call rounding error significant.
            rounding = (_ROUNDING * centred[:, data.intercept]) ** 2 * data.total_weight
            if (is_tiny := centred**2 < rounding[:, None] * variances).any():
                centred[is_tiny & (self._residual_squares() < rounding)[:, None]] = 0
        self.coefficients = x.uncentred(centred)

    def _residual_squares(self) -> Array:
        return np.asarray(np.vecdot(weighted(self._residuals, self._data.weights), self._residuals))

    def _solved(self, response: Array) -> Array:
        moments = times(self._z.columns, weighted(response, self._data.weights))
        return self._inverse.times(moments if self._projection is None else transform(self._projection, moments))

    def influence(self, gradient: Array) -> Array:
        return np.asarray(self._z.along(self._multipliers(gradient)) * self._residuals)

    def sensitivities(self, gradient: Array) -> Sensitivities:
        multipliers = self._multipliers(gradient)
        leverage = self._z.along(multipliers)
        return Sensitivities(self._z.uncentred(multipliers), self._residuals, -leverage, [leverage])

    def classical_variance(self, gradient: Array) -> Array:
        data, multipliers = self._data, self._multipliers(gradient)
        dispersion = self._residual_squares() / (data.counts - np.count_nonzero(~self.redundant, axis=1))
        return np.asarray(dispersion * quadratic_form(multipliers, self._z.gram))

    def _multipliers(self, gradient: Array) -> Array:
        found = self._inverse.times(self._x.centred_gradient(gradient))
        return found if self._projection is None else transform(self._projection.mT, found)

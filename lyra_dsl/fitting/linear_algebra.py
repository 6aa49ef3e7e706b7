"""Linear algebra for each replication. `numpy.linalg` won't serve: one singular matrix fails its whole batch.

Sums over rows go to BLAS, with one call for each replication. Vectors of a few coefficients would not repay such a
call, so they are stored with the replications side by side, and each step of their arithmetic serves the whole batch.
"""

import math
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from lyra_dsl.runtime.ragged.rows import Array

# A column is redundant if those before it leave less than this share of its sum of squares. Rounding leaves 1e-15.
REDUNDANT = 1e-12
_ROUNDING = 1e-14  # of the squares of the terms that were subtracted, which may be far larger
_FEW_COLUMNS = 12


def aligned(*shape: int) -> Array:
    """An empty array that starts a cache line, where dot products are a sixth faster."""
    memory = np.empty(math.prod(shape) + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + math.prod(shape)].reshape(shape)


def empty_columns(count: int, width: int, rows: int) -> Array:
    """Of that shape. Each column lies in one piece for all replications, which spares NumPy a loop over them."""
    return aligned(width, count, rows).swapaxes(0, 1)


def totals(values: Array, weights: Array | None = None) -> Array:
    """Over each replication's rows. On short ones a dot product is faster than `sum`."""
    return np.asarray(np.vecdot(values, np.ones(values.shape[1]) if weights is None else weights))


def times(columns: Array, values: Array) -> Array:
    """X'v, where `columns[r, j]` is column j of replication r."""
    return np.asarray(np.vecdot(columns, values[:, None]), order=layout(columns.shape[1]))


def combination(coefficients: Array, columns: Array) -> Array:
    """Xb. One replication may have several b."""
    if len(columns) == 1 < len(coefficients):
        return np.asarray(coefficients @ columns[0])
    return np.asarray((np.ascontiguousarray(coefficients)[:, None] @ columns)[:, 0])


def cross_products(columns: Array, weights: Array | None, intercept: int | None = None) -> Array:
    """X'WX. `intercept` is the place of a column of ones."""
    count, width, rows = columns.shape
    if width > _FEW_COLUMNS:
        return np.asarray((columns if weights is None else columns * weights[:, None]) @ columns.mT)
    products, spare = np.empty((count, width, width), order="F"), aligned(count, rows)
    for j in range(width):
        if weights is None:
            weighted = columns[:, j]
        else:
            weighted = weights if j == intercept else np.multiply(columns[:, j], weights, out=spare)
        products[:, j, j:] = products[:, j:, j] = np.vecdot(columns[:, j:], weighted[:, None])
    return products


def layout(width: int) -> Literal["C", "F"]:
    """The order in memory for vectors and matrices of this many coefficients."""
    return "F" if width <= _FEW_COLUMNS else "C"


def inner(first: Array, second: Array) -> Array:
    """The sum of products over a last axis of coefficients. Unlike `vecdot`, it rounds alike in any layout."""
    if first.shape[-1] > _FEW_COLUMNS:
        return np.asarray(np.vecdot(np.ascontiguousarray(first), np.ascontiguousarray(second)))
    return np.asarray(reduce(np.add, np.multiply(first, second, order="F").T).T)


def transform(matrices: Array, vectors: Array) -> Array:
    """Each small matrix times its vector."""
    return inner(matrices, vectors[:, None])


def quadratic_form(vectors: Array, matrices: Array) -> Array:
    return inner(vectors, transform(matrices, vectors))


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=1, axis2=2)


class SymmetricInverse:
    """The inverses of symmetric matrices, by Cholesky's elimination, applied to the identity as it goes.

    A column that depends on those before it is `redundant`, and is left out as in R's `lm`. That is judged against
    `scales`, or else the diagonal. A negative pivot counts as positive, which keeps a Newton step uphill.
    """

    def __init__(self, matrices: Array, scales: Array | None = None) -> None:
        least = REDUNDANT * np.abs(diagonal(matrices) if scales is None else scales)
        # It ends lower triangular, and factor'factor is the inverse. Until then it holds what is left to eliminate.
        self.factor = factor = np.array(matrices, float, order=layout(matrices.shape[1]))
        for j in range(matrices.shape[1]):
            row, below, pivot = factor[:, j], factor[:, j + 1 :], np.abs(factor[:, j, j])
            if scales is not None and j:
                least[:, j] += _ROUNDING * inner(row[:, :j] ** 2, scales[:, :j])
            row[:, j], below[:, :, j] = 1, 0
            row *= np.where(pivot > least[:, j], 1 / np.sqrt(pivot), 0)[:, None]
            below -= row[:, j + 1 :, None] * row[:, None]
            row[:, j + 1 :] = 0
        self.redundant: Array = ~(diagonal(factor) > 0)

    @cached_property
    def diagonal(self) -> Array:
        return inner(self.factor.mT, self.factor.mT)

    def times(self, vectors: Array) -> Array:
        return transform(self.factor.mT, transform(self.factor, vectors))

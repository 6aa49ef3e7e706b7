"""A branchless `np.where`, and a matrix product whose bits don't depend on how the rows are cut into blocks."""

from typing import Any

import numpy as np

from lyra_dsl.runtime.ragged.rows import Array

_TILE, _OUTPUTS, _TERMS = 64, 32, 120  # a product so small that BLAS does it on one thread
_FEW_BRANCHES = 1024


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    """`np.where` for numbers, done on their bits, since no processor can predict a random branch."""
    if getattr(condition, "size", 1) < _FEW_BRANCHES:
        return np.where(condition, then, otherwise)
    dtype = np.result_type(then, otherwise, np.int64)
    then, otherwise = np.asarray(then, dtype).view(np.int64), np.asarray(otherwise, dtype).view(np.int64)
    if otherwise.ndim or otherwise:
        chosen = (then ^ otherwise) * condition
        chosen ^= otherwise
    else:
        chosen = then * condition
    return chosen.view(dtype)


def mix(matrix: Array, *vector: Any) -> Array:
    """A matrix times a vector in each row.

    The last bits of a BLAS product depend on its shape and on how threads share it, so it gets small, fixed tiles.
    """
    shape = np.broadcast_shapes(*{np.shape(component) for component in vector})
    size = shape[0] if shape else 1
    tiles = -(-size // _TILE)
    padded, product = np.empty((len(vector), tiles * _TILE)), np.empty((len(matrix), tiles * _TILE))
    padded[:, size:] = 0
    for row, component in zip(padded[:, :size], vector, strict=True):
        row[:] = component
    tiled, out = (each.reshape(len(each), tiles, _TILE).swapaxes(0, 1) for each in (padded, product))
    for top in range(0, len(matrix), _OUTPUTS):
        for left in range(0, len(vector), _TERMS):
            part = matrix[top : top + _OUTPUTS, left : left + _TERMS]
            if left == 0:
                np.matmul(part, tiled[:, :_TERMS], out=out[:, top : top + _OUTPUTS])
            elif part.any():
                out[:, top : top + _OUTPUTS] += part @ tiled[:, left : left + _TERMS]
    return product[:, :size] if shape else product[:, 0]

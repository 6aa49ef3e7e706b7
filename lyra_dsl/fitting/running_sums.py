"""Cumulative sums along the rows of each replication. Their number must be a `padded_length`.

`cumsum` waits for each addition before it starts the next. So it gets only the totals of short blocks, and a product
with a triangular matrix does the rest, in half the time. A value that is not finite spoils its whole block.
"""

import numpy as np

from lyra_dsl.runtime.ragged.rows import Array

_BLOCK = 16
_UPPER = np.triu(np.ones((_BLOCK, _BLOCK)))
_LOWER = _UPPER.T.copy()


def padded_length(rows: int) -> int:
    """It leaves at least one place spare."""
    return (rows // _BLOCK + 1) * _BLOCK


def running(scratch: Array) -> Array:
    """The sums of the values up to and including each one. It overwrites them."""
    blocks = scratch.reshape(len(scratch), -1, _BLOCK)
    blocks[:, 1:, 0] += (blocks @ _UPPER[0])[:, :-1].cumsum(axis=1)
    return np.asarray(blocks @ _UPPER).reshape(scratch.shape)


def remaining(scratch: Array) -> Array:
    """The sums of the values from each one on. It overwrites them."""
    blocks = scratch.reshape(len(scratch), -1, _BLOCK)
    blocks[:, -2::-1, -1] += (blocks @ _UPPER[0])[:, :0:-1].cumsum(axis=1)
    return np.asarray(blocks @ _LOWER).reshape(scratch.shape)

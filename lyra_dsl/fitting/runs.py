"""Sums over consecutive runs of any lengths, such as samples or clusters that lie end to end."""

import numpy as np

from lyra_dsl.runtime.ragged.rows import Array


class Runs:
    """A run's result doesn't depend on where it lies, to the last bit. That of an empty one is 0."""

    def __init__(self, starts: Array, sizes: Array) -> None:
        self.starts, self.sizes = starts, sizes
        self._filled = slice(None) if sizes.all() else np.flatnonzero(sizes)

    @classmethod
    def of_sizes(cls, sizes: Array) -> "Runs":
        return cls(sizes.cumsum() - sizes, sizes)

    @classmethod
    def from_starts(cls, starts: Array, end: int) -> "Runs":
        return cls(starts, np.append(starts[1:], end)[: len(starts)] - starts)

    def totals(self, values: Array) -> Array:
        """As floats."""
        if values.dtype != bool:
            return self.reduce(np.add, values.astype(float, copy=False))
        narrowest = np.min_scalar_type(self.sizes.max(initial=0))  # is the quickest to count in
        return self.reduce(np.add, values.view(np.uint8), narrowest).astype(float)

    def totals_and_squares(self, values: Array) -> tuple[Array, Array]:
        totals = self.totals(values)
        return totals, totals if values.dtype == bool else self.totals(values * values)

    def reduce(self, operation: np.ufunc, values: Array, dtype: np.dtype | None = None) -> Array:
        found = operation.reduceat(values, self.starts[self._filled], dtype=dtype)
        if isinstance(self._filled, slice):
            return found
        every = np.zeros(len(self.sizes), found.dtype)
        every[self._filled] = found
        return every

    def against_previous(self, comparison: np.ufunc, values: Array) -> Array:
        """Each value compared with the one before it. It is true at the start of a run."""
        found = np.empty(len(values), bool)
        comparison(values[1:], values[:-1], out=found[1:])
        found[self.starts[self._filled]] = True
        return found

"""Scrambled Sobol' points."""

import numpy as np

from lyra_dsl.library.kernels import Array

_BITS = 30


class Scrambled:
    """One scramble. Dimensions beyond those that SciPy has direction numbers for are plain random."""

    def __init__(self, dimensions: int, seed: tuple[int, int]) -> None:
        from scipy.stats import qmc

        self._random = np.random.default_rng(seed)
        self._extra = max(0, dimensions - qmc.Sobol.MAXDIM)
        self._engine = qmc.Sobol(dimensions - self._extra, bits=_BITS, rng=self._random)

    def points(self, start: int, count: int) -> Array:
        """By dimension and point, each in the middle of its cell, so never 0 or 1."""
        if start != self._engine.num_generated:
            self._engine.reset()
            if start:
                self._engine.fast_forward(start)
        points = np.add(self._engine.random(count).T, 0.5 ** (_BITS + 1), order="C")
        return np.vstack([points, self._random.random((self._extra, count))]) if self._extra else points

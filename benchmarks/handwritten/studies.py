"""Whole studies of the world `binary`, as an expert would write them: many samples are drawn and fitted at a time.

Each gives the estimates and their robust standard errors at each beta, from one draw of the design and the noise.
As a script, it takes an estimator, n, R and values of beta.
"""

import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

_BATCH_ROWS = 50_000  # no other number is faster
Array = NDArray[np.float64]  # not that of `common`, since the script has no need of pandas
Betas = Sequence[float]
Fits = Iterator[tuple[Array, Array]]
Fit = Callable[[Generator, int, int, Betas], Fits]


def study(fit: Fit, n: int, replications: int, betas: Betas, shares_draws: bool = False) -> list[tuple[float, float]]:
    """The mean estimate and the power at each beta. It works out no truth."""
    rng, count, found = default_rng(0), _BATCH_ROWS // n, []
    for together in [betas] if shares_draws else [[beta] for beta in betas]:
        batches = [list(fit(rng, count, n, together)) for _ in range(replications // count)]
        for points, errors in map(np.hstack, zip(*batches, strict=True)):
            found.append((points.mean(), (abs(points) > 1.96 * errors).mean()))
    return found


def _draw(rng: Generator, count: int, n: int, betas: Betas, covariates: int) -> tuple[Array, Iterator[Array]]:
    """The design, whose last column is the treatment, and the outcome at each beta."""
    x = np.empty((covariates + 2, count, n))
    x[0], x[-1] = 1, rng.random((count, n)) < 0.5
    rng.standard_normal(out=x[1:-1])
    untreated, u = 0.4 - 0.8 * x[1] + 0.5 * x[2], rng.random((count, n))
    return x.transpose(1, 0, 2), ((u < 1 / (1 + np.exp(untreated - beta * x[-1]))).astype(float) for beta in betas)


def _robust_error(weights: Array, residuals: Array) -> Array:
    influence = weights * residuals
    return np.asarray(np.sqrt(np.vecdot(influence, influence)))


def diff_in_means(rng: Generator, count: int, n: int, betas: Betas) -> Fits:
    x, outcomes = _draw(rng, count, n, betas, 2)  # the third covariate plays no part
    treated = x[:, -1].sum(axis=1)
    for y in outcomes:
        hits = np.vecdot(x[:, -1], y)
        p1, p0 = hits / treated, (y.sum(axis=1) - hits) / (n - treated)
        yield p1 - p0, np.sqrt(p1 * (1 - p1) / (treated - 1) + p0 * (1 - p0) / (n - treated - 1))


def ols(rng: Generator, count: int, n: int, betas: Betas) -> Fits:
    x, outcomes = _draw(rng, count, n, betas, 3)
    bread = np.linalg.inv(x @ x.mT)
    weights = (bread[:, -1:] @ x)[:, 0]
    for y in outcomes:
        b = bread @ (x @ y[..., None])
        yield b[:, -1, 0], _robust_error(weights, y - (b.mT @ x)[:, 0]) * np.sqrt(n / (n - 5))


def logistic(rng: Generator, count: int, n: int, betas: Betas) -> Fits:
    x, outcomes = _draw(rng, count, n, betas, 3)
    for y in outcomes:
        b = np.zeros((count, 1, 5))
        for _ in range(25):
            p = 1 / (1 + np.exp(-(b @ x)[:, 0]))
            information = (x * (p * (1 - p))[:, None]) @ x.mT
            step = np.linalg.solve(information, x @ (y - p)[..., None])
            b += step.mT
            if abs(step).max() < 1e-6:
                break
        yield b[:, 0, -1], _robust_error((np.linalg.inv(information)[:, -1:] @ x)[:, 0], y - p)


ESTIMATORS: dict[str, Fit] = {fit.__name__: fit for fit in (diff_in_means, ols, logistic)}

if __name__ == "__main__":
    np.empty(31 << 20, np.uint8)  # glibc then keeps the memory that a batch frees, which saves up to a third
    name, size, replications, betas = sys.argv[1:]
    print(study(ESTIMATORS[name], int(size), int(replications), [*map(float, betas.split(","))]))

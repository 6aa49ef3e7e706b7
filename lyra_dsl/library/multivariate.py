"""The distributions that take or give a vector, that take a distribution, or that draw across rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lyra_dsl.ir import ONE, ZERO, Abs, Add, Function, Ge, Gt, Le, Max, Min, Mul, Node, Or, const
from lyra_dsl.ir.fields import operand
from lyra_dsl.library.constraints import Constraint, between
from lyra_dsl.library.functions import Sqrt
from lyra_dsl.library.special import DirichletGamma
from lyra_dsl.numerics import intervals as iv
from lyra_dsl.runtime import kernels

ROUNDING = 1e-9  # how far a sum of shares, or a pivot relative to its variance, may be off
SPARSE = Fraction(1, 20)  # with a larger sum of alphas, a Dirichlet's gammas all underflow in under one row in 1e16
_MOST_WRITTEN_OUT = 500  # weights, which the oracle can then simplify


@dataclass(frozen=True)
class Multivariate:
    """`options` may be left out."""

    name: str
    doc: str
    parameters: tuple[str, ...]
    options: tuple[str, ...] = ()


MULTIVARIATE = {
    record.name: record
    for record in [
        Multivariate(
            "Categorical", "0 to k - 1 with the k probabilities, or the text `labels`.", ("probs",), ("labels",)
        ),
        Multivariate(
            "MVNormal", "A normal vector, by the lower Cholesky factor. One `mean` is repeated.", ("mean", "cov")
        ),
        Multivariate(
            "MVStudentT",
            "A t vector: `mean` plus MVNormal(0, scale)/sqrt(ChiSquare(df)/df). Its covariance is scale*df/(df - 2).",
            ("df", "mean", "scale"),
        ),
        Multivariate("Multinomial", "How many of the `trials` fall in each category.", ("trials", "probs")),
        Multivariate(
            "Ordinal",
            "0 to k for k `cuts`, which may not fall, with P[y <= j] = sigmoid(cuts[j] - eta); or the text `labels`.",
            ("eta", "cuts"),
            ("labels",),
        ),
        Multivariate(
            "Truncated",
            "A distribution of one number, given that it lies from `low` to `high`, ends included. Either may be "
            "infinite.",
            ("distribution", "low", "high"),
        ),
        Multivariate("Dirichlet", "Shares that sum to 1, by normalising gammas.", ("alpha",)),
        Multivariate(
            "Complete",
            "1 in exactly that share of the rows, or of each group. A list of shares gives arms 0 to k - 1.",
            ("share",),
            ("by", "labels"),
        ),
        Multivariate("Choice", "An id of the level, in proportion to `weights` if given.", ("level",), ("weights",)),
    ]
}

SUMS_TO_ONE = Constraint("1", lambda total, *_: Le(Abs(total - 1), ROUNDING))


def cuts(shares: Sequence[Node]) -> list[Node]:
    """The running totals. All but the last part the categories."""
    return list(accumulate(shares))


def without_underflow(gammas: Sequence[Node], falls: Sequence[Node], total_shape: Node) -> list[Node]:
    """Numbers in the proportions of the gammas, even in a row where all of those are too small for floats.

    Given that it is below a tiny bound, a gamma is that bound times exp(-fall), where its fall is a new exponential
    over its shape. So a `DirichletGamma` may be read as the plain one, if all are, wherever nothing underflows.
    """
    largest, least = (Max(*gammas), Min(*falls)) if gammas[1:] else (gammas[0], falls[0])
    pairs = zip(gammas, falls, strict=True)
    return [DirichletGamma(gamma, largest, fall, least, total_shape) for gamma, fall in pairs]


def normalised(gammas: Sequence[Node], total: Node) -> list[Node]:
    return [gamma / total for gamma in gammas]


@dataclass(frozen=True)
class Pattern:
    """A correlation matrix of one parameter. `correlate` applies its Cholesky factor in time linear in its size."""

    name: str
    doc: str
    entry: Callable[[Node, int], Node]  # at a distance from the diagonal
    constraint: Callable[[int], Constraint]  # of rho, at a size
    correlate: Callable[[Node, Sequence[Node]], list[Node]]


def _correlation(least: Fraction) -> Constraint:
    return Constraint(f"between {float(least):.6g} and 1", lambda rho, *_: between(const(least), rho, 1))


def _autoregress(rho: Node, scores: Sequence[Node]) -> list[Node]:
    fresh = Sqrt(1 - rho**2)
    return list(accumulate(scores, lambda last, score: rho * last + fresh * score))


class _Weight(Function, bounds=iv.within(iv.POSITIVE), is_partial=True):
    """An entry of the factor of `equicorrelated` as one node. Written out, they are half of a long vector's graph."""

    rho: Node = operand()
    j: Node = operand()


class OwnWeight(_Weight, numpy=kernels.own_weight):
    @staticmethod
    def symbolic(m: Any, rho: Any, j: Any) -> Any:
        return m.sqrt((1 - rho) * (1 + j * rho) / (1 + (j - 1) * rho))


class PassedWeight(_Weight, numpy=kernels.passed_weight):
    @staticmethod
    def symbolic(m: Any, rho: Any, j: Any) -> Any:
        return m.sqrt((1 - rho) / ((1 + (j - 1) * rho) * (1 + j * rho)))


def _equicorrelate(rho: Node, scores: Sequence[Node]) -> list[Node]:
    """Below the diagonal, each column of the factor holds one value, so the rows share a running sum."""
    values, shared, rest = [scores[0]], rho * scores[0], 1 - rho
    for j, score in enumerate(scores[1:], 1):
        own: Node
        passed: Node
        if _MOST_WRITTEN_OUT < j < len(scores) - 1 and not rho.varies:
            own, passed = OwnWeight(rho, place := const(j)), PassedWeight(rho, place)
        else:
            earlier, later = 1 + (j - 1) * rho, 1 + j * rho
            spread = Max(later, 0) if score is scores[-1] else later  # at the least rho the last is 0, up to rounding
            own, passed = Sqrt(rest * spread / earlier), Sqrt(rest / (earlier * spread))
        values.append(shared + own * score)
        shared = shared + Mul(rho, passed, score)
    return values


PATTERNS = {
    pattern.name: pattern
    for pattern in [
        Pattern(
            "ar1",
            "The k by k matrix of rho^|i - j|.",
            lambda rho, distance: rho**distance,
            lambda _: _correlation(Fraction(-1)),
            _autoregress,
        ),
        Pattern(
            "equicorrelated",
            "The k by k matrix with 1 on the diagonal and rho elsewhere.",
            lambda rho, _: rho,
            lambda size: _correlation(Fraction(-1, max(size - 1, 1))),
            _equicorrelate,
        ),
    ]
}


class Checks(Protocol):
    def require(self, value: Node, holds: Node, what: str, must: str) -> Node:
        """`value`, which is impossible unless `holds`."""

    def choose(self, condition: Node, then: Node, otherwise: Node) -> Node:
        """A branch, which is settled at once where its condition is known."""


def symbolic_factor(cov: Sequence[Sequence[Node]], checks: Checks) -> list[list[Node]]:
    """The rows of the lower Cholesky factor, by way of L D L', whose terms need no roots. It may be singular."""
    unit: list[list[Node]] = [[] for _ in cov]
    pivots: list[Node] = []

    def remainder(i: int, j: int) -> Node:
        terms = [a * b * d for a, b, d in zip(unit[i], unit[j], pivots, strict=False) if ZERO not in (a, b)]
        return cov[i][j] - (Add(*terms) if terms[1:] else terms[0]) if terms else cov[i][j]

    for j in range(len(cov)):
        pivot, slack = remainder(j, j), ROUNDING * cov[j][j]
        what = "a variance in `cov`, given the components before it,"
        pivot = checks.require(pivot, Ge(pivot, -slack), what, "at least 0 (positive semi-definite)")
        positive = Gt(pivot, slack / 1000)
        below = [_checked_entry(cov, i, j, remainder(i, j), positive, checks) for i in range(j + 1, len(cov))]
        for row, entry in zip(unit[j + 1 :], below, strict=True):
            row.append(
                ZERO if entry is ZERO else checks.choose(positive, entry / checks.choose(positive, pivot, ONE), ZERO)
            )
        pivots.append(checks.choose(positive, pivot, ZERO))
    roots = [pivot if pivot in (ZERO, ONE) else Sqrt(pivot) for pivot in pivots]
    return [
        [ZERO if entry is ZERO else entry * root for entry, root in zip(row, roots, strict=False)] + [roots[i]]
        for i, row in enumerate(unit)
    ]


def _checked_entry(cov: Sequence[Sequence[Node]], i: int, j: int, entry: Node, positive: Node, checks: Checks) -> Node:
    def negligible(value: Node) -> Node:
        return Le(value * value, ROUNDING**2 * cov[i][i] * cov[j][j])

    if cov[i][j] is not cov[j][i]:
        mirrored = negligible(cov[i][j] - cov[j][i])
        entry = checks.require(entry, mirrored, "a covariance", "the same on both sides of the diagonal (symmetric)")
    if entry is ZERO:
        return entry
    what = "the covariance with a component that has no variance left"
    return checks.require(entry, Or(positive, negligible(entry)), what, "0 (positive semi-definite)")


def numeric_factor(cov: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The lower Cholesky factor, or None unless the matrix is symmetric and positive semi-definite."""
    factor, variances = np.zeros_like(cov), np.diag(cov)
    if not np.isfinite(cov).all() or (variances < 0).any():
        return None
    for j in range(len(cov)):
        column = cov[j:, j] - np.einsum("ik,k->i", factor[j:, :j], factor[j, :j])
        if column[0] > ROUNDING / 1000 * variances[j]:
            factor[j:, j] = column / np.sqrt(column[0])
    slack = ROUNDING * np.sqrt(np.outer(variances, variances))
    return factor if (np.abs(factor @ factor.T - cov) <= slack).all() else None


def times(factor: Sequence[Sequence[Node]], scores: Sequence[Node]) -> list[Node]:
    rows = [
        [
            score if weight is ONE else weight * score
            for weight, score in zip(row, scores, strict=False)
            if weight is not ZERO
        ]
        for row in factor
    ]
    # A component without variance still has the rows of its draw.
    return [Add(*terms) if terms[1:] else terms[0] if terms else 0 * scores[0] for terms in rows]

"""Solves a unit's equations on weighted points, block by block, and finds the influence function of each unknown.

Each block is a weighted fit, by the solvers of `lyra_dsl.fitting`. Its influence function is that of its own weights,
plus its derivative in the earlier unknowns times their influence functions (Newey and McFadden, 1994, section 6). An
ill-conditioned design is first made orthonormal, so that columns such as a year and its square lose no digits.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lyra_dsl.analysis.derivatives import gradient
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.fitting.design import ModelSolution, Observations, Sensitivities
from lyra_dsl.fitting.least_squares import LeastSquares
from lyra_dsl.fitting.likelihood import MaximumLikelihood
from lyra_dsl.ir import ONE, ZERO, Node
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.limits.cox import PopulationCox
from lyra_dsl.oracle.limits.equations import Block, UnitEquations
from lyra_dsl.oracle.limits.points import NoRootError, Points, Solved, groups_of
from lyra_dsl.oracle.limits.units import Balance
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.numeric.replicates import tail_shape
from lyra_dsl.runtime.kernels import Array

_COLLINEAR = 1e-10  # of a column's size, that the earlier columns leave unexplained
_WELL_CONDITIONED = 1e-3  # the least eigenvalue of a Gram matrix with a unit diagonal
_NEGLIGIBLE = 1e-13  # a probability
_TAIL_POINTS = 40  # so far out that a lognormal tail looks light. The scrambles' estimates are averaged
_SCORE_ROUNDING = 1e-15
_LAST_STEP = 1e-7  # of Newton's method. The next would be about its square
_LAST_STEP_IN_A_SAMPLE = 2e-3  # from another sample's root, so that its square is far below their spread


class _Data(NamedTuple):
    """A block's rows that count, at all points, end to end."""

    points: Sequence[Array]  # for each of the block's rows, the points where it counts
    number: Array
    mass: Array
    operands: Array  # as in `Row.operands`, but for instruments that are the design


@np.errstate(all="ignore")
def solve(
    equations: UnitEquations,
    points: Points,
    constants: Constants,
    cache: Cache,
    start: Array | None,
    *,
    with_variance: bool,
) -> Solved:
    """`start` holds values of the unknowns that are near the root."""
    known = {**{node: column[0] for node, column in constants.arguments.items()}, **points.columns}
    influence, strengths, done = np.empty((len(equations.unknowns), len(points.mass))), list[float](), 0
    rounding, predictor_rounding, leverage = np.zeros(len(influence)), 0.0, 0.0
    for block in equations.blocks:
        own = np.s_[done : done + len(block.unknowns)]
        fitted = _FittedBlock(block, points, known, constants, None if start is None else start[own])
        slopes = cache.recall(_operand_gradients, equations, len(strengths))
        fitted.write_influence(influence[own])
        rounding[own], of_predictor = fitted.rounding
        if slopes:
            derivatives = fitted.derivatives(slopes, equations.unknowns[:done])
            influence[own] += derivatives @ influence[:done]
            rounding[own] += np.abs(derivatives) @ rounding[:done]
        known |= zip(block.unknowns, fitted.coefficients, strict=True)
        strengths.append(fitted.strength)
        done, predictor_rounding = own.stop, predictor_rounding + of_predictor
        leverage = max(leverage, fitted.leverage())
    if equations.balance:
        influence -= _held_fixed(equations.balance, influence, points, known, constants)
    estimates = np.array([known[unknown] for unknown in equations.unknowns])
    influence *= (rooted := np.sqrt(points.mass))
    covariance, sizes = influence @ influence.T, np.abs(influence, out=influence)
    tails = _tail_shapes(sizes, sizes if with_variance else rooted, points)
    size = sizes @ rooted
    return Solved(estimates, covariance, size, tails, rounding, np.array(strengths), predictor_rounding, leverage)


class _FittedBlock:
    def __init__(
        self, block: Block, points: Points, known: Mapping[Node, Array], constants: Constants, start: Array | None
    ) -> None:
        self._block, self._points, self._known, self._values = block, points, dict(known), constants.values
        is_own = all(row.design == row.instruments for row in block.rows)
        self._data = data = self._rows_that_count(is_own)
        family, first = block.family, block.rows[0]
        self._weight, offset = data.operands[:2]
        responses, x, z = np.split(data.operands[2:], np.cumsum([len(first.responses), len(first.design)]))
        mass = data.mass * self._weight
        if not mass.sum() > 0:
            raise NoRootError(f"no row counts in {block.subject}", block.span)
        mass, self._total = mass / mass.sum(), mass.sum()
        x, to_design = self._conditioned(x, mass, block.names, is_own)
        z, self._to_instruments = (x, to_design) if is_own else self._conditioned(z, mass, None, is_own)
        self.strength = 1.0 if is_own else np.linalg.det((z * mass) @ x.T)
        # The coefficients are these combinations of those that are solved for, so the rows are their gradients.
        self._basis = np.eye(len(block.unknowns))
        self._basis[: len(x), : len(x)] = to_design.T
        guess = None if start is None else np.linalg.solve(self._basis, start)[None]
        last_step = _LAST_STEP if start is None or points.origin is None else _LAST_STEP_IN_A_SAMPLE
        self._solution: ModelSolution | PopulationCox
        if family.log_likelihood:
            given = [np.zeros(()) if not it.any() else it[None] for it in responses[:-1]]
            has_ones = all(row.design[0] is row.instruments[0] is ONE for row in block.rows)
            own = Observations(
                (1, len(mass)),
                [*given, responses[-1:]],
                list(x[:, None]),
                0 if has_ones else None,
                mass[None],
                offset[None] if offset.any() else None,
                None if is_own else list(z[:, None]),
            )
            self._solution = LeastSquares(own) if family.is_linear else MaximumLikelihood(family, own, guess, last_step)
        else:
            if points.time_places is not None:
                points = points._replace(time_places=points.time_places[np.concatenate(data.points)])
            times = self._nudged_times()
            self._solution = PopulationCox(responses, times, offset, x, mass, points, block, guess, last_step)
        if any(which.any() for which in self._solution.failures.values()):
            why = "doesn't converge, as when its columns separate the outcomes, or a group has no events"
            raise irrelevant(block) if family.is_linear else NoRootError(f"{block.subject} {why}", block.span)
        self.coefficients = self._basis @ self._solution.coefficients[0]
        self._by_weight = self._solution.influence(self._basis / self._total)
        self.rounding = self._rounding(x, mass, abs(mass @ responses[-1]))

    def _rounding(self, x: Array, mass: Array, response: float) -> tuple[Array, float]:
        """Of the coefficients and the predictor. A score's is of the response's size, however rare a group's events."""
        if isinstance(self._solution, LeastSquares):
            return np.zeros(len(self._basis)), 0
        sizes = np.sqrt(np.einsum("ij,ij,j->i", x, x, mass))
        total = self._solution.classical_variance(sizes[:, None] * np.eye(len(x), len(self._basis))).sum()
        of_score = _SCORE_ROUNDING * response
        return of_score * np.sqrt(total * self._solution.classical_variance(self._basis)), of_score * total

    def _at(self, nodes: Sequence[Node], places: Array, known: Mapping[Node, Array] | None = None) -> Array:
        table = np.empty((len(nodes), len(places)))
        for row, values in zip(table, evaluate(nodes, self._values, known or self._known), strict=True):
            row[:] = values[places] if np.ndim(values) and len(places) < len(values) else values
        return table

    def _rows_that_count(self, is_own: bool) -> _Data:
        points, everywhere, parts = self._points, np.arange(len(self._points.mass)), []
        for row in self._block.rows:
            (count,) = self._at([row.number], everywhere)
            places = np.flatnonzero(count)
            operands = self._at((row._replace(instruments=()) if is_own else row).operands, places)
            # A Cox model's start may be minus infinity.
            checked = operands if self._block.family.log_likelihood else np.delete(operands, 2, axis=0)
            if (is_lost := ~np.isfinite(checked.sum(axis=0))).any():
                if points.origin_mass[places[is_lost]].sum() > _NEGLIGIBLE:
                    why = (
                        f"a weight, a column or a response of {self._block.subject} is not a finite number in some rows"
                    )
                    raise NoRootError(why, self._block.span, "a fitted probability may reach 0 or 1: `clip` it")
                places, operands = places[~is_lost], operands[:, ~is_lost]
            parts.append((places, count[places], points.mass[places] * count[places], operands))
        each_places, *others = zip(*parts, strict=True)
        return _Data(each_places, *[np.concatenate(part, axis=-1) if len(part) > 1 else part[0] for part in others])

    def _nudged_times(self) -> Array:
        known, rows = {**self._known, **self._points.nudged}, zip(self._block.rows, self._data.points, strict=True)
        return np.hstack([self._at(row.responses[:2], places, known) for row, places in rows])

    def _conditioned(
        self, columns: Array, mass: Array, names: Sequence[str] | None, may_stay: bool
    ) -> tuple[Array, Array]:
        """Columns with the same span, and the matrix that makes them. A baseline hazard absorbs any constant."""
        sizes = np.sqrt(np.einsum("ij,ij,j->i", columns, columns, mass))
        if not self._block.family.has_intercept:
            columns = columns - (columns @ mass)[:, None]
        for some in (np.s_[::13], np.s_[:]):  # further points can only raise an eigenvalue
            rooted = columns[:, some] * np.sqrt(mass[some])
            scaled = np.nan_to_num(rooted @ rooted.T / np.outer(sizes, sizes), posinf=0, neginf=0)
            if may_stay and np.linalg.eigvalsh(scaled)[0] > _WELL_CONDITIONED:
                return columns, np.eye(len(columns))
        factor = np.zeros((len(columns), len(columns)))
        factor[: columns.shape[1]] = np.linalg.qr(rooted.T, mode="r")
        if (is_redundant := ~(np.abs(factor.diagonal()) > _COLLINEAR * sizes)).any():
            raise collinear(self._block, names[int(is_redundant.argmax())] if names else None)
        transform = np.linalg.inv(factor.T * np.sign(factor.diagonal()))
        return transform @ columns, transform

    def leverage(self) -> float:
        is_sampled = self._points.origin is not None
        return self._solution.leverage() if is_sampled and isinstance(self._solution, PopulationCox) else 0.0

    def write_influence(self, by_point: Array) -> None:
        is_in_order = len(self._data.points) == 1 and self._by_weight.shape == by_point.shape
        scores = np.multiply(self._by_weight, self._weight * self._data.number, out=by_point if is_in_order else None)
        if not is_in_order:
            by_point[:], done = 0, 0
            for places in self._data.points:
                by_point[:, places] += scores[:, done : (done := done + len(places))]

    def derivatives(self, slopes: Mapping[int, Sequence[Mapping[Node, Node]]], earlier: Sequence[Node]) -> Array:
        """Of the coefficients, in the earlier unknowns. `slopes` are those of each operand that moves, in each row."""
        total = np.zeros((len(self._block.unknowns), len(earlier)))
        for place, gradients in slopes.items():
            moving = [at for at, unknown in enumerate(earlier) if any(unknown in each for each in gradients)]
            rows = zip(gradients, self._data.points, strict=True)
            own = np.hstack([self._at([each.get(earlier[at], ZERO) for at in moving], places) for each, places in rows])
            total[:, moving] += (self._by_operand(place) * self._data.mass) @ np.nan_to_num(own, posinf=0, neginf=0).T
        return total

    @cached_property
    def _sensitivities(self) -> Sensitivities:
        return self._solution.sensitivities(self._basis / self._total)

    def _by_operand(self, place: int) -> Array:
        """The coefficients' derivatives in one of `Row.operands`, for each unit of a row's mass."""
        if not place:
            return self._by_weight
        found, first = self._sensitivities, self._block.rows[0]
        if place == 1:
            return found.predictor * self._weight
        if (place := place - 2) < len(first.responses):
            if not self._block.family.log_likelihood:
                raise NoRootError(f"the times of {self._block.subject} are themselves fitted", self._block.span)
            return found.responses[place] * self._weight
        if (place := place - len(first.responses)) < len(first.design):
            return found.predictor * (self.coefficients[place] * self._weight)
        direction = found.multipliers[:, : len(first.design)] @ self._to_instruments[:, place - len(first.design)]
        return np.outer(direction, found.residuals * self._weight)


def collinear(block: Block, name: str | None) -> NoRootError:
    what = f"`{name}`" if name else "an instrument"
    why = f"in {block.subject}, {what} is constant or collinear with the earlier columns, so the limit is not unique"
    return NoRootError(why, block.span)


def irrelevant(block: Block) -> NoRootError:
    why = f"the instruments of {block.subject} are uncorrelated with what they stand for, as far as can be told"
    return NoRootError(why, block.span)


def _operand_gradients(equations: UnitEquations, number: int) -> dict[int, list[dict[Node, Node]]]:
    unknowns = set[Node](equations.unknowns)
    by_operand = zip(*[row.operands for row in equations.blocks[number].rows], strict=True)
    found = {place: [gradient(node, unknowns) for node in nodes] for place, nodes in enumerate(by_operand)}
    return {place: gradients for place, gradients in found.items() if any(gradients)}


def _held_fixed(
    balance: Balance, influence: Array, points: Points, known: Mapping[Node, Array], constants: Constants
) -> Array:
    """The part of the influence function that a design's fixed shares remove (Bugni, Canay and Shaikh, 2018)."""

    def means_by(keys: Sequence[Node]) -> Array:
        cells = groups_of(evaluate(keys, constants.values, known), len(points.mass))
        totals = np.array([np.bincount(cells, points.mass * each) for each in influence])
        return (totals / np.bincount(cells, points.mass))[:, cells]

    return means_by([*balance.strata, *balance.arms]) - means_by(balance.strata)


def _tail_shapes(first: Array, second: Array, points: Points) -> Array:
    """Of the terms of a sum over the points, each of which is the product of these."""
    if points.origin is None:
        return np.zeros(len(first))
    terms = (np.bincount(points.origin, a * b) for a, b in zip(*np.broadcast_arrays(first, second), strict=True))
    return np.array([tail_shape(each, _TAIL_POINTS) or 0 for each in terms])

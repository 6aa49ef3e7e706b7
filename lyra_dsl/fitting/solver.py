"""Solves stacked estimating equations on a batch of samples: forwards for the estimates, backwards for the sandwich."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.fitting.absorption import AbsorbingLeastSquares
from lyra_dsl.fitting.cox import Cox
from lyra_dsl.fitting.crossings import Crossings
from lyra_dsl.fitting.design import ModelSolution, Observations, weighted
from lyra_dsl.fitting.equations import ADJOINT, Levels, StackedEquations, operands_of, rows_read
from lyra_dsl.fitting.least_squares import LeastSquares
from lyra_dsl.fitting.likelihood import MaximumLikelihood
from lyra_dsl.fitting.reuse import reused
from lyra_dsl.fitting.sandwich import Influences
from lyra_dsl.fitting.stacks import Stack
from lyra_dsl.ir import ONE, ZERO, Node, Values
from lyra_dsl.models import Coefficient, Fit, LinearPredictor, SampleMean, Stage
from lyra_dsl.runtime.arithmetic import select
from lyra_dsl.runtime.ragged.rows import Array

_BUFFER = 512  # where an operand is broadcast, NumPy copies lines shorter than half of this, at thrice the cost


class BatchEstimates(NamedTuple):
    """An entry for each replication. Where `failures` has a cause and not None, the estimate and variance are NaN."""

    estimates: Array
    variances: Array
    failures: Array
    units: Array  # how many independent units the variance rests on
    ranks: Array  # how many coefficients the last model has, without the redundant ones

    @classmethod
    def blank(cls, count: int) -> "BatchEstimates":
        (estimates, variances), (units, ranks) = np.full((2, count), np.nan), np.zeros((2, count), int)
        return cls(estimates, variances, np.full(count, None), units, ranks)

    def place(self, chosen: Array | slice, part: "BatchEstimates") -> None:
        for ours, theirs in zip(self, part, strict=True):
            ours[chosen] = theirs


def solve(equations: StackedEquations, stacks: Mapping[Levels, Stack], values: Values) -> BatchEstimates:
    """`stacks` holds the equations' `inputs`, and `values` the params."""
    with np.errstate(all="ignore"):  # a replication that has failed goes on with junk
        np.setbufsize(_BUFFER)
        return _Solver(equations, stacks, values).estimates()


class _Solver:
    """A value has the shape of its rows' stack, or is a column where it has none, or a scalar where it doesn't vary."""

    def __init__(self, equations: StackedEquations, stacks: Mapping[Levels, Stack], values: Values) -> None:
        self._equations, self._stacks, self._params = equations, stacks, values
        self._count = next(iter(stacks.values())).shape[0]
        self._result = BatchEstimates.blank(self._count)
        self._has_failed = np.zeros(self._count, bool)
        self._values: dict[Node, Array] = {}
        self._adjoints: dict[Node, Array] = {}  # the estimate's derivative in each value
        self._counted: dict[Node, Array | None] = {}
        self._fits: dict[Node, tuple[ModelSolution, Array | None]] = {}  # with the rows' weights
        self._crossings, self._influences = Crossings(stacks), Influences(equations.units, stacks)

    def estimates(self) -> BatchEstimates:
        steps, root, result = self._equations.steps, self._equations.estimator, self._result
        for node in steps:
            self._values[node] = self._forward(node)
        self._adjoints[root] = np.ones((self._count, 1))
        for node in reversed(steps):
            if node in self._adjoints:
                self._backward(node, self._adjoints.pop(node))
        result.estimates[:], (result.variances[:], result.units[:]) = (
            self._values[root][:, 0],
            self._influences.sandwich(),
        )
        self._fail(~np.isfinite(result.estimates + result.variances), "the estimate or its variance is not finite")
        is_clustered = not all(unit.is_row for unit in self._equations.units.values())
        self._fail(result.units < 2, f"a standard error needs at least 2 {'clusters' if is_clustered else 'rows'}")
        result.estimates[self._has_failed] = result.variances[self._has_failed] = np.nan
        return result

    def _fail(self, which: Array, cause: str) -> None:
        """The first cause stands."""
        if which.any():
            self._result.failures[which & ~self._has_failed] = cause
            self._has_failed |= which

    def _read(self, node: Node, levels: Levels) -> Array:
        """The node's values, in a shape that broadcasts to those rows."""
        if not node.varies:
            return np.ones(()) if node is ONE else evaluate([node], self._params)[0]
        if node not in self._equations.fitted:
            return self._stacks[levels].columns[node]
        if node.levels and node.levels != levels:
            return self._crossings.parents(levels, node.levels).gather(self._values[node])
        return self._values[node]

    def _pass_back(self, node: Node, levels: Levels, adjoint: Array) -> None:
        """The transpose of `_read`."""
        if node not in self._equations.fitted or node.kind != ir.Kind.REAL:
            return
        if not node.levels:
            adjoint = adjoint.sum(axis=1, keepdims=True)
        elif node.levels != levels:
            adjoint = self._crossings.parents(levels, node.levels).totals(adjoint)
        self._adjoints[node] = self._adjoints[node] + adjoint if node in self._adjoints else adjoint

    def _forward(self, node: Node) -> Array:
        levels = rows_read(node)
        match node:
            case Fit():
                return self._fitted(node)
            case SampleMean():
                counted = self._rows_counted(node)
                total = _only(counted, self._whole(node.value, levels)).sum(axis=1, keepdims=True)
                return np.asarray(total / self._number(counted, levels))
            case Coefficient():
                return self._values[node.fit][:, node.index, None]
            case LinearPredictor():
                total = np.zeros(self._stacks[levels].shape if levels else (self._count, 1))
                for coefficient, column in zip(self._values[node.fit].T, node.columns, strict=False):
                    total += coefficient[:, None] * self._read(column, levels)
                return total
            case ir.Lag():
                links = self._crossings.earlier(node)
                return np.where(
                    links.exist, links.gather(self._read(node.source, levels)), self._read(node.default, levels)
                )
            case ir.Aggregate():
                terms = np.ones(()) if node.summary.name == "count" else self._read(node.value, levels)
                return np.asarray(self._crossings.groups(node).totals(terms) * self._crossings.shares(node))
            case ir.Assert():
                self._check(node)
        return np.asarray(evaluate([node], self._params, self._operands(node))[0])

    def _backward(self, node: Node, adjoint: Array) -> None:
        levels = rows_read(node)
        match node:
            case Fit():
                self._differentiate(node, adjoint)
            case SampleMean():
                counted, deviations = self._counted[node], self._whole(node.value, levels) - self._values[node]
                share = np.broadcast_to(adjoint / self._number(counted, levels), deviations.shape)
                self._influences.add(levels, _only(counted, share * deviations), counted)
                if node.value in self._equations.fitted:
                    self._pass_back(node.value, levels, _only(counted, share))
            case Coefficient():
                self._gradient(node.fit)[:, node.index] += adjoint[:, 0]
            case LinearPredictor():
                gradient, coefficients = self._gradient(node.fit), self._values[node.fit]
                for j, column in enumerate(node.columns):
                    gradient[:, j] += _total(adjoint, self._read(column, levels))
                    if column in self._equations.fitted:
                        self._pass_back(column, levels, adjoint * coefficients[:, j, None])
            case ir.Lag():
                links = self._crossings.earlier(node)
                self._pass_back(node.source, levels, links.totals(adjoint))
                self._pass_back(node.default, levels, np.where(links.exist, 0, adjoint))
            case ir.Aggregate():
                self._pass_back(
                    node.value,
                    levels,
                    self._crossings.groups(node).gather(_product(adjoint, self._crossings.shares(node))),
                )
            case _:
                terms = self._equations.pullback(node)
                known = {**self._operands(node), node: self._values[node], ADJOINT: adjoint}
                for operand, term in zip(terms, evaluate(terms.values(), self._params, known), strict=True):
                    self._pass_back(operand, levels, _unless_unused(term, adjoint))

    def _operands(self, node: Node) -> dict[Node, Array]:
        return {each: self._read(each, node.levels) for each in operands_of(node) if each.varies}

    def _check(self, node: ir.Assert) -> None:
        levels = node.levels
        if not (is_broken := self._read(node.holds, levels) == 0).any():
            return
        is_broken = is_broken & (self._whole(node.guard, levels) != 0)
        is_broken = _only(self._stacks[levels].present if levels else None, is_broken).astype(bool)
        for at in np.flatnonzero(is_broken.any(axis=1) & ~self._has_failed):
            value = self._whole(node.value, levels)[at, is_broken[at].argmax()]
            self._fail(np.arange(self._count) == at, node.message.replace("{value}", f"{value:g}"))

    def _whole(self, node: Node, levels: Levels) -> Array:
        values, shape = self._read(node, levels), self._stacks[levels].shape if levels else (self._count, 1)
        return values if np.shape(values) == shape else np.broadcast_to(values, shape)

    def _rows_counted(self, stage: Stage) -> Array | None:
        levels = stage.rows.levels
        counted = self._stacks[levels].present
        if stage.where is not ONE:
            holds = self._whole(stage.where, levels) != 0
            counted = holds if counted is None else holds & counted
        if counted is not None:
            owner = f"`{stage.name}`" if isinstance(stage, Fit) else "a mean"
            self._fail(np.asarray(~counted.any(axis=1)), f"{owner} has no rows")
        self._counted[stage] = counted
        return counted

    def _number(self, counted: Array | None, levels: Levels) -> Array | int:
        return self._stacks[levels].shape[1] if counted is None else np.count_nonzero(counted, axis=1, keepdims=True)

    def _fitted(self, fit: Fit) -> Array:
        family, absorbed = fit.family, self._equations.absorbed[fit]
        data = self._observations(fit, absorbed.kept)
        solution: ModelSolution
        if absorbed.factors:
            keys = [self._read(factor.key, fit.rows.levels) for factor in absorbed.factors]
            solution = AbsorbingLeastSquares(data, absorbed, keys)
        elif family.is_linear:
            solution = reused(LeastSquares, data)
        else:
            solution = reused(MaximumLikelihood, family, data) if family.log_likelihood else reused(Cox, data)
        self._fits[fit] = solution, data.weights
        self._result.ranks[:] = np.count_nonzero(~solution.redundant, axis=1)
        if solution.redundant.any():
            self._explain_redundancy(fit, data, solution.redundant)
        for cause, which in solution.failures.items():
            self._fail(which, f"`{fit.name}`: {cause}")
        self._fail(
            data.counts <= self._result.ranks, f"`{fit.name}` has too few rows for its coefficients and their error"
        )
        return solution.coefficients

    def _observations(self, fit: Fit, kept: list[int]) -> Observations:
        """With those places of the design."""
        levels, counted = fit.rows.levels, self._rows_counted(fit)
        shape = self._stacks[levels].shape

        def read(node: Node) -> Array:
            values = self._read(node, levels)
            may_hold_junk = node.varies and (fit.where is not ONE or node in self._equations.fitted)
            return _only(counted, values) if may_hold_junk else values

        if fit.weight is ONE:
            weights = None if counted is None else np.ascontiguousarray(counted, float)
        else:
            weights = np.ascontiguousarray(_only(counted, self._whole(fit.weight, levels)), float)
        design, instruments = ([nodes[j] for j in kept] for nodes in (fit.design, fit.instruments))
        return Observations(
            shape,
            list(map(read, fit.responses)),
            list(map(read, design)),
            next((j for j, pair in enumerate(zip(design, instruments, strict=True)) if pair == (ONE, ONE)), None),
            weights,
            None if fit.offset is ZERO else read(fit.offset),
            None if instruments == design else list(map(read, instruments)),
            fit.responses[0].kind == ir.Kind.BOOLEAN,
        )

    def _explain_redundancy(self, fit: Fit, data: Observations, redundant: Array) -> None:
        given = [*data.design, *([] if data.weights is None else [data.weights])]
        is_finite = np.isfinite(sum(data.full(each).sum(axis=1) for each in given))
        self._fail(~is_finite, f"`{fit.name}` has a column or a weight that is not finite")
        self._fail(data.total_weight == 0, f"`{fit.name}` has no row with any weight")
        for j in np.flatnonzero(redundant.any(axis=0)).tolist():
            if fit.design[j] not in self._equations.optional:
                fault = f"{fit.names[j]} is constant, or a linear function of the other columns"
                self._fail(redundant[:, j], f"`{fit.name}` has a singular design: {fault}")

    def _gradient(self, fit: Fit) -> Array:
        return self._adjoints.setdefault(fit, np.zeros(self._values[fit].shape))

    def _differentiate(self, fit: Fit, gradient: Array) -> None:
        (solution, weights), levels, fitted = self._fits[fit], fit.rows.levels, self._equations.fitted
        by_weight, counted = solution.influence(gradient), self._counted[fit]
        influence = weighted(by_weight, weights)
        if fit.classical and not self._equations.robust:
            # Scaled to the classical variance, it keeps its correlation with the other parts of the estimator.
            own, wanted = self._influences.variance_of(levels, influence), solution.classical_variance(gradient)
            self._influences.add(levels, influence * np.sqrt(np.where(own > 0, wanted / own, 0))[:, None], counted)
            return
        self._influences.add(levels, influence, counted)
        if fit.weight in fitted:
            self._pass_back(fit.weight, levels, _only(counted, by_weight))
        if not any(node in fitted for node in (fit.offset, *fit.columns)):
            return
        found = solution.sensitivities(gradient)
        by_predictor, residuals = weighted(found.predictor, weights), weighted(found.residuals, weights)
        self._pass_back(fit.offset, levels, by_predictor)
        for response, slope in zip(fit.responses, found.responses, strict=True):
            self._pass_back(response, levels, weighted(np.broadcast_to(slope, residuals.shape), weights))
        for nodes, factors, rows in (
            (fit.design, solution.coefficients, by_predictor),
            (fit.instruments, found.multipliers, residuals),
        ):
            for j, node in enumerate(nodes):
                if node in fitted:
                    self._pass_back(node, levels, factors[:, j, None] * rows)


def _only(counted: Array | None, values: Array) -> Array:
    """Zero in the other rows, whatever they hold."""
    return values if counted is None else np.asarray(select(counted, np.asarray(values, float), 0))


def _product(adjoint: Array, factor: Array) -> Array:
    return _unless_unused(adjoint * factor, adjoint)


def _total(adjoint: Array, factor: Array) -> Array:
    """Each replication's sum of their `_product`."""
    if np.ndim(factor) == 0 or factor.shape != adjoint.shape:
        return np.asarray(_product(adjoint, factor).sum(axis=1))
    adjoint = np.ascontiguousarray(adjoint)
    total = np.vecdot(adjoint, np.ascontiguousarray(factor))
    return np.asarray(total if np.isfinite(total).all() else np.vecdot(adjoint, _only(adjoint != 0, factor)))


def _unless_unused(term: Array, adjoint: Array) -> Array:
    """A value that plays no part may be junk, and then so is its derivative."""
    return term if np.isfinite(term.sum()) else np.where(adjoint == 0, 0, term)

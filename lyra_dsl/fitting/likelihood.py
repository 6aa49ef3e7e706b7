"""Maximum likelihood for a family whose rows contribute one by one, from the derivatives in its record."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from lyra_dsl.analysis import derivatives
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.fitting.design import DesignMatrix, ModelSolution, Observations, Sensitivities, weighted
from lyra_dsl.fitting.linear_algebra import combination, cross_products, inner, layout, times
from lyra_dsl.fitting.newton import LAST_STEP, LOST_INFORMATION, maximise
from lyra_dsl.ir import ZERO, Argument, Node
from lyra_dsl.ir.folding import minus
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.library import Exp, Sigmoid
from lyra_dsl.models import Family
from lyra_dsl.runtime.ragged.rows import Array

_NEAR_ROUNDING = 1e-13


class _Formulas(NamedTuple):
    responses: list[Node]
    predictors: list[Node]  # the linear predictor, and then the ancillary parameters
    scores: list[Node]
    information: list[list[Node]]  # the second derivatives, negated
    has_log_link: bool


@cache
def _formulas(family: Family, is_zero: tuple[bool, ...], keeps_tails: bool, is_boolean: bool) -> _Formulas:
    responses = [ZERO if zero else Argument(f"#response {place}") for place, zero in enumerate(is_zero)]
    predictors: list[Node] = [Argument(f"#predictor {place}") for place in range(1 + len(family.ancillary))]
    scores = family.scores(responses, predictors)
    information = [[minus(ZERO, each) for each in row] for row in family.curvatures(responses, predictors)]
    mean = family.mean(predictors) if family.mean else None
    if family.is_canonical and mean and not keeps_tails:
        # Fewer operations. The digits that they lose in a tail count in a population, but in no sample.
        slope = rewritten([derivatives.derivative(mean, predictors[0])], {Sigmoid(-predictors[0]): 1 - mean})[0]
        scores, information = [responses[0] - mean], [[slope]]
    elif family.is_symmetric and is_boolean:  # so that only one tail is computed
        sign = 1 - 2 * responses[0]
        mirrored = [ZERO], [sign * predictors[0]]
        scores, information = [sign * family.scores(*mirrored)[0]], [[minus(ZERO, family.curvatures(*mirrored)[0][0])]]
    return _Formulas(list(responses), predictors, scores, information, isinstance(mean, Exp))


@dataclass
class _Likelihoods:
    """`known` holds the rows' values at the coefficients that were last tried."""

    formulas: _Formulas
    columns: Array
    intercept: int | None
    gram: Array
    responses: Sequence[Array]
    weights: Array | None
    offset: Array | None
    is_at_constant: bool  # whether the next coefficients to be tried are zero, but for the intercept
    known: dict[Node, Array] = field(default_factory=dict)

    def only(self, chosen: Array) -> Self:
        weights, offset = (None if each is None else each[chosen] for each in (self.weights, self.offset))
        responses = [each[chosen] for each in self.responses]
        return replace(self, columns=self.columns[chosen], responses=responses, weights=weights, offset=offset)

    def move_to(self, coefficients: Array) -> None:
        formulas, width, at = self.formulas, self.columns.shape[1], self.intercept
        if self.is_at_constant:
            eta = np.zeros((len(coefficients), 1)) if at is None else coefficients[:, at, None].copy()
        else:
            eta = combination(coefficients[:, :width], self.columns)
        ancillary = np.ascontiguousarray(coefficients.T[width:, :, None])
        predictors = [eta if self.offset is None else eta + self.offset, *ancillary]
        given = zip([*formulas.responses, *formulas.predictors], [*self.responses, *predictors], strict=True)
        self.known, self.is_at_constant = {node: values for node, values in given if node is not ZERO}, False

    def derivatives(self, coefficients: Array) -> tuple[Array, Array]:
        formulas, columns, width = self.formulas, self.columns, self.columns.shape[1]
        is_constant, order = self.is_at_constant, layout(coefficients.shape[1])
        self.move_to(coefficients)
        self.compute([*formulas.scores, *[each for row in formulas.information for each in row]])
        score = np.empty(coefficients.shape, order=order)
        information = np.empty(coefficients.shape + coefficients.shape[1:], order=order)
        score[:, :width] = times(columns, self._terms(formulas.scores[0]))
        if is_constant and (own := self.known[formulas.information[0][0]]).shape == (len(columns), 1):
            information[:, :width, :width] = self.gram * own[:, None]
        else:
            own = self._terms(formulas.information[0][0])
            information[:, :width, :width] = cross_products(columns, own, self.intercept)
        for j, row in enumerate(formulas.information[1:], width):
            score[:, j] = self._terms(formulas.scores[j - width + 1]).sum(axis=1)
            sums = [times(columns, self._terms(row[0])), *[self._terms(each).sum(axis=1) for each in row[1:]]]
            information[:, j] = information[:, :, j] = np.column_stack(sums)
        return score, information

    def log_rate(self, zeros: Array) -> Array:
        """Under a log link, the log of the observed counts over those that are expected at zero."""
        self.move_to(zeros)
        self.compute(nodes := [self.formulas.scores[0], self.formulas.information[0][0]])
        score, information = (self._terms(node).sum(axis=1) for node in nodes)
        rate = np.log1p(score / information)
        return np.where(np.isfinite(rate), rate, 0)

    def compute(self, nodes: Sequence[Node]) -> None:
        """Adds to `known`. A row without weight may hold anything, such as a time of 0, and gives 0."""
        for node, values in zip(nodes, evaluate(nodes, {}, self.known), strict=True):
            is_clean = self.weights is None or np.isfinite(values.sum())
            self.known[node] = values if is_clean else np.where(self.weights == 0, 0, values)

    def _terms(self, node: Node) -> Array:
        values, shape = weighted(self.known[node], self.weights), self.responses[0].shape
        return values if values.shape == shape else np.ascontiguousarray(np.broadcast_to(values, shape))


class MaximumLikelihood(ModelSolution):
    """`start` holds coefficients that are thought to be near the maximum. `last_step` is as for `maximise`.

    It is given for a population, whose probabilities near 1 then keep all their digits.
    """

    def __init__(
        self, family: Family, data: Observations, start: Array | None = None, last_step: float | None = None
    ) -> None:
        self._x = x = DesignMatrix.of(data.design, data)
        self._width = width = len(data.design)
        is_zero = tuple(np.ndim(each) == 0 and each == 0 for each in data.responses)
        formulas = _formulas(family, is_zero, keeps_tails=last_step is not None, is_boolean=data.is_boolean)
        offset, responses = (
            None if data.offset is None else data.full(data.offset),
            list(map(data.full, data.responses)),
        )
        self._rows = rows = _Likelihoods(
            formulas, x.columns, data.intercept, x.gram, responses, data.weights, offset, is_at_constant=True
        )
        count, size = data.shape[0], width + len(family.ancillary)
        self.redundant, origin = np.zeros((count, size), bool), np.zeros((count, size), order=layout(size))
        self.redundant[:, :width] = x.redundant
        if formulas.has_log_link and (at := data.intercept) is not None:
            origin[:, at], rows.is_at_constant = rows.log_rate(origin), True
        metric = np.zeros((count, size, size), order=layout(size)) + np.eye(size)
        metric[:, :width, :width] = x.gram / data.total_weight[:, None, None]
        guess = self._guess(family, data) if start is None else x.centred(start)
        lost = LOST_INFORMATION
        if last_step is not None:  # an outcome may then be rarer than any sample shows, until rounding hides it
            lost = _NEAR_ROUNDING * (1 if formulas.has_log_link else np.average(responses[-1], weights=data.weights))
        found = maximise(rows, origin, metric, self.redundant, last_step or LAST_STEP, guess, lost)
        centred, self._covariance, self.failures = found
        rows.move_to(centred)
        self.coefficients = x.uncentred(centred)

    def _guess(self, family: Family, data: Observations) -> Array | None:
        """From least squares."""
        if not family.guess or (at := data.intercept) is None or data.offset is not None:
            return None
        moments = times(self._x.columns, weighted(self._rows.responses[0], data.weights))
        coefficients = self._x.inverse.times(moments)
        mean = moments[:, at] / data.total_weight
        intercept, scale = family.guess(mean, inner(coefficients, moments) / data.total_weight - mean**2)
        coefficients *= scale[:, None]
        coefficients[:, at] = intercept
        return coefficients

    def influence(self, gradient: Array) -> Array:
        self._rows.compute(self._rows.formulas.scores)
        return self._along(self._multipliers(gradient), self._rows.formulas.scores)

    def sensitivities(self, gradient: Array) -> Sensitivities:
        formulas, multipliers = self._rows.formulas, self._multipliers(gradient)
        slopes = [derivatives.gradient(score, set(formulas.responses) - {ZERO}) for score in formulas.scores]
        by_response = [[own.get(response, ZERO) for own in slopes] for response in formulas.responses]
        self._rows.compute([*formulas.scores, *formulas.information[0], *[it for nodes in by_response for it in nodes]])
        return Sensitivities(
            self._x.uncentred(multipliers),
            self._rows.known[formulas.scores[0]],
            -self._along(multipliers, formulas.information[0]),
            [self._along(multipliers, nodes) for nodes in by_response],
        )

    def classical_variance(self, gradient: Array) -> Array:
        return np.asarray(inner(self._multipliers(gradient), self._x.centred_gradient(gradient)))

    def _multipliers(self, gradient: Array) -> Array:
        return self._covariance.times(self._x.centred_gradient(gradient))

    def _along(self, multipliers: Array, nodes: Sequence[Node]) -> Array:
        """In each row, the sum over the predictors of a node times how far the multipliers move that predictor."""
        known, width = self._rows.known, self._width
        total = combination(multipliers[:, :width], self._x.columns)
        total *= known[nodes[0]]
        for j, node in enumerate(nodes[1:], width):
            total += multipliers[:, j, None] * known[node]
        return np.asarray(total)

"""Cox's partial likelihood, with Efron's ties, weights and (start, stop] intervals.

Tied events each get their mean weight, and influence is by score residuals, as in R's `survival` (Therneau and
Grambsch, Modeling Survival Data, 2000, sections 3.3, 4.5 and 7.3).
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lyra_dsl.fitting.design import DesignMatrix, ModelSolution, Observations, Sensitivities, weighted
from lyra_dsl.fitting.linear_algebra import combination, cross_products, empty_columns, inner, times, totals
from lyra_dsl.fitting.newton import maximise
from lyra_dsl.fitting.risk_sets import RiskSets
from lyra_dsl.runtime.ragged.rows import Array

NO_EVENTS = "there are no events"


@dataclass
class _PartialLikelihoods:
    """Rows are in the order of the risk sets. The last four fields hold at the coefficients that were last tried."""

    sets: RiskSets
    columns: Array
    weights: Array | None
    offset: Array | None
    events: Array  # each one's weight, averaged over its ties; 0 in a censored row
    censored: Array
    risk: Array = field(init=False)  # relative, without the row's weight
    shares: Array = field(init=False)  # one over the total risk at each event
    hazard: Array = field(init=False)  # the baseline's step at each event
    expected: Array = field(init=False)  # the row's number of events

    def only(self, chosen: Array) -> Self:
        weights, offset = (None if each is None else each[chosen] for each in (self.weights, self.offset))
        sets, columns, events = self.sets.only(chosen), self.columns[chosen], self.events[chosen]
        return replace(
            self,
            sets=sets,
            columns=columns,
            weights=weights,
            offset=offset,
            events=events,
            censored=self.censored[chosen],
        )

    def move_to(self, coefficients: Array) -> None:
        sets, eta = self.sets, combination(coefficients, self.columns)
        self.risk = np.exp(eta if self.offset is None else eta + self.offset, out=eta)
        self.shares = sets.at_risk(self.risk.copy() if self.weights is None else self.risk * self.weights)
        self.shares += self.censored  # whose risk set may be empty
        np.divide(sets.event, self.shares, out=self.shares)
        self.hazard = self.shares if self.weights is None else self.events * self.shares
        self.expected = sets.while_at_risk(self.hazard)
        self.expected *= self.risk

    def mean_at_risk(self, values: Array, out: Array | None = None) -> Array:
        """At each event, the mean of the values over its risk set."""
        sums = self.sets.at_risk(values * weighted(self.risk, self.weights))
        return np.asarray(np.multiply(sums, self.shares, out=out))

    def derivatives(self, coefficients: Array) -> tuple[Array, Array]:
        self.move_to(coefficients)
        sets, columns, means = self.sets, self.columns, empty_columns(*self.columns.shape)
        for j in range(columns.shape[1]):
            self.mean_at_risk(columns[:, j], means[:, j])
        score = times(columns, weighted(sets.event - self.expected, self.weights))
        squares = cross_products(columns, weighted(self.expected, self.weights))
        information = squares - cross_products(means, None if self.weights is None else self.events)
        # A column that is constant within each risk set leaves only the rounding error of that difference.
        return score, np.where(np.abs(information) > 1e-13 * np.abs(squares), information, 0)


class Cox(ModelSolution):
    def __init__(self, data: Observations) -> None:
        start, stop, event = data.responses
        event = data.full(event != 0) if data.weights is None else (event != 0) & (data.weights > 0)
        is_from_the_outset = np.ndim(start) == 0 and start == -np.inf
        sets = RiskSets(None if is_from_the_outset else data.full(start), data.full(stop), event)
        weights, offset = (
            None if each is None else sets.sorted(data.full(each)) for each in (data.weights, data.offset)
        )
        if offset is not None and data.offset is not None:  # a constant makes no difference, and might overflow
            offset -= (totals(data.full(data.offset), data.weights) / data.total_weight)[:, None]
        x = DesignMatrix.of(data.design, data, is_centred=True)
        columns = empty_columns(data.shape[0], len(data.design), sets.event.shape[1])
        for j in range(len(data.design)):
            sets.sorted(x.columns[:, j], out=columns[:, j])
        if weights is not None:
            columns *= weights[:, None] > 0
        events = sets.event if weights is None else sets.mean_over_ties(sets.event * weights)
        self._rows = _PartialLikelihoods(sets, columns, weights, offset, events, 1 - sets.event)
        self.redundant, metric = x.redundant, x.gram / data.total_weight[:, None, None]
        found = maximise(self._rows, np.zeros(x.redundant.shape), metric, x.redundant)
        self.coefficients, self._covariance = found.coefficients, found.covariance
        self._rows.move_to(self.coefficients)
        self.failures = {NO_EVENTS: np.count_nonzero(event, axis=1) == 0, **found.failures}

    def influence(self, gradient: Array) -> Array:
        observed, expected = self._score_residuals(gradient)
        return self._rows.sets.unsorted(observed - expected)

    def sensitivities(self, gradient: Array) -> Sensitivities:
        residuals = self._rows.sets.unsorted(self._rows.sets.event - self._rows.expected)
        predictor = self._rows.sets.unsorted(-self._score_residuals(gradient)[1])
        return Sensitivities(self._covariance.times(gradient), residuals, predictor, [np.zeros(())] * 3)

    def classical_variance(self, gradient: Array) -> Array:
        return np.asarray(inner(self._covariance.times(gradient), gradient))

    def _score_residuals(self, gradient: Array) -> tuple[Array, Array]:
        """Each row's part from its own event, and the part that its time at risk takes away."""
        rows, multipliers = self._rows, self._covariance.times(gradient)
        own = combination(multipliers, rows.columns)
        means = rows.mean_at_risk(own)
        observed = rows.sets.event * (own - rows.sets.mean_over_ties(means))
        return observed, own * rows.expected - rows.risk * rows.sets.while_at_risk(means * rows.hazard)

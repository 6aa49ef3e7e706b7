"""Cox's partial likelihood in a population, whether or not its hazards are proportional.

Its root is the limit of the fit (Struthers and Kalbfleisch, 1986), and its influence function is that of Lin and Wei
(1989). Where a time has a probability of its own, Efron's correction for d ties averages over the shares 0, 1/d, 2/d,
... of them that have left the risk set. In the limit that is an integral.
"""

from functools import cache
from typing import Self

import numpy as np

from lyra_dsl.fitting.design import Sensitivities
from lyra_dsl.fitting.newton import maximise
from lyra_dsl.oracle.limits.equations import Block
from lyra_dsl.oracle.limits.points import NoRootError, Points
from lyra_dsl.oracle.limits.risk_sets import PopulationRiskSets
from lyra_dsl.runtime.kernels import Array

_ROUNDING = 1e-13  # all that is left of a column that is constant within each risk set
_EMPTY = 1e-14  # a share of the risk scores that is lost in the rounding of all of them


class PopulationCox:
    """Like a `ModelSolution` of one replication. Its sums run over *steps*: a time, and a share that has left."""

    def __init__(
        self,
        responses: Array,
        nudged: Array,
        offset: Array,
        x: Array,
        mass: Array,
        points: Points,
        block: Block,
        guess: Array | None,
        last_step: float,
    ) -> None:
        times, self._event = responses[:2], responses[2]
        if not mass @ self._event > 0:
            raise NoRootError(f"{block.subject} has no events", block.span)
        self._offset, self._x, self._mass = offset - mass @ offset, x, mass
        self._sets = sets = PopulationRiskSets(times, times == nudged, mass, points)
        events = sets.ending(mass * self._event)
        self._node, self._left, self._share = _steps(sets, events, sets.ending(self._event), points)
        self._events = events[self._node] * self._share
        start, metric = np.zeros((1, len(x))), ((x * mass) @ x.T)[None]
        redundant = start > 0
        if guess is not None and points.origin is not None:  # the root of another sample is surely near
            start, guess = guess, None
        self.coefficients, self._covariance, self.failures = maximise(self, start, metric, redundant, last_step, guess)

    def only(self, chosen: Array) -> Self:
        return self

    def derivatives(self, coefficients: Array) -> tuple[Array, Array]:
        self._risk = np.exp(coefficients[0] @ self._x + self._offset)
        terms = np.vstack([np.ones(len(self._risk)), self._x]) * (self._mass * self._risk)
        sums = self._sets.at_risk(terms).take(self._node, axis=1)
        if self._left.any():
            sums -= self._left * self._sets.ending(terms * self._event).take(self._node, axis=1)
        self._inverse = inverse = np.where(sums[0] > _EMPTY * terms[0].sum(), 1 / sums[0], 0)
        self._means, self._hazard = sums[1:] * inverse, self._events * inverse
        self._expected = self._accumulated(self._hazard)
        score = self._x @ (self._mass * self._event) - self._means @ self._events
        squares = (self._x * (self._mass * self._expected)) @ self._x.T
        information = squares - (self._means * self._events) @ self._means.T
        return score[None], np.where(np.abs(information) > _ROUNDING * np.abs(squares), information, 0)[None]

    def _by_node(self, of_steps: Array) -> Array:
        return np.array([np.bincount(self._node, each, self._sets.size) for each in np.atleast_2d(of_steps)])

    def _accumulated(self, of_steps: Array) -> Array:
        """The sum over the steps at which each row is at risk, times its risk score."""
        total = self._sets.while_at_risk(self._by_node(of_steps))
        if self._left.any():
            total -= self._event * self._sets.at_end(self._by_node(of_steps * self._left))
        return total * self._risk

    def influence(self, gradient: Array) -> Array:
        at_event = self._sets.at_end(self._by_node(self._means * self._share))
        return self._covariance.times(gradient) @ (self._event * (self._x - at_event) + self._by_predictor())

    def sensitivities(self, gradient: Array) -> Sensitivities:
        multipliers = self._covariance.times(gradient)
        return Sensitivities(multipliers, self._event - self._expected, multipliers @ self._by_predictor(), [])

    def classical_variance(self, gradient: Array) -> Array:
        return (self._covariance.times(gradient) * gradient).sum(axis=1)

    def leverage(self) -> float:
        """The share of its own risk set that an event's row holds, on average over the events."""
        events = self._mass * self._event
        (inverse,) = self._sets.at_end(self._by_node(self._inverse * self._share))
        return float(events @ (self._mass * self._risk * inverse) / events.sum())

    def _by_predictor(self) -> Array:
        return self._accumulated(self._means * self._hazard) - self._x * self._expected


def _steps(sets: PopulationRiskSets, events: Array, counts: Array, points: Points) -> tuple[Array, Array, Array]:
    """The node of each step, the share of its events that have left, and the step's own share of those events."""
    if points.is_table:
        ties = np.rint(counts).astype(np.intp)
        node = np.repeat(np.arange(sets.size), ties)
        return node, (np.arange(len(node)) - node.searchsorted(node)) / ties[node], 1 / ties[node]
    tied, single = (np.flatnonzero((events != 0) & kind) for kind in (sets.is_atom, ~sets.is_atom))
    left, share = _efron_rule()
    # A sampled point stands for its neighbours on both sides, so half of it is at risk at its own time.
    own = np.full(len(single), 0 if points.time_nodes else 0.5)
    return (
        np.concatenate([single, np.repeat(tied, len(left))]),
        np.concatenate([own, np.tile(left, len(tied))]),
        np.concatenate([np.ones(len(single)), np.tile(share, len(tied))]),
    )


@cache
def _efron_rule() -> tuple[Array, Array]:
    """Gauss-Legendre panels that shrink towards 1, where a risk set in which nearly all fail is nearly empty."""
    nodes, weights = np.polynomial.legendre.leggauss(10)
    edges = 1 - np.append(3.0 ** -np.arange(12), 0)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()

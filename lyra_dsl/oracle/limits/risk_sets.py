"""Sums over those at risk at each time, from weighted points whose times may be continuous.

Summing a step function over quadrature points would give few digits. So each point's mass is shared among the Gauss
nodes of its stretch of time, by Lagrange interpolation. That gives the density of the times at those nodes, as a
polynomial that has the points' own moments, and the polynomial is then integrated. A time with a probability of its
own, an atom, is a node by itself, and so is each time of a sample.

A partial likelihood is the same on any increasing scale of time. The scale here is one on which densities fade to zero
at an open end, such as the logarithm gives at 0, where a Weibull density is singular.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse, special

from lyra_dsl.oracle.limits.points import Points
from lyra_dsl.oracle.quadrature.subdivision import OverBudgetError
from lyra_dsl.runtime.kernels import Array

_MOST_STRETCHES = 64
_MOST_ENTRIES = 1.2e7
_STRETCH = 2.0  # the logistic scale of time, in standard deviations of its logarithm


class PopulationRiskSets:
    """`times` holds each row's start and stop. Arrays of rows or of nodes have those along their last axis."""

    def __init__(self, times: Array, is_atom: Array, mass: Array, points: Points) -> None:
        if points.time_nodes and points.time_places is None and not is_atom.all():
            shares = self._interpolated(times, is_atom, mass, points)
        else:
            if times[0].max() < times[1].min() and is_atom[0].all():  # no one enters late
                times, is_atom = times[1:], is_atom[1:]
            nodes, places = np.unique(times, return_inverse=True)
            self.size, self._within = len(nodes), None
            self.is_atom = np.bincount(places[is_atom], minlength=self.size) > 0
            shares = [_matrix(np.ones(len(own)), own, np.arange(len(own) + 1), self.size) for own in places]
            if points.time_places is not None and not is_atom.all():
                of_rows = np.broadcast_to(points.time_places, times.shape)
                self._within = _within_panels(places[~is_atom], of_rows[~is_atom], self.is_atom, points.time_nodes)
        self._stop, self._followed = shares[-1], shares[1] - shares[0] if shares[1:] else shares[0]

    def _interpolated(self, times: Array, is_atom: Array, mass: Array, points: Points) -> list[sparse.csr_array]:
        degree, moving = points.time_nodes, times[~is_atom]
        atoms = np.union1d(times[is_atom], points.time_edges)
        if len(atoms) > _MOST_STRETCHES or len(moving) * degree > _MOST_ENTRIES:
            raise OverBudgetError
        scale = _time_scale(moving, np.broadcast_to(mass, times.shape)[~is_atom], atoms)
        edges = np.concatenate([[0], scale(atoms), [1]])
        # A stretch of `degree` nodes comes before each atom, and after the last.
        self.size = (degree + 1) * len(atoms) + degree
        self.is_atom = np.arange(self.size) % (degree + 1) == degree
        to_nodes, later = _stretch(degree)
        blocks = [later - np.triu(np.ones((degree, degree))), [[0]]] * len(edges)
        self._within = sparse.csr_array(sparse.block_diag(blocks[:-3]))
        shares = []
        for own, is_fixed in zip(times, is_atom, strict=True):
            stretch, lengths = atoms.searchsorted(own), np.where(is_fixed, 1, degree)
            starts = np.append(0, lengths.cumsum())
            first = stretch * (degree + 1) + degree * is_fixed
            nodes = np.repeat(first - starts[:-1], lengths) + np.arange(starts[-1])
            low, high = edges[stretch[~is_fixed]], edges[stretch[~is_fixed] + 1]
            place = np.nan_to_num((2 * scale(own[~is_fixed]) - low - high) / (high - low)).clip(-1, 1)
            entries = np.ones(len(nodes))
            entries[np.repeat(~is_fixed, lengths)] = (legendre.legvander(place, degree - 1) @ to_nodes).ravel()
            shares.append(_matrix(entries, nodes, starts, self.size))
        return shares

    def ending(self, of_rows: Array) -> Array:
        """At each node, the sum over the rows that stop there."""
        return _times(self._stop.T, of_rows)

    def at_end(self, of_nodes: Array) -> Array:
        """For each row, the value at its stop."""
        return _times(self._stop, of_nodes)

    def at_risk(self, of_rows: Array) -> Array:
        """At each node, the sum over the rows that have started before it and not yet stopped."""
        changes = _times(self._followed.T, of_rows)
        total = changes[:, ::-1].cumsum(axis=1)[:, ::-1]
        return total if self._within is None else total + changes @ self._within.T

    def while_at_risk(self, of_nodes: Array) -> Array:
        """For each row, the sum over the nodes at which it is at risk."""
        total = of_nodes.cumsum(axis=1)
        return _times(self._followed, total if self._within is None else total + of_nodes @ self._within)


def _times(matrix: sparse.sparray, vectors: Array) -> Array:
    """One at a time. SciPy would interleave several, and each later pass over them would be many times slower."""
    return matrix @ vectors if vectors.ndim == 1 else np.array([matrix @ each for each in vectors])


def _within_panels(nodes: Array, places: Array, is_atom: Array, degree: int) -> sparse.csr_array:
    """What integration adds to a running sum, where the times that move are the Gauss nodes of a rule, in its order."""
    of_node = np.full(len(is_atom), -1)
    of_node[nodes] = places
    (moving,) = (of_node >= 0).nonzero()
    panel, position = np.divmod(of_node[moving], degree)
    is_in_order = (of_node[nodes] == places).all() and (np.diff(of_node[moving]) > 0).all()
    if not is_in_order or is_atom[moving].any() or (np.diff(moving)[np.diff(panel) == 0] > 1).any():
        raise OverBudgetError
    first, second = (panel[:, None] == panel).nonzero()
    entries = _stretch(degree)[1][position[first], position[second]] - (second >= first)
    return sparse.csr_array((entries, (moving[first], moving[second])), shape=(len(is_atom),) * 2)


def _matrix(entries: Array, nodes: Array, starts: Array, size: int) -> sparse.csr_array:
    return sparse.csr_array((entries, nodes, starts), shape=(len(starts) - 1, size))


def _time_scale(times: Array, mass: Array, atoms: Array) -> Callable[[Array], Array]:
    """An increasing map into [0, 1], which is smooth wherever the times lie."""
    below = atoms[(atoms <= times.min()) & np.isfinite(atoms)]

    def stretched(t: Array) -> Array:
        return np.log(np.maximum(t - below[-1], 0)) if len(below) else t

    own = np.nan_to_num(stretched(times), neginf=-700)
    centre = np.average(own, weights=mass)
    spread = np.sqrt(np.average((own - centre) ** 2, weights=mass))
    return lambda t: special.expit((stretched(t) - centre) / (_STRETCH * spread))


@cache
def _stretch(degree: int) -> tuple[Array, Array]:
    """The Legendre series of each node's Lagrange polynomial, and the share of each node's mass after each node."""
    nodes, weights = legendre.leggauss(degree)
    series = (np.arange(degree) + 0.5)[:, None] * legendre.legvander(nodes, degree - 1).T * weights
    return series, -legendre.legval(nodes, legendre.legint(series, lbnd=1)).T / weights

"""A rule for a survival model: Gauss-Legendre panels in the logarithm of time, crossed with a grid of the other draws.

Every unit has the same nodes of time, so a risk set is a plain sum. Draws that move only the density, as an omitted
covariate does, are summed out before anything is solved. See `competing_times` for the change of variables.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse, special

from lyra_dsl.ir import Node, const
from lyra_dsl.library import Draw, Exp
from lyra_dsl.oracle.algebra.noise import noise_of, random_nodes
from lyra_dsl.oracle.algebra.rewrite import canonical
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.limits.competing_times import TIME, Cause, causes, first_time, is_censored, with_minima
from lyra_dsl.oracle.limits.equations import UnitEquations
from lyra_dsl.oracle.limits.grid import NUDGE, TIME_AXIS, Grid, of_level
from lyra_dsl.oracle.limits.parts import Parts
from lyra_dsl.oracle.limits.points import Levels, Points, groups_of
from lyra_dsl.oracle.limits.time_edges import is_finders_input
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.numeric.variates import in_scores
from lyra_dsl.oracle.quadrature.breakpoints import LEVEL, BreakpointFinder, JumpOrKink, of_node
from lyra_dsl.oracle.quadrature.subdivision import OverBudgetError, panel_edges
from lyra_dsl.oracle.rules.gaussian import normal_axis
from lyra_dsl.runtime.kernels import Array

_NODES_IN_A_PANEL = (11, 15, 21, 30)
# Panels end near the quantiles of time at these normal scores. Those in the tails are read off draws that are wider.
_CENTRAL, _EXTREME, _WIDER = (-2, -1, 0, 0.8, 1.6, 2.4), (-9, -6.5, -4.7, -3.2, 3.4, 4.4, 5.4, 6.5, 7.7, 9), 4
_PILOT, _LINES = 2048, 64
_DIGITS = 9  # to which two cuts agree where they are one
_FURTHER = 0.1  # of the range, that each level adds at both ends, so that a moment that diverges never stands still
_CLOSEST = 0.1  # that two of those ends may be, as a share of a central panel
_MOST_PANELS, _NARROWEST_PANEL = 200, 1e-12
_LEAST_MASS, _LOST_IN_A_PANEL = 1e-30, 1e-13
_CELLS_AT_ONCE = 50_000
_ADDITIONS_FOR_A_POINT = 2_000  # on which equations are solved


class TimeGrid:
    """Raises `OverBudgetError` where the variables can't be changed."""

    is_table = False

    def __init__(self, equations: UnitEquations, constants: Constants, cache: Cache) -> None:
        stops = [row.responses[1] for block in equations.blocks if block.family.is_survival for row in block.rows]
        columns = {symbol: with_minima(column) for symbol, column in equations.columns.items()}
        firsts = [first_time(columns[stop]) for stop in stops if stop in columns]
        firsts = firsts or list(filter(is_censored, map(first_time, columns.values())))  # as in a model of rates
        if len(set(map(noise_of, firsts))) != 1:  # as where a unit has several patients
            raise OverBudgetError
        first = min(firsts, key=lambda time: len(random_nodes([time])))
        if not (found := causes(first, list(columns.values()), constants)):
            raise OverBudgetError
        if not any(cause.time is TIME for cause in found):
            raise OverBudgetError
        self._symbols, parts = list(equations.columns), Parts([TIME], constants, {})
        self._columns = [parts.function(cause.columns) for cause in found]
        self._read = list(parts.columns)
        self._chances = parts.function([cause.chance for cause in found])
        self._times = [None if cause.time is TIME else constants.at(cause.time) for cause in found]
        self._grid = Grid(UnitEquations([], parts.columns, None, []), constants, cache)
        self._edges = _panel_edges(first, found, constants)
        self.first_levels, self.cost = {TIME_AXIS: 0} | self._grid.first_levels, self._columns[0].cost

    def describe(self) -> str:
        return self._grid.describe(further_dimensions=1)

    def points(self, levels: Levels, most: float) -> Points:
        degree, level = of_level(_NODES_IN_A_PANEL, levels[TIME_AXIS]), levels[TIME_AXIS]
        effort = degree * len(self._edges) * self._chances.cost / _ADDITIONS_FOR_A_POINT
        others = self._grid.points({axis: levels[axis] for axis in self._grid.first_levels}, most / max(effort, 1))
        group = groups_of([others.columns[it] for it in self._read], len(others.mass))
        _, firsts = np.unique(group, return_index=True)
        # The first rule is worth solving only if one that is finer along each axis can be afforded too.
        growth = 1.5 ** len(levels) if levels == self.first_levels else 1
        if growth * len(firsts) * degree * len(self._edges) * len(self._times) > 2 * most:
            raise OverBudgetError
        for _ in range(2):
            edges = self._edges.copy()
            edges[[0, -1]] += _FURTHER * level * (edges[[0, -1]] - np.median(edges))
            times, weights = _nodes(edges[:-1], edges[1:], degree)
            by_cause = self._masses(others, group, times, weights)
            if abs(1 - sum(map(np.sum, by_cause))) < len(edges) * _LOST_IN_A_PANEL or not self._subdivide(
                others, degree
            ):
                break
        masses, places, columns, nudged = [], [], [], []
        for time, mass, function in zip(self._times, by_cause, self._columns, strict=True):
            line, node = (mass > _LEAST_MASS).nonzero()
            known, own = take({it: others.columns[it] for it in self._read}, firsts[line]), times[node]
            masses.append(mass[line, node])
            places.append(node if time is None else np.full(len(node), -1))
            columns.append(np.broadcast_arrays(own, *function(known | {TIME: own}))[1:])
            nudged.append(np.broadcast_arrays(own, *function(known | {TIME: own * (1 + NUDGE)}))[1:])
        mass = np.concatenate(masses)
        return Points(
            mass / mass.sum(),
            self._joined(columns),
            mass,
            nudged=self._joined(nudged),
            time_nodes=degree,
            time_places=np.concatenate(places),
            lost_mass=abs(1 - mass.sum()),
            work=effort * len(others.mass),
        )

    def _joined(self, by_cause: Sequence[Sequence[Array]]) -> dict[Node, Array]:
        return dict(zip(self._symbols, map(np.concatenate, zip(*by_cause, strict=True)), strict=True))

    def _subdivide(self, others: Points, degree: int) -> bool:
        """Halves each panel whose mass then changes, and adds panels at an end that has mass. Whether it did either."""

        def mass(low: Array, high: Array) -> Array:
            by_cause = self._masses(others, np.zeros(len(others.mass), int), *_nodes(low, high, degree))
            own = [it for time, it in zip(self._times, by_cause, strict=True) if time is None]
            return np.sum(own, axis=0).reshape(-1, degree).sum(axis=1)

        edges, count = self._edges, len(self._edges)
        while len(edges) < _MOST_PANELS and (is_open := mass(edges[[0, -2]], edges[[1, -1]]) > _LOST_IN_A_PANEL).any():
            edges = np.union1d(edges, (3 * edges[[0, -1]] - 2 * edges[[1, -2]])[is_open])
        low, high = edges[:-1], edges[1:]
        while len(low):
            if len(edges) > _MOST_PANELS:
                raise OverBudgetError
            middle = (low + high) / 2
            is_split = np.abs(mass(low, middle) + mass(middle, high) - mass(low, high)) > _LOST_IN_A_PANEL
            low, middle, high = (it[is_split & (high - low > _NARROWEST_PANEL)] for it in (low, middle, high))
            edges, low, high = np.union1d(edges, middle), np.append(low, middle), np.append(middle, high)
        self._edges = edges
        return len(edges) > count

    def _masses(self, others: Points, group: Array, times: Array, weights: Array) -> list[Array]:
        """For each cause, its probability at each node of time, summed over the points in each group."""
        totals = [np.zeros((group.max() + 1, len(times) if time is None else 1)) for time in self._times]
        for rows in np.array_split(group.argsort(kind="stable"), math.ceil(len(group) * len(times) / _CELLS_AT_ONCE)):
            low, high = group[rows[0]], group[rows[-1]] + 1
            starts = group[rows].searchsorted(np.arange(low, high + 1))
            shares = sparse.csr_array((others.mass[rows], np.arange(len(rows)), starts), (high - low, len(rows)))
            chances = self._chances(take(others.columns, rows[:, None]) | {TIME: times})
            for total, chance in zip(totals, chances, strict=True):
                total[low:high] += shares @ np.broadcast_to(chance, (len(rows), total.shape[1]))
        return [total * weights if time is None else total for time, total in zip(self._times, totals, strict=True)]


def _nodes(low: Array, high: Array, degree: int) -> tuple[Array, Array]:
    (nodes, weights), half = legendre.leggauss(degree), (high - low)[:, None] / 2
    times = np.exp(low[:, None] + half * (nodes + 1))
    return times.ravel(), (half * weights * times).ravel()


def _panel_edges(first: Node, found: Sequence[Cause], constants: Constants) -> Array:
    """In the logarithm of time, to start from. A rule that misses some mass is found out by its sum."""
    (scored,) = in_scores([first])
    scores = [node for node in random_nodes([scored]) if isinstance(node, Draw)]
    pilot, at = np.random.default_rng(0).standard_normal((len(scores), _PILOT)), constants.function_of([scored], scores)
    central, extreme = (
        np.quantile(np.log(at(width * pilot)), special.ndtr(np.array(own) / width), method="nearest")
        for own, width in ((_CENTRAL, 1), (_EXTREME, _WIDER))
    )
    smooth = np.unique([edge for edge in (*central, *extreme) if np.isfinite(edge)])
    if not (narrowest := _CLOSEST * np.diff(central).max()) > 0 or not np.isfinite(narrowest):
        raise OverBudgetError
    low, high = smooth[0] - 3 * narrowest, smooth[-1] + 3 * narrowest
    # A density's steep changes show in its mass. Those of a column show nowhere, and nor do jumps that differ by unit.
    of_densities, _ = _cuts([cause.chance for cause in found], JumpOrKink, low, high, constants)
    of_columns, strays = _cuts([it for cause in found for it in cause.columns], object, low, high, constants)
    if len(strays):
        raise OverBudgetError
    cuts = np.append(of_densities, of_columns)
    edges = list(cuts[np.unique(np.round(cuts, _DIGITS), return_index=True)[1]])
    for edge in smooth:
        if all(abs(edge - known) > narrowest for known in edges):
            edges.append(edge)
    if len(edges) > _MOST_PANELS:
        raise OverBudgetError
    # The last edges move out with the level, so neither may be a sharp one.
    return np.array([min(edges) - narrowest, *sorted(edges), max(edges) + narrowest])


def _cuts(roots: Sequence[Node], kind: type, low: float, high: float, constants: Constants) -> tuple[Array, Array]:
    """The roots' breakpoints of that kind: those at one time for many units, and the others."""
    axis, centre, scale = normal_axis("#time"), float(high + low) / 2, float(high - low) / 16
    known: dict[Node, Node] = {TIME: Exp(const(centre) + const(scale) * axis)}
    nodes = random_nodes(in_scores([canonical(root, known) for root in roots]))
    marks = [mark for node in nodes for mark in of_node(node, False) if isinstance(mark, kind)]
    marks = [mark for mark in dict.fromkeys(marks) if noise_of(mark.signal) & noise_of(axis)]
    finders = [BreakpointFinder(mark, axis, is_finders_input) for mark in marks]
    inputs = dict.fromkeys(node for finder in finders for node in finder.inputs if node not in (axis, LEVEL))
    random = np.random.default_rng(0)
    outer = {node: 2 * random.standard_normal(_LINES) if node.varies else constants.at(node) for node in inputs}
    cuts = panel_edges(axis, finders, outer, _LINES, np.array([-8.0, 8.0]))
    line, place = (np.abs(cuts) < 8).nonzero()
    cuts = centre + scale * cuts[line, place]
    _, firsts, cluster = np.unique(np.round(cuts, _DIGITS), return_index=True, return_inverse=True)
    is_common = np.bincount(np.unique(cluster * _LINES + line) // _LINES) > 1
    return cuts[firsts][is_common], cuts[firsts][~is_common]

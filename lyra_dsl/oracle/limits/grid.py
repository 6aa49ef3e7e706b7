"""Quadrature rules for a unit's draws, as weighted points. One rule serves all the equations and every Newton step.

A rule is a product over the draws' normal scores. A discrete draw is summed, a table's rows are listed, and an axis
with jumps is cut at them, all as in `oracle.quadrature`. A higher level of an axis has more nodes, and reaches further.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy import special

from lyra_dsl import ir
from lyra_dsl.ir import Add, Argument, Node
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.library import AtScore, Probit
from lyra_dsl.oracle.algebra.facts import FARTHEST_SCORE
from lyra_dsl.oracle.algebra.noise import noise_of, random_nodes
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.limits.equations import UnitEquations
from lyra_dsl.oracle.limits.points import Levels, Points
from lyra_dsl.oracle.limits.time_edges import TimeCuts, range_ends, time_cuts
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.numeric.program import Program, is_leaf
from lyra_dsl.oracle.numeric.variates import in_scores
from lyra_dsl.oracle.quadrature.axes import IteratedIntegral
from lyra_dsl.oracle.quadrature.breakpoints import LEVEL, BreakpointFinder
from lyra_dsl.oracle.quadrature.integration import MOST_SOURCES, has_unknown_steps
from lyra_dsl.oracle.quadrature.small_regions import small_region_edges
from lyra_dsl.oracle.quadrature.subdivision import OverBudgetError, panel_edges
from lyra_dsl.oracle.rules.gaussian import collapse
from lyra_dsl.oracle.tables.row_draws import chances, row_draws
from lyra_dsl.runtime.kernels import Array, normal_density

# The rules of each level of refinement. An axis without jumps has Gauss-Hermite rules, and then trapezoidal ones,
# which converge faster where the integrand has poles near the real line, as a logistic function does.
_HERMITE = (2, 3, 8, 12, 16, 22, 30)
_SPACINGS = (0.4, 0.28, 0.2, 0.14, 0.1, 0.07, 0.05)
_NODES_IN_A_PANEL = (12, 16, 22, 30, 42, 60, 84)
_TIME_NODES = (16, 22, 30, 42, 60)
_FIRST_LEVEL = 2  # of an axis without jumps
_REACH, _FURTHER = 7.2, 0.7  # in normal scores
_TYPICAL = 2.5  # a change that is not steep within so many scores is left to refinement
_COUNT_REACH = 10.0
_LEAST_MASS = 1e-30
_MOST_BEFORE_PRUNING = 5  # times the points that a rule may have, since few have less than that mass
_MOST_AXES = 8
_MOST_TABLE_ROWS = 1.2e7
NUDGE, _NUDGE_IN_A_PIECE = 1e-7, 1e-4
_AT_CUTS = -1  # a level at which an axis has its nodes on its jumps and kinks
TIME_AXIS = -1  # the nodes of a Cox model's times are refined like one more axis


class Grid:
    """`first_levels` has an entry for each axis that can be refined. One of `any_size` may serve only for `pieces`."""

    def __init__(
        self,
        equations: UnitEquations,
        constants: Constants,
        cache: Cache,
        cuts: TimeCuts | None = None,
        *,
        any_size: bool = False,
    ) -> None:
        columns = list(equations.columns.values())
        by_symbol = dict(
            zip(equations.columns, collapse(columns, constants.facts(), _MOST_AXES) or columns, strict=True)
        )
        rows = [row for block in equations.blocks if not block.family.log_likelihood for row in block.rows]
        self._symbols, self._stops = (
            list(by_symbol),
            [it for it in by_symbol if any(it is row.responses[1] for row in rows)],
        )
        times = [column for symbol, column in by_symbol.items() if any(symbol in row.responses[:2] for row in rows)]
        self._time_edges = cuts.edges if cuts else tuple(range_ends(times, constants))
        columns, self._rows, self._chances = _with_table_rows(list(by_symbol.values()), constants)
        if any(map(has_unknown_steps, random_nodes(columns))):
            raise OverBudgetError
        if not any_size and noise_of(*columns).bit_count() > MOST_SOURCES:
            raise OverBudgetError
        self._layout = layout = cache.recall(IteratedIntegral, Add(0, 0, *columns), cuts and cuts.axis)
        if not any_size and layout.dimensions > _MOST_AXES:
            raise OverBudgetError
        self.is_table, self._has_times = not layout.axes and len(self._chances) > 1, bool(rows)
        self._program = Program(in_scores(columns), is_leaf)
        self._stages = _stages(self._program.outputs)
        self._known, self._outermost = self._rows.inputs_of(self._program), self._rows.of(layout.constants)
        ranges = self._rows.ranges(_TYPICAL)
        self._finders = [
            [each for each in axis.finders if each.is_needed(ranges) and not _traces_a_chance(each)]
            for axis in layout.axes
        ]
        if cuts:
            in_time = [
                it for symbol, it in zip(by_symbol, self._program.outputs, strict=True) if by_symbol[symbol] in times
            ]
            for depth, finder in cuts.finders(in_time, [axis.score for axis in layout.axes]):
                if not layout.axes[depth].is_stepwise:
                    self._finders[depth].append(finder)
                    self._known |= self._rows.of(it for it in finder.inputs if not it.varies and it is not LEVEL)
        self._regions = small_region_edges(layout, self._rows.row(0))
        counts = [it for it in random_nodes(self._program.outputs) if isinstance(it, AtScore) and it.law.discrete]
        self._counts = noise_of(*[it.score for it in counts])
        self.first_levels: Levels = {
            depth: 0 if self._is_cut(depth) else _FIRST_LEVEL
            for depth, axis in enumerate(layout.axes)
            if not axis.is_stepwise
        }
        if times and self.first_levels:  # the rule must be finer than the polynomials of time
            self.first_levels = {
                at: level + (2 if self._is_cut(at) else 3) for at, level in self.first_levels.items()
            } | {TIME_AXIS: 0}

    @property
    def cost(self) -> int:
        return self._program.cost

    def describe(self, further_dimensions: int = 0) -> str:
        size, rows = self._layout.dimensions + further_dimensions, len(self._chances)
        parts = [f"quadrature in {size} dimension{'s' * (size > 1)}"] * (size > 0)
        parts += [f"a sum over {rows:,} rows of data"] * (rows > 1)
        return " and ".join(parts) or "a sum over the discrete values"

    def time_cuts(self, most: float) -> TimeCuts | None:
        """For another grid, as this one shows them. None where no time is continuous."""
        if not self._stops or not self.first_levels:
            return None

        def stops(points: Points, columns: Mapping[Node, Array]) -> Array:
            return np.hstack([np.broadcast_to(columns[stop], len(points.mass)) for stop in self._stops])

        pilot = self.points(self.first_levels, most)
        times = stops(pilot, pilot.columns)
        if not (moves := times != stops(pilot, pilot.nudged)).any():
            return None
        coarse = dict.fromkeys(self.first_levels, 0)
        cuts = [self.points(coarse | {at: _AT_CUTS}, most) for at in coarse if at != TIME_AXIS and self._finders[at]]
        at_cuts = np.hstack([[], *[stops(each, each.columns) for each in cuts]])
        mass = np.tile(pilot.mass, len(self._stops))
        return time_cuts(self._time_edges, at_cuts, times, moves, mass, self._own_axis())

    def _own_axis(self) -> Node:
        """The score that moves the times most. One of an exponential, say, comes before a normal covariate's."""
        scores, known = [axis.score for axis in self._layout.axes], take(self._known, np.s_[:1])
        of_other_laws = {node.score for node in random_nodes(self._program.outputs) if isinstance(node, AtScore)}

        def rank(moved: Node) -> tuple[bool, float]:
            columns = self._columns(known | {it: np.array([-1.0, 1.0] if it is moved else [0.1, 0.1]) for it in scores})
            effect = float(sum(np.ptp(columns[stop]) for stop in self._stops))
            return effect > 0 and moved in of_other_laws, effect

        return max([axis.score for axis in self._layout.axes if not axis.is_stepwise], key=rank)

    def _is_cut(self, depth: int) -> bool:
        return bool(self._finders[depth] or len(self._regions[depth]))

    def pieces(self, most: float) -> Points:
        """One point inside each piece that the columns' jumps and kinks cut out, and another near it."""
        return self._points({}, most, _NUDGE_IN_A_PIECE)

    def points(self, levels: Levels, most: float) -> Points:
        return self._points(levels, most, NUDGE if self._has_times else 0)

    def _points(self, levels: Levels, most: float, nudge: float) -> Points:
        """An axis without a level has one node between any two cuts."""
        axes, outer = self._layout.axes, self._outermost
        row = np.flatnonzero(self._chances)
        mass = origin_mass = self._chances[row]
        outer, scores = take(outer, row), dict[Node, Array]()
        own_levels = [self._level(depth, levels) for depth in range(len(axes))]
        fewest = [self._fewest_nodes(*each) for each in enumerate(own_levels)]
        for depth, axis in enumerate(axes):
            if len(row) * math.prod(fewest[depth:]) > _MOST_BEFORE_PRUNING * most:
                raise OverBudgetError
            known = {**take(self._known, row), **scores, **outer} if self._has_times else outer
            line, score, weight = self._along(depth, own_levels[depth], known, len(row), 3 * most)
            own_mass = origin_mass[line] if axis.is_stepwise else origin_mass[line] * weight
            kept = np.flatnonzero((own_mass > _LEAST_MASS) & (mass[line] * weight > 0))
            if len(kept) > most:
                raise OverBudgetError
            line, score, origin_mass = line[kept], score[kept], own_mass[kept]
            row, mass, scores = row[line], mass[line] * weight[kept], take(scores, line) | {axis.score: score}
            if axis is not axes[-1]:
                outer = dict(
                    zip(axis.onward.outputs, axis.onward({**take(outer, line), axis.score: score}), strict=True)
                )
        known = take(self._known, row)
        points = Points(mass / mass.sum(), self._columns(known | scores), origin_mass, is_table=self.is_table)
        if not nudge:
            return points
        moved = {
            it.score: scores[it.score] + nudge * math.sin(1 + at) for at, it in enumerate(axes) if not it.is_stepwise
        }
        nodes = of_level(_TIME_NODES, levels.get(TIME_AXIS, 0))
        return points._replace(
            nudged=self._columns(known | scores | moved), time_nodes=nodes, time_edges=self._time_edges
        )

    def _level(self, depth: int, levels: Levels) -> int | None:
        if (level := levels.get(depth)) is None or level == _AT_CUTS or not self._is_cut(depth):
            return level
        return level + levels.get(TIME_AXIS, 0)  # a panel needs more nodes than a polynomial of time has

    def _fewest_nodes(self, depth: int, level: int | None) -> int:
        if level is None or level == _AT_CUTS:
            return int(level is None)
        return 4 * int(of_level(_NODES_IN_A_PANEL, level)) if self._is_cut(depth) else len(_smooth_rule(level)[0])

    def _columns(self, known: Mapping[Node, Array]) -> dict[Node, Array]:
        known, (*variates, columns) = dict(known), self._stages
        for program in variates:
            known[program.outputs[0]] = _by_runs(program, known)
        return dict(zip(self._symbols, columns(known), strict=True))

    def _along(
        self, depth: int, level: int | None, outer: Mapping[Node, Array], lines: int, most: float
    ) -> tuple[Array, Array, Array]:
        """The line, the score and the weight of each node on one axis, given the values of the axes outside it."""
        axis = self._layout.axes[depth]
        if level == _AT_CUTS:
            sharp = [finder for finder in self._finders[depth] if not finder.steep]
            edges = panel_edges(axis.score, sharp, outer, lines, np.array([-_REACH, _REACH]))
            line, place = (np.abs(edges) < _REACH).nonzero()
            return line, edges[line, place], np.ones(len(line))
        if level is not None and not self._is_cut(depth):
            scores, weights = _smooth_rule(level)
            if lines * len(scores) > most:
                raise OverBudgetError
            return np.repeat(np.arange(lines), len(scores)), np.tile(scores, lines), np.tile(weights, lines)
        if level is None:
            start = np.array([-1.0, 1.0]) * (_COUNT_REACH if noise_of(axis.score) & self._counts else FARTHEST_SCORE)
        else:
            start = (_REACH + _FURTHER * level) * np.array([-1, -0.4, 0, 0.4, 1])
        if lines * (2 if level is None else 4 * _NODES_IN_A_PANEL[0]) > most:
            raise OverBudgetError
        start = np.union1d(start, np.clip(self._regions[depth], start[0], start[-1]))
        finders = [
            finder for finder in self._finders[depth] if level is not None or axis.is_stepwise or not finder.steep
        ]
        edges = panel_edges(axis.score, finders, outer, lines, start)
        line, cell = (edges[:, 1:] > edges[:, :-1]).nonzero()
        low, high = edges[line, cell], edges[line, cell + 1]
        if level is None:
            side, nearest = np.where(low >= 0, -1, 1), np.clip(0, low, high)
            first, last = np.maximum(low, nearest - 1), np.minimum(high, nearest + 1)
            inside = first + (last - first) * (0.5 + 0.2 * math.sin(1 + depth))
            return line, inside, np.abs(special.ndtr(side * high) - special.ndtr(side * low))
        nodes, weights = legendre.leggauss(of_level(_NODES_IN_A_PANEL, level))
        if len(line) * len(nodes) > most:
            raise OverBudgetError
        half = (high - low)[:, None] / 2
        scores = low[:, None] + half * (nodes + 1)
        return np.repeat(line, len(nodes)), scores.ravel(), (half * weights * normal_density(scores)).ravel()


def _stages(columns: Sequence[Node]) -> list[Program]:
    """One for each draw's value at its score, and then one for the columns."""

    def program(*outputs: Node) -> Program:
        return Program(outputs, lambda it: is_leaf(it) or (isinstance(it, AtScore) and (it,) != outputs))

    return [*[program(it) for it in random_nodes(columns) if isinstance(it, AtScore)], program(*columns)]


def _by_runs(program: Program, known: Mapping[Node, Array]) -> Array:
    """Once for each run of points with the same inputs. A quantile is costly, and an outer axis has few nodes."""
    inputs = {node: known[node] for node in program.inputs}
    changes = [own[1:] != own[:-1] for own in inputs.values() if np.ndim(own)]
    (edges,) = np.concatenate([[True], np.any(changes, axis=0), [True]]).nonzero()
    return np.repeat(program(take(inputs, edges[:-1]))[0], np.diff(edges))


def _traces_a_chance(finder: BreakpointFinder) -> bool:
    """Summed over a Bernoulli draw, the integrand is as smooth as its chance, so the outer axes need no cut for it."""
    signal = finder.signal
    return isinstance(signal, ir.Sub) and isinstance(signal.left, ir.Const) and isinstance(signal.right, Probit)


def of_level(choices: Sequence[float], level: int) -> Array:
    if level >= len(choices):
        raise OverBudgetError
    return choices[level]


@cache
def _smooth_rule(level: int) -> tuple[Array, Array]:
    if level < len(_HERMITE):
        scores, weights = hermite_e.hermegauss(_HERMITE[level])
    else:
        spacing = of_level(_SPACINGS, level - len(_HERMITE))
        count = math.ceil((_REACH + _FURTHER * (level - 3)) / spacing)
        scores = spacing * (np.arange(-count, count) + 0.5)
        weights = normal_density(scores)
    return scores, weights / weights.sum()


def _with_table_rows(columns: list[Node], constants: Constants) -> tuple[list[Node], Constants, Array]:
    """The columns with an argument for the row of each table, every combination of rows, and its chance."""
    draws = row_draws(Add(0, 0, *columns))
    shares = list(map(chances, draws))
    if not draws:
        return columns, constants, np.ones(1)
    if math.prod(map(len, shares)) > _MOST_TABLE_ROWS:
        raise OverBudgetError
    places = np.indices(list(map(len, shares))).reshape(len(draws), -1)
    symbols: list[Node] = [Argument(f"#table row {number}", ir.Kind.INTEGER) for number in range(len(draws))]
    arguments = {node: np.repeat(column, places.shape[1]) for node, column in constants.arguments.items()}
    rows = Constants(constants.values, arguments | dict(zip(symbols, places.astype(float), strict=True)))
    chance = np.prod([own[place] for own, place in zip(shares, places, strict=True)], axis=0)
    return rewritten(columns, dict(zip(draws, symbols, strict=True))), rows, chance

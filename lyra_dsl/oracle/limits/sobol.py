"""Solves a unit's equations on scrambled Sobol' points, once for each of several independent scrambles.

The last few Bernoulli draws, such as a treatment and a binary outcome, are summed over rather than sampled. That leaves
a smooth function of the other draws, on which Sobol' points gain most. A comparison, such as that of an event time with
its censoring, is treated likewise: one of its draws is sampled once on each side of the jump, and each branch is
weighted by its probability.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lyra_dsl.ir import ZERO, Chance, Eq, Lt, Min, Node
from lyra_dsl.ir.walk import find
from lyra_dsl.library import Draw
from lyra_dsl.oracle.algebra import booleans
from lyra_dsl.oracle.algebra.facts import Facts
from lyra_dsl.oracle.algebra.forms import subtract
from lyra_dsl.oracle.algebra.isolate import isolate
from lyra_dsl.oracle.algebra.linear import collected
from lyra_dsl.oracle.algebra.noise import draws_by_key, noise_of, random_nodes
from lyra_dsl.oracle.algebra.rewrite import canonical, substitute, support_of
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.limits.equations import UnitEquations
from lyra_dsl.oracle.limits.outcomes import is_stand_in
from lyra_dsl.oracle.limits.points import NoRootError, Points, Solved
from lyra_dsl.oracle.limits.solution import solve
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.numeric.program import Program, is_leaf
from lyra_dsl.oracle.numeric.variates import in_variates
from lyra_dsl.oracle.qmc.integrands import Integrands
from lyra_dsl.oracle.qmc.points import Scrambles, probit
from lyra_dsl.oracle.qmc.sobol import SEED
from lyra_dsl.oracle.rules.event_times import terms_of_minimum
from lyra_dsl.oracle.rules.gaussian import collapse, is_normal
from lyra_dsl.runtime.execution.settings import keep_freed_memory
from lyra_dsl.runtime.kernels import Array

SCRAMBLES = 16
_FIRST_POINTS = 1 << 11
_MOST_BRANCHES = 8  # of one point
_MOST_VALUES = 3e7  # held for one scramble
_WORK_BUDGET = 4e9  # in additions
_ROW_COST, _COLUMN_COST = 200, 40
_MOST_COLLAPSED = 32
_NUDGE = 1e-7
_INSIDE = (1e-16, 1 - 2.0**-53)  # a quantile may be infinite at the ends


class SobolSolutions:
    def __init__(
        self, equations: UnitEquations, constants: Constants, cache: Cache, *, uses_rules: bool, with_variance: bool
    ) -> None:
        keep_freed_memory()
        self._equations, self._constants, self._cache = equations, constants, cache
        self._with_variance = with_variance
        columns = list(equations.columns.values())
        most = min(noise_of(*columns).bit_count() // 2, _MOST_COLLAPSED)
        columns = (uses_rules and collapse(columns, constants.facts(), most)) or columns
        integrands = Integrands(columns, constants)
        chances = _chances(integrands.roots)
        cuts = _affordable(chances | _thresholds(columns, integrands.variates, constants.facts()))
        branching = noise_of(*cuts)

        def is_shared(node: Node) -> bool:
            return isinstance(node, Draw) or not noise_of(node) & branching

        self._summed = {draw: Program(own, is_shared) for draw, own in cuts.items()}
        self._program = Program(integrands.roots, is_shared)
        inputs = [node for program in (self._program, *self._summed.values()) for node in program.inputs]
        self._shared = Program([node for node in dict.fromkeys(inputs) if node not in cuts], is_leaf)
        self._sampled: list[Node] = [it for it in integrands.variates if it not in self._summed or it not in chances]
        self._known = constants.inputs_of(self._shared)
        self._has_times = any(not block.family.log_likelihood for block in equations.blocks)
        branches = int(np.prod([len(program.outputs) + 1 for program in self._summed.values()]))
        widths = [len(block.unknowns) for block in equations.blocks for _ in block.rows]
        fitting = sum(_ROW_COST + _COLUMN_COST * width + width**2 / 2 for width in widths) * (1 + self._has_times)
        self._cost = branches * (integrands.point_cost() + fitting)
        self._values = branches * (len(columns) + 4 * sum(widths))
        self._found: dict[int, list[Solved] | NoRootError] = {}
        self._start: Array | None = None

    def sizes(self, budget_scale: float) -> Iterator[int]:
        """The numbers of points in a scramble that can be afforded, each four times the one before."""
        most = min(budget_scale * _WORK_BUDGET / (SCRAMBLES * self._cost), _MOST_VALUES / self._values)
        powers = range(max(int(most), _FIRST_POINTS).bit_length() - 1, _FIRST_POINTS.bit_length() - 2, -2)
        return (1 << power for power in reversed(powers))

    def on(self, count: int) -> list[Solved] | NoRootError:
        if count not in self._found:
            scrambles = Scrambles(max(len(self._sampled), 1), SCRAMBLES, count, SEED)
            try:
                self._found[count] = [
                    self._solved(scrambles.points(np.s_[at : at + 1], 0, count)) for at in range(SCRAMBLES)
                ]
            except NoRootError as error:
                self._found[count], self._start = error, None
        return self._found[count]

    def _solved(self, cube: Array) -> Solved:
        solved = solve(
            self._equations,
            self._points(cube),
            self._constants,
            self._cache,
            self._start,
            with_variance=self._with_variance,
        )
        self._start = solved.estimates
        return solved

    @np.errstate(all="ignore")
    def _points(self, cube: Array) -> Points:
        count = cube.shape[1]
        uniforms = dict(zip(self._sampled, cube, strict=False))
        variates = {node: _variate(node, u) for node, u in uniforms.items() if node not in self._summed}
        known = self._of_origins(variates)
        origin, mass = np.arange(count), np.full(count, 1 / count)
        for draw, program in self._summed.items():
            edges = np.fmin(np.fmax(np.broadcast_arrays(0, *program(known), np.ones(len(mass))), 0), 1)
            if len(edges) > 3:
                edges.sort(axis=0)
            cell, point = (edges[1:] > edges[:-1]).nonzero()
            low, high, origin = edges[cell, point], edges[cell + 1, point], origin[point]
            inside = (
                (low + (high - low) * uniforms[draw][origin]).clip(*_INSIDE) if draw in uniforms else (low + high) / 2
            )
            known, mass = take(known, point) | {draw: _variate(draw, inside)}, mass[point] * (high - low)
        points = Points(mass, self._columns(known), np.broadcast_to(1 / count, len(mass)), origin)
        if not self._has_times:
            return points
        nudges = {node: 1 - _NUDGE * (2 + np.sin(at)) for at, node in enumerate(self._sampled)}
        moved = take(self._of_origins({node: values * nudges[node] for node, values in variates.items()}), origin)
        moved |= {draw: known[draw] * nudges.get(draw, 1) for draw in self._summed}
        return points._replace(nudged=self._columns(moved))

    def _of_origins(self, variates: dict[Node, Array]) -> dict[Node, Array]:
        """What all the branches of a point share."""
        return dict(zip(self._shared.outputs, self._shared(self._known | variates), strict=True))

    def _columns(self, known: dict[Node, Array]) -> dict[Node, Array]:
        return dict(zip(self._equations.columns, self._program(known), strict=True))


def _variate(draw: Node, uniform: Array) -> Array:
    return probit(uniform) if is_normal(draw) else uniform


def _chances(columns: Sequence[Node]) -> dict[Node, list[Node]]:
    """Uniforms that are only compared with chances, each with those chances. The last has the first claim."""
    nodes, chances = random_nodes(columns), dict[Node, list[Node]]()
    others = {*columns, *[arg for node in nodes for arg in node.args[isinstance(node, Chance) :]]}
    for node in nodes:
        if isinstance(node, Chance) and isinstance(node.uniform, Draw) and node.uniform not in others:
            chances.setdefault(node.uniform, []).append(node.probability)
    # A draw with a constant chance is one that Sobol' points split evenly already, but an outcome's is all its noise.
    worth = [it for it, own in chances.items() if any(p.varies for p in own) or is_stand_in(it)]
    worth.sort(key=is_stand_in, reverse=True)  # a treatment comes last, since its weight has the long tail
    return {uniform: chances[uniform] for uniform in worth}


def _thresholds(columns: Sequence[Node], variates: Sequence[Draw], facts: Facts) -> dict[Node, list[Node]]:
    """For each comparison that can be solved for a draw, the share of that draw's values below the place of the jump.

    Strata that are cut in the wrong place would only gain nothing.
    """
    found, by_key = dict[Node, list[Node]](), {it.key: it for it in variates}
    for gap in filter(None, map(_gap, random_nodes(columns))):
        draws = [alike[0] for alike in draws_by_key([gap]).values() if len(alike) == 1 and alike[0].law.density]
        for draw in sorted(draws, key=lambda it: (it.law.name != "exponential", is_normal(it))):
            if solved := isolate(gap, ZERO, draw, facts):
                share = canonical(draw.law.below(facts.clipped(solved.value, *support_of(draw)), *draw.shapes))
                if share.varies:
                    found.setdefault(by_key[draw.key], []).append(in_variates([*columns, share])[-1])
                break
    return found


def _gap(node: Node) -> Node | None:
    """What changes its sign where the node jumps. For `a == min(a, b)` that is `a - b`."""
    for least in find(Min, [node.left]) if isinstance(node, Eq) else ():
        for first in (times := terms_of_minimum(least)):
            if collected(substitute(node.args[0], {least: first})) is ZERO:
                return subtract(first, booleans.extreme(Min, *[it for it in times if it is not first]))
    return node.left if isinstance(node, Lt) else None


def _affordable(cuts: Mapping[Node, list[Node]]) -> dict[Node, list[Node]]:
    """The draws that can be afforded, in an order in which the cuts of each read no later one."""
    chosen: list[Node] = []
    branches = 1
    for draw in reversed(list(cuts)):
        is_ready = not noise_of(*cuts[draw]) & noise_of(draw, *chosen)
        if is_ready and (more := branches * (len(cuts[draw]) + 1)) <= _MOST_BRANCHES:
            chosen, branches = [draw, *chosen], more
    return {draw: cuts[draw] for draw in chosen}

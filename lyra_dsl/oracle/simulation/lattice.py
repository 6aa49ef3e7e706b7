"""Randomised quasi-Monte Carlo across the independent worlds or units of a run, which are its parts.

Each part takes one point of a rank-1 lattice for each of its rows, with a coordinate for each draw. The rows in one
place of all the parts together take every point once, under a random shift of their own (Cranley and Patterson, 1976).
So within a part all draws are independent and uniform, as they should be, and a run's sums are unbiased. Across parts
they are spread evenly, which removes most of the variance that single rows cause. Each place goes through the points
in another order, as in Latin supercube sampling (Owen, 1998).
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lyra_dsl import ir
from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import NO_LEVELS, Levels, Step, sorted_levels
from lyra_dsl.codegen.translation.builder import Builder, step_of
from lyra_dsl.codegen.translation.rounding import inverse_of
from lyra_dsl.ir import Level, Node
from lyra_dsl.ir.fields import attribute, levels, operands
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find
from lyra_dsl.library import Draw, OfLaw
from lyra_dsl.numerics.intervals import Interval
from lyra_dsl.oracle.qmc.points import probit
from lyra_dsl.oracle.simulation.simulator import Simulator
from lyra_dsl.runtime.ragged.rows import Rows
from lyra_dsl.runtime.random.noise import Words
from lyra_dsl.runtime.random.variates import uniform

_FEWEST_PARTS = 8
_MOST_DIMENSIONS = 16  # of one lattice
_SEARCHED_POINTS, _FEWEST_CANDIDATES = 1 << 16, 6  # for each coordinate
_WEIGHT = 0.05  # of each further coordinate of a projection
_CHEAP_INVERSION = 30  # operations
_FOR_AN_INVERSION = 0.15  # of a run's work


class EvenDraw(OfLaw):
    """Stands for a `Draw`, by inversion of uniforms that are spread evenly over the parts."""

    always_varies = is_random = True
    is_pointwise = False

    def enclose(self, ranges: ir.RangeAnalysis) -> Interval:
        return self._between_scores((-ranges.score, ranges.score), self.shapes, ranges)

    def inverted(self, b: Builder, words: py.Expression, crosses: Levels = NO_LEVELS) -> Step:
        law, shapes = self.law, b.floats(self.shapes)
        step = partial(b.step, dtype=float, levels=self.levels, crosses=crosses, is_random=True)
        if law.discrete and law.sample and not any(it.varies for it in self.shapes):  # that is a quick inversion
            return step(py.call(law.sample, words, *shapes))
        if law.name == "uniform":
            return step(py.call(uniform, words))
        invert = probit if law.name == "normal" else inverse_of(self)
        return b.call(invert, step(py.call(uniform, words)), *shapes)


class _LatticeDraw(EvenDraw, op="lattice_draw"):
    """It takes one coordinate of a lattice. The first of the levels `per` numbers the parts."""

    points: ir.ConstantArray = attribute()  # as shares of 2^64
    stream: int = attribute()  # of the shifts
    key: str = attribute()
    shapes: Sequence[Node] = operands()
    per: Iterable[Level] = levels()


@step_of.register
def _lattice_draw(node: _LatticeDraw, b: Builder) -> Step:
    own, parts = node.levels, sorted_levels(node.levels)[0].levels
    shifted = py.call(shifted_points, b.rows(own), b.rows(parts), node.points, py.Local.seed, node.stream)
    return node.inverted(b, shifted, crosses=own - parts)


def shifted_points(rows: Rows, parts: Rows, points: Words, seed: int, stream: int) -> Words:
    """The row in place j of part i has the point i + j, and the j-th shift. Sums of words wrap around."""
    shifts, sizes = np.random.PCG64([seed, stream]).random_raw, np.diff(rows.edges_of(parts))
    places = int(sizes.max(initial=1))
    own = np.tile(points, 2 + places // len(points))[parts.start : parts.start + parts.size + places]
    if rows.size == places * parts.size:
        grid: Words = sliding_window_view(own, places)[:-1] + shifts(places)
        return grid.reshape(-1)
    place = np.arange(rows.size) - rows.broadcast(sizes.cumsum() - sizes, parts)
    words: Words = own.take(rows.broadcast(np.arange(parts.size), parts) + place) + shifts(places).take(place)
    return words


def on_lattices(roots: list[Node], simulator: Simulator) -> list[Node]:
    """Roots like the simulator's, with one lattice for the draws of each set of levels.

    The periods of a history get none, since their rows may come one period at a time.
    """
    keys: dict[Sequence[Level], list[str]] = {}
    has_history = bool(find(ir.Feedback, roots, dependencies))
    for key, (first, *others) in invertible_draws(roots, simulator).items():
        is_in_history = has_history and any(level.ordered for level in first.levels)
        if all(draw.over == first.over for draw in others) and not is_in_history:
            keys.setdefault(first.over, []).append(key)
    chosen = [own[:_MOST_DIMENSIONS] for own in keys.values()]
    if not chosen or simulator.parts.number < _FEWEST_PARTS:
        return roots
    lattice = lattice_points(simulator.parts.number, max(map(len, chosen)))
    coordinates: dict[str, tuple[ir.ConstantArray, int]] = {}
    for number, own in enumerate(chosen):
        order = np.random.default_rng(number).permutation(simulator.parts.number)
        for key, points in zip(own, lattice, strict=False):
            coordinates[key] = ir.ConstantArray(points[order]), len(coordinates)

    def finish(old: Node, new: Node) -> Node:
        if not isinstance(old, Draw) or old.key not in coordinates:
            return new
        return _LatticeDraw(old.law, *coordinates[old.key], old.key, new.args, new.over)

    return rewritten(roots, {}, finish=finish)


def invertible_draws(roots: Sequence[Node], simulator: Simulator) -> dict[str, list[Draw]]:
    """The twins' versions of each draw that an `EvenDraw` may stand for, by key."""
    versions: dict[str, list[Draw]] = {}
    for draw in find(Draw, roots, dependencies):
        versions.setdefault(draw.key, []).append(draw)
    return {key: draws for key, draws in versions.items() if all(_is_suitable(draw, simulator) for draw in draws)}


def _is_suitable(draw: Draw, simulator: Simulator) -> bool:
    """Its rows must lie part by part, and inversion must not cost too much."""
    own = sorted_levels(ir.RowSet(draw.over).levels)
    if not own or len(own) < len(draw.levels) or own[0] is not simulator.parts.level:
        return False
    is_inverted_anyway = draw.law.discrete or draw.law.sample is None or bool(draw.varying)
    cost = 0 if is_inverted_anyway or draw.law.inversion_cost <= _CHEAP_INVERSION else draw.law.inversion_cost
    return cost * simulator.typical_rows(draw) < _FOR_AN_INVERSION * simulator.work


def lattice_points(count: int, dimensions: int) -> list[Words]:
    """By coordinate, as shares of 2^64. Each multiplier is the best of a few, by the worst-case error P2.

    That is a component-by-component search among random candidates.
    """
    random, index = np.random.default_rng(0), np.arange(count)
    share = index / count
    factors = 1 + _WEIGHT * 2 * np.pi**2 * (share * share - share + 1 / 6)
    coprime = np.flatnonzero(np.gcd(index, count) == 1)
    coordinates, product = [index], factors
    while len(coordinates) < dimensions:
        candidates = random.choice(coprime, (min(max(_SEARCHED_POINTS // count, _FEWEST_CANDIDATES), 64), 1))
        candidates = candidates * index % count
        coordinates.append(candidates[(factors[candidates] * product).sum(axis=1).argmin()])
        product = product * factors[coordinates[-1]]
    return [each.astype(np.uint64) * np.uint64((2**64 - 1) // count) for each in coordinates]

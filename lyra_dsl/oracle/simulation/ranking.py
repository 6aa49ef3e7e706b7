"""Array-RQMC (L'Ecuyer, Lécot and Tuffin, 2008): parts that are alike so far get their next draws evenly spread.

The independent parts of a run are ranked by a state that does not read those draws. Neighbours in rank form a block,
and share out the points of a lattice. Its random shift is new for each cell, which is one place in the parts of one
block. Whatever the ranks are, each draw is then uniform, and independent of the state and of its part's other draws. So
a run's sums stay unbiased, and the choice of the state decides only their variance.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from lyra_dsl import ir
from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import NO_LEVELS, Step, sorted_levels
from lyra_dsl.codegen.translation.builder import Builder, step_of
from lyra_dsl.ir import Level, Node
from lyra_dsl.ir.fields import attribute, level, levels, operand, operands
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find, postorder
from lyra_dsl.library import Draw
from lyra_dsl.oracle.numeric.variates import at_uniform
from lyra_dsl.oracle.simulation.importance import without_assertions
from lyra_dsl.oracle.simulation.lattice import EvenDraw, invertible_draws, lattice_points
from lyra_dsl.oracle.simulation.rao_blackwell import reads
from lyra_dsl.oracle.simulation.simulator import Simulator
from lyra_dsl.runtime.kernels import Array
from lyra_dsl.runtime.ragged.rows import Rows
from lyra_dsl.runtime.random.noise import Words

_BLOCK = 64  # parts
_ORDERS = np.random.default_rng(0).random((64, _BLOCK)).argsort()
_MOST_DRAWS, _MOST_STATES = 8, 8
_TYPICAL_SHARES = 0.4, 0.6

Versions = Mapping[str, Sequence[Draw]]


class _Rank(ir.Operation, op="rank_among_parts"):
    """From 0, and with no ties, among the rows that have one place in their parts. All parts have the same places."""

    always_varies = True
    count: int = attribute()
    state: Node = operand()
    parts: Level = level()

    def infer_kind(self, widest: ir.Kind) -> ir.Kind:
        return ir.Kind.INTEGER


@step_of.register
def _rank(node: _Rank, b: Builder) -> Step:
    state = b.broadcast(b.cast(b[node.state]), node.levels)
    return b.step(py.call(ranks_among_parts, state, node.count), int, node.levels, crosses=node.parts.levels)


def ranks_among_parts(states: Array, parts: int) -> Array:
    """Floats are sorted by their bits, the last of which give way to the part's number. That keeps neighbours."""
    numbers, low_bits = np.arange(parts), (1 << parts.bit_length()) - 1
    packed = np.asarray(states, float).view(np.int64).reshape(parts, -1).T & ~low_bits | numbers
    packed.sort()
    ranks = np.empty_like(packed)
    for own, order in zip(ranks, packed & low_bits, strict=True):
        own[order] = numbers
    return ranks.T.reshape(-1)


class _RankedDraw(EvenDraw, op="ranked_draw"):
    """The first of its levels numbers the parts, and any second one their places."""

    points: ir.ConstantArray = attribute()  # of a block, as shares of 2^64
    stream: int = attribute()  # of the shifts, from 1
    key: str = attribute()
    rank: _Rank = operand()
    shapes: Sequence[Node] = operands()
    per: Iterable[Level] = levels()


@step_of.register
def _ranked_draw(node: _RankedDraw, b: Builder) -> Step:
    size, (_, *inner) = len(node.points.entries), sorted_levels(node.levels)
    blocks, places = -(-node.rank.count // size), b.rows(inner[0].levels if inner else NO_LEVELS)

    def by_cell(stream: int) -> Step:
        found = py.call(cell_words, py.Local.seed, stream, blocks, places)
        return b.step(found, None, NO_LEVELS, crosses=places.levels, is_random=True)

    cell = b.operator("//", b[node.rank], b.number(size), int)
    point = b.operator("-", b[node.rank], b.operator("*", cell, b.number(size), int), int)
    if inner:
        cell = b.operator("+", cell, b.operator("*", b.positions(inner[0]), b.number(blocks), int), int)
        point = b.call(reordered, point, by_cell(0), cell, dtype=int)
    return node.inverted(b, py.call(shifted_by_cell, node.points, point, by_cell(node.stream), cell))


def cell_words(seed: int, stream: int, blocks: int, places: Rows) -> Words:
    """Place by place, so that twins with more rows and with fewer share the first ones."""
    return np.random.PCG64([seed, stream, 1]).random_raw(blocks * max(places.longest, 1))


def reordered(points: Array, orders: Words, cells: Array) -> Array:
    """Each cell goes through the points in an order of its own, or the places of a part would all move together."""
    return _ORDERS.take((orders.view(np.int64).take(cells) & _ORDERS.size - _BLOCK) + points)


def shifted_by_cell(points: Words, chosen: Array, shifts: Words, cells: Array) -> Words:
    return np.asarray(points.take(chosen) + shifts.take(cells))


class _Ranking(NamedTuple):
    state: Node
    keys: Sequence[str]  # of the draws


def by_rank(simulator: Simulator) -> list[Node]:
    """The simulator's roots, with the draws that a state was found for."""
    roots, (parts, count, _) = simulator.roots, simulator.parts
    if parts is None or count < 2 * _BLOCK:
        return roots
    draws = {key: own for key, own in invertible_draws(roots, simulator).items() if _have_the_same_places(own)}
    has_history = bool(find(ir.Feedback, roots, dependencies))
    rankings = _in_history(roots, draws) if has_history else chain(_by_sizes(draws), _near_a_jump(roots, draws))
    usable = (it for it in islice(rankings, _MOST_STATES) if it.keys and parts in it.state.levels)
    if not (ranking := next(usable, None)):
        return roots
    keys = ranking.keys[:_MOST_DRAWS]
    # Where a part has one place, all parts are one block, and the rank is the lattice's first coordinate.
    has_places = len(draws[keys[0]][0].levels) > 1
    lattice = lattice_points(_BLOCK, len(keys)) if has_places else lattice_points(count, len(keys) + 1)[1:]
    coordinates = {key: (ir.ConstantArray(lattice[place]), place + 1) for place, key in enumerate(keys)}
    # In a history, the state rests on earlier values of the draws that it ranks.
    state = ir.Feedback("#state", ir.Kind.REAL, sorted_levels(ranking.state.levels)) if has_history else ranking.state

    def finish(old: Node, new: Node) -> Node:
        if not isinstance(old, Draw) or old.key not in coordinates:
            return new
        return _RankedDraw(old.law, *coordinates[old.key], old.key, _Rank(count, state, parts), new.args, new.over)

    *roots, new_state = rewritten([*roots, ranking.state], {}, finish=finish)
    if isinstance(state, ir.Feedback):
        state.close(new_state)
    return roots


def _have_the_same_places(versions: Sequence[Draw]) -> bool:
    """Twins then share a cell's shift just where they shared a row's noise."""
    names, *others = {frozenset(level.name for level in draw.levels) for draw in versions}
    return len(names) <= 2 and not others


def _in_history(roots: Sequence[Node], draws: Versions) -> Iterator[_Ranking]:
    """A period's draws, by how near a decision is, or else by a probability or any value that the past decides."""
    targets = [node.target for node in find(ir.Feedback, roots, dependencies)]
    nodes = [node for node in postorder(targets, without_assertions) if node.contains(ir.Feedback)]
    for state in [
        *[node.left - node.right for node in nodes if isinstance(node, ir.Comparison)],
        *[it.probability for it in nodes if isinstance(it, ir.Chance) and it.probability.contains(ir.Feedback)],
        *[node for node in nodes if isinstance(node, ir.Lag)],
    ]:
        if len(own := sorted_levels(state.levels)) == 2 and own[1].ordered and not own[1].size.varies:
            keys = [key for key in draws if all(draw.levels == state.levels for draw in draws[key])]
            yield _unread(state, keys)


def _by_sizes(draws: Versions) -> Iterator[_Ranking]:
    """The draws of a level in which the twins' numbers of rows differ, by those numbers."""
    keys: dict[tuple[Node, ...], list[str]] = {}
    for key, own in draws.items():
        keys.setdefault(tuple(dict.fromkeys(sorted_levels(draw.levels)[-1].size for draw in own)), []).append(key)
    for sizes in keys:
        state = ir.Add(*[size * 256**place for place, size in enumerate(sizes[:4])], 0)
        if len(sizes) > 1 and len(state.levels) == 1:
            yield _unread(state, keys[sizes])


def _near_a_jump(roots: Sequence[Node], draws: Versions) -> Iterator[_Ranking]:
    """A part's own draws, by how far a comparison of its rows is from changing where those draws are typical."""
    nodes = postorder(roots, without_assertions)
    in_sizes = reads(ir.Add(*[node.size for node in nodes if isinstance(node, Level)], 0, 0)).anywhere
    free = {key for key, own in draws.items() if len(own[0].levels) == 1} - in_sizes

    # Each has a share of its own, since a pole may lie at a median, or where two draws are equal.
    shares = dict(
        zip(sorted(free), np.random.default_rng(0).uniform(*_TYPICAL_SHARES, len(free)).tolist(), strict=True)
    )

    def typical(old: Node, new: Node) -> Node:
        if not isinstance(old, Draw) or old.key not in free:
            return new
        return ir.Var(at_uniform(old, ir.const(shares[old.key]), new.args), "typical", old.over)

    for node in nodes:
        if isinstance(node, ir.Comparison) and len(node.levels) == 1 and find(ir.GroupSummary, [node]):
            (gap,) = rewritten([node.left - node.right], {}, finish=typical)
            yield _unread(gap, sorted(free & reads(node).anywhere))


def _unread(state: Node, keys: Iterable[str]) -> _Ranking:
    """The premise: the state may read those draws only in earlier periods."""
    read = reads(state).anywhere
    return _Ranking(state, [key for key in keys if key not in read])

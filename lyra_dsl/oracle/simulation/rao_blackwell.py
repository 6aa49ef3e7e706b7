"""Rao-Blackwellisation of a sum over rows: a draw that enters it linearly gives way to its conditional mean.

That leaves the expectation as it is if the draw's noise is independent of its parameters, of all that multiplies it,
and of which rows are summed. Noise is compared by key, so it makes no difference which rows those read. The one
exception is a history: what reads only earlier periods of a key is independent of this period's value, so a reward is
replaced by its probability even where later choices depend on it. Those choices still see the draw itself.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from lyra_dsl import ir
from lyra_dsl.ir import Node
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, postorder, unwrap, with_args
from lyra_dsl.library import Draw, Exp, Law
from lyra_dsl.library.law import Moment
from lyra_dsl.market.operations import Picked, Queue
from lyra_dsl.numerics.intervals import POSITIVE
from lyra_dsl.oracle.algebra.noise import key_of
from lyra_dsl.oracle.algebra.rewrite import canonical
from lyra_dsl.oracle.numeric.constants import Constants

_RATIONAL = (ir.Const, ir.Parameter, ir.Add, ir.Mul, ir.Pow)
_WITHIN_A_PERIOD = (ir.Level, ir.LevelId, ir.RowSet, ir.Feedback, Queue, Picked)
_MOST_VISITS = 150  # nodes, which also bounds the recursion


class Reads(NamedTuple):
    """The keys of the noise that something may read."""

    anywhere: frozenset[str] = frozenset()
    earlier: frozenset[str] = frozenset()  # only in periods before its own


def rao_blackwellised(value: Node, rows: Node) -> Node:
    """A value whose sum over the rows has the same expectation."""
    averager = _Averager()
    return averager.mean(value, averager.holding(Reads(), [rows]))


def mean_of(law: Law, shapes: Sequence[Node]) -> Node | None:
    """The law's first moment, where that is a rational function of positive shapes, which floats get right."""
    stand_ins = [ir.Parameter(f"#shape{place}") for place in range(len(shapes))]
    facts = Constants({}, {}).facts(dict.fromkeys(stand_ins, POSITIVE))
    moment = law.moment(Moment(ir.ONE, ir.ZERO, None, None, lambda node: facts.sign(canonical(node))), *stand_ins)
    if moment is None or not all(isinstance(part, _RATIONAL) for part in postorder([canonical(moment)])):
        return None
    return rewritten([canonical(moment)], dict(zip(stand_ins, shapes, strict=True)))[0]


class _Averager:
    """Each method's `held` is what the expression around the node reads, by which the node is multiplied."""

    def __init__(self) -> None:
        self._reads, self._visits = cache(reads), 0

    def holding(self, held: Reads, nodes: Iterable[Node]) -> Reads:
        return Reads(*[frozenset[str]().union(*keys) for keys in zip(held, *map(self._reads, nodes), strict=True)])

    def mean(self, node: Node, held: Reads) -> Node:
        self._visits += node.varies
        if not node.varies or self._visits > _MOST_VISITS:
            return node
        match node:
            case Draw() if self._is_free(node.key, held, dependencies(node)):
                return mean_of(node.law, node.shapes) or node
            case ir.Chance(uniform=Draw() as draw, probability=p) if draw.law.name == "uniform":
                return p if self._is_free(draw.key, held, [p, *draw.over]) else node
            case Picked(name="count") if self._is_free(node.queue.key, held, dependencies(node.queue)):
                return Picked(node.queue, "expected_count", node.over)
            case Exp():
                return with_args(node, [self._log_mean_exp(node.args[0], held)])
            case ir.Alias():
                return _aliased(node, self.mean(node.value, self.holding(held, node.over)))
            case ir.Add() | ir.Sub() | ir.Neg():
                return with_args(node, [self.mean(arg, held) for arg in node.args])
            case ir.Mul():
                return with_args(node, self._in_turn(self.mean, node.args, held))
            case ir.Div():
                return with_args(node, [self.mean(node.left, self.holding(held, [node.right])), node.right])
            case ir.Where() | ir.Pick():
                held = self.holding(held, node.args[:1])
                return with_args(node, [node.args[0], *[self.mean(option, held) for option in node.options]])
            case ir.Not() | ir.And() if node.args[-1].kind == ir.Kind.BOOLEAN:
                return self._probability(node, held)
            case ir.GroupSummary(summary=ir.Summary("sum" | "mean")) | ir.Lookup():
                return self._across_rows(node, held)
        return node

    def _is_free(self, key: str, held: Reads, others: Iterable[Node]) -> bool:
        return key not in self.holding(held, others).anywhere

    def _in_turn(self, average: Callable[[Node, Reads], Node], factors: Sequence[Node], held: Reads) -> list[Node]:
        new = list(factors)
        for place, factor in enumerate(factors[:_MOST_VISITS]):
            new[place] = average(factor, self.holding(held, new[:place] + new[place + 1 :]))
        return new

    def _probability(self, node: Node, held: Reads) -> Node:
        *others, last = node.args
        if (p := self.mean(last, self.holding(held, others))) is last:
            return node
        return ir.Where(ir.And(*others, ir.ONE), p, 0) if isinstance(node, ir.And) else 1 - p

    def _across_rows(self, node: Node, held: Reads) -> Node:
        value, *others = node.args
        held = self.holding(held, [*others, *node.over])
        # Seen from another period, the periods that are "earlier" may be any.
        new = self.mean(value, held if _keeps_period(node) else Reads(held.anywhere | held.earlier))
        if new is value or not isinstance(node, ir.GroupSummary):
            return with_args(node, [new, *others]) if new.levels == value.levels else node
        by = [node.over] if isinstance(node, ir.Aggregate) else []
        return type(node)(ir.Summary(node.summary.name, ir.Kind.REAL), new, node.rows, node.keys, *by)

    def _log_mean_exp(self, node: Node, held: Reads) -> Node:
        """For a log-normal outcome: `scale*z` in an exponent becomes `scale^2/2`."""
        self._visits += node.varies
        if not node.varies or self._visits > _MOST_VISITS:
            return node
        if isinstance(node, ir.Alias):
            return _aliased(node, self._log_mean_exp(node.value, held))
        if isinstance(node, ir.Add):
            return with_args(node, self._in_turn(self._log_mean_exp, node.args, held))
        *scale, last = node.args if isinstance(node, ir.Mul) else [node]
        if (
            isinstance(z := unwrap(last), Draw)
            and z.law.name == "normal"
            and self._is_free(z.key, held, [*scale, *z.over])
        ):
            return ir.Mul(0.5, 1, *scale, *scale)
        return node


def _aliased(node: ir.Alias, value: Node) -> Node:
    """An assertion about the old value itself is dropped, or the draws would still have to be made."""
    if value is not node.value and isinstance(node, ir.Assert) and node.value in postorder([node.holds]):
        return value
    return with_args(node, [value, *node.args[1:]])


def reads(root: Node) -> Reads:
    nodes = postorder([root], dependencies)
    sources = [node for node in nodes if node.is_random]
    everything = frozenset(map(key_of, sources))
    if not all(map(_keeps_period, nodes)):
        return Reads(everything)
    now = postorder([root], lambda node: (node.default, node.along) if isinstance(node, ir.Lag) else dependencies(node))
    timeless = [node for node in sources if not any(level.ordered for own in node.over for level in own.levels)]
    return Reads(frozenset(key_of(node) for node in [*now, *timeless] if node.is_random), everything)


def _keeps_period(node: Node) -> bool:
    """Whether it is known to read no period but its own, or, as a lag does, earlier ones."""
    if isinstance(node, ir.GroupSummary):
        return all(ir.LevelId(level) in node.keys for level in node.rows.levels if level.ordered) and all(
            key is ir.LevelId(level) for key, level in zip(node.keys, node.over, strict=False) if level.ordered
        )
    if isinstance(node, ir.Lookup | ir.Choice):
        (ids,) = node.args[-1].over
        return not any(level.ordered for level in ids.levels)
    if isinstance(node, ir.Lag):
        return node.steps > 0
    return node.is_pointwise or not node.varies or isinstance(node, _WITHIN_A_PERIOD)

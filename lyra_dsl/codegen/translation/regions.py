"""Sorts the row-wise nodes of a graph into regions, and gives each node the instruction of a tape that computes it.

A region holds functions and draws over the same levels that can be computed together, because no path between two of
them leaves it. An instruction rounds exactly as the step that pointwise.py or draws.py would make. A node for which
that is not plain stays outside, as do those over the ordered level, which may be in a loop.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.evaluate import apply
from lyra_dsl.codegen.steps import NO_LEVELS, Levels
from lyra_dsl.codegen.tape import Instruction
from lyra_dsl.codegen.translation.builder import Builder, inputs_of
from lyra_dsl.codegen.translation.pointwise import FOLDED, is_continuous, terms_of
from lyra_dsl.ir import Node
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import Cos, Draw, InverseCdf, Sin
from lyra_dsl.runtime import kernels
from lyra_dsl.runtime.random.noise import Words, draws, words
from lyra_dsl.runtime.random.variates import uniform

_KEYS_AT_ONCE = 64
_TURN = 1 << 32
_ASSERTS = ir.op_bits(ir.Assert)
# An operator is ten times as fast on scalars as a ufunc is, but `/` would raise at two of Python's own floats.
_OPERATORS: dict[type, Any] = {ir.Add: operator.add, ir.Sub: operator.sub, ir.Mul: operator.mul, ir.Div: np.divide}
_NEUTRAL_LEFT: dict[Any, int] = {operator.add: 0, operator.mul: 1}
_NEUTRAL_RIGHT: dict[Any, int] = {**_NEUTRAL_LEFT, operator.sub: 0, np.divide: 1}


class Region:
    """`turn` counts the regions that a path to it has left: `_TURN` for each with levels, and 1 for each without.

    Constants and the nodes outside have regions too, which are not `is_inside`, and never get an instruction.
    """

    def __init__(self, levels: Levels, varies: bool, turn: int, is_inside: bool) -> None:
        self.levels, self.varies, self.turn, self.is_inside = levels, varies, turn, is_inside
        self.size, self.draws = 0, False
        self.foreign: dict[Instruction, None] = {}  # what it reads from elsewhere
        self.source = Instruction(None)  # its rows' counters, or else the params
        self.batches: dict[object, tuple[Instruction, list[str]]] = {}  # each generator's latest draws, and their keys

    @property
    def turn_outside(self) -> int:
        return self.turn + self.is_inside * (_TURN if self.levels else 1)


_LITERALS = Region(NO_LEVELS, False, 0, False)


class Regions:
    """`made` has each node's instruction. `outside` lists the nodes in no region."""

    def __init__(self, roots: Sequence[Node], b: Builder) -> None:
        self._b = b
        self.made: dict[Node, Instruction] = {}
        self.outside: list[Node] = []
        self._region, self._joint = cache(Region), cache(self._joint_region)
        rule_for, is_ordered = cache(self._rule_for), cache(lambda levels: any(it.ordered for it in levels))
        with np.errstate(all="ignore"):
            for node in postorder(roots, self._operands):
                made = None if is_ordered(node.levels) else rule_for(type(node))(node)  # type: ignore[arg-type]
                self.made[node] = made = made or self._outside(node)
                made.node = made.node or node
        del self._joint  # a cycle, which would keep every instruction alive

    def _operands(self, node: Node) -> Sequence[Node]:
        if isinstance(node, ir.Function) and len(node.levels) < 2:
            return self._b.ties.operands(node) if node.can_tie else node.args
        if isinstance(node, ir.Assert) and node in self._b.proven:
            value, holds, guard = node.args
            return node.args if (holds.ops | guard.ops) & _ASSERTS and not _only_reads(holds, guard, value) else [value]
        return node.over + node.args if isinstance(node, (ir.Const, ir.Var, Draw)) else inputs_of(node, self._b)

    def _rule_for(self, operation: type[Node]) -> Callable[[Any], Instruction | None]:
        rules: dict[type[Node], Callable[[Any], Instruction | None]] = {
            ir.Const: lambda node: _literal(ir.as_float(node.number)),
            ir.Parameter: self._parameter,
            ir.Var: lambda node: self.made[node.args[0]],
            ir.Assert: lambda node: self.made[node.args[0]] if node in self._b.proven else None,
            **dict.fromkeys(_OPERATORS, self._arithmetic),
            ir.Function: self._function,
            Draw: self._draw,
            InverseCdf: lambda node: self._call(node.law.quantile, *map(self.made.__getitem__, node.args)),
        }
        return next((rule for each, rule in rules.items() if issubclass(operation, each)), lambda _: None)

    def _outside(self, node: Node) -> Instruction:
        self.outside.append(node)
        needed = [self.made[each] for each in (*self._operands(node), *node.levels) if each in self.made]
        turn = max([each.region.turn_outside for each in needed], default=0)
        return Instruction(self._region(node.levels, node.varies, turn, False))

    def _joint_region(self, *parts: Region) -> Region:
        levels, turn = NO_LEVELS.union(*[part.levels for part in parts]), max([part.turn for part in parts], default=0)
        return self._region(levels, any(part.varies for part in parts), turn - turn % _TURN if levels else turn, True)

    def _call(self, function: Any, *operands: Instruction, region: Region | None = None) -> Instruction:
        region = region or self._joint(*[each.region for each in operands])
        region.size += 1
        for each in operands:
            if each.region is not region and each.region is not _LITERALS and each is not region.source:
                region.foreign[each] = None
        return Instruction(region, function, operands)

    def _parameter(self, node: ir.Parameter) -> Instruction | None:
        """`n` stays outside, for those who ask which steps read it."""
        region = self._joint()
        return None if node is ir.N else self._call(partial(_param, node.name), region.source, region=region)

    def _arithmetic(self, node: Node) -> Instruction:
        """From left to right. The partial results are no nodes, so they must lie in the region of the last."""
        made, args, combine = self.made, node.args, _OPERATORS[type(node)]
        if node in self._b.proven:
            return _literal(0)
        if len(node.levels) > 1 and isinstance(node, ir.Add | ir.Sub):
            total, steps = _literal(0), [(_OPERATORS[sign], made[term]) for sign, term in terms_of(node)]
        elif len(args) == 2:
            left, right = made[args[0]], made[args[1]]
            return self._combined(combine, left, right, self._joint(left.region, right.region))
        else:
            total, steps = made[args[0]], [(combine, made[term]) for term in args[1:]]
        region = self._joint(total.region, *{term.region: 0 for _, term in steps})
        for combine, term in steps:
            total = self._combined(combine, total, term, region)
        return total

    def _combined(self, combine: Any, left: Instruction, right: Instruction, region: Region) -> Instruction:
        if right.region is _LITERALS:
            if left.region is _LITERALS:
                return _literal(combine(left.constant, right.constant))
            if right.constant == _NEUTRAL_RIGHT[combine]:
                return left
        elif left.region is _LITERALS and left.constant == _NEUTRAL_LEFT.get(combine):
            return right
        return self._call(combine, left, right, region=region)

    def _function(self, node: ir.Function) -> Instruction | None:
        args = [self.made[each] for each in (self._b.ties.operands(node) if node.can_tie else node.args)]
        if len(args) > len(node.args):
            return self._call(lambda *values: apply(node, values), *args)
        if (isinstance(node, FOLDED) or not args) and all(arg.region is _LITERALS for arg in args):
            return _literal(node.numpy(*[arg.constant for arg in args]))
        match node:
            case ir.Pow() if any(arg.region.varies and arg.region.levels <= {ir.REPLICATION} for arg in args):
                return None
            case ir.Pow() if args[1].constant == 2:
                return self._call(_squared, args[0])
            case Sin(x=x) | Cos(x=x) if is_continuous(x):
                return self._call(kernels.sine if isinstance(node, Sin) else kernels.cosine, *args)
            case ir.Extreme() if len(args) == 2 and bool(args[0].region.levels) != bool(args[1].region.levels):
                array, scalar = args if args[0].region.levels else args[::-1]
                bounds = (_literal(-np.inf), scalar) if isinstance(node, ir.Min) else (scalar, _literal(np.inf))
                return self._call(np.clip, array, *bounds)
        return self._call(node.numpy if node.kind == ir.Kind.REAL else node.evaluate, *args)

    def _draw(self, node: Draw) -> Instruction:
        law, shapes = node.law, [self.made[shape] for shape in node.args]
        rows = self._region(node.levels, True, 0, False)
        region = self._joint(rows, *[self.made[each].region for each in node.over + node.args])
        region.draws = True
        if law.sample is None or any(shape.varies for shape in node.args):
            drawn = self._call(
                law.invert or law.quantile, self._noise(uniform, node.key, region), *shapes, region=region
            )
        elif shapes:
            drawn = self._call(partial(_generated, law.sample, node.key), region.source, *shapes, region=region)
        else:
            drawn = self._noise(law.sample, node.key, region)
        return drawn if node.levels else self._call(_FIRST, drawn)

    def _noise(self, generator: Any, key: str, region: Region) -> Instruction:
        batch, keys = region.batches.get(generator, (None, []))
        if batch is None or len(keys) == _KEYS_AT_ONCE:
            keys = []
            batch = self._call(partial(_batch, generator, keys), region.source, region=region)
            region.batches[generator] = batch, keys
        keys.append(key)
        return self._call(operator.itemgetter(len(keys) - 1), batch, region=region)


def _only_reads(holds: Node, guard: Node, value: Node) -> bool:
    """Whether an assertion's conditions hold no assertion but those of its value."""
    under = postorder([holds, guard], lambda node: node.args if node.ops & _ASSERTS else (), [value])
    return not any(isinstance(node, ir.Assert) for node in under)


def _literal(value: Any) -> Instruction:
    return Instruction(_LITERALS, constant=np.float64(value) + 0.0)  # as in printed code, a zero has no sign


def _param(name: str, params: ir.Values) -> Any:
    return np.float64(params[name])


def _squared(base: Any) -> Any:
    return base**2


def _generated(generator: Any, key: str, counters: Words, *shapes: Any) -> Any:
    return generator(words(counters, key), *shapes)


def _batch(generator: Any, keys: Sequence[str], counters: Words) -> Sequence[Any]:
    return draws(generator, counters, tuple(keys))


_FIRST = operator.itemgetter(0)

"""Sorts the row-wise nodes of a graph into regions, and gives each node the instruction of a tape that computes it.

A region holds functions and draws over the same levels that can be computed together, because no path between two of
them leaves it. An instruction follows rounding.py, as a step does. A node for which that is not plain stays outside, as
do those over the ordered level, which may be in a loop.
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
from lyra_dsl.codegen.translation import rounding
from lyra_dsl.codegen.translation.builder import Builder, inputs_of
from lyra_dsl.ir import Node
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import Draw, InverseCdf
from lyra_dsl.runtime.random.noise import Words, draws, words
from lyra_dsl.runtime.random.variates import uniform

_KEYS_AT_ONCE = 64
_ITEMS = [*map(operator.itemgetter, range(_KEYS_AT_ONCE))]
_LEVELS, _REAL = operator.attrgetter("region.levels"), ir.Kind.REAL
_TURN = 1 << 32
_ASSERTS = ir.op_bits(ir.Assert)
# An operator is ten times as fast on scalars as a ufunc is, but `/` would raise at two of Python's own floats.
_OPERATORS: dict[type, Any] = {ir.Add: operator.add, ir.Sub: operator.sub, ir.Mul: operator.mul, ir.Div: np.divide}
_PLAIN = {*_OPERATORS, ir.Const, ir.Parameter}


class Region:
    """`turn` counts the regions that a path to it has left: `_TURN` for each with levels, and 1 for each without.

    Constants and the nodes outside have regions too, which are not `is_inside`, and never get an instruction.
    """

    def __init__(self, levels: Levels, varies: bool, turn: int, is_inside: bool) -> None:
        self.levels, self.varies, self.turn, self.is_inside = levels, varies, turn, is_inside
        self.draws = False
        self.instructions: list[Instruction] = []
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
        made, rule_for = self.made, cache(self._rule_for)
        with np.errstate(all="ignore"):
            for node in postorder(roots, self._operands):
                made[node] = own = rule_for(type(node), node.levels)(node) or self._outside(node)  # type: ignore[arg-type]
                if own.node is None:
                    own.node = node
        del self._joint  # a cycle, which would keep every instruction alive

    def _operands(self, node: Node) -> Sequence[Node]:
        if type(node) in _PLAIN and len(node.levels) < 2:
            return node.args
        if isinstance(node, ir.Function) and len(node.levels) < 2:
            return self._b.ties.operands(node) if node.can_tie else node.args
        if isinstance(node, ir.Assert) and node in self._b.proven:
            value, holds, guard = node.args
            return node.args if (holds.ops | guard.ops) & _ASSERTS and not _only_reads(holds, guard, value) else [value]
        return node.over + node.args if isinstance(node, (ir.Const, ir.Var, Draw)) else inputs_of(node, self._b)

    def _rule_for(self, operation: type[Node], levels: Levels) -> Callable[[Any], Instruction | None]:
        if any(level.ordered for level in levels):
            return lambda _: None
        rules: dict[type[Node], Callable[[Any], Instruction | None]] = {
            ir.Const: lambda node: _literal(ir.as_float(node.number)),
            ir.Parameter: self._parameter,
            ir.Var: lambda node: self.made[node.args[0]],
            ir.Assert: lambda node: self.made[node.args[0]] if node in self._b.proven else None,
            **dict.fromkeys(_OPERATORS, self._arithmetic),
            ir.Function: self._function,
            Draw: self._draw,
            InverseCdf: lambda node: self._call(node.law.quantile, [self.made[arg] for arg in node.args]),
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

    def _call(self, function: Any, operands: Sequence[Instruction], region: Region | None = None) -> Instruction:
        region = region or self._joint(*[each.region for each in operands])
        for each in operands:
            if each.region is not region and each.region is not _LITERALS and each is not region.source:
                region.foreign[each] = None
        region.instructions.append(made := Instruction(region, function, operands))
        return made

    def _parameter(self, node: ir.Parameter) -> Instruction | None:
        """`n` stays outside, for those who ask which steps read it."""
        region = self._joint()
        return None if node is ir.N else self._call(partial(_param, node.name), (region.source,), region)

    def _arithmetic(self, node: ir.Function) -> Instruction:
        """From left to right. The partial results are no nodes, so they must lie in the region of the last."""
        made, args, function = self.made, node.args, type(node)
        if node in self._b.proven:
            return _literal(0)
        if len(node.levels) > 1 and isinstance(node, ir.Add | ir.Sub):
            total, steps = _literal(0), [(sign, made[term]) for sign, term in rounding.terms_of(node)]
        elif len(args) == 2:
            left, right = made[args[0]], made[args[1]]
            return self._combined(function, left, right, self._joint(left.region, right.region))
        else:
            total, steps = made[args[0]], [(function, made[term]) for term in args[1:]]
        region = self._joint(total.region, *{term.region: 0 for _, term in steps})
        for function, term in steps:
            total = self._combined(function, total, term, region)
        return total

    def _combined(self, function: type, left: Instruction, right: Instruction, region: Region) -> Instruction:
        if right.region is _LITERALS:
            if left.region is _LITERALS:
                return _literal(_OPERATORS[function](left.constant, right.constant))
            if right.constant == rounding.NEUTRAL_RIGHT[function]:
                return left
        elif left.region is _LITERALS and left.constant == rounding.NEUTRAL_LEFT.get(function, np.nan):
            return right
        return self._call(_OPERATORS[function], (left, right), region)

    def _function(self, node: ir.Function) -> Instruction | None:
        args = [self.made[each] for each in (self._b.ties.operands(node) if node.can_tie else node.args)]
        if len(args) > len(node.args):
            return self._call(lambda *values: apply(node, values), args)
        if rounding.is_folded(node) and all(arg.region is _LITERALS for arg in args):
            return _literal(rounding.folded(type(node), [arg.constant for arg in args]))
        if isinstance(node, ir.Pow):
            if any(arg.region.varies and arg.region.levels <= {ir.REPLICATION} for arg in args):
                return None
            if args[1].constant == 2:
                return self._call(_squared, args[:1])
        if clipped := rounding.as_clip(type(node), args, _LEVELS, _literal):
            return self._call(np.clip, clipped)
        return self._call(rounding.by_tangent(node) or (node.numpy if node.kind is _REAL else node.evaluate), args)

    def _draw(self, node: Draw) -> Instruction:
        shapes, generator = [self.made[shape] for shape in node.args], rounding.generator_of(node)
        rows = self._region(node.levels, True, 0, False)
        region = self._joint(rows, *[self.made[each].region for each in node.over + node.args])
        region.draws = True
        if generator is None:
            drawn = self._call(rounding.inverse_of(node), [self._noise(uniform, node.key, region), *shapes], region)
        elif shapes:
            drawn = self._call(partial(_generated, generator, node.key), [region.source, *shapes], region)
        else:
            drawn = self._noise(generator, node.key, region)
        return drawn if node.levels else self._call(_ITEMS[0], [drawn])

    def _noise(self, generator: Any, key: str, region: Region) -> Instruction:
        batch, keys = region.batches.get(generator, (None, []))
        if batch is None or len(keys) == _KEYS_AT_ONCE:
            keys = []
            batch = self._call(partial(_batch, generator, keys), [region.source], region)
            region.batches[generator] = batch, keys
        keys.append(key)
        return self._call(_ITEMS[len(keys) - 1], (batch,), region)


def _only_reads(holds: Node, guard: Node, value: Node) -> bool:
    """Whether an assertion's conditions hold no assertion but those of its value."""
    under = postorder([holds, guard], lambda node: node.args if node.ops & _ASSERTS else (), [value])
    return not any(isinstance(node, ir.Assert) for node in under)


def _literal(value: Any) -> Instruction:
    return Instruction(_LITERALS, None, (), np.float64(value + 0.0))  # as in printed code, a zero has no sign


def _param(name: str, params: ir.Values) -> Any:
    return np.float64(params[name])


def _squared(base: Any) -> Any:
    return base**2


def _generated(generator: Any, key: str, counters: Words, *shapes: Any) -> Any:
    return generator(words(counters, key), *shapes)


def _batch(generator: Any, keys: Sequence[str], counters: Words) -> Sequence[Any]:
    return draws(generator, counters, tuple(keys))

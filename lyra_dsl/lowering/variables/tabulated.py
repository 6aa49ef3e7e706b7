"""A large param that is a formula of its indices is lowered once, and checked as one array, not entry by entry.

A matrix becomes its numbers. A vector's entries stay formulas, as a short one's do, so that its truths stay exact.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import And, Argument, Assert, Function, Kind, Node, Not, Where, as_float, const
from lyra_dsl.ir.walk import find, postorder
from lyra_dsl.lowering.core import Scope
from lyra_dsl.semantics import Axes, Index, indices, shape_of
from lyra_dsl.syntax.document import ParamEntry

MOST_ONE_BY_ONE = 900  # entries


def tabulated(entry: ParamEntry, axes: Axes, scope: Scope) -> dict[Index, Node]:
    """Nothing where it must go entry by entry, which is also how a mistake in it gets its message."""
    shape, name = shape_of(axes), entry.name.name
    is_limited = entry.low or entry.high or entry.choices
    read = [scope.names.params[it] for it in scope.world.facts(scope.noise.root).mentions if it in scope.names.params]
    is_recursive = any(other is entry or (other.ranges and len(axes) == 1) for other in read)  # or may be, by another
    if not entry.ranges or math.prod(shape) <= MOST_ONE_BY_ONE or is_limited or is_recursive:
        return {}
    symbols = [Argument(f"#{name}.{place}", Kind.INTEGER) for place in range(len(axes))]
    local = {each.index.name: symbol for each, symbol in zip(entry.ranges, symbols, strict=True) if each.index}
    try:
        formula = scope.with_local(local).lower(scope.noise.root)
    except WorldError:
        return {}
    if not isinstance(formula, Node) or (len(axes) == 1 and not _can_be_repeated(formula)):
        return {}
    parts = postorder([formula])
    grids = np.meshgrid(*[np.array(axis, float) for axis in axes], indexing="ij")
    bound: dict[Node, Any] = dict(zip(symbols, grids, strict=True))
    for part in parts:
        if not isinstance(part, Function | Assert) and part not in symbols:
            if (value := scope.known(part)) is None:
                return {}
            bound[part] = np.float64(as_float(value))
    failures = [And(part.guard, Not(part.holds)) for part in parts if isinstance(part, Assert)]
    values, *failed = evaluate([formula, *failures], {}, bound)
    if any(map(np.any, failed)) or not np.isfinite(values).all():
        return {}
    if len(axes) == 1:
        return dict(zip(indices(axes), _repeated(formula, symbols[0], axes[0], bound), strict=True))
    distinct, places = np.unique(np.broadcast_to(values, shape).ravel(), return_inverse=True)
    nodes = [const(value) for value in distinct.tolist()]
    return dict(zip(indices(axes), [nodes[place] for place in places.tolist()], strict=True))


def _values_in(node: Node) -> Sequence[Node]:
    return node.args[:1] if isinstance(node, Assert) else node.options if isinstance(node, Where) else node.args


def _can_be_repeated(formula: Node) -> bool:
    """The graph comes to rely on every param in it, which a sweep can afford only for those that choose branches."""
    kept = postorder([formula], _values_in)
    return not any(isinstance(node, (ir.Parameter, And, ir.Or)) for node in kept) and not find(ir.Pick, [formula])


def _repeated(formula: Node, index: Node, axis: range, bound: Mapping[Node, Any]) -> Sequence[Node]:
    """The formula at each value of the index, with its branches chosen and without the checks that it has passed."""
    each: dict[Node, Sequence[Node]] = {index: [*map(const, axis)]}
    for node in postorder([formula], _values_in, [index]):
        operands = [each[operand] for operand in _values_in(node)]
        if isinstance(node, Where):
            taken = np.broadcast_to(evaluate([node.condition], {}, bound)[0], len(axis)).tolist()
            each[node] = [then if is_taken else other for is_taken, then, other in zip(taken, *operands, strict=True)]
        elif isinstance(node, Assert):
            each[node] = operands[0]
        else:
            each[node] = [*map(node.rebuilt, zip(*operands, strict=True))] if operands else [node] * len(axis)
    return each[formula]

"""Lists, ranges, comprehensions, indexing and the functions that reduce a vector."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, ZERO, Add, Max, Min, Mul, Node, const
from lyra_dsl.library import Sqrt
from lyra_dsl.lowering.core import Labelled, Scope, Value, Vector, axes_of, joined, number, one_of
from lyra_dsl.lowering.expressions.checks import picked
from lyra_dsl.lowering.expressions.indices import computed_index
from lyra_dsl.lowering.expressions.matrices import refuse_large, vector
from lyra_dsl.semantics import Arguments, Axes, Index, is_written_as_vector, refuse_ragged, shape_of, subscripted
from lyra_dsl.syntax import limits
from lyra_dsl.syntax import tree as s


def bounds(expr: s.Range, scope: Scope) -> range:
    low, high = (scope.whole(end, "the end of a range") for end in (expr.low, expr.high))
    if high - low >= limits.MAX_VECTOR_LENGTH:
        raise WorldError(f"this range is too long: the limit is {limits.MAX_VECTOR_LENGTH:,} indices", expr.span)
    return range(low, high + 1)


def declared_axes(name: s.Name, ranges: Sequence[s.Range], scope: Scope) -> Axes:
    axes = tuple(bounds(each, scope) for each in ranges)
    for axis, each in zip(axes, ranges, strict=True):
        if axis.stop < axis.start:
            message = f"the range of `{name.name}` runs backwards, from {axis.start} to {axis.stop - 1}"
            raise WorldError(message, each.span)
    refuse_large(prod(shape_of(axes)), name.span)
    return axes


def refuse_question_name(name: s.Name, axes: Axes) -> Axes:
    if axes and name.name in ("E", "P"):
        message = f"a vector can't be named `{name.name}`, since `{name.name}[...]` asks for a truth"
        raise WorldError(message, name.span, "choose another name")
    return axes


def for_component(scope: Scope, ranges: Sequence[s.Range], axes: Axes, index: Index) -> Scope:
    """The scope in which a right side is evaluated for one component."""
    if not index:
        return scope
    copies, root = prod(map(len, axes)), scope.noise.root
    if copies * scope.world.facts(root).size > limits.MAX_ENTRY_TERMS and not is_written_as_vector(root):
        refuse_repeating(root, copies, scope)
    names = {each.index.name: const(value) for each, value in zip(ranges, index, strict=False) if each.index}
    return scope.repeated(names, scope.noise.key, subscripted("", index), copies)


def refuse_repeating(expr: s.Expr, copies: int, scope: Scope) -> None:
    if copies * scope.world.facts(expr).size > limits.MAX_ENTRY_TERMS:
        message = f"this is too large to repeat {copies:,} times: the limit is {limits.MAX_ENTRY_TERMS:,} terms in all"
        raise WorldError(message, expr.span)


def listed(expr: s.List, scope: Scope) -> Value:
    if len(expr.items) == 1 and isinstance(expr.items[0], s.Comprehension | s.Range):
        return scope.lower(expr.items[0])
    return _stacked(len(expr.items), lambda position: scope.lower(expr.items[position]), expr.span)


def counted(expr: s.Range, scope: Scope) -> Value:
    values = bounds(expr, scope)
    return Vector((range(len(values)),), lambda position: const(values[position]))


def comprehension(expr: s.Comprehension, scope: Scope) -> Value:
    turns = [scope]
    for each in expr.ranges:
        spans, copies = [], 0
        for turn in turns:
            spans.append((turn, values := bounds(each, turn)))
            copies += scope.noise.copies * len(values)
            refuse_large(copies, expr.span)
        refuse_repeating(expr.body, copies, scope)
        turns = [_turn(turn, each, value, copies) for turn, values in spans for value in values]
    return _stacked(len(turns), lambda position: turns[position].lower(expr.body), expr.span)


def _turn(scope: Scope, loop: s.Range, value: int, copies: int) -> Scope:
    index = {loop.index.name: const(value)} if loop.index else {}
    return scope.repeated(index, f"{scope.noise.key}/{value}", scope.noise.component, copies)


def _stacked(length: int, item: Callable[[int], Value], span: Span) -> Vector:
    if not length:
        return Vector((range(0),), item)
    first = item(0)
    refuse_large(length * prod(shape_of(axes_of(first))), span)

    def alike(position: int) -> Value:
        value = item(position) if position else first
        if axes_of(value) != axes_of(first):
            refuse_ragged(shape_of(axes_of(first)), shape_of(axes_of(value)), span)
        return value

    return Vector((range(length), *axes_of(first)), alike)


def select(value: Value, positions: Sequence[s.Expr], expr: s.Subscript, scope: Scope) -> Value:
    """`value[positions]`, where each is a constant, a variable or a range."""
    if not positions:
        return value
    if not isinstance(value, Vector):
        raise WorldError(f"`{expr.target.written}` has fewer indices than this", positions[0].span)
    if isinstance(positions[0], s.Range):
        chosen = [_place(value, index, positions[0].span, expr) for index in bounds(positions[0], scope)]
        return _stacked(len(chosen), lambda at: select(value[chosen[at]], positions[1:], expr, scope), expr.span)
    axis, span, fixed = value.axes[0], positions[0].span, computed_index(positions[0], scope)
    if fixed is None or fixed % 1 != 0:
        index = scope.lower(positions[0])
        node = index.node if isinstance(index, Labelled) else number(index, span)
        fixed = scope.known(node)
    if fixed is not None and fixed % 1 == 0:
        return select(value[_place(value, int(fixed), span, expr)], positions[1:], expr, scope)
    if not axis:
        raise WorldError(f"`{expr.target.written}` is empty", span)
    must = f"a whole number from {axis[0]} to {axis[-1]}"
    checked = scope.within(node, const(axis[0]), const(axis[-1]), f"the index of `{expr.target.written}`", must, span)
    place = checked - axis[0] if axis[0] else checked
    options = [select(item, positions[1:], expr, scope) for item in value]
    return one_of(partial(picked, scope, place), options, expr.span)


def _place(value: Vector, index: int, span: Span, expr: s.Subscript) -> int:
    refuse_outside(value.axes[0], index, expr.target.written, span)
    return value.axes[0].index(index)


def refuse_outside(axis: range, index: int, name: str, span: Span) -> None:
    if index not in axis:
        runs = f"which runs from {axis[0]} to {axis[-1]}" if axis else "which is empty"
        raise WorldError(f"the index {index} is out of range for `{name}`, {runs}", span)


def reduced(name: str, value: Vector, span: Span, scope: Scope) -> Node:
    """The sum, product, mean, sd, min or max of a vector's components."""
    refuse_large(prod(shape_of(value.axes)), span)
    nodes = [number(part, span) for part in scope.scalars(value, span)]
    if len(nodes) < {"sum": 0, "prod": 0, "sd": 2}.get(name, 1):
        raise WorldError(f"`{name}` of {len(nodes) or 'no'} value{'' if nodes else 's'} is undefined", span)
    if name in ("min", "max"):
        return joined(Min if name == "min" else Max, nodes, ZERO)
    if name == "prod":
        return joined(Mul, nodes, ONE)
    total = joined(Add, nodes, ZERO)
    if name == "sum":
        return total
    mean = total / len(nodes)
    if name == "mean":
        return mean
    return Sqrt(Add(*[(node - mean) ** 2 for node in nodes]) / (len(nodes) - 1))


def product_of(call: s.Call, given: Arguments, scope: Scope) -> Value:
    return reduced("prod", vector(given["x"], scope, "the argument of `prod`"), call.span, scope)

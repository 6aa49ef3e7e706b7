"""`dot`, and the patterned correlation matrices."""

from collections import Counter
from math import prod

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, ZERO, Add, Node, Var
from lyra_dsl.library.multivariate import PATTERNS, Pattern
from lyra_dsl.lowering.core import Scope, Value, Vector, indexed, joined, number
from lyra_dsl.lowering.expressions.checks import constrained
from lyra_dsl.semantics import Arguments, describe, shape_of
from lyra_dsl.syntax import limits
from lyra_dsl.syntax import tree as s

_MOST_ZEROS = 64


class Patterned(Vector):
    """`scale` times a correlation matrix of one parameter."""

    def __init__(self, pattern: Pattern, rho: Node, size: int, scale: Node = ONE) -> None:
        self.pattern, self.rho, self.scale = pattern, rho, scale
        super().__init__((range(size), range(size)), self._row)

    def _row(self, j: int) -> Value:
        return indexed(self.axes[1:], lambda index: self._entry(abs(j - index[0])))

    def _entry(self, distance: int) -> Node:
        correlation = self.pattern.entry(self.rho, distance) if distance else ONE
        return correlation if self.scale is ONE else self.scale * correlation


def patterned(call: s.Call, given: Arguments, scope: Scope) -> Value:
    pattern = PATTERNS[call.callee_name]
    size = scope.whole(given["k"], f"the size of `{pattern.name}`")
    if not 1 <= size <= limits.MAX_VECTOR_LENGTH:
        message = f"the size of `{pattern.name}` must be from 1 to {limits.MAX_VECTOR_LENGTH:,}, but is {size}"
        raise WorldError(message, given["k"].span)
    rho, allowed = scope.number(given["rho"]), pattern.constraint(size)
    checked = constrained(rho, allowed, f"`rho` of `{pattern.name}`", given["rho"].span, scope)
    return Patterned(pattern, checked, size)


def vector(expr: s.Expr, scope: Scope, what: str, depth: int | None = None) -> Vector:
    """An argument that has to be a vector or a matrix, with `depth` axes if that is given."""
    value = scope.once(expr, lambda: scope.lower(expr))
    if not isinstance(value, Vector) or depth not in (None, len(value.axes)):
        found = describe(shape_of(value.axes) if isinstance(value, Vector) else ())
        raise WorldError(f"{what} must be a {'matrix' if depth == 2 else 'vector'}, but is {found}", expr.span)
    return value


def refuse_large(count: int, span: Span) -> None:
    if count > limits.MAX_COMPONENTS:
        raise WorldError(f"this has {count:,} terms or more, and the limit is {limits.MAX_COMPONENTS:,}", span)


def dot(call: s.Call, given: Arguments, scope: Scope) -> Value:
    left, right = (vector(given[word], scope, "an argument of `dot`") for word in ("a", "b"))
    if len(left.axes[-1]) != len(right):
        sides = [describe(shape_of(side.axes)) for side in (left, right)]
        raise WorldError(f"`dot` can't multiply {sides[0]} by {sides[1]}", call.span)
    terms = prod(shape_of(left.axes + right.axes[1:]))
    refuse_large(terms, call.span)
    scope.world.budget.spend(terms, call.span)
    return _product(left, right, call.span, scope)


def _product(left: Vector, right: Vector, span: Span, scope: Scope) -> Value:
    if len(left.axes) > 1:
        return Vector(left.axes[:-1] + right.axes[1:], lambda row: _product(row_of(left, row), right, span, scope))
    if len(right.axes) > 1:
        return Vector(right.axes[1:], lambda place: _product(left, _column(right, place), span, scope))
    pairs = [(number(a, span), number(b, span)) for a, b in zip(left, right, strict=True)]
    if len(pairs) > _MOST_ZEROS and not scope.world.has_infinity:
        pairs = _without_zeros(pairs)
    return joined(Add, [a * b for a, b in pairs], ZERO)


def _without_zeros(pairs: list[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Sparse coefficients leave out most variables. Some zeros stay, to give the sum its type, rows and sign."""
    kept, zeros = [], Counter[object]()
    for a, b in pairs:
        if isinstance(other := b if a is ZERO else a if b is ZERO else None, Var):
            zeros[alike := (other.kind, other.levels)] += 1
            if zeros[alike] > _MOST_ZEROS:
                continue
        kept.append((a, b))
    return kept


def row_of(matrix: Vector, position: int) -> Vector:
    row = matrix[position]
    assert isinstance(row, Vector)
    return row


def _column(matrix: Vector, place: int) -> Vector:
    return Vector(matrix.axes[:1] + matrix.axes[2:], lambda row: row_of(matrix, row)[place])

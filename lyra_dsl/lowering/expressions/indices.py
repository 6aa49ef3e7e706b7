"""An index such as that of `g[ceil(j/10)]` is lowered once for a long range, and then only worked out for each `j`."""

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Argument, Const, Function, Kind, Node, Number
from lyra_dsl.ir.walk import postorder
from lyra_dsl.lowering.core import Scope
from lyra_dsl.syntax import tree as s

_MOST_ONE_BY_ONE = 100  # turns of a range

_Formula = tuple[list[Node], dict[Node, Number | None]]  # what depends on the indices, in order, and the rest's values


def computed_index(expr: s.Expr, scope: Scope) -> Number | None:
    """None where it must be lowered as usual, which is also how a mistake in it gets its message."""
    if scope.noise.copies <= _MOST_ONE_BY_ONE or not isinstance(expr, s.Chain | s.Call):
        return None
    mentions, numbers = scope.world.facts(expr).mentions, {}
    for name, value in scope.bindings.local.items():
        if name in mentions:
            if not isinstance(value, Const) or value.kind == Kind.REAL:
                return None
            numbers[name] = value.number
    key = ("index", id(expr), scope.owner, scope.place, *numbers)
    if not (formula := scope.world.shared(key, lambda: _formula(expr, list(numbers), scope))):
        return None
    parts, known = formula[0], formula[1].copy()
    for node in parts:
        if isinstance(node, Argument):
            known[node] = numbers[node.name]
        else:
            known[node] = scope.world.exact.apply(node, [known[arg] for arg in node.args])
    return known[parts[-1]]


def _formula(expr: s.Expr, indices: list[str], scope: Scope) -> _Formula | None:
    for part in s.walk(expr):
        if isinstance(part, s.Name):
            if not (part.name in indices or part.name in scope.names.params or scope.world.is_mathematical(part.name)):
                return None
        elif not isinstance(part, s.Number | s.Unary | s.Chain | s.Call):
            return None
    try:
        root = scope.with_local({name: Argument(name, Kind.INTEGER) for name in indices}).number(expr)
    except WorldError:
        return None
    order = postorder([root], lambda node: node.args if node.contains(Argument) else ())
    parts = [node for node in order if node.contains(Argument)]
    if not parts or not all(isinstance(node, Function | Argument) for node in parts):
        return None
    return parts, {node: scope.known(node) for node in order if not node.contains(Argument)}

"""A condition may mean nothing outside the branch that it stands in, as in `w < sqrt(z) if z > 0 else 0`.

To split a whole product on it would be wrong: its probability is NaN in the other branch, and so are both cases.
"""

from collections.abc import Container, Sequence

from lyra_dsl.library import FUNCTIONS
from lyra_dsl.model import ONE, Kind, Node
from lyra_dsl.model.walk import postorder
from lyra_dsl.oracle.algebra.facts import Facts
from lyra_dsl.oracle.algebra.forms import is_whole, subtract
from lyra_dsl.oracle.algebra.noise import noise_of, random_nodes
from lyra_dsl.oracle.algebra.precise import is_closed

_PARTIAL = frozenset({"mod", "probit", "lgamma", "rising", "gamma_below", "gamma_above", "beta_below"})


def guard_of(flag: Node, place: Node, roots: Sequence[Node], facts: Facts) -> Node | None:
    """The outermost condition that `flag` may need in order to have a value, where `place` holds it under `roots`."""
    holders, guards = {place}, list[Node]()
    for node in random_nodes(roots):
        if not holders.isdisjoint(node.varying):
            holders.add(node)
            guards += _guards_in(node, holders)
    read = noise_of(flag.args[1] if flag.op == "chance" else flag)
    guard = next((guard for guard in reversed(guards) if not guard.varies or noise_of(guard) & read), None)
    return guard if guard and any(_is_partial(node, facts) for node in postorder([flag])) else None


def _guards_in(node: Node, holders: Container[Node]) -> Sequence[Node]:
    conditions = node.args[:1] if node.op == "where" else node.args if node.op == "mul" else ()
    flags = [condition for condition in conditions if condition.kind == Kind.FLAG]
    return [flag for flag in flags if any(arg in holders for arg in node.args if arg is not flag)]


def _is_partial(node: Node, facts: Facts) -> bool:
    """Whether some values of its arguments may leave it without one."""
    match node.op:
        case "pow" if is_whole(node.args[1]) and node.args[1].data > 0:
            return False
        case "pow" | "log":
            return facts.signs(node.args[0])[0] <= 0
        case "chance":
            return any(facts.signs(p)[0] < 0 for p in (node.args[1], subtract(ONE, node.args[1])))
        case "draw" | "quantile" | "at_score":
            return not all(map(is_closed, node.args))
    function = FUNCTIONS.get(node.op)
    return node.op in _PARTIAL or bool(function and function.domain)

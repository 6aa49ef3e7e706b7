"""Whether a truth depends on how twins share their noise, and not only on each twin's distribution."""

from lyra_dsl.model import Node
from lyra_dsl.model.walk import postorder

NOTE = "depends on how the twins are coupled, which no experiment can show"


def depends_on_coupling(mean: Node) -> bool:
    """True where two versions of one variable meet in anything but a sum."""
    value, condition = mean.args[:2]
    # For each node, the sets of variables that stand together in one of its terms.
    terms: dict[Node, set[frozenset[Node]]] = {}
    for node in postorder([value, condition], _written_operands):
        parts = [terms[arg] for arg in _written_operands(node) if arg.varies]
        if node.op == "var":
            terms[node] = {frozenset([node])}
        elif _is_additive(node):
            terms[node] = set().union(*parts)
        else:
            terms[node] = {frozenset().union(*[term for part in parts for term in part])}
    seen = frozenset().union(*terms[condition])
    return any(_has_two_versions(term | seen) for term in terms[value] or [frozenset()])


def contrasts_twins(value: Node) -> bool:
    return _has_two_versions(frozenset(node for node in postorder([value], _written_operands) if node.op == "var"))


def _written_operands(node: Node) -> tuple[Node, ...]:
    return () if node.op == "var" or not node.varies else node.args[:1] if node.op == "check" else node.args


def _is_additive(node: Node) -> bool:
    if node.op in ("mul", "div"):
        return sum(arg.varies for arg in node.args) == 1 and (node.op == "mul" or node.args[0].varies)
    return node.op in ("add", "sub", "neg", "check") or (node.op == "aggregate" and node.data.name in ("sum", "mean"))


def _has_two_versions(variables: frozenset[Node]) -> bool:
    return len({node.data.name for node in variables}) < len({(node.data.name, node.args[0]) for node in variables})

"""Finding the columns whose numbers only name categories, so that no built-in estimator takes them for amounts."""

from collections import Counter
from collections.abc import Sequence

from lyra_dsl import ir
from lyra_dsl.ir import Kind, Node
from lyra_dsl.ir.walk import dependencies, postorder, unwrap


def categorical_columns(table: ir.Table, model: ir.Model) -> frozenset[str]:
    """Those with labels or drawn from three categories or more, and a treatment that only picks among any arms."""
    columns = {column.name: column.node for column in table.columns}
    found = {name for name, node in columns.items() if any(map(_is_drawn_category, postorder([node], _same_values)))}
    found |= {column.name for column in table.columns if column.labels}
    treatment = model.roles.get("treatment")
    if isinstance(treatment, str) and treatment in columns:
        everything = postorder([node for each in model.variables.values() for node in each.nodes], dependencies)
        if _picks_among_arms(unwrap(columns[treatment]), everything):
            found.add(treatment)
    return frozenset(found)


def _is_drawn_category(node: Node) -> bool:
    return isinstance(node, ir.Bucket) and len(node.cuts) > 1


def _same_values(node: Node) -> Sequence[Node]:
    """The nodes whose values this one passes on, or only shifts, as `1 + Categorical(...)` does."""
    match node:
        case ir.Alias() | ir.Lookup():
            return (node.value,)
        case ir.Where():
            return node.then, node.otherwise
        case ir.Pick():
            return node.options
    return node.varying if isinstance(node, ir.Add | ir.Sub) and len(node.varying) == 1 else ()


def _picks_among_arms(treatment: Node, everything: list[Node]) -> bool:
    """As in `effect[arm]`, or in `y(arm=0): ...`, which compares it with each value, and never as in `slope*arm`."""
    if treatment.kind != Kind.INTEGER:
        return False
    aliases = {treatment}
    for node in everything:
        if not isinstance(node, ir.Where | ir.Pick) and aliases.intersection(_same_values(node)):
            aliases.add(node)
    uses = Counter(type(node) for node in everything if node not in aliases and aliases.intersection(node.args))
    return (uses[ir.Pick] > 0 or uses[ir.Eq] > 1 or uses.keys() == {ir.Eq}) and not uses[ir.Mul]

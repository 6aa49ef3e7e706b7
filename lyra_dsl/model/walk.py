"""Walks over the graph. None recurses, since chains may be thousands of variables deep."""

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from lyra_dsl.model.node import Node, make

Vertex = TypeVar("Vertex", bound=Hashable)


def operands(node: Node) -> Sequence[Node]:
    return node.args


def dependencies(node: Node) -> Sequence[Node]:
    """Everything that must exist for the node to have a value: its levels and a feedback's target too."""
    return (*node.over, node.target) if node.op == "feedback" else node.over + node.args


def postorder(
    roots: Iterable[Vertex], edges: Callable[[Any], Sequence[Any]] = operands, known: Container[Vertex] = ()
) -> list[Vertex]:
    """Each node under `roots` once, after those it points to, in an order that the graph alone decides.

    Nodes in `known` are neither listed nor entered.
    """
    order: list[Vertex] = []
    seen: set[Vertex] = set()
    for root in roots:
        if root in seen or root in known:
            continue
        seen.add(root)
        stack = [(root, iter(edges(root)))]
        while stack:
            node, pending = stack[-1]
            for child in pending:
                if child not in seen and child not in known:
                    seen.add(child)
                    stack.append((child, iter(edges(child))))
                    break
            else:
                order.append(node)
                stack.pop()
    return order


def numbered_levels(nodes: Iterable[Node]) -> set[Node]:
    """The levels whose ids these nodes compute with, and don't merely group or look up by."""
    as_values = {"aggregate": 1, "group": 1, "stratified": 0, "lookup": 2, "choice": 2}
    return {arg.over[0] for node in nodes for arg in node.args[: as_values.get(node.op)] if arg.op == "id"}


def with_args(node: Node, args: Sequence[Node]) -> Node:
    return node if tuple(args) == node.args else make(node.op, *args, data=node.data, over=node.over)


def unwrap(node: Node) -> Node:
    """The node behind any names and checks."""
    while node.op in ("var", "check"):
        node = node.args[0]
    return node

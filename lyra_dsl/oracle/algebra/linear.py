"""A node as a linear combination of its nonlinear parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lyra_dsl.model import ONE, ZERO, Node, const
from lyra_dsl.model.walk import postorder
from lyra_dsl.oracle.algebra.forms import add, mul
from lyra_dsl.oracle.algebra.noise import noise_of


@dataclass(frozen=True)
class Linear:
    constant: Node
    weights: dict[Node, Node]

    def node(self) -> Node:
        return add(self.constant, *[mul(weight, atom) for atom, weight in self.weights.items()])


def linear(root: Node, moves: Callable[[Node], bool] = lambda node: node.varies) -> Linear:
    """The weights and the constant are free of whatever `moves`.

    Weights flow down from the root, so each node is visited once and a part that cancels is never entered.
    """

    def summands(node: Node) -> Sequence[Node]:
        if not moves(node) or node.op not in ("add", "mul", "mix", "component"):
            return ()
        moving = [arg for arg in node.args if moves(arg)]
        return () if node.op == "mul" and len(moving) > 1 else moving

    inflow: dict[Node, list[Node]] = {root: [ONE]}
    by_row: dict[Node, dict[int, Node]] = {}
    constants: list[Node] = []
    weights: dict[Node, Node] = {}
    for node in reversed(postorder([root], summands)):
        if node.op == "mix":
            for arg, weight in zip(node.args, _transposed(node, by_row.get(node, {})), strict=True):
                if moves(arg):
                    inflow.setdefault(arg, []).append(weight)
                else:
                    constants.append(mul(weight, arg))
            continue
        weight = add(*inflow.get(node, ()))
        if weight is ZERO:
            continue
        if not moves(node):
            constants.append(mul(weight, node))
        elif node.op == "component":
            by_row.setdefault(node.args[0], {})[node.data] = weight
        elif moving := summands(node):
            fixed = [arg for arg in node.args if not moves(arg)]
            if node.op == "add":
                constants.append(mul(weight, add(*fixed)))
            else:
                weight = mul(weight, *fixed)
            for arg in moving:
                inflow.setdefault(arg, []).append(weight)
        else:
            atom, fixed = _atom_and_scale(node, moves)
            weights[atom] = add(weights.get(atom, ZERO), mul(weight, *fixed))
    return Linear(add(*constants), {atom: weight for atom, weight in reversed(weights.items()) if weight is not ZERO})


def _atom_and_scale(node: Node, moves: Callable[[Node], bool]) -> tuple[Node, list[Node]]:
    """A product's factors that don't move are a part of its weight."""
    fixed = [arg for arg in node.args if not moves(arg)] if node.op == "mul" else []
    return mul(*filter(moves, node.args)) if fixed else node, fixed


def linear_in(root: Node, mask: int) -> Linear:
    return linear(root, lambda node: bool(noise_of(node) & mask))


def _transposed(mix: Node, by_row: Mapping[int, Node]) -> list[Node]:
    columns = mix.data.entries[list(by_row)].T
    if all(weight.op == "const" for weight in by_row.values()):
        return [const(float(total)) for total in np.sum(columns * [float(w.data) for w in by_row.values()], axis=1)]
    return [
        add(*[mul(const(float(entry)), weight) for entry, weight in zip(column, by_row.values(), strict=True) if entry])
        for column in columns
    ]

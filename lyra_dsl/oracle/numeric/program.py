"""Integrands as functions of arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from lyra_dsl.library.evaluate import apply
from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node, Values, make
from lyra_dsl.model.walk import postorder, with_args
from lyra_dsl.oracle.algebra.noise import random_nodes
from lyra_dsl.oracle.algebra.precise import Precise, is_closed
from lyra_dsl.oracle.rules.gaussian import normal_axis


class Program:
    """Evaluates `outputs` from the nodes where `is_input` holds, keeping each value only while it is needed."""

    def __init__(self, outputs: Sequence[Node], is_input: Callable[[Node], bool]) -> None:
        order = postorder(outputs, lambda node: () if is_input(node) else node.args)
        self.outputs = outputs
        self.inputs = [node for node in order if is_input(node)]
        steps = [node for node in order if not is_input(node)]
        last_use = {arg: node for node in steps for arg in node.args} | dict.fromkeys(outputs)
        self._steps = [(node, {arg for arg in node.args if last_use[arg] is node}) for node in steps]

    def __len__(self) -> int:
        return sum(len(node.args) for node, _ in self._steps) + 1

    def __call__(self, inputs: Mapping[Node, Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            results = self._run(inputs, zero_absorbs=False)
            has_nan = any(np.isnan(result).any() for result in results)
            return self._run(inputs, zero_absorbs=True) if has_nan else results

    def _run(self, inputs: Mapping[Node, Array], zero_absorbs: bool) -> list[Array]:
        known = {node: inputs[node] for node in self.inputs}
        for node, spent in self._steps:
            args = [known[arg] for arg in node.args]
            known[node] = apply(node, args)
            if zero_absorbs and node.op == "mul":
                for arg in args:
                    known[node] = np.where(arg == 0, 0.0, known[node])
            for arg in spent:
                del known[arg]
        return [known[node] for node in self.outputs]


class Constants:
    """The values of nodes without noise: a number each, or one for each row where they depend on arguments."""

    def __init__(self, values: Values, arguments: Mapping[Node, Array]) -> None:
        self.values, self.arguments = values, arguments
        self.rows = max(map(len, arguments.values()), default=1)
        self.numbers = {node: column[0] for node, column in arguments.items()} if self.rows == 1 else {}
        self._precise = Precise(values, self.numbers)

    def of(self, nodes: Iterable[Node]) -> dict[Node, Array]:
        if self.rows == 1:
            return {node: np.float64(self._precise.value(node)) for node in nodes}
        return {node: self._value(node) for node in nodes}

    def _value(self, node: Node) -> Array:
        if is_closed(node):
            return np.float64(self._precise.value(node))
        program = Program([node], lambda part: part.op in ("argument", "param"))
        known = {p: self.arguments[p] if p.op == "argument" else self._value(p) for p in program.inputs}
        return program(known)[0]

    def at(self, node: Node) -> Array:
        return self.of([node])[node]

    def extreme_rows(self) -> list["Constants"]:
        """A few rows that stand for all: those where an argument is least or greatest."""
        rows = {int(pick(column)) for column in self.arguments.values() for pick in (np.argmin, np.argmax)}
        return [self.row(index) for index in sorted(rows)[:8] or [0]]

    def row(self, index: int) -> "Constants":
        return Constants(self.values, take(self.arguments, np.s_[index : index + 1]))

    def ranges(self) -> dict[Node, tuple[float, float]]:
        return {node: (float(column.min()), float(column.max())) for node, column in self.arguments.items()}


def take(values: Mapping[Node, Array], index: Array) -> dict[Node, Array]:
    """Each array at `index`. Numbers stay numbers."""
    return {node: value[index] if np.ndim(value) else value for node, value in values.items()}


def in_scores(roots: Sequence[Node]) -> list[Node]:
    """The roots with one standard normal for each source, and every other draw as its quantile at that score."""
    new: dict[Node, Node] = {}
    for node in random_nodes(roots):
        args = [new.get(arg, arg) for arg in node.args]
        if node.op == "draw":
            axis = normal_axis(node.data.key)
            new[node] = axis if node.data.law == "normal" else make("at_score", axis, *args, data=node.data)
        elif node.op == "quantile":
            new[node] = make("at_score", make("probit", args[0]), *args[1:], data=node.data)
        else:
            new[node] = with_args(node, args)
    return [new.get(root, root) for root in roots]


def is_leaf(node: Node) -> bool:
    return node.op == "draw" or not node.varies

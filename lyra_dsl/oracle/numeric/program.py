"""Integrands as functions of arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from lyra_dsl.library.evaluate import apply
from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Kind, Node, Values, make
from lyra_dsl.model.walk import postorder, with_args
from lyra_dsl.oracle.algebra.forms import factors_of, split_rational
from lyra_dsl.oracle.algebra.noise import random_nodes
from lyra_dsl.oracle.algebra.precise import Precise, is_closed
from lyra_dsl.oracle.rules.gaussian import normal_axis

# What a value of each law costs to invert, in additions.
_INVERSION_COSTS = dict.fromkeys(("uniform", "exponential", "logistic", "gumbel", "laplace", "integers"), 30) | {
    "normal": 15,
    "truncnormal": 150,
}
SLOW_INVERSION = 1000
_TIE = 1e-15
_COSTS = {"gamma_below": 100, "gamma_above": 100, "beta_below": 200, "Phi": 12, "probit": 15, "pow": 5}


def cost_of(node: Node) -> int:
    if node.op in ("at_score", "quantile"):
        return _INVERSION_COSTS.get(node.data.law, SLOW_INVERSION)
    return _COSTS.get(node.op, len(node.args))


class Program:
    """Evaluates `outputs` from the nodes where `is_input` holds, keeping each value only while it is needed."""

    def __init__(self, outputs: Sequence[Node], is_input: Callable[[Node], bool]) -> None:
        order = postorder(outputs, lambda node: () if is_input(node) else node.args)
        self.outputs = outputs
        self.inputs = [node for node in order if is_input(node)]
        steps = [node for node in order if not is_input(node)]
        self.cost = sum(map(cost_of, steps)) + 1
        self._ties = _may_tie(order)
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
            if node in self._ties:
                known[node] = _snapped(known[node], args if node.op == "add" else [known[node]])
            if zero_absorbs and node.op == "mul":
                for arg in args:
                    known[node] = np.where(arg == 0, 0.0, known[node])
            for arg in spent:
                del known[arg]
        return [known[node] for node in self.outputs]


def _may_tie(order: Sequence[Node]) -> set[Node]:
    """The sums and products of discrete values that are compared or rounded. Rounding must not decide those."""
    smooth: set[Node] = set()
    ties: set[Node] = set()
    for node in order:
        if node.kind == Kind.REAL and (node.op == "draw" or not smooth.isdisjoint(node.args)):
            smooth.add(node)
        if node.op in ("lt", "eq", "floor", "ceil") and node.args[0] not in smooth:
            ties.update([node.args[0], *factors_of(node.args[0])])
    return {node for node in ties if node.op in ("add", "mul") and node.kind == Kind.REAL}


def _snapped(value: Array, terms: Sequence[Array]) -> Array:
    nearest = np.rint(value)
    return np.where(np.abs(value - nearest) < _TIE * sum(map(np.abs, terms)), nearest, value)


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
        elif (flipped := _from_upper_end(node, new)) is not None:
            new[node] = flipped
        elif node.op == "quantile":
            new[node] = make("at_score", make("probit", args[0]), *args[1:], data=node.data)
        else:
            new[node] = with_args(node, args)
    return [new.get(root, root) for root in roots]


def _from_upper_end(node: Node, new: Mapping[Node, Node]) -> Node | None:
    """c - c*u, for a proportion u, as c times its mirror image: near 1, a float has no digits left for 1 - u."""
    if node.op != "add" or len(node.args) != 2 or node.args[0].op != "const":
        return None
    weight, draw = split_rational(node.args[1])
    if draw.op != "draw" or draw.data.law not in ("uniform", "beta") or weight != -node.args[0].data:
        return None
    score, *shapes = new[draw].args
    return node.args[0] * make("at_score", -score, *shapes[::-1], data=draw.data)


def is_leaf(node: Node) -> bool:
    return node.op == "draw" or not node.varies

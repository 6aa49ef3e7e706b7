"""What a truth holds fixed: the params, and a row of arguments for each point at which it is asked."""

from collections.abc import Iterable, Mapping

import numpy as np

from lyra_dsl.library import Ranges
from lyra_dsl.library.intervals import INF, Interval
from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node, Values
from lyra_dsl.oracle.algebra.facts import FARTHEST_SCORE, Facts
from lyra_dsl.oracle.algebra.precise import Precise, is_closed
from lyra_dsl.oracle.numeric.program import Program


class Constants:
    """The values of nodes without noise: a number each, or one for each row where they depend on arguments."""

    def __init__(self, values: Values, arguments: Mapping[Node, Array]) -> None:
        self.values, self.arguments = values, arguments
        self.rows = max(map(len, arguments.values()), default=1)
        numbers = {node: column[0] for node, column in arguments.items()} if self.rows == 1 else {}
        self._precise = Precise(values, numbers)
        self._ranges: dict[float, Ranges] = {}

    def of(self, nodes: Iterable[Node]) -> dict[Node, Array]:
        if self.rows == 1:
            return {node: np.float64(self._precise.value(node)) for node in nodes}
        return {node: self._value(node) for node in nodes}

    def inputs_of(self, program: Program) -> dict[Node, Array]:
        """The values of all its inputs but the random ones."""
        return self.of(node for node in program.inputs if not node.varies)

    def _value(self, node: Node) -> Array:
        if is_closed(node):
            return np.float64(self._precise.value(node))
        program = Program([node], lambda part: part.op in ("argument", "param"))
        known = {p: self.arguments[p] if p.op == "argument" else self._value(p) for p in program.inputs}
        values = program(known)[0]
        lost = np.flatnonzero(~np.isfinite(values))
        values = np.array(values) if lost.size else values
        # Floats may have overflowed on the way. If 50 digits do no better in one row, the value is impossible there.
        for row in map(int, lost):
            values[row] = self.row(row).at(node)
            if not np.isfinite(values[row]):
                break
        return values

    def at(self, node: Node) -> Array:
        return self.of([node])[node]

    def precisely(self, root: Node, integrals: Mapping[Node, float]) -> float:
        """For a single row, the value of a node that holds these integrals."""
        return self._precise.given(integrals).value(root)

    def extreme_rows(self) -> list["Constants"]:
        """A few rows that stand for all: those where an argument is least or greatest."""
        rows = {int(pick(column)) for column in self.arguments.values() for pick in (np.argmin, np.argmax)}
        return [self.row(index) for index in sorted(rows)[:8] or [0]]

    def row(self, index: int) -> "Constants":
        return Constants(self.values, take(self.arguments, np.s_[index : index + 1]))

    def ranges(self, score: float = INF) -> Ranges:
        """Those of any node, over all the rows, while each draw stays within `score` normal scores."""
        if score not in self._ranges:
            self._ranges[score] = Ranges(self.values, score, self.argument_ranges())
        return self._ranges[score]

    def facts(self) -> Facts:
        return Facts(self.values, self.ranges(FARTHEST_SCORE))

    def argument_ranges(self) -> dict[Node, Interval]:
        return {node: (float(column.min()), float(column.max())) for node, column in self.arguments.items()}


def take(values: Mapping[Node, Array], index: Array) -> dict[Node, Array]:
    """Each array at `index`. Numbers stay numbers."""
    return {node: value[index] if getattr(value, "ndim", 0) else value for node, value in values.items()}

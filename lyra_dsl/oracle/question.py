"""The parts of a `mean` node."""

from collections.abc import Sequence
from dataclasses import dataclass

from lyra_dsl.diagnostics import Span
from lyra_dsl.model import Node, build, make
from lyra_dsl.model.walk import dependencies, postorder

QUESTIONS = frozenset({"mean", "quantile_of"})


@dataclass(frozen=True)
class Question:
    """E[value | condition] over `rows`, where each variable in `given` has the value beside it."""

    value: Node
    condition: Node
    rows: Node
    given: Sequence[tuple[Node, Node]]
    span: Span | None

    @classmethod
    def of(cls, mean: Node) -> "Question":
        value, condition, rows, *given = mean.args
        return cls(value, condition, rows, list(zip(given[::2], given[1::2], strict=True)), mean.data)

    def condition_with(self, given: Sequence[tuple[Node, Node]]) -> Node:
        """The condition, and that each of these variables equals its value."""
        return make("and", self.condition, *[make("eq", *pair) for pair in given]) if given else self.condition

    def node(self) -> Node:
        return build.mean(self.value, self.condition, self.rows, self.given, self.span)


def down_to_questions(roots: Sequence[Node]) -> list[Node]:
    """The nodes under `roots`, without entering a `mean` or a `quantile_of`."""
    return postorder(roots, lambda node: () if node.op in QUESTIONS else dependencies(node))

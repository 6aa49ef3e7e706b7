"""Prints the IR as text, for `lyra compile --ir` and the snapshots.

Each line defines one node, after those that it reads: `%name: kind[levels] = Operation(fields)`. A pointwise function
that is used once is written where it is used. The text comes from the declared fields, so a new operation needs
nothing here.
"""

from collections import Counter
from collections.abc import Iterable
from enum import Enum

from lyra_dsl.ir.across_rows import Feedback, LevelId, Summary
from lyra_dsl.ir.fields import ConstantArray
from lyra_dsl.ir.lambdas import Lambda
from lyra_dsl.ir.model import Model
from lyra_dsl.ir.names import Symbol, Var
from lyra_dsl.ir.node import Const, Level, Node, in_order
from lyra_dsl.ir.pointwise import Function
from lyra_dsl.ir.walk import dependencies, postorder

_LONGEST_INLINE = 60  # characters
_NOT_SHOWN = ("span", "actual_values", "hint", "message", "kind")


def model_text(model: Model) -> str:
    """The levels, the params that the file defines, the variables and the truths, in that order."""
    printer = _Printer(model.roots)
    printer.define(model.levels.values())
    for param in model.params.values():
        each = "each of " * param.is_repeated
        printer.label(f"{each}param {param.name}", param.nodes if param.origin == "derived" else param.definitions)
    printer.define(node for variable in model.variables.values() for node in variable.nodes)
    for truth in model.truths.values():
        printer.label(f"truth {truth.name}", [truth.node])
    return "\n".join(printer.lines) + "\n"


def graph_text(*roots: Node) -> str:
    printer = _Printer(roots)
    printer.label("result", roots)
    return "\n".join(printer.lines)


class _Printer:
    def __init__(self, roots: Iterable[Node]) -> None:
        self.lines: list[str] = []
        self._uses = Counter(part for node in postorder(roots, dependencies) for part in dependencies(node))
        self._texts: dict[Node, str] = {}
        self._names = Counter[str]()

    def label(self, label: str, roots: Iterable[Node]) -> None:
        if roots := list(roots):
            self.define(roots)
            self.lines.append(f"{label} = {', '.join(self._texts[root] for root in roots)}")

    def define(self, roots: Iterable[Node]) -> None:
        order = postorder(roots, lambda node: node.over + node.args, self._texts)
        for node in order:
            self._texts[node] = self._defined(node)
        for node in order:
            if isinstance(node, Feedback):
                self.label(f"{self._texts[node]}.target", [node.target])

    def _defined(self, node: Node) -> str:
        """What stands for the node wherever it is used."""
        if isinstance(node, Const | Symbol):
            return repr(node)
        call = f"{type(node).__name__}({', '.join(self._fields(node))})"
        is_used_once = isinstance(node, Function) and self._uses[node] <= 1
        if isinstance(node, LevelId) or (is_used_once and len(call) <= _LONGEST_INLINE):
            return call
        name = self._name(node)
        self.lines.append(f"{name} = {call}" if isinstance(node, Level) else f"{name}: {self._type(node)} = {call}")
        return name

    def _type(self, node: Node) -> str:
        levels = ", ".join(self._texts[each] for each in in_order(node.levels))
        return f"{_shown(node.kind)}[{levels}]" if node.varies else _shown(node.kind)

    def _name(self, node: Node) -> str:
        stem = node.name if isinstance(node, Var | Level) else ""
        self._names[stem] += 1
        count = self._names[stem]
        return f"%{count}" if not stem else f"%{stem}" if count == 1 else f"%{stem}'{count - 1}"

    def _fields(self, node: Node) -> Iterable[str]:
        if isinstance(node, Function | LevelId):
            yield from [self._texts[part] for part in node.args + node.over]
            return
        for name, field in node.fields.items():
            value = getattr(node, name)
            if name in _NOT_SHOWN or value == field.default or (name == "name" and isinstance(node, Var | Level)):
                continue
            if field.store == "attributes":
                yield f"{name}={_shown(value)}"
            elif field.is_variadic:
                yield f"{name}=[{', '.join(self._texts[part] for part in value)}]"
            else:
                yield f"{name}={self._texts[value]}"


def _shown(attribute: object) -> str:
    match attribute:
        case Enum():
            return attribute.name.lower()
        case Summary(name, _, share):
            return name if share is None else f"{name} {share}"
        case ConstantArray(entries):
            return f"<{' by '.join(map(str, entries.shape))} {entries.dtype}>"
        case Lambda(inputs, body):
            steps = graph_text(body).replace("\n", "; ")
            return f"{{{', '.join(map(repr, inputs))} -> {steps}}}"
    return repr(attribute)

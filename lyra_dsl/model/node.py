"""The node of the graph. Equal nodes are one object, so twins share whatever a setting doesn't reach."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable, Iterable
from enum import IntEnum
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary

Number = int | Fraction | float


class Kind(IntEnum):
    FLAG = 0
    INTEGER = 1
    REAL = 2


class Node:
    """An operation on other nodes. Build one with `make`, `const`, or the constructors in `model.build`.

    `levels` are the levels that the value varies over, ancestors included. `varies` is false where the value is a
    function of params alone. `serial` orders nodes by age, and must never decide a result.
    """

    __slots__ = ("__weakref__", "args", "data", "derived", "kind", "levels", "op", "over", "serial", "target", "varies")

    op: str
    args: tuple[Node, ...]
    data: Any
    over: tuple[Node, ...]
    kind: Kind
    levels: frozenset[Node]
    varies: bool
    serial: int
    derived: Any  # unset until the oracle keeps here what it has worked out about the node
    target: Node  # `feedback` alone has one: the only edge that may close a cycle

    def __repr__(self) -> str:
        return self._sketch(5)

    def _sketch(self, depth: int) -> str:
        label = getattr(self.data, "name", None) or getattr(self.data, "key", self.data)
        if self.op in ("const", "param", "argument", "var", "level"):
            return str(label)
        inside = ", ".join(arg._sketch(depth - 1) for arg in self.args[:8]) if depth else "..."
        return f"{self.op}{'' if label is None else f'<{label}>'}({inside})"

    def __add__(self, other: Operand) -> Node:
        return make("add", self, other)

    def __radd__(self, other: Number) -> Node:
        return make("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return make("sub", self, other)

    def __rsub__(self, other: Number) -> Node:
        return make("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return make("mul", self, other)

    def __rmul__(self, other: Number) -> Node:
        return make("mul", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return make("div", self, other)

    def __rtruediv__(self, other: Number) -> Node:
        return make("div", other, self)

    def __pow__(self, other: Operand) -> Node:
        return make("pow", self, other)

    def __neg__(self) -> Node:
        return make("neg", self)


Operand = Node | Number

_NO_LEVELS: frozenset[Node] = frozenset()
_FLAGS = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "chance"})
_INTEGERS = frozenset({"floor", "ceil", "round", "sign", "bucket", "id", "choice", "level"})
_KEEP_KIND = frozenset({"mul", "min", "max", "abs", "clip", "lag", "var"})
_KEEP_INTEGERS = frozenset({"add", "sub", "neg", "mod"})
_CONSTANT = frozenset({"const", "param", "argument", "mean", "quantile_of", "integral"})
_VARYING = frozenset({"var", "draw", "stratified", "id", "rows", "level", "lag", "feedback", "aggregate", "group"})
_VARYING |= {"queue", "picked"}

_nodes: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()
_serials = itertools.count()
_creating = threading.Lock()


def const(value: Number) -> Node:
    """A literal. A float stands for its shortest decimal form, so `0.1` is one tenth."""
    if isinstance(value, float):
        if value - value != 0:
            return _intern(("const", repr(value)), "const", (), value, ())
        value = Fraction(repr(float(value)))
    numerator, denominator = value.numerator, value.denominator
    return _intern(("const", numerator, denominator), "const", (), numerator if denominator == 1 else value, ())


def make(op: str, *operands: Operand, data: Hashable = None, over: Iterable[Node] = ()) -> Node:
    """The node for `op`, exactly as given: nothing is folded or reordered. `data` holds no nodes."""
    args = tuple([arg if isinstance(arg, Node) else const(arg) for arg in operands])
    levels = tuple(over)
    key = (op, data, len(args), *[node.serial for node in args + levels])
    return _intern(key, op, args, data, levels)


def _intern(key: Hashable, op: str, args: tuple[Node, ...], data: Any, over: tuple[Node, ...]) -> Node:
    found = _nodes.get(key)
    if found is not None:
        return found
    node = Node()
    node.op, node.args, node.data, node.over = op, args, data, over
    node.kind = _kind(op, args, data)
    node.levels = _levels(node)
    node.varies = op in _VARYING or (op not in _CONSTANT and any(arg.varies for arg in args))
    with _creating:
        node.serial = next(_serials)
        return _nodes.setdefault(key, node)


def _kind(op: str, args: tuple[Node, ...], data: Any) -> Kind:
    if op == "const":
        is_count = isinstance(data, int) and abs(data) < 2**53
        return Kind.REAL if not is_count else Kind.FLAG if data in (0, 1) else Kind.INTEGER
    if op in _KEEP_KIND:
        return max([arg.kind for arg in args])
    if op in _KEEP_INTEGERS:
        return max(Kind.INTEGER, *[arg.kind for arg in args])
    if op in _FLAGS:
        return Kind.FLAG
    if op in _INTEGERS:
        return Kind.INTEGER
    if op in ("where", "pick"):
        return max([arg.kind for arg in args[1:]])
    if op in ("check", "lookup"):
        return args[0].kind
    return Kind(getattr(data, "kind", Kind.REAL))


def _levels(node: Node) -> frozenset[Node]:
    if node.op in _CONSTANT:
        return _NO_LEVELS
    if node.op in ("lookup", "choice"):
        of_level, of_row, level_id = node.args
        return of_row.levels | (of_level.levels - level_id.levels)
    levels = frozenset([node]) if node.op == "level" else _NO_LEVELS
    for part in node.over if node.op in ("aggregate", "level", "queue", "picked") else node.over + node.args:
        if not part.levels <= levels:
            levels = levels | part.levels if levels else part.levels
    return levels


ZERO, ONE = const(0), const(1)

"""The node of the intermediate representation (IR), which every operation subclasses.

The IR is one graph of scalar expressions, each with a value in every row of some levels. Nodes are immutable and
hash-consed: building an equal node gives the same object. So `is` tests equality, and a counterfactual world shares
with the actual one whatever its intervention doesn't reach.

An operation is a subclass of `Function` (pointwise.py) or of `Operation`. It declares its fields, and overrides the
methods below where the default doesn't suit. docs/architecture.md shows how to add one.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from fractions import Fraction
from operator import attrgetter
from typing import Any, ClassVar, Protocol, Self, dataclass_transform
from zlib import crc32

import numpy as np

from lyra_dsl.diagnostics import Span
from lyra_dsl.ir.fields import (
    DeclaredField,
    Sorter,
    attribute,
    level,
    levels,
    operand,
    operands,
    sorter,
)
from lyra_dsl.ir.interning import Interned
from lyra_dsl.numerics.intervals import ANYTHING, Interval

Number = int | Fraction | float
UNNUMBERED = -1  # all bits, so that it passes on to every node that is built on it
OUTERMOST = -(2**31)  # the position of a level that numbers copies of the world, which sorts before every other
OPERATIONS: dict[str, type[Node]] = {}  # by `op`

_NO_LEVELS: frozenset[Any] = frozenset()
_NAME, _POSITION = attrgetter("name"), attrgetter("position")
_free_bits = itertools.count()
_FIELDS = attrgetter("__class__", "args", "over", "attributes")
_nodes = Interned[Any](lambda one, other: _FIELDS(one) == _FIELDS(other))


class Kind(IntEnum):
    """The type of a value. Each kind holds the values of those before it."""

    BOOLEAN = 0
    INTEGER = 1
    REAL = 2


class RangeAnalysis(Protocol):
    """What `Node.enclose` may ask."""

    score: float  # how many normal scores a draw may lie from its median

    def of(self, operand: Operand) -> Interval: ...


def _label_digest(op: str, label: object, over: tuple[Level, ...]) -> int:
    return crc32(f"{op}{label}{[*map(_NAME, over)] if over else '[]'}".encode())


class Node:
    """An operation on other nodes. The fields from `kind` on sum up the graph beneath it, which saves walking it."""

    __slots__ = (
        "__weakref__", "args", "attributes", "digest", "kind", "levels", "noise", "ops", "over", "varies", "varying",
    )  # fmt: skip

    op: ClassVar[str]  # the name that is hashed into `digest`: changing it reorders sums, and moves truths' last digits
    fields: ClassVar[dict[str, DeclaredField]] = {}
    is_pointwise: ClassVar[bool] = False  # whether a row's value needs that row's operands alone
    is_random: ClassVar[bool] = False  # whether it is a source of noise, named by its `key`
    never_overflows: ClassVar[bool] = False  # whether lowering may leave out the check that the value is finite
    keeps_copies_apart: ClassVar[bool] = False  # if not pointwise, whether copies.py can make many worlds of it
    always_varies: ClassVar[bool | None] = None  # None where it varies if an operand does
    is_positive: ClassVar[bool] = False  # whether its value is above zero, whatever its operands
    can_tie: ClassVar[bool] = False  # whether it has jumps, so that rounding error may decide it: see `nearest_jump`
    copies: ClassVar[slice | None] = None  # the operands, if its value is always one of them, unrounded and up to sign
    _bit: ClassVar[int]
    _bits: ClassVar[int] = 0  # its own, and those of its base classes
    _plain_digest: ClassVar[int]
    _attribute_names: ClassVar[list[str]]
    _has_label: ClassVar[bool]

    args: tuple[Node, ...]  # the operands
    over: tuple[Level, ...]
    attributes: tuple[Hashable, ...]
    kind: Kind
    levels: frozenset[Level]  # that the value varies over, ancestors included
    varies: bool  # false where the value is a function of params alone
    varying: tuple[Node, ...]  # the operands that vary
    ops: int  # the `op_bits` of the node and of all that it depends on; every bit where that may hold a cycle
    digest: int  # a hash that is the same in every process, to sort by; different nodes may share one
    noise: int  # a bit for each source of noise; UNNUMBERED until the oracle has given those their bits

    def __init_subclass__(cls, op: str | None = None) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, DeclaredField)}
        cls.op, cls.fields = op or cls.__name__, cls.fields | own
        for store in ("args", "over"):
            for place, name in enumerate(name for name, field in cls.fields.items() if field.store == store):
                setattr(cls, name, cls.fields[name].accessor(place))
        cls._attribute_names = [name for name, field in cls.fields.items() if field.store == "attributes"]
        for name in own.keys() & cls._attribute_names:
            delattr(cls, name)  # each node holds its own
        cls._has_label = bool(cls._attribute_names) or cls.sort_label is not Node.sort_label
        cls._bit = 1 << next(_free_bits)
        cls._bits |= cls._bit
        cls._plain_digest = _label_digest(cls.op, None, ())
        OPERATIONS[cls.op] = cls

    def infer_kind(self, widest: Kind) -> Kind:
        """The type of the value, given the widest type among the operands."""
        return Kind.REAL

    def infer_levels(self, of_operands: frozenset[Level]) -> frozenset[Level]:
        """The levels that the value varies over. By default, those of the operands and those that it is over."""
        for each in self.over:
            of_operands = each.levels if of_operands <= each.levels else of_operands | each.levels
        return of_operands

    def evaluate(self, *args: Any) -> Any:
        """The value in floats, from arrays of the operands' values. Only a pointwise operation has one."""
        raise TypeError(f"{type(self).__name__} is not pointwise")

    def nearest_jump(self, nearest_integer: Callable[[Any], Any], *args: Any) -> tuple[Any, Sequence[Any]]:
        """How far the operands' values are from a jump, and values that lie on it. Needed only if it `can_tie`."""
        raise TypeError(f"{type(self).__name__} has no jumps")

    @property
    def range_operands(self) -> Sequence[Node]:
        """The operands whose ranges `enclose` needs. They are found first, so that long chains need no recursion."""
        return self.args

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        """An interval that holds every possible value."""
        return ANYTHING

    @property
    def ids_of(self) -> Level | None:
        """The level whose ids this operation makes, if any."""
        return None

    @property
    def no_larger_than(self) -> Sequence[Node] | None:
        """Nodes whose tails are at least as heavy as its own, if it reads other rows. None where that isn't known."""
        return self.args[self.copies] if self.copies else None

    def faults(self) -> Iterable[str]:
        """What the verifier should report, beyond operands of the wrong class."""
        return ()

    def sort_label(self) -> object:
        """The part of the attributes that counts in `digest`. It must print the same in every process."""
        return [getattr(self, "name", ""), getattr(self, "key", ""), ""] if self.attributes else None

    def rebuilt(self, args: Iterable[Node], over: Iterable[Level] | None = None) -> Self:
        """The same operation and attributes, on other operands and perhaps other levels."""
        return self.interned(tuple(args), self.over if over is None else tuple(over), self.attributes)

    @property
    def own_levels(self) -> frozenset[Level]:
        """Its levels within one copy of the world, in which ids start anew: see copies.py."""
        return frozenset(each for each in self.levels if each.position != OUTERMOST)

    def contains(self, *operations: type[Node]) -> bool:
        """False where the node surely neither is, nor depends on, one of these operations."""
        return bool(self.ops & op_bits(*operations))

    @classmethod
    def interned(cls, args: tuple[Node, ...], over: tuple[Level, ...], attributes: tuple[Hashable, ...]) -> Self:
        """The one node with exactly these fields: nothing is folded or reordered."""
        key = hash((cls, args, over, attributes))  # a key outlives its node, so it must hold nothing alive
        node: Self | None = entry() if (entry := _nodes.entries.get(key)) else None
        if node and node.args == args and type(node) is cls and node.over == over and node.attributes == attributes:
            return node
        return _nodes.add(key, cls._new(args, over, attributes))  # type: ignore[no-any-return]

    @classmethod
    def plain_digest(cls, args: Iterable[Node]) -> int:
        """The digest that a node with these operands and no other field would have."""
        return hash((cls._plain_digest, *[arg.digest for arg in args]))

    @classmethod
    def _new(cls, args: tuple[Node, ...], over: tuple[Level, ...], attributes: tuple[Hashable, ...]) -> Self:
        node = object.__new__(cls)
        node.args, node.over, node.attributes = args, over, attributes
        ops, digests, varying, inherited, noise, widest = cls._bits, [cls._plain_digest], [], _NO_LEVELS, 0, _BOOLEAN
        for arg in args:  # one loop gathers all that the operands pass on, since this is the compiler's hottest code
            digests.append(arg.digest)
            ops |= arg.ops
            if widest is not _REAL and arg.kind > widest:
                widest = arg.kind
            if arg.varies:
                varying.append(arg)
                noise |= arg.noise
                if (own := arg.levels) is not inherited and not own <= inherited:
                    inherited = inherited | own if inherited else own
        if over or cls._has_label:
            for place, name in enumerate(cls._attribute_names):
                setattr(node, name, attributes[place])
            for each in over:
                ops |= each.ops
            digests[0] = _label_digest(cls.op, node.sort_label(), over)
        node.ops, node.digest, node.kind = ops, hash(tuple(digests)), node.infer_kind(widest)
        node.varying = args if len(varying) == len(args) else tuple(varying)
        if cls.always_varies or (varying and cls.always_varies is None):
            node.varies, node.noise = True, UNNUMBERED if cls.is_random else noise
            node.levels = node.infer_levels(inherited)
        else:
            node.varies, node.noise, node.levels = False, 0, _NO_LEVELS
        return node

    def __repr__(self) -> str:
        return self._sketch(5)

    def _sketch(self, depth: int) -> str:
        if name := getattr(self, "name", None):
            return str(name)
        inside = ", ".join(arg._sketch(depth - 1) for arg in self.args[:8]) if depth else "..."
        return f"{type(self).__name__}({inside})"

    # Python's operators build the nodes of arithmetic.py.

    def __add__(self, other: Operand) -> Node:
        return _binary("add", self, other)

    def __radd__(self, other: Number) -> Node:
        return _binary("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return _binary("sub", self, other)

    def __rsub__(self, other: Number) -> Node:
        return _binary("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return _binary("mul", self, other)

    def __rmul__(self, other: Number) -> Node:
        return _binary("mul", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return _binary("div", self, other)

    def __rtruediv__(self, other: Number) -> Node:
        return _binary("div", other, self)

    def __pow__(self, other: Operand) -> Node:
        return _binary("pow", self, other)

    def __neg__(self) -> Node:
        return OPERATIONS["neg"].interned((self,), (), ())


Operand = Node | Number
_BOOLEAN, _REAL = Kind.BOOLEAN, Kind.REAL


@dataclass_transform(eq_default=False, field_specifiers=(operand, operands, level, levels, attribute))
class Operation(Node):
    """A node that is built like a dataclass, from its declared fields by position or by name."""

    pairs_levels_with_operands: ClassVar[bool] = False  # if not, the levels are a set, and are kept in declared order
    _sorted_into_stores: ClassVar[Sorter]

    def __init_subclass__(cls, op: str | None = None) -> None:
        super().__init_subclass__(op)
        cls._sorted_into_stores = sorter(cls.__name__, cls.fields)

    def __new__(cls, *by_position: Any, **by_name: Any) -> Self:
        args, over, attributes = cls._sorted_into_stores(*by_position, **by_name)
        if len(over) > 1 and not cls.pairs_levels_with_operands:
            over = in_order(over)
        return cls.interned(args and tuple(map(as_node, args)), over, attributes)


class Const(Node, op="const"):
    """A literal: an exact rational, or a float that is infinite or NaN. Build one with `const`."""

    always_varies = False
    is_pointwise = True
    number: Number = attribute()

    def infer_kind(self, widest: Kind) -> Kind:
        is_count = isinstance(self.number, int) and abs(self.number) < 2**53
        return Kind.REAL if not is_count else Kind.BOOLEAN if self.number in (0, 1) else Kind.INTEGER

    def evaluate(self, *args: Any) -> Any:
        return np.float64(as_float(self.number))

    def enclose(self, ranges: RangeAnalysis) -> Interval:
        return (as_float(self.number),) * 2

    def rebuilt(self, args: Iterable[Node], over: Iterable[Level] | None = None) -> Self:
        return self

    def sort_label(self) -> object:
        return None

    def _sketch(self, depth: int) -> str:
        return str(self.number)


class Level(Operation, op="level"):
    """`size` rows in each row of the levels `within`. Twins whose sizes differ have nodes with equal `attributes`."""

    always_varies = keeps_copies_apart = True
    name: str = attribute()
    position: int = attribute()  # in the order declared, which sorts the rows
    size: Node = operand()
    within: Iterable[Level] = levels(default=())
    ordered: bool = attribute(default=False)
    first: int = attribute(default=0)  # the first id
    span: Span | None = attribute(default=None)

    def infer_kind(self, widest: Kind) -> Kind:
        return Kind.INTEGER

    def infer_levels(self, of_operands: frozenset[Level]) -> frozenset[Level]:
        return super().infer_levels(frozenset([self]))

    def id_range(self, ranges: RangeAnalysis) -> Interval:
        if self.size.varies or (self.over and not self.ordered):
            return self.first, np.inf
        return self.first, max(self.first, self.first + ranges.of(self.size)[1] - 1)


def const(value: Number) -> Const:
    """A literal. A float stands for its shortest decimal form, so `0.1` is one tenth."""
    if type(value) is int:
        key: Hashable = value, 1
    elif isinstance(value, float) and value - value != 0:
        key, value = repr(value), value if value == value else np.nan
    else:
        value = Fraction(repr(float(value))) if isinstance(value, float) else value
        key = numerator, denominator = value.numerator, value.denominator
        value = numerator if denominator == 1 else value
    entry = _nodes.entries.get(key)
    if not (node := entry and entry()):
        node = Const._new((), (), (value,))
        node.digest = hash((value if value == value else 0, -1 if value == -2 else value < 0))  # hash(-1) is hash(-2)
        node = _nodes.add(key, node)
    return node  # type: ignore[no-any-return]


def as_node(value: Operand) -> Node:
    return value if isinstance(value, Node) else const(value)


def as_float(number: Number) -> float:
    try:
        return float(number)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def in_order(some: Iterable[Level]) -> tuple[Level, ...]:
    """Each level once, in the order declared."""
    return some if type(some) is tuple and len(some) < 2 else tuple(sorted(set(some), key=_POSITION))


def op_bits(*operations: type[Node]) -> int:
    """A mask to test `Node.ops` with. A base class stands for all its subclasses."""
    mask = 0
    for each in operations:
        mask |= each._bit
    return mask


def _binary(op: str, left: Operand, right: Operand) -> Node:
    return OPERATIONS[op].interned((as_node(left), as_node(right)), (), ())


ZERO, ONE = const(0), const(1)

"""The fields that an operation declares: its operands, the levels that it is over, and its attributes.

A node stores them in three tuples, `args`, `over` and `attributes`, so that a pass can walk or copy any node without
knowing its class. Each declared field becomes a name for one place, or for the last places, in one of those tuples.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Sorter = Callable[..., tuple[tuple[Any, ...], tuple[Any, ...], tuple[Any, ...]]]

_REQUIRED = object()


@dataclass(frozen=True)
class DeclaredField:
    store: Literal["args", "over", "attributes"]
    is_variadic: bool = False
    default: Any = _REQUIRED

    def accessor(self, place: int) -> property:
        index = slice(place, None) if self.is_variadic else place
        return property((lambda node: node.args[index]) if self.store == "args" else lambda node: node.over[index])


class Recipe(NamedTuple):
    """The call that makes an array. An argument is a literal, a table, or a `ConstantArray` for its entries."""

    function: Callable[..., NDArray[Any]]
    arguments: tuple[Any, ...]


@dataclass(frozen=True, slots=True, eq=False)
class ConstantArray:
    """An array as an attribute. It is compared by identity, since comparing entries costs as much as using them.

    One that comes from a table has a `recipe`, which a written module holds in place of its private entries.
    """

    entries: NDArray[Any] = field(repr=False)
    recipe: Recipe | None = field(default=None, repr=False)

    @classmethod
    def derived(cls, function: Callable[..., NDArray[Any]], *arguments: Any) -> "ConstantArray":
        """`function` must be defined by `def`, outside any other."""
        entries = function(*[each.entries if isinstance(each, ConstantArray) else each for each in arguments])
        return cls(entries, Recipe(function, arguments))


def operand() -> Any:
    """One node whose value the operation reads."""
    return DeclaredField("args")


def operands(*, default: Any = _REQUIRED) -> Any:
    """Any number of them. It must be the last operand that is declared."""
    return DeclaredField("args", True, default)


def level() -> Any:
    """One level that the operation works along or within."""
    return DeclaredField("over")


def levels(*, default: Any = _REQUIRED) -> Any:
    """Any number of them. It must be the last level that is declared."""
    return DeclaredField("over", True, default)


def attribute(*, default: Any = _REQUIRED) -> Any:
    """Something that is known while compiling, such as a name. It must be hashable, and hold no node."""
    return DeclaredField("attributes", False, default)


def sorter(operation: str, fields: Mapping[str, DeclaredField]) -> Sorter:
    """A function of a constructor's arguments, which sorts them into `args`, `over` and `attributes`.

    It is written out as a dataclass's `__init__` is, which makes it ten times as fast as a loop over the fields.
    """
    defaults = {name: each.default for name, each in fields.items() if each.default is not _REQUIRED}
    parameters = [f"{name}={name}" if name in defaults else name for name in fields]
    stores = [
        "".join(f"{'*' * each.is_variadic}{name}, " for name, each in fields.items() if each.store == store)
        for store in ("args", "over", "attributes")
    ]
    function: Sorter = eval(f"lambda {', '.join(parameters)}: (({'), ('.join(stores)}))", defaults)
    function.__qualname__ = operation
    return function

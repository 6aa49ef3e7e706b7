"""Where an expression is worked out: in which row, and in which twin."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.reference.noise import Value

Row = dict[str, int]  # for each level, the position within the parent


@dataclass(frozen=True, eq=False)
class Constant(t.Expr):
    """The value of a truth's argument."""

    value: Value


class Bound(NamedTuple):
    """An expression, with the local names and the draws of the place where it was written."""

    expr: t.Expr
    names: Names = ()
    path: tuple[Hashable, ...] = ()


Names = tuple[tuple[str, Bound], ...]
Settings = frozenset[Bound]


class Scope(NamedTuple):
    twin: Settings = frozenset()
    own: t.Levels = t.NO_LEVELS  # the levels that draws are made for
    names: Names = ()
    path: tuple[Hashable, ...] = ()  # the components and calls for which a draw is new
    defining: Bound | None = None  # the setting whose value this is
    lagged: bool = False
    given: tuple[tuple[str, Constant], ...] = ()  # the arguments that are conditioned on


def key(row: Row, levels: t.Levels) -> Hashable:
    return frozenset([(level, row[level]) for level in levels])

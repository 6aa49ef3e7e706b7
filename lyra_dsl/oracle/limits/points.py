"""Weighted points that stand for the population of units, and the results of solving equations on them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from lyra_dsl.diagnostics import Span
from lyra_dsl.ir import Node
from lyra_dsl.runtime.kernels import Array


class Points(NamedTuple):
    """Each array has an entry for each point. The masses add up to 1."""

    mass: Array
    columns: Mapping[Node, Array]
    # Points with one `origin` differ in discrete draws alone, and have this mass together.
    origin_mass: Array
    origin: Array | None = None
    # The columns with the continuous draws moved a little. A time that stays put has a probability of its own.
    nudged: Mapping[Node, Array] = {}
    time_nodes: int = 0  # between two such times; 0 where the points are a sample, and are not interpolated
    time_edges: tuple[float, ...] = ()  # where the density of a time may jump
    time_places: Array | None = None  # where all units have the same nodes of time: each point's, or -1 at an atom
    is_table: bool = False  # each point is one row of a table
    lost_mass: float = 0  # how far the rule's masses were from adding up to 1
    work: float = 0  # of summing other points out, as so many more points


def groups_of(keys: Iterable[Array], size: int) -> Array:
    """For each point, the rank of its combination of keys. `np.unique` is far slower on the rows of a table."""
    groups = np.zeros(size, np.int64)
    for key in keys:
        values, codes = np.unique(key, return_inverse=True)
        groups = np.unique(groups * len(values) + codes, return_inverse=True)[1]
    return groups


Levels = dict[int, int]
"""How far each axis of a rule is refined."""


class Rule(Protocol):
    """A quadrature rule for a unit's columns. It raises `OverBudgetError` where it can't serve."""

    first_levels: Levels
    is_table: bool

    @property
    def cost(self) -> int:
        """Of the columns at one point, in additions."""

    def describe(self) -> str: ...

    def points(self, levels: Levels, most: float) -> Points: ...


class Solved(NamedTuple):
    """Each is by unknown, but for the last three."""

    estimates: Array
    covariance: Array  # of the influence function
    influence_size: Array  # its mean absolute value
    tail_shapes: Array  # by Hill's estimate, for that size or for the variance; 0 where the points are no sample
    rounding: Array  # how far the rounding of the scores may move it
    strengths: Array  # for each block, a determinant that is 0 where its instruments say nothing
    predictor_rounding: Array  # in a linear predictor, and so as a share of a variance
    leverage: Array  # of a sampled event in its own risk set, which shrinks a Cox model's residuals


class NoRootError(Exception):
    """The equations have no single root on these points. The text says why."""

    def __init__(self, why: str, span: Span | None, hint: str | None = None) -> None:
        super().__init__(why)
        self.span, self.hint = span, hint

"""Standard laws: distributions with their location and scale taken out, such as the standard normal.

Every distribution that users call is an increasing transformation of one (distribution.py), and a `Draw` holds one. The
parameters that remain are its shapes. A law gives the sampler its quantiles, and the oracle its closed forms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from lyra_dsl.ir import ONE, ZERO, Clip, Const, Floor, Lt, Node, Operand, Where
from lyra_dsl.library.functions import Exp, Expm1, Log1p
from lyra_dsl.library.special import Probit
from lyra_dsl.numerics.intervals import INF
from lyra_dsl.runtime.kernels import Array

_MODEST = 10**3
SLOW_INVERSION = 600  # what a quantile costs, in additions, where it takes a search


@dataclass(frozen=True)
class Moment:
    """The partial moment E[v^power * exp(tilt*v) * (low < v <= high)]. A bound is None or lies within the support.

    `sign` is 1, -1 or 0 where a node is known to be positive, negative or zero, and None otherwise.
    """

    power: Node
    tilt: Node
    low: Node | None
    high: Node | None
    sign: Callable[[Node], int | None]

    @property
    def order(self) -> int | None:
        """The power, where it is a small whole number."""
        power = self.power.number if isinstance(self.power, Const) else None
        return power if isinstance(power, int) and 0 <= power <= 40 else None

    @property
    def is_cut(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def is_plain(self) -> bool:
        return self.tilt is ZERO and not self.is_cut

    def is_modest(self, size: Node) -> bool:
        """Whether the size is known to be too small to magnify a float's rounding much."""
        return self.sign(size - _MODEST) == self.sign(-size - _MODEST) == -1

    def expm1_of_tilt(self, size: Node) -> Node:
        """exp(tilt) - 1, which is to be multiplied by the size. The rules know more about the plainer form."""
        return Exp(self.tilt) - 1 if self.is_modest(size) else Expm1(self.tilt)

    def compounded(self, growth: Node, times: Node) -> Node:
        """(1 + growth)^times."""
        return (1 + growth) ** times if self.is_modest(times) else Exp(times * Log1p(growth))

    def mass(self, below: Callable[[Node], Node], above: Callable[[Node], Node]) -> Node:
        """The mass between the bounds, from the tail that keeps its digits."""
        if self.low is None:
            return ONE if self.high is None else below(self.high)
        return above(self.low) if self.high is None else above(self.low) - above(self.high)


@dataclass(frozen=True, eq=False, repr=False)
class Law:
    """Creating one registers it. Each callable takes the shapes after its first argument.

    `quantile` and `upper_quantile` (the value with that probability above it) work on arrays. `below`, `above` and
    `density` build nodes, for a point within the support; a discrete law's points are whole, and it has no density.
    `moment` answers a `Moment` in closed form, or declines. Moments exist below the order `tail_index`.
    """

    name: str
    quantile: Callable[..., Array]
    upper_quantile: Callable[..., Array]
    below: Callable[..., Node]
    above: Callable[..., Node]
    density: Callable[..., Node] | None
    moment: Callable[..., Node | None]
    support: Callable[..., tuple[Operand, Operand]]
    growth: float = 2  # at the normal score z, the value grows no faster than |z| to this power
    tail_index: Callable[..., float] = lambda *_: INF
    monotone: bool = True  # its quantiles move one way with each shape
    sample: Callable[..., Array] | None = None  # a faster generator, from random words and shapes that don't vary
    invert: Callable[..., Array] | None = None  # `quantile`, tuned for sampling
    bracket: Callable[..., tuple[Array, Array]] | None = None  # cheap bounds on the quantile's logit
    inversion_cost: int = SLOW_INVERSION  # of one quantile, for the oracle's work budgets

    def __post_init__(self) -> None:
        LAWS[self.name] = self

    @property
    def discrete(self) -> bool:
        return self.density is None

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.name,)

    def __repr__(self) -> str:
        return self.name

    def at_score(self, z: Array, *shapes: Array) -> Array:
        """The quantile at Phi(z), with all its digits in both tails."""
        if self.name == "normal":
            return z
        if all(isinstance(part, float) for part in (z, *shapes)):
            return (self.quantile if z <= 0 else self.upper_quantile)(special.ndtr([-abs(z)]), *shapes)[0]
        z, *shapes_by_row = np.broadcast_arrays(z, *shapes)
        values, tail = np.empty(z.shape), special.ndtr(-np.abs(z))
        for side, invert in ((z <= 0, self.quantile), (~(z <= 0), self.upper_quantile)):
            side_shapes = [
                by_row[side] if np.ndim(shape) else shape for shape, by_row in zip(shapes, shapes_by_row, strict=True)
            ]
            values[side] = invert(tail[side], *side_shapes)
        return values

    def score(self, x: Node, *shapes: Node) -> Node:
        """The normal score at which the quantile is x, from the tail that keeps its digits."""
        if self.name == "normal":
            return x
        below, above = self.below(x, *shapes), self.above(x, *shapes)
        return Where(Lt(below, 0.5), Probit(below), -Probit(above))

    def cdf(self, x: Node, *shapes: Node) -> Node:
        """P(v <= x), for any x."""
        low, high = self.support(*shapes)
        point = Floor(x) if self.discrete else x
        inside = self.below(Clip(point, low, high), *shapes)
        return Where(Lt(point, low), 0, inside) if self.discrete else inside


LAWS: dict[str, Law] = {}


def symmetric_law(name: str, quantile: Callable[..., Array], below: Callable[..., Node], **parts: Any) -> Law:
    """A law on the whole line, whose upper tail mirrors its lower one."""
    parts |= {"upper_quantile": partial(mirrored, quantile), "above": lambda x, *shapes: below(-x, *shapes)}
    return Law(name, quantile, below=below, support=lambda *_: (-INF, INF), **parts)


def mirrored(quantile: Callable[..., Array], *args: Array) -> Array:
    return -quantile(*args)


def _registered(name: str) -> Law:
    return LAWS[name]


def density_at_size(size: Node, in_parts: Node, log_density: Node) -> Node:
    """The rules can integrate a density that is written `in_parts`, but at a large size those overflow, and cancel."""
    return Where(Lt(size, 100), in_parts, Exp(log_density))

"""Quantiles of counts at the speed of sampling: a table for constant shapes, and else a guide, walk or expansion."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from lyra_dsl.runtime.kernels import logit
from lyra_dsl.runtime.random.noise import Words
from lyra_dsl.runtime.random.variates import Floats, uniform
from lyra_dsl.runtime.switches import is_on

NEARLY_NORMAL = 16  # from this variance on, the error bound of `by_expansion` holds
TIE = 1e-11  # two ways to compute a tail differ by less than this share of it
ROUNDING = 2.0**-51
_SHORT_OF_A_TIE = np.array(1 - 1e-12)  # more than a walk's rounding, and less than its least step
_RARE = 1e-9  # the tails beyond this are left to the plain quantile, since sums of chances lose their digits there
_LONGEST_TABLE = 1 << 14
_LONGEST_WALK = 1024
_END_OF_A_WALK = 1 - 1e-6
_WORTH_A_GUIDE = 1000  # rows
_PARTS = 256  # of (0, 1), in a guide
_EDGES = np.arange(1, _PARTS) / _PARTS
_UNSURE = 255
_STEPS = np.arange(1.0, _LONGEST_WALK + 1)[:, None]


def by_table(bits: Words, quantile: Callable[..., Floats], cdf: Callable[..., Floats], *shapes: float) -> Floats:
    """`quantile(uniform(bits), *shapes)`, looked up by the word's leading bits (the guide of Chen and Asau, 1974)."""
    table = _count_table(quantile, cdf, *map(float, shapes))
    if table is None:
        return quantile(uniform(bits), *shapes)
    counts = table.guide.take((bits >> table.shift).view(np.int64), mode="wrap")
    split = np.isnan(counts).ravel().nonzero()[0]
    if split.size:
        u = uniform(bits.take(split))
        found = table.counts.take(table.cuts.searchsorted(u))
        counts.put(split, mend(found, np.isnan(found), quantile, u, *shapes))
    return counts


class _CountTable(NamedTuple):
    cuts: Floats
    counts: Floats  # between each cut and the next; NaN beyond the cuts
    guide: Floats  # the count in each of some equal parts of (0, 1); NaN where a cut splits the part
    shift: Words  # turns a word into its part


@lru_cache(maxsize=64)
def _count_table(quantile: Callable[..., Floats], cdf: Callable[..., Floats], *shapes: float) -> _CountTable | None:
    with np.errstate(all="ignore"):
        low, high = quantile(np.array([_RARE, 1 - _RARE]), *shapes)
        if not 0 <= high - low < _LONGEST_TABLE:
            return None
        counts = np.arange(low, high + 1)
        cuts = np.concatenate([[_RARE], cdf(counts, *shapes)])
    counts = np.pad(counts, 1, constant_values=np.nan)
    depth = min(len(counts).bit_length() + 8, 18)
    at_edges = counts.take(cuts.searchsorted(np.linspace(0, 1, 2**depth + 1)))
    guide = np.where(at_edges[:-1] == at_edges[1:], at_edges[1:], np.nan)
    return _CountTable(cuts, counts, guide, np.array(64 - depth, np.uint64))


class Axis(NamedTuple):
    """The side of a grid along one shape, from 0. A `whole` shape has no values between the cells' corners."""

    cells: int
    per_unit: int = 1
    whole: bool = False


def by_guide(u: Floats, quantile: Callable[..., Floats], axes: tuple[Axis, ...], *shapes: Any) -> Floats:
    """A `quantile` that rises with each shape, looked up wherever it is the same all over a cell of a grid.

    Only the first shape may pass the end of its axis.
    """
    if u.size < _WORTH_A_GUIDE or not is_on("guide_tables"):
        return quantile(u, *shapes)
    cell, *finer = [it if axis.whole else np.floor(it * axis.per_unit) for axis, it in zip(axes, shapes, strict=True)]
    for axis, place in zip(axes[1:], finer, strict=True):
        cell = cell * (axis.cells + 1) + place
    found = _guide(quantile, axes).take(((cell + u) * _PARTS).astype(np.int64), mode="clip")
    unsure = found == _UNSURE
    if 2 * np.count_nonzero(unsure) > unsure.size:
        return quantile(u, *shapes)
    return mend(found.astype(np.float64), unsure, quantile, u, *shapes)


@cache
def _guide(quantile: Callable[..., Floats], axes: tuple[Axis, ...]) -> NDArray[np.uint8]:
    """The count in each cell. It is unsure in both tails, and in a further cell at the end of each axis."""
    *shapes, u = np.meshgrid(*[np.arange(it.cells + 1) / it.per_unit for it in axes], _EDGES, indexing="ij")
    corners = quantile(u.ravel(), *[shape.ravel() for shape in shapes]).reshape(u.shape)
    least = corners[(slice(-1),) * u.ndim]
    most = corners[(*[slice(-1) if it.whole else slice(1, None) for it in axes], slice(1, None))]
    counts = np.where(least == most, least, _UNSURE).astype(np.uint8)
    return np.pad(counts, [(0, 1)] * len(axes) + [(1, 1)], constant_values=_UNSURE).ravel()


def by_walking(u: Floats, chance_of_zero: Any, a: Any, b: Any, near: Any) -> Floats:
    """Quantiles of a count with P(k) = P(k - 1) * (a + b/k), by adding up chances from 0.

    The result is NaN in rows that are not `near`, and in the rare ones that a walk cannot settle.
    """
    left = u * _SHORT_OF_A_TIE - chance_of_zero
    skipped = (~(near & (u < _END_OF_A_WALK))).ravel().nonzero()[0]
    left.put(skipped, 0)
    counts = _walk(0, *[each.ravel() if _varies(each) else each for each in (left, chance_of_zero, a, b)])
    counts.put(skipped, np.nan)
    return counts.reshape(u.shape)


def _varies(shape: Any) -> bool:
    return getattr(shape, "ndim", 0) > 0


def _walk(start: int, left: Floats, chance: Any, a: Any, b: Any) -> Floats:
    """The steps from `start`, whose `chance` is spent, until nothing is `left` of the uniform.

    All rows take a few steps together, and then those that are unfinished go on alone.
    """
    if start == _LONGEST_WALK:
        return np.full(left.size, np.nan)
    steps = min(4 if left.size > 4096 else 6 if left.size > 512 else 16, _LONGEST_WALK - start)
    trail, k = np.empty((steps, left.size)), _STEPS[start : start + steps]
    # In this order, a binomial's chances past its last trial are exactly 0.
    tops = np.add(np.multiply(a, k, out=trail), b, out=trail) if _varies(a) or a else b
    np.multiply(tops, 1 / k, out=trail)
    counts = (left > 0).view(np.uint8)
    chance = _accumulate(np.multiply, chance, trail).copy()
    left = _accumulate(np.subtract, left, trail)
    ahead = trail > 0
    counts += np.add.reduce(ahead[:-1].view(np.uint8), dtype=np.uint8)
    total, going = counts.astype(np.float64), ahead[-1].nonzero()[0]
    if going.size:
        rest = [each.take(going) if _varies(each) else each for each in (left, chance, a, b)]
        total[going] = steps + _walk(start + steps, *rest)
    return total


def _accumulate(operation: np.ufunc, last: Floats, rows: Floats) -> Floats:
    """Running results down the `rows`, in place. NumPy's own goes by columns, which is quick only for a few."""
    if rows.shape[1] < 128:
        operation(last, rows[0], out=rows[0])
        last = operation.accumulate(rows, out=rows)[-1]
    else:
        for row in rows:
            last = operation(last, row, row)
    return last


def by_expansion(
    u: Floats, mean: Any, dispersion: Any, quantile: Callable[..., Floats], cdf: Callable[..., Floats], *shapes: Any
) -> Floats:
    """Quantiles of a Poisson, binomial or negative binomial, whose variance is `dispersion` times its mean.

    A Cornish-Fisher expansion settles all but near ties, which the `cdf` decides. Giles (2016) does so for the
    Poisson, and his error bound serves the other two once it is scaled by their skew.
    """
    z, variance, skew = ndtri(u), np.multiply(mean, dispersion), 2 * dispersion - 1
    zz, ss, sd = z * z, skew * skew, np.sqrt(variance)
    x = mean + 0.5 + sd * z + skew / 6 * (zz - 1) + z * (zz * (ss - 3) + (3 - 7 * ss)) / (144 * sd)
    roughness = np.maximum(skew * ss, 1) / variance
    error = (4 + zz * (2 + zz)) * (roughness / 160) + 1e-15 * mean
    counts = np.floor(x + error)
    holds = (error < 0.4) & (zz < 16) & (roughness <= 1 / NEARLY_NORMAL)

    def decided(k: Floats, u: Floats, sd: Any, *shapes: Any) -> Floats:
        excess = cdf(k - 1, *shapes) - u
        return mend(k - (excess >= 0), np.abs(excess) <= TIE * u + ROUNDING * k / sd, quantile, u, *shapes)

    mend(counts, holds & (counts > x - error), decided, counts, u, sd, *shapes)
    return mend(counts, ~holds, quantile, u, *shapes)


def in_order(
    bracket: Callable[..., tuple[Floats, Floats]], quantile: Callable[..., Floats], count: int, *args: Floats
) -> Floats:
    """A line of values for each of `count` draws, which compare among themselves as the draws do.

    They are logits, of which `bracket` gives bounds. `args` are the first argument of `quantile` for each draw, then
    the second, and so on. Few draws need that function, and on so few it is quicker than a law's `invert`.
    """

    def exact(*given: Floats) -> Floats:
        return np.asarray(logit(quantile(*given)))

    stacked = np.concatenate(args).reshape(len(args) // count, count, len(args[0]))
    low, high = bracket(*stacked)
    values, meets = low.astype(float), _meetings(low, high)
    if not len(rows := np.logical_or.reduce(meets, (0, 1)).nonzero()[0]):
        return values
    # Of two that meet, the one with wider bounds goes first, since its value often falls outside the other's.
    low, high, meets, stacked = (each.take(rows, axis=-1) for each in (values, high, meets, stacked))
    widths = high - low
    is_first = np.logical_or.reduce(meets & (widths[:, None] >= widths), 1)
    low = mend(low, is_first, exact, *stacked)
    is_next = np.logical_or.reduce(_meetings(low, np.where(is_first, low, high)), 1) > is_first
    values[:, rows] = mend(low, is_next, exact, *stacked)
    return values


def _meetings(low: Floats, high: Floats) -> NDArray[np.bool_]:
    """For each pair of different lines, where their ranges overlap."""
    is_apart = low[:, None] > high
    meets: NDArray[np.bool_] = is_apart == is_apart.swapaxes(0, 1)  # neither is above the other
    for line in range(len(low)):
        meets[line, line] = False
    return meets


def mend(values: Floats, wrong: NDArray[np.bool_], compute: Callable[..., Floats], *args: Any) -> Floats:
    """`values`, with `compute(*args)` written over the rows that are `wrong`."""
    rows = wrong.ravel().nonzero()[0]
    if rows.size:
        values.put(rows, compute(*[arg.take(rows) if _varies(arg) else arg for arg in args]))
    return values

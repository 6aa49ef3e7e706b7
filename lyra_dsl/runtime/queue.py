"""Choosing in turn from shared stock: the arrays that go into the compiled kernel, and the picks that come out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Sums of decimals miss by a rounding, and a stock of 0.3 should cover three costs of 0.1.
ROUNDING_ROOM = 1 + 1e-12
_PLACE_BITS = np.uint64(0xFFFFFFFF)

Limit = tuple[ArrayLike, ArrayLike]  # an effort and its allowance


class Menu(NamedTuple):
    """The options, from the least effort to the most. A table has one row for each chooser, or one for them all."""

    ids: NDArray[np.int64]
    utility: NDArray[np.float64]  # in the order of the ids, unlike the rest: it is read only where weights overflow
    weight: NDArray[np.float64]
    effort: NDArray[np.float64]
    least_effort: NDArray[np.float64]  # over the choosers, so it rises


class Picks(NamedTuple):
    """`count` has a value for each chooser. The next three have one for each pick, by chooser and then by turn."""

    count: NDArray[np.int64]  # type: ignore[assignment]
    option: NDArray[np.int64]
    turn: NDArray[np.int64]
    probability: NDArray[np.float64]
    left: NDArray[np.float64]  # a row of options for each pool


def make_menu(utility: ArrayLike, effort: ArrayLike, options: int) -> Menu:
    """With the options in order of effort, a chooser need not look past the first that is too much for anyone."""
    utilities, efforts = _option_table(utility, options), _option_table(effort, options)
    least = efforts.min(axis=0, initial=np.inf)
    ids = np.argsort(least, kind="stable")
    weight = utilities.take(ids, axis=1)
    with np.errstate(over="ignore"):
        np.exp(weight, out=weight)
    return Menu(ids, utilities, weight, efforts.take(ids, axis=1), least[ids])


def choose_in_turn(
    bits: NDArray[np.uint64],
    menu: Menu,
    when: ArrayLike,
    turns: ArrayLike,
    allowance: ArrayLike,
    cost: ArrayLike,
    stock: ArrayLike,
    pool: ArrayLike,
    *other_limits: Limit,
) -> Picks:
    """One round. Each chooser has one word of `bits`, which decides both the place in the queue and every turn.

    `cost` is a table like the menu's, `stock` has a row for each pool, and the rest are by chooser or for them all.
    """
    from lyra_dsl.runtime.queue_kernel import serve

    bits, options = np.ascontiguousarray(bits).ravel(), len(menu.ids)
    waiting = np.flatnonzero(np.broadcast_to(np.ravel(when), bits.shape)).astype(np.uint64)
    queue = bits.take(waiting.view(np.int64)) & ~_PLACE_BITS
    queue |= waiting
    queue.sort()
    queue &= _PLACE_BITS
    stocks = _option_table(stock, options)
    count, option, turn, probability, spent = serve(
        queue.view(np.int64),
        bits,
        *menu,
        _by_chooser(np.minimum(turns, options), np.int64),
        _by_chooser(np.multiply(allowance, ROUNDING_ROOM), np.float64),
        _option_table(cost, options).take(menu.ids, axis=1),
        stocks.take(menu.ids, axis=1) * ROUNDING_ROOM,
        _by_chooser(pool, np.int64),
        *_stacked(other_limits, menu.ids, len(bits)),
    )
    left = np.maximum(stocks - spent.take(menu.ids.argsort(), axis=1), 0.0)
    return Picks(count, option, turn, probability, left)


def _stacked(limits: Sequence[Limit], ids: NDArray[np.int64], choosers: int) -> tuple[NDArray[np.float64], ...]:
    tables = [_option_table(effort, len(ids)) for effort, _ in limits]
    efforts = np.empty((len(limits), choosers if any(len(table) != 1 for table in tables) else 1, len(ids)))
    allowances = np.empty((len(limits), choosers))
    for at, (_, allowance) in enumerate(limits):
        efforts[at], allowances[at] = tables[at].take(ids, axis=1), np.multiply(allowance, ROUNDING_ROOM)
    return efforts, allowances


def _option_table(values: ArrayLike, options: int) -> NDArray[np.float64]:
    """Any array whose last axis is the options, or of length 1, as rows of options."""
    array = np.atleast_2d(np.asarray(values, np.float64))
    rows = array.reshape(int(np.prod(array.shape[:-1])), array.shape[-1])
    return np.require(rows if rows.shape[1] == options else rows.repeat(options, axis=1), requirements="CW")


def _by_chooser(values: ArrayLike, dtype: type[Any]) -> NDArray[Any]:
    # Numba compiles anew for each layout, and for arrays that are read-only.
    return np.require(np.ravel(values), dtype, "CW")

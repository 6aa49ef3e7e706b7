"""Choosing in turn from shared stock, as docs/marketplace.md tells it.

Assumes that an option's effort is the same in every outcome, and that the stock has no pools.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.reference import laws
from benchmarks.trust.referee.reference.noise import Value
from benchmarks.trust.referee.reference.place import Row, Scope, Settings, key
from benchmarks.trust.referee.reference.rows import id_of, rows

if TYPE_CHECKING:
    from benchmarks.trust.referee.reference.interpreter import Interpreter

_IF_ABSENT = {"when": 1, "turns": 1, "effort": 0, "allowance": np.inf, "cost": 1, "stock": np.inf}


def picked(run: Interpreter, expr: t.Picked, row: Row, twin: Settings) -> Value:
    choosers = run.world.closure(run.world.levels[expr.level].within)
    period = {level: row[level] for level in choosers & {run.world.time}}
    queue = run.once((expr.level, *period.values(), twin), lambda: _Queue(run, expr.level, period, twin))
    if expr.what == "turn":
        return np.float64(row[expr.level])
    if expr.what == "left":
        return queue.left(row)
    return queue.results[expr.what, key(row, choosers), None if expr.what == "count" else row[expr.level]]


class _Queue:
    """One period's picks. `results` holds each chooser's count, and the option and probability of each turn."""

    def __init__(self, run: Interpreter, name: str, period: Row, twin: Settings) -> None:
        self._run, self._name, self._twin, self._level = run, name, twin, run.world.levels[name]
        self._choosers, self._options = run.world.closure(self._level.within), str(self._level.choose)
        self._stock_levels = run.world.levels_of(self._level.terms.get("stock", t.Number(0))) | {self._options}
        self._stock: dict[Hashable, Value] = {}
        self.results: dict[Hashable, Value] = defaultdict(lambda: np.float64(0))
        people = rows(run, self._choosers, twin, period)
        if "stock" not in self._level.terms:  # then the order makes no difference
            for row, exists in people:
                self._serve(row, exists)
            return
        lots = run.noise.lots((name, *period.values()), len(people))
        places = [sum([other < lot for other in lots], 0) for lot in lots]
        for place in range(len(people)):
            for (row, exists), own in zip(people, places, strict=True):
                self._serve(row, exists & (own == place))

    def _term(self, name: str, row: Row) -> Value:
        term = self._level.terms.get(name) or t.Number(_IF_ABSENT[name])
        own = self._choosers | {self._options} if name in ("utility", "cost") else self._choosers
        return self._run.value(term, row, Scope(self._twin, own))

    def left(self, row: Row) -> Value:
        return self._stock.setdefault(key(row, self._stock_levels), self._term("stock", row))

    def _serve(self, row: Row, is_next: Value) -> None:
        run, who = self._run, key(row, self._choosers)
        options = [row | option for option, _ in rows(run, frozenset([self._options]), self._twin)]
        options.sort(key=lambda option: float(self._term("effort", option)))
        going, turns = is_next & (self._term("when", row) != 0), self._term("turns", row)
        allowance, unpicked = self._term("allowance", row), [np.True_] * len(options)
        for turn in range(int(np.max(turns))):
            going = going & (turn < turns)
            odds = [
                np.exp(self._term("utility", option))
                * (going & is_new & (self._term("effort", option) <= allowance))
                * (self._term("cost", option) <= self.left(option))
                for option, is_new in zip(options, unpicked, strict=True)
            ]
            shares = [each / (1 + sum(odds)) for each in [*odds, 1]]
            cuts = laws.cuts(shares)
            chosen = laws.category(run.noise.uniform((self._name, who, turn), cuts), cuts)
            going = chosen < len(options)
            self._add(("count", who, None), going)
            for place, option in enumerate(options):
                takes = chosen == place
                self._add(("option", who, turn), takes * id_of(run, self._options, option, self._twin))
                self._add(("probability", who, turn), takes * shares[place])
                self._stock[key(option, self._stock_levels)] = self.left(option) - takes * self._term("cost", option)
                allowance, unpicked[place] = allowance - takes * self._term("effort", option), unpicked[place] & ~takes

    def _add(self, result: Hashable, amount: Value) -> None:
        self.results[result] = self.results[result] + amount

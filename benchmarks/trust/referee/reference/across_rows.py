"""What reads other rows: ids, lags, lookups, aggregates, `Choice` and `Complete`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.reference import laws
from benchmarks.trust.referee.reference.noise import Value
from benchmarks.trust.referee.reference.operations import nearly_tied
from benchmarks.trust.referee.reference.place import Row, Scope, key
from benchmarks.trust.referee.reference.rows import id_of, rows

if TYPE_CHECKING:
    from benchmarks.trust.referee.reference.interpreter import Interpreter

_Members = list[tuple[Row, Value]]  # rows, each with whether it belongs


def value(run: Interpreter, expr: t.Expr, row: Row, scope: Scope) -> Value:
    match expr:
        case t.Id(level):
            return id_of(run, level, row, scope.twin)
        case t.Lag():
            return _lag(run, expr, row, scope)
        case t.Lookup():
            return _lookup(run, expr, row, scope)
        case t.Choice():
            return _choice(run, expr, row, scope)
        case t.Complete():
            return _complete(run, expr, row, scope)
        case t.Aggregate():
            levels = run.once((expr, scope.own), lambda: run.world.levels_of(expr, scope.own))
            return run.once((expr, key(row, levels), scope), lambda: _aggregate(run, expr, row, scope))
    raise TypeError(expr)


def _only(row: Row, levels: t.Levels) -> Row:
    return {level: row[level] for level in levels}


def _lag(run: Interpreter, expr: t.Lag, row: Row, scope: Scope) -> Value:
    time = str(run.world.time)
    if row[time] < expr.steps:
        return run.value(expr.args[1], row, scope)
    return run.value(expr.args[0], {**row, time: row[time] - expr.steps}, scope._replace(lagged=True))


def _lookup(run: Interpreter, expr: t.Lookup, row: Row, scope: Scope) -> Value:
    wanted = [run.value(index, row, scope) for index in expr.args[1:]]
    found: Value = np.float64(np.nan)
    for other, matches in rows(run, run.world.closure(expr.levels), scope.twin):
        for level, own in zip(expr.levels, wanted, strict=True):
            matches = matches & (id_of(run, level, other, scope.twin) == own)
        if np.any(matches):
            there = run.value(expr.args[0], row | other, scope)
            found = there if np.all(matches) else np.where(matches, there, found)
    return found


def _choice(run: Interpreter, expr: t.Choice, row: Row, scope: Scope) -> Value:
    options = rows(run, run.world.closure([expr.level]), scope.twin)
    weight = expr.args[0] if expr.args else t.Number(1)
    weights = [np.where(exists, run.value(weight, row | other, scope), 0) for other, exists in options]
    total = sum(weights)
    cuts = laws.cuts([each / total for each in weights])
    chosen = laws.category(run.noise.uniform(run.noise_key(expr, row, scope), cuts), cuts)
    ids = [id_of(run, expr.level, other, scope.twin) for other, _ in options]
    return sum(np.where(chosen == place, own, 0) for place, own in enumerate(ids))


def _group(
    run: Interpreter, levels: t.Levels, by: Sequence[t.Expr], row: Row, scope: Scope, *, to_ids: bool
) -> _Members:
    """The rows that share this one's keys; or with `to_ids`, whose keys are this one's ids."""
    fixed = run.world.closure(item.level for item in by if isinstance(item, t.Id))
    members = rows(run, levels, scope.twin, _only(row, fixed))
    for item in [item for item in by if not isinstance(item, t.Id)]:
        own = run.value(t.Id(str(run.world.held(item))) if to_ids else item, row, scope)
        members = [(other, belongs & (run.value(item, other, scope) == own)) for other, belongs in members]
    return members


def _complete(run: Interpreter, expr: t.Complete, row: Row, scope: Scope) -> Value:
    """The rows of a group take their places by lot, and one uniform rounds the group's share up or down."""
    members = _group(run, scope.own, expr.args, row, scope, to_ids=False)
    fixed = run.world.closure(item.level for item in expr.args if isinstance(item, t.Id))
    name = (expr, scope.path, key(row, fixed))
    place_of_own = next((place for place, (other, _) in enumerate(members) if other == _only(row, scope.own)), None)
    if place_of_own is None:
        return np.float64(0)  # a row that exists in no outcome
    lots = run.noise.lots((name, "lots"), len(members))
    count = sum([belongs for _, belongs in members], np.float64(0))
    place = sum([belongs & (lot < lots[place_of_own]) for (_, belongs), lot in zip(members, lots, strict=True)], 0.0)
    steps = laws.cuts(expr.shares) or [expr.shares[0]]
    cuts = [np.round(step * count, 12) % 1 for step in steps]
    rounding: Value = run.noise.uniform((name, 0), cuts)
    if any(not isinstance(item, t.Id) for item in expr.args):
        for first, (_, belongs) in reversed(list(enumerate(members))):  # each group has its first row's
            rounding = np.where(belongs, run.noise.uniform((name, first), cuts), rounding)
    arm = laws.category((place + rounding) / count, steps)
    return arm if len(expr.shares) > 1 else 1 - arm


def _aggregate(run: Interpreter, expr: t.Aggregate, row: Row, scope: Scope) -> Value:
    levels, given = run.world.grouped(expr, scope.own)
    members = _group(run, levels, expr.args[1:], row, scope, to_ids=given is not None)
    belong = [belongs for _, belongs in members]
    count = sum(belong, np.float64(0))
    if expr.how == "count":
        return count

    def at(other: Row) -> Value:
        return run.once((expr, "of", key(other, levels), scope), lambda: run.value(expr.args[0], other, scope))

    values = [at(other) for other, _ in members]

    def fold(combine: Callable[[Value, Value], Value], neutral: float, parts: Sequence[Value]) -> Value:
        kept = [np.where(belongs, part, neutral) for belongs, part in zip(belong, parts, strict=True)]
        return reduce(combine, kept, np.float64(neutral))

    match expr.how:
        case "sum":
            return fold(np.add, 0, values)
        case "mean":
            return fold(np.add, 0, values) / count
        case "min" | "max":
            return fold(np.minimum, np.inf, values) if expr.how == "min" else fold(np.maximum, -np.inf, values)
        case "sd":
            mean = fold(np.add, 0, values) / count
            return np.sqrt(fold(np.add, 0, [(part - mean) ** 2 for part in values]) / (count - 1))
        case "rank":  # ties share the lowest
            run.note_ties(any(nearly_tied(part, at(row)) for part in values))
            return 1 + fold(np.add, 0, [part < at(row) for part in values])
    return _percentile([np.where(*pair, np.inf) for pair in zip(belong, values, strict=True)], count, expr.share)


def _percentile(values: list[Value], count: Value, share: float) -> Value:
    """Interpolated between the neighbouring rows. Those outside the group are infinite, and so come last."""
    if not values:
        return np.float64(np.nan)
    *stacked, place = np.broadcast_arrays(*values, share * np.maximum(count - 1, 0))
    ordered = np.sort(stacked, axis=0)
    below, above = (np.take_along_axis(ordered, near(place).astype(int)[None], 0)[0] for near in (np.floor, np.ceil))
    return below + (above - below) * (place % 1)

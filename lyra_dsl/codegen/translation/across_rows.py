"""Steps that read other rows than their own: ids, lags, series, summaries of groups, lookups and choices.

Each says which levels it `crosses`. That is all that scheduling needs in order to keep those rows together.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from lyra_dsl import ir
from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import (
    NO_LEVELS,
    LagStep,
    Levels,
    LiteralStep,
    Step,
    TotalStep,
    any_within,
    closure,
    copies_among,
    restarts,
    sorted_levels,
)
from lyra_dsl.codegen.translation.builder import Builder, step_of, widest
from lyra_dsl.codegen.translation.edge_lists import by_fixed_ids, whole_column
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir.walk import dependencies, find, unwrap
from lyra_dsl.runtime.ragged.groups import Groups, sum_in_order
from lyra_dsl.runtime.ragged.periods import by_series, lag
from lyra_dsl.runtime.ragged.rows import look_up

Placed = dict[ir.Level, Step]
"""Each row's position on some levels, where that is not simply the row's own."""


@step_of.register
def _id(node: ir.LevelId, b: Builder) -> Step:
    level = node.of
    if restarts(level):
        step = b.positions(level, level.first)
    else:
        # The ids of one period's rows depend on how many rows the later periods hold.
        periods = frozenset(parent for parent in level.levels if parent.ordered)
        rows, copies = b.rows(level.levels), copies_among(level.levels)
        ids = py.method(rows, "ids_in", b.rows(copies), level.first) if copies else py.method(rows, "ids", level.first)
        step = b.step(ids, int, level.levels, span=level.span, numbered_across=periods)
    step.name = step.name or level.name
    return step


@step_of.register
def _lag(node: ir.Lag, b: Builder) -> Step:
    source, default = b[node.source], b[node.default]
    if node.steps == 0:
        return source
    if any_within(source.levels, node.along):
        raise WorldError(f"`lag` cannot follow rows that lie within one `{node.along.name}`", node.along.span)
    dtype = widest([source, default])
    source, default = b.cast(source, dtype), b.cast(default, dtype)
    if not any_within(default.levels, node.along):
        return _lagged(b, source, default, int(node.steps), node.along)
    has_past = b.operator(">=", b.positions(node.along), b.number(node.steps))
    lagged = _lagged(b, source, b.number(0, dtype), int(node.steps), node.along)
    return b.call(np.where, has_past, lagged, default, dtype=dtype)


def _lagged(b: Builder, source: Step, default: Step, periods: int, along: ir.Level) -> Step:
    levels = closure([source, default, along])
    shift = py.call(lag, b.broadcast(source, levels), periods, b.aligned(default, levels), b.rows(levels), along.name)
    return b.step(shift, source.dtype, levels, LagStep, crosses=frozenset([along]), along=along, periods=periods)


@step_of.register
def _series(node: ir.AlongLevel, b: Builder) -> Step:
    along, args = node.along, b.floats(node.args)
    levels = closure([along, *args])
    if any_within(levels, along):
        raise WorldError(f"rows that lie within one `{along.name}` form no series along it", along.span)
    applied = py.call(by_series, type(node).kernel, b.rows(levels), b.rows(levels - {along}), *node.constants)
    expression = py.call(applied, *[b.broadcast(arg, levels) for arg in args])
    return b.step(expression, float, levels, crosses=frozenset([along]), span=getattr(node, "span", None))


@step_of.register
def _aggregate(node: ir.Aggregate, b: Builder) -> Step:
    value, name = b[node.value], node.summary.name
    source, target = NO_LEVELS.union(*[arg.levels for arg in node.args]), node.levels
    placed = _positions_of(b, zip(node.by, node.keys, strict=True))
    if name == "mean" and not placed and value.levels <= target and value.dtype is float:
        return b.aligned(value, target)  # every row of a group has the same value
    if name not in ("sum", "count") or not find(ir.InnerSimulation, [node], dependencies):
        return _aggregated(b, node, placed, source, target)
    # Summed in each period first, so that the loop over periods can add these up and keep none of its many rows.
    by_period = target | {level for level in source if level.ordered and not level.over}
    if placed or name == "count":
        parts = _aggregated(b, node, placed, source, by_period)
    else:
        parts = _added(b, b.broadcast(value, source), by_period)
    return _added(b, parts, target, TotalStep if target else Step)


def _added(b: Builder, parts: Step, target: Levels, kind: type[Step] = Step) -> Step:
    if parts.levels == target:
        return parts
    total = py.call(sum_in_order, parts, b.rows(parts.levels), b.rows(target))
    return b.from_array(total, float, target, kind=kind, crosses=parts.levels - target)


def _aggregated(b: Builder, node: ir.Aggregate, placed: Placed, source: Levels, target: Levels) -> Step:
    if len(placed) == 1 and source == node.rows.levels and target == node.levels:
        (ids,), args = placed.values(), _summary_arguments(b, node, source)
        if fixed := by_fixed_ids(b, node, ids, args, _summary_type(node)):
            return fixed
    if placed:
        groups = py.method(Groups, "at", b.rows(target), *_completed(b, placed, target, source))
    else:
        groups = py.method(Groups, "of", b.rows(source), b.rows(target))
    summary = py.method(groups, node.summary.name, *_summary_arguments(b, node, source))
    return b.from_array(summary, _summary_type(node), target, crosses=source - target | frozenset(placed))


@step_of.register
def _window(node: ir.Window, b: Builder) -> Step:
    name, args = node.summary.name, _summary_arguments(b, node, node.levels)
    groups, crosses = _groups(b, node.keys, node.levels)
    if name != "rank":
        name, args = "transform", [py.attribute(Groups, name), *args]
    return b.from_array(py.method(groups, name, *args), _summary_type(node), node.levels, crosses=crosses)


def _summary_arguments(b: Builder, node: ir.GroupSummary, levels: Levels) -> list[object]:
    if node.summary.name == "count":
        return []
    share = [float(node.summary.share or 0)] if node.summary.name == "percentile" else []
    return [b.broadcast(b[node.value], levels), *share]


def _summary_type(node: ir.GroupSummary) -> type:
    return int if node.summary.name in ("count", "rank") else float


@step_of.register
def _stratified(node: ir.Stratified, b: Builder) -> Step:
    return stratified(b, node, "stratified", float)


def stratified(b: Builder, node: ir.Stratified, method: str, dtype: type, *cuts: Step) -> Step:
    """A method of `Groups` that randomises within each stratum."""
    groups, crosses = _groups(b, node.groups, node.levels)
    expression = py.method(groups, method, b.counters(node.levels), node.key, *cuts)
    return b.from_array(expression, dtype, node.levels, crosses=crosses, is_random=True)


def _groups(b: Builder, keys: Sequence[ir.Node], levels: Levels) -> tuple[object, Levels]:
    """The `Groups` of the rows that share the keys, and the levels that a group may cross."""
    named = {level for key in keys if (level := _own_level(key))}
    own = closure(level for level in named if not level.ordered)
    own |= {level for level in named if level.levels - {level} <= own}
    crosses = levels - own - named
    if all(_own_level(key) in own for key in keys):
        return py.method(Groups, "of", b.rows(levels), b.rows(own)), crosses
    groups = py.method(Groups, "sharing", *[b.broadcast(b[key], levels) for key in keys])
    # Where no block or period has groups of its own, all steps share them.
    return b.step(groups, None, levels, crosses=crosses, name="groups") if crosses == levels else groups, crosses


@step_of.register
def _lookup(node: ir.Lookup, b: Builder) -> Step:
    value, of_level = b[node.value], node.source.of
    placed = {level: at for level, at in _positions_of(b, [(of_level, node.ids)]).items() if level in value.levels}
    if not placed:
        return value
    levels = closure([*value.levels.difference(placed), *placed.values()])
    positions = _completed(b, placed, value.levels, levels)
    if levels and value.levels == {of_level} and not of_level.ordered:
        if (column := whole_column(value, value.levels)) is not None:
            return b.call(look_up, column, *positions, dtype=value.dtype or float)
        # All its rows, as a table that any block may read.
        table = b.step(value, value.dtype, NO_LEVELS, crosses=value.levels, name=value.name and f"every {value.name}")
        return b.step(py.call(look_up, table, *positions), value.dtype, levels)
    found = py.call(look_up, value, py.method(b.rows(value.levels), "find", *positions))
    return b.from_array(found, value.dtype, levels, crosses=frozenset(placed))


@step_of.register
def _choice(node: ir.Choice, b: Builder) -> Step:
    weights, uniform, of_level = b[node.weights], b[node.uniform], node.options.of
    if not weights.levels and not of_level.over:
        place = b.call(np.floor, b.arithmetic("*", uniform, b[of_level.size]))
        return shifted(b, b.cast(place, int), of_level.first)
    chosen = frozenset([of_level]) if restarts(of_level) else of_level.own_levels
    options = weights.levels | of_level.levels
    given = options - chosen
    levels, menus = uniform.levels | given, b.rows(given)
    menu = (
        py.method(b.rows(levels), "broadcast", py.call(np.arange, py.attribute(menus, "size")), menus) if given else 0
    )
    groups = py.method(Groups, "of", b.rows(options), menus)
    places = py.method(groups, "choose", b.broadcast(weights, options), b.broadcast(uniform, levels), menu)
    return shifted(b, b.from_array(places, int, levels, crosses=chosen), of_level.first)


def _own_level(ids: ir.Node) -> ir.Level | None:
    """The level, where `ids` is each row's own id."""
    ids = unwrap(ids)
    return ids.of if isinstance(ids, ir.LevelId) else None


def shifted(b: Builder, ids: Step, by: int) -> Step:
    """`ids + by`, which stays an integer."""
    if not by:
        return ids
    if isinstance(ids, LiteralStep):
        return b.number(ids.value + by)
    return b.operator("+" if by > 0 else "-", ids, b.number(abs(by)), float if ids.dtype is float else int)


def _positions_of(b: Builder, pairs: Iterable[tuple[ir.Level, ir.Node]]) -> Placed:
    """The positions that the ids of some levels stand for."""
    placed: Placed = {}
    for level, ids in pairs:
        if _own_level(ids) is level:
            continue
        number = shifted(b, b[ids], -level.first)
        if restarts(level):
            placed[level] = number
            continue
        if copies := copies_among(level.levels):
            edges = py.method(b.rows(level.levels), "edges_of", b.rows(copies))
            firsts = b.step(py.call(np.delete, edges, -1), int, copies, crosses=level.levels)
            number = b.operator("+", b.cast(number, int), firsts, int)
        for each in level.own_levels:
            position = py.call(look_up, b.broadcast(b.positions(each), level.levels), number)
            placed[each] = b.step(position, int, number.levels, crosses=level.levels)
    return placed


def row_numbers(b: Builder, placed: Placed, target: Levels, source: Levels) -> Step:
    """For each row of `source`, the number of the row of `target` that has its positions, or those `placed`."""
    found = py.method(b.rows(target), "find", *_completed(b, placed, target, source))
    return b.step(found, int, source, crosses=frozenset(level for level in target if not level.ordered))


def _completed(b: Builder, placed: Placed, target: Levels, source: Levels) -> list[Step]:
    """For each row of `source`, its position on every level of `target`: as placed, or else its own."""
    return [b.broadcast(placed.get(level) or b.positions(level), source) for level in sorted_levels(target)]

"""The productions that reach other rows: aggregates, lookups, lags, `Choice`, `Complete` and the results of picks."""

from dataclasses import replace

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.generator.draft import (
    BOOLEAN,
    COUNT,
    LARGEST_COUNT,
    NUMBERS,
    REAL,
    Draft,
    Site,
    mentions,
    production,
)
from benchmarks.trust.referee.tree import op

_MOST_ROWS = 18
_SUMMARIES = ("sum", "sum", "sum", "mean", "mean", "min", "max", "sd", "count", "percentile", "rank")


def _source(draft: Draft, site: Site) -> Site | None:
    """The rows of one or two variables, at times crossed with these."""
    if not site.pool:
        return None
    levels = t.NO_LEVELS.union(*[draft.world.variables[draft.recent(site.pool)].per for _ in range(2)])
    levels |= site.levels if draft.chance(0.3) else t.NO_LEVELS
    picks = {
        name for name, level in draft.world.levels.items() if level.choose and site.after_picks and draft.chance(0.5)
    }
    levels = draft.world.closure(picks) or levels
    return site.elsewhere(levels) if levels and draft.most_rows(levels) <= _MOST_ROWS else None


def _by(draft: Draft, site: Site, rows: t.Levels) -> list[t.Expr]:
    world = draft.world
    shared = [name for name in world.ordered(rows & site.levels - {t.ROW}) if draft.chance(0.6)]
    items: list[t.Expr] = [t.Id(name) for name in world.finest(world.closure(shared))]
    holders: list[t.Expr] = [t.Picked(name, "option") for name in world.ordered(rows) if world.levels[name].choose]
    holders += [t.Ref(name) for name in site.pool if world.variables[name].holds and world.variables[name].per <= rows]
    holders = [each for each in holders if str(world.held(each)) in site.levels - world.closure(shared)]
    holders = [each for each in holders if not world.closure([str(world.held(each))]) & world.closure(shared)]
    if holders and draft.chance(0.6):
        return [*items, draft.pick(holders)]
    if (discrete := draft.variables(COUNT, site.pool, rows)) and rows <= site.levels and draft.chance(0.45):
        return [*items, draft.ref(draft.recent(discrete))]
    return items


@production(7)
def aggregate(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    world = draft.world
    if kind not in NUMBERS or not (source := _source(draft, site)):
        return None
    how = draft.pick(_SUMMARIES if kind == REAL else ["min", "max", *["sum", "count"] * (kind == COUNT)])
    if not (value := draft.varying(kind, source)):
        return None
    if any(isinstance(part, t.Draw | t.Choice | t.Complete) for part in draft.written_out(value)):
        return None  # an aggregate refuses a draw, even in a setting
    by = _by(draft, site, own := world.levels_of(value))
    found = t.Aggregate(how, draft.pick([0.5, 0.25, 1]), args=(_countable(value) if how == "count" else value, *by))
    rows, given = world.grouped(found)
    fixed = world.closure(item.level for item in by if isinstance(item, t.Id))
    stays_in_period = world.time in fixed or not mentions(found.args, site.loop)
    beside = [world.held(item) for item in by if world.held(item) not in world.levels_of(item)]
    if (
        own <= fixed | world.closure(filter(None, beside))
        or not world.levels_of(found) <= site.levels
        or not stays_in_period
    ):
        return None
    if how in ("sum", "count", "rank"):
        return op("min", found, LARGEST_COUNT) if kind == COUNT else found
    may_be_empty = given is not None and (world.is_ragged(rows) or not all(isinstance(item, t.Id) for item in by))
    if how != "sd" and not may_be_empty:
        return found
    count = t.Aggregate("count", args=(_countable(value), *by))
    return op("if", op(">", count, int(how == "sd")), found, draft.constant(kind, site))


def _countable(value: t.Expr) -> t.Expr:
    """`count` refuses a comparison, which readers take for a filter."""
    return op("abs", value) if isinstance(value, t.Op) else value


@production(6)
def lookup(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    world = draft.world
    if not (source := _source(draft, site)) or not (names := draft.variables(kind, site.pool)):
        return None
    target = draft.ref(draft.recent(names)) if draft.chance(0.75) else draft.varying(kind, source)
    if not target or isinstance(target, t.Id) or (isinstance(target, t.Ref) and target.args):
        return None
    levels = world.finest(world.levels_of(target))
    if not levels or not all(map(draft.has_ids, levels)):
        return None
    ids = [_index(draft, level, site.deeper()) for level in levels]
    moved = [
        level for level, own in zip(levels, ids, strict=True) if not (isinstance(own, t.Id) and own.level == level)
    ]
    if not moved or (world.time in world.closure(moved) and mentions([target, *ids], site.loop)):
        return None
    if len(levels) > 1 and any(world.levels[level].within for level in levels):
        return None
    return t.Lookup(levels, args=(target, *ids))


def _index(draft: Draft, level: str, site: Site) -> t.Expr:
    world = draft.world
    alike = [name for name in world.ordered(site.levels) if name != level and {name, level} == {"g", "j"}]
    if alike and draft.chance(0.7):
        return t.Id(alike[0])
    return draft.expression(level, site)


@production(1, is_leaf=True)
def computed_id(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """One of the first two ids, by a value."""
    if kind in NUMBERS or draft.world.is_ragged([kind]) or not (flag := draft.varying(BOOLEAN, replace(site, depth=0))):
        return None
    return op("+", flag, draft.world.levels[kind].first) if draft.world.levels[kind].first else op("*", flag, 1)


@production(3, is_leaf=True)
def choice(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind in NUMBERS or not draft.afford(site, draft.most_rows(options := draft.world.closure([kind]))):
        return None
    weight = draft.varying(COUNT, replace(site.elsewhere(options), depth=0)) if draft.chance(0.3) else None
    if weight and (kind not in draft.world.levels_of(weight) or mentions([weight], site.loop)):
        return None
    return t.Choice(kind, args=(op("+", 1, weight),) if weight else ())


@production(0.8, is_leaf=True)
def complete(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    world = draft.world
    if kind not in (BOOLEAN, COUNT) or not site.levels or not draft.is_shared(site.levels):
        return None
    within = [name for name in world.ordered(site.levels - {t.ROW}) if draft.chance(0.4)][:1]
    by: list[t.Expr] = [t.Id(name) for name in within if world.closure(within) != site.levels]
    strata = [name for name in draft.variables(BOOLEAN, site.pool, site.levels) if world.variables[name].per]
    if strata and site.may_draw and draft.chance(0.25):
        by.append(draft.ref(draft.pick(strata)))
    if mentions(by, site.loop) or not draft.afford(site, 2.5):
        return None
    # The docs don't say how twins with other strata are coupled.
    draft.pin([item for item in by if not isinstance(item, t.Id)])
    shares = draft.pick([(0.5,), (0.5,), (0.3,)] if kind == BOOLEAN else [(0.5, 0.25, 0.25), (0.2, 0.3, 0.5)])
    return t.Complete(shares, args=tuple(by))


@production(5)
def lag(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    world = draft.world
    if world.time not in site.levels:
        return None
    lasting = frozenset(name for name in site.levels if world.time not in world.closure(world.levels[name].within))
    past = replace(site.elsewhere(lasting), pool=site.pool + site.past)
    value = draft.varying(kind, past)
    default = draft.expression(kind, replace(site, depth=0)) if draft.chance(0.3) else draft.constant(kind, site)
    return value and t.Lag(draft.pick([1, 1, 1, 2]), args=(value, default))


@production(8, is_leaf=True)
def result_of_picks(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    world = draft.world
    name = next((name for name, level in world.levels.items() if level.choose), None)
    if name is None or not site.after_picks:
        return None
    results = {BOOLEAN: ["turn"], COUNT: ["count"], world.levels[name].choose: ["option"]}
    results[REAL] = ["probability", "count", *["left"] * ("stock" in world.levels[name].terms)]
    found = t.Picked(name, draft.pick(results[kind])) if kind in results else None
    return found if found and world.levels_of(found) <= site.levels else None

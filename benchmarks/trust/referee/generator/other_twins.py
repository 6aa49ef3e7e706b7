"""The productions that leave the twin: settings, `actual`, and population values."""

from dataclasses import replace

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.generator.draft import BOOLEAN, NUMBERS, REAL, Draft, Site, mentions, production
from benchmarks.trust.referee.tree import op

_SHARES = (0.5, 0.5, 0.25, 0.75, 0.3, 0.9)


def _outside_loop(site: Site) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(site.pool + site.in_other_twins) if name not in site.loop)


def settings(draft: Draft, target: str, site: Site, names: list[str] | None = None) -> list[t.Expr]:
    """Of one or two of the variables that `target` rests on, or of those named."""
    if names is None:
        above = draft.world.cone([], [target])[1] - draft.pinned
        options = [name for name in draft.kinds if name in above and (name != target or draft.chance(0.1))]
        names = draft.random.sample(options, min(len(options), draft.pick([1, 1, 1, 2])))
    return [_setting(draft, name, site) for name in names]


def _setting(draft: Draft, name: str, site: Site) -> t.Expr:
    kind, variable, order = draft.kinds[name], draft.world.variables[name], list(draft.kinds)
    inside = replace(
        site,
        levels=variable.per,
        pool=tuple(order[: order.index(name) + 1]),
        depth=int(draft.chance(0.6)),
        may_draw=draft.chance(0.3) and not site.is_formula,
        in_other_twins=_outside_loop(site),
        past=(),
        loop=site.loop | draft.loops.get(name, frozenset()),
        after_picks=False,
    )
    value = draft.constant(kind, inside) if draft.chance(0.5) else draft.expression(kind, inside)
    if draft.chance(0.2) and not variable.length and kind in (BOOLEAN, REAL):
        value = op("-", 1, t.Ref(name)) if kind == BOOLEAN else op("+", t.Ref(name), draft.constant(REAL, inside))
    elif draft.chance(0.2) and name not in site.loop:
        value = _from_elsewhere(draft, name, inside) or value
    if isinstance(value, t.Ref) and value.name == name:  # that would set nothing
        value = t.Actual(args=(value,)) if draft.is_shared(variable.per) else draft.constant(kind, inside)
    if not variable.length:
        return t.Setting(name, args=(value,))
    if mentions([value], frozenset([name])):
        value = draft.constant(kind, inside)
    return t.Setting(name, draft.pick([None, 0, 1]), args=(value,))


def _from_elsewhere(draft: Draft, name: str, site: Site) -> t.Expr | None:
    """The variable's own value in another twin, or in the population."""
    own = draft.ref(name)
    if site.may_ask and draft.kinds[name] in NUMBERS and draft.chance(0.4):
        if draft.kinds[name] == REAL:
            return t.Question("E", args=(own,))
        return op("round", t.Question("Quantile", 0.6, args=(own,)))  # bare, it would count as continuous
    if not draft.is_shared(site.levels):
        return None
    others = [each for each in settings(draft, name, site) if getattr(each, "name", None) != name]
    return t.Twin(args=(own, *others)) if others else t.Actual(args=(own,))


def _targets(draft: Draft, kind: str, site: Site) -> list[str]:
    names = draft.variables(kind, _outside_loop(site), site.levels)
    return [name for name in names if draft.is_shared(draft.world.variables[name].per)]


@production(3)
def twin(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if not (names := _targets(draft, kind, site)):
        return None
    own = settings(draft, name := draft.recent(names), site.deeper())
    return t.Twin(args=(draft.ref(name), *own)) if own else None


@production(2.5)
def contrast(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """Of two twins that set the same variables, at times through a function that takes the outcome."""
    if kind not in (BOOLEAN, REAL) or not (names := _targets(draft, REAL, site)):
        return None
    if not (first := settings(draft, name := draft.recent(names), site.deeper())):
        return None
    changed = [each.name for each in first if isinstance(each, t.Setting)]
    second = settings(draft, name, site.deeper(), changed)
    if len(changed) == 1 and draft.kinds[changed[0]] in NUMBERS and draft.chance(0.6):
        first, second = [t.Setting(changed[0], args=(t.Number(1),))], [t.Setting(changed[0], args=(t.Number(0),))]
    outcome, how = draft.ref(name), "-" if kind == REAL else draft.pick([">", "=="])
    is_plain = all(isinstance(each.args[0], t.Number) for each in first + second)
    # A function's argument is also worked out where it is written, which for a later variable would be a cycle.
    if not is_plain or draft.chance(0.85) or name not in site.pool:
        return op(how, t.Twin(args=(outcome, *first)), t.Twin(args=(outcome, *second)))
    function = f"f{len(draft.world.functions)}"
    body = op(how, t.Twin(args=(t.Local("s"), *first)), t.Twin(args=(t.Local("s"), *second)))
    draft.world.functions[function] = t.Formula(body, ("s",))
    return t.Call(function, args=(outcome,))


@production(0.8)
def actual(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    inside = replace(site.elsewhere(site.levels), pool=_outside_loop(site))
    value = draft.varying(kind, inside)
    return t.Actual(args=(value,)) if value and draft.is_shared(draft.world.levels_of(value)) else None


def question(draft: Draft, site: Site, *, how: str | None = None, may_condition: bool = True) -> t.Question | None:
    """About the rows of one of the later variables, or of two."""
    if not site.pool:
        return None
    per = [draft.world.variables[draft.recent(site.pool)].per for _ in range(draft.pick([1, 1, 2]))]
    site = replace(site, levels=t.NO_LEVELS.union(*per) or site.levels, may_draw=False, past=())
    how = how or draft.pick(["E", "E", "E", "E", "P", "Var", "Var", "Quantile"])
    if not (value := draft.varying(BOOLEAN if how == "P" else REAL, site)):
        return None
    condition = (
        draft.varying(BOOLEAN, replace(site, depth=min(site.depth, 1))) if may_condition and draft.chance(0.3) else None
    )
    return t.Question(how, draft.pick(_SHARES), args=(value, condition) if condition else (value,))


@production(1.5)
def population_value(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """By itself, as a param, or compared with the value that it is of."""
    if kind not in (BOOLEAN, REAL) or not site.may_ask:
        return None
    inside = replace(site, pool=_outside_loop(site), depth=site.depth - 1 if draft.chance(0.3) else 0, locals=())
    if not (asked := question(draft, inside, may_condition=False)):
        return None
    found: t.Expr = asked
    if draft.chance(0.25):
        found = t.Param(name := f"c{len(draft.world.params)}")
        draft.world.params[name] = asked
    own = asked.args[0]
    if not (isinstance(own, t.Ref) and own.name in site.pool and draft.world.levels_of(own) <= site.levels):
        return found if kind == REAL else None
    return op(draft.pick([">=", ">", "<=", "=="]), own, found) if kind == BOOLEAN else op("-", own, found)

"""The productions that stay in their row: names, arithmetic, branches, draws, copulas, vectors and functions."""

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
    production,
)
from benchmarks.trust.referee.tree import draw, op

_COMPARISONS = ("==", "==", "!=", "<", "<=", ">", ">", ">=")
_INFINITE_LAWS = (
    ("Normal",),
    ("Normal", "Uniform", "Uniform", "Poisson"),
    ("Exponential", "Poisson", "Gamma", "Weibull", "LogNormal", "Logistic", "Laplace", "Beta", "TruncNormal"),
)


@production(14, is_leaf=True)
def variable(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if site.is_formula and kind == REAL:
        return t.Local(draft.pick(site.locals))
    names = draft.variables(kind, site.pool, site.levels)
    return draft.ref(draft.recent(names)) if names else None


@production(1, is_leaf=True)
def constant(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    return draft.constant(kind, site)


@production(1.5, is_leaf=True)
def level_id(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """As a number, an id stands in arithmetic. A variable that held it bare would be one of ids."""
    if kind not in NUMBERS:
        return t.Id(kind) if kind in site.levels else None
    if not (levels := draft.world.ordered(site.levels - {t.ROW})):
        return None
    own = t.Id(draft.pick(levels))
    if kind == BOOLEAN:
        others = [t.Id(level) for level in levels if level != own.level]
        return op(draft.pick(_COMPARISONS), own, draft.pick([*others, t.Number(1)]))
    return op("%", own, draft.pick([2, 3])) if kind == COUNT else op("+", own, 1)


@production(0.7, is_leaf=True)
def vector(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    names = [name for name in draft.variables(kind, site.pool, site.levels) if draft.world.variables[name].length]
    if not names:
        return None
    if kind == REAL and draft.chance(0.6):
        return t.Reduce(draft.pick(["sum", "prod", "mean", "dot"]), draft.pick(names))
    index = draft.varying(BOOLEAN, replace(site, depth=0))
    return index and t.Ref(draft.pick(names), args=(index,))


@production(7)
def arithmetic(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    below = site.deeper()
    if kind == COUNT:
        return op("+", draft.expression(BOOLEAN, below), draft.expression(BOOLEAN, below))
    if kind != REAL or not (first := draft.varying(REAL, below)):
        return None
    if draft.chance(0.3):
        first = op("*", draft.constant(REAL, site), first)
    return op(draft.pick("++-**"), first, draft.expression(REAL, below))


@production(3)
def function_of(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind not in (COUNT, REAL) or not (x := draft.varying(REAL, site.deeper())):
        return None
    if kind == COUNT:
        return op("clip", op(draft.pick(["floor", "ceil", "round"]), x), 0, LARGEST_COUNT)
    match draft.random.randrange(8):
        case 0 | 1:
            return op(draft.pick(["min", "max"]), x, draft.expression(REAL, site.deeper()))
        case 2:
            return op("^", x, 2)
        case 3:
            return op("/", x, draft.pick([3, 7, 10]))
        case 4:
            return draft.pick([op("clip", x, -1, 1.5), op("%", x, 2), op("exp", op("min", x, 1))])
        case 5:
            return op(draft.pick(["tanh", "sigmoid", "Phi", "sin"]), x)
    return op(draft.pick(["abs", "neg", "sign", "floor", "round"]), x)


@production(1)
def guarded(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """A branch that is impossible where it is not chosen."""
    names = draft.variables(COUNT, site.pool, site.levels)
    if kind != REAL or not names:
        return None
    k = draft.ref(draft.recent(names))
    top = draft.expression(REAL, site.deeper())
    inside = draft.pick([op("/", top, k), op("*", top, op("log", k)), op("+", top, op("sqrt", op("-", k, 1)))])
    return op("if", op(">", k, 0), inside, draft.constant(REAL, site))


@production(7)
def comparison(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind != BOOLEAN or not (left := draft.varying(REAL, site.deeper())):
        return None
    if draft.chance(0.1):
        return op("between", draft.pick([-1, 0, 0.5]), left, draft.pick([1, 2]))
    if draft.chance(0.5):
        return op(draft.pick(_COMPARISONS), left, draft.expression(REAL, site.deeper()))
    ties = [op("/", 1, 3), t.Number(0.1), t.Number(0.5), draft.constant(REAL, site)]
    return op(draft.pick(_COMPARISONS), left, draft.pick([*t.expressions(0, 0, 1, 1), *ties]))


@production(2.5)
def logic(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind != BOOLEAN:
        return None
    first, second = (draft.varying(BOOLEAN, site.deeper()) for _ in range(2))
    if not first or not second:
        return None
    return draft.pick([op("not", first), op("-", 1, first), *[op(name, first, second) for name in ("and", "or", "*")]])


@production(3)
def branch(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    by_index = draft.chance(0.25)
    if not (chooser := draft.varying(COUNT if by_index else BOOLEAN, site.deeper())):
        return None
    count = LARGEST_COUNT + 1 if by_index else 2
    items = [draft.expression(kind, replace(site, depth=0) if by_index else site.deeper()) for _ in range(count)]
    return op("index" if by_index else "if", chooser, *items)


def probability(draft: Draft, site: Site) -> t.Expr:
    if site.depth > 0 and draft.chance(0.65):
        if draft.chance(0.3) and (x := draft.varying(REAL, site.deeper())):
            return op(draft.pick(["sigmoid", "Phi"]), x if draft.is_continuous else op("clip", x, -1, 1))
        if flag := draft.varying(BOOLEAN, site.deeper()):
            low, rise = draft.pick([(0.25, 0.5), (0.2, 0.3), (0, 0.5), (0.5, 0.5)])
            return op("+", low, op("*", rise, flag))
    return t.Number(draft.pick([0.5, 0.5, 0.3, 0.75]))


def _positive(draft: Draft, site: Site) -> t.Expr:
    if site.depth > 0 and draft.chance(0.25) and (count := draft.varying(COUNT, site.deeper())):
        return op("+", 1, count)
    return t.Number(draft.pick([1, 1, 0.5, 2]))


def _finite_law(draft: Draft, kind: str, site: Site) -> t.Draw:
    if kind == BOOLEAN:
        return draw("Bernoulli", probability(draft, site))
    match draft.random.randrange(4):
        case 0:
            trials = draft.expression(COUNT, replace(site, depth=0)) if draft.chance(0.4) else LARGEST_COUNT
            return draw("Binomial", trials, probability(draft, site))
        case 1:
            return draw("DiscreteUniform", 0, LARGEST_COUNT if kind == COUNT else 3)
        case 2:
            return draw("Categorical", *draft.pick([(0.5, 0.25, 0.25), (0.2, 0.3, 0.5), (0.5, 0, 0.5)]))
    return draw("DiscreteUniform", draft.expression(BOOLEAN, replace(site, depth=0)), LARGEST_COUNT)


def _infinite_law(draft: Draft, site: Site) -> t.Draw:
    name = draft.pick(draft.pick(_INFINITE_LAWS))
    location = draft.expression(REAL, site.deeper()) if draft.chance(0.5) else t.Number(0)
    match name:
        case "Normal" | "Logistic" | "Laplace":
            return draw(name, location, _positive(draft, site))
        case "Uniform":
            return draw(name, draft.pick([0, -1]), _positive(draft, site))
        case "Gamma" | "Weibull" | "Beta":
            return draw(name, 2, _positive(draft, site))
        case "TruncNormal":
            return draw(name, op("tanh", location), 1, -1, 2)
        case "LogNormal":
            return draw(name, op("tanh", location), 0.25)
    return draw(name, _positive(draft, site))


@production(5, is_leaf=True)
def drawn(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind not in NUMBERS or not draft.afford(site, 2.5 if kind == BOOLEAN else 3.5):
        return None
    if kind == REAL and draft.is_continuous:
        return _infinite_law(draft, site)
    return _finite_law(draft, kind, site)


@production(1.2)
def copula(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    if kind not in NUMBERS or not (x := draft.varying(REAL if draft.is_continuous else COUNT, site.deeper())):
        return None
    plain = replace(site, may_draw=False, depth=min(site.depth - 1, 1))
    law = _infinite_law(draft, plain) if kind == REAL and draft.chance(0.75) else None
    law = law or _finite_law(draft, kind, plain)
    if kind == REAL and draft.chance(0.3) and law.law in ("Normal", "Uniform", "Exponential", "Poisson", "Binomial"):
        return t.Copula("cdf", law.law, args=(x, *law.args))
    if draft.is_continuous:
        scores = [name for name in draft.variables(REAL, site.pool, site.levels) if name in draft.scores]
        point = op("Phi", draft.ref(draft.pick(scores))) if scores else op("sigmoid", op("clip", x, -4, 4))
    elif law.law in ("Poisson", "Binomial") and draft.chance(0.6):
        own = (t.Number(1),) if law.law == "Poisson" else (t.Number(2), t.Number(0.3))
        return t.Copula("quantile", law.law, args=(t.Copula("cdf", law.law, args=(x, *own)), *own))
    else:
        point = op("/", op("+", x, 1), 4)
    return t.Copula("quantile", law.law, args=(point, *law.args))


@production(1.2)
def call(draft: Draft, kind: str, site: Site) -> t.Expr | None:
    """Of a new function, twice if it draws, since its draws are new at each call."""
    if kind not in NUMBERS or site.is_formula or not (argument := draft.varying(REAL, site.deeper())):
        return None
    inside = Site(site.levels, (), 2, site.may_draw, may_ask=False, locals=("s",), is_formula=True)
    body = draft.expression(kind, inside)
    parts = list(body.walk())
    names_rows = any(isinstance(part, t.Id | t.Lag | t.Complete | t.Choice | t.Picked) for part in parts)
    if names_rows or not any(isinstance(part, t.Local) for part in parts):
        return None
    name = f"f{len(draft.world.functions)}"
    draft.world.functions[name] = t.Formula(body, ("s",))
    first = t.Call(name, args=(argument,))
    if draft.chance(0.5) and draft.afford(site, 2.5) and (other := draft.varying(REAL, replace(site, depth=0))):
        return op("-" if kind == REAL else "max", first, t.Call(name, args=(other,)))
    return first

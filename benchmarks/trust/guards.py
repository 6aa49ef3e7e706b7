"""Random branches whose value is impossible outside them, as in `Poisson(x) if x > 0 else 0`."""

from typing import NamedTuple

from benchmarks.trust.terms import Term, Terms, written

_FLAG = {"weight": 0, "is_flag": True, "is_count": True}
_COUNT = {"weight": 2, "is_count": True}
# A value with this weight may have no mean, so it is bounded before it is used.
_WILD = 99

# An argument and the guards that make it possible, outermost first. {0} and {1} are numbers, {2} and {3} flags.
_POSITIVE = [
    ("{0}", ["{0} > 0"]),
    ("{0}", ["{0} > 0.1037"]),
    ("{0}", ["{0} > 0 and {2}"]),
    ("{0}", ["not ({0} <= 0 or {2})"]),
    ("{0}", ["{2}", "{0} > 0"]),
    ("{0}", ["{0} > 0", "{2}"]),
    ("{0}", ["0 < {1} < {0}"]),
    ("({0} - 0.6113)", ["0.6113 < {1} < {0}"]),
    ("{0}", ["min({0}, {1}) > 0"]),
    ("{0}", ["{0} > abs({1}) + 0.1037"]),
    ("{0}", ["floor({0} + 0.1037) >= 1"]),
    ("({0} - {1} - 0.1037)", ["{0} > {1} + 0.1037"]),
    ("(abs({0}) - 0.6113)", ["{0} < -0.6113 or {0} > 0.6113"]),
    ("min(({0} - 0.1037)*({0} - 1.0291), 4)", ["not 0.1037 <= {0} <= 1.0291"]),
    ("abs({0})", ["{0} != 0"]),
]
_PROPORTION = [
    ("{0}", ["0 < {0} < 1"]),
    ("{0}", ["{0} > 0", "{0} < 1"]),
    ("{0}", ["abs({0} - 0.5) < 0.4113"]),
    ("({0}/2)", ["not ({0} <= 0 or {0} >= 2)"]),
    ("(1 - exp(-{0}))", ["0.1037 < {0} < 9"]),
    ("(1/{0})", ["{0} > 1.0291"]),
    ("({2} - 0.3)", ["{2}"]),
    ("(0.4 - {2})", ["not {2}"]),
    ("({2} + {3} - 1.4)", ["{2} and {3}"]),
    ("(({2} + {3})/2 - 0.25)", ["{2} or {3}"]),
]
_WHOLE = [("({0} - 1)", ["{0} > 0"]), ("(2 - {0})", ["{0} < 3"]), ("({0}/2)", ["{0} % 2 == 0"])]

# What may stand in the branch, and its traits. {0} is the argument, and {1} a number that its guard may read too.
_OF_POSITIVE = [
    ("sqrt({0})", {"weight": 2}),
    ("{0}^1.5", {"weight": _WILD}),
    ("log({0})", {"weight": 2}),
    ("log1p({0} - 1 + 1e-9)", {"weight": 2}),
    ("(1/{0})", {"weight": _WILD}),
    ("(2.0291 % {0})", {"weight": _WILD}),
    ("(sqrt({0}) > 0.6113)", _FLAG),
    ("({1} + 0.1037 < log({0}))", _FLAG),
    ("max({1}, log({0}))", {"weight": 2}),
    ("({1}*log({0}))", {"weight": 4}),
]
_DRAWN_FROM_POSITIVE = [
    ("Normal(1, {0})", {"weight": 3}),
    ("Normal(log({0}), 1)", {"weight": 2}),
    ("(Normal(0, 1) < sqrt({0}))", _FLAG),
    ("max(Normal(0, 1), log({0}))", {"weight": 2}),
    ("LogNormal(0, min({0}, 0.4))", {"weight": 4}),
    ("Uniform(0, {0})", {"weight": 2}),
    ("Exponential(rate={0})", {"weight": _WILD}),
    ("Exponential(mean={0})", {"weight": 4}),
    ("Gamma({0}, rate=1)", {"weight": 2}),
    ("Gamma(2, scale={0})", {"weight": 4}),
    ("Beta(0.5 + sqrt({0}), 2)", {"weight": 0}),
    ("Beta(2, {0})", {"weight": 0}),
    ("StudentT(9 + sqrt({0}))", {"weight": 4}),
    ("Weibull(1 + sqrt({0}), 1)", {"weight": 2}),
    ("Weibull(2, {0})", {"weight": 3}),
    ("Logistic(0, {0})", {"weight": 4}),
    ("Gumbel(0, {0})", {"weight": 4}),
    ("Laplace(1, {0})", {"weight": 4}),
    ("Pareto(9, {0})", {"weight": 4}),
    ("TruncNormal(0, {0}, -1, 2)", {"weight": 0}),
    ("TruncNormal(0, 1, 0, {0})", {"weight": 1}),
    ("Poisson({0})", _COUNT),
    ("(Poisson({0}) > 0)", _FLAG),
    ("NegBinomial({0}, 2)", {"weight": 4, "is_count": True}),
    ("Bernoulli(tanh(sqrt({0})))", _FLAG),
    ("Bernoulli({0}/(1 + {0}))", _FLAG),
    ("DiscreteUniform(0, floor({0}))", _COUNT),
]
_OF_PROPORTION = [
    ("logit({0})", {"weight": 2}),
    ("sqrt({0}*(1 - {0}))", {"weight": 0}),
    ("quantile(Normal(0, 1), {0})", {"weight": 1}),
    ("quantile(Poisson(2), {0})", _COUNT),
]
_DRAWN_FROM_PROPORTION = [
    *[("Bernoulli({0})", _FLAG)] * 3,
    ("Binomial(4, {0})", _COUNT),
    ("Categorical([{0}/2, 0.5, (1 - {0})/2])", _COUNT),
    ("Beta(3*{0}, 3*(1 - {0}))", {"weight": 0}),
]
_OF_WHOLE = [("[0.5, -1, 2][min({0}, 2)]", {"weight": 0}), ("sqrt({0})", {"weight": 2})]
_DRAWN_FROM_WHOLE = [("Binomial({0}, 0.3)", _COUNT), ("DiscreteUniform(0, {0})", _COUNT)]

_BOUNDS = [("tanh({0})", None), ("clip({0}, -2, 6)", "max(min({0}, 6), -2)")]


class _Branch(NamedTuple):
    value: Term
    guards: list[Term]


def guarded(terms: Terms, may_draw: bool = True) -> Term:
    """A conditional, or an `and` or `or`, with a part that is possible only where it is chosen."""
    value, guards = _branch(terms, may_draw)
    for guard in reversed(guards):
        value = _behind(terms, guard, value)
    return written(*terms.random.choice(_BOUNDS), value, weight=0) if value.weight == _WILD else value


def _branch(terms: Terms, may_draw: bool) -> _Branch:
    random, leaf = terms.random, terms.leaf(2)
    if leaf.is_count and random.random() < 0.3:
        domains, values = _WHOLE, _OF_WHOLE + _DRAWN_FROM_WHOLE * may_draw
    elif random.random() < 0.3:
        domains, values = _PROPORTION, _OF_PROPORTION + _DRAWN_FROM_PROPORTION * may_draw
    else:
        domains, values = _POSITIVE + _PROPORTION, _OF_POSITIVE + _DRAWN_FROM_POSITIVE * may_draw
    (argument, guards), (text, traits) = random.choice(domains), random.choice(values)
    parts = leaf, terms.leaf(2), terms.flag(0), terms.flag(0)
    value = written(text, None, written(argument, None, *parts), parts[1], **traits)
    return _Branch(value, [written(f"({guard})", None, *parts) for guard in guards])


def _behind(terms: Terms, guard: Term, value: Term) -> Term:
    if value.is_flag and terms.random.random() < 0.5:
        both, either = ("({0} and {1})", "({1} if {0} else 0)"), ("(not {0} or {1})", "({1} if {0} else 1)")
        return written(*terms.random.choice([both, either]), guard, value, **_FLAG)
    other = terms.random.choice([written(text, is_count=True) for text in ("0", "0", "5")] + [terms.leaf(2)])
    spellings = terms.random.sample(["({1} if {0} else {2})", "({2} if not {0} else {1})"], 2)
    traits = {"weight": max(value.weight, other.weight), "is_count": value.is_count and other.is_count}
    return written(*spellings, guard, value, other, **traits)

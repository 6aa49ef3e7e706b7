"""Random worlds without levels: covariates, a treatment, a mediator and an outcome."""

from dataclasses import replace
from random import Random

from benchmarks.trust import draws
from benchmarks.trust.guards import guarded
from benchmarks.trust.sketch import Question, Sketch, contrast, twin
from benchmarks.trust.terms import HEAVIEST, Term, Terms, named, written


def one_level_world(random: Random) -> Sketch:
    sketch = Sketch(random, 1000)
    terms = Terms(random, [], sketch.params)
    x = sketch.define("x", random.choice([draws.continuous, draws.continuous, draws.count])(terms))
    terms.pool.append(x)
    if random.random() < 0.25:
        terms.pool += _joint(sketch, terms)
    if random.random() < 0.25:
        terms.pool.append(sketch.define("w", draws.variable(terms)))
    coin = written("Complete(0.3)", is_flag=True, is_count=True) if random.random() < 0.1 else draws.coin(terms)
    terms.pool.append(sketch.define("t", coin))
    m = sketch.define("m", draws.variable(terms))
    terms.pool.append(m)
    y = _outcome(sketch, terms)
    terms.pool.append(y)
    twins = _twins(terms, y)
    asked = Terms(random, terms.pool + twins[:2], sketch.params)
    sketch.ask(contrast(*twins[:2]), asked.flag())
    sketch.ask(random.choice([asked.real(), asked.flag(), contrast(twins[2], y)]), asked.flag())
    if random.random() < 0.35:
        given = random.choice(["x", "x", "t", "m" if m.is_continuous or m.is_count else "x"])
        effect = contrast(twin("y", y, "t=1"), twin("y", y, "t=0")) if given != "t" else y
        value = random.choice([effect, y, x if given != "x" else m])
        sketch.questions.append(Question("E", value, given=given))
    return sketch


def guarded_world(random: Random) -> Sketch:
    """A world so small that the rules get to work on its guarded branch."""
    sketch = Sketch(random, 1000)
    terms = Terms(random, [], sketch.params)
    plain = Terms(random, [], sketch.params)
    for name, kinds in ("x", [draws.continuous]), ("w", [draws.continuous, draws.count]):
        terms.pool.append(sketch.define(name, random.choice(kinds)(plain)))
    terms.pool.insert(0, sketch.define("t", draws.coin(terms)))
    terms.pool.append(m := sketch.define("m", guarded(terms)))
    y = sketch.define("y", guarded(terms) if random.random() < 0.3 else _function_of(m, terms))
    conditions = [terms.flag(), written("({0} > 0.6113)", None, guarded(terms, may_draw=False))]
    for value in random.choice([y, y, _function_of(m, terms)]), contrast(*_twins(terms, y)[:2]):
        sketch.ask(value, random.choice(conditions))
    if random.random() < 0.25:
        sketch.questions.append(Question("E", y, given=random.choice(["x", "w", "t", "m" if m.is_count else "x"])))
    return sketch


def _function_of(value: Term, terms: Terms) -> Term:
    other, flag = terms.leaf(1), terms.flag()
    options = [
        ("{0}", value.weight),
        ("{0}^2", 2 * value.weight),
        ("{0}*{1}", value.weight + other.weight),
        ("{0}*{2}", value.weight),
        ("({0} > 0.6113)", 0),
        ("({0} + {1} < 1.0291)", 0),
        ("min({0}, 2)^2", 2 * value.weight),
        ("max({0}, {1})", max(value.weight, other.weight)),
        ("sin({0} + {1})", 0),
        ("exp(-abs({0}))", 0),
    ]
    text, weight = terms.random.choice([option for option in options if option[1] <= HEAVIEST])
    return written(text, None, value, other, flag, weight=weight)


def _joint(sketch: Sketch, terms: Terms) -> list[Term]:
    """Vectors, and values that depend on each other through a copula."""
    pick, normal = sketch.random.randrange(4), written("", weight=1, is_continuous=True)
    if pick == 0:
        sketch.define("v[j in 0..5]", written("Normal(0, 1/(1 + j))", "Normal(0, 1)/(1 + j)"))
        return [named("v[1]", normal), replace(normal, text="sum(v)", respelled="(6*mean(v))")]
    if pick == 1:
        sketch.define("v[0..2]", written("Dirichlet([1, 2, {0}])", None, terms.positive()))
        return [written(f"v[{k}]", is_continuous=True) for k in (0, 2)]
    sketch.define(
        "v[0..2]", written("MVNormal(0, ar1(0.5, 3))", "MVNormal(0, [[1, .5, .25], [.5, 1, .5], [.25, .5, 1]])")
    )
    if pick == 2:
        return [named("v[0]", normal), written("dot([0.5, -1, 0.3], v)", weight=1), written("softplus(v[2])", weight=1)]
    size = sketch.define("size", written("quantile(Gamma(2, rate=2), Phi(v[0]))", weight=2, is_continuous=True))
    return [size, sketch.define("visits", written("quantile(Poisson(2), Phi(v[1]))", weight=2, is_count=True))]


def _outcome(sketch: Sketch, terms: Terms) -> Term:
    pick = sketch.random.randrange(6)
    if pick == 0:
        plain = Terms(sketch.random, [term for term in terms.pool if term.text != "t"], sketch.params)
        base, effect = draws.variable(plain), plain.real()
        sketch.define("y(t=0)", base)
        sketch.define("y(t=1)", written("y(t=0) + {0}", None, effect))
        return written("y", weight=max(base.weight, effect.weight))
    index = written("({0} + {1}*t + 0.5*{2})", None, terms.real(1, 1), terms.number(), terms.leaf(1))
    if pick == 1:
        return sketch.define(
            "y", written("Bernoulli(sigmoid({0}))", None, index, weight=0, is_flag=True, is_count=True)
        )
    if pick == 2:
        return sketch.define("y", written("Poisson(exp(0.2*{0}))", None, index, weight=4, is_count=True))
    return sketch.define("y", written("{0}*{1} + ({2})", None, terms.bounded(), index, draws.variable(terms)))


def _twins(terms: Terms, y: Term) -> list[Term]:
    settings = ["t=1, m=m(t=0)", "t=0, m=actual(m)", "t = x > 0.6113", "t = 1 - t", "m=1", "x = x + 1", "x=1, t=1"]
    pair = ["t=1", "t=0"] if terms.random.random() < 0.6 else terms.random.sample(settings, 2)
    return [twin("y", y, setting) for setting in (*pair, terms.random.choice(settings))]

from math import e, exp, gamma, log, pi, sqrt

import pytest
from scipy.special import expit
from scipy.stats import beta, binom, nbinom, norm, poisson, t, truncnorm
from support.asking import ask, world_of

Z = "z: Normal(0, 1)"
COINS = "a: Bernoulli(0.3); b: Bernoulli(0.2 + 0.5*a)"

EXACT = [
    ("x: Normal(1, 2)", "E[x^4]", 1 + 6 * 4 + 3 * 16),
    ("x: Normal(1, 2)", "Var[x]", 4),
    ("x: Normal(1e9, 0.001)", "Var[x]", 1e-6),
    (Z, "E[abs(z)]", sqrt(2 / pi)),
    (Z, "E[max(z, 0)^2]", 0.5),
    (Z, "E[z | z > 8]", norm.pdf(8) / norm.sf(8)),
    (Z, "P[8 < z < 8.1]", norm.sf(8) - norm.sf(8.1)),
    (Z, "P[-8.1 < z < -8]", norm.sf(8) - norm.sf(8.1)),
    (Z, "P[abs(z - 0.77) < 1e-7]", 2e-7 * norm.pdf(0.77)),
    (Z, "E[z*exp(3*z)]", 3 * exp(4.5)),
    (Z, "E[exp(25*z)]", exp(312.5)),
    (Z, "E[2^z]", exp(log(2) ** 2 / 2)),
    (Z, "P[sigmoid(z) > 0.9]", norm.sf(log(9))),
    (Z, "P[exp(z) > -1]", 1),
    (Z, "P[z == 0]", 0),
    (Z, "E[z*Phi(z)]", 1 / (2 * sqrt(pi))),
    (f"{Z}; w: Normal(0, 1)", "E[z | z + w > 0]", 1 / sqrt(pi)),
    (f"{Z}; w: Normal(0, 1)", "E[max(z, w)]", 1 / sqrt(pi)),
    ("x: LogNormal(1, 0.5)", "E[1/x]", exp(-1 + 0.125)),
    ("x: LogNormal(0, 1)", "E[x | x < 1]", exp(0.5) * norm.cdf(-1) / 0.5),
    ("x: TruncNormal(1, 2, 0, inf)", "E[x]", truncnorm.mean(-0.5, float("inf"), 1, 2)),
    ("x: TruncNormal(0, 1, -1, 2)", "Var[x]", truncnorm.var(-1, 2)),
    ("u: Uniform(2, 5)", "E[u^2]", 13),
    ("u: Uniform(0, 1)", "E[1/sqrt(u)]", 2),
    ("u: Uniform(0, 1)", "E[exp(u)]", e - 1),
    ("u: Uniform(0, 1); v: Uniform(0, 1)", "E[max(u, v)]", 2 / 3),
    ("x: Exponential(mean=2)", "E[min(x, 3)]", 2 * (1 - exp(-1.5))),
    ("x: Exponential(rate=2); y: Exponential(rate=3)", "P[x < y]", 0.4),
    ("x: Gamma(3, rate=2)", "E[1/x]", 1),
    ("x: Gamma(3, scale=2)", "E[exp(-x)]", 1 / 27),
    ("x: Weibull(1.5, 2)", "E[x]", 2 * gamma(1 + 1 / 1.5)),
    ("x: Pareto(1.01, 2)", "E[x]", 202),
    ("x: Beta(2, 3)", "P[x < 0.25]", beta.cdf(0.25, 2, 3)),
    ("x: StudentT(2.5)", "Var[x]", 5),
    ("x: StudentT(1)", "P[x > 100]", t.sf(100, 1)),
    ("x: Logistic(1, 2)", "Var[x]", 4 * pi**2 / 3),
    ("x: Gumbel(0, 1)", "E[exp(x/2)]", sqrt(pi)),
    ("x: Laplace(0, 1)", "P[x > 3]", exp(-3) / 2),
    ("k: Poisson(3)", "E[k^3]", 57),
    ("k: Poisson(1)", "P[k > 25]", poisson.sf(25, 1)),
    ("k: Poisson(3)", "P[k == 2]", poisson.pmf(2, 3)),
    ("k: Poisson(3)", "P[k == 2.5]", 0),
    ("k: Poisson(3)", "P[k >= 0]", 1),
    ("k: Poisson(3)", "P[0.1*k >= 0.3]", poisson.sf(2, 3)),
    ("k: Poisson(3)", "P[0.1*k > 0.3]", poisson.sf(3, 3)),
    ("k: Poisson(3)", "E[0.5^k]", exp(-1.5)),
    ("k: Binomial(10, 0.3)", "P[2 <= k < 5]", binom.cdf(4, 10, 0.3) - binom.cdf(1, 10, 0.3)),
    ("k: NegBinomial(3, 2)", "P[k != 0]", nbinom.sf(0, 2, 0.4)),
    ("g: Gamma(2, scale=3); k: Poisson(g)", "Var[k]", 6 + 18),
    ("m: Poisson(4); k: Binomial(m, 0.5)", "Var[k]", 2),
    ("k: DiscreteUniform(1, 6)", "E[log(k)]", log(720) / 6),
    ("p[0..2]: Dirichlet([1, 2, 3])", "E[p[0]*p[2]]", 3 / 42),
    ("k: Categorical([0.2, 0.3, 0.5])", "E[sigmoid(k)]", 0.1 + 0.3 * expit(1) + 0.5 * expit(2)),
    (COINS, "P[a == 1 | b == 1]", 0.21 / 0.35),
    (COINS, "P[a or b]", 0.3 + 0.14),
    (COINS, "E[1/(a + b) if a + b > 0 else 0]", 0.09 + 0.14 + 0.105),
    ("p: Categorical([0.25, 0.75])/2; d: Bernoulli(p)", "E[1/p if d else 0]", 0.75),
    ("x[1..300]: Uniform(0, 1)", "Var[sum(x)]", 25),
    ("a: Bernoulli(0.5); y: a + StudentT(1)", "E[y(a=1) - y(a=0)]", 1),
]


@pytest.mark.parametrize(("equations", "question", "expected"), EXACT, ids=[row[1] for row in EXACT])
def test_closed_form(equations, question, expected):
    truth = ask(equations, question)
    assert (truth.method, truth.error) == ("exact", 0)
    assert truth.value == pytest.approx(expected, rel=1e-11, abs=1e-300)


PARAMS = "params: {a: 0.3, b: 1.5, s: 2}"


@pytest.mark.parametrize(
    "question",
    ["E[y(d=1) - y(d=0)]", "E[exp(y/4)]", "Var[y]", "P[y > 1]", "E[y | d == 1]", "E[max(y(d=0), 0)]"],
)
def test_a_formula_is_in_the_params_and_holds_for_other_values(question):
    world = world_of("d: Bernoulli(a); y: Normal(b*d + a, s)", PARAMS)
    formula = world.ground_truth().eval(question).formula
    changed = world.with_params(a=0.45, b=0.7, s=1.1).ground_truth()
    assert changed.eval(formula).value == pytest.approx(changed.eval(question).value, rel=1e-12)


def test_a_derivation_is_not_reused_where_the_params_would_change_it():
    world = world_of("y: clip(a + b*Uniform(0, 1), 0, 2)", PARAMS)
    for a, b, expected in [(0.3, 1.5, 1.05), (0, 4, 1.5), (1, -2, 0.25), (1, 0, 1), (0.3, 1.5, 1.05)]:
        assert world.with_params(a=a, b=b).ground_truth().eval("E[y]").value == pytest.approx(expected, rel=1e-12)


def test_a_truth_says_that_it_depends_on_the_coupling():
    truths = world_of("d: Bernoulli(0.5); y: Bernoulli(0.3 + 0.2*d)").ground_truth()
    assert "coupled" in truths.eval("P[y(d=1) > y(d=0)]").notes[0]
    assert not truths.eval("E[y(d=1) - y(d=0) | d == 1]").notes

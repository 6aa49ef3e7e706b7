import math

import pytest
from support.asking import ask

from lyra_dsl import WorldError
from lyra_dsl.oracle.validity.divergence import DivergenceProbe

Z = "z: Normal(0, 1)"
ZW = "z: Normal(0, 1); w: Normal(0, 1)"
MANY = "x[1..6]: Uniform(0, 1); s: sin(x[1]*x[2] + x[3]*x[4] + x[5]*x[6])"
PAIRS = "levels: {g: n, u: {within: g, size: 50}}"

REFUSED = [
    ("x: StudentT(1)", "E[x]", "does not exist"),
    ("x: StudentT(2)", "Var[x]", "does not exist"),
    ("x: StudentT(30)", "E[exp(x)]", "does not exist|finite"),
    ("x: Pareto(1, 1)", "E[x]", "does not exist"),
    ("x: Exponential(rate=1)", "E[exp(x)]", "does not exist"),
    (f"{Z}; x: Gamma(shape=2, scale=2)", "E[exp(0.5*x + z)]", "does not exist"),
    (f"{Z}; x: Gamma(shape=2, scale=1); b: Bernoulli(0.1)", "E[exp((0.2 + b)*x + z)]", "does not exist"),
    (f"{Z}; x: Gamma(shape=2, scale=1)", "E[exp(0.6*x + 0.6*x*sigmoid(z))]", "does not exist"),
    (f"{Z}; x: Gamma(shape=2, scale=1); u: Uniform(-2, 0.1)", "E[exp(u*(z - x))]", "does not exist"),
    ("x: Exponential(rate=1)", "E[1/x]", "does not exist"),
    ("u: Uniform(0, 1)", "E[1/(1 - u)]", "does not exist"),
    ("u: Uniform(0, 1)", "E[tan(3*u)]", "does not exist"),
    (Z, "E[1/z]", "does not exist"),
    (Z, "E[1/(z + 5)]", "does not exist"),
    (Z, "E[1/Phi(z)]", "does not exist"),
    (Z, "E[exp(z^2/2)]", "does not exist"),
    (ZW, "E[z/w]", "does not exist"),
    (ZW, "E[z*exp(w^2)]", "does not exist"),
    (ZW, "E[exp(1.2*z*w)]", "does not exist"),
    (f"{ZW}; v: Normal(0, 1)", "E[v/(z^2 + w^2)]", "does not exist"),
    ("x: StudentT(1); y: StudentT(1)", "E[x - y]", "does not exist"),
    ("x: StudentT(1); b: Bernoulli(1e-6)", "E[b*x]", "does not exist"),
    (f"{MANY}; c: StudentT(1)", "E[abs(s + 1e-9*c)]", "does not exist"),
    ("x: LogNormal(0, 0.25); p: sigmoid(x/2); a: Bernoulli(p)", "E[(1 - a)/(1 - p)^2]", "does not exist"),
    (f"{ZW}; p: Phi(1.1*z); a: 1.1*z > w", "E[1/(p if a else 1 - p)^2]", "does not exist"),
    (f"{Z}; b: Bernoulli(sigmoid(-z^2))", "E[b*exp(1.6*z^2)]", "does not exist"),
    (Z, "E[z | z == 0]", "probability zero"),
    (Z, "E[z | z > 1 and z < 0]", "probability zero"),
    (Z, "E[z | sin(z) > 2]", "probability zero"),
    (MANY, "E[s | s > 0 and s < 1e-12]", "never held"),
    (Z, "1/E[z]", "zero"),
    (Z, "E[z]/E[z]", "zero"),
    (Z, "1/(E[sigmoid(z)] - 0.5)", "zero"),
    (Z, "log(E[z] - 1)", "above 0"),
    (Z, "E[log(z)]", "above 0"),
    (f"{Z}; y: Bernoulli(0.5 + 0.09*z)", "E[y]", "probability"),
    (f"{Z}; y: Normal(0, 1); unused: log(z + 4)", "E[y]", "unused"),
    ("d: Bernoulli(0.5); y: Bernoulli(0.3 + 0.4*d)", "E[y(d=2)]", "probability"),
    (f"{MANY}; y: Bernoulli(s - 0.01)", "E[y]", "probability"),
    (Z, "Quantile[z, 1]", "share|above 0"),
]


@pytest.mark.parametrize(("equations", "question", "says"), REFUSED, ids=[row[1] for row in REFUSED])
def test_a_truth_without_a_number_is_refused_with_its_cause(equations, question, says):
    with pytest.raises(WorldError, match=says):
        ask(equations, question)


@pytest.mark.parametrize("treatment", ["Bernoulli(p)", "2*z + Logistic(0, 1) > 0"])
def test_a_squared_weight_has_a_mean_although_its_chance_rounds_to_one(treatment):
    found = ask(f"{Z}; p: sigmoid(2*z); a: {treatment}", "E[1/(p if a else 1 - p)^2]")
    assert found.value == pytest.approx(2 + 2 * math.exp(2), rel=1e-8)


@pytest.mark.parametrize("slope", [-3, 0.2, 0.45])
def test_a_count_whose_log_rate_is_linear_in_a_gamma_needs_no_probe(slope, monkeypatch):
    monkeypatch.delattr(DivergenceProbe, "fault")
    found = ask(f"{Z}; x: Gamma(shape=2, scale=1); y: Poisson(exp({slope}*x + 0.5*z))", "E[y]")
    assert found.value == pytest.approx(math.exp(0.125) / (1 - slope) ** 2, rel=1e-9)


def test_an_impossible_value_rarer_than_one_in_a_billion_is_ignored():
    assert ask(f"{Z}; y: Bernoulli(0.5 + 0.07*z)", "E[y]").value == pytest.approx(0.5, rel=1e-9)


@pytest.mark.parametrize("noise", ["StudentT(1)", "1/Normal(0, 1)"])
def test_a_replay_needs_light_tails(noise):
    with pytest.raises(WorldError, match="mean"):
        ask(f"x per u: {noise}; y: x*rank(x, by=g)", "E[y]", PAIRS)


def test_twins_with_different_rows_are_not_compared_row_by_row():
    head = "levels: {g: n, u: {within: g, size: m}}"
    equations = "d per g: Bernoulli(0.5); m: 2 + d; y per u: Normal(d, 1)"
    with pytest.raises(WorldError, match="row"):
        ask(equations, "E[y(d=1) - y(d=0)]", head)
    assert ask(equations, "E[sum(y(d=1), by=g)]", head).value == 3

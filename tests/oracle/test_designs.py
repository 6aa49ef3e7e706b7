"""Features of published designs, each in the smallest world that has it."""

import math

import numpy as np
import pytest
from scipy import special
from support.asking import ask, normal_mean, world_of

from lyra_dsl import WorldError

COHORTS = "k: Categorical([0.5, 0.3, 0.2]); g: starts[k]; h: g if Bernoulli(0.5) else inf"


def assert_near(truth, value):
    assert abs(truth.value - value) <= 4 * truth.error + 1e-9 * abs(value)


@pytest.mark.parametrize(
    ("question", "value"),
    [("P[g <= 3]", 0.5), ("P[g == inf]", 0.2), ("E[g | g < inf]", 2.75), ("P[g == h]", 0.6), ("P[5 - g == 1]", 0.3)],
)
def test_a_cohort_that_is_never_treated_starts_at_infinity(question, value):
    assert_near(ask(COHORTS, question, "params: {starts: [2, 4, inf]}"), value)


def test_ids_are_those_of_the_size_asked_for():
    head = "n: 10\nlevels: {school: n, pupil: {within: school, size: 2}}"
    assert_near(ask("y per pupil: Normal(pupil, 1)", "E[y]", head), 9.5)
    assert_near(ask("y per pupil: Normal(0, 1)", "E[(school < 5)*rank(y, by=school)]", head), 0.75)


def test_the_median_of_a_cauchy_is_right_to_nine_digits():
    assert ask("y: 1 + StudentT(1)", "Quantile[y, 0.5]").value == pytest.approx(1, rel=1e-10)


def test_a_replay_conditions_on_a_continuous_covariate():
    head = 'levels: {home: n, person: {within: home, size: 50}}\ntruth: {f(x): "E[y]", g(w): "E[y]"}'
    world = "w per home: Uniform(0, 1); x per person: Uniform(0, 1); y: w*rank(x, by=home)"
    assert_near(ask(world, "f(0.2)", head, precision=0.05), 0.5 * (1 + 49 * 0.2))
    assert_near(ask(world, "g(0.2)", head), 0.2 * 25.5)


def test_a_replay_does_not_set_a_covariate_that_tells_of_others():
    head = 'levels: {home: n, person: {within: home, size: 50}}\ntruth: {f(x): "E[y]"}'
    with pytest.raises(WorldError, match="can't condition"):
        ask("w per home: Normal(0, 1); x per person: Normal(w, 1); y: w*rank(x, by=home)", "f(0.2)", head)


def test_a_large_covariance_may_be_a_formula():
    head = "params:\n  rho: 0.5\n  S[j in 1..60, k in 1..60]: rho^abs(j - k)\n  b[j in 1..60]: 1/j"
    world = world_of("x[1..60]: MVNormal(0, S); d: Bernoulli(sigmoid(dot(b, x)))", head)
    j = np.arange(1, 61)
    for rho in (0.5, 0.2):
        sd = math.sqrt(1 / j @ rho ** abs(j - j[:, None]) @ (1 / j))
        truth = world.with_params(rho=rho).ground_truth().eval("E[dot(b, x) | d == 1]")
        assert_near(truth, 2 * normal_mean(lambda z, sd=sd: sd * z * special.expit(sd * z)))


def test_a_mistake_in_a_large_formula_is_found():
    with pytest.raises(WorldError, match="divisor"):
        world_of("y: S[1, 2]", "params:\n  S[j in 1..60, k in 1..60]: 1/(j + k - 100)")


def test_a_long_markov_chain_agrees_with_its_transition_matrix():
    head = "levels:\n  t: {size: 250, ordered: true}"
    truth = ask(
        "q per t: clip(lag(q, default=0) + Bernoulli(0.4) - Bernoulli(0.5), 0, 2)", "E[q]", head, precision=0.01
    )
    step = np.array([[0.8, 0.2, 0], [0.3, 0.5, 0.2], [0, 0.3, 0.7]])
    assert_near(truth, np.mean([np.linalg.matrix_power(step, t)[0] @ [0, 1, 2] for t in range(1, 251)]))


def test_a_product_runs_over_a_range():
    assert ask("x[1..3]: Uniform(0, 1)", "E[prod(j*x[j] for j in 1..3)]").value == 0.75


def test_a_bare_label_may_share_a_variables_name():
    assert ask("a: Normal(0, 1); g: Categorical([0.3, 0.7], labels=[a, b])", 'P[g == "a"]').value == 0.3

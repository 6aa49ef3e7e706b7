"""What makes Sobol' points quick must keep the mean, and the error honest."""

from math import exp, pi, sqrt

import numpy as np
import pytest
from scipy.special import ndtr
from support.asking import ask, world_of

from benchmarks.trust.knobs import budgets, reseeded
from lyra_dsl.oracle.numeric.replicates import tail_shape

COINS = "x: Normal(0, 1); t: 0; a: Bernoulli(Phi(x + t)); b: Bernoulli(Phi(x)); c: Bernoulli(0.2 + 0.5*a)"
CHAIN = "z[1..12]: MVNormal(0, ar1(0.5, 12))"


def sampled(equations, question, **options):
    with budgets(0.002):
        return ask(equations, question, method="monte_carlo", **options)


def assert_near(truth, answer):
    assert abs(truth - answer) < 4 * truth.error < 0.02 * max(answer, 1)


@pytest.mark.parametrize(
    ("question", "answer", "dimensions"),
    [
        ("E[a(t=1) - a]", ndtr(1 / sqrt(2)) - 0.5, 1),
        ("E[a*b]", 1 / 3, 1),
        ("P[a or b]", 2 / 3, 1),
        ("E[x*(1 - a)]", -1 / (2 * sqrt(pi)), 1),
        ("E[a | b == 1]", 2 / 3, 1),
        # A coin stays where it meets itself, its twin or a curve.
        ("E[a*a(t=1)]", 0.5, 2),
        ("E[(a + x)*a]", 0.5 + 1 / (2 * sqrt(pi)), 2),
        ("E[exp(a) + a]", (1 + exp(1)) / 2 + 0.5, 2),
        ("E[a*c]", 0.35, 2),
        ("E[c | a == 1]", 0.7, 2),
    ],
)
def test_rao_blackwellisation_keeps_the_mean(question, answer, dimensions):
    truth = sampled(COINS, question)
    assert_near(truth, answer)
    assert f"in {dimensions} dimension" in truth.steps[-1]


@pytest.mark.parametrize(
    ("equations", "question", "answer"),
    [
        (CHAIN, "E[sum(sin(z[k])*sin(z[k + 1]) for k in 1..11)]", 11 * (exp(-0.5) - exp(-1.5)) / 2),
        (f"{CHAIN}; u: Uniform(0, 1)", "E[cos(z[11] - z[12] + u)]", exp(-0.5) * np.sin(1)),
        (f"{CHAIN}; s: z[3]^2 + z[4]^2 + z[12]", "E[(s + 1)^2 - abs(s - 2)^2]", 9),
        (
            "u[1..30]: Uniform(0, 1)",
            "E[exp(sum(u[k]/k for k in 1..30))]",
            np.prod(np.expm1(1 / np.r_[1:31]) * np.r_[1:31]),
        ),
    ],
)
def test_regrouped_sums_keep_their_values(equations, question, answer):
    assert_near(sampled(equations, question), answer)


def test_decimals_that_twins_share_still_tie():
    equations = "a: Bernoulli(0.5); b: Bernoulli(0.5); c: Bernoulli(0.5); d: Poisson(1); s: 0.1*a + 0.2*b - 0.3*c"
    assert_near(sampled(equations, "E[(s + d == 0) + exp(s)*(d > 99)]"), exp(-1) / 4)


def test_a_weight_may_differ_by_row():
    world = world_of(f"{CHAIN}; v: Uniform(0, 2)", "truth:\n  wave(v): E[cos(v*z[11] + z[12])]")
    v = np.array([0.1, 1.0, 1.9])
    found = world.ground_truth(method="monte_carlo", precision=1e-3).wave(v[:, None])
    assert found == pytest.approx(np.exp(-(v**2 + v + 1) / 2), abs=4e-3)


def test_the_draws_that_matter_get_the_best_axes():
    small = " + ".join(f"u[{k}]^2" for k in range(1, 61) if k not in (29, 47, 58))
    with budgets(1e-6):
        truth = ask("u[1..60]: Uniform(0, 1)", f"E[({small})/1e9 + u[29]*u[47]*u[58]]", method="monte_carlo")
        alone = ask("u[1..3]: Uniform(0, 1)", "E[u[1]*u[2]*u[3]]", method="monte_carlo")
    assert_near(truth, 1 / 8)
    assert truth.error < 3 * alone.error


def test_jumps_that_cancel_between_twins_cost_little():
    equations = "x: Normal(0, 1); t: 0; y: exp((x > 0.7) + t)"
    truth = sampled(equations, "E[y(t=0.001)] - E[y]", precision=1e-3)
    assert_near(truth, np.expm1(0.001) * (1 + np.expm1(1) * ndtr(-0.7)))
    assert truth.error < 1e-6


def test_jumps_at_different_places_do_not_cancel():
    for seed in range(20):
        with reseeded(seed):
            truth = sampled("x: Normal(0, 1)", "P[x > 0.7] - P[x > 0.70001]", precision=1e-3)
        assert_near(truth, ndtr(0.70001) - ndtr(0.7))


def test_the_number_of_threads_changes_nothing(monkeypatch):
    found = set()
    for threads in ("1", "3"):
        monkeypatch.setenv("LYRA_THREADS", threads)
        truth = ask(CHAIN, "E[sigmoid(sum(sin(z[k]) for k in 1..12))]", precision=1e-4)
        found.add((float(truth), truth.error))
    assert len(found) == 1


@pytest.mark.parametrize("size", [400, 401])
@pytest.mark.parametrize("skew", [-1, 0, 1])
def test_hills_estimate_reads_the_largest_distances_from_the_median_on_either_side(size, skew):
    sample = np.random.default_rng(0).standard_cauchy(size)
    sample = skew * np.abs(sample) if skew else sample
    threshold, *largest = np.sort(np.abs(sample - np.median(sample)))[-31:]
    assert tail_shape(sample, most=30) == pytest.approx(np.log(largest / threshold).mean())

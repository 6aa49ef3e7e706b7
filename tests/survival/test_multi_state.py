"""Competing risks, multi-state and cure models, held to their textbook integrals by fixed Gauss rules."""

import numpy as np
import pytest
from scipy import optimize, special

import lyra_dsl

SCORES, MASSES = np.polynomial.hermite_e.hermegauss(80)
MASSES = MASSES / MASSES.sum()
NODES, WEIGHTS = np.polynomial.legendre.leggauss(90)


def area(function, low, high):
    """Over a new last axis. The map is flat at both ends, which hides any branch point there."""
    share = (NODES + 1) / 2
    low, high = np.asarray(low, float)[..., None], np.asarray(high, float)[..., None]
    slope = share**4 * (1 - share) ** 4 / special.beta(5, 5)
    return (function(low + (high - low) * special.betainc(5, 5, share)) * (high - low) * slope) @ WEIGHTS / 2


def median(survival):
    return optimize.brentq(lambda t: survival(t) - 0.5, 0.01, 30, xtol=1e-13)


def assert_truths(equations, expected):
    truths = lyra_dsl.loads(f"outcomes:\n{equations}").ground_truth()
    for question, value in expected.items():
        truth = truths.eval(question)
        assert truth.method != "monte_carlo" and truth.check.verdict == "agrees", question
        assert truth.value == pytest.approx(value, rel=1e-9), question


@pytest.mark.slow
def test_illness_and_death_with_a_covariate():
    equations = """
      x: Normal(0, 1)
      ill: Hazard(0.13*t^0.3*exp(0.4*x) for t in 0..inf)
      direct: Hazard(0.03*exp(0.1*t + 0.3*x) for t in 0..inf)
      after: Hazard(exp(0.2*x)*(0.05 + 0.4*exp(-(t - ill))) for t in ill..inf)
      death: direct if direct < ill else after
    """
    x = SCORES[:, None, None]

    def well(t):
        return np.exp(-0.1 * t**1.3 * np.exp(0.4 * x) - 0.3 * np.expm1(0.1 * t) * np.exp(0.3 * x))

    def ill(times):
        def onset(u):
            gap = times[:, None] - u
            return 0.13 * u**0.3 * well(u) * np.exp(0.4 * x - np.exp(0.2 * x) * (0.05 * gap - 0.4 * np.expm1(-gap)))

        return MASSES @ area(onset, 0 * times, times)

    def survival(times):
        times = np.atleast_1d(times)
        return (MASSES @ well(times)[:, 0] + ill(times)).squeeze()

    expected = {
        "P[ill < 5 and death > 5]": ill(np.array([5.0]))[0],
        "E[min(death, 10)]": area(survival, 0, 10),
        "Quantile[death, 0.5]": median(survival),
    }
    assert_truths(equations, expected)


@pytest.mark.slow
def test_three_competing_risks():
    equations = """
      x: Normal(0, 1)
      a: Hazard(0.2*t/(1 + t)*exp(0.3*x) for t in 0..inf)
      b: Hazard(0.05*(1 + t)*exp(0.2*x) for t in 0..inf)
      c: Weibull(2, 8)
      first: min(a, b, c)
      cause: 1 if a == first else 2 if b == first else 3
    """
    x = SCORES[:, None]

    def survival(t):
        return np.exp(
            -0.2 * (t - np.log1p(t)) * np.exp(0.3 * x) - 0.05 * (t + t * t / 2) * np.exp(0.2 * x) - t * t / 64
        )

    def second(t):
        return 0.05 * (1 + t) * np.exp(0.2 * x) * survival(t)

    expected = {
        "P[first <= 3 and cause == 2]": MASSES @ area(second, 0, 3),
        "P[cause == 3]": MASSES @ area(lambda t: t / 32 * survival(t), 0, 50),
        "E[(3 - min(first, 3))*(cause == 2)]": MASSES @ area(lambda t: (3 - t) * second(t), 0, 3),
        "E[first]": MASSES @ area(survival, 0, 50),
    }
    assert_truths(equations, expected)


@pytest.mark.slow
def test_censored_competing_risks_with_two_covariates():
    equations = """
      x: Normal(0, 1)
      w: Normal(0, 1)
      a: Hazard(0.3*sqrt(t)*exp(0.3*x + 0.5*w) for t in 0..inf)
      b: Hazard(0.05*exp(0.1*t + 0.2*x - 0.4*w) for t in 0..inf)
      C: Uniform(1, 5)
      status: 0 if C < min(a, b) else 1 if a < b else 2
    """
    x, w = SCORES[:, None, None], SCORES[:, None]
    risk, other = np.exp(0.3 * x + 0.5 * w), np.exp(0.2 * x - 0.4 * w)

    def density(t):
        return MASSES @ (MASSES @ (0.3 * t**0.5 * risk * np.exp(-0.2 * t**1.5 * risk - np.expm1(t / 10) * other / 2)))

    expected = {
        "P[a < b and a <= 3]": area(density, 0, 3),
        "P[status == 1]": area(density, 0, 1) + area(lambda t: density(t) * (5 - t) / 4, 1, 5),
    }
    assert_truths(equations, expected)


@pytest.mark.slow
def test_restricted_means_over_two_covariates_with_a_root_a_jump_and_a_condition():
    equations = """
      x: Normal(0, 1)
      w: Uniform(0, 2)
      T: Hazard(0.3*sqrt(t)/(1 + t)*(0.5 if t > 1 else 1)*exp(0.3*x)*w for t in 0..inf)
      C: Uniform(2, 5)
    """

    def survival(t, least_w):
        early, late = (0.6 * (np.sqrt(s) - np.arctan(np.sqrt(s))) for s in (np.minimum(t, 1), t))
        rate = np.exp(0.3 * SCORES[:, None]) * (early + late) / 2
        return MASSES @ (np.exp(-rate * least_w) * special.exprel(-rate * (2 - least_w)))

    def until_two(least_w):
        return sum(area(lambda t: survival(t, least_w), low, low + 1) for low in (0, 1))

    expected = {
        "E[min(T, C)]": until_two(0) + area(lambda t: survival(t, 0) * (5 - t) / 3, 2, 5),
        "E[min(T, 2) | w > 0.5]": until_two(0.5),
    }
    assert_truths(equations, expected)


def test_causes_tie_where_neither_ever_comes():
    equations = """
      a: Hazard(exp(-t) for t in 0..inf)
      b: Hazard(2*exp(-t) for t in 0..inf)
    """
    never = np.exp(-3)
    expected = {
        "P[a < b]": (1 - never) / 3,
        "P[b < a]": 2 * (1 - never) / 3,
        "P[a == b]": never,
        "P[a == min(a, b)]": (1 - never) / 3 + never,
        "E[exp(-min(a, b))]": (2 + never) / 3,
    }
    assert_truths(equations, expected)


def test_a_fine_and_gray_model():
    equations = """
      x: Normal(0, 1)
      T1: CumHazard(-exp(0.5*x)*log(1 - 0.3*(1 - exp(-t))) for t in 0..inf)
      T: T1 if T1 < inf else Exponential(rate=exp(-0.5*x))
    """
    risk = np.exp(0.5 * SCORES)
    spared = 0.7**risk

    def incidence(t):
        return MASSES @ (1 - (1 + 0.3 * np.expm1(-t)) ** risk[:, None])

    mean = area(lambda t: MASSES @ (1 - spared) - incidence(t), 0, 40) + MASSES @ (spared * risk)
    assert_truths(equations, {"P[T <= 2 and T1 < inf]": incidence(np.array([2]))[0], "E[T]": mean})


@pytest.mark.slow
def test_a_mixture_of_weibulls_whose_hazard_ends_as_zero_over_zero():
    density = "0.75*sqrt(t)*exp(-t^1.5) + 0.025*exp(-0.1*sqrt(t))/sqrt(t)"
    equations = f"  T: Hazard(({density})/(0.5*exp(-t^1.5) + 0.5*exp(-0.1*sqrt(t))) for t in 0..inf)"
    assert_truths(equations, {"E[T]": special.gamma(1 + 1 / 1.5) / 2 + 100, "P[T < inf]": 1})


def test_the_restricted_mean_of_a_joint_model_whose_slope_may_be_zero():
    equations = "  b: Normal(0, 1)\n  slope: Normal(0.3, 0.2)\n  T: Hazard(0.1*exp(0.5*(b + slope*t)) for t in 0..inf)"
    level, rate = np.exp(0.5 * SCORES)[:, None, None], (0.15 + 0.1 * SCORES)[:, None]
    mean = MASSES @ area(lambda t: np.exp(-0.1 * level * np.expm1(rate * t) / rate), 0, 6) @ MASSES
    assert_truths(equations, {"E[min(T, 6)]": mean})


def test_a_narrow_kernel_in_a_covariate_is_not_lost_in_the_integral_over_time():
    equations = "  x: Normal(0, 1)\n  u: Uniform(0, 1)\n  T: Hazard(t/(1 + t)*exp(0.3*x + u) for t in 0..inf)"
    width, risk = 1e-5, np.exp(0.3 * 0.55 + (NODES[:, None] + 1) / 2)
    mean = WEIGHTS / 2 @ area(lambda t: np.exp(-(t - np.log1p(t)) * risk), 0, 3)
    mass = width * np.exp(-(0.55**2) / 2) / np.sqrt(2)
    assert_truths(equations, {f"E[min(T, 3)*exp(-((x - 0.55)/{width:f})^2)]": mass * mean})


def test_censoring_at_whole_years():
    equations = "  z: Gamma(4, rate=4)\n  T: Hazard(z*t/(1 + t) for t in 0..inf)\n  C: 1 + Binomial(3, 0.5)"

    def survival(t):
        return (1 + (t - np.log1p(t)) / 4) ** -4

    ends = np.arange(1.0, 5)
    caps = np.minimum(ends, 2.6)
    mean = np.array([1, 3, 3, 1]) / 8 @ (area(survival, 0 * caps, caps) - caps * survival(ends))
    assert_truths(equations, {"E[(2.6 - max(2.6 - min(T, 9), 0))*(min(T, C) == T)]": mean})


def test_time_to_a_first_event_by_its_variance_its_cause_and_under_random_censoring():
    equations = """\
  z: Gamma(4, rate=4)
  T: Hazard(z*t/(1 + t) for t in 0..inf)
  D: Hazard(z*0.3*t for t in 0..inf)
  U: Uniform(1, 4)
  C: 1 + Binomial(1, 0.5)"""

    def survival(t, power=4):
        return (1 + (t - np.log1p(t) + 0.15 * t**2) / 4) ** -power

    to_one, to_two = area(survival, 0, 1), area(survival, 0, 2)
    expected = {
        "Var[min(T, D, 2)]": area(lambda t: 2 * t * survival(t), 0, 2) - to_two**2,
        "E[min(T, D, C)]": (to_one + to_two) / 2,
        "E[min(T, D, U)]": to_one + area(lambda t: survival(t) * (4 - t) / 3, 1, 4),
        "E[(2 - min(T, D, 2))*(T < D)]": area(lambda t: (2 - t) * t / (1 + t) * survival(t, 5), 0, 2),
    }
    assert_truths(equations, expected)

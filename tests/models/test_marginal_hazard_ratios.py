"""Cox limits under random censoring, against the equations of Struthers and Kalbfleisch, and of Lin and Wei."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import lyra_dsl

X = np.arange(-9, 9.01, 0.1)[:, None]
MASS = 0.1 * stats.norm.pdf(X[:, 0])
ARM = np.array([0, 1])


def two_arm_cox(survival, hazard, followed, edges):
    """The limit and the asymptotic variance in a trial with equal arms. The functions give a matrix by `X` and arm."""

    def rates(t, beta):
        weighted = survival(t) * followed(t) * np.ones((len(X), 2)) / 2
        at_risk, events = MASS @ weighted, MASS @ (weighted * hazard(t))
        risk = at_risk * np.exp(beta * ARM)
        return at_risk, events, ARM - risk[1] / risk.sum(), np.exp(beta * ARM) * events.sum() / risk.sum()

    def score(beta):
        def at(t):
            _, events, centred, _ = rates(t, beta)
            return events @ centred

        return integrate.quad(at, edges[0], edges[-1], points=edges[1:-1], epsabs=1e-13, epsrel=1e-12)[0]

    def growth(t, state, beta):
        """Of each arm's compensator, of the mean square of the score residual, and of the information."""
        at_risk, events, centred, fitted = rates(t, beta)
        squares = events @ (centred**2 - 2 * centred * state[:2]) + 2 * at_risk @ (state[:2] * centred * fitted)
        return [*(centred * fitted), squares, at_risk @ (fitted * centred**2)]

    beta, state = optimize.brentq(score, -2, 2, xtol=1e-13), np.zeros(4)
    for low, high in pairwise(edges):
        span = low + 1e-13, high - 1e-13
        state = integrate.solve_ivp(growth, span, state, "DOP853", args=[beta], rtol=1e-12, atol=1e-14).y[:, -1]
    return beta, state[2] / state[3] ** 2


def cox_truths(time, censoring, model="Surv(time, event) ~ treat", treat="Bernoulli(0.5)"):
    truths = lyra_dsl.loads(f"""
covariates: {{x: 'Normal(0, 1)'}}
assignment: {{treat: '{treat}'}}
latent: {{T: '{time}', C: '{censoring}'}}
outcomes: {{time: 'min(T, C)', event: T <= C}}
models: {{p: logistic(treat ~ x), m: 'cox({model})'}}
""").ground_truth()
    return [truths.eval(f"{name}[coef(m, treat)]") for name in ("Limit", "AVar")]


RISK, LATE, CURED = np.exp(X + ARM), 1 - ARM / 2, special.expit(X - 1 + ARM)
DESIGNS = {
    "staggered entry": (
        ("Weibull(1.5, (0.1*exp(x + treat))^(-1/1.5))", "10 - Uniform(0, 2)"),
        lambda t: np.exp(-0.1 * RISK * t**1.5),
        lambda t: 0.15 * RISK * t**0.5,
        lambda t: min(1, (10 - t) / 2),
        [0, 8, 10],
    ),
    "a delayed effect, dropout and a last day": (
        ("Hazard(0.3*exp(x)*(0.5 if treat and t > 1 else 1) for t in 0..inf)", "min(Exponential(rate=0.2), 4)"),
        lambda t: np.exp(-0.3 * np.exp(X) * (min(t, 1) + LATE * max(t - 1, 0))),
        lambda t: 0.3 * np.exp(X) * (LATE if t > 1 else 1),
        lambda t: np.exp(-0.2 * t),
        [0, 1, 4],
    ),
    "informative censoring": (
        ("LogNormal(0.5*x + 0.4*treat, 0.8)", "min(Weibull(2, 3*exp(0.3*x - 0.2*treat)), 3 + 2*treat)"),
        lambda t: special.ndtr((0.5 * X + 0.4 * ARM - np.log(t)) / 0.8),
        lambda t: 1 / (0.8 * t) / (np.sqrt(np.pi / 2) * special.erfcx((np.log(t) - 0.5 * X - 0.4 * ARM) / 1.28**0.5)),
        lambda t: np.exp(-((t / 3 / np.exp(0.3 * X - 0.2 * ARM)) ** 2)) * (t < 3 + 2 * ARM),
        [0, 3, 5],
    ),
    "a cured share": (
        ("inf if Bernoulli(sigmoid(x - 1 + treat)) else Exponential(rate=0.5)", "Uniform(0, 6)"),
        lambda t: CURED + (1 - CURED) * np.exp(-t / 2),
        lambda t: 0.5 / (1 + CURED / (1 - CURED) * np.exp(t / 2)),
        lambda t: 1 - t / 6,
        [0, 6],
    ),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_random_censoring_leaves_nine_digits(design):
    times, *reference = DESIGNS[design]
    for truth, wanted in zip(cox_truths(*times), two_arm_cox(*reference), strict=True):
        assert truth == pytest.approx(wanted, rel=2e-9)
        assert truth.error < 1e-8 * abs(wanted)


def test_weighting_gives_the_hazard_ratio_of_a_trial():
    times, *reference = DESIGNS["staggered entry"]
    model = "Surv(time, event) ~ treat, weights=1/(predict(p) if treat else 1 - predict(p))"
    limit, _ = cox_truths(*times, model, "Bernoulli(sigmoid(0.7*x))")
    assert limit == pytest.approx(two_arm_cox(*reference)[0], rel=2e-9)


@pytest.mark.parametrize("response", ["min(T, other, C), min(T, other, C) == T", "T if T < C else C, T < C"])
def test_a_cause_specific_hazard_is_recovered_however_it_is_written(response):
    truths = lyra_dsl.loads(f"""
covariates: {{x: 'Normal(0, 1)'}}
latent: {{T: Exponential(rate=exp(x/2)), other: 'Weibull(2, exp(x))', C: 'Uniform(0, 3)'}}
models: {{m: 'cox(Surv({response}) ~ x)'}}
""").ground_truth()
    assert truths.eval("Limit[coef(m, x)]") == pytest.approx(0.5, rel=1e-9)


def test_an_adjusted_model_recovers_the_conditional_hazard_ratio():
    limit, _ = cox_truths(*DESIGNS["staggered entry"][0], "Surv(time/12, event) ~ treat + x, where=time > 1")
    assert limit == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize("terms", ["treat", "treat + x[1] + x[3]"])
def test_a_sampled_variance_allows_for_the_bias_of_small_risk_sets(terms):
    """No term matters and half of the times are events, so the information is 1/2 of the treatment's variance."""
    world = lyra_dsl.loads(f"""
covariates:
  x[1..4]: Normal(0, 1)
  treat: Bernoulli(0.5)
latent:
  T: Exponential(rate=1)
  C: Exponential(rate=exp(x[2]))
outcomes:
  time: min(T, C)
  event: T < C
models:
  fit: cox(Surv(time, event) ~ {terms})
truth:
  variance: AVar[coef(fit, treat)]
""")
    variance = world.ground_truth(method="monte_carlo", precision=0.05)["variance"]
    assert abs(variance.value - 8) < 2 * variance.error < 0.1

from math import exp, log, pi, sin, sqrt

import numpy as np
import pytest
from scipy.special import digamma, expit
from scipy.stats import binom, gamma, norm, poisson, t
from support.asking import ask, normal_mean

Z = "z: Normal(0, 1)"
ZW = "z: Normal(0, 1); w: Normal(0, 1)"
COUNTS = np.arange(400)


def _logistic_of_binomial():

    return sum(binom.pmf(k, 12, 0.3) * normal_mean(lambda z, k=k: expit(0.2 * k + z)) for k in range(13))


INTEGRALS = [
    # Needles
    (Z, "E[exp(-((z - 0.77)/1e-4)^2)]", lambda: exp(-(0.77**2) / (2 + 1e-8)) / sqrt(1 + 2e8)),
    (
        Z,
        "E[1 + sigmoid(z) + 1e4*exp(-((z - 0.77)/1e-4)^2)]",
        lambda: 1.5 + 1e4 * exp(-(0.77**2) / (2 + 1e-8)) / sqrt(1 + 2e8),
    ),
    (Z, "E[sigmoid(1e9*(z - 0.3)) - sigmoid(1e9*(z - 0.301))]", lambda: norm.cdf(0.301) - norm.cdf(0.3)),
    (Z, "P[z^2 - 2*z + 1 < 1e-6]", lambda: norm.cdf(1.001) - norm.cdf(0.999)),
    (Z, "P[sin(20*z) > 0.9999]", lambda: np.arccos(0.9999) / pi),
    (
        f"{Z}; u: Uniform(-1, 1)",
        "E[sigmoid(1e9*(z - 0.3) + u) - sigmoid(1e9*(z - 0.301) + u)]",
        lambda: norm.cdf(0.301) - norm.cdf(0.3),
    ),
    # Far tails and rare conditions
    (Z, "E[sigmoid(z - 60)]", lambda: exp(-59.5)),
    (Z, "E[sigmoid(12*z - 300)]", lambda: exp(-228)),
    (
        Z,
        "E[sqrt(z) | z > 10]",
        lambda: normal_mean(lambda z: sqrt(z + 10) * exp(-10 * z - 50) if z > 0 else 0, 1) / norm.sf(10),
    ),
    # Heavy tails
    ("x: StudentT(1)", "E[1/(1 + x^2)]", lambda: 0.5),
    ("x: StudentT(1)", "E[sqrt(abs(x))]", lambda: sqrt(2)),
    ("x: StudentT(1.5)", "E[abs(x)]", lambda: 2 * 3 * t.pdf(0, 1.5)),
    ("x: Pareto(1.2, 1)", "E[sqrt(x^2)]", lambda: 6),
    # Singular points that can be integrated
    (Z, "E[log(abs(z))]", lambda: -(np.euler_gamma + log(2)) / 2),
    ("x: Gamma(0.3, scale=1)", "E[log(x)]", lambda: digamma(0.3)),
    ("x: Beta(3.3, 30)", "E[log(x)]", lambda: digamma(3.3) - digamma(33.3)),
    (Z, "E[(exp(z) - 1)/z]", lambda: normal_mean(lambda z: np.expm1(z) / z)),
    ("x: Normal(10, 1)", "E[1/x]", lambda: normal_mean(lambda z: 1 / (10 + z) if z > -8.5 else 0, -8.5)),
    ("x: Normal(10, 1)", "E[log(x)]", lambda: normal_mean(lambda z: log(10 + z) if z > -9 else 0, -9)),
    (Z, "E[log(z) if z > 0 else 0]", lambda: -(np.euler_gamma + log(2)) / 4),
    # Steps
    (Z, "E[floor(3*z)^2]", lambda: sum(k * k * (norm.cdf((k + 1) / 3) - norm.cdf(k / 3)) for k in range(-40, 40))),
    ("g: Gamma(1, scale=12)", "E[max(1, round(g))]", lambda: 1 + sum(exp(-(k + 0.5) / 12) for k in range(1, 900))),
    ("u: Uniform(0, 1)", "E[(7.5*u) % 2]", lambda: (3 * 2 + 1.125) / 7.5),
    ("k: Poisson(3)", "E[1/(1 + k)]", lambda: (1 - exp(-3)) / 3),
    ("k: Poisson(200)", "E[sqrt(k)]", lambda: np.sqrt(COUNTS) @ poisson.pmf(COUNTS, 200)),
    (f"{Z}; k: Poisson(exp(z/2))", "E[1/(1 + k)]", lambda: normal_mean(lambda z: -np.expm1(-exp(z / 2)) / exp(z / 2))),
    (f"{Z}; b[1..12]: Bernoulli(0.3)", "E[sigmoid(0.2*sum(b) + z)]", _logistic_of_binomial),
    (
        "d: Bernoulli(0.5); k: Poisson(2 + d)",
        "P[k(d=1) > k(d=0)]",
        lambda: (
            1
            - np.clip(
                np.minimum(poisson.cdf(COUNTS, 2), poisson.cdf(COUNTS, 3)) - poisson.cdf(COUNTS - 1, 2), 0, 1
            ).sum()
        ),
    ),
    # Several dimensions
    (ZW, "P[z^2 + w^2 < 2]", lambda: 1 - exp(-1)),
    (ZW, "E[sqrt(z^2 + w^2)]", lambda: sqrt(pi / 2)),
    (ZW, "E[cos(z*w)]", lambda: 1 / sqrt(2)),
    (
        "x[1..3]: Normal(0, 1)",
        "E[1/(1 + exp(x[1]*x[2]*x[3]/10)) + exp(-(x[1]^2 + x[2]^2 + x[3]^2))]",
        lambda: 0.5 + 3**-1.5,
    ),
    ("x[1..2]: MVNormal(0, [[1, 0.5], [0.5, 1]])", "P[x[1] > 0 and x[2] > 0]", lambda: 1 / 3),
    (
        "x[1..60]: MVNormal(0, equicorrelated(0.5, 60))",
        "E[sin(1 + mean(x))]",
        lambda: sin(1) * exp(-(0.5 + 0.5 / 60) / 2),
    ),
    # Scales
    ("x: Normal(1e9, 1e-3)", "E[sigmoid(1000*(x - 1e9) + 1)]", lambda: normal_mean(lambda z: expit(z + 1))),
    ("x: Normal(0, 1e12)", "E[sigmoid(x - 1e12)]", lambda: norm.sf(1)),
    # Quantiles and nested means
    ("x: Gamma(2, scale=5)", "Quantile[x, 0.999]", lambda: gamma.ppf(0.999, 2, scale=5)),
    ("k: Poisson(3)", "Quantile[k, 0.5]", lambda: 3),
    ("k: Bernoulli(0.5)", "Quantile[k + 1, 0.5]", lambda: 1),
    (Z, "Quantile[z, 0.5 | z > 0]", lambda: norm.ppf(0.75)),
    (Z, "E[z | z > Quantile[z, 0.95]]", lambda: norm.pdf(norm.ppf(0.95)) / 0.05),
    (Z, "Var[sigmoid(z)]", lambda: normal_mean(lambda z: (expit(z) - 0.5) ** 2)),
]


@pytest.mark.parametrize(("equations", "question", "expected"), INTEGRALS, ids=[row[1] for row in INTEGRALS])
def test_integral_is_right_and_within_its_bound(equations, question, expected):
    truth, value = ask(equations, question), expected()
    assert truth.method in ("exact", "quadrature")
    assert truth.value == pytest.approx(value, rel=1e-9, abs=0)
    assert abs(truth.value - value) <= truth.error + 1e-11 * abs(value)

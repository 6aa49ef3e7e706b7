"""What is done once for a long vector gives the values that its components have one by one."""

from fractions import Fraction

import numpy as np
import pytest
from support.lowering import nodes

from lyra_dsl import WorldError, loads
from lyra_dsl.lowering.variables import params


@pytest.mark.parametrize(
    ("side", "is_repeated"),
    [
        ("Normal(0, 1)", True),
        ("Normal(-1, sqrt(h/7)) - Uniform(h, 3)", True),
        ("Bernoulli(0.3)*Laplace(0, spread^2)", True),
        ("Gamma(h, rate=3) + Beta(2, h) + Poisson(4) + Binomial(9, h)", True),
        ("Truncated(Normal(0, 1), h, inf)", True),
        ("jitter(2) + sum([Normal(0, 1) for k in 1..3])", True),
        ("exp(Normal(0, 1))", False),
        ("Normal(j, 1)", False),
        ("Normal([k for k in 1..5], 1)", False),
        ("MVNormal(0, ar1(h, 5))", False),
        ("Poisson(Uniform(1, 9))", False),
    ],
)
def test_a_long_drawn_param_has_the_bits_of_a_short_one(side, is_repeated, monkeypatch):
    text = (
        f"params:\n  h: 0.4\n  spread: Uniform(1, 2)\n  b[j in 1..5]: {side}\n"
        "functions:\n  jitter(v): v*Normal(0, 1)\noutcomes:\n  y: b[2]"
    )
    short = loads(text)
    monkeypatch.setattr(params, "MOST_ONE_BY_ONE", 1)
    long = loads(text)
    assert long.compiled.model.params["b"].is_repeated == is_repeated
    for changes in ({}, {"h": 0.7, "seed": 2**70}):
        assert repr(long.with_params(**changes).params) == repr(short.with_params(**changes).params)


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("Normal(b[3], 1)", "cycle"),
        ("Normal(0, below)", "`sd` of `Normal`"),
        ("Normal(total, 1)", "cycle"),
        ("Normal(0, 1e308)", "must be finite, but is -?inf"),
    ],
)
def test_a_mistake_in_a_long_drawn_param_is_reported(side, message):
    with pytest.raises(WorldError, match=message):
        loads(f"params:\n  below: Uniform(-2, -1)\n  total: sum(b)\n  b[1..901]: {side}\noutcomes:\n  y: b[1]")


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("floor((j - 1)/m)", lambda j, m: (j - 1) // m),
        ("j*0.1*30 % m", lambda j, m: 3 * j % m),  # exactly, though 0.1*30 is not 3 in floats
        ("min(j, 2*m) - (j > m)", lambda j, m: min(j, 2 * m) - (j > m)),
        ("floor(m/j)", lambda j, m: m // j),
    ],
)
def test_an_index_that_is_a_formula(index, expected):
    world = loads(f"params:\n  m: 7\n  g[k in 0..30]: k\noutcomes:\n  x[j in 1..120]: g[{index}]")
    for m in (7, 11):
        assert world.with_params(m=m).sample(1, 0).iloc[0].tolist() == [expected(j, m) for j in range(1, 121)]


@pytest.mark.parametrize(
    ("index", "message"), [("j + 1", "the index 121 is out of range"), ("j/2 + 1", "whole number")]
)
def test_a_formula_that_gives_no_index_is_refused(index, message):
    with pytest.raises(WorldError, match=message):
        loads(f"latent:\n  g[1..120]: Normal(0, 1)\noutcomes:\n  x[j in 1..120]: g[{index}]")


SPARSE = """
params:
  b[j in 1..200]: j if j % 90 == 0 else 0
levels: {site: 3, person: {within: site, size: 2}}
covariates:
  u[1..200] per site: Bernoulli(0.5)
  v per person: Normal(0, 1)
  x[1..200] per person: Normal(1, 1)
outcomes:
  y: dot(b, x)
  z: dot([u[j] if j < 200 else v for j in 1..200], b)
truth:
  mean: E[y]
"""


def test_sparse_coefficients_leave_out_variables_but_not_their_rows():
    world = loads(SPARSE)
    rows, variables = world.sample(seed=0), world.compiled.model.variables
    np.testing.assert_array_equal(rows.y, 90 * rows.x90 + 180 * rows.x180)
    assert world.ground_truth().mean == 270
    assert len(nodes(variables["y"].nodes[0], "draw")) < 100
    assert variables["z"].nodes[0].levels == variables["v"].nodes[0].levels


@pytest.mark.parametrize("rho", ["0.3", "rho", "-1/8", "0", "1", "drawn"])
def test_the_far_weights_of_an_equicorrelated_vector(rho, monkeypatch):
    text = (
        "params:\n  rho: 0.37\n  drawn: Uniform(0, 1)\n"
        f"covariates:\n  x[1..9]: MVNormal(0, equicorrelated({rho}, 9))\n"
        "truth:\n  spread: Var[x[7] + x[8]]\n  both: P[x[6] > 0 and x[8] > 0]"
    )
    written_out = loads(text).sample(5, 0).to_numpy().tobytes()
    monkeypatch.setattr("lyra_dsl.library.multivariate._MOST_WRITTEN_OUT", 2)
    world = loads(text)
    assert world.sample(5, 0).to_numpy().tobytes() == written_out
    value, truths = world.params[rho] if rho in world.params else float(Fraction(rho)), world.ground_truth()
    assert truths.spread == pytest.approx(2 + 2 * value, rel=1e-12)
    assert truths.both == pytest.approx(1 / 4 + np.arcsin(value) / (2 * np.pi), rel=1e-7)  # Sheppard's formula

"""Where the generated code takes a faster way, it gives what the plain formula gives."""

import numpy as np
import pytest
from scipy import special
from support.lowering import sampled

import lyra_dsl

WORLD = """
covariates:
  x: Normal(0, 30)
  a: Bernoulli(0.5)
  b: Bernoulli(0.5)
outcomes:
  y: {}
"""


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize(
    ("expression", "formula"),
    [
        ("sin(x)", lambda x, a, b: np.sin(x)),
        ("cos(x)", lambda x, a, b: np.cos(x)),
        ("0.5^(x/30) + 2^(x/30)", lambda x, a, b: 0.5 ** (x / 30) + 2 ** (x / 30)),
        ("Phi(0.3 - a/2)", lambda x, a, b: special.ndtr(0.3 - a / 2)),
        ("Phi(a - b)", lambda x, a, b: special.ndtr(a - b)),
        ("Phi(a + x)", lambda x, a, b: special.ndtr(a + x)),
        ("cos(Phi(2 if a else -1))", lambda x, a, b: np.cos(special.ndtr(3 * a - 1))),
        ("min(x, 3) + max(-2, x) + clip(x, a, 4)", lambda x, a, b: np.fmin(x, 3) + np.fmax(x, -2) + np.clip(x, a, 4)),
        ("(a == 0) + 2*(a == 1) + 4*(b != 0) + 8*(b != 1)", lambda x, a, b: 9 + a - 4 * b),
        ("sin(1/a) if a else x", lambda x, a, b: np.where(a, np.sin(1), x)),
    ],
)
def test_a_shortcut_agrees_with_the_formula(expression, formula, n):
    data = sampled(WORLD.format(expression), n)
    np.testing.assert_allclose(data.y, formula(data.x, data.a, data.b), rtol=1e-14, atol=1e-15)


def test_waves_of_whole_numbers_keep_every_digit():
    data = sampled(WORLD.format("cos(a + b)"))
    np.testing.assert_array_equal(data.y, np.cos(data.a + data.b))


def test_every_block_looks_up_among_all_rows():
    world = """
    levels:
      user: n
    covariates:
      x per user: Normal(0, 1)
      friend per user: Choice(user)
    outcomes:
      y: x[friend]
    """
    data = sampled(world, 70_000)
    np.testing.assert_array_equal(data.y, data.x.to_numpy()[data.friend])


SWITCHED_OFF = """
params: {off: 0}
levels:
  unit: n
  period: {size: 4, ordered: true}
covariates:
  x per unit: Normal(0, 1)
outcomes:
  y per unit, period: %s
"""


@pytest.mark.parametrize(
    "expression",
    [
        "x + off*Normal(0, 1)",
        "off*x*period - x",
        "exp(off*x)",
        "x + off*lag(y, default=1)",
        "mean(off*x, by=all) + 1",
        "off*x",
    ],
)
def test_a_param_of_zero_gives_what_a_vanishingly_small_one_does(expression):
    zero, tiny = (lyra_dsl.loads(SWITCHED_OFF % expression, off=off).sample(50, seed=1) for off in (0, 1e-300))
    np.testing.assert_allclose(zero.y, tiny.y, rtol=0, atol=1e-290)


@pytest.mark.parametrize("expression", ["off*log(x)", "off*exp(1000*x)"])
def test_a_param_of_zero_hides_no_impossible_value(expression):
    with pytest.raises(lyra_dsl.WorldError, match="must be"):
        lyra_dsl.loads(SWITCHED_OFF % expression).sample(50, seed=1)

"""A component is left unchecked only where it can't overflow."""

import pytest

from lyra_dsl import WorldError, loads
from lyra_dsl.ir import Assert
from lyra_dsl.ir.walk import find

WORLD = """
n: 50
params: {{s: 2, rho: 0.5, "L[1..3]": "Normal(0, s)"}}
latent: {{g: "Normal(0, 1)"}}
covariates:
  x[j in 1..3]: {}
"""
BOUNDED = ["s*g + Normal(0, 1)", "L[j]*g - Uniform(0, s)", "MVNormal(0, s*s*ar1(rho, 3))", "sqrt(s)*Normal(1, s)"]


@pytest.mark.parametrize("value", BOUNDED)
def test_moderate_components_have_no_checks(value):
    assert not find(Assert, loads(WORLD.format(value)).compiled.model.variables["x"].nodes)


@pytest.mark.parametrize("value", ["s*s*g", "L[j]*L[j]*g", "s*Normal(0, s)", "s*MVNormal(s, ar1(rho, 3))"])
def test_a_sweep_to_vast_params_brings_them_back(value):
    world = loads(WORLD.format(value))
    world.sample(seed=0)
    with pytest.raises(WorldError, match="in `x`, the value must be finite"):
        world.with_params(s=1e200).sample(seed=0)


@pytest.mark.parametrize("value", ["1e19*Normal(0, 1) if j == 1 else x[j - 1]*x[j - 1]", "StudentT(0.001)", "1e308*g"])
def test_what_may_overflow_is_checked(value):
    with pytest.raises(WorldError, match="must be finite"):
        loads(WORLD.format(value).replace("j in 1..3", "j in 1..6")).sample(seed=0)


def test_a_long_sum_that_overflows_is_refused():
    with pytest.raises(WorldError, match="in `y`, the value must be finite"):
        loads("n: 3\nlatent:\n  x[1..1100]: Uniform(1e306, 2e306)\noutcomes:\n  y: sum(x)").sample(seed=0)

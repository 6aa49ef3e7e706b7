"""An outcome that doesn't vary, as in a small trial in which everyone recovers, shows no effect."""

import pytest

from lyra_dsl import loads
from lyra_dsl.harness import run_study

WORLD = """
levels: {{unit: 14, period: 8}}
covariates:
  x per unit, period: Normal(0, 1)
assignment:
  treat per unit, period: Bernoulli(0.4)
outcomes:
  y per unit, period: {}
roles: {{outcome: y, cluster: unit}}
models:
  adjusted: linear(y ~ treat + x)
  propensity: logistic(treat ~ x)
  weighted: linear(y ~ treat, weights=1/predict(propensity))
  within: linear(y ~ treat + x + factor(unit) + factor(period))
truth:
  ate: E[y(treat=1) - y(treat=0)]
"""
ESTIMATORS = ["diff_in_means", "ols", "cluster_ols", "ipw", "coef(adjusted, treat)", "coef(weighted, treat)"]


@pytest.mark.parametrize("outcome", ["x < 99", "0.1 + 0*x", "7e9 + 0*x"])
def test_no_estimator_rejects_the_null(outcome):
    study = run_study(loads(WORLD.format(outcome)), [*ESTIMATORS, "coef(within, treat)"], 40, progress=False)
    assert {(row["failures"], row["rejection"], row["coverage"]) for row in study.records()} == {(0, 0, 1)}

"""A model whose factors are absorbed gives what it does with their dummies."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from lyra_dsl import loads
from lyra_dsl.fitting import fit_samples, sample_fitter

WORLD = loads("""
levels:
  unit: 12
  period: {size: 8, ordered: true}
covariates:
  size per unit: Normal(1000, 1)
  x per unit, period: Normal(2000, 1)
  z per unit, period: Normal(0, 1)
  w per unit, period: Uniform(0.5, 3)
  site per unit, period: 3*DiscreteUniform(-3, 4)
assignment:
  treat per unit, period: Bernoulli(sigmoid(z))
outcomes:
  y per unit, period: Normal(treat + x + size + period^2, 1 + treat)
models:
  chance: logistic(treat ~ z)
""")
BOTH, SEEDS = "factor(unit) + factor(period)", range(40)


def fits(model, estimator="coef(m, treat)", seeds=SEEDS):
    node = WORLD.compiled.program.estimator(estimator, models={"m": model}).node
    absorbed = sum(len(each.factors) for each in sample_fitter(node).equations.absorbed.values())
    return fit_samples(node, WORLD.compiled.binding.values, seeds), absorbed


def test_two_way_fixed_effects_are_those_of_statsmodels():
    df = WORLD.sample(seed=3).query("z > -1")
    model = smf.wls("y ~ treat + x + C(unit) + C(period)", df, weights=df.w)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": df.unit, "use_correction": False})
    for option, fit in [("", clustered), (", se=model", model.fit())]:
        found, absorbed = fits(f"linear(y ~ treat + x + {BOTH}, weights=w, where=z > -1{option})", seeds=[3])
        assert absorbed == 2
        assert [*found.estimates, *found.variances] == pytest.approx([fit.params.treat, fit.bse.treat**2], rel=1e-7)


@pytest.mark.parametrize(
    ("model", "factors", "fails"),
    [
        ("linear(y ~ treat + x + factor(site), offset=w)", 1, "never"),
        (f"linear(y ~ treat*z + {BOTH} + factor(site), se=model)", 2, "never"),
        (f"linear(y ~ treat + predict(chance) + {BOTH}, weights=1/predict(chance))", 2, "never"),
        (f"iv(y ~ treat + x + {BOTH} | z + x + {BOTH})", 2, "never"),
        (f"iv(y ~ treat + {BOTH} | predict(chance) + {BOTH})", 2, "never"),
        (f"linear(y ~ treat + {BOTH}, weights=exp(-4*period))", 2, "never"),
        (f"linear(y ~ treat + {BOTH}, where=z > -0.5 and w > 1.7)", 2, "sometimes"),
        (f"linear(y ~ treat + {BOTH}, where=(unit < 6) == (period < 4) or z > 2.2)", 2, "sometimes"),
        ("linear(y ~ treat + factor(site), where=site > -9 or z > 1.5)", 1, "sometimes"),
        (f"linear(y ~ treat + {BOTH}, weights=1 if (unit < 6) == (period < 4) else 1e-30)", 2, "always"),
        (f"linear(y ~ treat + size + {BOTH})", 2, "always"),
        (f"linear(y ~ treat + x + I(x + 9*size + period) + {BOTH})", 2, "always"),
        (f"iv(y ~ treat + {BOTH} | size + {BOTH})", 2, "always"),
        (f"linear(y ~ treat + {BOTH}, weights=0*w)", 2, "always"),
    ],
)
def test_against_the_dummies(model, factors, fails):
    found, absorbed = fits(model)
    dense, none = fits(model, "coef(m, treat) + 1e-100*coef(m, intercept)")
    assert (absorbed, none) == (factors, 0)
    np.testing.assert_allclose([found.estimates, found.variances], [dense.estimates, dense.variances], rtol=1e-6)
    has_failed = np.isnan(found.estimates)
    assert fails == ("always" if has_failed.all() else "sometimes" if has_failed.any() else "never")
    for seed in SEEDS[::13]:
        np.testing.assert_equal([each[0] for each in fits(model, seeds=[seed])[0]], [each[seed] for each in found])


def test_a_dummy_that_is_read_stays_in_the_design():
    found, absorbed = fits(f"linear(y ~ treat + {BOTH})", 'coef(m, "factor(unit)[5]")', [3])
    expected = smf.ols("y ~ treat + C(unit) + C(period)", WORLD.sample(seed=3)).fit().params["C(unit)[T.5]"]
    assert (found.estimates[0], absorbed) == (pytest.approx(expected), 2)


def test_a_period_of_tiny_weight_keeps_its_own_effect():
    """Only the first period says anything of this coefficient, so its weight hardly matters."""
    early = "I(z*(period == 0))"
    model = f"linear(y ~ {early} + {BOTH}, weights=1e-20 if period == 0 else 1)"
    found, absorbed = fits(model, f'coef(m, "{early}")', [3])
    df = WORLD.sample(seed=3)
    first, later = df[df.period == 0], df[df.period > 0].groupby("unit").y.mean()
    slope, _ = np.polyfit(first.z, first.y - later.to_numpy(), 1)
    assert (found.estimates[0], absorbed) == (pytest.approx(slope), 2)


def test_dummies_that_are_nearly_singular_give_the_same():
    model = f"linear(y ~ treat + {BOTH}, weights=1e12 if period == 3 else 1)"
    (absorbed, _), (explicit, count) = (
        fits(model, estimator, [3]) for estimator in ("coef(m, treat)", "coef(m, treat) + 1e-100*coef(m, intercept)")
    )
    df = WORLD.sample(seed=3)
    root = np.where(df.period == 3, 1e6, 1)
    design = smf.ols("y ~ treat + C(unit) + C(period)", df).exog
    expected = np.linalg.lstsq(design * root[:, None], df.y * root)[0][-1]
    assert count == 0
    assert [*absorbed.estimates, *explicit.estimates] == pytest.approx([expected] * 2, rel=1e-5)

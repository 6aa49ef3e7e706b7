"""No built-in estimator takes the numbers of categories for amounts."""

import re

import pytest
import statsmodels.formula.api as smf

from lyra_dsl import WorldError, certify, load, loads
from lyra_dsl.harness import run_study
from lyra_dsl.harness.estimators import BUILT_IN

WORLD = """\
n: 300
params: {{effect: [0, 1, 0, 5, 2]}}
covariates:
  x: Normal(0, 1)
  region: Categorical([0.4, 0.3, 0.3])
assignment:
  arm: {arm}
outcomes:
  y: {effect} + x + 4*(region == 1) + Normal(0, 1)
{more}
truth: {{ate: 1, att: 1}}
roles: {{treatment: {treatment}, cluster: region, pre: x, unit: region, time: region, numerator: y, denominator: x,
  instrument: x}}
"""
FOUR = "Categorical([0.25, 0.25, 0.25, 0.25])"


def world(arm, effect="effect[arm]", more="", treatment="arm"):
    return loads(WORLD.format(arm=arm, effect=effect, more=more, treatment=treatment))


@pytest.mark.parametrize(
    "estimator", [name for name in BUILT_IN if name not in ("proportion", "logistic", "cox", "rmst")]
)
def test_every_estimator_refuses_four_arms(estimator):
    with pytest.raises(WorldError, match="more than two arms"):
        certify(world(FOUR), estimator, 2)


@pytest.mark.parametrize(
    ("arm", "effect"),
    [
        (FOUR, "arm"),
        ("Complete([0.5, 0.3, 0.2])", "(arm == 1)"),
        (f"1 + {FOUR}", "(arm == 2)"),
        (f"{FOUR} if x > 0 else 0", "(arm == 1)"),
        ("Categorical([0.5, 0, 0.5])", "arm"),
        ("DiscreteUniform(0, 3)", "2*(arm == 1)"),
        ("DiscreteUniform(0, 3)", "effect[arm]"),
        ("DiscreteUniform(1, 4)", "effect[arm - 1]"),
        ("Binomial(2, 0.5)", "(arm == 1) + 7*(arm == 2)"),
    ],
)
def test_other_ways_to_write_many_arms_are_refused(arm, effect):
    with pytest.raises(WorldError, match="more than two arms"):
        certify(world(arm, effect), "ols", 2)


@pytest.mark.parametrize("arm", ["Poisson(2)", "Categorical([0.5, 0.5])", f"effect[{FOUR}]", "Uniform(0, 3)"])
def test_doses_and_two_arms_are_fitted_with_a_dummy_for_each_category_of_a_covariate(arm):
    dosed = world(arm, "arm")
    expected = smf.ols("y ~ arm + x + C(region)", dosed.sample(seed=0)).fit().params["arm"]
    assert run_study(dosed, "ols", 2).replications().point[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arm", "effect"),
    [(FOUR, "effect[arm]"), ('Categorical([0.4, 0.3, 0.3], labels=["a", "b", "c"])', '(arm == "b") + 5*(arm == "c")')],
)
def test_the_hint_gives_a_contrast_that_works(arm, effect):
    with pytest.raises(WorldError) as refusal:
        certify(world(arm, effect), "ols", 2)
    equation = re.search("`(treated: .*?)`", str(refusal.value))[1]
    found = certify(world(arm, effect, f"  {equation}", "treated"), "ols", 50).iloc[0]
    assert abs(found.bias) < 3 * found.bias_se < 0.1


def test_a_rare_third_value_fails_its_replications():
    rare = world("Bernoulli(0.5) + 2*Bernoulli(0.0005)", "arm")
    failed = [seed for seed, _ in run_study(rare, "diff_in_means", 30).results[0].failures()]
    assert failed == [seed for seed in range(30) if rare.sample(seed=seed).arm.max() > 1] != []


@pytest.mark.parametrize(
    "arm", ["Categorical([0.5, 0.5])", "Complete([0.5, 0.5])", "Categorical([0.5, 0.5, 0])", "Poisson(3) % 2"]
)
def test_two_arms_may_pick_their_effects(arm):
    picking = world(arm)
    means = picking.sample(seed=0).groupby("arm").y.mean()
    assert run_study(picking, "diff_in_means", 2).replications().point[0] == pytest.approx(means[1] - means[0])


def test_a_rare_third_arm_is_never_fitted_as_a_dose():
    rare = world("Categorical([0.5, 0.4997, 0.0003])")
    failed = [seed for seed, _ in run_study(rare, "ols", 30).results[0].failures()]
    assert failed == [seed for seed in range(30) if rare.sample(seed=seed).arm.max() > 1] != []


def test_labels_give_the_same_bits_whether_or_not_a_function_needs_the_frames():
    labelled = loads("""
n: 200
covariates:
  kind: Categorical([0.3, 0.3, 0.2, 0.2], labels=["z", "a", "m", "b"])
  side: '"right" if Bernoulli(0.5) else "left"'
  known: kind if Bernoulli(0.9) else missing
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: Normal(treat + (kind == "m") + (side == "left"), 1)
roles: {covariates: [known, side], cluster: known}
truth: {ate: 1}
""")
    names = ["ols", "ipw", "cluster_ols"]
    alone, beside = (run_study(labelled, each, 5).replications() for each in (names, [*names, lambda df: 0.0]))
    assert (alone[["point", "se"]] == beside[["point", "se"]][: len(alone)]).all(axis=None)
    expected = smf.ols("y ~ treat + known + side", labelled.sample(seed=0)).fit().params["treat"]
    assert alone.point[0] == pytest.approx(expected)


@pytest.mark.parametrize("labels", ["", ", labels=[z, a, m]"])
@pytest.mark.parametrize("view", ["include: [kind]", "tables: [full]"])
def test_categories_outside_the_observed_sample_become_dummies_too(tmp_path, labels, view):
    (tmp_path / "world.yaml").write_text(f"""
n: 200
levels: {{user: n}}
latent:
  kind per user: Categorical([0.3, 0.3, 0.4]{labels})
assignment:
  treat per user: Bernoulli(0.5)
outcomes:
  y per user: Normal(treat, 1)
tables:
  full: {{rows: [user], columns: {{y: y, treat: treat, kind: kind}}}}
truth: {{ate: 1}}
""")
    study = tmp_path / "study.yaml"
    study.write_text(f"world: world.yaml\nestimators:\n  full: {{use: ols, with: {{covariates: [kind]}}, {view}}}")
    df = load(tmp_path / "world.yaml").sample(seed=0, include=["kind"])
    expected = smf.ols("y ~ treat + C(kind)", df).fit().params["treat"]
    assert run_study(study, R=2).replications().point[0] == pytest.approx(expected)


@pytest.mark.parametrize("others", [[], [lambda df: 0.0]])
@pytest.mark.parametrize("time", ["month", "known"])
def test_the_last_period_is_the_last_label_and_not_the_last_in_the_alphabet(others, time):
    panel = loads(f"""
n: 40
levels:
  unit: n
  month: {{labels: [Jan, Feb, Mar, Apr], ordered: true}}
assignment:
  treat per unit: Bernoulli(0.5)
outcomes:
  y per unit, month: Normal(treat, 1)
  known: month if y > -1 else missing
roles: {{time: {time}}}
truth: {{att: 1, ate: 1}}
""")
    df = panel.sample(seed=0)
    means = df[df[time] == "Apr"].groupby("treat").y.mean()
    found = run_study(panel, ["last_period_diff", *others], 2).replications().point[0]
    assert found == pytest.approx(means[1] - means[0])

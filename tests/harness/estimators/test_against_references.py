"""Each built-in gives the numbers of statsmodels or DoubleML."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.stats.proportion import confint_proportions_2indep
from statsmodels.stats.weightstats import CompareMeans

from lyra_dsl import WorldError
from lyra_dsl.fitting.stacks import Ragged
from lyra_dsl.harness.estimators import BUILT_IN, by_role, learned, learners, resolve
from lyra_dsl.harness.estimators.by_role import RoleFitter
from lyra_dsl.harness.estimators.estimate import t_quantiles
from lyra_dsl.harness.estimators.record import Design
from lyra_dsl.harness.setting import columns_of

Answer = namedtuple("Answer", "point low high se")


def fit(name, df, level=0.95, numbers=None, **roles):
    estimator, roles = resolve(name), {"outcome": "y", "treatment": "treat", **roles}
    design = estimator.design_from(Design(roles, numbers=numbers or {}, booleans={"flag"}))
    estimator.check("test", design, columns_of(df))
    numbers, failures = RoleFitter(estimator, design, level).fit(Ragged.of([columns_of(df)], list(df)))
    if failures:
        raise ValueError(failures[0])
    return Answer(*numbers[:, 0])


def coefficient(model, name="treat"):
    return pytest.approx([model.params[name], *model.conf_int().loc[name], model.bse[name]], rel=1e-9)


def clustered(groups):
    return {"cov_type": "cluster", "cov_kwds": {"groups": groups}, "use_t": True}


@pytest.fixture
def df():
    rng, n = np.random.default_rng(1), 900
    g = rng.choice(np.arange(3, 90, 3), n)
    a, b = rng.standard_normal((2, n))
    treat = (rng.random(n) < 1 / (1 + np.exp(0.4 - a))).astype(int)
    y = np.sin(a) + a * b + treat + np.cos(g) + (1 + treat) * rng.standard_normal(n)
    visits = 1 + rng.poisson(3, n)
    extra = {"flag": (y > 0) * 1, "visits": visits, "buys": rng.binomial(visits, 0.2 + 0.1 * treat)}
    return pd.DataFrame({"g": g, "a": a, "b": b, "kind": rng.choice(list("pqr"), n), "treat": treat, "y": y, **extra})


def test_diff_in_means_is_welch(df):
    arms = CompareMeans.from_data(df.y[df.treat == 1], df.y[df.treat == 0])
    expected = [arms.d1.mean - arms.d2.mean, *arms.tconfint_diff(usevar="unequal"), arms.std_meandiff_separatevar]
    assert fit("diff_in_means", df) == pytest.approx(expected, rel=1e-10)


def test_a_huge_mean_costs_no_digits_of_the_error(df):
    assert fit("diff_in_means", df.assign(y=df.y + 1e9)).se == pytest.approx(fit("diff_in_means", df).se, rel=1e-6)


@pytest.mark.parametrize("level", [0.5, 0.95, 1 - 1e-9])
def test_interpolated_t_quantiles_are_scipys(level):
    df = np.geomspace(1, 1e8, 300)
    assert t_quantiles(df, (1 + level) / 2) == pytest.approx(stats.t.ppf((1 + level) / 2, df), rel=1e-12)


def test_a_rare_third_value_fails_its_sample_even_where_sums_would_hide_it(df):
    fitter = RoleFitter(resolve("diff_in_means"), Design({"outcome": "y", "treatment": "treat"}), 0.95)
    odd = df.assign(treat=[0.5, 0.5, 0.5, 1.5, *df.treat[4:]])  # whose squares add up to what they do
    assert list(fitter.fit(Ragged.of([columns_of(df), columns_of(odd)], fitter.names)).failures) == [1]


def test_proportion_is_wald(df):
    (k0, n0), (k1, n1) = df.groupby("treat").flag.agg(["sum", "size"]).to_numpy()
    expected = confint_proportions_2indep(k1, n1, k0, n0, method="wald")
    assert fit("proportion", df, outcome="flag")[1:3] == pytest.approx(expected, rel=1e-10)


def test_ols_is_hc1_with_dummies_for_text(df):
    model = smf.ols("y ~ treat + a + b + kind", df).fit(cov_type="HC1", use_t=True)
    assert fit("ols", df, covariates=["a", "b", "kind"]) == coefficient(model)


def test_ols_ignores_redundant_covariates_and_their_scale(df):
    wider = df.assign(twice=2 * df.a, one=0.1, b=df.b * 1e-14)
    assert fit("ols", wider, covariates=["a", "twice", "one", "b"]) == pytest.approx(
        fit("ols", df, covariates=["a", "b"])
    )


def test_ols_refuses_a_treatment_that_the_covariates_fix(df):
    with pytest.raises(ValueError, match="linear function"):
        fit("ols", df.assign(treat=df.a - df.b), covariates=["a", "b"])


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("outcome", ["y", "y > 0"])
@pytest.mark.parametrize("treatment", ["treat > 0", "g % 2 > 0", "treat", "a", "a + 50"])
def test_cluster_ols_is_cr1_on_t(df, treatment, outcome, is_sorted):
    df = df.assign(g=np.where(df.g < 40, 0, df.g))  # more rows than a byte can count
    df = (df.sort_values("g") if is_sorted else df).eval(f"y = {outcome}").eval(f"treat = {treatment}")
    expected = smf.ols("y ~ treat", df.astype({"y": float, "treat": float})).fit(**clustered(df.g))
    assert fit("cluster_ols", df, cluster="g") == coefficient(expected)


def test_cluster_ols_loses_nothing_to_a_treatments_mean(df):
    df = df.sort_values("g")
    far = fit("cluster_ols", df.assign(treat=df.treat + 1e7), cluster="g")
    assert far == pytest.approx(fit("cluster_ols", df, cluster="g"), rel=1e-7)


@pytest.mark.parametrize("rows_at_once", [1000, 100_000])
def test_cluster_ols_has_the_same_bits_in_any_batch_and_type_of_column(df, monkeypatch, rows_at_once):
    monkeypatch.setattr(by_role, "_CLOSED_FORM_ROWS", rows_at_once)
    rows = df.sort_values("g").assign(treat=df.treat > 0)
    good = [rows, rows.assign(treat=rows.g % 2 > 0), rows[rows.g > 83], df.assign(treat=df.treat > 0)]
    bad = {"no complete row": rows[:0], "singular": rows.assign(treat=True), "2 clusters": rows[rows.g == 87]}
    bad |= {"not finite": rows.assign(y=np.inf), "too few rows": rows.iloc[[0, -1]].assign(treat=[True, False])}
    design = Design({"outcome": "y", "treatment": "treat", "cluster": "g"})
    fitter = RoleFitter(resolve("cluster_ols"), design, 0.95)

    def answers(*samples):
        return fitter.fit(Ragged.of(list(map(columns_of, samples)), fitter.names))

    together = answers(*bad.values(), *good, rows[:0])
    for at, (cause, sample) in enumerate(bad.items()):
        assert cause in together.failures[at] == answers(sample).failures[0]
    for at, sample in enumerate(good, len(bad)):
        for alone in (answers(sample), answers(sample.astype({"treat": int}))):
            assert alone.numbers[:, 0].tolist() == together.numbers[:, at].tolist()


def test_cuped_clusters_only_where_the_world_does(df):
    model = smf.ols("y ~ treat + a", df)
    assert fit("cuped", df, pre="a") == coefficient(model.fit(cov_type="HC1", use_t=True))
    assert fit("cuped", df, pre="a", cluster="g") == coefficient(model.fit(**clustered(df.g)))


def test_delta_ratio_is_a_regression_weighted_by_the_denominator(df):
    model = smf.wls("I(buys / visits) ~ treat", df, weights=df.visits)
    roles = {"numerator": "buys", "denominator": "visits"}
    assert fit("delta_ratio", df, **roles) == coefficient(model.fit(cov_type="HC1", use_t=True))
    assert fit("delta_ratio", df, cluster="g", **roles) == coefficient(model.fit(**clustered(df.g)))


def test_rows_with_a_missing_value_are_left_out(df):
    gappy = df.assign(y=df.y.where(df.b > -1), kind=df.kind.where(df.a < 2), treat=df.treat.astype("Int64"))
    roles = {"covariates": ["a", "kind"]}
    assert fit("ols", gappy, **roles) == pytest.approx(fit("ols", gappy.dropna(), **roles))


@pytest.mark.parametrize(
    ("name", "roles", "message"),
    [
        ("cuped", {}, "needs the role pre"),
        ("did", {}, "needs the roles unit and time"),
        ("aipw", {"covariates": []}, "needs the role covariates"),
        ("proportion", {}, "'y' as the outcome of test: it must be 0 or 1"),
        ("diff_in_means", {"treatment": "visits"}, "must be 0 or 1"),
        ("ols", {"outcome": "kind"}, "holds labels"),
        ("ols", {"outcome": "nothing"}, "no such column"),
    ],
)
def test_an_unsuitable_world_is_refused(df, name, roles, message):
    with pytest.raises(WorldError, match=message):
        fit(name, df, **roles)


@pytest.mark.parametrize("name", ["aipw", "dml"])
def test_cross_fitting_is_doublemls_with_scikit_learns_learners(df, name):
    from benchmarks.handwritten import cross_fitting

    df = df.assign(spend=np.where(df.b > 0, np.exp(df.b), 0))  # so that some knots coincide
    x = df[["a", "b", "spend"]].to_numpy()
    point, se = cross_fitting.fit(name, x, df.treat.to_numpy(), df.y.to_numpy(), knots=6, tolerance=1e-12)
    found = fit(name, df, covariates=["a", "b", "spend"])
    assert found[::3] == pytest.approx([point, se * np.sqrt(900 / 899)], rel=1e-7)


def test_splines_add_up_to_one_where_knots_coincide_at_either_end(df):
    basis, plain = learners.features(np.array([df.a.clip(-0.3, 0.3)]))
    assert basis[plain:].sum(axis=0) == pytest.approx(np.ones(900))


@pytest.mark.parametrize("name", ["aipw", "dml"])
def test_learners_take_ties_text_constants_and_clusters(df, name):
    odd = df.assign(spend=np.where(df.b > 1, np.exp(df.b), 0), one=1)
    estimate = fit(name, odd, covariates=["a", "b", "spend", "kind", "one", "visits"], cluster="g")
    assert abs(estimate.point - 1) < 4 * estimate.se < 1


def test_folds_keep_clusters_whole(df):
    assert df.assign(fold=learned.folds(len(df), df.g.to_numpy())).groupby("g").fold.nunique().max() == 1


def panel(seed, units=120, noise=1.0):
    """Staggered adoption, with an effect that differs by cohort and grows with time."""
    rng = np.random.default_rng(seed)
    start = np.repeat(rng.choice([2, 4, 99], units), 6)
    unit, time = np.repeat(np.arange(units), 6), np.tile(np.arange(6), units)
    effect = (time >= start) * (time - start + 1) * np.where(start == 2, 2, -1)
    y = np.sin(unit) + np.sqrt(start) + time**2 + effect + noise * rng.standard_normal(6 * units)
    return pd.DataFrame({"unit": unit, "time": time, "treat": (time >= start) * 1, "effect": effect, "y": y})


PANEL = {"unit": "unit", "time": "time"}


def test_did_imputes_from_a_regression_on_untreated_rows_of_an_unbalanced_panel():
    df = panel(0).sample(frac=0.85, random_state=0)
    untreated = df[df.treat == 0]
    treated = df[(df.treat == 1) & df.unit.isin(untreated.unit)]
    imputed = smf.ols("y ~ C(unit) + C(time)", untreated).fit().predict(treated)
    assert fit("did", df, **PANEL).point == pytest.approx((treated.y - imputed).mean(), rel=1e-9)


@pytest.mark.parametrize("roles", [PANEL, {"unit": "time", "time": "unit", "cluster": "unit"}])
def test_did_compares_rows_only_within_linked_parts_of_a_sparse_panel(roles):
    """Ten separate panels in periods of their own, and one treated row whose unit and period are in two of them."""
    df = panel(4, units=200)
    df = df.assign(time=df.time + 6 * (df.unit % 10))
    untreated, treated = df[df.treat == 0], df[df.treat == 1]
    x = pd.get_dummies(df[["unit", "time"]].astype("category")).astype(float)
    effects = np.linalg.lstsq(x.loc[untreated.index], untreated.y)[0]
    stray = pd.DataFrame({"unit": [0], "time": [7], "treat": [1], "y": [1000]})
    found = fit("did", pd.concat([df, stray]), **roles)
    assert found.point == pytest.approx((treated.y - x.loc[treated.index] @ effects).mean(), rel=1e-9)
    assert found.se == pytest.approx(fit("did", df, **PANEL).se)


def test_did_is_exact_without_noise_however_effects_vary():
    df = panel(0, noise=0)
    assert fit("did", df, **PANEL).point == pytest.approx(df.effect[df.treat == 1].mean(), rel=1e-10)


def test_did_has_the_jackknifes_error():
    df = panel(1, units=200)
    points = [fit("did", df[df.unit != left_out], **PANEL).point for left_out in range(200)]
    assert fit("did", df, **PANEL).se == pytest.approx(np.sqrt(199 * np.var(points)), rel=0.02)


def test_did_on_two_periods_is_the_regression_of_changes():
    df = panel(2).query("time in (1, 2)")
    changes = df.groupby("unit").agg(treat=("treat", "max"), y=("y", lambda y: y.iloc[1] - y.iloc[0]))
    model = smf.ols("y ~ treat", changes).fit(cov_type="HC0")
    expected = [model.params["treat"], model.bse["treat"] * np.sqrt(120 / 119)]
    assert fit("did", df, **PANEL)[::3] == pytest.approx(expected, rel=1e-9)


def test_did_refuses_units_that_never_switch():
    df = panel(0)
    with pytest.raises(ValueError, match="no treated row"):
        fit("did", df.assign(treat=df.unit % 2), **PANEL)


def test_last_period_diff_sees_only_the_last_period():
    df = panel(3)
    assert fit("last_period_diff", df, time="time") == pytest.approx(fit("diff_in_means", df[df.time == 5]))


def test_logistic_is_hc0_and_with_clusters_allows_for_their_number(df):
    model, roles = smf.logit("flag ~ treat + a + kind", df), {"outcome": "flag", "covariates": ["a", "kind"]}
    assert fit("logistic", df, **roles) == coefficient(model.fit(disp=0, tol=1e-13, cov_type="HC0"))
    plain = model.fit(disp=0, tol=1e-13, cov_type="cluster", cov_kwds={"groups": df.g, "use_correction": False})
    assert fit("logistic", df, cluster="g", **roles).se == pytest.approx(plain.bse["treat"] * np.sqrt(29 / 28))


def test_standardised_is_the_average_marginal_effect_of_a_logistic_or_a_linear_model(df):
    effects = smf.logit("flag ~ treat + a + b", df).fit(disp=0, cov_type="HC0").get_margeff(dummy=True)
    found = fit("standardised", df, outcome="flag", covariates=["a", "b"])
    assert found.point == pytest.approx(effects.margeff[0])
    assert found.se == pytest.approx(effects.margeff_se[0], rel=0.02)  # which takes the covariates as fixed
    linear = smf.ols("y ~ treat + a + b", df).fit(cov_type="HC0")
    assert fit("standardised", df, covariates=["a", "b"]) == coefficient(linear)


def test_ipw_allows_for_its_fitted_propensity(df):
    """By the formula of Lunceford and Davidian (2004) for the estimator with normalised weights."""
    model = smf.logit("treat ~ a + b", df).fit(disp=0, tol=1e-13)
    x, p, t, y = model.model.exog, model.predict(), df.treat.to_numpy(), df.y.to_numpy()
    treated, control = (w * (y - np.average(y, weights=w)) / w.sum() for w in (t / p, (1 - t) / (1 - p)))
    influence = (
        treated - control - (t - p) * (x @ model.cov_params().to_numpy() @ ((treated * (1 - p) + control * p) @ x))
    )
    point = np.average(y, weights=t / p) - np.average(y, weights=(1 - t) / (1 - p))
    assert fit("ipw", df, covariates=["a", "b"])[::3] == pytest.approx([point, np.sqrt(influence @ influence)])


def test_iv_is_the_ratio_of_two_slopes_with_hc1(df):
    partialled = df.assign(**{name: smf.ols(f"{name} ~ b", df).fit().resid for name in ("y", "treat", "a")})
    y, d, z = partialled.y, partialled.treat, partialled.a
    point = z @ y / (z @ d)
    se = np.sqrt(((z * (y - point * d)) ** 2).sum() * 900 / 897) / abs(z @ d)
    assert fit("iv", df, instrument="a", covariates=["b"])[::3] == pytest.approx([point, se])


def test_relative_lift_is_the_delta_method(df):
    arms = df.groupby("treat").visits
    ratio = arms.mean()[1] / arms.mean()[0]
    variance = ratio**2 * (arms.var(ddof=0) / arms.size() / arms.mean() ** 2).sum() * 900 / 898
    assert fit("relative_lift", df, outcome="visits")[::3] == pytest.approx([ratio - 1, np.sqrt(variance)])


@pytest.fixture
def timed(df):
    return df.assign(y=np.ceil(3 * np.exp(df.b / 2 + df.treat / 3)), event=(df.visits > 2) * 1)


def test_cox_is_efrons(timed):
    model = PHReg(timed.y, timed[["treat", "a"]], timed.event, entry=1.5 * (timed.y > 4), ties="efron").fit()
    late = timed.assign(entry=1.5 * (timed.y > 4))
    assert fit("cox", late, event="event", entry="entry", covariates=["a"]).point == pytest.approx(model.params[0])


def kaplan_meier(arm, horizon, weights):
    """The area under the curve, and Greenwood's variance of it."""
    entry, y, event = arm[["entry", "y", "event"]].to_numpy().T
    times = np.unique(y[(event == 1) & (y < horizon)])[:, None]
    at_risk, events = ((entry < times) & (y >= times)) @ weights, (event * (y == times)) @ weights
    strips = np.cumprod(1 - events / at_risk) * np.diff([*times[:, 0], horizon])
    return times[0, 0] + strips.sum(), (
        strips[::-1].cumsum()[::-1] ** 2 * events / (at_risk * (at_risk - events))
    ).sum()


@pytest.mark.parametrize("horizon", [3, 5.5, 7])
def test_rmst_is_the_area_under_kaplan_meier_with_greenwoods_variance(timed, horizon):
    control, treated = (
        kaplan_meier(arm, horizon, np.ones(len(arm))) for _, arm in timed.assign(entry=0).groupby("treat")
    )
    found = fit("rmst", timed, event="event", numbers={"horizon": horizon})
    assert found[::3] == pytest.approx([treated[0] - control[0], np.sqrt(treated[1] + control[1])])


def test_with_late_entry_rmst_has_the_infinitesimal_jackknifes_variance(timed):
    late = timed.assign(entry=(timed.a > 0) * np.floor(timed.y / 2))[:100]
    areas, variance = [], 0
    for _, arm in late.groupby("treat"):
        areas.append(kaplan_meier(arm, 5, np.ones(len(arm)))[0])
        variance += sum(
            ((kaplan_meier(arm, 5, 1 + step)[0] - areas[-1]) / 1e-6) ** 2 for step in 1e-6 * np.eye(len(arm))
        )
    found = fit("rmst", late, event="event", entry="entry", numbers={"horizon": 5})
    assert found[::3] == pytest.approx([areas[1] - areas[0], np.sqrt(variance)], rel=1e-5)


def test_rmst_needs_follow_up_to_the_horizon(timed):
    with pytest.raises(ValueError, match="ends before the horizon"):
        fit("rmst", timed.assign(event=timed.event * (timed.y < 9)), event="event", numbers={"horizon": 500})


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_sample_has_the_same_bits_alone_and_in_a_batch(timed, name):
    """Among samples of other sizes, with gaps, with ties and without, and one that can't be fitted."""
    rows = timed.assign(
        unit=timed.index // 5, period=timed.index % 5, y=timed.flag if name in ("logistic", "proportion") else timed.y
    )
    samples = [
        rows[:200],
        rows[200:400],
        rows[:200].assign(treat=0),
        rows[300:503],
        rows[5:210],
        rows[700:].assign(a=rows.a.where(rows.b < 1)),
    ]
    samples.append(samples[0].assign(y=rows.y if name in ("logistic", "proportion") else rows.y + rows.b / 9))
    roles = {
        "outcome": "y",
        "treatment": "treat",
        "covariates": ["a", "b", "kind"],
        "pre": "a",
        "instrument": "a",
        "event": "event",
    }
    roles |= {"numerator": "buys", "denominator": "visits", "unit": "unit", "time": "period"}
    if name == "iv":
        roles["covariates"] = ["b"]
    for clusters in [{"cluster": "g"}, {}][: 1 if name == "cluster_ols" else 2]:
        design = resolve(name).design_from(Design(roles | clusters, numbers={"horizon": 4}, shape=(200, 5)))
        fitter = RoleFitter(resolve(name), design, 0.95)
        together = fitter.fit(Ragged.of(list(map(columns_of, samples)), fitter.names))
        alone = [fitter.fit(Ragged.of([columns_of(each)], fitter.names)).numbers for each in samples]
        np.testing.assert_array_equal(together.numbers, np.hstack(alone))
        assert list(together.failures) == [2]


@pytest.mark.parametrize("name", ["diff_in_means", "proportion"])
def test_a_third_arm_in_one_sample_leaves_the_others_as_they_are(df, name):
    samples = [df[:0], df.astype({"treat": bool, "flag": bool}), df.assign(treat=df.treat * 2), df[:0]]
    fitter = RoleFitter(resolve(name), Design({"outcome": "flag", "treatment": "treat"}), 0.95)
    together = fitter.fit(Ragged.of(list(map(columns_of, samples)), fitter.names))
    alone = fitter.fit(Ragged.of([columns_of(samples[1])], fitter.names))
    assert together.numbers[:, 1].tolist() == alone.numbers[:, 0].tolist()
    empty, other = "it has no complete row", "the treatment holds a value that is neither 0 nor 1"
    assert together.failures == {0: empty, 2: other, 3: empty}

"""Settings that share their draws give the fits that each gives alone."""

import numpy as np
import pandas as pd
import pytest

from lyra_dsl import loads
from lyra_dsl.fitting.design import DesignMatrix
from lyra_dsl.fitting.likelihood import MaximumLikelihood
from lyra_dsl.harness import dispatch, pace, run_study, sweeps

WORLD = """
n: 40
params: {effect: 1.0}
covariates:
  x: Normal(0, 1)
assignment:
  treat: Bernoulli(sigmoid(x))
outcomes:
  y: Normal(x + effect*treat, 1)
truth:
  ate: effect
estimators:
  ratio: mean(y*treat, by=all)/mean(treat, by=all)
"""
ESTIMATORS = ["ols", "diff_in_means", "ratio"]
GRID = {"effect": [0, 0.5, 1, 2], "n": [40, 60]}


@pytest.fixture
def groups(monkeypatch):
    """The number of settings in each job that is run. Even the smallest studies are joined."""
    sizes = []
    monkeypatch.setattr(sweeps, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(dispatch, "joined", lambda members: sizes.append(len(members)) or sweeps.joined(members))
    return sizes


def assert_same_as_alone(study, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweeps, "_FEWEST_ROWS", np.inf)
        alone = run_study(loads(WORLD), ESTIMATORS, *arguments, **options)
    pd.testing.assert_frame_equal(study.replications(), alone.replications(), check_exact=True)


def test_settings_of_one_size_are_run_as_one(groups):
    study = run_study(loads(WORLD), ESTIMATORS, 30, grid=GRID)
    assert groups == [4, 4]
    assert_same_as_alone(study, 30, grid=GRID)


def test_many_settings_make_groups_of_about_one_size(groups):
    run_study(loads(WORLD), "ols", 2, grid={"effect": list(range(23))})
    assert groups == [8, 8, 7]


def test_a_study_goes_on_from_settings_that_were_stored_alone(groups, tmp_path):
    run_study(loads(WORLD), ESTIMATORS[:2], 12, grid={"effect": [0.5], "n": [40]}, out=tmp_path)
    study = run_study(loads(WORLD), ESTIMATORS, 30, grid=GRID, out=tmp_path)
    assert study.reused == 24
    assert_same_as_alone(study, 30, grid=GRID)


def test_each_setting_stops_by_itself(groups):
    options = {"grid": {"effect": [0, 0.7, 5]}, "require": ["power >= 0.5"], "max_R": 4000}
    study = run_study(loads(WORLD), ESTIMATORS, "auto", **options)
    assert groups == [3] and study.frame()["R"].nunique() > 1
    assert_same_as_alone(study, "auto", **options)


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_workers_give_the_same_bits_whether_they_inherit_a_sweep_or_are_sent_it(groups, platform, monkeypatch):
    for name in ("_FORK_SECONDS", "_LAUNCH_SECONDS", "_BATCH_SECONDS"):
        monkeypatch.setattr(dispatch, name, 0)
    monkeypatch.setattr(pace, "_TELLING_SECONDS", 0)
    monkeypatch.setattr(dispatch, "sys", type("Platform", (), {"platform": platform}))
    study = run_study(loads(WORLD), ESTIMATORS, 30, grid=GRID, workers=2)
    assert groups == [4, 4]
    assert_same_as_alone(study, 30, grid=GRID, workers=1)


@pytest.mark.parametrize(
    ("estimator", "designs", "likelihoods"), [("ols", 1, 0), ("standardised", 1, 0), ("ipw", 5, 1)]
)
def test_work_on_shared_columns_is_done_once(groups, monkeypatch, estimator, designs, likelihoods):
    made = []
    for kind in (DesignMatrix, MaximumLikelihood):
        monkeypatch.setattr(kind, "__init__", _noting(kind.__init__, made))
    options = {"grid": {"effect": GRID["effect"]}, "workers": 1}
    study = run_study(loads(WORLD), estimator, 2, **options)
    assert (made.count(DesignMatrix), made.count(MaximumLikelihood)) == (designs, likelihoods)
    monkeypatch.setattr(sweeps, "_FEWEST_ROWS", np.inf)
    alone = run_study(loads(WORLD), estimator, 2, **options)
    pd.testing.assert_frame_equal(study.replications(), alone.replications(), check_exact=True)


def _noting(method, made):
    return lambda self, *arguments: made.append(type(self)) or method(self, *arguments)

"""The quick ones among the findings of docs/certification.md."""

import runpy
import tracemalloc

import pytest

from benchmarks.certification import LPLR, ROOT, SECTIONS
from lyra_dsl import certify, load

pytestmark = pytest.mark.slow

QUICK = [
    claim
    for _, claims in SECTIONS.values()
    for claim in claims
    if claim.world not in ("l1", "marketplace", "lzz2020", "switchback", "staggered_panel")
]


@pytest.mark.parametrize("claim", QUICK, ids=lambda claim: f"{claim.world}{claim.params or ''}")
def test_verdicts(claim):
    assert {result.estimator: result.measures["verdict"] for result in claim.run()} == claim.verdicts


def by_estimator(*arguments, **options):
    return certify(*arguments, **options).set_index("estimator")


def test_an_a_a_test_rejects_one_time_in_twenty():
    found = certify("l0", "diff_in_means", 4000, n=200, params={"ate": 0}).iloc[0]
    assert found.type_i_error == pytest.approx(0.05, abs=3 * found.type_i_error_se)


def test_only_flexible_adjustment_removes_nonlinear_confounding():
    world = load("l1", nonlinear=True, confounding=1, n=2500)
    naive = by_estimator(world, ["diff_in_means", "ols"], 200)
    assert list(naive.bias) == pytest.approx([1.78, 1.25], abs=0.03)
    assert by_estimator(world, ["aipw", "dml"], 16).bias.abs().max() < 0.05


def test_switchback():
    found = by_estimator("switchback", ["diff_in_means", "cluster_ols", "cuped"])
    assert list(found.verdict) == ["undercovers", "certified", "certified"]
    assert found.coverage["diff_in_means"] == pytest.approx(0.72, abs=0.05)
    assert found.sd["cuped"] < found.sd["cluster_ols"]


def test_cuped_cuts_the_variance_of_revenue():
    found = by_estimator("revenue_prepost", ["diff_in_means", "cuped"])
    assert found.sd["cuped"] < found.sd["diff_in_means"]


def test_staggered_panel():
    found = by_estimator("staggered_panel", ["last_period_diff", "did"], n=300)
    assert list(found.verdict) == ["biased", "certified"]
    assert found.bias["last_period_diff"] == pytest.approx(0.886, abs=3 * found.bias_se["last_period_diff"])


def test_only_splitting_budgets_recovers_the_marketplaces_truth():
    designs = {"design": ["user", "geo", "budget_split"]}
    found = certify("marketplace", "diff_in_means", 60, n=1000, params={"days": 5}, grid=designs).set_index("design")
    assert list(found.verdict[["user", "geo"]]) == ["biased", "biased"]
    assert abs(found.bias["budget_split"]) < 3 * found.bias_se["budget_split"] < found.bias["user"] / 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning:doubleml")
def test_the_doubleml_example_finds_alpha_in_a_large_sample():
    lplr = runpy.run_path(str(ROOT / LPLR.partition(":")[0]))["lplr"]
    found = certify("lzz2020", lplr, 2, n=5000, params={"treatment": "binary"}, target="alpha").iloc[0]
    assert found.failures == 0
    assert abs(found.bias) < 3 * found.reported_se < 0.3


def test_memory_grows_by_the_results_alone():
    def peak(replications):
        tracemalloc.start()
        certify(world, "diff_in_means", replications, workers=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    world = load("l0")
    peak(2)
    assert peak(1200) - peak(200) < 1000 * 200  # one sample takes 32,000 bytes

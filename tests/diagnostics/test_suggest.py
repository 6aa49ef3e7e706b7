import pytest

from lyra_dsl.diagnostics import did_you_mean

KNOWN = ["beta", "Normal", "exp", "Poisson"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("betta", "`beta`"),
        ("normal", "`Normal`"),
        ("np.exp", "`exp`"),
        ("np.random.poisson", "`Poisson`"),
        ("rnorm", "`Normal(mean, sd)`"),
        ("stats.norm.rvs", "`Normal(mean, sd)`"),
        ("ifelse", "`a if condition else b`"),
    ],
)
def test_hint(name, meant):
    assert meant in did_you_mean(name, KNOWN)


@pytest.mark.parametrize("name", ["weight", "beta", ""])
def test_no_hint(name):
    assert did_you_mean(name, KNOWN) is None


@pytest.mark.parametrize("typo", ["incmoe", "ncome", "incomes"])
def test_among_thousands_of_names(typo):
    assert "`income`" in did_you_mean(typo, [*(f"v{k}" for k in range(5000)), "income"])

import pytest

from lyra_dsl.diagnostics import did_you_mean

KNOWN = ["beta", "ate", "treat", "Normal", "Binomial", "Bernoulli", "exp", "sin", "tan", "income_pre", "x1"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *[(name, "beta") for name in ("betta", "bta", "bbeta", "beat", "Beta")],
        ("aet", "ate"),
        ("treatment", "treat"),
        ("nromal", "Normal"),
        ("Bernouilly", "Bernoulli"),
    ],
)
def test_hint(name, meant):
    assert did_you_mean(name, KNOWN) == f"did you mean `{meant}`?"


@pytest.mark.parametrize(
    "name",
    ["weight", "beta", "", "att", "missing", "Bin", "atan", "exp2", "x2", "HalfNormal", "Multinomial", "income_post"],
)
def test_no_hint(name):
    assert did_you_mean(name, KNOWN) is None


@pytest.mark.parametrize("typo", ["incmoe", "ncome", "incomes"])
def test_among_thousands_of_names(typo):
    assert "`income`" in did_you_mean(typo, [*(f"v{k}" for k in range(5000)), "income"])

import pytest

from lyra_dsl.oracle.crosscheck import Checker


@pytest.fixture(autouse=True)
def fail_on_disagreement(request, monkeypatch):
    """For users, simulation stands in for a wrong derivation. Here that must not pass unseen."""
    if request.node.get_closest_marker("planted_fault"):
        return
    check = Checker.check

    def strictly(checker, claims):
        found = check(checker, claims)
        if found.verdict == "disagrees":
            pytest.fail(f"a derivation and plain simulation disagree: {found.detail}")
        return found

    monkeypatch.setattr(Checker, "check", strictly)

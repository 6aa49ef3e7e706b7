"""A file's truths share the simulations of their checks, and each still has the value that it has alone."""

import pytest
from support.asking import world_of

from benchmarks.trust.planted import PLANTS
from lyra_dsl.authoring.answers import answer_all
from lyra_dsl.authoring.checking import against_simulation
from lyra_dsl.oracle.simulation.simulator import Simulator

EQUATIONS = "x: Normal(0, 1); dose: Uniform(0, 1); y: Normal(3 + x + dose, 1)"
TRUTHS = ["E[y(dose=2)]", "E[y | x > 1]", "Quantile[y(dose=0), 0.3]", "E[y | x > E[dose]] - E[y]", "Var[y]"]


def world(*more):
    return world_of(EQUATIONS, "truth:\n" + "".join(f"  t{k}: {it}\n" for k, it in enumerate([*TRUTHS, *more])))


@pytest.mark.parametrize("thorough", [False, True])
def test_one_simulation_checks_them_all(thorough, monkeypatch):
    calls, run, shared = [], Simulator.run, world()
    monkeypatch.setattr(Simulator, "run", lambda self, *args: calls.append(self) or run(self, *args))
    answers = answer_all(shared, thorough=thorough)
    findings = list(against_simulation(shared, answers)) if thorough else []
    assert len(calls) == 1
    assert all(finding.verdict == "holds" for finding in findings)
    assert all("simulated" in answer.truth.check.detail for answer in answers)
    assert [answer.truth for answer in answers] == [world().ground_truth()[answer.name] for answer in answers]


def test_a_truth_among_many_is_checked_as_closely_as_alone():
    def error(*others):
        entries = "".join(f"  t{k}: E[y(dose={k})*x]\n" for k in (1, *others))
        first, *_ = answer_all(world_of(EQUATIONS, f"truth:\n{entries}"), thorough=True)
        return float(first.truth.check.detail.split("±")[1])

    assert error(*range(2, 40)) < 1.3 * error()


@pytest.mark.planted_fault
def test_shared_runs_pass_no_wrong_truth():
    with PLANTS["every mean is 3% too large"]():
        answers = answer_all(world_of(EQUATIONS, "truth:\n  a: E[y]\n  b: E[y(dose=1)]\n  c: E[y | x > 0]\n"))
    assert [answer.truth.check.verdict for answer in answers] == ["disagrees"] * 3
    assert answers[0].truth == pytest.approx(3.5, abs=4 * answers[0].truth.error)


def test_truths_that_are_doubted_together_share_the_larger_simulation(monkeypatch):
    calls, totals = [], Simulator.totals

    def unlucky_at_first(self, *args):
        calls.append(self)
        return totals(self, *args) + 1e5 * (len(calls) == 1)

    monkeypatch.setattr(Simulator, "totals", unlucky_at_first)
    assert all(answer.truth.checked for answer in answer_all(world()))
    assert len(calls) == 2


def test_shared_runs_of_coins_have_the_means_of_symmetry():
    truths = ["E[y]", "E[y(d=1) + y(d=-1)]", "E[y(d=2) - y(d=-2)] + 2*E[y(d=-2)]"]
    head = "truth:\n" + "".join(f"  t{k}: {it}\n" for k, it in enumerate(truths))
    answers = answer_all(world_of("x: Normal(0, 1); d: 0; y: Bernoulli(sigmoid(x + d))", head))
    for answer, expected in zip(answers, [0.5, 1, 1], strict=True):
        simulated, error = map(float, answer.truth.check.detail.removeprefix("simulated").split("±"))
        assert simulated == pytest.approx(expected, abs=4 * error)


def test_a_refused_or_rare_truth_is_left_to_itself():
    *usual, refused, rare = answer_all(world("E[1/x]", "E[y | x > 7]"))
    assert all(answer.truth.checked for answer in usual)
    assert refused.refusal
    assert not rare.truth.checked

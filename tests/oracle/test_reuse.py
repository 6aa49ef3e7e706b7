"""Worlds that agree in the params that an integral reads share its numbers, and no others do."""

import pytest
from scipy.special import ndtr
from support.asking import world_of

from benchmarks.trust.knobs import budgets, short_runs, unchecked
from lyra_dsl import WorldError
from lyra_dsl.oracle.integrals import Integrals

PARAMS = "params: {a: 1, b: 1, k: 2}\n"
GROUPS = "n: 4\nlevels: {g: n, i: {within: [g], size: k}}"
LEAST = "x per i: Uniform(0, a); w per i: Normal(0, b); least per g: sum(x*(rank(x, by=g) == 1), by=g)"


@pytest.fixture
def integrations(monkeypatch):
    calls, refine = [], Integrals.refine
    monkeypatch.setattr(Integrals, "refine", lambda self, *args: calls.append(self) or refine(self, *args))
    with short_runs(), budgets(1, simulation=0.002), unchecked():
        yield calls


@pytest.mark.parametrize(
    ("equations", "head", "answer", "idle"),
    [
        ("x: Normal(a, 1); w: Normal(0, b); y: sinh(x) > sinh(1)", "n: 4", lambda a, **_: ndtr(a - 1), "n b k"),
        (f"{LEAST}; y per g: least", GROUPS, lambda a, k, **_: a / (k + 1), "n b"),
        ("x: Uniform(0, a); y: x*(rank(x, by=all) == 1)", "n: 4", lambda a, n, **_: a / (n + 1) / n, "b k"),
        (f"{LEAST}; y per g: n*least", GROUPS, lambda a, k, n, **_: n * a / (k + 1), "b"),
    ],
)
def test_only_a_param_that_is_read_takes_a_new_integral(equations, head, answer, idle, integrations):
    world, values = world_of(equations, PARAMS + head), {"a": 1, "b": 1, "k": 2, "n": 4}
    world.ground_truth().eval("E[y]")
    for name in values:
        integrations.clear()
        truth = world.with_params(**{name: 7}).ground_truth().eval("E[y]")
        assert bool(integrations) == (name not in idle.split())
        assert truth == pytest.approx(answer(**values | {name: 7}), abs=4 * truth.error)
        alone = world_of(equations, PARAMS + head).with_params(**{name: 7}).ground_truth().eval("E[y]")
        assert (truth.value, truth.error, truth.notes) == (alone.value, alone.error, alone.notes)


def test_another_precision_or_method_is_worked_out_anew(integrations):
    world = world_of("x: Normal(0, 1); y: sinh(x) > 1")
    options = [{}, {"method": "monte_carlo"}, {"method": "monte_carlo", "precision": 0.1}]
    assert len({world.ground_truth(**it).eval("E[y]").error for it in options}) == 3


def test_a_shared_number_is_still_refused_in_an_impossible_world():
    world = world_of("x: Normal(0, 1); y: sigmoid(x + 1); w: Normal(0, b + x/100)", PARAMS)
    world.ground_truth().eval("E[y]")
    with pytest.raises(WorldError, match="sd"):
        world.with_params(b=0).ground_truth().eval("E[y]")

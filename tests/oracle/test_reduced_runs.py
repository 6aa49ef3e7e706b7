"""Rao-Blackwellisation, lattices and rejection sampling leave a replay's mean as it is."""

import numpy as np
import pytest
from scipy import stats
from support.asking import world_of

import lyra_dsl
from benchmarks.handwritten import twins
from benchmarks.subjects import ROOT
from benchmarks.trust.knobs import budgets, short_runs, short_side_work, unchecked
from benchmarks.trust.known import SIMULATED
from benchmarks.trust.reduced import gap, gaps
from benchmarks.trust.referee.asking import load
from benchmarks.trust.referee.generator import random_world
from lyra_dsl import ir
from lyra_dsl.ir.walk import dependencies, find
from lyra_dsl.library import LAWS, Draw
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.rows import typical_row
from lyra_dsl.oracle.simulation import reduced
from lyra_dsl.oracle.simulation.lattice import EvenDraw, on_lattices
from lyra_dsl.oracle.simulation.ranking import by_rank
from lyra_dsl.oracle.simulation.rao_blackwell import mean_of, rao_blackwellised
from lyra_dsl.oracle.simulation.rejection import with_rejection_sampling
from lyra_dsl.oracle.simulation.simulator import Simulator, each_row, ratio_terms, summed
from lyra_dsl.runtime.execution import blocks

PANEL = "n: 5\nlevels: {g: n, t: {size: 4, ordered: true}}"
COINS = "a per g, t: Bernoulli(0.3); b per g, t: Bernoulli(0.2 + 0.6*lag(b, default=0))"
RANKED = "x: Normal(0, 1); top: rank(x, by=all) > 5; y: Bernoulli(sigmoid(x + top))"


def question(equations, text, head):
    world = world_of(equations, head)
    return world.compiled.program.estimand(text).node, Constants(world.compiled.binding.values, {})


@pytest.mark.parametrize(
    ("equations", "text", "left"),
    [
        (COINS, "E[2*a - 1]", ""),
        (COINS, "E[sum(a, by=g)/4]", ""),
        (COINS, "E[not a]", ""),
        (COINS, "E[a*a]", "a"),
        (COINS, "E[a*lag(a, default=1)]", "a"),
        (COINS, "E[a | a or b]", "ab"),
        (COINS, "E[a*mean(a, by=g)]", "a"),
        (COINS, "E[a*mean(lag(a, default=0), by=g)]", "a"),
        (COINS, "E[lag(a, default=0)*sum(a, by=g)]", "a"),
        (COINS, "E[max(a, by=g)]", "a"),
        (COINS, "E[1/(1 + a)]", "a"),
        (COINS, "E[b]", "b"),
        (COINS, "E[a and b]", "ab"),
        (f"{COINS}; u per g: Bernoulli(0.5)", "E[u*lag(u + 0*a, default=0)]", "au"),
        ("x per g: Normal(0, 1); y per g, t: LogNormal(x, 0.5 + (x > 0)/2)", "E[y]", "x"),
        ("x per g: Normal(0, 0.5); y per g: exp(x + x)", "E[y]", "x"),
        ("k per g: Poisson(3); y per g, t: Binomial(k, 0.3)", "E[y/(1 + k)]", "k"),
    ],
)
def test_a_draw_gives_way_to_its_mean_only_where_that_keeps_the_mean(equations, text, left):
    mean, constants = question(equations, text, PANEL)
    draws = find(Draw, [rao_blackwellised(*ratio_terms(mean)[0])], dependencies)
    assert "".join(sorted({draw.key[0] for draw in draws})) == left
    assert abs(gap(mean, constants)[0]) < 4


@pytest.mark.parametrize(
    ("names", "shapes"),
    [
        ("normal uniform exponential logistic laplace", []),
        ("gamma poisson geometric integers", [3.0]),
        ("beta binomial negbinomial triangular", [3.0, 0.4]),
    ],
)
def test_each_mean_is_that_of_its_laws_quantiles(names, shapes):
    for law in map(LAWS.get, names.split()):
        quantiles = law.quantile((np.arange(4000) + 0.5) / 4000, *map(np.float64, shapes))
        mean = Constants({}, {}).at(mean_of(law, list(map(ir.const, shapes))))
        assert mean == pytest.approx(quantiles.mean(), rel=2e-3, abs=1e-9)


@pytest.mark.parametrize(("name", "shapes"), [("student", 1), ("truncnormal", 2), ("truncated_laplace", 5)])
def test_a_mean_that_may_be_missing_or_lose_its_digits_is_not_used(name, shapes):
    assert mean_of(LAWS[name], [ir.const(3)] * shapes) is None


def test_reduced_runs_agree_with_plain_ones_in_random_worlds():
    found = [distance for number in range(15) for _, distance, _ in gaps(load(random_world(number)))]
    assert len(found) > 10
    assert np.abs(found).max() < 4.5


@pytest.mark.parametrize("shape", [0.3, 1, 2.5, 40, 1e9])
@pytest.mark.parametrize(("law", "last"), [("Gamma", "scale"), ("Beta", "b")])
def test_rejection_sampling_has_the_right_distribution(law, last, shape):
    mean, constants = question(f"c: Uniform(0, 1); y: {law}({shape} + (c > 2), {last}=2)", "E[y]", "n: 100")
    pairs = with_rejection_sampling(ratio_terms(mean)[:1])
    assert all(draw.law.name in ("normal", "uniform") for draw in find(Draw, pairs[0]))
    (((values,),),) = Simulator(pairs, constants, each_row).run(range(1))
    expected = stats.gamma(shape, scale=2) if law == "Gamma" else stats.beta(shape, 2)
    assert stats.kstest(values[:10_000], expected.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("text", "inverts"), [("E[y(k=2) - y(k=1)]", False), ("P[y(k=1.1) > y(k=1)]", True)])
def test_twins_that_meet_in_one_term_keep_their_coupling(text, inverts):
    mean, _ = question("c: Uniform(0, 1); k: 1; y: Gamma(k + c, scale=1)", text, "")
    (pair,) = with_rejection_sampling(ratio_terms(mean)[:1])
    assert any(draw.law.name == "gamma" for draw in find(Draw, pair)) == inverts


@pytest.mark.parametrize("size", ["3", "count"])
def test_a_lattice_spreads_each_place_evenly_and_ignores_blocks(size, monkeypatch):
    head = f"n: 5\nlevels: {{g: n, i: {{within: [g], size: {size}}}}}"
    mean, constants = question("count per g: 3 + Poisson(1); x per i: Uniform(0, 1)", "E[x]", head)
    simulator = Simulator(ratio_terms(mean)[:1], constants, each_row, 12_000)
    x, rows = on_lattices(simulator.roots, simulator)
    outputs = [each_row(x, rows), each_row(ir.LevelId(simulator.parts.level), rows)]
    (((values, parts),),) = simulator.reporting(outputs).run(range(1))
    firsts = np.flatnonzero(np.diff(parts, prepend=-1))
    for place in range(3):
        assert np.diff(np.sort(values[firsts + place])) == pytest.approx(1 / len(firsts))
    assert abs(np.corrcoef(values[firsts], values[firsts + 1])[0, 1]) < 4 / np.sqrt(len(firsts))
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 5_000)
    assert (simulator.reporting(outputs).run(range(1))[0][0][0] == values).all()


@pytest.mark.parametrize("case", [it for it in SIMULATED if "ranked" in it.name], ids=lambda case: case.name)
def test_runs_that_are_stratified_by_rank_have_the_right_mean(case):
    with budgets(0.001 * case.budgets), unchecked():
        truth = case.world().ground_truth().eval(case.question)
    assert "stratified by rank" in truth.steps[-1]
    assert truth == pytest.approx(case.answer, abs=4 * truth.error)


@pytest.mark.parametrize(
    ("equations", "text", "ranked"),
    [
        (COINS, "E[b]", "b"),
        (f"{COINS}; c per g, t: lag(c, default=0) + a > 0.5", "E[c + b]", "b"),
        (f"{COINS}; c per g, t: Bernoulli(0.1 + lag(c, default=0)*mean(a, by=g)*0.8)", "E[c]", ""),
        ("x per g, t: Normal(0, 1); u per g: Normal(0, 1); v per g: Normal(0, 1)", "P[max(x, by=g) > 1/(u - v)]", "uv"),
        ("x per g, t: Normal(0, 1); u per g: Normal(0, 1)", "E[u*(max(x, by=g) > 1)]", ""),
    ],
)
def test_a_draw_is_ranked_only_by_a_state_that_does_not_read_it(equations, text, ranked, monkeypatch):
    mean, constants = question(equations, text, PANEL)
    simulator = Simulator(ratio_terms(mean)[:1], constants, summed, 3_000)
    roots = by_rank(simulator)
    assert "".join(sorted({draw.key[0] for draw in find(EvenDraw, roots, dependencies)})) == ranked
    assert abs(gap(mean, constants)[0]) < 4
    whole = simulator.reporting([each_row(*roots)]).run(range(1))[0][0][0]
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 500)
    assert (simulator.reporting([each_row(*roots)]).run(range(1))[0][0][0] == whole).all()


def test_a_longer_run_still_oversamples_the_tails_of_a_shared_draw():
    mean, constants = question("u per all: Normal(0, 1); x: Normal(u, 1)", "E[x*x]", "n: 50")
    for longer in (1, 4):
        assert Simulator(ratio_terms(mean), constants, summed, weighted=[0, 1], longer=longer).is_weighted


def test_reduced_runs_that_disagree_with_the_plain_ones_are_dropped(monkeypatch):
    def answer():
        with short_runs(), budgets(0.01):
            return world_of(RANKED, "n: 10").ground_truth().eval("E[y - 0.5]")

    right = answer()
    monkeypatch.setattr(reduced, "rao_blackwellised", lambda value, rows: value + 0.1)
    found = answer()
    assert "Rao-Blackwellised" in right.steps[-1]
    assert "Rao-Blackwellised" not in found.steps[-1]
    assert found == pytest.approx(right, abs=4 * found.error)
    assert right.error < found.error / 3


@pytest.mark.parametrize(
    ("effect", "is_reduced"),
    [("x^2", True), ("sigmoid(x)", True), ("exp(2*x - 3)", False), ("1e4*sigmoid(6*x - 30)", False)],
)
def test_a_steep_tail_is_left_to_plain_runs(effect, is_reduced):
    equations = f"x: Normal(0, 1); y: Normal({effect} + (rank(x, by=all) > 5), 10)"
    with budgets(0.05), short_side_work(0.001), unchecked():
        truth = world_of(equations, "n: 10").ground_truth().eval("E[y]")
    assert ("Rao-Blackwellised" in truth.steps[-1]) == is_reduced


def test_slow_inversions_count_against_the_budget():
    def runs(law):
        equations = f"c: Uniform(1, 2); d: 1; y: {law}; top: rank(y, by=all) - 2"
        with short_runs(), budgets(0.01), short_side_work(0.001), unchecked():
            truth = world_of(equations, "n: 3").ground_truth().eval("E[top(d=2)*(1 + 0*y(d=1))]")
        return int(truth.steps[-1].split()[0])

    assert runs("Beta(c*d, 2)") < runs("Normal(c*d, 2)") / 3


def test_pooled_runs_count_by_their_size():
    mean, constants = question("x: Normal(0, 1)", "E[x*x]", "n: 100")
    pairs = ratio_terms(mean)[:1]
    plain = Simulator(pairs, constants, summed, 500)
    totals = plain.totals(range(200))
    runs = reduced.ReducedRuns(pairs, constants, reduced.PlainRuns(plain, totals, 1), 200)
    runs.totals, runs.is_pooled = plain.totals(range(200, 1000)).reshape(200, 4, 1, 1).mean(axis=1), True
    assert runs.size == 4
    assert runs.estimates().mean() == pytest.approx(plain.totals(range(1000)).mean())
    assert runs.error(np.ones((1, 1))) == pytest.approx(np.sqrt(2 * 500 / 1000), rel=0.12)


@pytest.mark.parametrize("name", ["auction", "ranking", "top_share", "user_ratio"])
def test_a_truth_is_that_of_its_hand_written_twins(name):
    with short_runs(), budgets(0.02), short_side_work(0.02), unchecked():
        truth = lyra_dsl.load(ROOT / f"benchmarks/worlds/interacting/{name}.yaml").ground_truth()["ate"]
    value, error = twins.simulate(getattr(twins, name), 10)
    assert truth == pytest.approx(value, abs=4 * np.hypot(error, truth.error))


def test_a_nonlinear_history_is_not_written_out(monkeypatch):
    monkeypatch.setattr(typical_row, "_WORK_BUDGET", 2_000)
    with budgets(0.001), short_side_work(0.001), unchecked():
        truth = lyra_dsl.load(ROOT / "benchmarks/worlds/interacting/bandit.yaml").ground_truth()["ate"]
    assert "replayed whole twin worlds: it has a long history" in truth.steps


def test_the_expected_count_of_picks_has_the_mean_of_the_count():
    world = lyra_dsl.load("bookings", n=40, duration=1, warm_up=0, demand=5)
    ((_, distance, description),) = [found for found in gaps(world) if found[0] == "control_rate"]
    assert "Rao-Blackwellised" in description
    assert abs(distance) < 4

"""A seeded slice of `python -m benchmarks.trust.referee`, and whether that would notice a fault."""

import warnings
from dataclasses import replace

import pytest

from benchmarks.trust.referee import constructs, writing
from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.generator import random_world
from benchmarks.trust.referee.judging import judge
from benchmarks.trust.referee.shrinking import shrunk
from benchmarks.trust.referee.tree import draw, op
from lyra_dsl import WorldError
from lyra_dsl.oracle import Oracle


def world_of(equation, *others):
    """Its one truth is the mean of `y`."""
    variables = {name: t.Variable(frozenset([t.ROW]), (each,)) for name, each in [*others, ("y", equation)]}
    truth = t.Formula(t.Question("E", args=(t.Ref("y"),)))
    return t.World(2, {t.ROW: t.Level(t.Param("n"))}, variables=variables, truths={"q": truth})


def spoil(monkeypatch, change):
    value = Oracle.value
    monkeypatch.setattr(Oracle, "value", lambda *args, **options: change(value(*args, **options)))


def refuse(_):
    raise WorldError("no number")


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_worlds_show_no_fault(first):
    verdicts = {number: judge(random_world(number)) for number in range(first, first + 10)}
    assert [f"world {number}: {fault}" for number, each in verdicts.items() for fault in each.faults] == []
    assert sum(len(each.compared) for each in verdicts.values()) >= 10


def test_a_world_is_known_by_its_number():
    assert writing.files(random_world(7)) == writing.files(random_world(7)) != writing.files(random_world(8))


def test_every_construct_is_generated_and_most_pairs_soon_meet():
    found = [constructs.beneath(world, name) for world in map(random_world, range(600)) for name in world.truths]
    assert set().union(*found) == set(constructs.CONSTRUCTS)
    met = set().union(*map(constructs.pairs, found))
    assert met <= constructs.POSSIBLE_PAIRS
    assert len(met) > 0.8 * len(constructs.POSSIBLE_PAIRS)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("wrong", lambda truth: replace(truth, value=truth.value + 1e-8)),
        ("wrong", lambda truth: replace(truth, value=truth.value + 0.005, error=0.001, method="monte_carlo")),
        ("disagreement", lambda truth: replace(truth, notes=("the two disagree",))),
        ("crash", lambda truth: 1 / 0),
        ("warning", lambda truth: warnings.warn("overflow", RuntimeWarning, stacklevel=1)),
        ("refusal", refuse),
    ],
)
def test_each_kind_of_fault_is_noticed(monkeypatch, kind, change):
    world = world_of(draw("Bernoulli", 0.3))
    assert judge(world).faults == []
    spoil(monkeypatch, change)
    assert [fault.kind for fault in judge(world).faults] == [kind]


def test_a_wrong_truth_of_continuous_noise_is_noticed(monkeypatch):
    spoil(monkeypatch, lambda truth: replace(truth, value=truth.value + 0.1))
    assert [fault.kind for fault in judge(world_of(draw("Normal", 0, 1))).faults] == ["wrong"]


def test_shrinking_keeps_only_what_the_fault_needs(monkeypatch):
    spoil(monkeypatch, lambda truth: replace(truth, value=0.0) if truth.value % 1 > 0.01 else truth)
    equation = op("+", op("*", draw("Binomial", 2, 0.3), 2), op("*", 3, t.Ref("x")))
    world = world_of(equation, ("x", draw("Bernoulli", 0.5)), ("unused", draw("Bernoulli", 0.5)))
    small, fault = shrunk(world, judge(world).faults[0], judge)
    assert fault.kind == "wrong"
    assert writing.files(small) == writing.files(world_of(draw("Bernoulli", 0.5)))

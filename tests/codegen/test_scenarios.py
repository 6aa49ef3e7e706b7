"""Scenarios that are drawn together give, bit for bit, the samples that each gives alone."""

from unittest import mock

import numpy as np
import pytest

from benchmarks.trust.referee import asking
from benchmarks.trust.referee.generator import random_world
from lyra_dsl import WorldError, load, loads
from lyra_dsl.api.compiled import replicator_of
from lyra_dsl.codegen.replications import Replicator
from lyra_dsl.codegen.scenarios import SharedDraws, Source, most_together

SEEDS = [5, 0, 11]


def sources_of(worlds):
    return [Source.of(replicator_of(world.compiled.sampler()), world.compiled.binding.values) for world in worlds]


def swept(world, **values):
    points = zip(*values.values(), strict=True)
    return [world.with_params(**dict(zip(values, point, strict=True))) for point in points]


def assert_same_as_alone(worlds):
    """Returns the number of calls that drew them."""
    sources = sources_of(worlds)
    shared = SharedDraws(sources)
    with mock.patch.object(Replicator, "stores", autospec=True, side_effect=Replicator.stores) as stores:
        drawn = [shared.draw(source, SEEDS) for source in sources]
    for world, (columns, sizes) in zip(worlds, drawn, strict=True):
        alone = [world.columns(seed=seed) for seed in SEEDS]
        assert list(columns) == list(alone[0])
        for name, values in columns.items():
            np.testing.assert_array_equal(values, np.concatenate([each[name] for each in alone]), strict=True)
            assert list(sizes) == [len(each[name]) for each in alone]
    return stores.call_count


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("binary", {"beta": [0.5, 0, -1], "a0": [0, 0, 1]}),
        ("switchback", {"carry": [0.2, 0.5], "rho": [0.3, 0]}),
        ("worlds/examples/dropout.yaml", {"gain": [0, 1, 2]}),
        ("worlds/examples/recurrent_events.yaml", {"beta_admission": [0, -0.5]}),
        ("worlds/examples/flexible_baseline.yaml", {"beta": [0, -0.5]}),
    ],
)
def test_one_call_draws_every_scenario(name, values):
    assert assert_same_as_alone(swept(load(name, n=20), **values)) == 1


def test_only_scenarios_with_the_same_rows_are_drawn_together():
    assert assert_same_as_alone(swept(load("clustered"), n_g=[3, 4, 3, 4], ate=[0, 1, 2, 3])) == 2


@pytest.mark.parametrize("number", range(20))
def test_a_random_world_is_the_same_in_scenarios_drawn_together(number):
    world = asking.load(random_world(number, with_tables=number % 3 == 0))
    worlds = swept(world, a=[0.25, 1.5, -0.5], b=[0.5, 0.5, 0.5 + number % 2])
    assert assert_same_as_alone(worlds) == len({source.rows for source in sources_of(worlds)})


def test_a_scenario_that_gives_no_sample_leaves_the_others_theirs():
    worlds = swept(loads("n: 50\nparams: {a: 9}\noutcomes: {y: 'log(a + Normal(0, 1))'}"), a=[9, 0, 8])
    sources = sources_of(worlds)
    shared = SharedDraws(sources)
    with pytest.raises(WorldError, match="log"):
        shared.draw(sources[1], SEEDS)
    np.testing.assert_array_equal(shared.draw(sources[2], SEEDS)[0]["y"], worlds[2].samples(seeds=SEEDS).columns["y"])


def test_scenarios_are_joined_only_if_they_share_much_and_fit_in_memory():
    effects = np.linspace(0.1, 0.5, 10)
    assert most_together(sources_of(swept(load("binary"), beta=effects))) == 10
    assert most_together(sources_of(swept(load("binary", n=10**7), beta=effects))) == 1
    assert most_together(sources_of(swept(load("benchmarks/worlds/thompson.yaml"), p1=effects))) == 1

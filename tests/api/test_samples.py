"""`samples` draws many seeds in one call. Each must be, bit for bit, what `sample` gives alone."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

from benchmarks.trust.referee import asking, writing
from benchmarks.trust.referee.generator import random_world
from lyra_dsl import WorldError, load, loads
from lyra_dsl.codegen.table import Sampler
from lyra_dsl.runtime.execution import blocks

SEEDS = [5, 0, 2**63 + 7, 11, 5]

SHARED_DRAWS = """
covariates:
  shape per all: Uniform(0.5, 3)
  rate per all: Uniform(1, 40)
  power per all: DiscreteUniform(2, 4)
  x: Normal(0, 1)
outcomes:
  gamma: Gamma(shape, scale=1)
  beta: Beta(shape, 2)
  count: Poisson(rate)
  trials: Binomial(power*10, shape/3)
  arm: Categorical([shape, 1, 2]/(shape + 3))
  blocked: Complete(shape/3)
  student: StudentT(shape + 2)
  powers: shape^2 + x^3 + min(x, shape) + sin(shape*x)
  sum: x + shape + 0.1 + rate + mean(x, by=all)
"""
RAGGED = """
n: 5
levels:
  shop: n
  day: {size: 3, ordered: true}
  visit: {within: [shop, day], size: Poisson(2)}
covariates:
  busy per shop, day: 0.5*lag(busy, default=0) + Normal(0, 1)
  kind per visit: Categorical([0.5, 0.5], labels=["new", "old"])
outcomes:
  spend per visit: Poisson(exp(busy)) if kind == "old" else missing
"""


IDS = """
levels:
  shop: Poisson(2) + 1
  item: {within: shop, size: Poisson(2) + 1}
  buyer: 4
covariates:
  price per item: Uniform(1, 2) + item
  home per buyer: Choice(shop)
  bought per buyer: Choice(item, weights=price)
outcomes:
  paid per buyer: price[bought] + price[0] + sales[bought] + count(item, by=shop)[home]
latent:
  sales per item: count(buyer, by=bought)
"""
EVENTS = """
n: 6
levels:
  patient: n
  visit: {within: patient, hazard: frailty*visit.time^shape, until: 2}
  attack: {within: patient, hazard: "frailty*(1 + min(attack.index, 2))^steps", until: 1}
latent:
  shape per all: Uniform(0.5, 1.5)
  steps per all: DiscreteUniform(0, 2)
  frailty per patient: Gamma(2, rate=2)
outcomes:
  gap per visit: visit.time - visit.previous
  at per attack: attack.time
"""


def assert_same_as_alone(world, n, seeds, calls=1, **request):
    """It also holds the samples to have come from so many `calls`, since those drawn in turn would prove nothing."""
    with mock.patch.object(Sampler, "stores_and_rows", autospec=True, side_effect=Sampler.stores_and_rows) as stores:
        together = world.samples(n, seeds, **request)
    assert stores.call_count == calls
    for place in range(0, len(seeds), -(-len(seeds) // 5)):
        pd.testing.assert_frame_equal(together[place], world.sample(n, seeds[place], **request), check_exact=True)


@pytest.mark.parametrize("number", [it for it in range(48) if "choose:" not in str(writing.files(random_world(it)))])
def test_a_random_world_is_the_same_drawn_together(number, monkeypatch):
    world = asking.load(tree := random_world(number))
    if number % 2:
        monkeypatch.setattr(blocks, "BLOCK_ROWS", 7)
        monkeypatch.setattr(blocks, "_FEWEST_ROWS", 1)
    for rows in [None, *tree.levels.keys() - {"row"}]:
        assert_same_as_alone(world, None, SEEDS[:3], rows=rows)


def test_ids_of_ragged_levels_start_anew_in_each_sample():
    assert_same_as_alone(loads(IDS), None, SEEDS, rows="buyer")
    assert_same_as_alone(loads(IDS), None, SEEDS, rows="item", include=["sales"])


@pytest.mark.parametrize("rows", ["visit", "attack"])
def test_events_are_the_same_drawn_together(rows):
    assert_same_as_alone(loads(EVENTS), None, range(20), rows=rows)


def test_an_integral_with_a_shared_power_rounds_as_it_does_alone():
    more = "  area: integral((1 + t)^power*exp(shape*sin(t)) for t in 0..2)"
    world = loads(SHARED_DRAWS + more)
    alone = [world.columns(1, seed)["area"] for seed in range(40)]
    np.testing.assert_array_equal(world.samples(1, range(40))["area"], alone)


def test_the_square_of_a_shared_draw_rounds_as_it_does_alone():
    """NumPy squares a scalar by `pow`, which differs from the product about once in a thousand times."""
    world = loads("n: 1\nlatent: {shared per all: 'Normal(0, 1)'}\noutcomes: {y: shared^2}")
    alone = [world.columns(seed=seed)["y"] for seed in range(4000)]
    np.testing.assert_array_equal(world.samples(seeds=range(4000))["y"], alone)


def test_a_long_panel_is_drawn_together_though_it_has_many_rows():
    world = loads(
        "n: 10\nlevels: {unit: n, day: {size: 7000, ordered: true}}\n"
        "outcomes: {'y per unit, day': 'lag(y, default=0)/2 + Normal(0, 1)'}"
    )
    assert_same_as_alone(world, None, [1, 2])


@pytest.mark.parametrize("name", ["binary", "clustered", "interference", "lzz2020", "staggered_panel", "switchback"])
def test_a_built_in_is_the_same_drawn_together(name):
    assert_same_as_alone(load(name), 12, SEEDS)


@pytest.mark.parametrize(("n", "seeds"), [(7, SEEDS), (3000, range(50)), (3, [2**70, 1])])
def test_draws_that_all_rows_share_are_the_same_drawn_together(n, seeds):
    assert_same_as_alone(loads(SHARED_DRAWS), n, seeds)


@pytest.mark.parametrize(("n", "seeds"), [(1, range(40)), (300, range(100))])
def test_ragged_rows_labels_and_gaps_are_the_same_drawn_together(n, seeds):
    assert_same_as_alone(loads(RAGGED), n, seeds)


def test_a_power_with_a_shared_exponent_rounds_as_it_does_alone():
    more = "  more: x^power + power^x + 1.3^(power + (x > 0)) + Weibull(shape, scale=1)"
    assert_same_as_alone(loads(SHARED_DRAWS + more), 500, SEEDS)


def test_requests_and_filtered_tables_are_the_same_drawn_together():
    assert_same_as_alone(load("binary"), 9, SEEDS, do={"treat": 1}, include=["p", "y(treat=0)"])
    assert_same_as_alone(loads("outcomes: {y: 'Normal(0, 1)'}\nkeep: y > 1"), 4, range(20))


@pytest.mark.slow
def test_a_market_is_drawn_in_turn():
    assert_same_as_alone(load("bookings"), 20, [3, 4], calls=2)


def test_the_ways_to_read_samples_agree():
    samples = load("l0").samples(3, np.array([8, 9]))
    assert (len(samples), list(samples.sizes), samples["y"].shape) == (2, [3, 3], (2, 3))
    np.testing.assert_array_equal(samples["y"][1], samples[-1]["y"])
    np.testing.assert_array_equal(samples.frame().loc[9, "y"], samples.columns["y"][3:])
    first = samples[0]
    first.loc[:, "y"] = 0.0
    assert samples["y"].all()


def test_the_error_is_that_of_the_first_seed_that_fails():
    world = loads("n: 2\noutcomes: {y: 'sqrt(Normal(1, 1))'}")
    with pytest.raises(WorldError) as alone:
        for seed in range(50):
            world.sample(seed=seed)
    with pytest.raises(WorldError) as together:
        world.samples(seeds=range(50))
    assert str(together.value) == str(alone.value)


@pytest.mark.parametrize("seeds", [(), 100, "12", [1, -1], [0.5], [None]])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(WorldError, match="seed"):
        load("l0").samples(5, seeds)


def test_samples_of_unequal_size_form_no_matrix():
    with pytest.raises(WorldError, match="differ in size"):
        loads(RAGGED).samples(seeds=range(9))["spend"]

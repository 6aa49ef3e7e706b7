"""A compact sampler, as studies use, gives the values of a plain one in fewer bytes."""

import numpy as np
import pytest

from lyra_dsl import loads
from lyra_dsl.codegen import Sampler
from lyra_dsl.codegen.replications import Replicator

PANEL = """
levels:
  unit: n
  day: {{size: {days}, ordered: true, first: {first}}}
  visit: {{within: [unit, day], size: visits}}
latent:
  visits per unit, day: Poisson(0.7)
outcomes:
  y per visit: Bernoulli(0.5)
  z per visit: Poisson(3)
{more}
"""


def assert_same_samples(world, seeds):
    table, values = world.compiled.sampler().table, world.compiled.binding.values
    replicator = Replicator(Sampler(table, is_compact=True))
    stores, sizes = replicator.stores(values, seeds)
    columns, alone = replicator.sampler.layout.as_columns(stores), [world.columns(seed=seed) for seed in seeds]
    assert sizes.tolist() == [len(sample["y"]) for sample in alone]
    for name, found in columns.items():
        assert np.array_equal(found, np.concatenate([sample[name] for sample in alone])), name
    return columns


@pytest.mark.parametrize("seeds", [[4], [4, 5, 6]])
@pytest.mark.parametrize(
    ("days", "first", "dtype"),
    [(127, 0, np.int8), (129, 0, np.int16), (100, 30, np.int16), (5, 40_000, np.int32), (5, 2**31, np.int64)],
)
def test_positions_take_as_few_bytes_as_hold_them(days, first, dtype, seeds):
    world = loads("n: 6" + PANEL.format(days=days, first=first, more=""))
    assert assert_same_samples(world, seeds)["day"].dtype == dtype


@pytest.mark.parametrize("more", ["", "keep: z > 2"])
def test_samples_without_rows_keep_their_places(more):
    assert_same_samples(loads("n: 1" + PANEL.format(days=2, first=0, more=more)), list(range(30)))

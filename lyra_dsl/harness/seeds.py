"""Which seed each replication gets, and the global generators that users' code may draw from."""

import random
from typing import Any

import numpy as np

SEEDS = 2**32  # the most that np.random.seed takes, which a world written in Python may call
_GOLDEN_STRIDE = 2_654_435_761  # keeps the runs of nearby seeds far apart


def replication_seed(seed: int, index: Any) -> Any:
    """The seed of the sample of replication `index`, which may be an array. With `seed` 0 they are 0, 1, 2..."""
    return (seed * _GOLDEN_STRIDE % SEEDS + index) % SEEDS


def seed_globals(seed: int) -> None:
    """Make code that draws from the global generators repeat itself, as scikit-learn and DoubleML do by default."""
    np.random.seed(seed)
    random.seed(seed)


def global_generator(which: int) -> object:
    """NumPy's, or Python's: the objects behind `np.random.random` and `random.random`."""
    draw: Any = (np.random.random, random.random)[which]
    return draw.__self__

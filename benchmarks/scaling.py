"""How time grows with periods and clusters, and how much memory a sample takes beyond its result."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lyra_dsl
from benchmarks.measure import Jobs, Row, peak_bytes, race
from benchmarks.sampling import sizes
from benchmarks.subjects import SUBJECTS

# Leaves room for a result that no longer fits the processor's cache.
ABOUT_AS_FAST = 0.7
# The world, its smaller n, and the param that counts its periods.
GROWN = [("switchback", 400, "H"), ("staggered_panel", 15_000, "T"), ("long_panel", 200, "periods")]
WEIGHED = ["binary", "switchback", "staggered_panel", "clustered", "interference", "long_panel"]


def _growth(name: str, n: int, periods: str) -> Iterator[Row]:
    world = lyra_dsl.load(SUBJECTS[name].path)
    stretched: dict[str, Any] = {periods: 10 * world.params[periods]}
    for what, larger in [
        ("clusters", partial(world.sample, 10 * n, seed=1)),
        ("periods", partial(world.with_params(**stretched).sample, n, seed=1)),
    ]:
        small, large = race(partial(world.sample, n, seed=1), larger)
        yield Row("scaling", f"{name}, 10× the {what}", "10× the smaller sample", 10 * small, large, ABOUT_AS_FAST)


def _memory(name: str) -> Iterator[Row]:
    n = sizes(SUBJECTS[name])["large"]
    sample = partial(lyra_dsl.load(SUBJECTS[name].path).sample, n, seed=1)
    result = int(sample().memory_usage().sum())
    yield Row("peak memory", f"{name}, n = {n:,}", "twice the result", 2 * result, peak_bytes(sample), 1.0, "B")


def jobs() -> Jobs:
    return {
        **{f"scaling/{name}": partial(_growth, name, n, periods) for name, n, periods in GROWN},
        **{f"memory/{name}": partial(_memory, name) for name in WEIGHED},
    }

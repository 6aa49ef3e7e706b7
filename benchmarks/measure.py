"""A row of the table, and the clocks behind it."""

import tracemalloc
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter

Work = Callable[[], object]


@dataclass(frozen=True)
class Row:
    """Our cost beside a baseline's. `target` is the least ratio that we aim for."""

    group: str
    name: str
    baseline: str
    baseline_cost: float
    cost: float
    target: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.baseline_cost / self.cost


# Measurements that have yet to run, under the names by which the command line picks them.
Jobs = dict[str, Callable[[], Iterable[Row]]]


def time_once(work: Work) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def _best_of_turn(work: Work, turn: float) -> float:
    times = [time_once(work)]
    while sum(times) < turn:
        times.append(time_once(work))
    return min(times)


def _best_times(works: list[Work], budget: float, turn: float = 0) -> list[float]:
    for work in works:
        work()
    deadline = perf_counter() + budget
    rounds: list[list[float]] = []
    while len(rounds) < 2 or perf_counter() < deadline:
        rounds.append([_best_of_turn(work, turn) for work in works])
    return [min(times) for times in zip(*rounds, strict=True)]


def best_time(work: Work, budget: float = 0.3) -> float:
    """The least time of at least two runs after a warm-up, repeating for `budget` seconds."""
    return _best_times([work], budget)[0]


def race(baseline: Work, ours: Work, budget: float = 0.3, turn: float = 0) -> tuple[float, float]:
    """Both best times. The two take turns, of one run or of `turn` seconds, so that a busy machine slows them alike."""
    theirs, mine = _best_times([baseline, ours], budget, turn)
    return theirs, mine


def peak_bytes(work: Work) -> int:
    """The most memory that Python and NumPy held at once for this work."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

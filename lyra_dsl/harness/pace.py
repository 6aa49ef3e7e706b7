"""How long a job's replications take, and so how many go into its next batch."""

import copy
import math

from lyra_dsl.harness.replication import Job

_GROWTH = 4  # a batch of users' code is at most this many times the last, since their times may vary widely
_TELLING_SECONDS, _SLOW_SECONDS = 0.05, 2.5
_LEAST_SECONDS_A_ROW = 6e-9  # to draw and fit it
_TIMES_THE_SHORTEST = 4  # a batch lasts this long, so that what it costs to make one at all stays a small part


class Pace:
    """`seconds_each` is a first guess until it `is_known`.

    Our own estimators cost far less for each sample in a large batch than in a small one, and more so where the world
    loops over periods. So their batches never get very small, and only a full or a long one tells their pace.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._is_ours = job, not job.runs_users_code
        self.seconds_each, self.is_known = 0.0, False
        self._shortest = math.inf  # of the batches so far
        self._full_batches = 0
        self._most = min(2, job.samples_at_once) if self._is_ours else 1

    @property
    def least_seconds_each(self) -> float:
        """Until the pace is known, the rows give a bound. It waits for a first batch, whose compiling forks inherit."""
        if self.is_known:
            return self.seconds_each
        return _LEAST_SECONDS_A_ROW * self._job.rows * len(self._job.estimators) if self.seconds_each else 0

    def for_another(self, job: Job) -> "Pace":
        """What to expect of the same estimators in another setting."""
        other = copy.copy(self)
        other._job = job
        other.seconds_each *= max(job.rows / self._job.rows, 1)
        return other

    def size(self, seconds: float) -> int:
        """Of a batch that takes about this long."""
        if not self.seconds_each:
            return self._most
        at_once = self._job.samples_at_once
        least = min(_TIMES_THE_SHORTEST * self._shortest / self.seconds_each, at_once) if self._is_ours else 1
        size = max(1, int(min(self._most, max(seconds / self.seconds_each, least))))
        return size - size % at_once or size  # the sampler prepares anew for each number of samples

    def record(self, count: int, seconds: float, is_last: bool) -> None:
        """A batch of so many replications took so long."""
        # The first pays for imports and caches, so it says little about the rest unless it is very slow.
        is_warm = self._shortest < math.inf or seconds > _SLOW_SECONDS
        self._full_batches += count >= self._job.samples_at_once  # the first of these pays for its memory
        is_telling = not self._is_ours or is_last or self._full_batches > 1 or seconds > _TELLING_SECONDS
        self.is_known |= is_warm and is_telling
        self.seconds_each, self._shortest = seconds / count, min(seconds, self._shortest)
        if self._is_ours:
            self._most = 2**62 if self.is_known else self._job.samples_at_once
        elif is_warm:
            self._most = max(self._most, _GROWTH * count)

    def start_over(self) -> None:
        """After a crash, which costs the whole of its batch."""
        self._most = 1

"""The fits that one job still lacks, and the ledgers of those that are done."""

import numpy as np

from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.replication import Batch, Crash, Fit, Job, Outcome

CRASHED = "the process died"  # how the message of such a failure begins
_LONGEST_SECONDS = 2.0  # a batch that was misjudged then ends, so that its fits are stored and the rest shared out
_MOST_CRASHES = 8  # in a row. Each costs two new processes


class Backlog:
    def __init__(self, job: Job, size: int, ledgers: list[Ledger] | None = None) -> None:
        self.job, self.ledgers = job, ledgers or [Ledger.empty(size) for _ in job.estimators]
        self.want(False)
        self._suspects: set[Fit] = set()
        self._crashed: set[Fit] = set()

    def want(self, fits: Array | bool) -> None:
        """Wait for those of these fits, by estimator and replication, that are not done."""
        self.wanted = fits & ~np.array([ledger.done for ledger in self.ledgers])
        self.waiting = np.flatnonzero(self.wanted.any(axis=0))

    def take(self, size: int) -> Batch:
        indexes, self.waiting = self.waiting[:size], self.waiting[size:]
        return Batch(indexes, self.wanted[:, indexes], _LONGEST_SECONDS)

    def record(self, outcome: Outcome) -> None:
        """What a batch had no time for is put back."""
        indexes = outcome.batch.indexes
        for ledger, part in zip(self.ledgers, outcome.ledgers, strict=True):
            ledger.record(indexes, part)
        if outcome.count < len(indexes):
            self.wanted[:, indexes] &= ~np.array([part.done for part in outcome.ledgers])
            self.waiting = np.union1d(indexes[self.wanted[:, indexes].any(axis=0)], self.waiting)

    def record_crash(self, crash: Crash) -> None:
        """Put the batch back. A fit fails when it crashes twice, since one death may have had another cause."""
        self.waiting = np.union1d(crash.batch.indexes, self.waiting)
        if crash.fit is None:
            return
        if crash.fit not in self._suspects:
            self._suspects.add(crash.fit)
            return
        estimator, index = crash.fit
        self._fail(estimator, np.array([index]), f"{CRASHED}: {crash.how}")
        self._crashed.add(crash.fit)
        # By replication and not by time, since a resumed run tries its scattered failures one after another.
        if all((estimator, index - back) in self._crashed for back in range(_MOST_CRASHES)):
            rest = self.waiting[self.wanted[estimator, self.waiting]]
            self._fail(estimator, rest, f"not tried, after {_MOST_CRASHES} crashes in a row")
        self.waiting = self.waiting[self.wanted[:, self.waiting].any(axis=0)]

    def _fail(self, estimator: int, indexes: Array, message: str) -> None:
        self.wanted[estimator, indexes] = False
        for index in indexes.tolist():
            self.ledgers[estimator].write(index, {}, message)

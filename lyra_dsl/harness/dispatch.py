"""Cutting the missing replications into batches, and getting them run."""

import math
import multiprocessing
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.estimators.custom import describe
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.replication import Batch, Job, Outcome
from lyra_dsl.version import __version__

_BATCH_SECONDS = 0.25
_GROWTH = 4  # a batch is at most this many times the last, since early timings are rough
# What workers must save to be worth starting: a fork, or a new interpreter with its imports.
_FORK_SECONDS, _LAUNCH_SECONDS = 0.15, 2.5


class Backlog:
    """The replications that one job still lacks, and how long one takes."""

    def __init__(self, job: Job, ledgers: list[Ledger], size: int) -> None:
        self.job, self.ledgers = job, ledgers
        self._wanted = np.array([~ledger.done[:size] for ledger in ledgers])
        self.waiting = np.flatnonzero(self._wanted.any(axis=0))
        self._next_size = 1
        self._timings = 0
        self.seconds_each = 0.0

    def take(self, seconds: float, most: float = math.inf) -> Batch:
        size = max(1, int(min(self._next_size, most, seconds / (self.seconds_each or 1e-9))))
        indexes, self.waiting = self.waiting[:size], self.waiting[size:]
        return Batch(indexes, self._wanted[:, indexes])

    def record(self, outcome: Outcome) -> None:
        batch = outcome.batch
        for e, (ledger, wanted) in enumerate(zip(self.ledgers, batch.wanted, strict=True)):
            errors = {index: message for (whose, index), message in outcome.errors.items() if whose == e}
            ledger.record(batch.indexes[wanted], outcome.estimates[e, wanted], errors)
        self._timings += 1
        # A first replication pays for imports and caches, so it says little about the rest unless it is very slow.
        if self._timings > 1 or outcome.seconds > _LAUNCH_SECONDS:
            self.seconds_each = outcome.seconds / len(batch.indexes)
            self._next_size = max(self._next_size, _GROWTH * len(batch.indexes))


class Dispatcher:
    """Fills the backlogs' ledgers, and calls `advance` with the number of replications in each finished batch."""

    def __init__(self, backlogs: list[Backlog], advance: Callable[[int], None]) -> None:
        self._backlogs = [backlog for backlog in backlogs if len(backlog.waiting)]
        self._advance = advance
        self._left = sum(len(backlog.waiting) for backlog in backlogs)

    def run_locally(self, workers: int | None) -> None:
        """Start in this process, and hand over to workers as soon as the work left would repay them."""
        if multiprocessing.current_process().daemon:
            workers = 1  # such a process may have no children
        for backlog in self._backlogs:
            while len(backlog.waiting):
                if workers != 1 and (seconds_left := backlog.seconds_each * self._left) > 2 * _FORK_SECONDS:
                    workers = self._hand_over(workers, seconds_left)
                if len(backlog.waiting):
                    self._record(backlog, backlog.job.run(backlog.take(_BATCH_SECONDS / 2)))

    def run_on_dask(self, address: str) -> None:
        from lyra_dsl.harness import pools

        packed = self._packed()
        if packed:
            with pools.dask_pool(address) as pool:
                self._run_on(pool.executor.submit, pool.slots, packed)

    def _hand_over(self, workers: int | None, seconds_left: float) -> int | None:
        """Finish on workers if that pays. Returns the number of workers to consider from here on."""
        from loky import cpu_count

        from lyra_dsl.harness import pools

        count = min(workers or cpu_count(), self._left)
        fork = pools.can_fork([backlog.job for backlog in self._backlogs])
        if seconds_left * (1 - 1 / count) <= (_FORK_SECONDS if fork else _LAUNCH_SECONDS):
            return workers
        try:
            packed = self._packed()
        except WorldError:
            return 1  # what holds a lock or a connection can still run here
        with pools.local_pool(count, fork) as pool:
            self._run_on(pool.executor.submit, pool.slots, packed)
        return 1

    def _packed(self) -> dict[Backlog, bytes]:
        from lyra_dsl.harness.pools import pack

        return {backlog: pack(backlog.job) for backlog in self._backlogs if len(backlog.waiting)}

    def _run_on(
        self, submit: Callable[..., Future[Outcome]], slots: Callable[[], int], packed: dict[Backlog, bytes]
    ) -> None:
        from lyra_dsl.harness.pools import run_packed

        queue = list(packed)
        running: dict[Future[Outcome], Backlog] = {}
        while queue or running:
            try:
                room = 2 * slots()  # one running and one waiting for each
                while queue and len(running) < room:
                    backlog = queue[0]
                    # Batches shrink towards the end, so that the workers finish together.
                    batch = backlog.take(_BATCH_SECONDS, len(backlog.waiting) / room if len(queue) == 1 else math.inf)
                    running[submit(run_packed, __version__, packed[backlog], batch)] = backlog
                    if not len(backlog.waiting):
                        queue.pop(0)
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                outcome = future.result()
            except BrokenExecutor as error:
                raise WorldError("a worker process died: an estimator crashed it, or memory ran out") from error
            except Exception as error:
                raise WorldError(f"the workers could not go on: {describe(error)}") from error
            self._record(running.pop(future), outcome)

    def _record(self, backlog: Backlog, outcome: Outcome) -> None:
        backlog.record(outcome)
        self._left -= len(outcome.batch.indexes)
        self._advance(len(outcome.batch.indexes))

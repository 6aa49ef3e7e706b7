"""Deciding where batches run, and getting them run.

- Built-in estimators start in this process, and move to workers once the work left would repay them.
- Named estimators are imported only by workers, so nothing that they do can reach this process.
- A function or a world that was passed as an object starts here, like the built-ins. A copy may lack something that
  the original depends on, so a worker's first results are compared with this process's.
"""

import contextlib
import importlib
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.backlog import Backlog
from lyra_dsl.harness.first_answers import FirstAnswers
from lyra_dsl.harness.isolation import guarded
from lyra_dsl.harness.ledger import same
from lyra_dsl.harness.notices import Watch, say
from lyra_dsl.harness.pace import Pace
from lyra_dsl.harness.packing import Unsendable, pack
from lyra_dsl.harness.pools import KEPT, LocalPool, Pool, died_loading
from lyra_dsl.harness.replication import Batch, Crash, Job, Marker, Outcome
from lyra_dsl.harness.sweeps import in_sweeps, joined
from lyra_dsl.harness.worker import can_fork_for_users_code
from lyra_dsl.harness.worker_process import INHERITED

_BATCH_SECONDS, _LAST_BATCH_SECONDS = 0.25, 0.01
# What workers must save to be worth starting: a fork, or a new interpreter with its imports.
_FORK_SECONDS, _LAUNCH_SECONDS = 0.09, 2.5
_MOST_DEATHS_BETWEEN_FITS = 3


class Dispatcher:
    """Fills the backlogs' ledgers, and calls `advance` whenever one has gained something."""

    def __init__(
        self, backlogs: list[Backlog], workers: int | None, scheduler: str | None, advance: Callable[[Backlog], None]
    ) -> None:
        self._members = {joined(members): members for members in in_sweeps(backlogs)}
        self._backlogs = {backlog.job: backlog for backlog in self._members}
        self._workers, self._scheduler, self._advance = workers, scheduler, advance
        self._by_estimators = {it.job.names.estimators: it.job for it in backlogs}  # scenarios may differ in them
        self._holds_objects = any(job.holds_users_objects for job in self._backlogs)
        self._is_named = any(job.runs_users_code for job in self._backlogs) and not self._holds_objects
        kept = KEPT.get() if self._is_named else None  # its workers are older than these jobs, so they inherit none
        fork = not kept and can_fork_for_users_code() if self._is_named else sys.platform == "linux"
        # An object runs here too, and may start threads at any time.
        self._local = kept or LocalPool(1, can_fork_for_users_code if self._holds_objects else lambda: fork)
        self._pool: Pool | None = self._local if self._is_named else None  # without one, batches run here
        self._start_seconds: float | None = None
        self._paces: dict[Job, Pace] = {}
        self._known_paces: dict[tuple[str, ...], Pace] = {}  # the latest, for each set of estimators
        self._packed: dict[Job, bytes] = {}
        is_inherited = fork and scheduler is None and not self._holds_objects
        self._inherited = {job: b"job %d" % id(job) for job in self._backlogs if is_inherited}
        INHERITED.update((name, job) for job, name in self._inherited.items())
        self._compared: set[tuple[str, str]] = set()
        self._first_answers = FirstAnswers()
        self._watch = Watch(Marker())
        self._deaths = 0

    def start(self) -> None:
        """Find out now if an estimator can't be imported, or the cluster reached."""
        if self._is_named:
            if self._local.can_fork():
                importlib.import_module("pandas")  # once for all the workers
            started = time.perf_counter()
            for job in self._by_estimators.values():
                self._local.call(job, self._inherited.get(job) or pack(job), attrgetter("seed"))
            self._local.load_seconds = max(self._local.load_seconds, time.perf_counter() - started)
            self._start_seconds = max(_FORK_SECONDS, self._local.load_seconds)
        if self._scheduler is not None:
            from lyra_dsl.harness.cluster import DaskPool

            self._pool = DaskPool(self._scheduler)

    def close(self) -> None:
        for name in self._inherited.values():
            INHERITED.pop(name, None)
        self._local.close()
        if self._pool:
            self._pool.close()

    def fingerprints(self) -> dict[str, str]:
        """Of the estimators, by name."""
        found: dict[str, str] = {}
        for names, job in self._by_estimators.items():
            own = self._local.call(job, pack(job), Job.fingerprints) if self._is_named else job.fingerprints()
            found.update(zip(names, own, strict=True))
        return found

    def keep_out_of_this_process(self) -> None:
        """For estimators that are known to crash."""
        self._pool = self._pool or self._local

    def run(self, chores: Iterable[object] = ()) -> None:
        """Until no backlog is waiting for anything.

        The `chores` are stepped through while workers are busy, or else before the bulk of the work.
        """
        steps = iter(chores)
        for backlog, members in self._members.items():
            backlog.want(np.vstack([member.wanted for member in members]))
        try:
            self._run(steps)
        except Unsendable as error:
            if self._scheduler is not None:
                raise
            say(f"The study stays in this process, since {error}")
            self.close()
            self._pool, self._workers = None, 1
            for backlog in self._backlogs.values():
                backlog.want(backlog.wanted)
            self._run(steps)
        except WorldError:
            self._local.abandon_batches()  # without naming their fits, which are not at fault
            raise
        deque(steps, maxlen=0)

    def _run(self, chores: Iterator[object]) -> None:
        queue = [backlog for backlog in self._backlogs.values() if len(backlog.waiting)]
        left, running = sum(len(backlog.waiting) for backlog in queue), 0
        while queue or running:
            if queue:
                self._consider_more_workers(self._pace_of(queue[0].job), left)
            pool = self._pool
            if queue and not (pool and running >= pool.room):
                backlog, job = queue[0], queue[0].job
                batch = backlog.take(self._next_size(job, left))
                left -= len(batch.indexes)
                if not len(backlog.waiting):
                    queue.pop(0)
                if pool:
                    pool.submit(job, self._pack(job), batch)
                    running += 1
                    continue
                if self._paces[job].is_known:
                    deque(chores, maxlen=0)
                answer: Outcome | Crash = self._run_here(job, batch)
            elif pool:
                while not pool.is_ready() and next(chores, None) is not None:
                    pass
                job, answer = pool.collect()
                running -= 1
                if isinstance(answer, Outcome):
                    self._compare(job, answer)
            backlog = self._backlogs[job]
            waiting = len(backlog.waiting)
            if isinstance(answer, Outcome):
                self._record(backlog, answer)
            else:
                self._record_crash(backlog, answer)
            if len(backlog.waiting) != waiting:  # some of the batch was put back
                left += len(backlog.waiting) - waiting
                queue = [each for each in dict.fromkeys([backlog, *queue]) if len(each.waiting)]

    def _pace_of(self, job: Job) -> Pace:
        if job not in self._paces:
            known = self._known_paces.get(job.names.estimators)
            self._paces[job] = known.for_another(job) if known else Pace(job)
        return self._paces[job]

    def _next_size(self, job: Job, left: int) -> int:
        pace, pool = self._paces[job], self._pool
        if pool is None:
            return pace.size(_BATCH_SECONDS / 2)
        # Batches shrink towards the end, so that the workers finish together.
        share = left * pace.seconds_each / (2 * pool.room) if pool.room > 1 else math.inf
        return pace.size(min(_BATCH_SECONDS, max(share, _LAST_BATCH_SECONDS)))

    def _consider_more_workers(self, pace: Pace, left: int) -> None:
        seconds = pace.least_seconds_each * left
        if self._workers == 1 or self._scheduler is not None or seconds <= 2 * _FORK_SECONDS:
            return
        self._workers = self._workers or _cores()
        if self._start_seconds is None:
            self._start_seconds = _FORK_SECONDS if self._local.can_fork() else _LAUNCH_SECONDS
        count = min(self._workers, left)
        if count > self._local.room and seconds * (1 - 1 / count) > self._start_seconds:
            self._pool, self._local.room = self._local, count

    def _pack(self, job: Job) -> bytes:
        if job in self._inherited:
            return self._inherited[job]
        if job not in self._packed:
            self._packed = {job: pack(job)}  # only the last, since each may hold the user's data
            if self._is_named and self._scheduler is not None:
                # A cluster lacks the user's files, so it gets what importing them made, if that can be sent.
                with contextlib.suppress(Unsendable):
                    self._packed[job] = self._local.call(job, self._packed[job], pack)
        return self._packed[job]

    def _run_here(self, job: Job, batch: Batch) -> Outcome:
        if not job.runs_users_code:
            return job.run(batch, self._watch.marker)
        with guarded(), self._watch.from_a_thread(job.names):
            return job.run(batch, self._watch.marker)

    def _compare(self, job: Job, outcome: Outcome) -> None:
        """Run each estimator's first success again here, and its first failure of each kind."""
        if not job.holds_users_objects:
            return
        for e, at in np.argwhere([ledger.done for ledger in outcome.ledgers]).tolist():
            index = outcome.batch.indexes[at : at + 1]
            error = outcome.ledgers[e].errors.get(at, "")
            kind = job.names.estimators[e], error.partition(":")[0]
            # A cluster may have other processors and libraries, and so other last digits.
            if kind in self._compared or (self._scheduler is not None and not error):
                continue
            self._compared.add(kind)
            alone = Batch(index, np.arange(len(job.estimators))[:, None] == e)
            there = outcome.ledgers[e].first_number(at)
            if same(here := self._run_here(job, alone).ledgers[e].first_number(0), there):
                continue
            again = self._run_here(job, alone).ledgers[e].first_number(0)
            if not math.isnan(again) if math.isnan(there) else same(here, again):  # otherwise it is random anywhere
                fit = job.names.of((e, int(index[0])))
                raise Unsendable(f"{fit} gives {here:g} here, and on a worker {error or format(there, 'g')}")

    def _record(self, backlog: Backlog, outcome: Outcome) -> None:
        backlog.record(outcome)
        pace = self._paces[backlog.job]
        pace.record(outcome.count, outcome.seconds, is_last=not len(backlog.waiting))
        if pace.is_known:
            self._known_paces[backlog.job.names.estimators] = pace
        self._first_answers.check(backlog, outcome)
        self._deaths = 0
        self._advance_members(backlog)

    def _record_crash(self, backlog: Backlog, crash: Crash) -> None:
        self._deaths += crash.fit is None
        if self._pool and self._deaths >= _MOST_DEATHS_BETWEEN_FITS * self._pool.room:
            raise died_loading(backlog.job, crash)
        backlog.record_crash(crash)
        self._paces[backlog.job].start_over()
        self._advance_members(backlog)

    def _advance_members(self, backlog: Backlog) -> None:
        for member in self._members[backlog]:
            self._advance(member)


def _cores() -> int:
    """loky knows a container's quota, but takes longer to import than one worker too many costs."""
    if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) <= 2:
        return cores
    from loky import cpu_count

    return int(cpu_count())

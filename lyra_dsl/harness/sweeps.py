"""Settings that differ only in the values of some params, run as one job so that they share their draws."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lyra_dsl.codegen.scenarios import SharedDraws, Source, most_together
from lyra_dsl.harness.backlog import Backlog
from lyra_dsl.harness.draws import source_of
from lyra_dsl.harness.estimators import Declared
from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.replication import Job
from lyra_dsl.harness.setting import Setting

_MOST_SETTINGS = 10  # more save little, and take longer to compile
_FEWEST_ROWS = 3_000_000  # in all the settings' samples, which repay that compiling


@dataclass(frozen=True, eq=False)
class Sweep(Job):
    """It has the estimators of each of its `jobs` in turn, and the `setting` of the first."""

    jobs: tuple[Job, ...]

    @property
    def settings(self) -> tuple[Setting, ...]:
        return tuple(setting for job in self.jobs for setting in job.settings)

    def shared_draws(self, wanted: Array) -> SharedDraws:
        by_job = zip(self.jobs, wanted.reshape(len(self.jobs), -1), strict=True)
        return SharedDraws(source for job, fits in by_job if fits.any() for source in _sources(job))


def in_sweeps(backlogs: Sequence[Backlog]) -> Iterator[list[Backlog]]:
    """The backlogs of one study, in groups that are best run as one."""
    alike = defaultdict(list)
    for backlog in backlogs:
        job = backlog.job
        rows = job if job.runs_users_code or not backlogs[1:] else tuple(source.rows for source in _sources(job))
        alike[job.names.estimators, rows].append(backlog)
    for left in alike.values():
        is_long = len(left) * left[0].job.rows * len(left[0].ledgers[0].done) >= _FEWEST_ROWS
        while left:
            sweeps = math.ceil(len(left) / _MOST_SETTINGS)
            some = left[: math.ceil(len(left) / sweeps)]  # all of about one size
            count = _most_together([each.job for each in some]) if is_long and some[1:] else 1
            yield left[:count]
            left = left[count:]


def joined(backlogs: Sequence[Backlog]) -> Backlog:
    """One backlog that fills the ledgers of them all."""
    if not backlogs[1:]:
        return backlogs[0]
    jobs, ledgers = tuple(each.job for each in backlogs), [ledger for each in backlogs for ledger in each.ledgers]
    estimators, tasks = sum((job.estimators for job in jobs), ()), sum((job.tasks for job in jobs), ())
    return Backlog(Sweep(jobs[0].setting, estimators, tasks, jobs[0].criteria, jobs[0].seed, jobs), 0, ledgers)


def _most_together(jobs: Sequence[Job]) -> int:
    return min(map(most_together, zip(*map(_sources, jobs), strict=True)))


def _sources(job: Job) -> list[Source]:
    """What its estimators, all of them ours, draw from."""
    setting, found = job.setting, []
    for estimator, task in zip(job.estimators, job.tasks, strict=True):
        if isinstance(estimator, Declared):
            found += estimator.sources(setting.world, setting.n)
        else:
            found.append(source_of(setting, task.views[0], job.columns_read))
    return found

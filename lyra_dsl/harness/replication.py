"""Drawing samples and fitting them: the work that may run anywhere."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lyra_dsl.codegen.scenarios import SharedDraws
from lyra_dsl.fitting.reuse import reusing
from lyra_dsl.fitting.stacks import batch_size
from lyra_dsl.harness.answers import Key, WrongAnswer
from lyra_dsl.harness.criteria import Criteria
from lyra_dsl.harness.draws import Draws, source_of
from lyra_dsl.harness.estimators import BuiltIn, Custom, Declared, Estimator
from lyra_dsl.harness.estimators.estimate import Answers
from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.fingerprint import fingerprint
from lyra_dsl.harness.fitted_models import ModelScorer
from lyra_dsl.harness.fitters import KEYS, NO_SAMPLE, BatchFitter, SingleFitter, takes_batches
from lyra_dsl.harness.isolation import forget_past_warnings, noting_signals, noting_warnings
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.messages import WITHHELD, describe
from lyra_dsl.harness.seeds import replication_seed
from lyra_dsl.harness.setting import Setting
from lyra_dsl.harness.tasks import Task

Fit = tuple[int, int]  # the place of an estimator in its job, and a replication


@dataclass(frozen=True)
class Batch:
    """Some replications of a job. `wanted[e, k]` says whether estimator e still lacks replication `indexes[k]`.

    It ends early if it takes longer than `seconds`.
    """

    indexes: Array
    wanted: Array
    seconds: float = math.inf


@dataclass
class Outcome:
    """What a batch gave. Each estimator has a ledger with a row for each of the batch's replications.

    `wrong` has those of its answers that were of no kind that can be graded. `count` replications were run,
    which are all of them unless the batch ran out of time.
    """

    batch: Batch
    ledgers: list[Ledger]
    wrong: list[list[WrongAnswer]]
    seconds: float = 0.0
    count: int = 0


@dataclass(frozen=True)
class Crash:
    """A worker died in a batch: `how`, and in which fit, if it had begun one."""

    batch: Batch
    fit: Fit | None
    how: str


class Marker:
    """The fit that is running, kept in memory that another thread or process may read."""

    BYTES = 16

    def __init__(self, memory: Any = None) -> None:
        self._cells = memoryview(bytearray(self.BYTES) if memory is None else memory).cast("q")

    def set(self, estimator: int, index: int) -> None:
        self._cells[0], self._cells[1] = estimator + 1, index

    def clear(self) -> None:
        self._cells[0] = 0

    @property
    def fit(self) -> Fit | None:
        estimator, index = self._cells
        return (estimator - 1, index) if estimator else None


class Names(NamedTuple):
    """All that it takes to tell the user which fit of a job is meant."""

    settings: tuple[str, ...]
    estimators: tuple[str, ...]
    seed: int

    def of(self, fit: Fit) -> str:
        estimator, index = fit
        return (
            f"{self.estimators[estimator]} on seed {replication_seed(self.seed, index)} of {self.settings[estimator]}"
        )


@dataclass(frozen=True, eq=False)
class Job:
    """The estimators of one setting, each with its task. They share each sample."""

    setting: Setting
    estimators: tuple[Estimator, ...]
    tasks: tuple[Task, ...]
    criteria: Criteria
    seed: int

    @cached_property
    def runs_users_code(self) -> bool:
        return not self.setting.compiled or not all(isinstance(each, BuiltIn | Declared) for each in self.estimators)

    @property
    def holds_users_objects(self) -> bool:
        return not self.setting.compiled or any(isinstance(estimator, Custom) for estimator in self.estimators)

    def fingerprints(self) -> list[str]:
        """Of the estimators, once the named ones are loaded."""
        loaded: Any = self.estimators
        codes = [
            e.own_name if isinstance(e, BuiltIn) else e.text if isinstance(e, Declared) else e.function for e in loaded
        ]
        return [fingerprint(code, dict(e.options.keywords)) for code, e in zip(codes, loaded, strict=True)]

    @property
    def settings(self) -> tuple[Setting, ...]:
        """That of each estimator."""
        return (self.setting,) * len(self.estimators)

    @cached_property
    def names(self) -> Names:
        return Names(tuple(it.label for it in self.settings), tuple(it.name for it in self.estimators), self.seed)

    @property
    def rows(self) -> int:
        """Of the first sample."""
        return max(1, *(task.design.shape[0] for task in self.tasks))

    @cached_property
    def samples_at_once(self) -> int:
        """How many to draw and fit together, which bounds the memory."""
        if not self.setting.compiled:
            return min(batch_size(*task.design.shape) for task in self.tasks)
        sources = {source_of(self.setting, view, self.columns_read) for task in self.tasks for view in task.views}
        return min(source.replicator.batch(source.values) for source in sources)

    @cached_property
    def columns_read(self) -> frozenset[str] | None:
        """By the built-in estimators. None where users' code gets whole frames."""
        if self.runs_users_code:
            return None
        pairs = zip(self.estimators, self.tasks, strict=True)
        by_role = [each.columns(task.design.roles) for each, task in pairs if isinstance(each, BuiltIn)]
        return frozenset(name for own in by_role for names in own.values() for name in names)

    def shared_draws(self, wanted: Array) -> SharedDraws:
        """For the fits that are wanted, by estimator and replication. A single setting shares nothing."""
        return SharedDraws()

    def run(self, batch: Batch, marker: Marker) -> Outcome:
        with noting_signals() as interruptions, noting_warnings(self.setting.withholds) as warned:
            run = _Run(self, batch, marker, interruptions, warned)
            for start in range(0, len(batch.indexes), self.samples_at_once):
                run.outcome.count += run.fit(slice(start, start + self.samples_at_once))
                if run.is_late():
                    break
        marker.clear()
        run.outcome.seconds = time.perf_counter() - run.started
        return run.outcome


class _Run:
    """Fills the outcome of one batch. `interruptions` and `warned` fill up as signals and warnings arrive."""

    def __init__(
        self, job: Job, batch: Batch, marker: Marker, interruptions: list[BaseException], warned: list[str]
    ) -> None:
        self._job, self._batch, self._marker, self._interruptions, self._warned = (
            job,
            batch,
            marker,
            interruptions,
            warned,
        )
        self.started = time.perf_counter()
        ledgers = [Ledger.empty(len(batch.indexes)) for _ in job.estimators]
        self.outcome = Outcome(batch, ledgers, [[] for _ in job.estimators])
        self._batched: dict[int, BatchFitter] = {}
        self._single: dict[int, SingleFitter] = {}
        for e, (setting, estimator, task) in enumerate(zip(job.settings, job.estimators, job.tasks, strict=True)):
            if takes_batches(estimator):
                self._batched[e] = BatchFitter(setting, estimator, task, job.criteria)
            else:
                self._single[e] = SingleFitter(estimator, task, job.criteria, str(Path.cwd()))

    def fit(self, part: slice) -> int:
        """Returns the number of replications run. Users' code comes last, so that it can't change a built-in's data."""
        job, indexes, wanted = self._job, self._batch.indexes[part], self._batch.wanted[:, part]
        seeds, shared = replication_seed(job.seed, indexes), job.shared_draws(wanted)
        by_setting = {id(setting): Draws(setting, seeds, job.columns_read, shared) for setting in job.settings}
        with reusing():
            for e in self._batched:
                if len(chosen := np.flatnonzero(wanted[e])):
                    self._fit_together(e, by_setting[id(job.settings[e])], chosen, part.start)
        draws = by_setting[id(job.setting)]
        for at in range(len(indexes)) if self._single else ():
            scorer = ModelScorer(job.setting, int(draws.seeds[at]), job.criteria.threshold)
            places = [e for e in self._single if wanted[e, at]]
            for e in places:
                self._marker.set(e, indexes[at])
                self._fit_alone(e, draws, at, part.start + at, scorer, is_last=e == places[-1])
            if self.is_late():
                return at + 1
        return len(indexes)

    def is_late(self) -> bool:
        return time.perf_counter() - self.started > self._batch.seconds

    def _fit_together(self, e: int, draws: Draws, chosen: Array, start: int) -> None:
        def mark(at: int) -> None:
            self._stop_if_interrupted()
            self._marker.set(e, self._batch.indexes[start + at])

        fitter = self._batched[e]
        mark(chosen[0])
        try:
            answers = fitter.fit(draws, chosen, mark)
        except Exception as error:  # such as a lack of memory
            answers = Answers.blank(len(chosen))
            answers.fail(dict.fromkeys(range(len(chosen)), describe(error, self._job.setting.withholds)))
        self._stop_if_interrupted()
        numbers = dict(zip(KEYS, answers.numbers, strict=True))
        self.outcome.ledgers[e].write_many(start + chosen, numbers, answers.failures, fitter.seconds)

    def _fit_alone(self, e: int, draws: Draws, at: int, row: int, scorer: ModelScorer, is_last: bool) -> None:
        fitter, ledger, warned = self._single[e], self.outcome.ledgers[e], self._warned
        sample, numbers, withhold = None, dict[Key, float](), self._job.setting.withholds
        try:
            sample = fitter.sample(draws, at, is_last)
            if warned:
                warned.clear()
                forget_past_warnings()
            numbers, error = fitter.fit(sample, int(draws.seeds[at]), scorer)
        except KeyboardInterrupt:
            raise
        except WrongAnswer as wrong:
            error = f"what is wrong with its answer is {WITHHELD}" if withhold else wrong.message
            self.outcome.wrong[e].append(WrongAnswer(error, wrong.hint, wrong.limit))  # without its traceback's frames
        except BaseException as raised:
            error = (NO_SAMPLE if sample is None else "") + describe(raised, withhold)
        self._stop_if_interrupted()
        ledger.write(row, numbers, error)
        if numbers:
            ledger.seconds[row] = fitter.seconds
        if warned and sample is not None:
            ledger.warnings[row] = "\n".join(dict.fromkeys(warned))

    def _stop_if_interrupted(self) -> None:
        if self._interruptions:
            raise self._interruptions[0]

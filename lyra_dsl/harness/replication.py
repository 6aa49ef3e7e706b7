"""Drawing samples and fitting them: the work that may run anywhere."""

import math
import os
import time
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lyra_dsl.harness.estimators import BuiltIn, Custom, Estimator
from lyra_dsl.harness.estimators.custom import describe
from lyra_dsl.harness.estimators.record import Array, Design, Estimate
from lyra_dsl.harness.fingerprint import fingerprint
from lyra_dsl.harness.isolation import call_as, forget_past_warnings, noting_signals, noting_warnings
from lyra_dsl.harness.seeds import SEEDS, replication_seed, seed_globals
from lyra_dsl.harness.setting import Setting, columns_of

Fit = tuple[int, int]  # the place of an estimator in its job, and a replication


@dataclass(frozen=True)
class Batch:
    """Some replications of a job. `wanted[e, k]` says whether estimator e still lacks replication `indexes[k]`."""

    indexes: Array
    wanted: Array


@dataclass
class Outcome:
    """What a batch gave. Each estimator has its `errors` and `warnings`, by replication."""

    batch: Batch
    estimates: Array
    errors: list[dict[int, str]]
    warnings: list[dict[int, str]]
    seconds: float = 0.0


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

    setting: str
    estimators: tuple[str, ...]
    seed: int

    def of(self, fit: Fit) -> str:
        estimator, index = fit
        return f"{self.estimators[estimator]} on seed {replication_seed(self.seed, index)} of {self.setting}"


@dataclass(frozen=True, eq=False)
class Job:
    """The estimators of one setting. They share each sample."""

    setting: Setting
    design: Design
    estimators: tuple[Estimator, ...]
    seed: int

    @cached_property
    def runs_users_code(self) -> bool:
        return not self.setting.compiled or not all(isinstance(estimator, BuiltIn) for estimator in self.estimators)

    @property
    def holds_users_objects(self) -> bool:
        return not self.setting.compiled or any(isinstance(estimator, Custom) for estimator in self.estimators)

    def fingerprints(self) -> list[str]:
        """Of the estimators, once the named ones are loaded."""
        loaded: Any = self.estimators
        return [fingerprint(e.formula if isinstance(e, BuiltIn) else e.function) for e in loaded]

    @cached_property
    def names(self) -> "Names":
        return Names(self.setting.label, tuple(estimator.name for estimator in self.estimators), self.seed)

    def run(self, batch: Batch, marker: Marker) -> Outcome:
        started = time.perf_counter()
        estimates = np.full((*batch.wanted.shape, len(Estimate._fields)), np.nan)
        outcome = Outcome(batch, estimates, [{} for _ in self.estimators], [{} for _ in self.estimators])
        draw = self.setting.frame if self.runs_users_code else self.setting.columns
        home = Path.cwd()
        with noting_signals() as interruptions, noting_warnings() as warned:
            for at, (index, wanted) in enumerate(zip(batch.indexes.tolist(), batch.wanted.T.tolist(), strict=True)):
                seed, sample = replication_seed(self.seed, index), None
                for e in compress(range(len(wanted)), wanted):
                    marker.set(e, index)
                    try:
                        sample = draw(seed) if sample is None else sample
                        if warned:
                            warned.clear()
                            forget_past_warnings()
                        result = _checked(self._fit(self.estimators[e], sample, seed, home))
                    except KeyboardInterrupt:
                        raise
                    except BaseException as error:
                        result = ("the world gave no sample: " if sample is None else "") + describe(error)
                    if interruptions:
                        raise interruptions[0]
                    if isinstance(result, str):
                        outcome.errors[e][index] = result
                    else:
                        estimates[e, at] = result
                    if warned and sample is not None:
                        outcome.warnings[e][index] = "\n".join(dict.fromkeys(warned))
        marker.clear()
        outcome.seconds = time.perf_counter() - started
        return outcome

    def _fit(self, estimator: Any, sample: Any, seed: int, home: Path) -> Estimate:
        if isinstance(estimator, BuiltIn):
            return estimator.fit(columns_of(sample) if self.runs_users_code else sample, self.design)
        seed_globals(SEEDS - 1 - seed)  # not the stream that the world may have used
        try:
            with warnings.catch_warnings(), np.errstate():  # what one fit silences or makes an error, it does alone
                estimate: Estimate = call_as(f"{estimator.name} on seed {seed}", estimator.fit, sample.copy())
        finally:
            os.chdir(home)
        return estimate


def _checked(estimate: Estimate) -> Estimate | str:
    """The estimate, or why it is none."""
    point, low, high, _ = estimate
    if math.isfinite(point) and low <= high:
        return estimate
    fault = "an interval that ends before it begins" if low > high else "NaN or an infinite estimate"
    return f"it returned {fault}: ({point:g}, {low:g}, {high:g})"

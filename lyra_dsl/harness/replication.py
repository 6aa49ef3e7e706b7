"""Drawing samples and fitting them: the work that may run anywhere."""

import contextlib
import math
import random
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lyra_dsl.harness.estimators import BuiltIn, Estimator
from lyra_dsl.harness.estimators.custom import describe
from lyra_dsl.harness.estimators.record import Array, Estimate, Roles
from lyra_dsl.harness.seeds import SEEDS, replication_seed, seed_globals
from lyra_dsl.harness.setting import Setting, columns_of
from lyra_dsl.runtime.threads import single_threaded

_TERMINATED = 128 + signal.SIGTERM  # how the command leaves on that signal, through no fault of an estimator


@dataclass(frozen=True)
class Batch:
    """Some replications of a job. `wanted[e, k]` says whether estimator e still lacks replication `indexes[k]`."""

    indexes: Array
    wanted: Array


@dataclass
class Outcome:
    """What a batch gave. `errors` is keyed by estimator and replication."""

    batch: Batch
    estimates: Array
    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Job:
    """The estimators of one setting. They share each sample."""

    setting: Setting
    roles: Roles
    estimators: tuple[Estimator, ...]
    seed: int

    @property
    def runs_users_code(self) -> bool:
        return not self.setting.compiled or not all(isinstance(estimator, BuiltIn) for estimator in self.estimators)

    def run(self, batch: Batch) -> Outcome:
        started = time.perf_counter()
        outcome = Outcome(batch, np.full((*batch.wanted.shape, len(Estimate._fields)), np.nan))
        replicate = self._fit_frame if self.runs_users_code else self._fit_columns
        for at, (index, wanted) in enumerate(zip(batch.indexes.tolist(), batch.wanted.T.tolist(), strict=True)):
            chosen = [e for e, is_wanted in enumerate(wanted) if is_wanted]
            try:
                results = replicate(replication_seed(self.seed, index), [self.estimators[e] for e in chosen])
            except Exception as error:
                results = [f"the world gave no sample: {describe(error)}"] * len(chosen)
            for e, result in zip(chosen, results, strict=True):
                if isinstance(result, str):
                    outcome.errors[e, index] = result
                else:
                    outcome.estimates[e, at] = result
        outcome.seconds = time.perf_counter() - started
        return outcome

    def _fit_columns(self, seed: int, estimators: list[Estimator]) -> list[Estimate | str]:
        columns = self.setting.columns(seed)
        return [_attempt(estimator, columns, self.roles) for estimator in estimators]

    def _fit_frame(self, seed: int, estimators: list[Estimator]) -> list[Estimate | str]:
        frame = self.setting.frame(seed)
        results = []
        for estimator in estimators:
            if isinstance(estimator, BuiltIn):
                results.append(_attempt(estimator, columns_of(frame), self.roles))
            else:
                seed_globals(SEEDS - 1 - seed)  # not the stream that the world may have used
                results.append(_attempt(estimator, frame.copy()))
        return results


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Compute on one thread, so that no sum's last bit depends on the machine, and put back what we disturb."""
    from threadpoolctl import threadpool_limits

    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        with threadpool_limits(1), single_threaded():
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _attempt(estimator: Estimator, *data: Any) -> Estimate | str:
    """The estimate, or why there is none."""
    try:
        estimate = estimator.fit(*data)
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code == _TERMINATED:
            raise
        return describe(error)
    point, low, high, _ = estimate
    if math.isfinite(point) and low <= high:
        return estimate
    fault = "an interval that ends before it begins" if low > high else "NaN or an infinite estimate"
    return f"it returned {fault}: ({point:g}, {low:g}, {high:g})"

"""Running a study from end to end."""

import contextlib
import math
import os
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.arguments import checked_kind, explaining_wrong_calls, whole_number
from lyra_dsl.harness.backlog import Backlog
from lyra_dsl.harness.dispatch import Dispatcher
from lyra_dsl.harness.isolation import guarded, isolated
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.measures import Truth, measure, spread
from lyra_dsl.harness.notices import progress_bar
from lyra_dsl.harness.plan import estimators_of, job_of, settings_of
from lyra_dsl.harness.results import Result, Study
from lyra_dsl.harness.seeds import SEEDS
from lyra_dsl.harness.setting import Setting
from lyra_dsl.harness.verdict import truth_precision

MOST_FITS = 100_000_000


@explaining_wrong_calls
def certify(worlds: object, estimators: object, R: int = 1000, **options: Any) -> Any:
    """Grade estimators against worlds' truths: a DataFrame with the measures and the verdict of each pair.

    Takes the arguments of `run_study`.
    """
    return run_study(worlds, estimators, R, **options).frame()


@explaining_wrong_calls
def run_study(
    worlds: object,
    estimators: object,
    R: int = 1000,
    *,
    n: int | None = None,
    params: Mapping[str, Any] | None = None,
    grid: Mapping[str, Any] | None = None,
    target: str | None = None,
    null: float = 0.0,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Study:
    """Draw `R` samples of each world, fit each estimator to them, and keep every fit.

    Args:
        worlds: a path, a built-in's name, a world or any `DGP`, or a list of them.
        estimators: a built-in's name, `file.py:name`, `module:name`, a function or an object with `estimate`; or a
            list of them, or a mapping from names to them.
        R: the number of replications.
        n: the size of each sample, if not the world's default.
        params: overrides of the worlds' params.
        grid: lists of values for params or `n`. Every combination is run.
        target: the truth to recover, if not `ate` (`att` for the panel estimators).
        null: the value that power and type I error test against.
        seed: picks the set of samples.
        workers: the most processes to use, if not one for each core.
        scheduler: the address of a Dask scheduler to run on instead.
        out: a folder that keeps every replication, from which an interrupted study goes on.
        progress: whether to show a bar. By default it shows on a terminal.
    """
    R, seed = whole_number("R", R, 2, MOST_FITS), whole_number("seed", seed, 0, SEEDS - 1)
    if workers is not None:
        workers = whole_number("workers", workers, 1, 1024)
    if isinstance(null, bool) or not isinstance(null, Real) or not math.isfinite(null):
        raise WorldError(f"null must be a finite number, not {null!r}")
    checked_kind("params", params, Mapping, 'a mapping such as {"beta": 0.3}')
    checked_kind("grid", grid, Mapping, 'a mapping such as {"n": [200, 800]}')
    checked_kind("target", target, str, "the name of one truth, or an expression")
    checked_kind("scheduler", scheduler, str, "an address, such as a client's `.scheduler.address`")
    checked_kind("out", out, str | os.PathLike, "the path of a folder")
    checked_kind("progress", progress, Integral | np.bool_, "True or False")
    folder = None if out is None else Path(out).expanduser().absolute()
    settings = settings_of(worlds, n, params or {}, grid or {})
    with isolated(), guarded():
        fitted = estimators_of(estimators, settings)
        if (fits := R * len(fitted) * len(settings)) > MOST_FITS:
            raise WorldError(f"that is {fits:,} fits, and a study holds at most {MOST_FITS:,}")
        targets = [target or estimator.target for estimator in fitted]
        backlogs = [Backlog(job_of(setting, fitted, seed), R) for setting in settings]
        truths = [{name: setting.truth(name) for name in dict.fromkeys(targets)} for setting in settings]
    with isolated():
        reused = _replicate(backlogs, R, workers, scheduler, folder, progress)
    results = [_grade(*each, targets, float(null)) for each in zip(backlogs, truths, strict=True)]
    return Study(tuple(result for group in results for result in group), tuple(grid or ()), reused)


def _replicate(
    backlogs: list[Backlog],
    size: int,
    workers: int | None,
    scheduler: str | None,
    folder: Path | None,
    progress: bool | None,
) -> int:
    """Fill the backlogs' ledgers. Returns the number of fits that came from the folder."""
    store = None
    if folder is not None:
        from lyra_dsl.harness.store import Store

        store = Store(folder)
    shown = dict.fromkeys(backlogs, 0)

    def advance(backlog: Backlog) -> None:
        if show:
            done = min(int(np.count_nonzero(ledger.done)) for ledger in backlog.ledgers)
            show(done - shown[backlog])
            shown[backlog] = done
        if store:
            store.save_if_due()

    with (
        progress_bar(size * len(backlogs), progress) as show,
        contextlib.closing(Dispatcher(backlogs, workers, scheduler, advance)) as dispatcher,
    ):
        dispatcher.start()
        with store.opened(backlogs, dispatcher) if store else contextlib.nullcontext(0) as reused:
            for backlog in backlogs:
                backlog.want(True)
                if reused:
                    advance(backlog)
            dispatcher.run()
    return reused


def _tightened(truth: Truth, setting: Setting, target: str, ledgers: list[Ledger]) -> Truth:
    """The truth, precise enough to grade the least variable of these estimators."""
    if truth.method != "monte_carlo":
        return truth
    spreads = [spread(ledger.successes) for ledger in ledgers]
    finest = min((sd for sd in spreads if 0 < sd < math.inf), default=math.inf)
    precision = truth_precision(finest, len(ledgers[0].done))
    return setting.truth(target, precision) if truth.error > precision else truth


def _grade(backlog: Backlog, truths: dict[str, Truth], targets: list[str], null: float) -> list[Result]:
    job, ledgers = backlog.job, backlog.ledgers
    for target, truth in truths.items():
        aiming = [ledger for ledger, aim in zip(ledgers, targets, strict=True) if aim == target]
        truths[target] = _tightened(truth, job.setting, target, aiming)
    return [
        Result(
            job.setting,
            estimator.name,
            target,
            job.seed,
            ledger,
            measure(ledger.successes, len(ledger.errors), truths[target], null),
        )
        for estimator, target, ledger in zip(job.estimators, targets, ledgers, strict=True)
    ]

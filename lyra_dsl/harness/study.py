"""Running a study from end to end."""

import contextlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.dispatch import Backlog, Dispatcher
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.measures import Truth, measure, spread
from lyra_dsl.harness.plan import estimators_of, job_of, settings_of, whole_number
from lyra_dsl.harness.replication import Job, isolated
from lyra_dsl.harness.results import Result, Study
from lyra_dsl.harness.seeds import SEEDS
from lyra_dsl.harness.setting import Setting
from lyra_dsl.harness.verdict import truth_precision

MOST_FITS = 100_000_000


def certify(worlds: object, estimators: object, R: int = 1000, **options: Any) -> Any:
    """Grade estimators against worlds' truths: a DataFrame with the measures and the verdict of each pair.

    Takes the arguments of `run_study`.
    """
    return run_study(worlds, estimators, R, **options).frame()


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
    if not math.isfinite(null):
        raise WorldError(f"null must be a finite number, not {null}")
    fitted, settings = estimators_of(estimators), settings_of(worlds, n, params or {}, grid or {})
    if R * len(fitted) * len(settings) > MOST_FITS:
        raise WorldError(f"that is {R * len(fitted) * len(settings):,} fits, and a study holds at most {MOST_FITS:,}")
    targets = [target or estimator.target for estimator in fitted]
    with isolated():
        jobs = [job_of(setting, fitted, seed) for setting in settings]
        truths = [{name: setting.truth(name) for name in dict.fromkeys(targets)} for setting in settings]
        ledgers = _replicate(jobs, R, workers, scheduler, out, progress)
    results = [_grade(*each, targets, null) for each in zip(jobs, ledgers, truths, strict=True)]
    return Study(tuple(result for group in results for result in group), tuple(grid or ()))


def _replicate(
    jobs: list[Job],
    size: int,
    workers: int | None,
    scheduler: str | None,
    out: str | os.PathLike[str] | None,
    progress: bool | None,
) -> list[list[Ledger]]:
    store = None
    if out is not None:
        from lyra_dsl.harness.store import Store

        store = Store(Path(out).expanduser())
    ledgers = [store.open(job, size) if store else [Ledger.empty(size) for _ in job.estimators] for job in jobs]
    backlogs = [Backlog(job, own, size) for job, own in zip(jobs, ledgers, strict=True)]
    total = size * len(jobs)
    with _bar(total, total - sum(len(backlog.waiting) for backlog in backlogs), progress) as show:

        def advance(count: int) -> None:
            show(count)
            if store:
                store.save_if_due()

        dispatcher = Dispatcher(backlogs, advance)
        try:
            if scheduler is None:
                dispatcher.run_locally(workers)
            else:
                dispatcher.run_on_dask(scheduler)
        finally:
            if store:
                store.save()
    return [[ledger.head(size) for ledger in own] for own in ledgers]


@contextlib.contextmanager
def _bar(total: int, done: int, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Replications", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    # Refreshed by hand, since a thread that draws could hold a lock while we fork.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda count: bar.update(task, advance=count, refresh=True)


def _tightened(truth: Truth, setting: Setting, target: str, ledgers: list[Ledger]) -> Truth:
    """The truth, precise enough to grade the least variable of these estimators."""
    if truth.method != "monte_carlo":
        return truth
    spreads = [spread(ledger.successes) for ledger in ledgers]
    finest = min((sd for sd in spreads if 0 < sd < math.inf), default=math.inf)
    precision = truth_precision(finest, len(ledgers[0].done))
    return setting.truth(target, precision) if truth.error > precision else truth


def _grade(job: Job, ledgers: list[Ledger], truths: dict[str, Truth], targets: list[str], null: float) -> list[Result]:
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

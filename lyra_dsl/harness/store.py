"""Keeping replications in a folder, and deciding which stored ones may be used again.

A file's name holds a fingerprint of the world and the estimator. No hash sees all that a fit may read, so some stored
fits are also run again, and the rest are used only if those agree. If not, the work goes to the next file of that
name, `...-2.parquet`, and the old one stays. An extra that differs even between two new runs of a fit, such as a
timing, need not agree.
"""

import contextlib
import math
import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness import stored_file
from lyra_dsl.harness.answers import FIELDS, Key
from lyra_dsl.harness.backlog import CRASHED, Backlog
from lyra_dsl.harness.dispatch import Dispatcher
from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.fingerprint import fingerprint
from lyra_dsl.harness.fitted_models import SCORES
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.notices import say
from lyra_dsl.harness.replication import Job
from lyra_dsl.harness.seeds import replication_seed
from lyra_dsl.harness.tasks import Task
from lyra_dsl.version import __version__

_SAVE_EVERY = 0.5  # seconds
_WORK_PER_SAVE = 15  # times the CPU time of the last save, so that large or many files cost a small part of the study
_SHARE_CHECKED, _FEWEST_CHECKED, _MOST_CHECKED = 0.1, 6, 300
# A Parquet reader takes the columns of a folder from its first file, so these sort before those of format 1.
_PREFIX = "0-"
_MOST_COLUMNS_CHECKED = 4
_FILE_NAME = re.compile(r"(.*-[0-9a-f]{16})(?:-([1-9][0-9]*))?\.parquet")


class _Series:
    """The numbered files of one estimator in one setting, and the ledger that one of them keeps."""

    def __init__(self, folder: Path, job: Job, estimator: str, key: str, ledger: Ledger) -> None:
        self.job, self.estimator, self.ledger = job, estimator, ledger
        self.stem = f"{_PREFIX}{_slug(job.setting.name)}-{_slug(estimator)}-{key}"
        self._folder, self._key = folder, key
        self.candidates: dict[int, Ledger] = {}
        self._number, self._is_chosen = 1, False
        self._stored = Ledger.empty(0)
        self._stamp: object = None
        self._saved = 0
        self._first_runs: Ledger | None = None  # of the fits that were run twice, to find the extras that vary
        self._varying: set[Key] = set()
        self.reused = self.checked = 0
        self.was_contradicted = False

    def read(self, numbers: list[int]) -> None:
        self.candidates = {number: stored_file.read(self._path(number)) for number in sorted(numbers, reverse=True)}
        self._number = max(numbers, default=0) + 1

    def to_check(self) -> Array:
        """The fits that must run before a file can be chosen. Once there are none, it has been."""
        size = len(self.ledger.done)
        wanted = np.zeros(size, dtype=bool)
        if self._is_chosen:
            return wanted
        if self._first_runs is not None:
            self._varying |= _extras(self.ledger.differences(self._first_runs))
        for number, stored in self.candidates.items():
            differences = self.ledger.differences(stored) - self._varying
            if differences and differences == _extras(differences) and self._first_runs is None:
                self._first_runs = self.ledger.take_out_successes()
                return self._first_runs.done
            if not differences:
                wanted[_telling(stored, size)] = True
                if (wanted & ~self.ledger.done).any():
                    return wanted
                self._number, self.reused = number, int(stored.succeeded[:size].sum())
                self.checked = int(wanted.sum())
                self.ledger.take_from(stored, stored.succeeded)  # failures are tried again
                break
        else:
            self.was_contradicted = bool(self.candidates)
        self.candidates, self._is_chosen, self._saved = {}, True, self.reused
        return np.zeros(size, dtype=bool)

    def save(self) -> None:
        """Add to what the file holds, which another run may have added to."""
        done = int(np.count_nonzero(self.ledger.done))
        while self._is_chosen and done > self._saved:
            path = self._path(self._number)
            with stored_file.locked(path):
                if _stamp(path) != self._stamp:
                    self._stored = stored_file.read(path) if path.exists() else Ledger.empty(0)
                    if self.ledger.differences(self._stored) - self._varying:
                        self._number, self._stamp = self._number + 1, "unread"
                        continue
                self._stored = _merged(self.ledger, self._stored)
                stored_file.write(path, self._stored, self.job, self.estimator, self._key + _suffix(self._number))
                self._saved, self._stamp = done, _stamp(path)

    def _path(self, number: int) -> Path:
        return self._folder / f"{self.stem}{_suffix(number)}.parquet"


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._series: dict[Backlog, list[_Series]] = {}
        self._due = 0.0

    @contextlib.contextmanager
    def opened(self, backlogs: list[Backlog], dispatcher: Dispatcher) -> Iterator[int]:
        """Fill the ledgers with what can be reused, yield how many fits that is, and save on the way out."""
        self._read(backlogs, dispatcher.fingerprints())
        every = [series for own in self._series.values() for series in own]
        # A crash in this very process can't record itself, but it leaves this behind.
        running = self._folder / f".{every[0].stem}.running"
        errors = (text for series in every for stored in series.candidates.values() for text in stored.errors.values())
        if running.exists() or any(text.startswith(CRASHED) for text in errors):
            dispatcher.keep_out_of_this_process()
        try:
            if any(backlog.job.holds_users_objects for backlog in backlogs):
                with contextlib.suppress(OSError):  # a folder that is only read from
                    running.touch()
            while self._want_checks():
                dispatcher.run()
            self._report(every)
            yield sum(series.reused for series in every)
        finally:
            with contextlib.suppress(OSError):
                running.unlink()
            self._save()

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._save()

    def _save(self) -> None:
        started = time.thread_time()
        try:
            for own in self._series.values():
                for series in own:
                    series.save()
        except OSError as error:
            raise self._unusable(error) from error
        self._due = time.monotonic() + max(_SAVE_EVERY, _WORK_PER_SAVE * (time.thread_time() - started))

    def _read(self, backlogs: list[Backlog], codes: dict[str, str]) -> None:
        numbers: dict[str, list[int]] = {}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in self._folder.iterdir():
                if name := _FILE_NAME.fullmatch(path.name):
                    numbers.setdefault(name[1], []).append(int(name[2] or 1))
        except OSError as error:
            raise self._unusable(error) from error
        for backlog in backlogs:
            job, world = backlog.job, _world_key(backlog.job)
            self._series[backlog] = [
                _Series(self._folder, job, name, fingerprint(world, codes[name], _task_key(task)), ledger)
                for name, task, ledger in zip(job.names.estimators, job.tasks, backlog.ledgers, strict=True)
            ]
            for series in self._series[backlog]:
                series.read(numbers.get(series.stem, []))

    def _want_checks(self) -> bool:
        for backlog, own in self._series.items():
            backlog.want(np.array([series.to_check() for series in own]))
        return any(len(backlog.waiting) for backlog in self._series)

    def _report(self, every: list[_Series]) -> None:
        if reused := sum(series.reused for series in every):
            checked = sum(series.checked for series in every)
            say(f"Reused {reused:,} stored fits from {self._folder}, after running {checked:,} of them again.")
        for name in dict.fromkeys(series.estimator for series in every if series.was_contradicted):
            say(
                f"{name} no longer gives its stored fits, so it starts afresh. Its targets or something that it uses "
                "have changed, or it has a random generator of its own."
            )

    def _unusable(self, error: OSError) -> WorldError:
        return WorldError(f"cannot keep results in the folder {self._folder}: {error.strerror}")


def _telling(stored: Ledger, size: int) -> Array:
    """Fits from all over the run, and the extreme ones, which an estimator's rare branches are likeliest to touch."""
    indexes = np.flatnonzero(stored.succeeded[:size])
    if not len(indexes):
        return indexes
    count = min(max(_FEWEST_CHECKED, math.ceil(_SHARE_CHECKED * len(indexes))), _MOST_CHECKED)
    spread = np.linspace(0, len(indexes) - 1, count).round().astype(int)
    columns = [values[:size] for (_, name), values in stored.columns.items() if name in ("point", "se", "p", "pehe")]
    known = [values for values in columns[:_MOST_COLUMNS_CHECKED] if not np.isnan(values).all()]
    extremes = [find(values) for values in known for find in (np.nanargmin, np.nanargmax)]
    return np.asarray([*indexes[spread], *extremes])


def _extras(keys: set[Key]) -> set[Key]:
    return {(target, name) for target, name in keys if name not in (*FIELDS, *SCORES)}


def _merged(ours: Ledger, stored: Ledger) -> Ledger:
    """Ours itself where the file has nothing to add, as is usual."""
    size = len(stored.done)
    if (
        size <= len(ours.done)
        and not (stored.done > ours.done[:size]).any()
        and not (stored.succeeded > ours.succeeded[:size]).any()
    ):
        return ours
    merged = Ledger.empty(max(len(ours.done), len(stored.done)))
    for source, among in ((ours, ours.succeeded), (stored, stored.succeeded), (ours, ours.done), (stored, stored.done)):
        merged.take_from(source, among)
    return merged


def _world_key(job: Job) -> str:
    setting = job.setting
    # A sample catches what no spec shows, such as a change in the random streams or in a file that a world reads.
    sample = setting.first_sample(replication_seed(job.seed, 0))
    key = fingerprint(__version__, setting.world, setting.n, job.seed, job.criteria.level, dict(sample))
    return fingerprint(key, "withheld") if setting.withholds else key  # or stored messages would come back in full


def _task_key(task: Task) -> str:
    """Targets are left out, so that an answer which names none is reused for another."""
    return fingerprint(task.views, dict(task.design.roles))


def _stamp(path: Path) -> object:
    """What any save changes."""
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def _suffix(number: int) -> str:
    return f"-{number}" if number > 1 else ""


def _slug(name: str) -> str:
    # Parquet readers skip a file whose name begins with an underscore.
    return re.sub(r"\W+", "_", name)[-24:].strip("_") or "unnamed"

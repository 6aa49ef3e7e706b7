"""Replications on disk: one Parquet file for each estimator in each setting.

A file's name holds a hash of all that decides its numbers, so changed work goes to another file and is never mixed in.
"""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.files import replacing
from lyra_dsl.harness.estimators import BuiltIn, Estimator
from lyra_dsl.harness.estimators.record import Estimate
from lyra_dsl.harness.fingerprint import Fingerprint
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.replication import Job
from lyra_dsl.harness.seeds import replication_seed
from lyra_dsl.version import __version__

FORMAT = 1
_FORMAT_KEY = b"lyra_format"
_SAVE_EVERY = 0.5  # seconds
_ROWS_PER_SECOND = 100_000  # large files are rewritten less often, so saving stays a small part of the time


@dataclass
class _File:
    path: Path
    key: str
    job: Job
    estimator: Estimator
    ledger: Ledger
    saved: int


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[_File] = []
        self._due = 0.0
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WorldError(f"cannot keep results in the folder {folder}: {error.strerror}") from error

    def open(self, job: Job, size: int) -> list[Ledger]:
        """A ledger of at least `size` rows for each estimator of the job, with whatever earlier runs left."""
        world = _world_key(job)
        files = []
        for estimator in job.estimators:
            key = Fingerprint(__version__, world, job.seed, _estimator_key(estimator, job)).hex[:16]
            path = self._folder / f"{_slug(job.setting.name)}-{_slug(estimator.name)}-{key}.parquet"
            ledger = _read(path, size) if path.exists() else Ledger.empty(size)
            files.append(_File(path, key, job, estimator, ledger, int(ledger.done.sum())))
        self._files += files
        return [file.ledger for file in files]

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        written = 0
        for file in self._files:
            if (done := int(np.count_nonzero(file.ledger.done))) > file.saved:
                _write(file)
                file.saved, written = done, written + done
        self._due = time.monotonic() + max(_SAVE_EVERY, written / _ROWS_PER_SECOND)


def _world_key(job: Job) -> str:
    setting = job.setting
    # A sample catches what no spec shows, such as a change in NumPy's streams or in a file that a world reads.
    sample = setting.first_sample(replication_seed(job.seed, 0))
    return Fingerprint(setting.world, setting.n, dict(sample)).hex


def _estimator_key(estimator: Estimator, job: Job) -> object:
    if not isinstance(estimator, BuiltIn):
        return estimator.function
    sources = [path.read_bytes() for path in sorted((Path(__file__).parent / "estimators").glob("*.py"))]
    return estimator.formula, sources, dict(job.roles)


def _slug(name: str) -> str:
    # Parquet readers skip a file whose name begins with an underscore.
    return re.sub(r"\W+", "_", name)[-24:].strip("_") or "unnamed"


def _write(file: _File) -> None:
    setting, ledger = file.job.setting, file.ledger
    indexes = np.flatnonzero(ledger.done)
    labels = {
        "world": pa.scalar(setting.name),
        "params": pa.scalar(json.dumps(dict(setting.params), ensure_ascii=False)),
        "n": pa.scalar(setting.n, pa.int64()),
        "estimator": pa.scalar(file.estimator.name),
        "fingerprint": pa.scalar(file.key),
    }
    columns = {
        **{name: pa.repeat(label, len(indexes)) for name, label in labels.items()},
        "replication": indexes,
        "seed": replication_seed(file.job.seed, indexes),
        **dict(zip(Estimate._fields, ledger.estimates[indexes].T, strict=True)),
        "error": pa.array(map(ledger.errors.get, indexes.tolist()), pa.string()),
    }
    with replacing(file.path) as draft:
        pq.write_table(pa.table(columns, metadata={_FORMAT_KEY: str(FORMAT)}), draft)


def _read(path: Path, size: int) -> Ledger:
    try:
        with pq.ParquetFile(path) as stored:
            version = int((stored.schema_arrow.metadata or {})[_FORMAT_KEY])
            if version != FORMAT:
                raise WorldError(f"{path} has format {version}, and this Lyra reads format {FORMAT}: upgrade Lyra")
            table = stored.read(["replication", *Estimate._fields, "error"], use_threads=False)
        indexes = table["replication"].to_numpy()
        estimates = np.column_stack([table[name].to_numpy() for name in Estimate._fields])
    except (OSError, KeyError, pa.ArrowException) as error:
        raise WorldError(f"{path} is damaged ({error}). Delete it, and its replications will run again.") from error
    failed = table.filter(table["error"].is_valid())
    errors = dict(zip(failed["replication"].to_pylist(), failed["error"].to_pylist(), strict=True))
    ledger = Ledger.empty(max(size, indexes.max(initial=0) + 1))
    ledger.record(indexes, estimates, errors)
    return ledger

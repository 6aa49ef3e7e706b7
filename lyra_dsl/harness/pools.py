"""Where batches can run besides this process: local workers, or a Dask cluster."""

import contextlib
import functools
import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import cloudpickle
import loky

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.estimators.custom import describe
from lyra_dsl.harness.fingerprint import Fingerprint
from lyra_dsl.harness.replication import Batch, Job, Outcome, isolated
from lyra_dsl.harness.seeds import global_generator
from lyra_dsl.version import __version__

_CONNECT_SECONDS = 10
_ADDRESS_HINT = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_ONE_AT_A_TIME = threading.Lock()  # the threads of a Dask worker share the global generators


@dataclass(frozen=True)
class Pool:
    executor: Executor
    slots: Callable[[], int]


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: object) -> Any:
        """`scipy.stats.norm` or `from random import gauss` must reach the worker's generator, not a copy of ours."""
        for which in (0, 1):
            if thing is global_generator(which):
                return global_generator, (which,)
        return super().reducer_override(thing)


def can_fork(jobs: list[Job]) -> bool:
    """A fork starts at once, but deadlocks libraries that keep threads, so it is for our own code alone."""
    return sys.platform == "linux" and not any(job.runs_users_code for job in jobs)


@contextlib.contextmanager
def local_pool(workers: int, fork: bool) -> Iterator[Pool]:
    start: dict[str, Any] = {"initializer": _start_worker, "initargs": (os.getpid(),)}
    if fork:
        executor = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), **start)
        stop = {"cancel_futures": True}
    else:
        # Unlike multiprocessing, loky doesn't run the user's script again in each worker.
        executor = loky.ProcessPoolExecutor(workers, env=_ONE_THREAD, **start)
        stop = {"kill_workers": True}  # a slow estimator must not hold up Ctrl-C
    try:
        yield Pool(executor, lambda: workers)
    except BaseException:
        executor.shutdown(**stop)
        raise
    executor.shutdown()


@contextlib.contextmanager
def dask_pool(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError as error:
        raise WorldError("a scheduler needs Dask: pip install 'lyra-dsl[dask]'") from error
    try:
        get_address_host_port(address)  # a client with a malformed address hangs as it closes
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorldError(f"cannot reach a Dask scheduler at {address}", hint=_ADDRESS_HINT) from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        yield Pool(client.get_executor(pure=False), lambda: max(1, len(client.nthreads())))


def pack(job: Job) -> bytes:
    """A job as bytes, with the user's own modules inside: a worker may not have them."""
    theirs = [getattr(estimator, "function", None) for estimator in job.estimators]
    own = Fingerprint(theirs, None if job.setting.compiled else job.setting.world).own_modules
    added = [module for module in own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        packed = io.BytesIO()
        _Packer(packed).dump(job)
        return packed.getvalue()
    except Exception as error:
        raise WorldError(f"the world or an estimator cannot be sent to a worker: {describe(error)}") from error
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def run_packed(version: str, packed: bytes, batch: Batch) -> Outcome:
    if version != __version__:
        raise WorldError(f"a worker has Lyra {__version__}, not {version}")
    # Standard output is for results, whatever an estimator prints.
    with _ONE_AT_A_TIME, contextlib.redirect_stdout(sys.stderr):
        job = _unpack(packed)
        with isolated():
            return job.run(batch)


@functools.lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Job:
    job: Job = pickle.loads(packed)
    return job


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us, once it has heard
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)

"""What a worker process does from start to end. It is a fork or a new interpreter, and behaves alike either way."""

import atexit
import contextlib
import ctypes
import functools
import gc
import io
import mmap
import os
import pickle
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from lyra_dsl.data import Dataset
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.estimators import loader
from lyra_dsl.harness.isolation import IS_WORKER, isolated
from lyra_dsl.harness.own_code import own_modules
from lyra_dsl.harness.packing import TableKey, unpack
from lyra_dsl.harness.r.process import kill_all
from lyra_dsl.harness.replication import Batch, Job, Marker

# These can't be put back, so only a worker sets them.
_THREAD_LIMITS = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
PARENT_ENDS: set[Any] = set()  # of every worker's pipes, which a fork inherits and must close
# Jobs that hold none of the user's objects, by a name. A fork has them already, with their worlds compiled.
INHERITED: dict[bytes, Job] = {}


def shared_marker(path: Path) -> Marker:
    with path.open("r+b") as file:
        return Marker(mmap.mmap(file.fileno(), Marker.BYTES))


def serve(connection: Any, lifeline: Any, marker_file: Path, forked: bool) -> None:
    if forked:
        _forget_the_parent()
    IS_WORKER.set()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us, once it has heard
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(lifeline, marker_file), daemon=True).start()
    os.dup2(2, 1)  # standard output is for results, whatever Python, C or a subprocess prints here
    sys.stdout = sys.stderr = sys.__stderr__
    with contextlib.suppress(OSError):
        sys.stdin = os.fdopen(0, closefd=False)  # for a debugger
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    if numba := sys.modules.get("numba"):  # a fork has it from a market's world, and it reads its variable only once
        numba.set_num_threads(1)
    else:
        os.environ["NUMBA_NUM_THREADS"] = "1"
    marker, load = shared_marker(marker_file), loader()
    tables: dict[TableKey, Dataset] = {}

    @functools.lru_cache(maxsize=1)
    def job_in(packed: bytes) -> Job:
        job = INHERITED.get(packed) or unpack(packed, tables)
        return replace(job, estimators=tuple(map(load, job.estimators)))

    with isolated(), contextlib.suppress(EOFError, ConnectionError):
        packed = b""
        while True:
            other, new, request = connection.recv()
            tables |= {key: pickle.loads(new.pop(key)) if isinstance(new[key], bytes) else new[key] for key in [*new]}
            packed = other or packed
            try:
                job = job_in(packed)
                answer = job.run(request, marker) if isinstance(request, Batch) else request(job)
            except (WorldError, KeyboardInterrupt) as error:
                answer = error
            connection.send(answer)
    # An estimator's own pool of processes stops on this, and multiprocessing would first wait for them.
    threading._shutdown()  # type: ignore[attr-defined]
    if forked:
        _finish_as_a_program_would()


def _forget_the_parent() -> None:
    """Make a fork like a new interpreter, which reads the user's modules as they are now."""
    for end in PARENT_ENDS:
        end.close()
    gc.freeze()
    gc.set_threshold(700, 10, 10)  # Python's own. A command's would let fitted models that hold cycles fill the memory
    atexit._clear()
    for name in own_modules():
        del sys.modules[name]


def _finish_as_a_program_would() -> None:
    """A fork leaves by `os._exit`, which would lose what an estimator has written to a file that is still open."""
    atexit._run_exitfuncs()
    for thing in gc.get_objects():  # those made since the freeze
        if issubclass(type(thing), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                thing.flush()
    ctypes.CDLL(None).fflush(None)


def _exit_with_parent(lifeline: Any, marker_file: Path) -> None:
    """Nothing is ever sent. The system closes the other end when the parent goes, however it goes."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    with contextlib.suppress(OSError):
        marker_file.unlink()
    kill_all()
    os._exit(1)

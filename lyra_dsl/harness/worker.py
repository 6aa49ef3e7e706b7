"""A process that runs batches, and the handle that outlives it.

The worker notes each fit in shared memory before it begins, so that the handle can name the one that crashed or hangs.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import io
import mmap
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.estimators import loader
from lyra_dsl.harness.isolation import isolated
from lyra_dsl.harness.notices import Say, Watch, say
from lyra_dsl.harness.own_code import own_modules
from lyra_dsl.harness.packing import unpack
from lyra_dsl.harness.replication import Batch, Crash, Job, Marker

Request = Batch | Callable[[Job], Any]

# These can't be put back, so only a worker sets them.
_THREAD_LIMITS = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_EXIT_SECONDS = 5
_STARTING = threading.Lock()
_OUR_ENDS: set[Any] = set()  # of every worker's pipes, which a fork inherits and must close


class Worker:
    """Takes one request at a time: a batch to run, or a function to call on the job."""

    def __init__(self, fork: bool, say: Say = say) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        _OUR_ENDS.update((self.connection, self._lifeline))
        with tempfile.NamedTemporaryFile(prefix="lyra-", delete=False) as file:
            file.write(bytes(Marker.BYTES))
        self._marker_file = Path(file.name)
        self.watch = Watch(_shared_marker(self._marker_file), say)
        self._process = _start(fork, theirs, lifeline, self._marker_file, fork)
        theirs.close()
        lifeline.close()
        self._packed: bytes | None = None

    def send(self, packed: bytes, request: Request) -> None:
        self._request: Any = request
        with contextlib.suppress(OSError):  # it has died, which `receive` reports
            self.connection.send((None if packed == self._packed else packed, request))
        self._packed = packed

    def is_ready(self, seconds: float = 0) -> bool:
        # The pipe of a dead worker stays open if it left a child.
        return self.connection.poll(seconds) or not self._process.is_alive()

    def receive(self) -> Any:
        """The answer, or a `Crash`, after which this worker is closed."""
        answer = None
        with contextlib.suppress(EOFError, OSError):
            answer = self.connection.recv() if self.connection.poll() else None
        if isinstance(answer, BaseException):
            self._packed = None
            raise answer
        if answer is not None:
            return answer
        fit = self.watch.marker.fit
        self.close()
        return Crash(self._request, fit, _cause_of_death(self._process.exitcode))

    def close(self, at_once: bool = False) -> None:
        for end in (self.connection, self._lifeline):
            _OUR_ENDS.discard(end)
        self.connection.close()
        if not at_once:
            self._process.join(_EXIT_SECONDS)
        if self._process.is_alive():
            from loky.backend.utils import kill_process_tree

            kill_process_tree(self._process)
        self._lifeline.close()
        self.watch.marker = Marker()  # Windows can't delete a file that is mapped
        with contextlib.suppress(OSError):
            self._marker_file.unlink()


def can_fork_for_users_code() -> bool:
    """A fork starts at once, but deadlocks a library that has threads. Those that are ready for it stop theirs."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    try:
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        names = [(thread / "comm").read_text() for thread in Path("/proc/self/task").iterdir()]
    except OSError:
        return False
    return sum(not name.startswith("jemalloc") for name in names) == 1  # Arrow's allocator is safe too


def _start(fork: bool, *arguments: Any) -> Any:
    if fork:
        context: Any = multiprocessing.get_context("fork")
    else:
        from loky.backend import get_context

        context = get_context("loky")  # unlike multiprocessing, it doesn't run the user's script again
    process, current = context.Process(target=_serve, args=arguments, daemon=False), multiprocessing.current_process()
    # A daemon, as a Dask worker is, may have no children lest they be orphaned. The lifeline sees to that.
    with _STARTING:
        was_daemon, current.daemon = current.daemon, False
        try:
            process.start()
        finally:
            current.daemon = was_daemon
    return process


def _shared_marker(path: Path) -> Marker:
    with path.open("r+b") as file:
        return Marker(mmap.mmap(file.fileno(), Marker.BYTES))


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    name = next((number.name for number in signal.Signals if number == -status), f"signal {-status}")
    return f"it was killed by {name}" + (", as when memory runs out" if name == "SIGKILL" else "")


def _serve(connection: Any, lifeline: Any, marker_file: Path, forked: bool) -> None:
    if forked:
        _forget_the_parent()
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
    marker, load = _shared_marker(marker_file), loader()

    @functools.lru_cache(maxsize=1)
    def job_in(packed: bytes) -> Job:
        job = unpack(packed)
        return replace(job, estimators=tuple(map(load, job.estimators)))

    with isolated(), contextlib.suppress(EOFError, ConnectionError):
        packed = b""
        while True:
            other, request = connection.recv()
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
    for end in _OUR_ENDS:
        end.close()
    gc.freeze()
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
    os._exit(1)

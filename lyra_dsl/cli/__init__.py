"""The commands `lyra` and `lyra-compile`. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import signal
import sys

from lyra_dsl.cli.app import compiler, failures_reported, lyra
from lyra_dsl.cli.terminal import prepare_streams


def main() -> None:
    _prepare()
    with failures_reported():  # help and the version are printed outside any command
        lyra(prog_name="lyra")


def compile_main() -> None:
    _prepare()
    with failures_reported():
        compiler(prog_name="lyra-compile")


def _prepare() -> None:
    # Imports make many objects and no garbage, and a search for garbage on the way out serves nothing.
    gc.set_threshold(3_000_000, 20, 20)
    atexit.register(gc.freeze)
    # Leave by an exception, so that a half-written file is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    prepare_streams()

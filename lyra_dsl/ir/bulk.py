"""Spares work on large graphs two costs of CPython's own, which together can double its time."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_STACK_SLOTS = 1 << 14


def in_bulk(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For work that keeps most of what it makes, so that a search for garbage would walk it all and find none.

    It also gets room on the stack. CPython maps its frames in chunks of 16 kB, and unmaps one as soon as it is empty,
    so a loop that happens to stand at the end of a chunk makes two system calls for each call of its own.
    """

    def run(*by_position: Arguments.args, **by_name: Arguments.kwargs) -> Result:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return work(*by_position, **by_name)
        finally:
            if was_collecting:
                gc.enable()

    run.__code__ = run.__code__.replace(co_stacksize=_STACK_SLOTS)  # its chunk is then twice as large
    return wraps(work)(run)

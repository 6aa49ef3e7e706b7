"""How NumPy and the memory allocator are set up for work on blocks."""

from contextvars import Context
from functools import cache

import numpy as np


def numpy_settings(buffer: int) -> Context:
    """`copy().run(work)` does the work without warnings, since a branch that is not chosen may hold anything.

    Where an operand is broadcast, NumPy copies lines shorter than half the `buffer` into it, at thrice the cost.
    """
    context = Context()
    context.run(np.seterr, all="ignore")
    context.run(np.setbufsize, buffer)
    return context


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning a block's memory to the system, only to fault it in again for the next block.

    It keeps up to twice the largest allocation that it has seen freed, if that was under 32 MB. See mallopt(3).
    """
    np.empty(31 << 20, np.uint8)

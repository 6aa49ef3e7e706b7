"""Refusing what cannot fit, before it is allocated."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from lyra_dsl.runtime.errors import CannotSample

_ALWAYS_FITS = 1 << 27


@cache
def memory_limit() -> int:
    """The bytes of this machine, or of its container if that has fewer. 64 GB where the system doesn't say."""
    limit = 1 << 36
    with suppress(AttributeError, ValueError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def ensure_room(levels: tuple[str, ...], rows: int, arrays: int) -> None:
    needed = 8 * rows * arrays
    if needed > _ALWAYS_FITS and needed > memory_limit():
        raise CannotSample(
            f"{rows:,} rows of {' × '.join(levels)} need about {needed / 1e9:,.0f} GB of memory, "
            f"and this machine has {memory_limit() / 1e9:,.0f} GB",
            "use smaller sizes, or nest a level `within` another instead of crossing them",
        )

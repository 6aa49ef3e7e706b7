"""Keeps one object of each value, for as long as something else holds it."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import ref

T = TypeVar("T")

_LEAST_BETWEEN_SWEEPS = 4096


class Interned(Generic[T]):
    """Dead entries are swept out now and then: a `WeakValueDictionary`'s callbacks would double the cost of a node.

    Objects that `are_equal` have one key, which may be a mere hash. One that finds its key taken moves on to `(key,)`.
    """

    def __init__(self, are_equal: Callable[[T, T], bool]) -> None:
        self.entries: dict[Hashable, ref[T]] = {}
        self._are_equal = are_equal
        self._most_entries = _LEAST_BETWEEN_SWEEPS
        self._lock = threading.Lock()

    def add(self, key: Hashable, new: T) -> T:
        """`new`, unless its equal is there."""
        if self.entries.setdefault(key, own := ref(new)) is own and len(self.entries) < self._most_entries:
            return new  # taking a free key is atomic, and a sweep drops only entries that are dead
        with self._lock:
            if self.entries.setdefault(key, own) is not own:
                free = None
                while entry := self.entries.get(key):
                    if (earlier := entry()) is None:
                        free = key
                    elif self._are_equal(earlier, new):
                        return earlier
                    key = (key,)
                self.entries[key if free is None else free] = own
            if len(self.entries) >= self._most_entries:
                self._sweep()
        return new

    def _sweep(self) -> None:
        for key in [key for key, entry in self.entries.copy().items() if entry() is None]:
            if (key,) not in self.entries:
                del self.entries[key]
        self._most_entries = 3 * len(self.entries) + _LEAST_BETWEEN_SWEEPS

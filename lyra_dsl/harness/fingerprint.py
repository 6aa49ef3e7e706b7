"""A hash of what an object would do: its data, and the user's code that it can reach.

Pickles won't serve. They name a function without reading it, and their bytes differ from one process to the next.
Installed libraries count by name and version.
"""

import contextlib
import dis
import hashlib
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lyra_dsl.harness.seeds import global_generator
from lyra_dsl.world import World

_PLAIN = (str, bytes, int, float, complex, bool, type(None))
# What Python notes on a module or class for itself, which differs between runs of the same code.
_BOOKKEEPING = {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__module__"}
_BOOKKEEPING |= {"__dict__", "__weakref__", "__slotnames__", "__warningregistry__", "__firstlineno__", "_abc_impl"}


class Fingerprint:
    """`hex` is the hash, and `own_modules` are the user's modules that were met on the way."""

    def __init__(self, *things: object) -> None:
        self.own_modules: set[types.ModuleType] = set()
        self._hash = hashlib.sha256()
        seen: dict[int, tuple[int, object]] = {}  # holds each object, so that no id is used twice
        waiting = list(things)
        while waiting:
            thing = waiting.pop()
            if type(thing) in _PLAIN:
                self._note(repr(thing))
            elif id(thing) in seen and type(thing) is not tuple:
                self._note(f"again {seen[id(thing)][0]}")
            else:
                if type(thing) is not tuple:  # whether equal tuples are one object is an accident
                    seen[id(thing)] = len(seen), thing
                parts = list(self._parts(thing))
                self._note(f"{type(thing).__name__} of {len(parts)}")
                waiting += parts
        self.hex = self._hash.hexdigest()

    def _note(self, text: str) -> None:
        self._hash.update(text.encode() + b"\0")

    def _parts(self, thing: Any) -> Iterable[object]:
        if type(thing) in (list, tuple):
            return list(thing)
        if type(thing) in (dict, types.MappingProxyType):
            return list(thing.items())
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            return str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        if thing is global_generator(0) or thing is global_generator(1):
            return ()  # seeded before each use
        if isinstance(thing, World):
            return thing.fingerprint, thing.n
        if isinstance(thing, types.CodeType):
            return thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames, thing.co_exceptiontable
        if isinstance(thing, types.ModuleType):
            return _members(thing) if self._is_own(thing.__name__) else _release(thing.__name__)
        if isinstance(thing, types.FunctionType | type):
            return self._definition(thing)
        if isinstance(thing, types.MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, property):
            return (thing.fget,)
        # A library's wrapper, such as a cache or a compiled function, does what the function inside it does.
        wrapped = thing.__func__ if isinstance(thing, staticmethod | classmethod) else _wrapped(thing)
        return (wrapped,) if wrapped and not self._is_own(type(thing).__module__) else _state(thing)

    def _definition(self, thing: types.FunctionType | type) -> Iterator[object]:
        own = self._is_own(thing.__module__)
        yield thing.__qualname__
        if not own:
            yield _release(thing.__module__)
        if isinstance(thing, type):
            if own:
                yield thing.__bases__, _members(thing)
            return
        for cell in thing.__closure__ or ():  # a library's closure may hold the user's function
            with contextlib.suppress(ValueError):  # the cell is still empty
                yield cell.cell_contents
        if own:
            yield thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing)
            yield from _reached(thing.__code__, thing.__globals__)

    def _is_own(self, name: str | None) -> bool:
        """Whether a module is the user's, and neither installed nor a part of Python or Lyra."""
        package = (name or "").partition(".")[0]
        module = sys.modules.get(name or "")
        if module is None or package == "__main__":
            return True
        file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
        if package == "lyra_dsl" or not file or _is_installed(file):
            return False
        self.own_modules.add(module)
        return True


@cache
def _is_installed(file: str) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(home) for home in homes)


def _release(module: str) -> tuple[str, str]:
    return module, str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))


def _members(holder: object) -> list[tuple[str, object]]:
    return [(name, value) for name, value in vars(holder).items() if name not in _BOOKKEEPING]


def _wrapped(thing: object) -> object:
    return getattr(thing, "__dict__", {}).get("__wrapped__")


def _reached(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """The globals that some code reads, and the modules that it imports as it runs."""
    steps = list(dis.get_instructions(code))
    steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, names = steps[at - 2].argval, steps[at - 1].argval
            with contextlib.suppress(Exception):  # then it fails in the replication too, where that is reported
                yield __import__(step.argval, namespace, None, names, level)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _reached(constant, namespace)


def _state(thing: Any) -> Iterable[object]:
    """What a pickle would hold."""
    try:
        recipe = thing.__reduce_ex__(4)
    except Exception:  # a lock or an open file
        return (type(thing),)
    if isinstance(recipe, str):
        return (recipe,)
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]

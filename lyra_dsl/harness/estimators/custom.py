"""Users' own estimators: finding them, and reading what they return."""

import importlib
import inspect
import math
import reprlib
import sys
import traceback
import types
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from lyra_dsl.diagnostics import WorldError, did_you_mean
from lyra_dsl.harness.estimators.record import Z_95, Estimate

_SHAPES = "(point, low, high), or an object with .point and .ci"


@dataclass(frozen=True)
class Custom:
    """A function of the sample's frame."""

    name: str
    function: Callable[[Any], Any]
    target: str = "ate"

    @classmethod
    def of(cls, thing: Any, name: str | None = None) -> "Custom":
        if isinstance(thing, type):
            try:
                thing = thing()
            except Exception as error:
                raise WorldError(f"cannot make a {thing.__name__} ({describe(error)}): give an instance") from error
        function = getattr(thing, "estimate", thing)
        name = name or str(getattr(thing, "name", None) or getattr(thing, "__name__", type(thing).__name__))
        if not callable(function) or not _takes_one_argument(function):
            raise WorldError(
                f"{name} is not an estimator. It must be a function of one frame, or have a method estimate(df), and "
                f"return {_SHAPES}."
            )
        return cls(name, function)

    def fit(self, frame: Any) -> Estimate:
        result = self.function(frame)
        try:
            values = (result.point, *result.ci) if hasattr(result, "ci") else _in_order(result)
            point, low, high = (float(np.asarray(value).item()) for value in values)
            se = getattr(result, "se", None)
            se = math.nan if se is None else float(np.asarray(se).item())
        except (AttributeError, TypeError, ValueError):
            raise TypeError(f"it returned {reprlib.repr(result)}, not {_SHAPES}") from None
        return Estimate(point, low, high, (high - low) / (2 * Z_95) if math.isnan(se) else se)


def import_estimator(reference: str) -> Custom:
    """The estimator at `file.py:name` or `module:name`."""
    place, _, name = reference.rpartition(":")
    is_file = place.endswith(".py")
    if is_file and not Path(place).expanduser().is_file():
        raise WorldError(f"there is no file {place}")
    try:
        module = _run_file(Path(place).expanduser().resolve()) if is_file else _import_module(place)
    except (Exception, SystemExit) as error:
        raise WorldError(f"cannot import {place}: {describe(error)}") from error
    try:
        thing = attrgetter(name)(module)
    except AttributeError:
        raise WorldError(f"{place} has no `{name}`", hint=did_you_mean(name, vars(module))) from None
    return Custom.of(thing, reference)


def describe(error: BaseException) -> str:
    """An exception on one line, with the first place in the user's code that it passed through."""
    package = Path(__file__).parents[2]
    frames = traceback.walk_tb(error.__traceback__)
    places = ((Path(frame.f_code.co_filename), line) for frame, line in frames)
    outside = (f" ({path.name}:{line})" for path, line in places if path.suffix and not path.is_relative_to(package))
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{next(outside, '')}"


def _in_order(result: Any) -> Any:
    if isinstance(result, set | frozenset | dict | str):
        raise TypeError("these have no order of numbers")
    return result


def _takes_one_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # a compiled function may have no signature
        pass
    return True


def _run_file(path: Path) -> types.ModuleType:
    """Run the source itself: cached bytecode misses an edit of the same length within the same second."""
    _search(path.parent)
    module = types.ModuleType(f"lyra_estimator_{zlib.crc32(path.read_bytes()):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import_module(name: str) -> types.ModuleType:
    _search(Path.cwd())
    return importlib.import_module(name)


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()

"""Telling the user's own code from installed libraries, and finding the globals that it names."""

import os
import re
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path

WORD = re.compile(r"[^\W\d]\w*")
_INSTALLED = re.compile(r"\b(site|dist)-packages\b")
_HOMES = sysconfig.get_path("stdlib"), Path(sys.base_prefix, "DLLs"), Path(__file__).parents[1]
_NOT_THEIRS = tuple(f"{home}{os.sep}" for home in _HOMES)


def is_own(module: str | None) -> bool:
    """Whether the module of this name is neither installed nor a part of Python or Lyra."""
    found = sys.modules.get(module or "")
    if found is None or module == "__main__":
        return True
    members = getattr(found, "__dict__", {})  # a lazy module would import itself for `getattr`
    file = members.get("__file__") or next(iter(members.get("__path__") or ()), None)
    return isinstance(file, str) and is_own_file(file)


def is_own_file(file: str) -> bool:
    return not _INSTALLED.search(file) and not file.startswith(_NOT_THEIRS)


def own_modules() -> dict[str, types.ModuleType]:
    """Those that have been imported from Python source."""
    modules = {name: module for name, module in sys.modules.copy().items() if type(module) is types.ModuleType}
    return {
        name: module
        for name, module in modules.items()
        if module.__name__ == name != "__main__" and str(vars(module).get("__file__")).endswith(".py") and is_own(name)
    }


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)

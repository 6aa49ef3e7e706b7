"""Grading estimators against worlds whose truth is known."""

from typing import TYPE_CHECKING, Any

from lyra_dsl.harness.protocol import DGP

if TYPE_CHECKING:
    from lyra_dsl.harness.study import certify, run_study

__all__ = ["DGP", "certify", "run_study"]


def __getattr__(name: str) -> Any:
    """Import the machinery on first use, so that naming `DGP` costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lyra_dsl.harness import study

    return getattr(study, name)

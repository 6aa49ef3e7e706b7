"""What the harness asks of a world."""

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class DGP(Protocol):
    """A data-generating process. Every compiled world is one, and so is any object with these three members."""

    @property
    def name(self) -> str: ...

    def sample(self, n: int, seed: int) -> Any:
        """A pandas DataFrame, with the columns `y` and `treat` unless a `roles` attribute names others."""

    def ground_truth(self) -> Any:
        """An object that has each truth as an attribute, such as `.ate`, or in its `.extra` mapping."""

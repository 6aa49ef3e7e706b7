"""One world at one size with one choice of params, whether it was compiled or written in Python."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lyra_dsl.api.world import World
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.categories import categorical_columns
from lyra_dsl.harness.estimators.record import Array, Design, is_numeric
from lyra_dsl.harness.fingerprint import fingerprint
from lyra_dsl.harness.messages import describe
from lyra_dsl.harness.seeds import seed_globals
from lyra_dsl.ir import Kind
from lyra_dsl.lowering.requests import spelled


class View(NamedTuple):
    """One table of a sample, with the hidden columns that are added to it. By default, the observed sample."""

    rows: str | None = None
    include: tuple[str, ...] = ()


OBSERVED = View()


@dataclass(frozen=True)
class Setting:
    """`params` holds only those that were overridden. Where it `withholds` messages, no fit's text is shown or kept."""

    name: str
    world: Any
    n: int | None
    params: Mapping[str, Any]
    scenario: str | None = None
    withholds: bool = False

    @property
    def label(self) -> str:
        """Like `binary (beta=0.3, n=2000)`, or in a scenario `binary: strong (beta=0.3, n=2000)`."""
        values = self.values([*self.params] if self.n is None else [*self.params, "n"])
        return f"{self.title} ({assignments(values)})" if values else self.title

    @property
    def title(self) -> str:
        return self.name if self.scenario is None else f"{self.name}: {self.scenario}"

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of some overridden params, or of `n`."""
        known = {**self.params, "n": self.n}
        return {name: known[name] for name in names}

    @property
    def compiled(self) -> bool:
        return isinstance(self.world, World)

    def frame(self, seed: int, view: View = OBSERVED) -> Any:
        if self.compiled:
            return self.world.sample(self.n, seed, rows=view.rows, include=view.include or None)
        seed_globals(seed)
        return self.world.sample(self.n, seed)

    def columns(self, seed: int, view: View = OBSERVED) -> Mapping[str, Array]:
        if self.compiled:
            world: World = self.world
            return world.columns(self.n, seed, rows=view.rows, include=view.include or None)
        return columns_of(self.frame(seed))

    def first_sample(self, seed: int) -> Mapping[str, Array]:
        """A sample drawn before any work, to find out whether the world can give one."""
        if self.compiled:
            return self.columns(seed)
        sample = self._checked_sample(seed)
        # Otherwise no seed would replay a failure, and copies of one generator would repeat samples on workers.
        if fingerprint(sample) != fingerprint(self._checked_sample(seed)):
            raise WorldError(
                f"{self.name}.sample gave different data for the same seed",
                hint="draw from np.random.default_rng(seed)",
            )
        return sample

    def _checked_sample(self, seed: int) -> dict[str, Array]:
        try:
            frame = self.frame(seed)
        except Exception as error:
            raise WorldError(f"{self.name}.sample({self.n}, {seed}) raised {describe(error)}") from error
        if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
            raise WorldError(f"{self.name}.sample must return a pandas DataFrame, not a {type(frame).__name__}")
        return columns_of(frame)

    def design(self, sample: Mapping[str, Array], view: View = OBSERVED) -> Design:
        declared = dict(getattr(self.world, "roles", None) or {})
        shape = len(next(iter(sample.values()), ())), len(sample)
        if self.compiled:
            compiled = self.world.with_params(n=self.n).compiled
            table = compiled.table(spelled(view.rows, None, view.include))
            booleans = frozenset(column.name for column in table.columns if column.node.kind == Kind.BOOLEAN)
            labels = {column.name: column.labels for column in table.columns if column.labels}
            categorical = categorical_columns(table, compiled.model)
            return Design(declared, categorical, self.world.params, shape, booleans, labels)
        booleans = frozenset(name for name, values in sample.items() if _holds_only_0_and_1(values))
        named = {"outcome": "y", "treatment": "treat", **declared}
        roles = {"covariates": [column for column in sample if column not in named.values()], **named}
        return Design(roles, shape=shape, booleans=booleans)


def _holds_only_0_and_1(column: Array) -> bool:
    return is_numeric(column) and bool(np.isin(column[column == column], (0, 1)).all())


def assignments(values: Mapping[str, Any]) -> str:
    """As they would be typed: `beta=0.3, nonlinear=true`."""
    return ", ".join(f"{name}={typed(value)}" for name, value in values.items())


def typed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def columns_of(frame: Any) -> dict[str, Array]:
    """A frame's columns as plain arrays, with NaN or None for what is missing."""
    return {name: _array(column) for name, column in frame.items()}


def _array(column: Any) -> Array:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.to_numpy())
    is_number = column.dtype.kind in "biuf"
    return np.asarray(column.to_numpy(float, na_value=np.nan) if is_number else column.to_numpy(object, na_value=None))

"""The record that declares a built-in estimator, and the worlds that it suits."""

import importlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lyra_dsl.diagnostics import WorldError, did_you_mean
from lyra_dsl.harness.arguments import finite_number
from lyra_dsl.harness.criteria import texts
from lyra_dsl.harness.estimators.estimate import Estimate
from lyra_dsl.harness.estimators.options import Options
from lyra_dsl.ir import Node

Array = NDArray[Any]
Columns = Mapping[str, Array]
Roles = Mapping[str, str | Sequence[str]]

MANY_ARMS = "it has more than two arms, and their numbers are no dose"
GROUPING_ROLES = ("cluster", "unit", "time")


class Design(NamedTuple):
    """Which column plays which role, and the columns whose numbers only name categories.

    `numbers` has the world's params, and a built-in's own settings. `shape` is the first sample's rows and columns,
    and `booleans` are the columns that hold only 0 and 1. `labels` has those of each column, in the world's order.
    """

    roles: Roles
    categorical: frozenset[str] = frozenset()
    numbers: Mapping[str, Any] = {}
    shape: tuple[int, int] = (0, 0)
    booleans: frozenset[str] = frozenset()
    labels: Mapping[str, Sequence[str]] = {}


@dataclass(frozen=True)
class BuiltIn:
    """An estimator that finds its columns by role. Its functions take those by keyword.

    It is fitted by the function of its `own_name` in `module`, if it has one, and otherwise by its `equations`. Those
    also give its large-sample theory. `targets` are the truths that it aims at: the first that the world has.
    """

    name: str
    equations: Callable[..., Node] | None = None
    module: str | None = None
    needs: tuple[str, ...] = ("outcome", "treatment")
    may_use: tuple[str, ...] = ()
    binary: tuple[str, ...] = ("treatment",)
    settings: tuple[str, ...] = ()  # positive numbers, from `with` or else from the world's params
    targets: tuple[str, ...] = ("ate",)
    is_linear: bool = True  # whether its sandwich is corrected for the number of coefficients
    # Tried first, on the samples end to end. Those that it declines or fails go the usual way, which gives the cause.
    closed_form: Callable[..., Estimate | None] | None = None
    options: Options = field(default_factory=Options)
    own_name: str = ""  # which stays when a study renames it

    @property
    def function(self) -> Callable[..., Estimate] | None:
        return getattr(importlib.import_module(f"{__package__}.{self.module}"), self.own_name) if self.module else None

    def design_from(self, design: Design) -> Design:
        """The world's design, with the roles and settings that this estimator's keywords give."""
        roles, known = dict(design.roles), self.needs + self.may_use
        for role, given in self.options.keywords.items():
            if role in self.settings:
                continue
            if role not in known:
                hint = did_you_mean(role, known + self.settings)
                hint = hint or f"it takes the columns for its roles: {', '.join(known)}"
                raise WorldError(f"{self.name} has no option `{role}`", hint=hint)
            roles[role] = names = texts(role, given)
            if len(names) > 1 and role != "covariates":
                raise WorldError(f"the {role} of {self.name} must be one column")
        numbers = {**design.numbers, **self.options.keywords}
        for name in self.settings:
            if name not in numbers:
                hint = f"give the world a param `{name}`, or write `{{use: {self.own_name}, with: {{{name}: 5}}}}`"
                raise WorldError(f"{self.name} needs a {name}", hint=f"{hint} in a study")
            if finite_number(f"the {name} of {self.name}", numbers[name]) <= 0:
                raise WorldError(f"the {name} of {self.name} must be above 0")
        return design._replace(roles=roles, numbers={name: float(numbers[name]) for name in self.settings})

    def check(self, world: str, design: Design, sample: Columns) -> None:
        """Refuse a world whose roles or columns don't suit this estimator."""
        roles = design.roles
        if absent := [role for role in self.needs if not roles.get(role)]:
            example = ", ".join(f"{role}: COLUMN" for role in absent)
            raise WorldError(
                f"{self.name} needs the role{'s' * (len(absent) > 1)} {' and '.join(absent)}, which {world} lacks",
                hint=f"name the column in the world, as in `roles: {{{example}}}`",
            )
        for role, names in self.columns(roles).items():
            for name in names:
                column = sample.get(name)
                if fault := self._fault(role, column, name in design.categorical):
                    hint = _contrast_hint(name, column) if role == "treatment" and column is not None else None
                    raise WorldError(f"{self.name} cannot use {name!r} as the {role} of {world}: {fault}", hint=hint)

    def columns(self, roles: Roles) -> dict[str, Sequence[str]]:
        """The names of those that it reads, by role."""
        named = {role: roles[role] for role in self.needs + self.may_use if roles.get(role)}
        return {role: [names] if isinstance(names, str) else names for role, names in named.items()}

    def _fault(self, role: str, column: Array | None, is_categorical: bool) -> str | None:
        if column is None:
            return "the sample has no such column"
        if role in ("covariates", *GROUPING_ROLES):
            return None
        if not is_numeric(column):
            return "it holds labels, not numbers"
        if role == "treatment" and is_categorical and _spans_many_arms(column):
            return MANY_ARMS
        if role == "instrument" and is_categorical and _spans_many_arms(column):
            return "it has more than two categories, so write `iv(y ~ d | factor(z))` under `models`"
        if role in self.binary and (others := column[(column != 0) & (column != 1) & (column == column)]).size:
            return f"it must be 0 or 1, and holds {others[0]:g}"
        return None


def _contrast_hint(name: str, column: Array) -> str:
    seen = list(dict.fromkeys(value for value in column[:1000].tolist() if value is not None and value == value))
    control, treated = (
        json.dumps(value, ensure_ascii=False, default=str) for value in [*sorted(seen, key=str), 0, 1][:2]
    )
    equation = f"treated: {name} == {treated} if {name} == {treated} or {name} == {control} else missing"
    return f"to compare two arms, add a column such as `{equation}`, and `roles: {{treatment: treated}}`"


def _spans_many_arms(column: Array) -> bool:
    """Between two neighbouring numbers, a slope is the contrast of their arms."""
    arms = column[column == column].astype(float)
    return bool(arms.size and np.ptp(arms) > 1)


def is_numeric(column: Array) -> bool:
    return column.dtype.kind in "biuf"

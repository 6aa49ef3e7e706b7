"""A compiled world: what the front end hands to the sampler and the oracle."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lyra_dsl.diagnostics import Span
from lyra_dsl.ir.fields import ConstantArray
from lyra_dsl.ir.names import Var
from lyra_dsl.ir.node import Level, Node

Origin = Literal["given", "derived", "drawn", "population", "solved"]
Values = Mapping[str, float]
"""The value of every `Parameter`, by name, "n" included."""


@dataclass(frozen=True, slots=True)
class Param:
    """An entry of `params`. `nodes` are its scalars as equations use them, in row-major order.

    `given`: `Parameter`s whose values are in `Model.values`; or constants, where the param shapes the graph.
    `derived`: expressions of other params.
    `drawn`, `population`: `Parameter`s whose values are those of `definitions`, which draw or hold E[].
    `solved`: `Parameter`s; the definition of each is the left side of its equation minus the right.
    """

    name: str
    origin: Origin
    nodes: tuple[Node, ...]
    shape: tuple[int, ...]
    span: Span
    definitions: tuple[Node, ...] = ()
    text: str | None = None  # the value of a param whose choices are text
    is_boolean: bool = False
    low: float | None = None
    high: float | None = None
    choices: tuple[float | str, ...] = ()
    doc: str = ""

    @property
    def is_repeated(self) -> bool:
        """Whether it has only its first definition, from which the others differ in their draws' keys alone."""
        return self.origin == "drawn" and len(self.definitions) < len(self.nodes)


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    section: Literal["covariates", "assignment", "outcomes", "latent", "links"]
    nodes: tuple[Var, ...]  # one for each component
    columns: tuple[str, ...]
    span: Span
    equations: tuple[tuple[str, str], ...]  # the (left, right) sides as written; one pair for each arm

    @property
    def observed(self) -> bool:
        return self.section not in ("latent", "links")


class TableLabels(tuple[str, ...]):
    """Labels that were read from a table. They may be private, so generated code refers to their `array`."""

    array: ConstantArray

    @classmethod
    def of(cls, array: ConstantArray) -> "TableLabels":
        labels = cls(array.entries.tolist())
        labels.array = array
        return labels


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    node: Node
    labels: tuple[str, ...] = ()  # text for the values 0, 1, ...
    present: Node | None = None  # a boolean; where it is 0 the value is missing
    calendar: Any = None  # a `data.Calendar`, in place of labels where a sample may have any number of dates
    is_ordered: bool = False  # whether its labels have an order, as dates do


@dataclass(frozen=True, slots=True)
class Table:
    """One row for each combination of `levels` where `keep` holds. Id columns are among `columns`."""

    levels: tuple[Level, ...]
    columns: tuple[Column, ...]
    keep: Node | None = None

    @property
    def nodes(self) -> list[Node]:
        parts = [*self.levels, self.keep, *[node for it in self.columns for node in (it.node, it.present)]]
        return [node for node in parts if node is not None]

    def with_nodes(self, nodes: Sequence[Node]) -> "Table":
        """The table with these in the places of its own `nodes`."""
        new: dict[Any, Any] = {None: None, **dict(zip(self.nodes, nodes, strict=True))}
        columns = tuple(replace(it, node=new[it.node], present=new[it.present]) for it in self.columns)
        return Table(tuple(new[level] for level in self.levels), columns, new[self.keep])


@dataclass(frozen=True, slots=True)
class Estimand:
    """An entry of `truth`: an expression of params, `Argument`s, `Mean`s and `QuantileOf`s.

    `arguments` maps each argument to the names of its `Argument`s, which are its columns: {"x": ("x0", "x1")}.
    """

    name: str
    node: Node
    text: str
    span: Span
    arguments: Mapping[str, tuple[str, ...]]
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the columns that are text: for 0, 1, ...
    per_sample: bool = False  # written `per all`: the node may then also read variables, but varies over no level
    # Of the columns that hold ids which a file gives as numbers, such as years: the number at each position.
    id_numbers: Mapping[str, ConstantArray] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """Those of all the arguments, in order."""
        return [column for columns in self.arguments.values() for column in columns]


@dataclass(frozen=True, slots=True)
class Estimator:
    """An entry of `estimators`: an expression of params, coefficients and sample means. See `lyra_dsl.models`."""

    name: str
    node: Node
    text: str
    span: Span
    hidden: tuple[str, ...] = ()  # the hidden variables, twins and truths that it reads, which a sample doesn't show


@dataclass(frozen=True, slots=True)
class Pin:
    value: float
    tolerance: float | None
    span: Span


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    description: str
    n: int | None  # the default size; None where the world doesn't use n
    seed: int
    params: Mapping[str, Param]
    values: Values  # of the given params, and the starting points of the solved ones that have a default
    levels: Mapping[str, Level]  # as declared; empty for a world of one level
    variables: Mapping[str, Variable]
    roles: Mapping[str, str | list[str]]  # column names; `covariates` holds a list
    truths: Mapping[str, Estimand]
    expect: Mapping[str, Pin]
    estimators: Mapping[str, Estimator] = field(default_factory=dict)
    # What the oracle has derived. Models that differ only in `values` share it.
    workings: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def roots(self) -> list[Node]:
        """Every node of the graph lies under one of these."""
        of_params = [node for param in self.params.values() for node in (*param.nodes, *param.definitions)]
        of_variables = [node for variable in self.variables.values() for node in variable.nodes]
        return [*self.levels.values(), *of_params, *of_variables, *[truth.node for truth in self.truths.values()]]

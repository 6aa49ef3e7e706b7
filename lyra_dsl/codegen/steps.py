"""Steps: the back end's graph. A step is one NumPy expression of other steps.

Where a node of the IR is a scalar in each row, a step is a flat array over the rows of the levels that its value really
varies over, so broadcasting is explicit. The subclasses are the steps that scheduling or the emitter treat specially.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from lyra_dsl.codegen.expressions import Expression, map_leaves
from lyra_dsl.codegen.tape import Tape
from lyra_dsl.diagnostics import Span
from lyra_dsl.ir import OUTERMOST, Level
from lyra_dsl.ir.walk import postorder

Levels = frozenset[Level]
NO_LEVELS: Levels = frozenset()


@dataclass(eq=False, repr=False)
class Step:
    """An array of `dtype` over `rows`, or a scalar where `levels` is empty. `dtype` is None for any other object."""

    expression: object
    dtype: type | None = float
    levels: Levels = NO_LEVELS
    rows: Step | None = None
    crosses: Levels = NO_LEVELS  # the levels along which a row needs other rows, so that they can't be cut into blocks
    numbered_across: Levels = NO_LEVELS  # the ordered level, for ids that run on from one of its periods to the next
    name: str = ""  # a wish for its variable's name; a step without one may be written inside its user
    is_random: bool = False
    is_pointwise: bool = False
    unpacks: bool = False  # whether it reads one array out of its first argument, which `is_bundle`
    span: Span | None = None  # where to point if it fails
    hint: str | None = None
    args: tuple[Step, ...] = field(init=False)  # the steps in `expression`, from left to right

    def __post_init__(self) -> None:
        self.args = steps_in(self.expression)

    def substitute(self, new: Mapping[Step, Step]) -> None:
        """Change some of the arguments, in place."""
        self.expression = map_leaves(self.expression, lambda leaf: new.get(leaf, leaf))
        self.args = steps_in(self.expression)

    @property
    def needs(self) -> tuple[Step, ...]:
        return self.args if self.rows is None else (self.rows, *self.args)

    @property
    def operand(self) -> Step:
        """The value that it checks, lags, broadcasts or adds up: the first argument that is not a set of rows."""
        return next(arg for arg in self.args if not isinstance(arg, RowsStep))

    @property
    def is_bundle(self) -> bool:
        """Whether it holds several arrays. It cannot be stored, so it stays together with the steps that unpack it."""
        return self.dtype is None and not isinstance(self, (RowsStep, FunctionStep))

    @property
    def arrays(self) -> int:
        """How many arrays over its rows it holds."""
        return int(self.rows is not None)

    def is_number(self, value: float) -> bool:
        return isinstance(self, LiteralStep) and self.value == value


@dataclass(eq=False, repr=False, kw_only=True)
class LiteralStep(Step):
    """A number, which is written out wherever it is used."""

    value: float


class ParameterStep(Step):
    """A param's value, or an argument of a `FunctionStep`."""


class RowsStep(Step):
    """The `runtime.ragged.rows.Rows` of its levels."""


class BroadcastStep(Step):
    """Its operand, repeated over the rows of finer levels."""


class CheckStep(Step):
    """Its operand, unless a condition fails and it raises an error."""


class TotalStep(Step):
    """Its operand, added up over the periods. A loop may add to it as it goes."""


class PeriodStep(Step):
    """A bundle that must be computed for one whole period at a time. Any first bundle that it takes is its alone."""


@dataclass(eq=False, repr=False, kw_only=True)
class TapeStep(Step):
    """A bundle: the list of a tape's results."""

    tape: Tape

    @property
    def arrays(self) -> int:
        return self.tape.arrays if self.rows else 0


class ListStep(Step):
    """Several of a table's columns, out of a `TapeStep`."""


class AheadStep(Step):
    """Noise that only one loop reads, as an expression of `Local.counters`. It is drawn a few periods ahead."""

    first_periods: int | None = None  # how many read it, where it is only the default of lags


class FeedbackStep(Step):
    """Stands in for a step that does not exist yet. None is left once translation is over."""


@dataclass(eq=False, repr=False, kw_only=True)
class DrawStep(Step):
    """A draw that needs nothing but its rows, so it can be made together with others from the same generator."""

    generator: object
    key: str


@dataclass(eq=False, repr=False, kw_only=True)
class ColumnStep(Step):
    """Entries of an `array` that no seed changes. `at` is the step of their places, or the rows that they all fill."""

    array: object
    at: Step

    @property
    def is_in_order(self) -> bool:
        return isinstance(self.at, RowsStep)


@dataclass(eq=False, repr=False, kw_only=True)
class LagStep(Step):
    """Its arguments are the source, the default and the rows."""

    along: Level
    periods: int


@dataclass(eq=False, repr=False, kw_only=True)
class FunctionStep(Step):
    """A local function, whose body is steps of its own. It makes the `checks`, and returns the `result`.

    It reads only its parameters and the other functions in its `args`, so it is defined once for all samples.
    """

    parameters: Sequence[Step]
    checks: Sequence[Step]
    result: Step


def steps_in(expression: object) -> tuple[Step, ...]:
    """From left to right, with repeats."""
    if isinstance(expression, Expression):
        return tuple([step for part in expression.parts for step in steps_in(part)])
    return (expression,) if isinstance(expression, Step) else ()


def walk(
    roots: Iterable[Step], edges: Callable[[Step], Sequence[Step]] = attrgetter("needs"), known: Container[Step] = ()
) -> list[Step]:
    """Each step once, after those that it needs."""
    return postorder(roots, edges, known)


def users_of(steps: Sequence[Step]) -> dict[Step, list[Step]]:
    users: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        for needed in step.needs:
            users[needed].append(step)
    return users


def closure(items: Iterable[Level | Step]) -> Levels:
    """Some levels and their ancestors, or all the levels of some steps."""
    return NO_LEVELS.union(*[item.levels for item in items])


def restarts(level: Level) -> bool:
    """Whether the level's ids are positions in the parent, and not numbers over the whole sample."""
    return level.ordered or len(level.own_levels) <= 1


def sorted_levels(levels: Iterable[Level]) -> list[Level]:
    """In the order that sorts rows: as declared, but never before a parent."""
    return sorted(levels, key=lambda each: (max([up.position for up in each.levels]), len(each.levels), each.position))


def copies_among(levels: Levels) -> Levels:
    """The level that numbers copies of the world, if there is one."""
    return frozenset(level for level in levels if level.position == OUTERMOST)


def any_within(levels: Iterable[Level], parent: Level) -> bool:
    return any(parent in level.levels and level is not parent for level in levels)

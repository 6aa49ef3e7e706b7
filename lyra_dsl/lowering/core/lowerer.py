"""The state of one lowering: a document at one set of params.

A variable that feeds back on itself is needed before its type is known. `Lowerer.run` therefore iterates to a fixed
point: it lowers with a guess, and starts again for as long as a guess proves wrong.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, cast

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ROW, ConstantArray, Feedback, Level, N, Node, Param, const
from lyra_dsl.library import USER_FUNCTIONS, Distribution
from lyra_dsl.library.multivariate import PATTERNS
from lyra_dsl.lowering.core.agenda import Agenda, OpenEntry
from lyra_dsl.lowering.core.budget import Budget
from lyra_dsl.lowering.core.constants import ConstantFolder
from lyra_dsl.lowering.core.cycles import cycle_error, refuse_instant_cycles
from lyra_dsl.lowering.core.magnitudes import Magnitudes
from lyra_dsl.lowering.core.overrides import Given, literal
from lyra_dsl.lowering.core.values import Value
from lyra_dsl.semantics import Checked
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.document import LevelEntry

T = TypeVar("T")
_MOST_PASSES = 100


class Lowerer:
    """`forms` holds what lowers each class of syntax tree, from the tree and its scope."""

    def __init__(
        self, checked: Checked, overrides: Mapping[str, Given], forms: Mapping[type[s.Expr], Callable[..., Value]]
    ) -> None:
        self.document, self.facts, self.graph = checked.document, checked.facts, checked.graph
        self.names = names = checked.names
        self.overrides, self.forms = overrides, forms
        defaults = {name: literal(entry.value, names) for name, entry in names.params.items() if not entry.solve}
        self.given = {**{name: value for name, value in defaults.items() if value}, **overrides}
        self.components: dict[str, list[str]] = {}  # the names of each given param's scalars
        self.values: dict[str, float] = {}
        self.starts: dict[str, float] = {}  # of the solved params that have a default
        self.exact, self.rounded = ConstantFolder(self.values, exact=True), ConstantFolder(self.values, exact=False)
        self.magnitudes = Magnitudes(self.rounded)

        self.uses_n = names.is_flat
        self.only_level = ROW if names.is_flat else names.only_level and _table_level(names.only_level)
        self.is_loaded = False
        self.budget = Budget()
        self.has_infinity = any(math.isinf(x) for given in self.given.values() for x in given.numbers)

        self.agenda = Agenda(self._cycle_error)
        self.named: dict[Hashable, Node] = {}  # `Var` nodes, by name, value and levels
        self.holders: dict[Node, str] = {}  # the level whose ids a `Var` node holds
        self.dates: set[ConstantArray] = set()  # the tables' columns that hold dates
        self.drawn: dict[Node, tuple[Distribution, Sequence[Node]]] = {}
        self.populations: dict[Node, Param] = {}  # by definition: what `E[]` in an equation stands for
        self.infinite: dict[Node, bool] = {}
        self.loops: list[Feedback] = []  # those of the running task
        self._shared: dict[Hashable, Any] = {}
        self._params_in: dict[int, frozenset[str] | None] = {}
        self._guesses: dict[Hashable, Any] = {}
        self._unsettled: list[tuple[Hashable, Callable[[], Any]]] = []
        self._guessed_wrong = False
        self._sound: set[Node] = set()

    def run(self, task: Callable[[], T], span: Span | None) -> T:
        """The result of a task that lowers something. It is done again for as long as a guess proves wrong."""
        for _ in range(_MOST_PASSES):
            start, populations = len(self.agenda), dict(self.populations)
            self.loops, self._unsettled, self._guessed_wrong = [], [], False
            self.budget.restart()
            try:
                result = self.agenda.run(task, span)
                if not all(alias.is_closed for alias in self.loops):
                    raise self.agenda.last_failure()  # the task got by on the stand-in of a variable that then failed
                for key, find in self._unsettled:
                    self.settle(key, self.agenda.run(find, span))
                if not self._guessed_wrong:
                    refuse_instant_cycles(self.loops, self._sound)
                    return result
            except BaseException as error:
                if not (self._guessed_wrong and isinstance(error, WorldError)):
                    if self.loops or self._unsettled:
                        self._forget(start, failures=False)
                    raise
            self._forget(start, failures=True)
            self.populations = populations
        raise WorldError("this feeds back on itself through too many twins or steps", span)

    def _forget(self, since: int, *, failures: bool) -> None:
        self.agenda.forget(since, failures=failures)
        self._shared.clear()

    def guess(self, key: Hashable, first: T) -> T:
        """Something about an entry that is needed while that entry is still being lowered."""
        return cast(T, self._guesses.setdefault(key, first))

    def guess_for_now(self, key: Hashable, find: Callable[[], T]) -> T | None:
        """What `find` gave in the last pass, if any. It is called once the running task is done."""
        self._unsettled.append((key, find))
        return cast(T | None, self.guess(key, None))

    def settle(self, key: Hashable, found: object) -> None:
        """Compares a guess with what was found in the end."""
        if self._guesses.get(key, found) != found:
            self._guesses[key], self._guessed_wrong = found, True

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        if (found := self._shared.get(key, self)) is self:
            found = self._shared[key] = make()
        return found  # type: ignore[no-any-return]

    def is_constant(self, expr: s.Expr, local: Mapping[str, object]) -> bool:
        """Whether it is a formula of params and numbers alone."""
        if id(expr) not in self._params_in:
            facts = self.facts(expr)  # which keeps the id its own
            is_formula = all(name in self.names.params or self.is_mathematical(name) for name in facts.mentions)
            self._params_in[id(expr)] = facts.mentions if is_formula and not (facts.asks or facts.draws) else None
        return (mentions := self._params_in[id(expr)]) is not None and mentions.isdisjoint(local)

    def is_mathematical(self, name: str) -> bool:
        is_built_in = name in USER_FUNCTIONS or name in PATTERNS
        return is_built_in and name not in self.names.declared and name not in self.names.truths

    def values_of(self, name: str, given: Given) -> dict[str, float]:
        """The values of a given param's scalars. One number fills a vector."""
        labels = self.components[name]
        return dict(zip(labels, given.numbers if given.shape else given.numbers * len(labels), strict=False))

    def size(self, span: Span) -> Node:
        if self.only_level and self.only_level is not ROW:
            return self.only_level.size
        if self.is_loaded and not self.uses_n:
            raise WorldError("this world doesn't use `n`", span)
        self.uses_n = True
        return N

    def _cycle_error(self, jobs: list[OpenEntry]) -> WorldError:
        equations = [each for job in jobs for each in self.names.variables.get(job.name, ())]
        lags = self.names.ordered is not None and any("lag" in self.facts(each.value).mentions for each in equations)
        return cycle_error([(job.label, job.span) for job in jobs], lags)


def _table_level(entry: LevelEntry) -> Level:
    assert isinstance(entry.size, s.Number)
    return Level(entry.name.name, 0, const(entry.size.value), ordered=entry.ordered, span=entry.name.span)

"""A document, lowered at some params: its model, and the tables and truths that callers ask for later.

Params stay symbols in the graph, so a sweep over them lowers the document once. It is lowered again only where an
override changes something that shaped the graph, such as a length or the branch that is chosen.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from lyra_dsl.diagnostics import Diagnostic, WorldError
from lyra_dsl.ir import Estimand, Estimator, Model, Table
from lyra_dsl.ir.bulk import in_bulk
from lyra_dsl.lowering import requests, tables
from lyra_dsl.lowering.assembly import Assembly
from lyra_dsl.lowering.built_ins import BUILT_INS
from lyra_dsl.lowering.core import Given, Lowerer, Scope, read_overrides, read_seed
from lyra_dsl.lowering.dispatch import FORMS
from lyra_dsl.lowering.estimands import truths
from lyra_dsl.lowering.models import estimators
from lyra_dsl.semantics import Checked
from lyra_dsl.syntax import parse_expression
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.document import Definition, Document, SampleDefinition
from lyra_dsl.syntax.formulas import model_from_text

T = TypeVar("T")
_GRAPHS_KEPT = 8


class _Graph:
    """One lowering. It serves all params that leave its shape as it is, and its checks of constants satisfied."""

    def __init__(self, checked: Checked, given: Mapping[str, Given], problems: list[Diagnostic]) -> None:
        self.world = Lowerer(checked, given, FORMS)
        self.assembly = Assembly(self.world, checked, problems)
        self.answers: dict[Hashable, Any] = {}

    def changes(self, given: Mapping[str, Given]) -> dict[str, float] | None:
        """The values that differ under these overrides, or None where they need another graph."""
        world, changes = self.world, dict[str, float]()
        if not world.overrides.keys() <= given.keys():
            return None
        for name, new in given.items():
            old = world.given.get(name)
            if old is None or (new != old and new.form != old.form):
                return None
            if new != old:
                changes |= world.values_of(name, new)
        return changes if self.allows(changes) else None

    def allows(self, changes: Mapping[str, float]) -> bool:
        return not changes or (self.world.exact.agree(changes) and self.world.rounded.agree(changes))


class _Family:
    """What the programs of one document share."""

    def __init__(self, document: Document) -> None:
        self.checked = Checked(document, {name: each.signature for name, each in BUILT_INS.items()})
        self.graphs: list[_Graph] = []
        self.lock = threading.RLock()

    @in_bulk
    def lower(self, given: Mapping[str, Given], problems: list[Diagnostic]) -> _Graph:
        graph = _Graph(self.checked, given, problems)
        self.graphs.append(graph)
        del self.graphs[1 : -_GRAPHS_KEPT + 1]
        return graph

    def find(self, given: Mapping[str, Given], problems: list[Diagnostic]) -> tuple[_Graph, dict[str, float]]:
        for graph in () if problems else self.graphs:
            if (changes := graph.changes(given)) is not None:
                return graph, changes
        return self.lower(given, problems), {}


class LoweredWorld:
    """Raises one WorldError with all of the file's mistakes. It can be pickled, and used from several threads."""

    def __init__(self, document: Document, overrides: Mapping[str, object] | None = None) -> None:
        self._bind(_Family(document), {}, {}, overrides or {})

    def _bind(
        self, family: _Family, old: Mapping[str, object], given: Mapping[str, Given], new: Mapping[str, object]
    ) -> None:
        problems: list[Diagnostic] = []
        self.document: Document = family.checked.document
        self.overrides: Mapping[str, object] = {**old, **new}
        self._family = family
        self._given: Mapping[str, Given] = {**given, **read_overrides(family.checked.names, new, problems)}
        self._answers: dict[Hashable, Any] = {}
        with family.lock:
            self._graph, self._changes = family.find(self._given, problems)
        model = self._graph.assembly.model
        self.model: Model = replace(model, values={**model.values, **self._changes}) if self._changes else model
        if (seed := read_seed(family.checked.names, self.overrides)) is not None:
            self.model = replace(self.model, seed=seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return LoweredWorld, (self.document, self.overrides)

    def with_params(self, overrides: Mapping[str, object]) -> LoweredWorld:
        """The program with these overrides on top of its own. Unless they shape the graph, the nodes are the same."""
        other = LoweredWorld.__new__(LoweredWorld)
        other._bind(self._family, self.overrides, self._given, overrides)
        return other

    def table(
        self,
        rows: str | Iterable[str] | None = None,
        do: Mapping[str, object] | None = None,
        include: str | Iterable[str] = (),
    ) -> Table:
        """The sample's table, or that of some levels or of an entry of `tables`, in the twin where `do` is set."""
        asked = requests.spelled(rows, do, include)

        def lower(graph: _Graph) -> Table:
            request = requests.request(asked, self.model, graph.assembly.labels)
            return graph.world.run(lambda: tables.table(graph.world, request), None)

        return self._answer(asked, lower)

    def estimand(self, text: str) -> Estimand:
        """A question that the file doesn't ask. It may use the file's truths."""
        if not isinstance(text, str):
            raise WorldError("a question must be text", None, 'write, for instance, "E[y | treat == 1]"')

        def lower(graph: _Graph) -> Estimand:
            body = parse_expression(text, "truth")
            if isinstance(body, s.Name) and body.name in self.model.truths:
                return self.model.truths[body.name]
            name, scope = s.Name(body.span, body.written), Scope.of_entry(graph.world, text, body)

            def lower_as(kind: type[Definition]) -> Estimand:
                return graph.world.run(lambda: truths.estimand(kind(name, (), body), scope), body.span)

            try:
                return lower_as(Definition)
            except WorldError:
                with suppress(WorldError):  # such as `mean(y, by=all)`, which has a value in each sample
                    return lower_as(SampleDefinition)
                raise

        return self._answer(text, lower)

    def estimator(self, text: str, models: Mapping[str, str] | None = None) -> Estimator:
        """An entry of `estimators`, or an expression such as `coef(m, treat)`. It may use these `models` too."""
        if text in self.model.estimators and not models:
            return self.model.estimators[text]

        def lower(graph: _Graph) -> Estimator:
            body, names = parse_expression(text, "estimator"), graph.world.names
            definition = Definition(s.Name(body.span, body.written), (), body)
            own, scope = names.models, Scope.of_entry(graph.world, text, body)
            names.models = own | {name: model_from_text(name, formula) for name, formula in (models or {}).items()}
            try:
                return graph.world.run(lambda: estimators.estimator(definition, scope), body.span)
            finally:
                names.models = own

        return self._answer((Estimator, text, *(models or {}).items()), lower)

    def _answer(self, key: Hashable, lower: Callable[[_Graph], T]) -> T:
        if key not in self._answers:
            with self._family.lock:
                self._answers[key] = self._lowered(key, lower)
        return cast(T, self._answers[key])

    def _lowered(self, key: Hashable, lower: Callable[[_Graph], T]) -> T:
        """A late question may rely on a param that the shared graph holds at another value. It then gets its own."""
        graph = self._graph
        try:
            if key not in graph.answers:
                graph.answers[key] = lower(graph)
            if graph.allows(self._changes):
                return cast(T, graph.answers[key])
        except WorldError:
            if not self._changes:
                raise
        self._graph, self._changes = self._family.lower(self._given, []), {}
        return self._lowered(key, lower)

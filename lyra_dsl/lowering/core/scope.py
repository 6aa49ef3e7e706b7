"""Where an expression stands: in which entry, counterfactual world and branch, and what its local names hold.

A `Scope` is immutable, and is passed down as an expression is lowered. Each of its parts has one job.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, Abs, And, Assert, Eq, Ge, Kind, Le, Level, Ne, Node, Number, Or, Round, const
from lyra_dsl.lowering.core.constants import shown
from lyra_dsl.lowering.core.lowerer import Lowerer
from lyra_dsl.lowering.core.values import Scalar, Value, Vector, joined, number, scalars
from lyra_dsl.semantics import Arguments, Index, Place, SymbolTable
from lyra_dsl.syntax import tree as s

Part = TypeVar("Part")


@dataclass(frozen=True, slots=True)
class TwinSetting:
    """`name=value` in a twin. Settings that mean the same are equal, wherever they were written."""

    name: str
    index: Index  # of one component; empty for the whole variable
    meaning: Hashable
    mentions: frozenset[str] = field(compare=False)
    text: str = field(compare=False)
    value: s.Expr = field(compare=False)
    scope: Scope = field(compare=False)


Twin = frozenset[TwinSetting]
ACTUAL: Twin = frozenset()


def reaching(twin: Twin, name: str, world: Lowerer) -> Twin:
    """The settings of a twin that can affect `name`, directly or through the value of another setting."""

    def find() -> Twin:
        targets, found = {name}, ACTUAL
        while more := {each for each in twin - found if not targets.isdisjoint(world.graph.descendants(each.name))}:
            found |= more
            targets.update(*[each.mentions for each in more])
        return found

    return twin and world.shared((twin, name), find)


class Noise(NamedTuple):
    """What names a draw, and which rows it is made for. Twins get the same names, and so common random numbers."""

    root: s.Expr  # the right side or function body in which draws are numbered
    key: str  # what the keys of its draws begin with
    component: str = ""  # "[2]", where the right side is evaluated for each component
    per: tuple[Level, ...] | None = None  # None where nothing may draw
    copies: int = 1  # how often the enclosing ranges repeat this expression


class Bindings(NamedTuple):
    """The local names: indices, and the arguments of functions and truths."""

    local: Mapping[str, Value] = {}
    passed: Mapping[str, tuple[s.Expr, Scope]] = {}  # a function's arguments, as its caller wrote them
    given: tuple[tuple[str, Value], ...] = ()  # a truth's arguments that are conditioned on


class Branch(NamedTuple):
    """When a value is needed, and so when an impossible one is an error."""

    guard: tuple[Node, ...] = ()  # the conditions of the enclosing branches
    strict: bool = True  # an impossible constant is an error at once, and not only when the value is asked for


class Intervention(NamedTuple):
    """The counterfactual world in which variables are read."""

    twin: Twin = ACTUAL
    defining: TwinSetting | None = None  # the setting whose value this is: its variable has its natural value here
    lagged: bool = False  # inside `lag`, that variable has the value that was set


class Scope(NamedTuple):
    world: Lowerer
    owner: str  # the entry, for messages
    noise: Noise
    place: Place = Place()
    bindings: Bindings = Bindings()
    branch: Branch = Branch()
    intervention: Intervention = Intervention()

    @classmethod
    def of_entry(cls, world: Lowerer, name: str, root: s.Expr, twin: Twin = ACTUAL) -> Scope:
        """The scope of an entry's own right side, with only those settings of `twin` that can affect it."""
        twin = reaching(twin, name, world)
        return cls(world, name, Noise(root, name), branch=Branch(strict=not twin), intervention=Intervention(twin))

    @property
    def names(self) -> SymbolTable:
        return self.world.names

    @property
    def twin(self) -> Twin:
        return self.intervention.twin

    def with_noise(self, **changes: Any) -> Scope:
        return self._replace(noise=self.noise._replace(**changes))

    def with_place(self, **changes: Any) -> Scope:
        return self._replace(place=self.place._replace(**changes))

    def with_bindings(self, **changes: Any) -> Scope:
        return self._replace(bindings=self.bindings._replace(**changes))

    def with_intervention(self, **changes: Any) -> Scope:
        return self._replace(intervention=self.intervention._replace(**changes))

    def drawing_per(self, levels: tuple[Level, ...] | None = None) -> Scope:
        """Draws are made for each row of `levels`. They may be left out only where the world has one level."""
        only = self.world.only_level
        per = (only,) if levels is None and only else levels
        return self if per == self.noise.per else self.with_noise(per=per)

    def in_rows(self) -> Scope:
        """For a value that a truth or a twin reads row by row. It has to be valid only if that is asked for."""
        return self._replace(place=self.place._replace(in_rows=True), branch=Branch(self.branch.guard, strict=False))

    def refuse_outside_rows(self, name: str, span: Span) -> None:
        if not self.place.in_rows:
            whole = "a truth" if self.place.truth else "a param"
            message = f"`{name}` has a value in each row, and {whole} is one number for the population"
            raise WorldError(message, span, "take its mean, with `E[...]` around it")

    def lower(self, expr: s.Expr) -> Value:
        world, noise = self.world, self.noise
        world.budget.spend(1, noise.root.span)
        form = world.forms[type(expr)]
        if noise.copies > 1 and world.is_constant(expr, self.bindings.local):  # so its ranges needn't repeat the work
            return world.shared((id(expr), self.owner, self.place, self.branch), lambda: form(expr, self))
        return form(expr, self)

    def number(self, expr: s.Expr) -> Node:
        return number(self.lower(expr), expr.span)

    def scalars(self, value: Value, span: Span) -> list[Scalar]:
        """All the components, provided that they are within the entry's budget."""
        items = self.world.budget.paced(value, len(value), span) if isinstance(value, Vector) else [value]
        parts = [part for item in items for part in scalars(item)]
        self.world.budget.spend(len(parts), span)
        return parts

    def once(self, expr: s.Expr, lower: Callable[[], Value]) -> Value:
        """The value of `expr`, shared between the components of a vector where it can't differ between them."""
        if not self.noise.component or self.world.facts(expr).draws:
            return lower()
        context = (self.owner, self.intervention, self.branch.guard, self.place.in_rows, self.bindings.given)
        return self.world.shared((id(expr), context, self.seen_by(expr)), lower)

    def once_for_constants(self, call: s.Call, given: Arguments, make: Callable[[], Part]) -> Part:
        """What a call that draws has in common between the components of a vector, if its arguments are constants."""
        world, noise, local = self.world, self.noise, self.bindings.local
        if noise.component and all(world.is_constant(argument, local) for argument in given.values()):
            return world.shared((id(call), noise.key, noise.per, self.owner, self.place, self.branch), make)
        return make()

    def seen_by(self, expr: s.Expr) -> Hashable:
        """The local names that `expr` uses, with their values."""
        mentions = self.world.facts(expr).mentions
        return tuple(item for item in self.bindings.local.items() if item[0] in mentions)

    def with_local(self, names: Mapping[str, Value]) -> Scope:
        passed = {word: origin for word, origin in self.bindings.passed.items() if word not in names}
        return self.with_bindings(local={**self.bindings.local, **names}, passed=passed)

    def repeated(self, indices: Mapping[str, Value], key: str, component: str, copies: int) -> Scope:
        """For one turn of a range. Each of thousands needs a scope, so it is built in one go."""
        world, owner, noise, place, (local, passed, given), branch, intervention = self
        passed = passed and {word: origin for word, origin in passed.items() if word not in indices}
        noise, bindings = (
            Noise(noise.root, key, component, noise.per, copies),
            Bindings({**local, **indices}, passed, given),
        )
        return Scope(world, owner, noise, place, bindings, branch, intervention)

    def moved(self, twin: Twin, expr: s.Expr) -> Scope:
        """For `expr` in another twin, where any arguments of the enclosing function are worked out anew."""
        local = dict(self.bindings.local)
        for word in sorted(self.world.facts(expr).mentions & self.bindings.passed.keys()):
            argument, caller = self.bindings.passed[word]
            local[word] = caller.moved(twin, argument).lower(argument)
        return self.with_bindings(local=local).with_intervention(twin=twin, defining=None)

    def under(self, condition: Node) -> Scope:
        return self._replace(branch=Branch((*self.branch.guard, condition), self.branch.strict))

    def only_under(self, keep: Callable[[Node], bool]) -> Scope:
        """With only some of the enclosing branches' conditions."""
        return self._replace(branch=Branch(tuple(filter(keep, self.branch.guard)), self.branch.strict))

    def unguarded(self) -> Scope:
        """For a value that is computed in every row, whichever branch or period asks for it."""
        return self.only_under(lambda _: False).with_intervention(lagged=False)

    def across(self, levels: frozenset[Level] = frozenset()) -> Scope:
        """For a value that is read in other rows, which share only `levels` with this one."""
        return self.only_under(lambda condition: condition.levels <= levels)

    @property
    def condition(self) -> Node:
        """True in the rows where this branch is chosen."""
        return joined(And, self.branch.guard, ONE)

    def site(self, call: s.Call) -> int:
        """The call's number among the draws, or among the calls of its function, as written."""
        return self.world.facts(self.noise.root).sites[id(call)]

    def known(self, node: Node) -> Number | None:
        """The value of a node that depends on given params alone. The graph may then depend on that value."""
        return self.world.exact.value(node)

    def constant(self, expr: s.Expr, what: str) -> Number:
        return self.fixed(self.number(expr), what, expr.span)

    def fixed(self, node: Node, what: str, span: Span) -> Number:
        """As `known`, for a value that has to be."""
        value = self.known(node)
        if value is None:
            hint = "it may use numbers, and params that are neither drawn, solved nor population values, but not `n`"
            raise WorldError(f"{what} must be known when the world is compiled", span, hint)
        return value

    def whole(self, expr: s.Expr, what: str) -> int:
        value = self.constant(expr, what)
        if value % 1 != 0:
            raise WorldError(f"{what} must be a whole number, but is {shown(value)}", expr.span)
        return int(value)

    def require(self, value: Node, holds: Node, what: str, must: str, span: Span, hint: str | None = None) -> Node:
        """`value`, which is impossible where this branch is chosen and `holds` is 0."""
        verdict = None if holds.varies else self.known(holds)
        if verdict:
            return self._as_exact(value, holds)
        message = f"in `{self.owner}`, {what} must be {must}, but is {{value}}"
        if verdict is not None and self.branch.strict and not self.branch.guard:
            offending = self.world.exact.peek(value)
            if offending is not None:
                raise WorldError(message.replace("{value}", shown(offending)), span, hint)
        return Assert(value, holds, self.condition, message, span, hint)

    def _as_exact(self, value: Node, holds: Node) -> Node:
        """In floats 1 - 0.9 - 0.1 is negative. Such a value is replaced by the exact one."""
        if not value.args or self.world.rounded.value(holds):
            return value
        exact = self.known(value)
        return value if exact is None else const(exact)

    def boolean(self, value: Value, span: Span) -> Node:
        """A value that is used as a condition."""
        node = number(value, span)
        if node.kind == Kind.BOOLEAN:
            return node
        holds = Or(Eq(node, 0), Eq(node, 1))
        return Ne(self.require(node, holds, "a condition", "0 or 1", span, "compare it, as in `x > 0`"), 0)

    def within(self, node: Node, low: Node, high: Node | None, what: str, must: str, span: Span) -> Node:
        """`node`, as a whole number from `low` to `high`."""
        rounded = Round(node) if node.kind == Kind.REAL else node
        parts = [Ge(rounded, low), *([Le(rounded, high)] if high else [])]
        if rounded is node:
            return self.require(node, joined(And, parts, ONE), what, must, span)
        # In floats 0.1*30 is not quite 3.
        close = Le(Abs(node - rounded), 1e-9)
        hint = "`round` or `floor` makes a number whole"
        return Round(self.require(node, And(close, *parts), what, must, span, hint))

"""The namespace of a world, and what can be told of its entries without lowering them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from lyra_dsl.diagnostics import Diagnostic
from lyra_dsl.frontend import syntax as s
from lyra_dsl.frontend.document import Document, Equation
from lyra_dsl.frontend.lowering.trees import callee_name, index_names, walk
from lyra_dsl.library import DISTRIBUTIONS
from lyra_dsl.library.multivariate import MULTIVARIATE

QUESTIONS = ("E", "P", "Var", "Quantile")


@dataclass(frozen=True, slots=True)
class Facts:
    """Of an expression, and the functions that it calls."""

    expr: s.Expr  # held so that its id stays its own
    mentions: frozenset[str]
    sets: frozenset[str]
    draws: bool
    asks: bool  # it holds E[] or its kin
    size: int  # with each function written out
    sites: Mapping[int, int]  # by a call's id: its number among the draws, or among the calls of its function


class Names:
    def __init__(self, document: Document) -> None:
        self.problems: list[Diagnostic] = []
        self.broken = set(document.broken)
        self.params = {entry.name.name: entry for entry in document.params}
        self.functions = {entry.name.name: entry for entry in document.functions}
        self.levels = {entry.name.name: entry for entry in document.levels}
        self.variables: dict[str, list[Equation]] = {}
        for equation in document.equations:
            self.variables.setdefault(equation.name.name, []).append(equation)
        self.declared = dict.fromkeys([*self.params, *self.functions, *self.levels, *self.variables])
        self.truths = {truth.name.name: truth for truth in document.truths}
        self._facts: dict[int, Facts] = {}
        self._function_facts: dict[str, Facts] = {}
        self._descendants: dict[str, set[str]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._study_functions()

    def facts(self, expr: s.Expr) -> Facts:
        if id(expr) not in self._facts:
            self._facts[id(expr)] = self._study(expr, frozenset())
        return self._facts[id(expr)]

    def has_rows(self, name: str) -> bool:
        return name in self.variables or name in self.levels

    def is_question(self, expr: s.Expr) -> bool:
        if not (isinstance(expr, s.Subscript) and isinstance(expr.target, s.Name)):
            return False
        return expr.target.name in ("E", "P") or (
            expr.target.name in QUESTIONS and expr.target.name not in self.declared
        )

    def is_twin(self, call: s.Call) -> bool:
        """A variable named `exp` or `Beta` leaves the function of that name alone."""
        name = callee_name(call)
        if name is None:
            return True
        return name in self.variables and not call.args and any(w.name.name in self.declared for w in call.keywords)

    def is_draw(self, expr: s.Expr) -> bool:
        name = callee_name(expr)
        known = name in DISTRIBUTIONS or name in MULTIVARIATE
        return known and name not in self.functions and isinstance(expr, s.Call) and not self.is_twin(expr)

    def descendants(self, name: str) -> set[str]:
        """The variables and levels that setting `name` may change, itself included."""
        if not self._users:
            for user, used in self._uses():
                self._users[used].add(user)
        if name not in self._descendants:
            found, frontier = {name}, {name}
            while frontier:
                frontier = {user for used in frontier for user in self._users[used]} - found
                found |= frontier
            self._descendants[name] = found
        return self._descendants[name]

    def _uses(self) -> Iterator[tuple[str, str]]:
        for name, level in self.levels.items():
            for used in (*self.facts(level.size).mentions, *[parent.name for parent in level.within]):
                yield name, used
        ordered = [name for name, level in self.levels.items() if level.ordered]
        for name, equations in self.variables.items():
            for equation in equations:
                mentions = self.facts(equation.value).mentions - index_names(equation.ranges)
                heads = [*(equation.per or ()), *[word.name for word in equation.arm]]
                for used in (*mentions, *[head.name for head in heads], *(ordered if "lag" in mentions else ())):
                    yield name, used

    def _study_functions(self) -> None:
        calls = {
            name: [called for expr, _ in walk(function.body) if (called := callee_name(expr)) in self.functions]
            for name, function in self.functions.items()
        }
        while True:
            try:
                order = list(TopologicalSorter(calls).static_order())
                break
            except CycleError as error:
                cycle = error.args[1][::-1]
                message = f"the function `{cycle[0]}` calls itself ({' → '.join(cycle)}), and recursion isn't allowed"
                self.problems.append(Diagnostic(message, self.functions[cycle[0]].name.span))
                self.broken.update(cycle)
                calls.update({name: [] for name in cycle})
        for name in order:
            function = self.functions[name]
            arguments = frozenset(argument.name for argument in function.arguments)
            self._function_facts[name] = self._study(function.body, arguments)

    def _study(self, root: s.Expr, arguments: frozenset[str]) -> Facts:
        mentions: set[str] = set()
        sets: set[str] = set()
        counts: Counter[str] = Counter()
        sites: dict[int, int] = {}
        undrawn: set[int] = set()
        called: list[Facts] = []
        asks, size = False, 0
        for expr, bound in walk(root, arguments):
            size += 1
            asks = asks or self.is_question(expr)
            if isinstance(expr, s.Name) and expr.name not in bound:
                mentions.add(expr.name)
            if not isinstance(expr, s.Call):
                continue
            name, series = callee_name(expr), None
            if name in self._function_facts:
                series = name
                called.append(self._function_facts[name])
            elif self.is_twin(expr):
                sets.update(word.name.name for word in expr.keywords)
            elif name in ("quantile", "cdf") and expr.args:
                undrawn.add(id(expr.args[0]))
            elif self.is_draw(expr) and id(expr) not in undrawn:
                series = ""
            if series is not None:
                sites[id(expr)] = counts[series]
                counts[series] += 1
        return Facts(
            root,
            frozenset(mentions.union(*[inner.mentions for inner in called])),
            frozenset(sets.union(*[inner.sets for inner in called])),
            draws=counts[""] > 0 or any(inner.draws for inner in called),
            asks=asks or any(inner.asks for inner in called),
            size=size + sum(inner.size for inner in called),
            sites=sites,
        )

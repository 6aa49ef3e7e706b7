"""A world in the making, and the choice of a production for each place in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import TypeVar

from benchmarks.trust.referee import tree as t

T = TypeVar("T")

# The kinds of value. A boolean is also a count, which is 0, 1 or 2, and a count is also real. Ids go by their level.
BOOLEAN, COUNT, REAL = "boolean", "count", "real"
NUMBERS = (BOOLEAN, COUNT, REAL)
LARGEST_COUNT = 2
_TRIES = 12


@dataclass(frozen=True)
class Site:
    """What an expression may use."""

    levels: t.Levels
    pool: tuple[str, ...]
    depth: int
    may_draw: bool = False
    may_ask: bool = True  # for population values
    in_other_twins: tuple[str, ...] = ()  # variables that only a twin or `actual` may name
    past: tuple[str, ...] = ()  # variables that only `lag` may name
    loop: frozenset[str] = frozenset()  # variables that feed back, so that other periods are out of reach
    locals: tuple[str, ...] = ()
    after_picks: bool = False  # so that their results may be used
    is_formula: bool = False  # in a function, whose arguments vary by row

    def deeper(self) -> Site:
        return replace(self, depth=self.depth - 1)

    def elsewhere(self, levels: t.Levels) -> Site:
        """For a value that is read in other rows."""
        return replace(self, levels=levels, depth=self.depth - 1, may_draw=False, past=())


Production = Callable[["Draft", str, Site], t.Expr | None]
PRODUCTIONS: list[tuple[Production, float, bool]] = []


def production(weight: float, *, is_leaf: bool = False) -> Callable[[Production], Production]:
    """Adds a rule to the grammar. It gives an expression of the kind that is asked for, or None."""

    def add(rule: Production) -> Production:
        PRODUCTIONS.append((rule, weight, is_leaf))
        return rule

    return add


@dataclass
class Draft:
    random: Random
    world: t.World
    is_continuous: bool
    # Whether twins may change a level's size. Its rows are then never paired between twins.
    sizes_move: bool
    bits: float = 17  # the noise that may still be added, and leave the outcomes few
    kinds: dict[str, str] = field(default_factory=dict)
    loops: dict[str, frozenset[str]] = field(default_factory=dict)
    pinned: set[str] = field(default_factory=set)  # variables that no twin may set
    scores: set[str] = field(default_factory=set)  # standard normal variables, for copulas
    never_empty: set[str] = field(default_factory=set)  # of the levels of random size

    def __post_init__(self) -> None:
        # Each world favours some productions and drops others, so that rare ones meet often enough.
        factors = self.pick([(0, 0.5, 1, 1, 4), (0, 0, 0, 1, 6)])
        self._weights = [weight * (1 if leaf else self.pick(factors)) for _, weight, leaf in PRODUCTIONS]

    def pick(self, options: Sequence[T]) -> T:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def recent(self, names: Sequence[str]) -> str:
        """The later ones are likelier, so that constructs pile up."""
        return self.pick([*names, *names[-2:], *names[-1:]])

    def expression(self, kind: str, site: Site) -> t.Expr:
        weights = [w * (leaf or site.depth > 0) for w, (_, _, leaf) in zip(self._weights, PRODUCTIONS, strict=True)]
        for rule, _, _ in self.random.choices(PRODUCTIONS, weights, k=_TRIES):
            narrower = self.pick(NUMBERS[: NUMBERS.index(kind)] or [kind]) if kind in NUMBERS else kind
            bits = self.bits
            if found := rule(self, narrower if self.chance(0.25) else kind, site):
                return found
            self.bits = bits
        return self.constant(kind, site)

    def varying(self, kind: str, site: Site) -> t.Expr | None:
        """An expression that is not known when the world compiles, so that no branch is dropped for it."""
        tries = (self.expression(kind, site) for _ in range(3))
        return next((expr for expr in tries if varies(expr, site)), None)

    def constant(self, kind: str, site: Site) -> t.Expr:
        if kind not in NUMBERS:
            return t.Number(self.world.levels[kind].first)
        if kind != REAL:
            return t.Number(self.random.randint(0, 1 if kind == BOOLEAN else LARGEST_COUNT))
        if site.locals and self.chance(0.6):
            return t.Local(self.pick(site.locals))
        return t.Param(self.pick("ab")) if self.chance(0.3) else t.Number(self.pick([0.5, 1, 2, -1, 1.5, 0.1, 0.3, 3]))

    def variables(self, kind: str, names: Iterable[str], levels: t.Levels | None = None) -> list[str]:
        """Those of that kind which are no finer than `levels`."""
        fitting = NUMBERS[: NUMBERS.index(kind) + 1] if kind in NUMBERS else (kind,)
        of_kind = [name for name in names if self.kinds[name] in fitting]
        return [name for name in of_kind if levels is None or self.world.variables[name].per <= levels]

    def ref(self, name: str) -> t.Expr:
        length = self.world.variables[name].length
        return t.Ref(name, args=(t.Number(self.random.randrange(length)),) if length else ())

    def most_rows(self, levels: t.Levels) -> int:
        sizes = [self.world.levels[name].size for name in levels]
        n = min(self.world.n, 3)  # a large one is simulated whatever else the world holds
        largest = [n if isinstance(s, t.Param) else s.value if isinstance(s, t.Number) else 2 for s in sizes]
        return int(math.prod(largest))

    def afford(self, site: Site, outcomes: float) -> bool:
        """Whether there is room for a draw of so many outcomes in each row. If so, the room is taken."""
        cost = self.most_rows(site.levels) * math.log2(outcomes)
        if not site.may_draw or (cost > self.bits and not self.is_continuous):
            return False
        self.bits -= cost
        return True

    def is_shared(self, levels: Iterable[str]) -> bool:
        """Whether all twins have the same rows of these levels."""
        return not (self.sizes_move and self.world.is_ragged(levels))

    def has_ids(self, name: str) -> bool:
        """Whether an id of the level names one row in every twin, and there is always one."""
        level, closure = self.world.levels[name], self.world.closure([name])
        may_be_empty = any(self.world.is_ragged([each]) and each not in self.never_empty for each in closure)
        return name != t.ROW and not (level.ordered and level.within) and self.is_shared([name]) and not may_be_empty

    def written_out(self, expr: t.Expr) -> Iterator[t.Expr]:
        """Its parts, and those of the functions that it calls."""
        for part in expr.walk():
            yield part
            if isinstance(part, t.Call):
                yield from self.written_out(self.world.functions[part.name].body)

    def pin(self, exprs: Iterable[t.Expr]) -> None:
        self.pinned |= self.world.cone(exprs)[1]


def varies(expr: t.Expr, site: Site) -> bool:
    if isinstance(expr, t.Question):
        return False
    is_argument = isinstance(expr, t.Local) and site.is_formula
    is_variable = isinstance(expr, t.Ref | t.Reduce | t.Id | t.Draw | t.Complete | t.Choice | t.Picked)
    return is_argument or is_variable or any(varies(arg, site) for arg in expr.args)


def mentions(exprs: Iterable[t.Expr], names: frozenset[str]) -> bool:
    return any(isinstance(part, t.Ref | t.Reduce) and part.name in names for expr in exprs for part in expr.walk())

"""Random expressions that are valid by construction, each in two spellings."""

from dataclasses import dataclass, replace
from random import Random

# Heavier values would leave plain simulation without a standard error to judge by.
HEAVIEST = 4


@dataclass(frozen=True)
class Term:
    """`weight` is 0 for a bounded value, 1 for a normal's tails, 2 for an exponential's, and so on.

    A continuous value has no atoms, so rounding can't decide a comparison with it.
    """

    text: str
    respelled: str
    weight: int = 0
    is_flag: bool = False
    is_count: bool = False
    is_continuous: bool = False


def written(text: str, respelled: str | None = None, *parts: Term | float | str, **traits: int) -> Term:
    """Fills both templates, in which `{0}` is the first part."""
    terms = [part if isinstance(part, Term) else Term(str(part), str(part)) for part in parts]
    traits.setdefault("weight", max([term.weight for term in terms], default=0))
    return Term(
        text.format(*[term.text for term in terms]),
        (respelled or text).format(*[term.respelled for term in terms]),
        **traits,  # type: ignore[arg-type]
    )


def named(name: str, like: Term) -> Term:
    return replace(like, text=name, respelled=name)


_BOUNDED = [
    ("tanh({0})", "(2*sigmoid(2*{0}) - 1)"),
    ("sigmoid({0})", "(1 - sigmoid(-{0}))"),
    ("Phi({0})", "cdf(Normal(0, 1), {0})"),
    ("sin({0})", "(2*sin({0}/2)*cos({0}/2))"),
    ("clip({0}, -1, 1.5)", "min(max({0}, -1), 1.5)"),
    ("exp(-({0})^2)", "(1/exp(min({0}*{0}, 600)))"),
    ("(1/(1 + ({0})^2))", "((1 + {0}*{0})^(-1))"),
]
_NO_HEAVIER = [
    ("abs({0})", "max({0}, -{0})"),
    ("max({0}, 0)", "({0}*({0} > 0))"),
    ("min({0}, 0.7)", "(0.7 if {0} > 0.7 else {0})"),
    ("sqrt(abs({0}))", "(abs({0})^0.5)"),
    ("log1p(abs({0}))", "log(1 + abs({0}))"),
]
_STEPS = [
    ("floor({0})", "(-ceil(-{0}))"),
    ("round({0})", None),
    ("sign({0})", "(2*({0} > 0) - 1)"),
    ("({0} % 2)", None),
]


class Terms:
    """Draws expressions of the values in `pool`. None holds a draw, so a spelling may repeat its parts."""

    def __init__(self, random: Random, pool: list[Term], params: list[Term]) -> None:
        self.random, self.pool, self.params = random, pool, params
        # Plain worlds reach the exact rules, and tangled ones the numerical methods.
        self._deepest = random.choice([1, 1, 1, 2])

    def number(self) -> Term:
        if self.random.random() < 0.35:
            return self.random.choice(self.params)
        return written(self.random.choice(["0.5", "1", "(-1)", "0.3", "(-0.7)", "1.25", "2"]))

    def leaf(self, heaviest: int = HEAVIEST) -> Term:
        light = [term for term in self.pool if term.weight <= heaviest]
        if light:
            return self.random.choice(light + light[-2:])
        return written("tanh({0})", None, self.random.choice(self.pool), weight=0) if self.pool else self.number()

    def real(self, depth: int = 2, heaviest: int = HEAVIEST) -> Term:
        depth = min(depth, self._deepest)
        pick, below = self.random.randrange(12) if depth else 0, depth - 1
        if pick < 2:
            return self.leaf(heaviest)
        if pick < 6:
            parts = self.number(), self.real(below, heaviest), self.real(below, heaviest)
            return written("({0}*{1} + {2})", "({2} - (-{1})*{0})", *parts)
        if pick == 6:
            first = self.real(below, heaviest // 2)
            second = self.real(below, heaviest - first.weight)
            return written("({0}*{1})", "({1}*{0})", first, second, weight=first.weight + second.weight)
        if pick == 7:
            return self.bounded(depth)
        if pick == 8:
            return written(*self.random.choice(_NO_HEAVIER), self.real(below, heaviest))
        if pick == 9:
            parts = self.flag(below), self.real(below, heaviest), self.real(below, heaviest)
            return written("({1} if {0} else {2})", "({0}*{1} + (1 - {0})*{2})", *parts)
        return self._special(below, heaviest)

    def _special(self, depth: int, heaviest: int) -> Term:
        pick, leaf = self.random.randrange(5), self.leaf(heaviest)
        if pick == 0 and leaf.weight <= 1 and heaviest == HEAVIEST:
            return written("exp(0.15*{0})", "(1 + expm1(0.15*{0}))", leaf, weight=HEAVIEST * leaf.weight)
        if pick == 1 and leaf.is_continuous:
            return written(*self.random.choice(_STEPS), leaf)
        if pick < 3 and leaf.is_count:
            guard = self.random.choice(["{1} > 0", "{1} != 0", "{1} >= 1", "{1}" if leaf.is_flag else "not {1} == 0"])
            top = self.real(depth, heaviest)
            return written(f"({{0}}/{{1}} if {guard} else 0)", "({0}/max({1}, 1)*({1} > 0))", top, leaf)
        if pick == 3 and leaf.is_count:
            return written(
                "([0.5, -1, 2][min({0}, 2)])", "(0.5 if {0} == 0 else -1 if {0} == 1 else 2)", leaf, weight=0
            )
        return written("max({0}, {1})", "(-min(-{0}, -{1}))", leaf, self.real(depth, heaviest))

    def bounded(self, depth: int = 1) -> Term:
        """Between -1 and 1.5."""
        return written(*self.random.choice(_BOUNDED), self.real(max(depth - 1, 0), 2), weight=0)

    def positive(self) -> Term:
        """Between 0.5 and 3."""
        if self.random.random() > 0.25 * self._deepest:
            return written(self.random.choice(["0.5", "1", "1.5", "2"]))
        return written("(1.5 + {0})", None, self.bounded())

    def probability(self) -> Term:
        if self.random.random() < 0.4:
            return written(self.random.choice(["0.5", "0.3", "0.8"]))
        link = self.random.choice([("sigmoid({0})", "(1 - sigmoid(-{0}))"), ("Phi(0.5*{0})", "Phi({0}/2)")])
        return written(*link, self.real(1, 1), weight=0)

    def flag(self, depth: int = 1) -> Term:
        pick, leaf = self.random.randrange(7) if depth else 6, self.leaf()
        traits = {"weight": 0, "is_flag": True, "is_count": True}
        if pick < 2:
            both, either = ("({0} and {1})", "({0}*{1})"), ("({0} or {1})", "(not (not {0} and not {1}))")
            return written(*(both, either)[pick], self.flag(0), self.flag(0), **traits)
        if leaf.is_flag:
            return written(*self.random.choice([("{0}", "({0} == 1)"), ("({0} == 0)", "(not {0})")]), leaf, **traits)
        if leaf.is_count:
            tests = [("({0} == 1)", "(0 < {0} < 2)"), ("({0} > 0)", "({0} >= 1)"), ("({0} != 2)", "(not {0} == 2)")]
            return written(*self.random.choice(tests), leaf, **traits)
        # No sum of the short decimals in a world comes to these.
        cut = self.random.choice([0.1037, 0.6113, 1.0291])
        value = self.real(1) if pick < 4 else leaf
        tests = [("({0} > {1})", "(not {0} <= {1})"), ("(abs({0}) < {1})", "(-{1} < {0} < {1})")]
        return written(*self.random.choice(tests), value, cut, **traits)

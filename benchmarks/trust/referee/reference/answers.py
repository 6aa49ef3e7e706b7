"""A truth by enumeration where the outcomes are few enough, and otherwise by simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.reference import questions
from benchmarks.trust.referee.reference.interpreter import Interpreter
from benchmarks.trust.referee.reference.noise import Enumeration, Noise, Simulation, Table, TooManyOutcomesError, Value
from benchmarks.trust.referee.reference.place import Scope

BATCHES, BATCH_SIZE = 20, 400
_FIRST_STEP, _MOST_SECANT_STEPS = 0.7137, 12
_FEW_ERRORS = 4
_HALF_WINDOW = 0.03
_FEWEST_IN_A_WINDOW = 100
_MOST_ROWS = 9  # of one outcome that may share a continuous value

_Work = Callable[[Interpreter], Value]


class UndecidedError(Exception):
    """The referee has no number for a truth."""


@dataclass(frozen=True)
class Answer:
    """The truth lies between `low` and `high`, give or take some `error`s. One that was enumerated has none."""

    low: float
    high: float
    error: float = 0.0

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        if not self.error:
            return f"{self.value!r} by enumeration"
        return f"{self.low:.6g}{f' to {self.high:.6g}' * bool(self.high > self.low)} +- {self.error:.2g} by simulation"


class Reference:
    """`effort` multiplies the length of a simulation, and gives it another seed."""

    def __init__(self, world: t.World, effort: int = 1) -> None:
        self._world, self._effort = world, effort

    @np.errstate(all="ignore")
    def truth(self, name: str, point: Sequence[float] = ()) -> Answer:
        try:
            return self.enumerated(name, point)
        except TooManyOutcomesError:
            return self.simulated(name, point)

    @np.errstate(all="ignore")
    def enumerated(self, name: str, point: Sequence[float] = ()) -> Answer:
        value = float(self._worked_out(name, point, Enumeration))
        return Answer(value, value)

    @np.errstate(all="ignore")
    def simulated(self, name: str, point: Sequence[float] = ()) -> Answer:
        size = BATCH_SIZE * self._effort
        self._refuse_unseen_ties(name)
        batches = np.ravel(self._worked_out(name, point, self.simulation))
        error = float(batches.std() / np.sqrt(BATCHES - 1)) + self._unseen(name, batches, BATCHES * size)
        if self._may_jump(name):
            # Within a batch, a population value rests on the very outcomes that it is compared with.
            return Answer(batches.min(), batches.max(), error + self._unseen(name, batches, size) / _FEW_ERRORS)
        return Answer(batches.mean(), batches.mean(), error)

    @np.errstate(all="ignore")
    def window(self, name: str, centre: float) -> tuple[list[float], Answer]:
        """For a truth of one continuous argument: points around that quantile of it, and the truth between them.

        The window narrows as the effort grows. Its halves are taken apart, since the truth may jump in one of them.
        """
        truth, half = self._world.truths[name], _HALF_WINDOW / np.sqrt(self._effort)
        question = truth.body
        assert isinstance(question, t.Question)
        if any(isinstance(each, t.Question) and each is not question for each in self._world.cone([], [name])[0]):
            raise UndecidedError("a window would pool batches whose population values differ")
        exprs, condition = [t.Ref(truth.arguments[0]), question.args[0]], [*question.args, t.Number(1)][1]

        def work(run: Interpreter) -> Value:
            columns, weights = questions.pooled(run, exprs, condition, Scope())
            return np.array([*columns, weights > 0])

        seen, values, exists = self._settled(work, self.simulation(), self._solved(name, self.simulation))
        points = np.quantile(seen[exists > 0], [centre - half, centre, centre + half]) if exists.any() else np.zeros(3)
        halves = [exists * ((low <= seen) & (seen <= high)) for low, high in pairwise(points)]
        counts = [int(kept.sum()) for kept in halves]
        if min(counts) < _FEWEST_IN_A_WINDOW or len(np.unique(seen[sum(halves) > 0])) < sum(counts) / _MOST_ROWS:
            raise UndecidedError("the argument has atoms, or too few rows")
        (low, high), errors = zip(*sorted(_jackknifed(question, values, kept) for kept in halves), strict=True)
        return list(points), Answer(low, high, max(errors) + self._unseen(name, np.array([low, high]), min(counts)))

    def _unseen(self, name: str, values: Table, count: int) -> float:
        """What no outcome has shown may still have a probability of about one in their number."""
        numbers = [abs(each.value) for each in self._world.cone([], [name])[0] if isinstance(each, t.Number)]
        return float((1 + np.abs(values).max()) * max([1, *numbers]) / count)

    def _refuse_unseen_ties(self, name: str) -> None:
        for expr in self._world.cone([], [name])[0]:
            if isinstance(expr, t.Op) and expr.name in ("==", "!="):
                asked = [each.how for each in self._world.cone([expr])[0] if isinstance(each, t.Question)]
                if set(asked) - {"Quantile"}:
                    raise UndecidedError("no value can tie with a simulated mean")

    def _may_jump(self, name: str) -> bool:
        """A batch's quantile jumps from atom to atom, and so may whatever uses a batch's population value."""
        body, asked = self._world.truths[name].body, self._world.cone([], [name])[0]
        outermost = [each for each in (body, *body.args * isinstance(body, t.Op)) if isinstance(each, t.Question)]
        return any(isinstance(e, t.Question) and (e.how == "Quantile" or e not in outermost) for e in asked)

    def simulation(self) -> Simulation:
        return Simulation(BATCHES, BATCH_SIZE * self._effort, self._effort)

    def _worked_out(self, name: str, point: Sequence[float], noise: Callable[[], Noise]) -> Value:
        return self._settled(lambda run: questions.applied(run, name, point), noise(), self._solved(name, noise))

    def _solved(self, truth: str, noise: Callable[[], Noise]) -> dict[str, Value]:
        params = [(name, self._world.params.get(name)) for name in self._world.cone([], [truth])[1]]
        return {name: self._root(name, param, noise) for name, param in params if isinstance(param, t.Solved)}

    def _root(self, name: str, equation: t.Solved, noise: Callable[[], Noise]) -> Value:
        """By the secant method, in each batch."""
        tolerance = 1e-12 if noise is Enumeration else 2 / (BATCH_SIZE * self._effort)

        def gap(value: Value) -> Value:
            left = self._settled(lambda run: run.value(equation.left, {}, Scope()), noise(), {name: value})
            return left - equation.target

        old: Value = np.float64(0)
        new, old_gap = old + _FIRST_STEP, gap(old)
        for _ in range(_MOST_SECANT_STEPS):
            is_near = np.abs(new_gap := gap(new)) < tolerance
            if is_near.all():
                return new
            step = np.where(is_near, 0, new_gap * (new - old) / (new_gap - old_gap))
            old, old_gap, new = new, new_gap, new - step
        raise UndecidedError("no root was found")

    def _settled(self, work: _Work, noise: Noise, solved: dict[str, Value]) -> Value:
        value = work(run := Interpreter(self._world, noise, solved))
        while isinstance(noise, Enumeration) and not noise.is_complete:
            noise.restart()
            value = work(run := Interpreter(self._world, noise, solved))
        if run.doubts or not np.isfinite(value).all():
            raise UndecidedError(max(run.doubts, default="a value is impossible"))
        return value


def _jackknifed(question: t.Question, values: Table, kept: Table) -> tuple[float, float]:
    """The statistic of the kept rows of all batches, and its standard error, by leaving out each batch in turn."""
    batch = np.nonzero(kept)[0]
    weights = batch != np.arange(-1, BATCHES)[:, None]
    pooled = np.broadcast_to(values[kept > 0], weights.shape)
    whole, *others = questions.statistic(question, pooled, weights / weights.sum(axis=1, keepdims=True))
    return whole, float(np.std(others) * np.sqrt(BATCHES - 1))

"""Holds each of Lyra's truths to the reference, and says what is at fault."""

import re
import signal
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.trust.referee import constructs
from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.asking import Asker, Claim
from benchmarks.trust.referee.reference import NEVER, Answer, Reference, UndecidedError
from lyra_dsl import WorldError

BUDGET = 0.0005  # the share of the oracle's work budgets
_MORE_BUDGET = 20
# In standard errors. A suspect number is asked for again under other seeds, and held to a longer simulation.
_SUSPECT, _WRONG, _PLAINLY_WRONG = 4, 5.5, 15
_GREATER_EFFORT = 25
_STALLED_SECONDS = 20
_ROUNDING, _ROUNDING_ONCE_SOLVED, _ROUNDING_OF_ARGUMENTS = 1e-10, 1e-7, 1e-14
_CENTRES = (0.2, 0.7)

# The refusals that docs/truths.md lists, and that a valid world can meet.
_DOCUMENTED = {
    "can't condition on an exact value": "conditioning on an exact value",
    "too rare": "too rare to simulate",
    "never held in simulation": "too rare to simulate",
    "closed form": "called by row, with no closed form",
    "too heavy": "tails too heavy",
    "can't be told": "a truth can't be told from zero",
}


class Fault(NamedTuple):
    kind: Literal["wrong", "crash", "warning", "disagreement", "refusal"]
    truth: str
    sign: str  # what stays the same as the world shrinks
    detail: str

    def __str__(self) -> str:
        return f"{self.kind} in {self.truth}: {self.detail}"


@dataclass
class Verdict:
    faults: list[Fault] = field(default_factory=list)
    compared: list[str] = field(default_factory=list)  # the truths that both sides had a number for
    tally: Counter[str] = field(default_factory=Counter)


class _Target(NamedTuple):
    """The reference's answer, and the point that it is for; or the points of a window."""

    points: list[tuple[float, ...]]
    answer: Answer


def judge(world: t.World, budget: float = BUDGET) -> Verdict:
    verdict = _Judge(world, budget).verdict()
    if any(fault.kind == "refusal" for fault in verdict.faults) and budget < 1:
        verdict = _Judge(world, min(1, _MORE_BUDGET * budget)).verdict()
        verdict.tally["worlds tried again with more budget, after a refusal"] += 1
    return verdict


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """In processor time, so that a busy machine changes nothing."""

    def stop(*_: object) -> None:
        raise TimeoutError(f"no answer in {seconds:.0f} s")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


class _Judge:
    def __init__(self, world: t.World, budget: float) -> None:
        self._world, self._lyra, self._verdict = world, Asker(world, budget), Verdict()
        self._seconds = _STALLED_SECONDS * max(1, _MORE_BUDGET * budget)
        is_solved = any(isinstance(param, t.Solved) for param in world.params.values())
        self._rounding = _ROUNDING_ONCE_SOLVED if is_solved else _ROUNDING

    def verdict(self) -> Verdict:
        for name in self._world.truths:
            try:
                targets = self._targets(self._world, name, effort=1)
            except UndecidedError as reason:
                self._verdict.tally[f"passed over: {reason}"] += 1
                if str(reason) == NEVER and not self._world.truths[name].arguments:
                    self._expect_refusal(name)
                continue
            with self._watching(name):
                self._compare(name, targets)
        return self._verdict

    def _targets(self, world: t.World, name: str, effort: int) -> list[_Target]:
        """At the points where the truth exists."""
        truth, reference = world.truths[name], Reference(world, effort)
        found, reasons = [], []
        for place in (truth.points or _CENTRES) if truth.arguments else [()]:
            try:
                if isinstance(place, tuple):
                    found.append(_Target([place], reference.truth(name, place)))
                else:
                    points, answer = reference.window(name, place)
                    found.append(_Target([(point,) for point in points], answer))
            except UndecidedError as reason:
                reasons.append(reason)
        if not found:
            raise reasons[0]
        return found

    def _compare(self, name: str, targets: list[_Target]) -> None:
        distance, claim, detail = self._distance(name, targets, seed=0)
        by = "simulation" if any(target.answer.error for target in targets) else "enumeration"
        self._verdict.compared.append(name)
        self._verdict.tally[f"held to {by}: {claim.method}"] += 1
        for note in claim.notes:
            if "disagree" in note:
                self._verdict.faults.append(Fault("disagreement", name, "", f"{note} ({detail})"))
        if distance <= _SUSPECT:
            return
        try:
            targets = self._targets(self._at_simulated_params(name), name, _GREATER_EFFORT)
        except UndecidedError as reason:
            self._verdict.tally[f"suspect, but passed over: {reason}"] += 1
            return
        distance, claim, detail = self._distance(name, targets, seed=0)
        if claim.method == "monte_carlo" and _SUSPECT < distance < _PLAINLY_WRONG:
            self._verdict.tally[f"asked again under other seeds, since beyond {_SUSPECT} errors"] += 1
            is_wrong = any(self._distance(name, targets, seed)[0] > _SUSPECT for seed in (1, 2))
        else:
            is_wrong = distance > _WRONG
        if is_wrong:
            self._verdict.faults.append(Fault("wrong", name, claim.method, detail))

    def _at_simulated_params(self, name: str) -> t.World:
        """Where Monte Carlo gave a param its value, Lyra's truths are those of the world that has that value."""
        world, found = self._world, self._lyra.simulated_params
        if isinstance(world.truths[name].body, t.Param):
            return world
        if found.keys() - world.params.keys() and "population value" in constructs.beneath(world, name):
            raise UndecidedError("an equation holds a population value that Lyra simulated")
        return replace(world, params={key: found.get(key, param) for key, param in world.params.items()})

    def _distance(self, name: str, targets: list[_Target], seed: int) -> tuple[float, Claim, str]:
        """At the worst point: the gap in standard errors, beyond what rounding and quadrature's bound allow."""
        claim = self._lyra.ask(name, [point for target in targets for point in target.points], seed)
        gaps = []
        columns = [np.split(np.array(column), len(targets)) for column in (claim.values, claim.errors)]
        for (points, answer), values, errors in zip(targets, *columns, strict=True):
            bound, spread = (0, errors.max()) if claim.method == "monte_carlo" else (errors.max(), 0)
            gap = max(values.min() - answer.high, answer.low - values.max()) - bound
            rounding = self._rounding + _ROUNDING_OF_ARGUMENTS * max(map(abs, points[0]), default=0)
            gap -= rounding * (1 + abs(answer.value)) + np.ptp(values)
            distance = max(gap, 0) / max(np.hypot(spread, answer.error), 1e-30) if np.isfinite(gap) else np.inf
            at = f"at {', '.join(f'{x:.12g}' for x in points[len(points) // 2])}, " if points[0] else ""
            said = f"{float(values[len(values) // 2])!r} +- {errors.max():.2g} ({claim.method})"
            gaps.append((distance, f"{at}got {said}, for {answer}"))
        distance, detail = max(gaps)
        return distance, claim, detail

    def _expect_refusal(self, name: str) -> None:
        """An argument that shares no noise with the rest simply takes its value, so that case is only counted."""
        with self._watching(name), suppress(WorldError):
            claim = self._lyra.ask(name, [()], seed=0)
            if any(isinstance(expr, t.TruthCall) for expr in self._world.truths[name].body.walk()):
                self._verdict.tally["answered at arguments that never occur"] += 1
            else:
                self._verdict.faults.append(Fault("wrong", name, NEVER, f"got {claim.values[0]!r}, though {NEVER}"))

    def _has_param_without_value(self) -> bool:
        """The reference works out only the params that a truth uses, and Lyra all of them."""
        asking = replace(self._world, truths={name: t.Formula(t.Param(name), ()) for name in self._world.params})
        try:
            for name in asking.truths:
                Reference(asking).truth(name)
        except UndecidedError as reason:
            return str(reason) == NEVER
        return False

    @contextmanager
    def _watching(self, name: str) -> Iterator[None]:
        faults = self._verdict.faults
        try:
            with warnings.catch_warnings(), _time_limit(self._seconds):
                warnings.simplefilter("error")
                yield
        except WorldError as error:
            message = error.diagnostics[0].message
            reason = next((reason for sign, reason in _DOCUMENTED.items() if sign in message), None)
            if "disagree" in message:
                faults.append(Fault("disagreement", name, "", message))
            elif "probability zero" in message and self._has_param_without_value():
                self._verdict.tally["rightly refused: a param is a mean over no rows"] += 1
            elif reason:
                self._verdict.tally[f"refused as documented: {reason}"] += 1
            else:
                faults.append(Fault("refusal", name, re.sub(r"`.*?`|-?[\d.]+", "_", message), message))
        except Exception as error:  # Whatever a valid world raises is a fault, and the hunt goes on.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            sign = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            faults.append(Fault("warning" if isinstance(error, Warning) else "crash", name, sign, f"{sign}: {error}"))

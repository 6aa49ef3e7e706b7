"""Answers an expression of means that hold no further questions.

It checks that the world is possible, derives each mean, puts the derivations together so that shared terms cancel, and
has `integrals` evaluate what is left. It refuses a condition or a divisor that can't be told from zero.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, ZERO, And, Assert, Eq, Given, Lt, Mean, N, Node, Not, Parameter, Values
from lyra_dsl.ir.walk import find
from lyra_dsl.oracle import coupling
from lyra_dsl.oracle.algebra.facts import Facts
from lyra_dsl.oracle.algebra.rewrite import canonical
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.estimate import Claim, Curve
from lyra_dsl.oracle.integrals import Effort, Integrals, NeedsSimulationError, TooRareError
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.operations import ReplayedMean
from lyra_dsl.oracle.plan import Approach, MeanPlan, derive
from lyra_dsl.oracle.question import means_in, outside_questions
from lyra_dsl.oracle.reuse import inputs_of
from lyra_dsl.oracle.rules.expectation import holding_integrals, merge_integrals
from lyra_dsl.oracle.validity import assertions, cure, existence, extreme_times, support
from lyra_dsl.runtime.kernels import Array
from lyra_dsl.survival.operations import NO_INTEGRAL, EventTime, OverTime

_PLANS_KEPT, NUMBERS_KEPT = 8, 200
# A value within this many of its errors of a threshold can't be said to lie on either side.
_MARGIN = 4
_COARSE, _COARSE_NEAR_ZERO = 1e-7, 1e-2


@dataclass(frozen=True)
class Solution:
    """The numbers for an expression, and what they were derived from."""

    curve: Curve
    closed_form: Node | None
    derivation: Node | None = None  # the closed forms and integrals that gave the numbers
    is_replayed: bool = False
    claims: tuple[Claim, ...] = ()  # of the questions inside it, and then its own


@dataclass(frozen=True)
class _Assembly:
    expression: Node
    failures: Sequence[tuple[Assert, Node, Node]]  # each assertion outside the means, its value, and whether it fails
    gaps: Sequence[Node]  # what the expression compares with zero
    uses_n: bool


class _Numbers(NamedTuple):
    curve: Curve
    depends_on_n: bool


@dataclass(frozen=True)
class Solver:
    """Solves at one set of `constants`. `passed` holds the assertions that are already known to hold in the world."""

    constants: Constants
    approach: Approach
    effort: Effort
    cache: Cache
    passed: assertions.ClearedAssertions = assertions.NOTHING_CLEARED

    def solve(self, root: Node, span: Span | None, checks: bool = True) -> Solution:
        """Where expanding a power has left vast integrals to cancel, it is integrated whole instead."""
        found = self._solve(root, span, checks)
        curve = found.curve
        is_coarse = (curve.errors > _COARSE * np.maximum(np.abs(curve.values), _COARSE_NEAR_ZERO)).any()
        if self.approach is Approach.BEST and curve.method == "quadrature" and is_coarse:
            whole = Solver(self.constants, Approach.UNEXPANDED, replace(self.effort, simulation=False), self.cache)
            with suppress(NeedsSimulationError, WorldError):
                return min(found, whole._solve(root, span, checks=False), key=lambda it: it.curve.errors.max())
        return found

    def _solve(self, root: Node, span: Span | None, checks: bool) -> Solution:
        means = self.cache.recall(means_in, root)
        steps = [step for mean in means for step in self._require_valid(mean)] if checks else []
        if self.approach is Approach.BEST and any(mean.contains(EventTime) for mean in means):
            by_cause = replace(self, approach=Approach.BY_CAUSE, effort=replace(self.effort, simulation=False))
            with suppress(NeedsSimulationError):
                return by_cause._solve_valid(root, span, steps)
            # Expanding a capped time leaves terms that no point meets, such as those past a cap that is never reached.
            with suppress(TooRareError):
                return self._solve_valid(root, span, steps)
            return replace(self, approach=Approach.UNEXPANDED)._solve_valid(root, span, steps)
        return self._solve_valid(root, span, steps)

    def _solve_valid(self, root: Node, span: Span | None, checks_made: Sequence[str]) -> Solution:
        means = self.cache.recall(means_in, root)
        plans = {mean: self._plan(mean) for mean in means}
        assembly = self.cache.recall(_assemble, root, *[plan.mean for plan in plans.values()])
        curve, reads_n = self._numbers(assembly, _masses(plans), span)
        notes = self._notes(plans, reads_n or assembly.uses_n, curve.errors)
        derived = [step for plan in plans.values() for step in plan.steps]
        steps = [*checks_made, *derived, *curve.steps]
        method = "monte_carlo" if means and not self.effort.quadrature else curve.method
        curve = Curve(curve.values, curve.errors, method, tuple(notes), tuple(dict.fromkeys(steps)))
        only_replays = all(plan.is_replay for plan in plans.values())
        return Solution(curve, assembly.expression if method == "exact" else None, assembly.expression, only_replays)

    def _numbers(self, assembly: _Assembly, masses: Mapping[Node, Span | None], span: Span | None) -> _Numbers:
        """They are kept for other values of the params that they don't read."""
        roots = [assembly.expression, *masses, *[node for _, *parts in assembly.failures for node in parts]]
        if self.constants.arguments or (inputs := self.cache.recall(inputs_of, *roots)).params is None:
            return self._computed(roots, assembly, masses, span)
        effort, constants = self.effort, inputs.standardised(self.constants)
        kept = self.cache.list_for(_Numbers, *roots, effort.quadrature, effort.simulation, effort.budget_scale)
        key = [effort.precision, *[constants.values.get(name) for name in inputs.params]]
        found: _Numbers | None = next((numbers for known, numbers in kept[:NUMBERS_KEPT] if known == key), None)
        if found is None:
            found = replace(self, constants=constants)._computed(roots, assembly, masses, span)
            kept[:] = [(key, found), *kept[:NUMBERS_KEPT]]
        return found

    def _computed(
        self, roots: Sequence[Node], assembly: _Assembly, masses: Mapping[Node, Span | None], span: Span | None
    ) -> _Numbers:
        """Each condition must be known to have rows that meet it."""
        integrals, root = Integrals(roots, self.constants, self.effort, self.cache, span), assembly.expression
        for mass, place in masses.items():
            _require_mass(integrals, mass, place)
        integrals.refine(root)
        curve = Curve(*_checked(integrals, assembly, span), integrals.method(root), (), tuple(integrals.steps(root)))
        return _Numbers(curve, integrals.depends_on_n)

    def _notes(self, plans: Mapping[Mean, MeanPlan], uses_n: bool, errors: Array) -> Iterator[str]:
        if any(self.cache.recall(coupling.depends_on_coupling, mean) for mean in plans):
            yield coupling.NOTE
        if uses_n or any(("count", N) in plan.answers for plan in plans.values()):
            yield depends_on_n(self.constants.values)
        if self.effort.precision and errors.max() > self.effort.precision:
            yield f"the work budget ran out before the error reached {self.effort.precision:g}"

    def _plan(self, mean: Mean) -> MeanPlan:
        plan = self._derived(mean, self.approach)
        if plan.is_replay:
            if not self.effort.simulation:
                raise NeedsSimulationError
            existence.require_light_tails(plan.summand, mean, self.constants)
            return plan
        may_expand = existence.terms_have_means(plan.summand, mean, self.constants)
        has_expanded = self.approach in (Approach.BEST, Approach.BY_CAUSE)
        return self._derived(mean, Approach.UNEXPANDED) if has_expanded and not may_expand else plan

    def _derived(self, mean: Mean, approach: Approach) -> MeanPlan:
        plans: list[MeanPlan] = self.cache.list_for(derive, mean.args, approach)  # wherever it is asked
        facts = self.constants.facts()
        plan = next((plan for plan in list(plans) if facts.agree_with(plan.answers)), None)
        if plan is None:
            # With facts of its own, so that it keeps only the answers that it asked for.
            plan = derive(mean, self.constants.facts(), approach)
            plans[:] = [plan, *plans[: _PLANS_KEPT - 1]]
        return plan

    def _require_valid(self, mean: Mean) -> Sequence[str]:
        support.require_in_support(mean, self.constants)
        steps = self.require_valid(mean.args, mean.given_pairs).steps
        cure.require_finite_times(mean, self._probability)
        extreme_times.require_times_within_floats(mean, self.constants)
        return steps

    def require_valid(self, roots: Sequence[Node], given: Given = ()) -> assertions.ClearedAssertions:
        return assertions.require_valid(roots, given, self.constants, self.cache, self._probability, self.passed)

    def _probability(self, question: Mean) -> Array | None:
        solver = Solver(self.constants, Approach.BEST, Effort(simulation=False), self.cache)
        with suppress(NeedsSimulationError, WorldError):
            return solver.solve(question, question.span, checks=False).curve.values
        return None


def depends_on_n(values: Values) -> str:
    return f"depends on n, which is {values['n']:,.0f} here"


def closed_form(root: Node, facts: Facts) -> Node | None:
    """The root's closed form for all values of its arguments that `facts` allows, if it has one."""
    expression = derivation(root, facts)
    return None if holding_integrals(expression) else expression


def derivation(root: Node, facts: Facts) -> Node:
    """The root in closed forms and numerical means, for all values of its arguments that `facts` allows."""
    return _assemble(root, *[derive(mean, facts, Approach.BEST).mean for mean in means_in(root)]).expression


def _assemble(root: Node, *derived: Node) -> _Assembly:
    known: dict[Node, Node] = dict(zip(means_in(root), derived, strict=True))
    expression = canonical(root, known)
    if len(derived) > 1:
        expression = merge_integrals(expression)
    checks = find(Assert, [root], outside_questions)
    failing = {check: canonical(And(check.guard, Not(check.holds)), known) for check in checks}
    failures = [(check, canonical(check.value, known), fails) for check, fails in failing.items() if fails is not ZERO]
    gaps = [node.left for node in holding_integrals(expression, *failing.values()) if isinstance(node, (Lt, Eq))]
    uses_n = N in find(Parameter, [expression], lambda node: () if isinstance(node, ReplayedMean) else node.args)
    return _Assembly(expression, failures, gaps, uses_n)


def _masses(plans: Mapping[Mean, MeanPlan]) -> dict[Node, Span | None]:
    """The probability of each condition, with its place."""
    for mean, plan in plans.items():
        if plan.mass is ZERO:
            raise _never(mean.span, is_certain=True)
    return {plan.mass: mean.span for mean, plan in plans.items() if plan.mass is not ONE}


def _checked(integrals: Integrals, assembly: _Assembly, span: Span | None) -> tuple[Array, Array]:
    for gap in assembly.gaps:
        value, error = integrals.estimate(gap)
        if ((error > 0) & (np.abs(value) <= _MARGIN * error)).any():
            why = "it divides by, or compares, a value too near zero to tell"
            raise WorldError(f"no number for this truth: {why}", span)
    for check, checked, fails in assembly.failures:
        if (rows := np.flatnonzero(integrals.estimate(fails)[0])).size:
            raise assertions.failure(check, integrals.estimate(checked)[0][rows[0]])
    values, errors = integrals.estimate(assembly.expression)
    if not np.isfinite([values, errors]).all():
        if assembly.expression.contains(OverTime):
            raise WorldError(
                "no number for this truth: it needs an integral that has no finite value in floats", span, NO_INTEGRAL
            )
        raise WorldError("this truth is not a finite number", span)
    return values + 0.0, errors


def _require_mass(integrals: Integrals, mass: Node, span: Span | None) -> None:
    value, error = integrals.estimate(mass)
    if not (value > 10 * error).all() and integrals.method(mass) == "monte_carlo":
        integrals.refine(mass, 0.05)
        value, error = integrals.estimate(mass)
    if not (value > 10 * error).all():
        raise _never(span, is_certain=integrals.method(mass) != "monte_carlo")


def _never(span: Span | None, is_certain: bool) -> WorldError:
    how = "has probability zero" if is_certain else "never held in simulation, or too seldom to average over"
    hint = "to condition on a continuous variable's exact value, make it an argument, as in `cate(x): E[...]`"
    message = f"the condition {how}, so there are no rows to take the mean of"
    return WorldError(message, span, hint if is_certain else None)

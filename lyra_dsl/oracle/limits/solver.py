"""Answers one `Limit[]` or `AVar[]`: in closed form, by quadrature, on Sobol' points, or by fitting large samples.

The equations are solved for all their unknowns at once, and the solution is kept. So each further coefficient of a
model, or another estimator of the same models, costs only its own gradient.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from lyra_dsl import ir
from lyra_dsl.analysis.derivatives import gradient
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import ZERO, Node
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find, postorder
from lyra_dsl.models import AsymptoticVariance, Coefficient, LargeSampleValue, Stage, inputs, stages
from lyra_dsl.numerics.blas import on_one_thread
from lyra_dsl.oracle.algebra.noise import noise_of
from lyra_dsl.oracle.algebra.rewrite import canonical
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.estimate import Curve, Method, weakest
from lyra_dsl.oracle.integrals import NeedsSimulationError
from lyra_dsl.oracle.limits import simulated
from lyra_dsl.oracle.limits.closed_form import LinearStack
from lyra_dsl.oracle.limits.equations import Block, UnitEquations, unit_equations, unknowns_of
from lyra_dsl.oracle.limits.moments import first_without_moment
from lyra_dsl.oracle.limits.outcomes import with_outcomes_by_moments
from lyra_dsl.oracle.limits.points import NoRootError, Solved
from lyra_dsl.oracle.limits.refinement import by_quadrature
from lyra_dsl.oracle.limits.singularities import KINK, RowsAtRoot, fitted_kinks, in_rows, singularities
from lyra_dsl.oracle.limits.sobol import SCRAMBLES, SobolSolutions
from lyra_dsl.oracle.limits.solution import irrelevant
from lyra_dsl.oracle.limits.units import Units, units_of
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.numeric.replicates import HEAVIEST_TAIL, TOO_RARE, allowance, standard_error, tolerable
from lyra_dsl.oracle.plan import Approach
from lyra_dsl.oracle.rows.typical_row import DependentRowsError
from lyra_dsl.oracle.solver import Solution, Solver, depends_on_n
from lyra_dsl.runtime.kernels import Array

T = TypeVar("T")

_MARGIN = 4  # errors, within which a value can't be told from zero
_ROUNDING = 1e-13
_LAST_AT_RISK = 2e-11  # what the last stretch of a Cox model's time may add, which no refinement changes
_MANY_DRAWS = 16  # in a unit with several rows. Sobol' points then gain little, and the sampler is far faster
_AIM, _AIM_WITH_LEVELS = 1e-4, 1e-3
_CLIP = "extreme weights do that: `clip` them"
_EFRON = "the Cox model is the fit to the table, with Efron's correction for the table's own ties"


def large_sample_value(question: LargeSampleValue, solver: Solver, validates: bool) -> Solution:
    """At each row of the solver's arguments. The estimator may hold no other truth."""
    used, constants = set(find(ir.Argument, [question], dependencies)), solver.constants
    columns: dict[Node, Array] = {node: column for node, column in constants.arguments.items() if node in used}
    table = np.column_stack([np.zeros(constants.rows), *columns.values()])
    _, firsts, places = np.unique(table, axis=0, return_index=True, return_inverse=True)
    points = [Constants(constants.values, take(columns, np.s_[row : row + 1])) for row in firsts]
    # The matrices are thin, and NumPy's threads and SciPy's spin against each other: they made this 6 times as slow.
    with on_one_thread(_libraries()):
        found = [_LimitSolver(question, replace(solver, constants=point)).solve(validates) for point in points]
    values, errors = np.hstack([[each.curve.values, each.curve.errors] for each in found])[:, places.ravel()]
    curve = replace(found[0].curve, values=values, errors=errors, method=weakest(each.curve.method for each in found))
    derivation = ir.Add(*stages([question.estimator]), *_own_expression(question.estimator))
    form = found[0].closed_form if len(found) == 1 else None
    return Solution(curve, form, derivation, all(each.is_replayed for each in found))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _own_expression(estimator: Node) -> list[Node]:
    return [] if isinstance(estimator, Coefficient) else [estimator]


class _LimitSolver:
    """`solver` holds one row of arguments."""

    def __init__(self, question: LargeSampleValue, solver: Solver) -> None:
        self._question, self._solver, self._span = question, solver, question.span
        self._constants, self._effort = solver.constants, solver.effort
        self._is_variance = isinstance(question, AsymptoticVariance)
        self._kept = solver.effort.quadratures or Cache({})

    def solve(self, validates: bool) -> Solution:
        estimator = self._question.estimator
        steps = self._solver.require_valid(inputs([estimator])).steps if validates else ()
        try:
            if not stages([estimator]):
                return self._solver.solve(ZERO if self._is_variance else estimator, self._span)
            if not any(node.is_random for node in postorder([estimator], dependencies)):
                found = simulated.fit_to_table(self._question, self._constants)
            else:
                found = self._over_units()
        except NoRootError as error:
            raise self._refusal(error) from None
        if not np.isfinite([found.curve.values, found.curve.errors]).all():
            raise WorldError("this truth is not a finite number", self._span)
        return replace(found, curve=replace(found.curve, steps=(*steps, *found.curve.steps)))

    def _refusal(self, error: NoRootError) -> WorldError:
        what = "asymptotic variance" if self._is_variance else "limit"
        hint = error.hint or (f"the model is on line {error.span.line}" if error.span else None)
        return WorldError(f"this estimator has no {what}: {error}", self._span, hint)

    @cached_property
    def _units(self) -> Units:
        return units_of(self._question.estimator, self._constants.values, self._span)

    @cached_property
    def _stages(self) -> tuple[Stage, ...]:
        return tuple(stages([self._units.estimator]))

    @cached_property
    def _expression(self) -> Node:
        """The estimator as a function of the unknowns."""
        return rewritten([self._units.estimator], unknowns_of(self._stages))[0]

    def _recall(self, what: object, build: Callable[[], T]) -> T:
        arguments = [(node, float(column[0])) for node, column in self._constants.arguments.items()]
        kept = self._kept.list_for(what, self._stages, self._is_variance, self._solver.approach, *arguments)
        if not kept:
            kept.append(build())
        return kept[0]  # type: ignore[no-any-return]

    def _over_units(self) -> Solution:
        units, found, why = (
            self._units,
            None,
            "a unit has many draws" if self._solver.approach is not Approach.REPLAYED else "plain simulation",
        )
        balance = units.balance if self._is_variance else None
        if self._is_variance and units.is_tied and not balance:
            raise _no_formula(self._question)
        if self._solver.approach is not Approach.REPLAYED:
            try:
                facts = self._constants.facts()
                equations = self._recall(
                    unit_equations,
                    lambda: unit_equations(self._stages, units.level, balance, facts, whole_unit=self._is_variance),
                )
            except DependentRowsError as dependent:
                why = str(dependent)
            else:
                found = self._in_closed_form(equations) or self._by_quadrature(equations) or self._sampled(equations)
        if not found:
            if not self._effort.simulation:
                raise NeedsSimulationError
            if balance:
                raise _no_formula(self._question)
            has_kink, trims = fitted_kinks(units.estimator)
            found = simulated.by_fitting(
                units.estimator,
                self._constants,
                self._effort,
                why,
                is_variance=self._is_variance,
                has_kink=has_kink,
                trims=trims,
            )
        notes = [*found.curve.notes, *([depends_on_n(self._constants.values)] if units.depends_on_n else [])]
        if (precision := self._effort.precision) and found.curve.errors[0] > precision:
            notes.append(f"the work budget ran out before the error reached {precision:g}")
        return replace(found, curve=replace(found.curve, notes=tuple(notes)))

    def _in_closed_form(self, equations: UnitEquations) -> Solution | None:
        if self._solver.approach is not Approach.BEST:
            return None
        if not (stack := self._recall(LinearStack, lambda: LinearStack.of(equations, self._constants))):
            return None
        limits = np.array([self._constants.at(stack.limits[unknown]) for unknown in equations.unknowns])
        in_floats = np.array([stack.is_in_floats(unknown) for unknown in equations.unknowns])
        self._require_smooth(equations, limits, np.where(in_floats, _ROUNDING * np.abs(limits).max(), 0))
        form = (
            stack.variance(self._expression) if self._is_variance else canonical(self._expression, dict(stack.limits))
        )
        if form is None:
            return None
        return replace(
            self._solution(self._constants.at(form), 0, "exact", equations, "in closed form"), closed_form=form
        )

    def _by_quadrature(self, equations: UnitEquations) -> Solution | None:
        def build() -> tuple[list[Solved], str, bool] | None:
            return by_quadrature(
                self._reduced(equations),
                self._constants,
                self._solver.cache,
                with_variance=self._is_variance,
                budget=self._effort.limit_budget,
            )

        if not self._effort.quadrature or not (found := self._recall(by_quadrature, build)):
            return None
        solutions, rule, is_table = found
        estimates, error = _extrapolated(np.array([each.estimates for each in solutions]))
        sizes = np.abs(estimates) + solutions[0].influence_size
        error += _ROUNDING * sizes + solutions[0].rounding
        strengths, doubt = _extrapolated(np.array([each.strengths for each in solutions]))
        _require_instruments(equations, strengths, doubt)
        self._require_smooth(equations, estimates, error)
        self._require_moments(equations, estimates, error)
        value, bound = _extrapolated(np.array([self._value(equations, each) for each in solutions]))
        slopes = np.abs(self._slopes(self._expression, equations, estimates))
        scale = slopes @ np.abs(solutions[0].covariance) @ slopes if self._is_variance else slopes @ sizes
        has_cox = any(not block.family.log_likelihood for block in equations.blocks)
        bound = 2 * bound + (_LAST_AT_RISK if has_cox else _ROUNDING) * scale
        bound += self._rounding(solutions[0], slopes)
        notes = (_EFRON,) if is_table and has_cox and not self._is_variance else ()
        return self._solution(value, bound, "quadrature", equations, f"by {rule}", notes)

    def _sampled(self, equations: UnitEquations) -> Solution | None:
        if not self._effort.simulation or (equations.balance and equations.balance.is_by_id):
            return None
        if (
            not equations.balance
            and equations.steps
            and noise_of(*equations.columns.values()).bit_count() > _MANY_DRAWS
        ):
            return None
        sobol = self._sobol(equations)
        *smaller, largest = sobol.sizes(self._effort.budget_scale)
        aim = _AIM_WITH_LEVELS if equations.steps else _AIM
        for count in smaller:
            with suppress(NoRootError):  # a rare outcome may need more points
                found = self._on_sobol_points(equations, sobol, count)
                if found.curve.errors[0] <= (self._effort.precision or aim * abs(found.curve.values[0])):
                    return found
        found = self._on_sobol_points(equations, sobol, largest)
        excess = found.curve.errors[0] / (tolerable(has_levels=bool(equations.steps)) * abs(found.curve.values[0]) or 1)
        *_, count = sobol.sizes(self._effort.budget_scale * (1 if self._effort.precision else allowance(excess)))
        return self._on_sobol_points(equations, sobol, count)

    def _sobol(self, equations: UnitEquations) -> SobolSolutions:
        uses_rules = self._solver.approach is Approach.BEST
        own = self._reduced(equations) if uses_rules else equations
        return self._recall(
            SobolSolutions,
            lambda: SobolSolutions(
                own, self._constants, self._solver.cache, uses_rules=uses_rules, with_variance=self._is_variance
            ),
        )

    def _reduced(self, equations: UnitEquations) -> UnitEquations:
        return self._recall(
            with_outcomes_by_moments, lambda: with_outcomes_by_moments(equations, self._constants, self._is_variance)
        )

    def _on_sobol_points(self, equations: UnitEquations, sobol: SobolSolutions, count: int) -> Solution:
        if isinstance(solutions := sobol.on(count), NoRootError):
            raise solutions
        each = Solved(*map(np.array, zip(*solutions, strict=True)))
        pooled = Solved(*[part.mean(axis=0) for part in each])
        _require_instruments(equations, pooled.strengths, each.strengths.std(axis=0))
        # Many null instruments together fit the points' own noise, which shrinks as the points grow in number.
        fewer = sobol.on(count // 4)
        if (pooled.strengths != 1).any() and isinstance(fewer, list):
            drift = np.mean([solved.strengths for solved in fewer], axis=0) - pooled.strengths
            _require_instruments(equations, pooled.strengths, np.abs(drift))
        is_on_kink = self._require_smooth(equations, pooled.estimates, each.estimates.std(axis=0))
        self._require_moments(equations, pooled.estimates, each.estimates.std(axis=0))
        slopes = self._slopes(self._expression, equations, pooled.estimates)
        if (pooled.tail_shapes[slopes != 0] > HEAVIEST_TAIL).any():
            why = "its influence function has tails so heavy that this may not exist, or has no honest error"
            raise NoRootError(why, None, _CLIP)
        if slopes.any() and not pooled.influence_size[slopes != 0].all() and not np.ptp(each.estimates, axis=0).all():
            raise NoRootError(TOO_RARE, None)
        values = np.array([self._value(equations, solved) for solved in solutions])
        error = standard_error(values[:, None], np.ones(1))
        # What one point more or less on the other side of a jump would do.
        one_point = values.mean() if self._is_variance else np.abs(slopes) @ pooled.influence_size
        error = math.hypot(error, one_point / (count * SCRAMBLES), self._rounding(pooled, np.abs(slopes)))
        if isinstance(fewer, list):
            # Each scramble has a small sample's bias, which no average removes. It shows as a drift with their size.
            before = np.array([self._value(equations, solved) for solved in fewer])
            noise = math.sqrt((before.var() + values.var()) / SCRAMBLES)
            error = math.hypot(error, max(abs(before.mean() - values.mean()) - noise, 0) / 2)
        if self._is_variance:  # small risk sets bias it downwards, which other biases can hide from the drift
            error = math.hypot(error, pooled.leverage * values.mean())
        if is_on_kink:  # each scramble is then biased by about its own standard deviation
            error = max(error, 2 * values.std())
        how = f"on {SCRAMBLES} scrambles of {count:,} Sobol' points"
        return self._solution(self._value(equations, pooled), error, "monte_carlo", equations, how)

    def _at(self, nodes: Sequence[Node], equations: UnitEquations, estimates: Array) -> Array:
        known = {node: column[0] for node, column in self._constants.arguments.items()}
        known |= zip(equations.unknowns, estimates, strict=True)
        return np.array(evaluate(nodes, self._constants.values, known), float)

    def _slopes(self, node: Node, equations: UnitEquations, estimates: Array) -> Array:
        slopes: Mapping[Node, Node] = self._solver.cache.recall(gradient, node, frozenset(equations.unknowns))
        return self._at([slopes.get(unknown, ZERO) for unknown in equations.unknowns], equations, estimates)

    def _value(self, equations: UnitEquations, solved: Solved) -> float:
        if not self._is_variance:
            return float(self._at([self._expression], equations, solved.estimates)[0])
        slopes = self._slopes(self._expression, equations, solved.estimates)
        return float(slopes @ solved.covariance @ slopes)

    def _rounding(self, solved: Solved, slopes: Array) -> float:
        if self._is_variance:
            return float(solved.predictor_rounding * slopes @ np.abs(solved.covariance) @ slopes)
        return float(slopes @ solved.rounding)

    def _require_smooth(self, equations: UnitEquations, estimates: Array, errors: Array) -> bool:
        """Refuse a pole, and for a variance a kink. Return whether a limit has rows on a kink."""
        for gap, what in singularities([self._expression]):
            if what == KINK and not self._is_variance:
                continue
            slopes = self._slopes(gap, equations, estimates)
            if slopes.any() and not abs(self._at([gap], equations, estimates)[0]) > _MARGIN * np.abs(slopes) @ errors:
                raise NoRootError(f"it {what} a value whose limit can't be told from zero", None)
        if not (inner := self._solver.cache.recall(in_rows, equations)):
            return False
        margins = _MARGIN * (errors + _ROUNDING * np.abs(estimates))
        rows = RowsAtRoot(equations, self._constants, self._solver.cache, estimates, margins)
        held = [each.what for each in inner if rows.may_lie_on(each)]
        if refused := [what for what in held if what != KINK or self._is_variance]:
            raise NoRootError(
                f"in a share of the rows, it {refused[0]} a value whose limit can't be told from zero", None
            )
        return bool(held)

    def _require_moments(self, equations: UnitEquations, estimates: Array, errors: Array) -> None:
        """No further points would mend this, so it is refused at once."""
        root, order = np.where(np.abs(estimates) > _MARGIN * errors, estimates, 0), 1 + self._is_variance

        def find_one() -> Block | None:
            # An outcome's stand-in is quicker to probe, but its tail may be the heavier.
            is_suspect = first_without_moment(self._reduced(equations), root, order, self._constants)
            return first_without_moment(equations, root, order, self._constants) if is_suspect else None

        if block := self._recall(first_without_moment, find_one):
            moment = "a variance" if self._is_variance else "an expectation"
            why = f"the rows of {block.subject} have tails too heavy for {moment}"
            raise self._refusal(NoRootError(why, block.span, _CLIP))

    def _solution(
        self,
        value: float,
        error: float,
        method: Method,
        equations: UnitEquations,
        how: str,
        notes: tuple[str, ...] = (),
    ) -> Solution:
        steps = [*equations.steps, f"solved {len(equations.unknowns)} stacked estimating equations {how}"]
        steps += ["took the sandwich variance at their root"] if self._is_variance else []
        steps += ["left out the variance that the design holds fixed"] if equations.balance else []
        return Solution(Curve(np.array([value + 0.0]), np.array([error], float), method, notes, tuple(steps)), None)


def _no_formula(question: LargeSampleValue) -> WorldError:
    message = (
        "no number for this asymptotic variance: the design fixes shares of the units in a way that has no formula"
    )
    return WorldError(message, question.span, "assign by `Bernoulli` and resample any table, or run `lyra certify`")


def _extrapolated(values: Array) -> tuple[Array, Array]:
    """The first, plus the change that each of the others makes to it; and the size of those changes."""
    changes = values[1:] - values[0]
    return values[0] + changes.sum(axis=0), np.abs(changes).sum(axis=0)


def _require_instruments(equations: UnitEquations, strengths: Array, errors: Array) -> None:
    for block, strength, error in zip(equations.blocks, strengths, errors, strict=True):
        if not abs(strength) > _MARGIN * error:
            raise irrelevant(block)

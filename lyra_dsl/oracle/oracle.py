"""The oracle: a number for a truth, with its method and error, or a refusal."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.library.kernels import Array
from lyra_dsl.library.ties import DECISIONS
from lyra_dsl.model import Model, Node, Values, build, const
from lyra_dsl.model.rewrite import rewritten
from lyra_dsl.model.walk import dependencies, find, postorder
from lyra_dsl.oracle import quantiles
from lyra_dsl.oracle.by_row import calls_by_row, written_out
from lyra_dsl.oracle.estimate import Curve, Estimate, Method, Progress, weakest
from lyra_dsl.oracle.memory import Memory
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.numeric.settle import Effort, NeedsSimulationError
from lyra_dsl.oracle.numeric.shared_runs import SharedRuns
from lyra_dsl.oracle.plan import Approach
from lyra_dsl.oracle.question import Question, outside_questions, questions_in
from lyra_dsl.oracle.refusals.validity import NOTHING_CLEARED, Cleared
from lyra_dsl.oracle.rows.conditioning import discrete_condition
from lyra_dsl.oracle.solver import Solution, Solver, closed_form

# How many default budgets an explicit `precision` may spend.
_PATIENCE = 25
# Inverting a distribution function takes a dozen rounds or so.
_EACH_ROUND = Effort(simulation=False, patience=0.2)
_FIRST_PLAIN_RUN = 1 << 32  # past the runs of any truth, so that plain simulation tests a replayed one too


class Oracle:
    """`uncertain` holds the params whose values are themselves estimates.

    With `check_world` off, only a truth's own ancestors need to be bound and valid.
    """

    def __init__(
        self,
        model: Model,
        values: Values,
        method: Method | None = None,
        precision: float | None = None,
        progress: Progress | None = None,
        uncertain: Mapping[str, Estimate] | None = None,
        check_world: bool = True,
    ) -> None:
        self._model, self._values, self._uncertain = model, values, uncertain or {}
        self._approach = Approach.SAMPLED if method == "monte_carlo" else Approach.BEST
        self._effort = Effort(
            quadrature=method != "monte_carlo",
            precision=precision,
            progress=progress,
            patience=_PATIENCE if precision else 1,
            shared_runs=SharedRuns(model, values) if check_world else None,
            quadratures=Memory({}),
        )
        self._memory = Memory(model.workings)
        self._cleared = None if check_world else NOTHING_CLEARED

    def value(self, node: Node, span: Span | None = None) -> Estimate:
        solution = self._answer(node, {}, span)
        curve, form = solution.curve, solution.closed_form
        value = float(curve.values[0])
        formula = None if form is None else partial(_formula, form, repr(value))
        return Estimate(value, float(curve.errors[0]), curve.method, curve.notes, curve.steps, formula)

    def curve(self, node: Node, arguments: Mapping[str, Array], span: Span | None = None) -> Curve:
        used = set(find("argument", [node], dependencies))
        columns = {build.argument(name): np.asarray(column, float) for name, column in arguments.items()}
        table = np.column_stack([column * (name in used) for name, column in columns.items()])
        if not len(table):
            return Curve(np.empty(0), np.empty(0), "exact")
        # Equal rows are computed once. The first rows tell whether that is worth a sort.
        is_repetitive = len(np.unique(table[:200], axis=0)) < len(table[:200])
        distinct, places = np.unique(table, axis=0, return_inverse=True) if is_repetitive else (table, np.s_[:])
        curve = self._answer(node, dict(zip(columns, np.ascontiguousarray(distinct.T), strict=True)), span).curve
        return replace(curve, values=curve.values[places], errors=curve.errors[places])

    def formula(self, node: Node) -> str | None:
        """A truth function's closed form, if it has one for all arguments."""
        if _inner_questions(node) or self._approach is not Approach.BEST:
            return None
        try:
            form = closed_form(node, Constants(self._values, {}).facts())
        except WorldError:
            return None
        return None if form is None else _formula(form, None)

    def simulate(self, node: Node) -> Estimate | None:
        """The truth by plain simulation of twins, with nothing rewritten. None where it is given an exact value."""
        plain = Oracle(self._model, self._values, "monte_carlo", check_world=False)
        plain._approach = Approach.REPLAYED
        plain._effort = Effort(quadrature=False, patience=0.1, first_run=_FIRST_PLAIN_RUN)
        questions = [Question.of(mean) for mean in find("mean", [node], dependencies)]
        try:
            for question in questions:
                discrete_condition(question, "plain simulation")
        except WorldError:
            return None
        return plain.value(node)

    def without_questions(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes with a number for each truth in them, so that they can be sampled."""
        roots = [self._written_out(node, {}, None) for node in nodes]
        return rewritten(roots, {node: const(self.value(node).value) for node in questions_in(roots)})

    def _written_out(self, node: Node, arguments: Mapping[Node, Array], span: Span | None) -> Node:
        if not self._memory.recall(calls_by_row, node):
            return node
        exact = Oracle(self._model, self._values, check_world=False)
        return written_out(node, Constants(self._values, arguments), lambda truth, at: exact._answer(truth, at, span))

    def _check_world(self) -> Cleared:
        variables = [part for variable in self._model.variables.values() for part in variable.nodes]
        return Solver(Constants(self._values, {}), Approach.BEST, Effort(), self._memory).require_valid(variables)

    def _answer(self, node: Node, arguments: Mapping[Node, Array], span: Span | None) -> Solution:
        self._cleared = self._cleared or self._check_world()
        solution = self._solve(self._written_out(node, arguments, span), arguments, span, self._effort)
        if not (steps := self._cleared.steps):
            return solution
        return replace(solution, curve=replace(solution.curve, steps=(*steps, *solution.curve.steps)))

    def _solve(self, root: Node, arguments: Mapping[Node, Array], span: Span | None, effort: Effort) -> Solution:
        """Inner questions come first. Each is then a closed form, or an argument whose error is passed on."""
        replacements: dict[Node, Node] = {}
        inexact: dict[Node, Curve] = {}
        for node, solution in self._inner_solutions(root, arguments, span, effort).items():
            replacements[node] = solution.closed_form or build.argument(f"#{len(arguments)}.{len(inexact)}")
            if solution.closed_form is None:
                inexact[replacements[node]] = solution.curve
        (root,) = rewritten([root], replacements)
        point = {**arguments, **{node: curve.values for node, curve in inexact.items()}}

        def solve(moved: Mapping[Node, Array]) -> Solution:
            constants = Constants(self._values, {**point, **moved})
            return Solver(constants, self._approach, effort, self._memory, self._cleared).solve(root, span)

        solution = solve({})
        if not inexact:
            return solution
        moved = [
            solution.curve.values + _shift(solve, node, inner, solution.curve, node in _compared(root))
            for node, inner in inexact.items()
        ]
        return Solution(_resting_on(list(inexact.values()), solution.curve, moved), None)

    def _inner_solutions(
        self, root: Node, arguments: Mapping[Node, Array], span: Span | None, effort: Effort
    ) -> dict[Node, Solution]:
        found = {
            node: self._solve(node, arguments, span, effort) if node.op == "mean" else self._quantile(node, arguments)
            for node in self._memory.recall(_inner_questions, root)
        }
        return found | self._reported_params(root, arguments) if self._uncertain else found

    def _reported_params(self, root: Node, arguments: Mapping[Node, Array]) -> dict[Node, Solution]:
        """Inside a mean an uncertain param is simply the world's. Only a truth that reports it has its error."""
        rows, outside = Constants(self._values, arguments).rows, find("param", [root], outside_questions)
        inside = set(find("param", questions_in([root]))) if outside else ()
        found = {}
        for node in outside:
            known = self._uncertain.get(node.data.name) if node not in inside else None
            if known and known.method != "exact":
                curve = Curve(np.full(rows, known.value), np.full(rows, known.error), known.method, (), known.steps)
                found[node] = Solution(curve, None)
        return found

    def _quantile(self, node: Node, arguments: Mapping[Node, Array]) -> Solution:
        question, constants = Question.of(node.args[1]), Constants(self._values, arguments)
        shares = self._solve(node.args[0], arguments, question.span, self._effort).curve
        curve = self._quantiles(question, shares.values, constants)
        if shares.method == "exact":
            return Solution(curve, None)
        inwards = shares.values + np.copysign(shares.errors, 0.5 - shares.values)
        return Solution(_resting_on([shares], curve, [self._quantiles(question, inwards, constants).values]), None)

    def _quantiles(self, question: Question, shares: Array, constants: Constants) -> Curve:
        if not ((shares > 0) & (shares < 1)).all():
            raise WorldError("a quantile's share must be above 0 and below 1", question.span)
        found = [self._one_quantile(question, share, constants.row(row)) for row, share in enumerate(shares)]
        values, errors = np.array([(estimate.value, estimate.error) for estimate in found]).T
        return Curve(values, errors, weakest(e.method for e in found), found[0].notes, found[0].steps)

    def _one_quantile(self, question: Question, share: float, constants: Constants) -> Estimate:
        def probability(event: Node, arguments: Mapping[Node, Array]) -> Curve:
            return self._solve(event, arguments, question.span, _EACH_ROUND).curve

        if self._approach is Approach.BEST:
            with suppress(NeedsSimulationError):
                return quantiles.by_inversion(question, share, constants, probability)
        return self._sampled_quantile(question, share, constants)

    def _sampled_quantile(self, question: Question, share: float, constants: Constants) -> Estimate:
        """The truths inside it become numbers. Those that were simulated pass their errors on."""
        inner = {
            node: self._solve(node, constants.arguments, question.span, self._effort).curve
            for node in _inner_questions(question.node())
        }

        def sampled(moved: Node | None = None) -> Estimate:
            numbers = {node: const(float(c.values[0] + c.errors[0] * (node is moved))) for node, c in inner.items()}
            (mean,) = rewritten([question.node()], numbers)
            return quantiles.by_sampling(Question.of(mean), share, constants, self._effort.precision)

        found = sampled()
        shifts = [sampled(node).value - found.value for node, curve in inner.items() if curve.method == "monte_carlo"]
        return replace(found, error=found.error + sum(map(abs, shifts)))


def _compared(root: Node) -> set[Node]:
    """The arguments that stand inside a comparison or a rounding."""
    decisions = [node for node in postorder([root], dependencies) if node.op in DECISIONS]
    return set(find("argument", decisions, dependencies))


def _shift(
    solve: Callable[[Mapping[Node, Array]], Solution], node: Node, inner: Curve, outer: Curve, may_jump: bool
) -> Array:
    """How far `outer` moves with the error of an inner truth. A jump may lie a few errors away, on either side."""
    if not inner.errors.any():
        return 0 * outer.values
    steps = (1, 3, -3) if may_jump else (1,)
    moves = [(solve({node: inner.values + step * inner.errors}).curve.values - outer.values) / step for step in steps]
    return np.abs(moves).max(axis=0)


def _resting_on(inner: Sequence[Curve], outer: Curve, moved: Sequence[Array]) -> Curve:
    """`outer`, with what it owes to the `inner` curves. `moved` are its values as each of those moves by its error."""
    curves = [*inner, outer]
    return Curve(
        outer.values,
        outer.errors + np.abs([values - outer.values for values in moved]).sum(axis=0),
        weakest(curve.method for curve in curves),
        tuple(dict.fromkeys(note for curve in curves for note in curve.notes)),
        tuple(dict.fromkeys(step for curve in curves for step in curve.steps)),
    )


def _inner_questions(root: Node) -> list[Node]:
    """The quantiles, and the means that stand inside other means."""
    outer = questions_in([root])
    nested = questions_in([arg for node in outer if node.op == "mean" for arg in node.args])
    return [node for node in outer if node.op == "quantile_of"] + nested


def _formula(form: Node, if_too_long: str | None) -> str | None:
    from lyra_dsl.oracle.algebra.formula import write_formula

    return write_formula(form) or if_too_long

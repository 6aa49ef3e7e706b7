"""Takes expectations in closed form, as far as the rules go, and leaves `IntegratedMean` nodes for the rest.

Sums are split by linearity and products by independence. What remains is offered to each rule in turn, which proves
its premise or declines. The integrand must be canonical and of one row, so that draws with different keys are
independent. Budgets count the nodes visited, so a derivation is the same on every machine.
"""

from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial

from lyra_dsl.ir import ONE, ZERO, Const, Extreme, Node, op_bits
from lyra_dsl.ir.walk import leading_to
from lyra_dsl.library import Exp
from lyra_dsl.oracle.algebra import booleans
from lyra_dsl.oracle.algebra.facts import Facts
from lyra_dsl.oracle.algebra.forms import add, exp, factors_of, mul, split_rational
from lyra_dsl.oracle.algebra.linear import linear
from lyra_dsl.oracle.algebra.noise import independent_groups, noise_of, random_nodes
from lyra_dsl.oracle.operations import IntegratedMean, NumericMean
from lyra_dsl.oracle.rules import cases, competing_risks, event_times, gaussian, moments

Rule = Callable[[Node, Facts], Node | None]
"""Gives a node with the same mean as a product, or declines."""

# The first rule that applies is used. Each has its line in a derivation, and may be a trial: undone unless it pays.
_RULES: list[tuple[Rule, str, bool]] = [
    (event_times.integrate_survival_curve, "took a restricted mean as the area under the survival curve", False),
    (event_times.open_event_time, "compared event times through their cumulative hazards", False),
    (moments.integrate_moments, "integrated draws out by their moments", False),
    (gaussian.collapse_normals, "collapsed normal draws to the linear combinations that matter", False),
    (gaussian.absorb_density, "took the posterior of normal draws", False),
    (moments.integrate_thresholds, "integrated draws out up to their thresholds", False),
    (event_times.integrate_frailty_of_risk, "integrated a gamma frailty out", False),
    (moments.integrate_proportions, "took the moments of proportions", False),
    (cases.enumerate_categories, "enumerated discrete variables", True),
    (cases.expand_sum, "expanded sums", True),
    (cases.enumerate_values, "enumerated discrete variables", True),
    (cases.split_branches, "took each branch in turn", True),
    (event_times.absorb_gamma_frailty, "integrated a gamma frailty out", True),
]
_RULES_BY_CAUSE: list[tuple[Rule, str, bool]] = [
    (partial(event_times.integrate_survival_curve, by_cause=True), *_RULES[0][1:]),
    (competing_risks.split_by_first_event, "took each competing time in turn as the first", False),
    (partial(event_times.open_event_time, by_cause=True), *_RULES[1][1:]),
    *_RULES[2:],
]
# Nodes that the rules may visit in one derivation. After that, only products of few sources are worked on.
_WORK_BUDGET = 60_000
_TRIAL_BUDGET = 20_000  # no trial starts after this
_MOST_WASTED = 2_500  # in trials that are undone
_VISITS = 8  # what each node of the question adds to the budget
_FEW_DIMENSIONS = 3
_MANY_DIMENSIONS = 22
_MOST_WIDE_INTEGRALS = 8
_INTEGRAL = op_bits(NumericMean)

_Task = Generator[Node, Node, Node]


def integral(integrand: Node) -> Node:
    return IntegratedMean(integrand) if integrand.varies else integrand


def holding_integrals(*roots: Node) -> Collection[Node]:
    """The outermost integrals under nodes that don't vary, and all that is built on them."""
    return dict.fromkeys(leading_to(_INTEGRAL, roots, lambda node: () if isinstance(node, NumericMean) else node.args))


def integrals_in(*roots: Node) -> list[NumericMean]:
    return [node for node in holding_integrals(*roots) if isinstance(node, NumericMean)]


class Integrator:
    """`expands` is false for a mean that exists though the means of its terms may not."""

    def __init__(self, facts: Facts, expands: bool = True, by_cause: bool = False) -> None:
        self._rules = _RULES_BY_CAUSE if by_cause else _RULES
        self._facts, self._expands = facts, expands
        self._means: dict[Node, Node] = {}
        self._work = self._wasted = 0
        self.steps: dict[str, None] = {}

    def expect(self, root: Node) -> Node:
        if not root.varies:
            return root
        self._work -= _VISITS * len(random_nodes([root]))
        # Tasks yield the nodes whose means they need, since a long chain of variables would overflow Python's stack.
        stack, answer = [(root, self._sum(root))], None
        while stack:
            node, task = stack[-1]
            try:
                needed = next(task) if answer is None else task.send(answer)
            except StopIteration as done:
                answer = self._means[node] = done.value
                stack.pop()
                continue
            answer = self._means.get(needed) if needed.varies else needed
            if answer is None:
                # A rule that leads back to a pending node then ends in an integral, and not in a loop.
                self._means[needed] = integral(needed)
                stack.append((needed, self._sum(needed)))
        return self._means[root]

    def _sum(self, node: Node) -> _Task:
        form = self._facts.memory.recall(linear, node)
        if form.constant is ZERO and form.weights == {node: ONE}:
            return (yield from self._product(node))
        if not self._expands and len(form.weights) > 1:
            return integral(node)
        terms = [form.constant]
        for atom, weight in form.weights.items():
            mean = yield atom
            if isinstance(weight, Const) or not mean.ops & _INTEGRAL or self._facts.sign(weight) != 0:
                terms.append(mul(weight, mean))
        return add(*terms)

    def _product(self, product: Node) -> _Task:
        groups = independent_groups(self._separate_factors(product))
        if len(groups) > 1:
            self.steps["factored products of independent parts"] = None
            means = []
            for group in groups:
                means.append((yield mul(*group)))
            return mul(*means)
        if self._work > _WORK_BUDGET and _dimensions(product) > _FEW_DIMENSIONS:
            return integral(product)
        self._work += len(random_nodes([product]))
        for rule, step, is_trial in self._rules:
            if is_trial and (not self._expands or self._work > _TRIAL_BUDGET or self._wasted > _MOST_WASTED):
                break
            if (simpler := rule(product, self._facts)) is None or simpler is product:
                continue
            before, work, wasted = dict(self.steps), self._work, self._wasted
            self.steps[step] = None
            simpler = self._facts.prune(simpler)
            if not is_trial or (yield from self._narrows(simpler, _dimensions(product))):
                mean = yield simpler
                if not is_trial or _pays(product, integrals_in(mean)):
                    return mean
            self.steps, self._wasted = before, wasted + self._work - work
        return integral(product)

    def _narrows(self, cases: Node, dimensions: int) -> Generator[Node, Node, bool]:
        """Whether each term comes to fewer dimensions. The first that doesn't ends the trial."""
        for atom, weight in self._facts.memory.recall(linear, cases).weights.items():
            left = integrals_in((yield atom))
            if any(_dimensions(node.integrand) >= dimensions for node in left) and self._facts.sign(weight) != 0:
                return False
        return True

    def _separate_factors(self, product: Node) -> list[Node]:
        recall = self._facts.memory.recall
        return [part for it in factors_of(product) for part in (recall(_split_exp, it) if type(it) is Exp else [it])]


def _split_exp(factor: Exp) -> list[Node]:
    """The exponential of a sum, as that of each term."""
    form = linear(factor.x)
    separate = [exp(mul(weight, atom)) for atom, weight in form.weights.items()]
    return separate if form.constant is ZERO else [*separate, exp(form.constant)]


def _dimensions(integrand: Node) -> int:
    return noise_of(integrand).bit_count()


def _pays(product: Node, left: Sequence[NumericMean]) -> bool:
    widest = max((_dimensions(node.integrand) for node in left), default=0)
    return widest < _dimensions(product) and (widest <= _FEW_DIMENSIONS or len(left) <= 4)


def merge_integrals(mean: Node) -> Node:
    """Joins small integrals over the same noise, so that a contrast keeps its relative accuracy.

    Many wide ones are joined too, since they will be sampled on the same points.
    """
    if not mean.ops & _INTEGRAL:
        return mean
    form = linear(mean, lambda node: node.ops & _INTEGRAL != 0)
    by_noise: dict[int, list[IntegratedMean]] = {}
    others = [form.constant]
    plain = {atom for atom in form.weights if isinstance(atom, IntegratedMean)}
    wide = {atom for atom in plain if _dimensions(atom.integrand) > _MANY_DIMENSIONS}
    for atom, weight in form.weights.items():
        if isinstance(atom, IntegratedMean) and atom in wide and len(wide) > _MOST_WIDE_INTEGRALS:
            by_noise.setdefault(0, []).append(atom)
        elif isinstance(atom, IntegratedMean) and _can_merge(atom.integrand):
            by_noise.setdefault(noise_of(atom.integrand), []).append(atom)
        else:
            others.append(mul(weight, atom))
    for alike in by_noise.values():
        is_contrast = len({split_rational(form.weights[atom])[0] < 0 for atom in alike}) > 1
        if len(alike) == 1 or (not is_contrast and _has_kinks(alike[0].integrand)):
            others += [mul(form.weights[atom], atom) for atom in alike]
        else:
            others.append(integral(add(*[mul(form.weights[atom], atom.integrand) for atom in alike])))
    return add(*others)


def _has_kinks(integrand: Node) -> bool:
    """In a few dimensions. Joined with others like it, it would be evaluated between all of their kinks too."""
    is_narrow = 1 < _dimensions(integrand) <= _FEW_DIMENSIONS
    return is_narrow and any(isinstance(node, Extreme) for node in random_nodes([integrand]))


def _can_merge(integrand: Node) -> bool:
    """In several dimensions a small region could hide under a larger term, so terms with booleans stay apart."""
    if _dimensions(integrand) == 1:
        return True
    has_booleans = any(isinstance(node, booleans.COMPARISONS) for node in random_nodes([integrand]))
    return _dimensions(integrand) <= _FEW_DIMENSIONS and not has_booleans

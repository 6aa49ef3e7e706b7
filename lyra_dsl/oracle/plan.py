"""Derives one mean: closed forms where the rules find them, and `integral` nodes for what needs numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.library.law import ONE, ZERO
from lyra_dsl.model import Kind, Node, make
from lyra_dsl.model.walk import dependencies, postorder
from lyra_dsl.oracle.aggregates import Flattener, Others
from lyra_dsl.oracle.algebra.facts import Answers, Facts
from lyra_dsl.oracle.algebra.flags import as_flag
from lyra_dsl.oracle.algebra.forms import add, divide, mul, subtract
from lyra_dsl.oracle.algebra.linear import linear
from lyra_dsl.oracle.algebra.noise import noise_of
from lyra_dsl.oracle.algebra.rewrite import canonical, is_pointwise
from lyra_dsl.oracle.conditioning import Case, Evidence, cannot_condition, condition, is_discrete
from lyra_dsl.oracle.coupling import contrasts_twins
from lyra_dsl.oracle.numeric.replay import replayed_sum
from lyra_dsl.oracle.planted import planted
from lyra_dsl.oracle.question import Question
from lyra_dsl.oracle.rules import gaussian
from lyra_dsl.oracle.rules.expectation import Integrator, integral, integrals_in, merge_integrals
from lyra_dsl.oracle.typical_row import OWN, Address, EntangledError

_FEW_TERMS = 8
# In more dimensions Sobol' points gain nothing, and the sampler's loop is faster than the periods written out.
_LONGEST_HISTORY = 400


class Approach(Enum):
    BEST = auto()
    UNEXPANDED = auto()  # the mean exists, though those of its terms don't
    SAMPLED = auto()  # no rule is used
    REPLAYED = auto()  # nothing at all is rewritten


@dataclass(frozen=True)
class Plan:
    mean: Node
    mass: Node  # must be above zero
    summand: Node  # canonical; it must have a mean
    is_replay: bool
    steps: tuple[str, ...]
    answers: Answers = field(repr=False)


def derive(question: Question, facts: Facts, approach: Approach) -> Plan:
    _require_shared_rows(question)
    why = "plain simulation"
    for others in Others if approach is not Approach.REPLAYED else ():
        try:
            rows, steps = _typical_rows(question, facts, others)
        except EntangledError as entangled:
            why = str(entangled)
            if not any(node.op == "aggregate" for node in postorder(question.node().args, dependencies)):
                break
        else:
            if approach is not Approach.SAMPLED and contrasts_twins(question.value):
                steps.insert(0, "formed the twins' contrast, so that what they share cancels")
            plan = _integrate(rows, facts, approach, steps)
            return _replay(question, facts, "it has a long history") if _is_long_history(question, plan) else plan
    return _replay(question, facts, why)


def _is_long_history(question: Question, plan: Plan) -> bool:
    if question.given or all(
        noise_of(leaf.args[0]).bit_count() <= _LONGEST_HISTORY for leaf in integrals_in(plan.mean)
    ):
        return False
    return any(node.op == "feedback" for node in postorder([question.value, question.condition]))


def _require_shared_rows(question: Question) -> None:
    for node in postorder(question.node().args, dependencies):
        names = [level.data.name for level in node.levels]
        if len(names) > len(set(names)):
            name = min(name for name in names if names.count(name) > 1)
            message = f"the twins don't have the same rows of `{name}`, so they can't be compared row by row"
            raise WorldError(message, question.span, "compare their means, or their totals by a level that they share")


def _condition_with(question: Question, given: Sequence[tuple[Node, Node]]) -> Node:
    return make("and", question.condition, *[make("eq", *pair) for pair in given]) if given else question.condition


def _typical_rows(question: Question, facts: Facts, others: Others) -> tuple[list[tuple[Node, Node]], list[str]]:
    """Values and weights in independent draws. The mean is the sum of E[value*weight] over that of E[weight]."""
    given = [(variable, value) for variable, value in question.given if variable.op != "id"]
    known = {variable: canonical(value) for variable, value in given}
    flag = _condition_with(question, [pair for pair in question.given if pair[0].op == "id"])
    parts = [canonical(node, known) for node in (question.value, flag, *[variable.args[0] for variable, _ in given])]
    parts[0] = linear(parts[0]).node()
    sizes = [canonical(level.args[0], known) for level in question.rows.levels]
    is_flat = all(map(_is_pointwise_or_fixed, postorder(parts))) and not any(size.varies for size in sizes)
    flattener = None if is_flat else Flattener([*parts, *sizes], facts, others)
    addresses = list(flattener.addresses(question.rows.levels, OWN)) if flattener else []
    weighs_rows = len(addresses) > 1 and _depends_on_position([*parts[2:], *sizes])
    kinds = _kinds_of_row(flattener, addresses, question, parts, known, weighs_rows) if flattener else [parts]
    cases = [
        Case(
            value,
            weight if flattener else as_flag(weight),
            [Evidence(v.data.name, e, known[v]) for (v, _), e in zip(given, equations, strict=True)],
        )
        for value, weight, *equations in kinds
    ]
    rows = [
        (facts.prune(value), facts.prune(weight))
        for value, weight in condition(cases, facts, weighs_rows, question.span)
    ]
    steps = []
    if flattener:
        steps.append("followed a typical row" + "".join(f", for each `{name}`" for name in flattener.positions))
        steps += [others.value] if flattener.needed_others else []
    if given:
        steps.append("conditioned on the arguments")
    return rows, steps


def _kinds_of_row(
    flattener: Flattener,
    addresses: Sequence[Address],
    question: Question,
    parts: Sequence[Node],
    known: dict[Node, Node],
    weighs_rows: bool,
) -> list[list[Node]]:
    """`parts`, which are a value, a condition and some equations, at each address, with a weight for the condition."""
    kinds = []
    for address in addresses:
        flag, *equations = (flattener.resolved(flattener.flat(part, address), False) for part in parts[1:])
        if flag is not ZERO:
            value = flattener.resolved(flattener.flat(parts[0], address), True)
            count = flattener.resolved(flattener.weight(question.rows.levels, address, known), False)
            kinds.append((count, [value, as_flag(flag), *equations]))
    # A count that is independent of the rest cancels, but only if it does so at every address.
    weighs_rows |= any(noise_of(n) & noise_of(*kind) or flattener.facts.signs(n)[1] <= 0 for n, kind in kinds)
    for count, kind in kinds:
        kind[1] = mul(kind[1], count if weighs_rows else ONE)
        flattener.require_independent(*kind)
    return [kind for _, kind in kinds]


def _is_pointwise_or_fixed(node: Node) -> bool:
    return not node.varies or is_pointwise(node)


def _depends_on_position(nodes: Sequence[Node]) -> bool:
    return any(
        node.op in ("id", "lag")
        for node in postorder(nodes, lambda n: dependencies(n) if n.op == "feedback" else n.args)
    )


def _integrate(rows: Sequence[tuple[Node, Node]], facts: Facts, approach: Approach, steps: list[str]) -> Plan:
    summand = linear(add(*[mul(value, weight) for value, weight in rows])).node()
    weights = add(*[weight for _, weight in rows])
    if approach is Approach.SAMPLED:
        mass = integral(weights)
        return Plan(divide(integral(summand), mass), mass, summand, False, tuple(steps), facts.answers)
    integrator = Integrator(facts, expands=approach is Approach.BEST)
    mass = merge_integrals(integrator.expect(weights))
    if not weights.varies:
        mean = divide(merge_integrals(integrator.expect(summand)), mass)
    else:
        mean = _weighted_mean(rows, mass, integrator)
    return Plan(mean, mass, summand, False, (*steps, *integrator.steps), facts.answers)


def _weighted_mean(rows: Sequence[tuple[Node, Node]], mass: Node, integrator: Integrator) -> Node:
    """What is independent of the weights, and the same in every row, comes out of the ratio and so stays exact."""
    free, tied = [], []
    for value, weight in rows:
        form = linear(value)
        terms = [mul(factor, atom) for atom, factor in form.weights.items()]
        free.append(integrator.expect(add(form.constant, *[t for t in terms if not noise_of(t) & noise_of(weight)])))
        tied += [mul(term, weight) for term in _normals_joined([t for t in terms if noise_of(t) & noise_of(weight)])]
    common = free[0]
    tied_mean = integrator.expect(add(*tied))
    rest = [
        mul(subtract(part, common), integrator.expect(w))
        for part, (_, w) in zip(free, rows, strict=True)
        if part is not common
    ]
    return add(merge_integrals(common), divide(merge_integrals(add(tied_mean, *rest)), mass))


def _normals_joined(terms: Sequence[Node]) -> Sequence[Node]:
    """Many normal draws that enter linearly are one dimension together, and one derivation each apart."""
    is_normal = {term: all(map(gaussian.is_normal, linear(term).weights)) for term in terms}
    normals = [term for term in terms if is_normal[term]]
    return [add(*normals), *[term for term in terms if not is_normal[term]]] if len(normals) > _FEW_TERMS else terms


def discrete_condition(question: Question, why: str) -> Node:
    """The condition with the given values in it, for simulation, which can't hit a continuous one."""
    for variable, _ in question.given:
        if variable.kind == Kind.REAL and not is_discrete(variable):
            raise cannot_condition(variable.data.name, f"it is continuous, and {why}", question.span)
    return _condition_with(question, question.given)


def _replay(question: Question, facts: Facts, why: str) -> Plan:
    question, count = planted(question) or (question, ONE)
    flag = discrete_condition(question, why)
    value = question.value if flag is ONE else make("where", flag, question.value, 0)
    total, mass = (replayed_sum(part if count is ONE else part * count, question.rows) for part in (value, flag))
    summand = linear(canonical(question.value)).node()
    return Plan(divide(total, mass), mass, summand, True, (f"replayed whole twin worlds: {why}",), facts.answers)

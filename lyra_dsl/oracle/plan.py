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
from lyra_dsl.oracle.conditioning import Evidence, cannot_condition, condition, is_discrete
from lyra_dsl.oracle.numeric.replay import replayed_sum
from lyra_dsl.oracle.question import Question
from lyra_dsl.oracle.rules.expectation import Integrator, integral, merge_integrals
from lyra_dsl.oracle.typical_row import OWN, Address, EntangledError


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
            return _integrate(rows, facts, approach, steps)
    return _replay(question, facts, why)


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
    rows, steps = [], []
    addresses: list[Address] = list(flattener.addresses(question.rows.levels, OWN)) if flattener else [{}]
    weighs_rows = len(addresses) > 1 and _depends_on_position([*parts[2:], *sizes])
    for address in addresses:
        value, weight, *equations = parts
        if flattener:
            weight, *equations = (flattener.resolved(flattener.flat(part, address), False) for part in parts[1:])
            if weight is ZERO:
                continue
            value = flattener.resolved(flattener.flat(value, address), True)
            count = flattener.resolved(flattener.weight(question.rows.levels, address, known), False)
            if weighs_rows or noise_of(count) & noise_of(value, weight, *equations) or facts.signs(count)[1] <= 0:
                weight = mul(as_flag(weight), count)
            else:
                weight = as_flag(weight)
            flattener.require_independent(value, weight, *equations)
        else:
            weight = as_flag(weight)
        evidence = [
            Evidence(v.data.name, equation, known[v]) for (v, _), equation in zip(given, equations, strict=True)
        ]
        value, weight = condition(value, weight, evidence, facts, weighs_rows, question.span)
        rows.append((facts.prune(value), facts.prune(weight)))
    if flattener:
        steps.append("followed a typical row" + "".join(f", for each `{name}`" for name in flattener.positions))
        steps += [others.value] if flattener.needed_others else []
    if given:
        steps.append("conditioned on the arguments")
    return rows, steps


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
    steps = ["formed the twins' contrast, so that what they share cancels", *steps, *integrator.steps]
    return Plan(mean, mass, summand, False, tuple(steps), facts.answers)


def _weighted_mean(rows: Sequence[tuple[Node, Node]], mass: Node, integrator: Integrator) -> Node:
    """What is independent of the weights, and the same in every row, comes out of the ratio and so stays exact."""
    free, tied = [], []
    for value, weight in rows:
        form = linear(value)
        terms = [mul(factor, atom) for atom, factor in form.weights.items()]
        free.append(integrator.expect(add(form.constant, *[t for t in terms if not noise_of(t) & noise_of(weight)])))
        tied += [mul(term, weight) for term in terms if noise_of(term) & noise_of(weight)]
    common = free[0]
    tied_mean = integrator.expect(add(*tied))
    rest = [
        mul(subtract(part, common), integrator.expect(w))
        for part, (_, w) in zip(free, rows, strict=True)
        if part is not common
    ]
    return add(merge_integrals(common), divide(merge_integrals(add(tied_mean, *rest)), mass))


def discrete_condition(question: Question, why: str) -> Node:
    """The condition with the given values in it, for simulation, which can't hit a continuous one."""
    for variable, _ in question.given:
        if variable.kind == Kind.REAL and not is_discrete(variable):
            raise cannot_condition(variable.data.name, f"it is continuous, and {why}", question.span)
    return _condition_with(question, question.given)


def _replay(question: Question, facts: Facts, why: str) -> Plan:
    flag = discrete_condition(question, why)
    total = replayed_sum(question.value if flag is ONE else make("where", flag, question.value, 0), question.rows)
    mass = replayed_sum(flag, question.rows)
    summand = linear(canonical(question.value)).node()
    return Plan(divide(total, mass), mass, summand, True, (f"replayed whole twin worlds: {why}",), facts.answers)

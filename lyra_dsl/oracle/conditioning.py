"""Conditions on variables that have given values, by Bayes' rule."""

from collections.abc import Sequence
from dataclasses import dataclass

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.library import LAWS
from lyra_dsl.model import Kind, Node, make
from lyra_dsl.model.walk import postorder
from lyra_dsl.oracle.algebra import flags
from lyra_dsl.oracle.algebra.facts import Facts
from lyra_dsl.oracle.algebra.forms import factors_of, mul
from lyra_dsl.oracle.algebra.isolate import isolate
from lyra_dsl.oracle.algebra.noise import draws_by_key, noise_of, random_operands
from lyra_dsl.oracle.algebra.rewrite import canonical, substitute


@dataclass(frozen=True)
class Evidence:
    """A variable's equation, in which the other given variables already have their values."""

    name: str
    equation: Node
    value: Node


def cannot_condition(name: str, why: str, span: Span | None) -> WorldError:
    hint = f"condition on a range, as in `E[y | 0 < {name} < 0.1]`, or set it, as in `y({name}=a)`"
    return WorldError(f"can't condition on an exact value of `{name}`: {why}", span, hint)


def condition(
    value: Node, weight: Node, evidence: Sequence[Evidence], facts: Facts, weighs_rows: bool, span: Span | None
) -> tuple[Node, Node]:
    """The value and its weight, given the evidence. `weighs_rows` where the evidence is likelier in some rows."""
    pending = list(evidence) if weighs_rows else _connected(evidence, noise_of(value, weight))
    while pending:
        item = pending.pop()
        if is_discrete(item.equation):
            weight = mul(weight, flags.equal(item.equation, item.value))
            continue
        draw, solution, density = _solve(item, noise_of(value, *[other.equation for other in pending]), facts, span)
        if not weighs_rows:
            density = mul(*[factor for factor in factors_of(density) if factor.varies or factor.kind == Kind.FLAG])
        value, weight = substitute(value, {draw: solution}), mul(density, substitute(weight, {draw: solution}))
        pending = [Evidence(e.name, substitute(e.equation, {draw: solution}), e.value) for e in pending]
    return value, weight


def _connected(evidence: Sequence[Evidence], noise: int) -> list[Evidence]:
    """The evidence that says something about the noise. The rest only gives its variables their values."""
    while (wider := noise | noise_of(*[e.equation for e in evidence if noise_of(e.equation) & noise])) != noise:
        noise = wider
    return [item for item in evidence if noise_of(item.equation) & noise]


def is_discrete(node: Node) -> bool:
    smooth = postorder([node], lambda part: random_operands(part) if part.kind == Kind.REAL else ())
    return not any(part.op in ("draw", "stratified", "feedback") and part.kind == Kind.REAL for part in smooth)


def _solve(item: Evidence, wanted: int, facts: Facts, span: Span | None) -> tuple[Node, Node, Node]:
    """A draw that the evidence fixes, its value, and the evidence's density. A draw that nothing else wants is best."""
    draws = [alike[0] for alike in reversed(draws_by_key([item.equation]).values()) if len(alike) == 1]
    for draw in sorted(draws, key=lambda draw: bool(noise_of(draw) & wanted)):
        law = LAWS[draw.data.law]
        if law.density and (solved := isolate(item.equation, item.value, draw, facts)):
            low, high = law.support(*draw.args)
            inside = make("ge", solved.value, low) * make("le", solved.value, high)
            density = law.density(solved.value, *draw.args) * solved.slope
            return draw, solved.value, facts.prune(canonical(inside * density))
    raise cannot_condition(
        item.name, "it shares noise with the rest, and its equation can't be solved for a draw", span
    )

"""Holds a world's truths to its pins, and to plain simulation that shares none of the oracle's rewriting."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lyra_dsl.arguments import ROUGH
from lyra_dsl.authoring import typical, wording
from lyra_dsl.authoring.answers import Answer
from lyra_dsl.diagnostics import Diagnostic, WorldError
from lyra_dsl.model import Estimand, Node, Pin, build
from lyra_dsl.model.walk import dependencies, postorder
from lyra_dsl.oracle import Oracle
from lyra_dsl.oracle.estimate import Estimate
from lyra_dsl.world import World

_STANDARD_ERRORS = 5  # a folder holds hundreds of truths, and none should fail by chance
_ROUNDING = 1e-12
_SAMPLES, _ROWS_OF_EACH = 30, 200


@dataclass(frozen=True)
class Finding:
    """One test of one truth. A failure says why, at its place in the file."""

    name: str
    verdict: Literal["holds", "fails", "untested"]
    detail: str
    failure: Diagnostic | None = None


def pin_holds(pin: Pin, truth: wording.Measured) -> bool:
    tolerance = pin.tolerance if pin.tolerance is not None else 1e-8 * abs(pin.value) or 1e-12
    return truth.value == pin.value or abs(truth.value - pin.value) <= tolerance + 4 * truth.error


def against_pins(world: World, answers: Sequence[Answer]) -> Iterator[Finding]:
    pins = world.compiled.model.expect
    for answer in [answer for answer in answers if answer.name in pins]:
        pin, truth = pins[answer.name], answer.truth
        if answer.refusal:
            yield _refused(answer, answer.refusal)
        elif truth is not None and pin_holds(pin, truth):
            yield Finding(answer.name, "holds", "as pinned")
        elif truth is not None:
            message = f"`{answer.name}` is {wording.measured(truth)}, but is pinned at {pin.value:.12g}"
            hint = "if the change was meant, run `lyra check --pin`"
            yield Finding(answer.name, "fails", f"pinned at {pin.value:.12g}", Diagnostic(message, pin.span, hint))


def against_simulation(world: World, answers: Sequence[Answer]) -> Iterator[Finding]:
    oracle = Oracle(world.compiled.model, world.compiled.binding.values)
    for answer in answers:
        if answer.refusal:
            yield _refused(answer, answer.refusal)
        elif not any(node.op == "mean" for node in postorder([answer.entry.node])):
            yield Finding(answer.name, "holds", "follows from the params")
        elif answer.truth is not None:
            yield _compare(answer.entry, answer.truth, _simulate(oracle, answer.entry), "simulated")
        else:
            try:
                yield _function(world, oracle, answer.entry)
            except WorldError as error:
                yield Finding(answer.name, "untested", f"not simulated: {error.diagnostics[0].message}")


def _refused(answer: Answer, refusal: WorldError) -> Finding:
    return Finding(answer.name, "fails", "refused", refusal.diagnostics[0])


def _out_of_reach(entry: Estimand) -> Finding:
    return Finding(entry.name, "untested", "out of reach of plain simulation")


def _simulate(oracle: Oracle, entry: Estimand) -> Estimate | None:
    try:
        return oracle.simulate(entry.node)
    except WorldError:
        return None  # such as a condition that is too rare to be met


def _compare(entry: Estimand, truth: wording.Measured, simulated: Estimate | None, how: str) -> Finding:
    if simulated is None:
        return _out_of_reach(entry)
    detail = f"{how} {_without_rounding_noise(simulated)}"
    gap = abs(truth.value - simulated.value)
    if gap <= _STANDARD_ERRORS * math.hypot(truth.error, simulated.error) + 1e-9 * abs(truth.value) + 1e-12:
        return Finding(entry.name, "holds", detail)
    if not simulated.error and gap < 1e-4:
        return Finding(entry.name, "untested", "too rare an event for plain simulation")
    message = f"`{entry.name}` disagrees with plain simulation: {wording.measured(truth)}, but {detail}"
    hint = "rare events or heavy tails can mislead a simulation; otherwise this is a fault in lyra-dsl, worth reporting"
    return Finding(entry.name, "fails", detail, Diagnostic(message, entry.span, hint))


def _without_rounding_noise(simulated: Estimate) -> str:
    """Where twins differ by a constant, all that varies between rows is rounding."""
    if simulated.error > _ROUNDING * max(1, abs(simulated.value)):
        return wording.measured(simulated)
    return f"{0 if abs(simulated.value) < _ROUNDING else simulated.value:.10g}"


def _function(world: World, oracle: Oracle, entry: Estimand) -> Finding:
    if _is_conditional_mean(entry.node, entry.columns):
        return _residuals(world, entry)
    call = _typical_call(world, entry)
    truth = world.ground_truth().eval(call)
    return _compare(
        entry,
        truth,
        _simulate(oracle, world.compiled.program.estimand(call)),
        f"at {call} = {wording.number(truth)}, simulated",
    )


def _typical_call(world: World, entry: Estimand) -> str:
    middles = {column: typical.middle(own) for column, own in typical.argument_values(world, entry).items()}
    texts = {
        column: repr(entry.labels[column][int(at)])
        if column in entry.labels
        else f"{at:.{15 if at.is_integer() else 4}g}"
        for column, at in middles.items()
    }
    written = [
        texts[name] if columns == (name,) else f"[{', '.join(texts[column] for column in columns)}]"
        for name, columns in entry.arguments.items()
    ]
    return f"{entry.name}({', '.join(written)})"


def _is_conditional_mean(node: Node, columns: Sequence[str]) -> bool:
    if node.op != "mean" or list(node.args[4::2]) != [build.argument(column) for column in columns]:
        return False
    return not any(part.op in ("argument", "mean") for part in postorder(node.args[:2], dependencies))


def _residuals(world: World, entry: Estimand) -> Finding:
    """Around a conditional mean, simulated rows average 0, both where it is high and where it is low."""
    value, condition, _, *given = entry.node.args
    function = world.ground_truth(precision=ROUGH)[entry.name]
    samples = []
    for outcome, meets, *point in typical.first_batch(world, [value, condition, *given[::2]], range(_SAMPLES)):
        chosen = np.flatnonzero(meets)[:: max(1, len(meets) // _ROWS_OF_EACH)]
        samples.append(np.array([outcome, *point])[:, chosen])
    rows = np.concatenate(samples, axis=1)
    if rows.shape[1] < _ROWS_OF_EACH:
        return _out_of_reach(entry)
    curve = function.curve(dict(zip(entry.columns, rows[1:], strict=True)))
    origin = np.repeat(np.arange(_SAMPLES), [sample.shape[1] for sample in samples])
    findings = []
    for weight in (1.0, np.sign(curve.values - np.median(curve.values))):
        totals = np.bincount(origin, weight * (rows[0] - curve.values), _SAMPLES) * _SAMPLES / len(origin)
        gap = Estimate(float(totals.mean()), float(totals.std(ddof=1)) / math.sqrt(_SAMPLES), "monte_carlo")
        zero = Estimate(0.0, float(curve.errors.mean() + 1e-9 * abs(curve.values).mean()), "exact")
        findings.append(_compare(entry, zero, gap, "simulated rows differ by"))
    return next((finding for finding in findings if finding.failure), findings[0])

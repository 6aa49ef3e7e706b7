"""Gives every param its value: drawn ones by the sampler, population values by the oracle, solved ones by search.

Params are taken in order of dependence. Those that depend on each other, which takes a `solve`, are found together.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

import numpy as np

from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.api.arguments import ROUGH
from lyra_dsl.codegen import Sampler, first_level_is_independent
from lyra_dsl.codegen.alike_draws import repeated
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Column, Kind, Level, Mean, Model, N, Node, Param, Parameter, Table
from lyra_dsl.ir.walk import dependencies, postorder

if TYPE_CHECKING:
    from lyra_dsl.numerics.roots.noisy import Floats
    from lyra_dsl.oracle import Oracle
    from lyra_dsl.oracle.estimate import TruthEstimate

_FOUND = ("drawn", "population", "solved")


@dataclass(frozen=True)
class BoundParams:
    """The value of every `Parameter`, and for those that are not exact, how well it is known."""

    values: dict[str, float]
    uncertain: dict[str, TruthEstimate] = field(default_factory=dict)

    def record(self, name: str, estimate: TruthEstimate) -> None:
        self.values[name] = estimate.value
        if estimate.method != "exact":
            self.uncertain[name] = replace(estimate, closed_form=None, claims=())


def bind(model: Model, n: int | None) -> BoundParams:
    """The values of all the model's params, at the size `n` or at its default size."""
    binding = BoundParams({**model.values, **({} if n is None else {"n": n})})
    for group in _groups(model):
        if any(param.origin == "solved" for param in group):
            _calibrate(model, group, binding)
        else:
            _compute(model, group[0], binding)
    for param in model.params.values():
        if param.origin != "given" and (param.low is not None or param.high is not None):
            _check_range(param, binding.values)
    return binding


def value_of(param: Param, values: Mapping[str, float]) -> Any:
    """As a user would write it: text, a bool, a number, or nested lists of numbers."""
    if param.text is not None:
        return param.text
    numbers = np.array(evaluate(param.nodes, values), float).reshape(param.shape)
    whole = all(node.kind != Kind.REAL for node in param.nodes) and bool((abs(numbers) < 2**53).all())
    return numbers.astype(bool if param.is_boolean else int if whole else float).tolist()


def rebinds_with_size(model: Model) -> bool:
    """Whether some param must be found anew for each `n`."""
    roots = [node for param in model.params.values() if param.origin in _FOUND for node in param.definitions]
    nodes = postorder(roots, dependencies)
    if N not in nodes:
        return False
    if any(N in node.args and not isinstance(node, Level) for node in nodes) or N in roots:
        return True
    questions = [node for node in nodes if isinstance(node, Mean)]
    return any(N in postorder([node], dependencies) and not first_level_is_independent(node.args) for node in questions)


def _groups(model: Model) -> Iterator[list[Param]]:
    """The params to be found, each after those that it needs. Those that need each other come together."""
    params = {part.name: part for p in model.params.values() if p.origin in _FOUND for part in _parts(p)}
    owners = {node: p.name for p in params.values() for node in p.nodes}
    needs = {
        name: [owners[node] for node in postorder(params[name].definitions, dependencies) if node in owners]
        for name in dict.fromkeys(owners.values())
    }
    reach = {name: set(postorder(needs[name], needs.__getitem__)) for name in needs}
    done: set[str] = set()
    for name in sorted(needs, key=lambda name: len(reach[name] | {name})):
        param = params[name]
        if param.origin == "solved" and name not in reach[name]:
            hint = f"solve `{name}` for a truth that it affects"
            raise WorldError(f"the equation for `{name}` doesn't depend on `{name}`", param.span, hint)
        if name not in done:
            members = [name, *sorted(other for other in reach[name] - {name} if name in reach[other])]
            done.update(members)
            yield _in_order(params, members, needs)


def _parts(param: Param) -> list[Param]:
    """Each component of a solved vector is a param of its own, so that only those that interact are solved jointly."""
    if param.origin != "solved":
        return [param]
    components = zip(_names(param), param.nodes, param.definitions, strict=True)
    return [replace(param, name=name, nodes=(node,), shape=(), definitions=(gap,)) for name, node, gap in components]


def _in_order(params: Mapping[str, Param], members: list[str], needs: Mapping[str, Sequence[str]]) -> list[Param]:
    """Solved params first, and then the others in an order in which they can be computed from those."""
    waits_for = {
        name: [] if params[name].origin == "solved" else [other for other in needs[name] if other in members]
        for name in sorted(members)
    }
    try:
        return [params[name] for name in TopologicalSorter(waits_for).static_order()]
    except CycleError as error:
        cycle = error.args[1]
        raise WorldError(
            f"`{cycle[0]}` depends on itself, in a cycle: {' -> '.join(cycle)}",
            params[cycle[0]].span,
            'to find the value at which both sides agree, write {solve: "... == ..."}',
        ) from None


def _oracle(model: Model, binding: BoundParams, rough: bool, checks: bool) -> Oracle:
    from lyra_dsl.oracle import Oracle
    from lyra_dsl.oracle.crosscheck import Thoroughness

    return Oracle(
        model,
        dict(binding.values),
        precision=ROUGH if rough else None,
        uncertain=dict(binding.uncertain),
        check_world=False,
        thoroughness=Thoroughness.QUICK if checks else Thoroughness.NONE,
    )


def _compute(model: Model, param: Param, binding: BoundParams, rough: bool = False) -> None:
    if param.is_repeated:
        names = _names(param)
        drawn_together = repeated(param.definitions[0], names, binding.values, model.seed)
        binding.values.update(zip(names, drawn_together.tolist(), strict=True))
        return
    if param.origin == "drawn":
        columns = [Column(name, drawn) for name, drawn in zip(_names(param), param.definitions, strict=True)]
        row = Sampler(Table((), tuple(columns))).columns(binding.values, model.seed)
        binding.values.update({name: float(values[0]) for name, values in row.items()})
        return
    oracle = _oracle(model, binding, rough, checks=not rough)
    for name, definition in zip(_names(param), param.definitions, strict=True):
        binding.record(name, oracle.value(definition, param.span))


def _calibrate(model: Model, group: Sequence[Param], binding: BoundParams) -> None:
    from lyra_dsl.api.calibration import solve

    unknowns = [param for param in group if param.origin == "solved"]
    names = [name for param in unknowns for name in _names(param)]
    dependent = [param for param in group if param.origin != "solved"]
    own = {node for param in group for node in param.nodes}
    all_sides = [side for param in unknowns for side in param.definitions[0].args]
    moving = {side for side in all_sides if not own.isdisjoint(postorder([side], dependencies))}
    found_before: dict[tuple[Node, bool], TruthEstimate] = {}

    def sides(point: Floats, rough: bool) -> list[list[TruthEstimate]]:
        trial = BoundParams(
            {**binding.values, **dict(zip(names, point.tolist(), strict=True))}, dict(binding.uncertain)
        )
        for param in dependent:
            _compute(model, param, trial, rough)
        oracle = _oracle(model, trial, rough, checks=not rough)

        def value(side: Node, param: Param) -> TruthEstimate:
            if side in moving or (side, rough) not in found_before:
                found_before[side, rough] = oracle.value(side, param.span)
            return found_before[side, rough]

        return [[value(side, param) for side in param.definitions[0].args] for param in unknowns]

    for name, found in zip(names, solve(unknowns, [model.values.get(name) for name in names], sides), strict=True):
        binding.record(name, found)
    for param in dependent:
        _compute(model, param, binding)
    for param in unknowns:
        _require_checked(model, param, binding)


def _require_checked(model: Model, param: Param, binding: BoundParams) -> None:
    """The search trusts the rules, so its equation is held to plain simulation where it ends."""
    from lyra_dsl.oracle.estimate import REPORT

    oracle = _oracle(model, binding, rough=True, checks=True)
    check = oracle.check([claim for side in param.definitions[0].args for claim in oracle.claims(side, {})])
    if check.verdict == "disagrees":
        message = f"no solution for `{param.name}`: its equation and plain simulation disagree ({check.detail})"
        raise WorldError(message, param.span, REPORT)


def _check_range(param: Param, values: Mapping[str, float]) -> None:
    for value in evaluate(param.nodes, values):
        if param.low is not None and value < param.low:
            raise WorldError(f"`{param.name}` comes to {value:.6g}, below its min of {param.low:g}", param.span)
        if param.high is not None and value > param.high:
            raise WorldError(f"`{param.name}` comes to {value:.6g}, above its max of {param.high:g}", param.span)


def _names(param: Param) -> list[str]:
    """Those of its scalars, under which their values are bound."""
    return [node.name for node in param.nodes if isinstance(node, Parameter)]

"""Finds the values of params at which equations between truths hold, or says what can be reached instead.

`numerics.roots.noisy` searches on rough truths. A simulated solution is then corrected by Newton steps on precise ones.
Its error comes from those of the truths, by the delta method.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Param
from lyra_dsl.numerics.roots.noisy import Evaluation, Floats, NoisySystem
from lyra_dsl.oracle.estimate import Method, TruthEstimate, weakest

_CORRECTIONS = 3

Sides = Callable[[Floats, bool], Sequence[Sequence[TruthEstimate]]]
"""Both sides of each equation at some values of the params; roughly and quickly if the second argument is true."""


@np.errstate(all="ignore")
def solve(unknowns: Sequence[Param], guesses: Sequence[float | None], sides: Sides) -> list[TruthEstimate]:
    """The value of each unknown, with the error that the truths' errors leave in it."""
    low = np.array([-math.inf if param.low is None else param.low for param in unknowns], float)
    high = np.array([math.inf if param.high is None else param.high for param in unknowns], float)
    methods: dict[bytes, Method] = {}  # at each point that was tried

    def measure(point: Floats, rough: bool) -> Evaluation:
        pairs = sides(point, rough)
        left, right = np.array([[side.value for side in pair] for pair in pairs], float).T
        error = np.array([math.hypot(a.error, b.error) for a, b in pairs])
        method = methods[point.tobytes()] = weakest(side.method for pair in pairs for side in pair)
        return Evaluation(point, left, right, error, is_simulated=method == "monte_carlo")

    def where_possible(point: Floats) -> Evaluation | None:
        with suppress(WorldError):
            return measure(point, rough=True)
        return None

    system = NoisySystem(where_possible, low, high)
    first, start = system.start(guesses)
    found = system.search(start or measure(first, rough=True))  # with no start, this raises what is wrong
    if not found.holds.all():
        raise _out_of_reach(unknowns, found, system.scanned)
    if (inverse := system.sensitivity(found)) is None:
        hint = "give each solved param a truth of its own that moves with it, and a target short of that truth's limit"
        message = f"no single solution for {_names(unknowns)}: many values do equally well"
        raise WorldError(message, unknowns[0].span, hint)
    errors = abs(inverse) @ found.error
    if found.is_simulated:
        tried = [found := measure(found.point, rough=False)]
        while len(tried) <= _CORRECTIONS and (abs(found.gap) > 0.5 * found.noise).any():
            tried.append(found := measure(np.clip(found.point - inverse @ found.gap, low, high), rough=False))
        # Runs that are stratified by rank have other noise at each point, so the last step may miss by chance.
        if not (near := [it for it in tried if not (abs(it.gap) > 4 * it.noise).any()]):
            raise _out_of_reach(unknowns, found, system.scanned)
        found = near[-1]
        errors = np.sqrt(inverse**2 @ (found.error**2 + found.gap**2))
    method = methods[found.point.tobytes()]
    return [TruthEstimate(float(x), float(error), method) for x, error in zip(found.point, errors, strict=True)]


def _out_of_reach(unknowns: Sequence[Param], end: Evaluation, scanned: Mapping[int, list[Evaluation]]) -> WorldError:
    failing = [axis for axis, seen in scanned.items() if not any(each.holds[axis] for each in seen)]
    if not failing:
        nearest = " and ".join(f"{left:.6g} for {right:.6g}" for left, right in zip(end.left, end.right, strict=True))
        message = f"no solution for {_names(unknowns)}: the equations can't all hold. The search ended at {nearest}"
        hint = "ask for values that can be reached together, or give each param a `default` to start from"
        return WorldError(message, unknowns[0].span, hint)
    axis = failing[0]
    param, seen = unknowns[axis], scanned[axis]
    least, most = (pick(seen, key=lambda candidate: candidate.left[axis]) for pick in (min, max))
    others = [f"{p.name} = {x:.4g}" for p, x in zip(unknowns, most.point, strict=True) if p is not param]
    bounded = param.low is not None or param.high is not None
    return WorldError(
        f"no solution for `{param.name}`: the left side must be {most.right[axis]:.6g}, but it "
        f"{'jumps' if least.gap[axis] * most.gap[axis] < 0 else 'can reach only'} "
        f"from {least.left[axis]:.6g} (at {param.name} = {least.point[axis]:.4g}) "
        f"to {most.left[axis]:.6g} (at {most.point[axis]:.4g})" + (f", with {', '.join(others)}" if others else ""),
        param.span,
        "ask for a value that can be reached" + (", or widen `min` and `max`" if bounded else ""),
    )


def _names(unknowns: Sequence[Param]) -> str:
    return " and ".join(f"`{param.name}`" for param in unknowns)

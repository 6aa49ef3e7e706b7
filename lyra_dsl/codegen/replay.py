"""What the oracle needs in order to simulate counterfactual worlds, with common random numbers."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from lyra_dsl import ir
from lyra_dsl.codegen.routine import Routine
from lyra_dsl.codegen.steps import RowsStep, Step, sorted_levels, walk
from lyra_dsl.codegen.translation import translate
from lyra_dsl.ir import Level, N, Node
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, leading_to, numbered_levels, postorder, unwrap
from lyra_dsl.runtime.errors import CannotSample
from lyra_dsl.runtime.execution.settings import keep_freed_memory
from lyra_dsl.runtime.ragged.rows import Array

_TRUTHS = (ir.Argument, ir.PopulationValue, ir.AtRows)


def totals(
    nodes: Sequence[Node], also: Sequence[Node] = (), *, in_blocks: bool = True
) -> Callable[[ir.Values, int], list[Array]]:
    """A function from params and a seed to each node's values, as floats over its own levels (one, if it has none).

    Without blocks, which suits few rows, each sum is taken while its terms are still in the processor's cache.
    """
    routine = Routine(nodes, also, _sized_by_n(postorder(nodes, dependencies)) if in_blocks else None, None)
    keep_freed_memory()
    compiling = threading.Lock()

    def run(values: ir.Values, seed: int) -> list[Array]:
        with compiling:  # or each thread would compile it for itself
            simulate, code = routine.prepared(values)
        try:
            return [np.asarray(result, float) for result in simulate(seed)]
        except CannotSample as error:
            raise code.located(error) from None

    return run


def first_level_is_independent(nodes: Sequence[Node]) -> Level | None:
    """The level sized by n, if under `nodes` its units share no noise and none reads another's rows, an id or n."""
    nodes = _with_truths_as_params(nodes)
    everything = postorder(nodes, dependencies)
    level = _sized_by_n(everything)
    if level is not None and N not in nodes and all(_keeps_to_its_row(node, level) for node in everything):
        return level
    numbered = numbered_levels(everything) | {node.of for node in nodes if isinstance(node, ir.LevelId)}
    if level is None or any(level in other.levels and not other.ordered for other in numbered):
        return None
    b = translate(nodes, everything, {node for node in everything if isinstance(node, ir.Assert)})
    size = b[level.size]

    def ties_units(step: Step) -> bool:
        if isinstance(step, RowsStep) and level in step.levels and sorted_levels(step.levels)[-1].name == level.name:
            return False
        return level in step.crosses or (step.is_random and level not in step.levels) or size in step.args

    outputs = [b[node] for node in nodes]
    return None if size in outputs or any(map(ties_units, walk(outputs))) else level


def _keeps_to_its_row(node: Node, level: Level) -> bool:
    """The plainest case, which needs no translation."""
    if node.varies and not node.is_pointwise:
        return (node is level and level.size is N) or isinstance(node, ir.RowSet)
    return N not in node.args and (not node.is_random or level in node.levels)


def _with_truths_as_params(roots: Sequence[Node]) -> list[Node]:
    """Truths and their arguments are the same in all rows. One that is called by row reads only what it is given."""
    unknown = ir.Parameter("#truth")
    while found := [
        node for node in leading_to(ir.op_bits(*_TRUTHS), roots, dependencies) if isinstance(node, _TRUTHS)
    ]:
        read = {node: node.bindings[1::2] if isinstance(node, ir.AtRows) else () for node in found}
        roots = rewritten(roots, {node: ir.Add(unknown, *args) for node, args in read.items()})
    return list(roots)


def _sized_by_n(nodes: Sequence[Node]) -> Level | None:
    tops = [node for node in nodes if isinstance(node, Level) and not node.over]
    found = [top for top in tops if isinstance(size := unwrap(top.size), ir.Parameter) and size.name == N.name]
    return min(found, key=lambda level: level.position, default=None)

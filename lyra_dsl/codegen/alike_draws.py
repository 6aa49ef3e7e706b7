"""Draws the components of a long param as one array, where each is the first with noise of its own.

The values are those that a sampler would give the components one by one.
"""

from collections.abc import Sequence

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.codegen.table import Sampler
from lyra_dsl.codegen.translation.rounding import generator_of, inverse_of
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Node
from lyra_dsl.ir.walk import postorder
from lyra_dsl.library import Draw
from lyra_dsl.runtime.kernels import Array
from lyra_dsl.runtime.random.noise import run_of_counters, words
from lyra_dsl.runtime.random.variates import uniform

# These round an array's entries as they do scalars.
_SAME_ON_ARRAYS = (ir.Add, ir.Sub, ir.Mul, ir.Neg, ir.Chance, ir.Confine)


def can_repeat(first: Node, name: str) -> bool:
    """`first` defines the component `name`, with which the keys of its own draws begin."""
    return first.varies and all(
        node.key.startswith(name) and not node.varying if isinstance(node, Draw) else isinstance(node, _SAME_ON_ARRAYS)
        for node in _random_parts(first)
    )


def repeated(first: Node, names: Sequence[str], values: ir.Values, seed: int) -> Array:
    """The value of each component."""
    parts = _random_parts(first)
    unchecked = parts[-1]
    fixed = {arg: str(id(arg)) for node in parts for arg in node.args if not arg.varies}
    table = ir.Table((), tuple(ir.Column(name, node) for node, name in fixed.items()))
    row = Sampler(table).columns(values, seed) if fixed else {}
    bound: dict[Node, Array] = {node: np.float64(row[name][0]) for node, name in fixed.items()}
    for draw in parts:
        if isinstance(draw, Draw):
            shapes, site = [bound[shape] for shape in draw.shapes], draw.key.removeprefix(names[0])
            bits = words(run_of_counters(seed, 0, 1), tuple([name + site for name in names]))[:, 0]
            with np.errstate(all="ignore"):
                generator = generator_of(draw)
                drawn = generator(bits, *shapes) if generator else inverse_of(draw)(uniform(bits), *shapes)
            bound[draw] = np.asarray(drawn, np.float64)
    (found,) = evaluate([unchecked], values, bound)
    if isinstance(first, ir.Assert) and len(overflows := found[~np.isfinite(found)]):
        raise WorldError(first.message.replace("{value}", str(overflows[0])), first.span, first.hint)
    return found


def _random_parts(root: Node) -> list[Node]:
    """Without the check that the root is finite."""
    return postorder(
        [root.value if isinstance(root, ir.Assert) and root.is_of_finiteness else root], lambda node: node.varying
    )

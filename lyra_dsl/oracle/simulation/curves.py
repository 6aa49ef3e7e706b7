"""Samples several points of a truth function in one call, so that what its arguments don't reach is computed once.

Each point gets what it would get alone. In a curve over periods or thresholds, nearly all the work is shared.
"""

from collections.abc import Callable, Collection, Sequence

from lyra_dsl import ir
from lyra_dsl.codegen import totals
from lyra_dsl.ir import Node
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, postorder
from lyra_dsl.runtime.kernels import Array

Sample = Callable[[int], list[list[Array]]]
"""From a seed to the values, by point and output."""


def shared_nodes(outputs: Sequence[Node], arguments: Collection[Node]) -> list[Node]:
    """Those that read no argument. There are none if an argument goes into a history or the size of a level."""
    nodes, readers = postorder(postorder(outputs, dependencies), lambda node: node.over + node.args), set(arguments)
    for node in nodes:
        if not readers.isdisjoint(node.over + node.args):
            readers.add(node)
    whole = [
        node.target if isinstance(node, ir.Feedback) else node
        for node in nodes
        if isinstance(node, ir.Feedback | ir.Level)
    ]
    return [node for node in nodes if node not in readers] if readers.isdisjoint(whole) else []


def at_points(
    outputs: Sequence[Node],
    arguments: Collection[ir.Parameter],
    points: Sequence[ir.Values],
    at_once: int,
    in_blocks: bool,
) -> Sample:
    """`points` hold the values of all params, and differ only in those that are `arguments`."""
    shared = {node: node for node in shared_nodes(outputs, arguments)} if at_once > 1 else {}
    if not shared:
        one = totals(outputs, in_blocks=in_blocks)
        return lambda seed: [one(values, seed) for values in points]
    copies = [{it: ir.Parameter(f"{it.name}#{place}") for it in arguments} for place in range(at_once)]
    several = totals([it for own in copies for it in rewritten(outputs, {**shared, **own})], in_blocks=in_blocks)
    # The last call is filled up with the first points.
    batches = [
        {
            **points[0],
            **{
                new.name: points[(start + place) % len(points)][old.name]
                for place, own in enumerate(copies)
                for old, new in own.items()
            },
        }
        for start in range(0, len(points), at_once)
    ]

    def sample(seed: int) -> list[list[Array]]:
        found, width = [array for values in batches for array in several(values, seed)], len(outputs)
        return [found[width * point : width * (point + 1)] for point in range(len(points))]

    return sample

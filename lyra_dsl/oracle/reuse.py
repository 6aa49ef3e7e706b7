"""Finds the params that a derivation's integrals read, so that worlds which agree in those can share the numbers.

A grid of scenarios often varies what its truth doesn't read, such as `n` or the strength of confounding.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lyra_dsl.codegen import first_level_is_independent
from lyra_dsl.ir import InnerSimulation, N, Node, Parameter
from lyra_dsl.ir.walk import dependencies, find
from lyra_dsl.library import Draw
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.operations import NumericFunction, ReplayedMean
from lyra_dsl.oracle.rules.expectation import integrals_in

_ANY_N = 1_000


class Inputs(NamedTuple):
    params: Sequence[str] | None  # None where the numbers are not to be kept
    resizes: bool = False  # whether a replay chooses its own number of units

    def standardised(self, constants: Constants) -> Constants:
        """The world's own n would still reach such a replay's size by rounding, and so its last digits."""
        return Constants({**constants.values, N.name: _ANY_N}, {}) if self.resizes else constants


def inputs_of(*roots: Node) -> Inputs:
    """A closed form is not worth keeping, and a numerical function may hold params of its own."""
    leaves = integrals_in(*roots)
    if not leaves or find(NumericFunction, roots, dependencies):
        return Inputs(None)
    replayed = [leaf for leaf in leaves if isinstance(leaf, ReplayedMean)]
    beside = find(Parameter, roots, _outside_replays)
    params = [it.name for it in dict.fromkeys([*beside, *find(Parameter, replayed, dependencies)])]
    if not replayed or N in beside or find(InnerSimulation, replayed, dependencies):
        return Inputs(params)
    units = first_level_is_independent([node for leaf in replayed for node in leaf.args])
    return Inputs(params, resizes=bool(units) and all(units in leaf.rows.levels for leaf in replayed))


def _outside_replays(node: Node) -> Sequence[Node]:
    """The draw of a typical row is the same however many rows there are."""
    return () if isinstance(node, ReplayedMean) else node.args if isinstance(node, Draw) else dependencies(node)

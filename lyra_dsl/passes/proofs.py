"""The passes that use interval analysis, at given values of the params, to find what need not be computed."""

import math
from collections.abc import Sequence

from lyra_dsl.analysis.ranges import Ranges
from lyra_dsl.ir import ONE, Add, Alias, Assert, Mul, Node, Parameter, Sub, Values
from lyra_dsl.ir.walk import unwrap
from lyra_dsl.numerics.intervals import ANYTHING
from lyra_dsl.passes import Pass

_SMALL = 1e100  # beside the largest float
_MANY_TERMS, _FEW_CHECKS = 1_000, 10  # so few checks that a value is finite cost less than the range of such a sum
_SCORE = 10.0  # a proof holds for all draws within this many normal scores; a uniform reaches 8.3


def proven_nodes(nodes: Sequence[Node], values: Values) -> frozenset[Node]:
    """Among `nodes`, which are in postorder, the assertions that must hold and the products that must be 0."""
    checks = [node for node in nodes if isinstance(node, Assert)] if Pass.drop_proven_checks.is_on else []
    zeros = _zero_products(nodes, values) if 0 in values.values() and Pass.drop_zero_terms.is_on else ()
    long_sums = {node: ANYTHING for node in nodes if len(node.args) > _MANY_TERMS} if checks else {}
    doubtful = _doubtful(checks, Ranges(values, _SCORE, long_sums))
    if long_sums and (len(doubtful) > _FEW_CHECKS or not all(check.is_of_finiteness for check in doubtful)):
        doubtful = _doubtful(doubtful, Ranges(values, _SCORE))
    return frozenset([*checks, *zeros]).difference(doubtful)


def _doubtful(checks: Sequence[Assert], ranges: Ranges) -> list[Assert]:
    return [check for check in ranges.unproven(checks) if not _stays_finite(check, ranges)]


def _stays_finite(check: Assert, ranges: Ranges) -> bool:
    """Whether it asks for a sum to be finite, in which one term is checked to be, and the rest are small."""
    if not check.is_of_finiteness:
        return False
    term = check.value
    while isinstance(term, Add | Sub | Alias):
        if isinstance(term, Assert) and term.is_of_finiteness and term.guard is ONE:
            return True
        if len(term.args) > _MANY_TERMS:
            return False
        large = [it for it in term.range_operands if not all(abs(end) < _SMALL for end in ranges.of(it))]
        if len(large) != 1:
            return False
        (term,) = large
    return False


def _zero_products(nodes: Sequence[Node], values: Values) -> set[Node]:
    """Those that are 0 in every row, whatever `n` is."""
    ranges = Ranges({name: value for name, value in values.items() if name != "n"}, _SCORE)
    zeros: set[Node] = set()

    def is_zero(node: Node) -> bool:
        return node in zeros or (isinstance(node, Parameter) and values.get(node.name) == 0)

    for node in nodes:
        is_switched_off = isinstance(node, Mul) and node.levels and any(map(is_zero, map(unwrap, node.terms)))
        if is_switched_off and all(math.isfinite(end) for term in node.args for end in ranges.of(term)):
            zeros.add(node)
    return zeros

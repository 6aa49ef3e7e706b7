"""An estimator's stacked estimating equations, and what they need from a sample.

The sandwich of the stack (Stefanski and Boos, 2002) is never formed as matrices. The estimate's derivative in the
weight of each row is that row's influence, and one pass backwards through the estimator finds them all (reverse-mode
differentiation, with the implicit function theorem at each model). So an estimator costs little more than its fits.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from lyra_dsl import ir
from lyra_dsl.analysis import derivatives
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.fitting.absorption import Absorbed
from lyra_dsl.ir import ZERO, Argument, Kind, Level, LevelId, Node
from lyra_dsl.ir.walk import unwrap
from lyra_dsl.models import Coefficient, Fit, LinearPredictor, Stage, fitted_parts

Levels = frozenset[Level]
_SUMS = ("sum", "mean", "count")
ADJOINT = Argument("#adjoint")  # the estimate's derivative in the node that is being passed


class Unit(NamedTuple):
    """What makes some rows one independent unit: their value of `id`. `is_row` where each row has its own."""

    id: Node
    is_row: bool = False


class StackedEquations:
    """`steps` are the nodes that depend on the sample's fits, in order. `inputs` has the data to supply, by their rows.

    The units are those of `cluster`, or else of a model's own `cluster=`, or else the ids of the outermost level.
    `robust` ignores what the models say of their variance. The columns in `optional` are left out of a design where
    they are redundant, and any other then fails the fit.
    """

    def __init__(
        self, estimator: Node, *, robust: bool = False, cluster: Node | None = None, optional: Collection[Node] = ()
    ) -> None:
        self.estimator, self.robust, self.optional = estimator, robust, frozenset(optional)
        self.fitted = fitted_parts([estimator])
        self.steps = [node for node in self.fitted if not isinstance(node, ir.MatVec)]
        stages = [node for node in self.steps if isinstance(node, Stage)]
        cluster = cluster or (None if robust else _named_cluster(stages))
        self.units = {stage.rows.levels: _unit(stage.rows.levels, cluster) for stage in stages}
        self.absorbed = {fit: Absorbed.of(fit, self.fitted) for fit in stages if isinstance(fit, Fit)}
        self._inputs: dict[Levels, dict[Node, None]] = {}
        for levels, unit in self.units.items():
            self._need(levels, [] if unit.is_row and len(self.units) == 1 else [unit.id])
        for node in self.steps:
            self._find_inputs(node)
        self.inputs = {levels: list(nodes) for levels, nodes in self._inputs.items()}
        self.pullback = cache(self._pullback)

    @property
    def absorbed_width(self) -> int:
        """A second absorbed factor takes as large a matrix as this many columns would."""
        return sum(len(factor.places) for each in self.absorbed.values() for factor in each.factors[1:])

    def _need(self, levels: Levels, nodes: Sequence[Node]) -> None:
        self._inputs.setdefault(levels, {}).update(dict.fromkeys(nodes))

    def _find_inputs(self, node: Node) -> None:
        levels = rows_read(node)
        for operand in self._read_by(node) if isinstance(node, Fit) else operands_of(node):
            if operand not in self.fitted:
                if operand.varies:
                    self._need(levels, [operand])
            elif operand.levels and operand.levels != levels:
                self._need(levels, ids_of(operand.levels))
                self._need(operand.levels, ids_of(operand.levels))
        if isinstance(node, ir.Lag | ir.Aggregate):
            self._need(node.levels, ids_of(node.levels))
            self._need(levels, ids_of(node.levels & levels))
        if levels:
            self._need(levels, [])
        is_linear = isinstance(node, ir.Lag) or (isinstance(node, ir.Aggregate) and node.summary.name in _SUMS)
        if not (is_linear or node.is_pointwise or isinstance(node, Stage | Coefficient | LinearPredictor)):
            hint = "`lag`, `cumsum`, `cumprod`, and `sum` and `mean` by a level can take them"
            raise WorldError(
                "this estimator moves fitted values between rows in a way that has no sandwich", None, hint
            )

    def _read_by(self, fit: Fit) -> list[Node]:
        factors, kept, _ = self.absorbed[fit]
        columns = [each[j] for each in (fit.design, fit.instruments) for j in kept]
        return [fit.where, fit.weight, fit.offset, fit.cluster, *fit.responses, *columns, *[it.key for it in factors]]

    def _pullback(self, node: Node) -> dict[Node, Node]:
        """For a pointwise node, what it passes back to each fitted operand, as a function of `ADJOINT`."""
        moving = {operand for operand in operands_of(node) if operand in self.fitted and operand.kind == Kind.REAL}
        if isinstance(node, ir.Alias):
            return {node.value: ADJOINT} if node.value in moving else {}
        return derivatives.weighted_gradient({node: ADJOINT}, moving)


def rows_read(node: Node) -> Levels:
    """The rows on which a step takes its operands."""
    return node.rows.levels if isinstance(node, Stage | ir.Aggregate) else node.levels


def operands_of(node: Node) -> Sequence[Node]:
    """Those that have a value."""
    if isinstance(node, ir.Element):
        return node.product.args
    return [each for each in node.args if not isinstance(each, ir.RowSet | Fit)]


def ids_of(levels: Levels) -> list[Node]:
    return [LevelId(level) for level in ir.in_order(levels)]


def _named_cluster(stages: Sequence[Stage]) -> Node | None:
    """One model's clusters are those of the whole stack."""
    naming = [stage for stage in stages if isinstance(stage, Fit) and stage.cluster is not ZERO]
    for fit in naming:
        if fit.cluster is not naming[0].cluster:
            raise WorldError(f"`{fit.name}` and `{naming[0].name}` have different clusters, in one estimator", fit.span)
        if not all(fit.cluster.levels <= stage.rows.levels for stage in stages):
            message = f"the clusters of `{fit.name}` would split the rows of another part of the estimator"
            raise WorldError(message, fit.span)
    return naming[0].cluster if naming else None


def _unit(levels: Levels, cluster: Node | None) -> Unit:
    if cluster is not None:
        return Unit(cluster)
    outermost = min(
        (level for level in levels if not level.over),
        key=lambda level: (level.ordered, unwrap(level.size) is not ir.N, level.position),
    )
    return Unit(LevelId(outermost), levels == {outermost})

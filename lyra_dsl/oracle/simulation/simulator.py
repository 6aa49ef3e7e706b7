"""Runs the sampler for the oracle, at the size that is most efficient.

A world's own size is seldom that. Where the units of its first level are independent, a run simply has more or fewer of
them. Otherwise a small world is copied many times into one run, by crossing it with one more level. A world with an
operation that is not known to keep such copies apart is run as it stands.
"""

import math
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from copy import copy
from functools import cached_property, partial

import numpy as np

from lyra_dsl import ir
from lyra_dsl.analysis.ranges import UNKNOWN_SIZE, Ranges
from lyra_dsl.codegen import first_level_is_independent, totals
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.events.operations import EventCount, SequentialCount
from lyra_dsl.ir import Level, Node
from lyra_dsl.ir.copies import in_copies
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find, postorder, unwrap, with_args
from lyra_dsl.library import Draw
from lyra_dsl.oracle.estimate import Progress
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.numeric.program import cost_of
from lyra_dsl.oracle.operations import NumericFunction
from lyra_dsl.oracle.simulation.curves import Sample, at_points, shared_nodes
from lyra_dsl.oracle.simulation.importance import Parts, Weights, oversampled
from lyra_dsl.oracle.tables.row_draws import rarest_row
from lyra_dsl.runtime.execution import blocks
from lyra_dsl.runtime.execution.threads import run_tasks, single_threaded
from lyra_dsl.runtime.kernels import Array
from lyra_dsl.survival.operations import OverTime

ROWS_IN_A_RUN = 30_000
_STRATA = 16  # worlds in a run, where each has noise that all its rows share
_ROWS_IN_A_PERIOD = 1_000
_ROWS_FOR_THREADS = 60_000  # in a call of NumPy; with fewer, threads only take the interpreter's lock from each other
_FEWEST_POINTS, _MOST_POINTS = 4, 50  # of a truth function, in one call
MOST_VALUES = 2e7  # over all the nodes of a run
_PILOT_UNITS = 50
# In operations on rows: what a call of NumPy costs, a draw, and a sort.
_CALL, _DRAW, _SORT = 2_000, 8, 20
_FIXED_CALLS = 20  # what the smallest run costs
# Far from the seeds that people type, so that a truth's error is independent of their samples.
FIRST_SEED = 0x5EED << 40

_COPY = Level("#copy", ir.OUTERMOST, ir.Parameter("#copies", ir.Kind.INTEGER))


class Simulator:
    """Samples each value of some `pairs` over the rows beside it, at each row of the arguments in `constants`.

    `read` is `each_row` or `summed`. A run has about `most_rows` rows or fewer, and holds many independent units or
    worlds, unless it is `literal`: one sample at the world's own size. Importance sampling is used only if some values
    are to be `weighted`, by their places in `pairs`. Runs are `longer` than those that are just long enough to be
    efficient. Each has a number, which decides its seed.
    """

    def __init__(
        self,
        pairs: Sequence[Sequence[Node]],
        constants: Constants,
        read: Callable[[Node, Node], Node],
        most_rows: float = math.inf,
        first_run: int = 0,
        *,
        literal: bool = False,
        weighted: Collection[int] = (),
        longer: int = 1,
    ) -> None:
        self._first_seed = FIRST_SEED + first_run
        self._events: dict[Node, float] = {}  # the typical value of each `EventCount`
        self._bind_arguments([node for pair in pairs for node in pair], constants)
        self._choose_size(None if literal else most_rows, longer, stratifies=bool(weighted))
        self.weights = self._oversample(weighted, longer) if weighted else Weights({}, {})
        self.is_weighted = bool(self.weights.logs)
        self.outputs = list(map(read, self.roots[::2], self.roots[1::2]))
        self._points_at_once = self._share_points() if constants.rows >= _FEWEST_POINTS else 1

    def _bind_arguments(self, roots: list[Node], constants: Constants) -> None:
        """The sampler takes params alone, so each row of arguments becomes one setting of new params."""
        params = {node: ir.Parameter(f"#{node.name}") for node in constants.arguments if isinstance(node, ir.Symbol)}
        self.roots, self._arguments = rewritten(roots, dict(params.items())), list(params.values())
        self._settings = [
            {**constants.values, **{param.name: constants.arguments[node][row] for node, param in params.items()}}
            for row in range(constants.rows)
        ]

    def _choose_size(self, most_rows: float | None, longer: float, stratifies: bool) -> None:
        """Sets a run's `rows`, `operations`, `work` and `scale` in worlds. With no `most_rows`, it is one world."""
        nodes = self._measured()
        self.inner = next((node for node in nodes if isinstance(node, ir.InnerSimulation)), None)
        rows, periods = {node: self.typical_rows(node) for node in nodes}, self._periods_looped(nodes)
        largest, affordable = max(*rows.values(), 1), MOST_VALUES / len(nodes)
        # A loop calls NumPy anew in each period, so each needs enough rows.
        enough = max(ROWS_IN_A_RUN, min(periods * _ROWS_IN_A_PERIOD, affordable))
        if stratifies and any(isinstance(node, Draw) and not node.levels for node in nodes):
            enough = max(enough, min(_STRATA * largest, affordable))
        units = None if self.inner else first_level_is_independent(self.roots)
        self.depends_on_n = ir.N in rows and units is None
        scale = self._resize(units, 1 if most_rows is None else min(most_rows, longer * enough) / largest)
        computed = [n for n in nodes if n.varies and not isinstance(n, ir.Var)]
        work = [_cost(n, rows) * self._events.get(n, 1) * scale + _CALL * periods for n in computed]
        self.work = (sum(work) + (self.inner.fixed_calls if self.inner else _FIXED_CALLS) * _CALL) * len(self._settings)
        self.scale, self.rows, self.operations = scale, scale * largest, len(computed)
        in_kernel = self.inner.kernel_work(self.typical_rows) if self.inner else 0
        self._suits_threads = max(self.rows, in_kernel) / periods >= _ROWS_FOR_THREADS

    def _resize(self, units: Level | None, scale: float) -> float:
        """Makes a run about `scale` times as large if it can, and returns the factor that it reached."""
        if units and all(units in rows.levels for rows in self.roots[1::2]):
            name, count = "n", math.ceil(scale * self._sizes[units])
            scale = count / self._sizes[units]
            self.parts, self.description = Parts(units, count), f" of {count:,} units"
        elif scale >= 2 and (copied := in_copies(self.roots, _COPY)):
            scale = count = int(scale) if scale > _STRATA else 2 ** int(math.log2(scale))
            name, self.roots = "#copies", copied
            self.parts, self.description = Parts(_COPY, count, are_copies=True), f" of {count:,} worlds"
        else:
            self.parts, self.description = Parts(None, 1), ""
            return 1
        self._settings = [values | {name: count} for values in self._settings]
        self._measured()
        return scale

    def _share_points(self) -> int:
        """How many rows of arguments one call should take. It lowers `work` by what they share."""
        rows = {node: self.typical_rows(node) for node in postorder(self.outputs, dependencies)}
        costs = {node: _cost(node, rows) + _CALL for node in rows if node.varies}
        shared = sum(costs.get(node, 0) for node in shared_nodes(self.outputs, self._arguments))
        if not shared > (own := sum(costs.values()) - shared):
            return 1
        points = len(self._settings)
        calls = math.ceil(points / max(min(MOST_VALUES / max(own, 1), _MOST_POINTS), 1))
        self.work *= (shared * calls + own * points) / ((shared + own) * points)
        return math.ceil(points / calls)

    def _measured(self) -> list[Node]:
        """All the nodes under the roots, once the typical size of each level among them has been noted."""
        nodes, ranges = postorder(self.roots, dependencies), Ranges(self._settings[0], score=0)
        self._sizes = {node: ranges.typical_size(node) for node in nodes if isinstance(node, Level)}
        self._events |= {it: self._pilot(it) for it in nodes if isinstance(it, EventCount) and it not in self._events}
        self._sizes |= {it: self._events[size] for it in self._sizes if (size := unwrap(it.size)) in self._events}
        return nodes

    def _pilot(self, count: EventCount) -> float:
        """The mean number of events in a few rows, since no range shows it."""
        values = self._settings[0]
        with suppress(WorldError):  # a real fault will show in the runs themselves
            (counts,) = totals([count])({**values, "n": min(values.get("n", 1), _PILOT_UNITS)}, FIRST_SEED - 1)
            return max(float(counts.sum()) / max(len(counts), 1), 1)
        return UNKNOWN_SIZE

    def _periods_looped(self, nodes: Sequence[Node]) -> float:
        if self.inner:
            return max([size for level, size in self._sizes.items() if level.ordered], default=1)
        has_feedback = any(isinstance(node, ir.Feedback) for node in nodes)
        return max([self._sizes[node.along] for node in nodes if has_feedback and isinstance(node, ir.Lag)], default=1)

    def _oversample(self, weighted: Collection[int], longer: int) -> Weights:
        """A longer run has the strata of a usual one, or it might lose those of a rare shock."""
        parts = self.parts._replace(number=math.ceil(self.parts.number / longer))
        self.roots, weights = oversampled(self.roots, parts, self._sizes, self.constants(), tails=not self.inner)
        if weights.logs:
            self.description += ", with rare events oversampled"
            for place in weighted:
                self.roots[2 * place] *= weights.of(weights.logs)
        return weights

    def constants(self) -> Constants:
        """The values of all the params under `roots`, at the first row of arguments."""
        return Constants(self._settings[0], {})

    def typical_rows(self, node: Node) -> float:
        return math.prod([self._sizes.get(level, UNKNOWN_SIZE) for level in node.levels])

    def inversion_work(self) -> float:
        """What `work` leaves out: a continuous law whose shape varies is inverted, which may be slow."""
        draws = [it for it in find(Draw, self.roots, dependencies) if it.varying and not it.law.discrete]
        return sum(draw.law.inversion_cost * self.typical_rows(draw) for draw in draws) * len(self._settings)

    def times_rarest_row(self) -> float:
        """How often a run is expected to draw the rarest row of a table. It is infinite where no row is drawn."""
        takes = [(take, rarest_row(take)) for take in find(ir.Take, self.roots, dependencies)]
        return min([self.typical_rows(take) * chance for take, chance in takes if chance < 1], default=math.inf)

    def reporting(self, outputs: Sequence[Node]) -> "Simulator":
        """The same runs, with other nodes that are built on `roots`."""
        other = copy(self)
        other.outputs = list(outputs)
        vars(other).pop("_sample", None)
        return other

    @cached_property
    def _sample(self) -> Sample:
        in_blocks = 2 * self.rows > blocks.BLOCK_ROWS or self.rows * self.operations > MOST_VALUES
        return at_points(self.outputs, self._arguments, self._settings, self._points_at_once, in_blocks)

    def run(self, numbers: range, progress: Progress | None = None) -> list[list[list[Array]]]:
        """By run, row of arguments, and node."""
        results: dict[int, list[list[Array]]] = {}
        sample, reporting = self._sample, threading.Lock()

        def one(place: int) -> None:
            with single_threaded():
                results[place] = sample(self._first_seed + numbers[place])
            if progress:
                with reporting:
                    progress(numbers.start + len(results), numbers.stop)

        with nullcontext() if self._suits_threads else single_threaded():
            run_tasks(one, len(numbers))
        return [results[place] for place in range(len(numbers))]

    def totals(self, numbers: range, progress: Progress | None = None) -> Array:
        """By run, node and row of arguments, where each node is one number."""
        return np.array(self.run(numbers, progress))[..., 0].transpose(0, 2, 1)


def ratio_terms(mean: ir.Mean) -> list[tuple[Node, Node]]:
    """The pairs to sample for a mean's numerator and denominator."""
    return [(part, mean.rows) for part in mean.as_ratio()]


def each_row(value: Node, rows: Node) -> Node:
    """For `Simulator` to report the value in each of the rows."""
    return ir.Var(value, "value", rows.levels)


def summed(value: Node, rows: Node) -> Node:
    """For `Simulator` to report the sum of the value over the rows."""
    total = partial(ir.Aggregate.within, summary=ir.Summary("sum", ir.Kind.REAL), rows=rows)
    if value is ir.ONE and rows.over:
        return total([], summary=ir.Summary("count", ir.Kind.INTEGER), value=value)
    # Booleans are quicker to count than their differences are to add up, and contrasts may share a count.
    if isinstance(value, ir.Add | ir.Sub) and all(term.kind == ir.Kind.BOOLEAN for term in value.args):
        return with_args(value, [summed(term, rows) for term in value.args])
    is_selection = isinstance(value, ir.Where) and value.otherwise is ir.ZERO
    condition, part = value.args[:2] if is_selection else (value, ir.ONE)
    is_coarse = condition.kind == ir.Kind.BOOLEAN and condition.levels and condition.levels < rows.levels
    # Conditions on one level, such as a period, then share its sums. An assertion might fail in a group with no rows.
    if is_coarse and not condition.contains(ir.Assert):
        by_group = total(ir.in_order(condition.levels), value=part)
        return total([], value=ir.Where(condition, by_group, 0), rows=ir.RowSet(condition.levels))
    return total([], value=value) if rows.over else value


def _cost(node: Node, rows: dict[Node, float]) -> float:
    if isinstance(node, ir.GroupSummary):
        return (_SORT if node.summary.name in ("rank", "percentile") else 1) * rows[node.rows]
    if isinstance(node, NumericFunction | OverTime):
        return cost_of(node) * rows[node]
    if isinstance(node, EventCount):  # for one event
        steps = postorder([node.next_time.body]) if isinstance(node, SequentialCount) else []
        return (2 * _DRAW + sum(map(cost_of, steps))) * rows[node]
    return (_DRAW if isinstance(node, Draw) else 1) * rows[node]

"""Draws the data that an estimator reads, for many seeds at once, and fits it in batches of bounded size."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from lyra_dsl.codegen import Sampler
from lyra_dsl.codegen.replications import Replicator
from lyra_dsl.codegen.scenarios import Drawn, Source
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.fitting.equations import Levels, StackedEquations
from lyra_dsl.fitting.solver import BatchEstimates, solve
from lyra_dsl.fitting.stacks import Ragged, alike, batch_size, in_parts
from lyra_dsl.ir import Column, Div, Kind, LevelId, Node, Table, Values, const, in_order
from lyra_dsl.ir.copies import is_ragged
from lyra_dsl.runtime.random.noise import Seeds

Draw = Callable[[Source, Seeds], Drawn]


def fit_samples(estimator: Node, values: Values, seeds: Seeds, *, robust: bool = False) -> BatchEstimates:
    """The estimator on the sample of each seed. It must hold no truth. `values` are the params', `n` included.

    With `robust`, the variance is the sandwich over independent units, whatever the models' `se` and `cluster`.
    """
    return sample_fitter(estimator, robust).fit(values, seeds)


class SampleFitter:
    """Samples one table for each set of levels that the estimator reads. They share the seed's draws."""

    def __init__(self, estimator: Node, robust: bool = False) -> None:
        self.equations = StackedEquations(estimator, robust=robust)
        self._tables = {levels: _replicator(levels, nodes) for levels, nodes in self.equations.inputs.items()}

    def sources(self, values: Values) -> list[Source]:
        return [Source.of(replicator, values) for replicator in self._tables.values()]

    def fit(self, values: Values, seeds: Seeds, draw: Draw = Source.draw) -> BatchEstimates:
        """A sample that the world can't give is a failure, like one that can't be fitted."""
        found = BatchEstimates.blank(len(seeds))
        size = min(replicator.batch(values) for replicator in self._tables.values())
        for start in range(0, len(seeds), size):
            some = slice(start, start + size)
            found.place(some, self._fit_together(values, seeds[some], draw))
        return found

    def _fit_together(self, values: Values, seeds: Seeds, draw: Draw) -> BatchEstimates:
        found = BatchEstimates.blank(len(seeds))
        try:
            tables = self.draw(values, seeds, draw)
        except WorldError as error:
            if len(seeds) == 1:
                found.failures[0] = f"the world gave no sample: {error.diagnostics[0].message}"
            else:
                for at in range(len(seeds)):
                    found.place(slice(at, at + 1), self._fit_together(values, seeds[at : at + 1], Source.draw))
            return found
        lengths = [
            table.lengths(None if any(map(is_ragged, levels)) else int(table.sizes[0]))
            for levels, table in tables.items()
        ]
        columns = sum(len(table.columns) for table in tables.values()) + self.equations.absorbed_width
        for same, own in alike(lengths):
            for chosen in in_parts(same, batch_size(max(map(abs, own)), columns)):
                stacks = {levels: tables[levels].stack(chosen, it) for levels, it in zip(tables, own, strict=True)}
                found.place(chosen, solve(self.equations, stacks, values))
        return found

    def draw(self, values: Values, seeds: Seeds, draw: Draw = Source.draw) -> dict[Levels, Ragged]:
        tables = {}
        for levels, source in zip(self._tables, self.sources(values), strict=True):
            columns, sizes = draw(source, seeds)
            tables[levels] = Ragged(dict(zip(self.equations.inputs[levels], columns.values(), strict=False)), sizes)
        return tables


sample_fitter = lru_cache(maxsize=64)(SampleFitter)


def _replicator(levels: Levels, nodes: Sequence[Node]) -> Replicator:
    """Whole numbers are stored as reals, since a row that doesn't count may hold anything. Ids stay whole."""
    stored = [node if node.kind == Kind.REAL or isinstance(node, LevelId) else Div(node, 1) for node in nodes]
    columns = tuple(Column(f"column {place}", node) for place, node in enumerate(stored or [const(0)]))
    return Replicator(Sampler(Table(in_order(levels), columns)))

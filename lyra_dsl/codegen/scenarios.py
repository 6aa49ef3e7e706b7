"""Draws a table in several scenarios at once, each sample bit for bit what it is alone.

Scenarios have the same seeds, so whatever doesn't depend on the params in which they differ is the same in all: the
noise, and often most variables. One table holds the columns of all, each scenario with its own copies of those params.
Since equal nodes are one node, the rest is computed once.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from lyra_dsl.codegen.replications import Replicator
from lyra_dsl.codegen.table import Sampler
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Column, Node, Parameter, Take, Values
from lyra_dsl.ir.names import Alias
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find, postorder
from lyra_dsl.runtime.ragged.rows import Array, Index
from lyra_dsl.runtime.random.noise import Seeds

Drawn = tuple[dict[str, Array], Index]  # the columns of some samples, end to end, and the size of each

_DRAW_COST = 4  # in operations
_LEAST_SHARED = 1 / 3  # of the work. With less, the larger arrays and code cost more than it saves
_MOST_VALUES = 30_000_000  # that the scenarios don't share, in one call


class Source(NamedTuple):
    """A table in one scenario: `numbers` are the values of its sampler's params."""

    replicator: Replicator
    numbers: tuple[float, ...]

    @classmethod
    def of(cls, replicator: Replicator, values: Values) -> "Source":
        return cls(replicator, tuple(map(values.__getitem__, replicator.sampler.params)))

    @property
    def values(self) -> Values:
        return dict(zip(self.replicator.sampler.params, self.numbers, strict=True))

    @property
    def rows(self) -> Hashable:
        """Equal for sources that have the same rows of the same table, and so can be drawn together."""
        return self.replicator, *map(self.values.__getitem__, _params_of_rows(self.replicator))

    def draw(self, seeds: Seeds) -> Drawn:
        stores, sizes = self.replicator.stores(self.values, seeds)
        return self.replicator.sampler.layout.as_columns(stores), sizes


class SharedDraws:
    """Draws each of some sources with the others that have its rows, and keeps their samples for them."""

    def __init__(self, sources: Iterable[Source] = ()) -> None:
        by_rows = defaultdict(list)
        for source in dict.fromkeys(sources):
            by_rows[source.rows].append(source)
        self._company = {source: same for same in by_rows.values() for source in same}
        self._drawn: dict[tuple[Source, bytes], Drawn | None] = {}

    def draw(self, source: Source, seeds: Seeds) -> Drawn:
        if source not in self._company:
            return source.draw(seeds)
        sources, key = self._company[source], np.asarray(seeds).tobytes()
        if (source, key) not in self._drawn:
            self._drawn |= {(each, key): None for each in sources}
            with suppress(WorldError):  # only some of the scenarios may fail
                found = _joined(source.replicator, _varied(sources), len(sources)).draw(sources, seeds)
                self._drawn |= {(each, key): drawn for each, drawn in zip(sources, found, strict=True)}
        return self._drawn[source, key] or source.draw(seeds)


def most_together(sources: Sequence[Source]) -> int:
    """How many of these sources, which have the same rows, are worth drawing in one call."""
    replicator, values = sources[0].replicator, sources[0].values
    joined = _joined(replicator, _varied(sources), len(sources))
    work = [node for node in joined.nodes if node.varies and not isinstance(node, Alias)]
    own = [node for node in work if node in joined.changing]
    if _cost(own) > (1 - _LEAST_SHARED) * _cost(work):
        return 1
    entries = [len(node.array.entries) for node in work if isinstance(node, Take)]
    rows = max([replicator.batch(values) * replicator.rows(values), *entries])
    return max(1, min(len(sources), int(_MOST_VALUES / max(rows * len(own), 1))))


class _Joined:
    """The table in `count` scenarios. Of its `nodes`, those that depend on the params `varied` are `changing`."""

    def __init__(self, replicator: Replicator, varied: frozenset[str], count: int) -> None:
        self._sampler, self._varied, self._count = replicator.sampler, varied, count
        self._roots = [*self._sampler.table.nodes, *self._sampler.also]
        self.nodes = postorder(self._roots, dependencies)
        self._params = [node for node in self.nodes if isinstance(node, Parameter) and node.name in varied]
        users = defaultdict(list)
        for node in self.nodes:
            for each in dependencies(node):
                users[each].append(node)
        self.changing = set(postorder(self._params, users.__getitem__))

    def draw(self, sources: Sequence[Source], seeds: Seeds) -> list[Drawn]:
        replicator, names = self._table
        scenarios = [source.values for source in sources]
        own = {_name_in(at, name): values[name] for at, values in enumerate(scenarios) for name in self._varied}
        columns, sizes = Source.of(replicator, {**scenarios[0], **own}).draw(seeds)
        for stored, uses in Counter(stored for each in names for stored in set(each.values())).items():
            if uses > 1:  # which also tells fits that their work on it is worth keeping
                columns[stored].flags.writeable = False
        return [({name: columns[stored] for name, stored in each.items()}, sizes) for each in names]

    @cached_property
    def _table(self) -> tuple[Replicator, list[dict[str, str]]]:
        """Also gives, for each scenario, the names that its columns have there."""
        table, size = self._sampler.table, len(self._sampler.table.nodes)
        shared = {node: node for node in self.nodes if node not in self.changing}
        columns, also, names = dict[Column, str](), dict[Node, None](), []
        for at in range(self._count):
            own = {param: Parameter(_name_in(at, param.name), param.kind) for param in self._params}
            copied = rewritten(self._roots, shared | own)
            also |= dict.fromkeys(copied[size:])
            copy = table.with_nodes(copied[:size])
            names.append({it.name: columns.setdefault(it, _name_in(at, it.name)) for it in copy.columns})
        table = replace(table, columns=tuple(replace(column, name=name) for column, name in columns.items()))
        return Replicator(Sampler(table, [*also], self._sampler.is_compact)), names


_joined = lru_cache(maxsize=16)(_Joined)


def _name_in(scenario: int, name: str) -> str:
    return f"{name} #{scenario}"


def _varied(sources: Sequence[Source]) -> frozenset[str]:
    by_param = zip(sources[0].replicator.sampler.params, *(source.numbers for source in sources), strict=True)
    return frozenset(name for name, *numbers in by_param if len(set(numbers)) > 1)


@lru_cache(maxsize=16)
def _params_of_rows(replicator: Replicator) -> list[str]:
    table = replicator.sampler.table
    return [node.name for node in find(Parameter, replace(table, columns=()).nodes, dependencies)]


def _cost(nodes: Iterable[Node]) -> int:
    return sum(_DRAW_COST if node.is_random else 1 for node in nodes)

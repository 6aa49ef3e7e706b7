"""The samples of some seeds, drawn once for all the estimators that share them."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from lyra_dsl.api.compiled import replicator_of
from lyra_dsl.api.samples import Samples
from lyra_dsl.api.world import World
from lyra_dsl.codegen import Sampler
from lyra_dsl.codegen.scenarios import SharedDraws, Source
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.fitting.stacks import Ragged
from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.setting import Setting, View, columns_of
from lyra_dsl.ir import Column, ConstantArray, Take
from lyra_dsl.lowering.requests import spelled


class Draws:
    """A compiled world's are drawn in one call. Others are drawn as they are asked for, one by one.

    Only the columns in `names` are needed, or without any, whole frames. Columns are `shared` with other settings.
    """

    def __init__(self, setting: Setting, seeds: Array, names: frozenset[str] | None, shared: SharedDraws) -> None:
        self._setting, self._needs_frames, self._names = setting, names is None, names
        self.seeds, self.shared = seeds, shared
        self._together: dict[View, Samples | Ragged | None] = {}
        self._alone: dict[tuple[int, View], Any] = {}

    def together(self, view: View) -> Ragged | None:
        """All of them, unless they must be drawn one by one. That is so if any fails, to find out which."""
        samples = self._samples(view)
        return None if samples is None else Ragged(samples.columns, samples.sizes)

    def frame(self, at: int, view: View, is_last: bool) -> Any:
        """A copy of its own for each estimator. The last to see a sample may have the original."""
        if isinstance(samples := self._samples(view), Samples):
            return samples[at]
        frame = self._one(at, view)
        return self._alone.pop((at, view)) if is_last else frame.copy()

    def columns(self, at: int, view: View) -> Mapping[str, Array]:
        if (samples := self._samples(view)) is not None:
            start = int(np.sum(samples.sizes[:at]))
            return {name: values[start : start + samples.sizes[at]] for name, values in samples.columns.items()}
        sample = self._one(at, view)
        return columns_of(sample) if self._needs_frames else sample

    def _samples(self, view: View) -> Samples | Ragged | None:
        if view not in self._together:
            self._together[view] = None
            if self._setting.compiled and (len(self.seeds) > 1 or not self._needs_frames):
                with contextlib.suppress(WorldError):
                    self._together[view] = self._drawn(source_of(self._setting, view, self._names))
        return self._together[view]

    def _drawn(self, source: Source) -> Samples | Ragged:
        if not self._needs_frames:
            return Ragged(*self.shared.draw(source, self.seeds))
        stores, sizes = source.replicator.stores(source.values, self.seeds)
        return Samples(source.replicator.sampler.layout, stores, self.seeds.tolist(), sizes)

    def _one(self, at: int, view: View) -> Any:
        if (at, view) not in self._alone:
            setting = self._setting
            sample: Any = (setting.frame if self._needs_frames else setting.columns)(int(self.seeds[at]), view)
            self._alone[at, view] = sample if setting.compiled else sample.copy()  # such a world may keep its frame
        return self._alone[at, view]


def source_of(setting: Setting, view: View, names: frozenset[str] | None) -> Source:
    """The world must be compiled."""
    return _source(setting.world, setting.n, view, names)


@lru_cache(maxsize=64)
def _source(world: World, n: int | None, view: View, names: frozenset[str] | None) -> Source:
    compiled = world.with_params(n=n).compiled
    sampler = compiled.sampler(spelled(view.rows, None, view.include))
    return Source.of(replicator_of(_narrowed(sampler, names) if names else sampler), compiled.binding.values)


@lru_cache(maxsize=64)
def _narrowed(sampler: Sampler, names: frozenset[str]) -> Sampler:
    """It leaves the other columns out, but still makes their checks."""
    table = sampler.table
    others = [column.node for column in table.columns if column.name not in names]
    return Sampler(
        replace(table, columns=tuple(_ranked(column) for column in table.columns if column.name in names)),
        [*sampler.also, *others],
        is_compact=True,
    )


def _ranked(column: Column) -> Column:
    """With each label's place in sorted order, which is all that built-in estimators need of it."""
    if not column.labels:
        return column
    ranks = np.unique(np.array(column.labels, object), return_inverse=True)[1]
    return replace(column, node=Take(ConstantArray(ranks), column.node), labels=(), calendar=None, is_ordered=False)

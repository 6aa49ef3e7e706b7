"""An estimator that is written in a world's own language: an entry of `estimators`, or an expression of its models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from lyra_dsl.api.compiled import Compiled
from lyra_dsl.api.world import World
from lyra_dsl.codegen.scenarios import SharedDraws, Source
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.fitting import sample_fitter
from lyra_dsl.harness.estimators.estimate import Answers, Estimate, causes_in
from lyra_dsl.harness.estimators.options import Options
from lyra_dsl.ir import Node


@dataclass(frozen=True)
class Declared:
    """It draws the values that it reads itself, from the same seeds as the study's other estimators."""

    name: str
    text: str
    targets: tuple[str, ...] = ("ate",)
    options: Options = field(default_factory=Options)

    def node(self, world: World, n: int | None) -> Node:
        return _node(_sized(world, n), self.text)

    def check(self, world: World, n: int | None, seed: int) -> None:
        """Refuse one that the options, or the values in this sample, don't suit."""
        if self.options.keywords or self.options.tables:
            raise WorldError(f"{self.name} is written in the world, so it takes no `with` or `tables`")
        sample_fitter(self.node(world, n)).draw(_sized(world, n).binding.values, [seed])

    def refuse_hidden(self, world: World) -> None:
        found = world.compiled.program.estimator(self.text)
        included = {"".join(name.split()) for name in self.options.include}
        unseen = [name for name in found.hidden if included.isdisjoint(_spellings(name))]
        if unseen:
            listing = ", ".join(dict.fromkeys(_to_include(name, world) for name in unseen))
            hint = f"to allow that, run it from a study file, as `{{use: {self.text!r}, include: [{listing}]}}`"
            raise WorldError(f"{self.name} reads `{unseen[0]}`, which is hidden from estimators", found.span, hint)

    def sources(self, world: World, n: int | None) -> list[Source]:
        return sample_fitter(self.node(world, n)).sources(_sized(world, n).binding.values)

    def fit(self, world: World, n: int | None, seeds: Sequence[int], level: float, shared: SharedDraws) -> Answers:
        found = sample_fitter(self.node(world, n)).fit(_sized(world, n).binding.values, seeds, shared.draw)
        with np.errstate(all="ignore"):
            return Estimate(found.estimates, found.variances, None, causes_in(found.failures)).at(level)


def _sized(world: World, n: int | None) -> Compiled:
    return world.with_params(n=n).compiled


def _to_include(hidden: str, world: World) -> str:
    """As an item of a YAML list: a vector's name for its component, and an expression in quotes."""
    vector = hidden.partition("[")[0]
    return vector if "(" not in hidden and vector in world.compiled.model.variables else repr(hidden)


def _spellings(hidden: str) -> tuple[str, str]:
    """Its own name, and that of the vector that it is a component of."""
    name, bracket, twin = "".join(hidden.split()).partition("(")
    return name + bracket + twin, name.partition("[")[0] + bracket + twin


@lru_cache(maxsize=64)
def _node(compiled: Compiled, text: str) -> Node:
    return compiled.without_truths([compiled.program.estimator(text).node])[0]

"""Holds the means of variance-reduced runs to those of plain runs, in the referee's random worlds."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from benchmarks.trust.referee.asking import load
from benchmarks.trust.referee.generator import random_world
from lyra_dsl import World, WorldError
from lyra_dsl.ir import Mean, Node
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.question import inner_questions, means_in
from lyra_dsl.oracle.simulation.reduced import PlainRuns, ReducedRuns
from lyra_dsl.oracle.simulation.simulator import Simulator, ratio_terms, summed

_RUNS, _ROWS = 30, 3_000
_SUSPECT = 5  # standard errors


def gap(mean: Mean, constants: Constants) -> tuple[float, str]:
    """How far the two means of its numerator lie apart, in standard errors, and what the reduced runs did."""
    pairs = ratio_terms(mean)[:1]
    plain = Simulator(pairs, constants, summed, _ROWS)
    totals = plain.totals(range(_RUNS))
    reduced = ReducedRuns(pairs, constants, PlainRuns(plain, totals, 1), _RUNS)
    reduced.extend(_RUNS, None)
    error = np.sqrt((totals.var() + reduced.totals.var()) / _RUNS) + 1e-9 * (1 + abs(totals.mean()))
    # A run may be short of an event that is rare, which one row of it would bring.
    return float((reduced.totals.mean() - totals.mean()) / (error + (not totals.std()))), reduced.description


def gaps(world: World) -> Iterator[tuple[str, float, str]]:
    constants = Constants(world.compiled.binding.values, {})
    roots: dict[str, Node] = {name: it.node for name, it in world.compiled.model.truths.items() if not it.arguments}
    for name, root in roots.items():
        for mean in [] if inner_questions(root) else means_in(root):
            with suppress(WorldError):
                yield name, *gap(mean, constants)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.trust.reduced", description=__doc__)
    parser.add_argument("--worlds", type=int, default=200, help="how many of the referee's worlds to try")
    found, descriptions = list[float](), list[str]()
    for number in range(parser.parse_args().worlds):
        with suppress(WorldError):
            for name, distance, description in gaps(load(random_world(number))):
                found.append(distance)
                descriptions.append(description)
                if abs(distance) > _SUSPECT:
                    print(f"world {number}, {name}: {distance:.1f} errors apart in runs{description}", flush=True)
    uses = [f"{sum(way in it for it in descriptions)} {way}" for way in ("Rao-Blackwellised", "stratified by rank")]
    print(f"{len(found)} means, {', '.join(uses)}, {np.mean(np.abs(found) < 2):.1%} within two errors")
    return int(np.abs(found).max() > _SUSPECT)


if __name__ == "__main__":
    sys.exit(main())

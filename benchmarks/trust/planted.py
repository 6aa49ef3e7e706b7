"""Measures the default check: its false alarms on the rules as they are, and its misses once a fault is planted."""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import lyra_dsl
from benchmarks.trust.knobs import budgets
from benchmarks.trust.referee import writing
from benchmarks.trust.referee.generator import random_world
from lyra_dsl import WorldError
from lyra_dsl.model import ONE, const
from lyra_dsl.oracle import Oracle, solver
from lyra_dsl.oracle.algebra import flags, rewrite
from lyra_dsl.oracle.algebra.forms import mul
from lyra_dsl.oracle.crosscheck import Thoroughness
from lyra_dsl.oracle.estimate import Check, Estimate
from lyra_dsl.oracle.plan import Plan, derive
from lyra_dsl.oracle.rows import aggregates
from lyra_dsl.oracle.rows.typical_row import Addresser
from lyra_dsl.oracle.rules import expectation

Plant = Callable[[], AbstractContextManager[Any]]
_BUDGET, _PRECISION = 0.002, 1e-3
_SIZES = {0.1: "over 10%", 0.01: "1 to 10%", 0: "under 1%"}


def _inflated(*args: Any) -> Plan:
    plan = derive(*args)
    return plan if plan.is_replay else replace(plan, mean=mul(const(1.03), plan.mean))


PLANTS: dict[str, Plant] = {
    "rows that are looked up are independent": lambda: mock.patch.object(
        Addresser, "require_independent", lambda *_: None
    ),
    "nested sums share a label": lambda: mock.patch.object(aggregates, "_fresh_label", lambda *_: "other"),
    "a group's size doesn't weigh its rows": lambda: mock.patch.object(Addresser, "weight", lambda *_: ONE),
    "a lag is always its default": lambda: mock.patch.object(
        Addresser, "_lag", lambda self, node, address: self.at(node.args[1], address)
    ),
    "all factors are independent": lambda: mock.patch.object(
        expectation, "independent_groups", lambda factors: [[factor] for factor in factors]
    ),
    "`<=` is `<`": lambda: mock.patch.dict(rewrite._FORMS, le=flags.less),
    "every mean is 3% too large": lambda: mock.patch.object(solver, "derive", _inflated),
}


def _answers(path: Path, plant: Plant = nullcontext) -> Iterator[tuple[str, Estimate, Callable[[], Check]]]:
    """Each scalar truth as the rules give it, and a call that checks it."""
    with plant(), suppress(WorldError):
        compiled = lyra_dsl.load(path).compiled
        model, values = compiled.model, compiled.binding.values
        unchecked, checking = (
            Oracle(model, values, precision=_PRECISION, thoroughness=Thoroughness.NONE),
            Oracle(model, values),
        )
        for name in [name for name, entry in model.truths.items() if not entry.arguments]:
            with suppress(WorldError, KeyError, RecursionError):  # a planted fault may break a rule's premises
                found = unchecked.value(model.truths[name].node)
                if any(claim.has_means for claim in found.claims):
                    yield name, found, partial(checking.check, found.claims)


def measure(numbers: range) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    """The verdicts on right truths, and those on wrong ones by the plant and by the size of the fault."""
    of_right, of_wrong = Counter[str](), Counter[tuple[str, str]]()
    for number in numbers:
        with TemporaryDirectory() as folder, budgets(_BUDGET):
            for name, text in writing.files(random_world(number)).items():
                Path(folder, name).write_text(text, "utf-8")
            path, right = Path(folder, writing.MAIN), {}
            for name, found, check in _answers(path):
                right[name] = found
                of_right[check().verdict] += 1
            for what, plant in PLANTS.items():
                for name, found, check in _answers(path, plant):
                    gap = abs(found.value - right[name].value) if name in right else 0
                    if gap > 1e-7 and gap > 5 * math.hypot(found.error, right[name].error):
                        share = gap / max(abs(right[name].value), abs(found.value))
                        size = next(words for least, words in _SIZES.items() if share > least)
                        of_wrong.update(dict.fromkeys([(what, said := check().verdict), (size, said)], 1))
    return of_right, of_wrong


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trust.planted", description=__doc__)
    parser.add_argument("--worlds", type=int, default=300, help="how many of the referee's worlds to try")
    of_right, of_wrong = measure(range(parser.parse_args().worlds))
    verdicts = ("disagrees", "untested", "agrees")
    print(f"{'':44}", *[f"{verdict:>10}" for verdict in verdicts])
    print(f"{'right truths':44}", *[f"{of_right[verdict]:10,}" for verdict in verdicts])
    for what in (*PLANTS, *_SIZES.values()):
        print(f"{what:44}", *[f"{of_wrong[what, verdict]:10,}" for verdict in verdicts])


if __name__ == "__main__":
    main()

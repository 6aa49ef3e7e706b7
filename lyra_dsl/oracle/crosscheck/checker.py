"""Decides whether simulation agrees with a claim.

A quick simulation passes nearly all claims. One that it doubts gets a larger one on other seeds, and is only overruled
if that is further off than chance and any missed rare event could explain.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import partial

import numpy as np
from scipy import special

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Argument, InnerSimulation, Mean, Node, Values
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.ir.walk import dependencies, find
from lyra_dsl.models import LargeSampleValue
from lyra_dsl.oracle.cache import Cache
from lyra_dsl.oracle.crosscheck.direct import simulate
from lyra_dsl.oracle.crosscheck.fitted_samples import fitted_samples
from lyra_dsl.oracle.crosscheck.residuals import Derive, residuals, simulated_rows
from lyra_dsl.oracle.crosscheck.together import kind_of, simulate_together, with_numbers
from lyra_dsl.oracle.crosscheck.trial import CheckStage, OutOfReachError, TooLargeError, TooRareError, Trial
from lyra_dsl.oracle.estimate import FROM_PARAMS, IS_SIMULATION, NOT_ASKED, Check, Claim, Curve, worst
from lyra_dsl.oracle.numeric.constants import Constants, take
from lyra_dsl.oracle.question import means_in
from lyra_dsl.oracle.rows.conditioning import is_discrete
from lyra_dsl.oracle.tables.head import over_first_rows
from lyra_dsl.runtime.kernels import Array

_QUICK = CheckStage(0, work=2e7, fewest_runs=20, most_runs=60, points=128, oversamples=False)
_LARGER = CheckStage(1, work=2e8, fewest_runs=32, most_runs=1_000, points=512, oversamples=True)
_LARGEST = CheckStage(2, work=6e8, fewest_runs=32, most_runs=3_000, points=1_024, oversamples=True)
# The chance that a right claim lies further off.
_DOUBTFUL, _REFUTING = 2e-3, 1e-6
_SMALL_N = 1_000
_MOST_ROWS = 3
_FEWEST_TOGETHER = 3


class Thoroughness(Enum):
    NONE = ()
    QUICK = (_QUICK, _LARGER)
    THOROUGH = (_LARGER, _LARGEST)


class CrossChecker:
    """Tests claims at one set of params. `derive` gives the rules' answer at other points, or at a smaller n."""

    def __init__(self, values: Values, cache: Cache, derive: Derive, thoroughness: Thoroughness) -> None:
        self._values, self._cache, self._derive, self._thoroughness = values, cache, derive, thoroughness

    def check(self, claims: Sequence[Claim]) -> Check:
        """The worst of the claims' verdicts, with the figures of the last one that has it."""
        if self._thoroughness is Thoroughness.NONE:
            return NOT_ASKED
        checks = [self._scheduled(claim) for claim in claims if claim.has_means]
        return worst(checks or [FROM_PARAMS])

    def passed_together(self, truths: Sequence[Sequence[Claim]]) -> list[Check | None]:
        """For the claims of each truth, the verdict of shared runs if they agree with all. Any other needs `check`."""
        groups: dict[Hashable, list[tuple[Node, Claim]]] = {}
        for claim in [claim for claims in truths for claim in claims if claim.has_means]:
            if not self._is_plain_simulation(claim) and (root := with_numbers(claim)):
                groups.setdefault((kind_of(root), claim.is_replayed), []).append((root, claim))
        passed: dict[int, Check] = {}
        for group in [group for group in groups.values() if len(group) >= _FEWEST_TOGETHER]:
            # Whatever goes wrong here is met again by the truth that it concerns.
            with np.errstate(all="ignore"), suppress(OutOfReachError, WorldError):
                for claim, trial in self._agreeing(group):
                    passed[id(claim)] = Check("agrees", claim.subject + _figures(trial, 0))
        checks = [[passed.get(id(claim)) for claim in claims if claim.has_means] for claims in truths]
        return [own[-1] if own and all(own) else None for own in checks]

    def _agreeing(self, group: Sequence[tuple[Node, Claim]]) -> Iterator[tuple[Claim, Trial]]:
        """Claims that are alike are often doubted together, so they share the second stage too."""
        for stage in self._thoroughness.value:
            roots, claims = zip(*group, strict=True)
            trials, group = simulate_together(roots, claims, Constants(self._values, {}), stage), []
            for root, claim, trial in zip(roots, claims, trials, strict=True):
                if trial and _is_within(trial, _DOUBTFUL):
                    yield claim, trial
                elif trial:
                    group.append((root, claim))
            if not group:
                return

    def _is_plain_simulation(self, claim: Claim) -> bool:
        """A world with an inner simulation is never resized or copied, so its replay is that already."""
        is_plain = claim.is_replayed and bool(find(InnerSimulation, [claim.root], dependencies))
        return is_plain and self._thoroughness is Thoroughness.QUICK

    def typical_point(self, mean: Mean, constants: Constants) -> list[float] | None:
        """Values that the given variables of a mean have together in some simulated row."""
        try:
            return list(simulated_rows(mean, constants, _QUICK._replace(points=8))[1][2:, 0])
        except (OutOfReachError, WorldError):
            return None

    def _scheduled(self, claim: Claim) -> Check:
        """A derivation that holds is tested again at its 2nd, 4th, 8th use and so on, so that a sweep stays fast."""
        # All the coefficients of a model have one derivation.
        subject = claim.root.op if isinstance(claim.root, LargeSampleValue) else claim.root
        earlier: list[Check] = self._cache.list_for(CrossChecker, subject, claim.derivation)
        is_due = (len(earlier) + 1).bit_count() == 1 or earlier[-1].verdict == "disagrees"
        if is_due or self._thoroughness is Thoroughness.THOROUGH:
            found = self._tested(claim)
        elif earlier[-1].verdict == "agrees":
            found = Check("agrees", "the same derivation agreed with simulation at other values")
        else:
            found = earlier[-1]
        earlier.append(found)
        return found

    def _tested(self, claim: Claim) -> Check:
        symbols: dict[Node, Node] = {node: Argument(f"#inner {place}") for place, node in enumerate(claim.inner)}
        (root,) = rewritten([claim.root], symbols)
        arguments = {**claim.arguments, **{symbols[node]: values for node, values in claim.inner.items()}}
        if self._is_plain_simulation(claim):
            return IS_SIMULATION
        # The first, last and middle rows stand for the rest.
        rows = np.unique(np.linspace(0, Constants(self._values, arguments).rows - 1, _MOST_ROWS).astype(int))
        constants = Constants(self._values, take(arguments, rows))
        with np.errstate(all="ignore"):
            found = worst(list(self._checks(root, constants, claim.curve.take(rows), claim.is_replayed)))
        return found if found.verdict == "untested" else replace(found, detail=claim.subject + found.detail)

    def _checks(self, root: Node, constants: Constants, curve: Curve | None, is_replayed: bool) -> Iterator[Check]:
        """Of the whole root if it can be simulated, and otherwise of each of its means."""
        means = means_in(root)
        try:
            if isinstance(root, LargeSampleValue) and curve:
                row = constants.rows // 2
                yield self._verdict(partial(fitted_samples, root, constants.row(row), curve.take([row])))
                return
            if all(is_discrete(variable) for mean in means for variable, _ in mean.given_pairs):
                try:
                    derived = curve or self._derive(root, constants)
                    yield self._verdict(partial(simulate, root, constants, derived, literal=is_replayed))
                    return
                except TooRareError:
                    if not any(mean.given for mean in means):
                        raise
            if means != [root]:
                yield from (check for mean in means for check in self._checks(mean, constants, None, is_replayed))
            else:
                middle = constants.row(constants.rows // 2)
                yield self._verdict(partial(residuals, means[0], middle, derive=self._derive))
        except TooLargeError as error:
            yield from self._at_small_n(root, constants, is_replayed, str(error))
        except OutOfReachError as error:
            yield Check("untested", str(error))
        except WorldError as error:
            yield Check("untested", f"not simulated: {error.diagnostics[0].message}")

    def _at_small_n(self, root: Node, constants: Constants, is_replayed: bool, why: str) -> Iterator[Check]:
        """The rules treat a smaller world alike."""
        if not is_replayed and (head := over_first_rows(root, _SMALL_N)) is not root:
            for check in self._checks(head, constants, None, False):
                yield replace(check, detail=f"in a table's first {_SMALL_N:,} rows, {check.detail}")
            return
        if is_replayed or not constants.values.get("n", 0) > _SMALL_N:
            yield IS_SIMULATION if is_replayed else Check("untested", why)
            return
        smaller = Constants({**constants.values, "n": _SMALL_N}, constants.arguments)
        for check in self._checks(root, smaller, None, False):
            yield replace(check, detail=f"at n = {_SMALL_N:,}, {check.detail}")

    def _verdict(self, run: Callable[[CheckStage], Trial]) -> Check:
        first, second = self._thoroughness.value
        try:
            trial = run(first)
            if _is_within(trial, _DOUBTFUL):
                return Check("agrees", _figures(trial, 0))
        except TooRareError:
            if first is _QUICK:
                raise
        trial = run(second)
        if not np.isfinite(trial.simulated + trial.error).all():
            return Check("untested", "plain simulation gives no finite value")
        if not ((excess := _excess(trial, _REFUTING)) > 0).any():
            return Check("agrees", _figures(trial, 0))
        if not (is_refuted := excess > trial.rare_event_bound()).any():
            return Check("untested", "it may rest on events too rare for plain simulation")
        place = int(is_refuted.argmax())
        return Check("disagrees", f"derived {trial.derived[place]:.6g}, but {_figures(trial, place)}")


def _is_within(trial: Trial, chance: float) -> bool:
    return not (_excess(trial, chance) > 0).any() and bool(np.isfinite(trial.simulated + trial.error).all())


def _excess(trial: Trial, chance: float) -> Array:
    errors = -special.stdtrit(max(trial.runs - 1, 1), chance / 2 / len(trial.simulated))
    return np.abs(trial.simulated - trial.derived) - errors * trial.error - trial.slack


def _figures(trial: Trial, place: int) -> str:
    value, error = trial.simulated[place], trial.error[place]
    if error <= trial.slack[place] and error < 1e-9 * max(abs(value), 1):
        return f"{trial.wording} {0 if abs(value) <= trial.slack[place] else value:.10g}"
    digits = int(np.clip(2 + np.floor(np.log10(max(abs(value), error))) - np.floor(np.log10(error)), 2, 15))
    return f"{trial.wording} {value:.{digits}g} ± {error:.2g}"

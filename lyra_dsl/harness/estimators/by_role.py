"""Runs a built-in estimator on a batch of samples: their complete rows, as a matrix for each role."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from lyra_dsl.analysis.evaluate import evaluate
from lyra_dsl.fitting import StackedEquations, solve
from lyra_dsl.fitting.reuse import reused
from lyra_dsl.fitting.runs import Runs
from lyra_dsl.fitting.stacks import BATCH_ROWS, Ragged, Stack, alike, batch_size, group_codes, in_parts
from lyra_dsl.harness.estimators.estimate import Answers, Array, Estimate, causes_in, corrected, where
from lyra_dsl.harness.estimators.formulas import Observed
from lyra_dsl.harness.estimators.means import small_arms
from lyra_dsl.harness.estimators.record import GROUPING_ROLES, MANY_ARMS, BuiltIn, Design, is_numeric
from lyra_dsl.ir import ROW, Argument, Kind, Node, RowSet, Var

Place = tuple[str, int]  # a role, and which of its columns
_CLOSED_FORM_ROWS = 4 * BATCH_ROWS  # it makes few arrays, so more rows stay in cache
_TINY = 1e-9  # of the outcome. Only a smaller answer is worth a pass to see whether the outcome is constant


class RoleFitter:
    """`names` are the columns that `fit` needs."""

    def __init__(self, estimator: BuiltIn, design: Design, level: float) -> None:
        self._estimator, self._design, self._level = estimator, design, level
        self._function = estimator.function
        by_role = estimator.columns(design.roles).items()
        self._places = {(role, j): name for role, names in by_role for j, name in enumerate(names)}
        self._is_boolean = self._places.get(("outcome", 0)) in design.booleans
        self._binary = [*estimator.binary, *["outcome"] * (self._is_boolean and not estimator.is_linear)]
        self.names = list(dict.fromkeys(self._places.values()))

    def fit(self, samples: Ragged) -> Answers:
        """A row that lacks a value in any column used is left out."""
        if gaps := [gap for name in self.names if (gap := reused(_gaps, samples.columns[name])) is not None]:
            samples = Ragged({name: samples.columns[name] for name in self.names}, samples.sizes)
            samples = samples.where(~np.logical_or.reduce(gaps))
        samples, categories = self._as_numbers(samples)
        with np.errstate(all="ignore"):  # a NaN is counted as a failure, so a warning would add nothing
            answers, faults = self._in_closed_form(samples), self._faults(samples)
            is_left = np.isnan(answers.numbers[0])
            is_left[list(faults)] = False
            for chosen, stack, counts in self._stacks(samples, categories, np.flatnonzero(is_left)):
                found = self._estimate(_by_role(stack, counts), stack, samples.sizes[chosen])
                answers.place(chosen, found.at(self._level))
            _drop_rounding_error(answers, samples)
        answers.fail(faults)
        return answers

    def _in_closed_form(self, samples: Ragged) -> Answers:
        """NaN for the samples that are left to fit."""
        answers = Answers.blank(len(samples.sizes))
        if closed_form := self._estimator.closed_form:
            for chosen, (columns, sizes) in samples.parts(_CLOSED_FORM_ROWS):
                by_role = {
                    role: values if role == "cluster" or values.dtype == bool else values.astype(float, copy=False)
                    for (role, _), values in columns.items()
                }
                if found := closed_form(**by_role, samples=Runs.of_sizes(sizes)):
                    answers.numbers[:, chosen] = found.at(self._level).numbers
        return answers

    def _stacks(
        self, samples: Ragged, categories: Mapping[Place, Array], wanted: Array
    ) -> Iterator[tuple[Array, Stack, dict[Place, int]]]:
        """With the places of their samples, and the numbers of categories that those have in common."""
        keys = [samples.lengths(self._design.shape[0]), *categories.values()] if len(wanted) else [wanted]
        for same, (length, *counts) in alike([key[wanted] for key in keys]):
            # Dummies may make a batch too wide to hold.
            for chosen in in_parts(wanted[same], batch_size(abs(length), len(self.names) + sum(counts))):
                yield chosen, samples.stack(chosen, length), dict(zip(categories, counts, strict=True))

    def _as_numbers(self, samples: Ragged) -> tuple[Ragged, dict[Place, Array]]:
        """Periods, units and categories become 0, 1, 2... in each sample. Also counts a covariate's categories."""
        columns, categories = dict[Place, Array](), dict[Place, Array]()
        for place, name in self._places.items():
            column = samples.columns[name]
            if place[0] == "time" and name in self._design.labels:
                column = _positions(column, self._design.labels[name])
            is_category = place[0] == "covariates" and (name in self._design.categorical or not is_numeric(column))
            if place[0] == "cluster" and is_numeric(column):
                columns[place] = column
            elif is_category or place[0] in GROUPING_ROLES:
                columns[place], count = _codes(column, samples)
                categories |= {place: count} if is_category else {}
            else:
                columns[place] = column if column.dtype.kind in "biuf" else column.astype(float)
        return Ragged(columns, samples.sizes), categories

    def _faults(self, samples: Ragged) -> dict[int, str]:
        """A rare third value may be absent from the sample that was checked."""
        columns, rows = {role: values for (role, _), values in samples.columns.items()}, samples.sizes
        runs, treatment = Runs.of_sizes(rows), columns["treatment"]
        faults = small_arms(runs.totals(treatment), rows) if "treatment" in self._binary else {}
        faults |= where(rows == 0, "it has no complete row")
        for role in self._binary:
            if not _is_surely_binary(columns[role]):
                is_other = runs.reduce(np.logical_or, (columns[role] != 0) & (columns[role] != 1))
                faults |= where(is_other, f"the {role} holds a value that is neither 0 nor 1")
        if self._places["treatment", 0] in self._design.categorical and treatment.dtype != bool:
            span = runs.reduce(np.maximum, treatment) - runs.reduce(np.minimum, treatment)
            faults |= where(span > 1, f"the treatment cannot be used: {MANY_ARMS}")
        if "entry" in columns:
            is_backwards = runs.reduce(np.logical_or, columns["outcome"] <= columns["entry"])
            faults |= where(is_backwards, "a row's time is not after its entry")
        return faults

    def _estimate(self, arrays: dict[str, Any], stack: Stack, rows: Array) -> Estimate:
        estimator = self._estimator
        if self._function:
            return self._function(**arrays, present=stack.present, **self._design.numbers)
        assert estimator.equations
        widths = tuple((role, len(each) if isinstance(each, list) else None) for role, each in arrays.items())
        equations, leaves = _equations(estimator.equations, estimator.own_name, widths, self._is_boolean)
        columns = [column for each in arrays.values() for column in (each if isinstance(each, list) else [each])]
        known = dict(zip(leaves, columns, strict=True))
        found = solve(equations, {ROW.levels: stack._replace(columns=_Inputs(known))}, {})
        plain = Estimate(found.estimates, found.variances, None, causes_in(found.failures))
        coefficients = np.maximum(found.ranks, 2) if estimator.is_linear else None  # without a model, the arms' means
        return corrected(plain, rows, coefficients, found.units if "cluster" in arrays else None)


class _Inputs(dict[Node, Array]):
    """The leaves' values, and those of any expression of them."""

    def __missing__(self, node: Node) -> Array:
        return self.setdefault(node, evaluate([node], {}, self)[0])


@lru_cache(maxsize=64)
def _equations(
    build: Callable[..., Node], name: str, widths: Sequence[tuple[str, int | None]], is_boolean: bool
) -> tuple[StackedEquations, list[Node]]:
    """On a leaf for each column, which it also gives. A role with a width takes a list of columns."""

    def leaf(role: str, place: int) -> Node:
        kind = Kind.BOOLEAN if is_boolean and role == "outcome" else Kind.REAL
        return Var(Argument(f"#{role} {place}", kind), role, [ROW])

    leaves = {role: [leaf(role, j) for j in range(1 if width is None else width)] for role, width in widths}
    given = {role: leaves[role][0] if width is None else leaves[role] for role, width in widths if role != "cluster"}
    estimator, cluster = build(Observed(name, RowSet([ROW])), **given), next(iter(leaves.get("cluster", ())), None)
    equations = StackedEquations(
        estimator, cluster=cluster, optional=[*leaves.get("covariates", ()), *leaves.get("pre", ())]
    )
    return equations, [each for own in leaves.values() for each in own]


def _by_role(stack: Stack, categories: Mapping[Place, int]) -> dict[str, Any]:
    """The covariates are a list, with a dummy for each category but the first.

    Measurements become floats only here, a stack at a time, while they are in the cache.
    """
    arrays: dict[str, Any] = {}
    for place, values in stack.columns.items():
        if place[0] in GROUPING_ROLES:
            arrays[place[0]] = values
        elif place[0] != "covariates":
            arrays[place[0]] = reused(np.asarray, values, float)
        elif place in categories:
            dummies = [reused(_dummy, values, code) for code in range(1, categories[place])]
            arrays.setdefault("covariates", []).extend(dummies)
        else:
            arrays.setdefault("covariates", []).append(reused(np.asarray, values, float))
    return arrays


def _dummy(codes: Array, code: int) -> Array:
    return np.asarray(codes == code, float)


def _drop_rounding_error(answers: Answers, samples: Ragged) -> None:
    """A constant outcome shows no effect. Rounding would give one, which its standard error calls significant."""
    outcome = samples.columns.get(("outcome", 0))
    if outcome is None or not len(outcome):
        return
    first = outcome.take(samples.sizes.cumsum() - samples.sizes, mode="clip")
    is_tiny = np.abs(answers.numbers).max(axis=0) < _TINY * (1 + np.abs(first, dtype=float))
    if is_tiny.any():
        runs = Runs.of_sizes(samples.sizes)
        answers.numbers[:, is_tiny & (runs.reduce(np.maximum, outcome) == runs.reduce(np.minimum, outcome))] = 0


def _is_surely_binary(column: Array) -> bool:
    return column.dtype.kind == "b" or (column.dtype.kind in "iu" and np.bitwise_or.reduce(column) in (0, 1))


def _gaps(column: Array) -> Array | None:
    """Where the column is missing, if it is anywhere."""
    if column.dtype.kind == "f" and np.isnan(column.min(initial=0)):
        gaps = np.isnan(column)
    elif column.dtype.kind == "O":
        gaps = (column != column) | np.equal(column, np.array(None))
    else:
        return None
    return gaps if gaps.any() else None


def _positions(column: Array, labels: Sequence[str]) -> Array:
    """Each row's place among the labels. The column holds either labels or their ranks in sorted order."""
    if is_numeric(column):
        return np.unique(np.array(labels, object), return_index=True)[1].take(column.astype(np.intp))
    places = {label: place for place, label in enumerate(labels)}
    return np.fromiter(map(places.__getitem__, column.tolist()), np.int64, len(column))


def _codes(column: Array, samples: Ragged) -> tuple[Array, Array]:
    """Each sample's values as 0, 1, 2... in sorted order with none skipped, and how many it has."""
    if column.dtype.kind == "O":  # hashing labels is ten times as fast as sorting them all
        labels = column.tolist()
        places = {label: place for place, label in enumerate(sorted(set(labels)))}
        column = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
    count, size = len(samples.sizes), samples.sizes[0]
    if count > 1 and (samples.sizes == size).all() and (column.reshape(count, size) == column[:size]).all():
        codes, counts = _codes(column[:size], Ragged({}, samples.sizes[:1]))  # as for the ids of a level of fixed size
        return np.tile(codes, count), np.tile(counts, count)
    owners = samples.owners
    codes, bound = group_codes(owners, [column])
    owner_of = np.full(bound, -1)
    owner_of[codes] = owners
    counts = np.bincount(owner_of[owner_of >= 0], minlength=len(samples.sizes))
    return (np.cumsum(owner_of >= 0) - 1)[codes] - (counts.cumsum() - counts)[owners], counts

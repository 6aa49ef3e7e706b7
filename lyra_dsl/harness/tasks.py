"""What one estimator sees in one setting, and what it aims at. Both are checked before any work."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.harness.criteria import Criteria
from lyra_dsl.harness.estimators import BuiltIn, Declared, Estimator
from lyra_dsl.harness.estimators.record import Columns, Design
from lyra_dsl.harness.setting import OBSERVED, Setting, View
from lyra_dsl.harness.targets import (
    Targets,
    check_arguments_used,
    chosen_targets,
    default_targets,
    functions_at,
)


class Task(NamedTuple):
    """`views` has an entry for each frame that the estimator gets."""

    views: tuple[View, ...]
    design: Design
    targets: Targets


def tasks_of(setting: Setting, estimators: Sequence[Estimator], criteria: Criteria, seed: int) -> tuple[Task, ...]:
    """`seed` is that of the first sample."""
    sample = setting.first_sample(seed)
    design = setting.design(sample)
    views = [_views(setting, estimator, seed) for estimator in estimators]
    designs = []
    for estimator, (view, *_) in zip(estimators, views, strict=True):
        designs.append(_checked_design(setting, estimator, design, view, sample, seed))
    aims = functools.cache(functools.partial(targets_of, setting, criteria))
    targets = [aims(estimator.options.targets, estimator.targets) for estimator in estimators]
    check_arguments_used(setting, criteria.at, (target for own in targets for target in own.chosen))
    return tuple(map(Task, views, designs, targets))


def _checked_design(
    setting: Setting, estimator: Estimator, design: Design, view: View, sample: Columns, seed: int
) -> Design:
    """`design` and `sample` are those of the observed view."""
    if isinstance(estimator, Declared):
        estimator.check(setting.world, setting.n, seed)
    if not isinstance(estimator, BuiltIn):
        return design._replace(numbers={})
    if view != OBSERVED:
        sample = setting.columns(seed, view)
        design = setting.design(sample, view)
    design = estimator.design_from(design)
    estimator.check(setting.name, design, sample)
    return design


def targets_of(setting: Setting, criteria: Criteria, own: tuple[str, ...], usual: tuple[str, ...]) -> Targets:
    """An estimator's `own` targets, or else the study's, or else its `usual` one."""
    questions = own or criteria.targets or (functions_at(setting, criteria.at) if criteria.at else ())
    return chosen_targets(setting, questions, criteria.at) if questions else default_targets(setting, usual)


def _views(setting: Setting, estimator: Estimator, seed: int) -> tuple[View, ...]:
    """A hidden column goes into each of the estimator's tables whose rows can hold it."""
    options = estimator.options
    if isinstance(estimator, Declared) or not (options.include or options.tables):
        return (OBSERVED,)
    if not setting.compiled:
        raise WorldError(f"{setting.name} is not a compiled world, so {estimator.name} can have no include or tables")
    if isinstance(estimator, BuiltIn) and len(options.tables) > 1:
        raise WorldError(f"{estimator.name} is built in, and takes one table")
    included: dict[str | None, list[str]] = {table: [] for table in options.tables or [None]}
    for table in included:
        setting.columns(seed, View(table))
    for column in options.include:
        refusals = []
        for table, columns in included.items():
            try:
                if column not in setting.columns(seed, View(table)):
                    setting.columns(seed, View(table, (column,)))
                    columns.append(column)
            except WorldError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(included):
            raise refusals[0]
    return tuple(View(table, tuple(columns)) for table, columns in included.items())

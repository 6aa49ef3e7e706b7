"""Fitting one estimator to the samples of a batch: all at once where it can take them, or else one at a time."""

import os
import time
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from lyra_dsl.fitting.stacks import Ragged
from lyra_dsl.harness.answers import UNNAMED, AnswerReader, Key, Numbers
from lyra_dsl.harness.criteria import Criteria
from lyra_dsl.harness.draws import Draws
from lyra_dsl.harness.estimators import BuiltIn, Declared
from lyra_dsl.harness.estimators.by_role import RoleFitter
from lyra_dsl.harness.estimators.estimate import FIELDS, Answers, Array
from lyra_dsl.harness.fitted_models import ModelScorer
from lyra_dsl.harness.isolation import call_as
from lyra_dsl.harness.messages import describe
from lyra_dsl.harness.seeds import SEEDS, seed_globals
from lyra_dsl.harness.setting import Setting
from lyra_dsl.harness.targets import Target
from lyra_dsl.harness.tasks import Task

NO_SAMPLE = "the world gave no sample: "
KEYS = [(UNNAMED, name) for name in FIELDS]


def takes_batches(estimator: object) -> bool:
    return isinstance(estimator, BuiltIn | Declared)


class BatchFitter:
    """For a built-in estimator or a world's own. `seconds` is each sample's share of the time of the last fit."""

    def __init__(self, setting: Setting, estimator: Any, task: Task, criteria: Criteria) -> None:
        self._setting, self._estimator, self._task, self._level = setting, estimator, task, criteria.level
        self.seconds = 0.0

    def fit(self, draws: Draws, chosen: Array, before_drawing: Callable[[int], None]) -> Answers:
        """The answers for some of the draws. The callback is told of each sample that is drawn alone."""
        if isinstance(self._estimator, Declared):
            world, n, seeds = self._setting.world, self._setting.n, draws.seeds[chosen].tolist()
            return self._timed(partial(self._estimator.fit, world, n, seeds, self._level, draws.shared))
        view, names, answers = self._task.views[0], self._by_role.names, Answers.blank(len(chosen))
        if len(chosen) == len(draws.seeds) and (together := draws.together(view)):
            return self._timed(partial(self._by_role.fit, together))
        drawn = {}
        for place, at in enumerate(chosen.tolist()):
            before_drawing(at)
            try:
                sample = draws.columns(at, view)
                drawn[place] = {name: sample[name] for name in names}
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                answers.failures[place] = NO_SAMPLE + describe(error, self._setting.withholds)
        if drawn:
            samples = Ragged.of(list(drawn.values()), names)
            answers.place(np.array(list(drawn)), self._timed(partial(self._by_role.fit, samples)))
        return answers

    @cached_property
    def _by_role(self) -> RoleFitter:
        return RoleFitter(self._estimator, self._task.design, self._level)

    def _timed(self, fit: Callable[[], Answers]) -> Answers:
        started = time.perf_counter()
        answers = fit()
        self.seconds = (time.perf_counter() - started) / answers.numbers.shape[1]
        return answers


class SingleFitter:
    """Fits one estimator to one sample, and reads its answer. `seconds` is how long the last fit took."""

    def __init__(self, estimator: Any, task: Task, criteria: Criteria, home: str) -> None:
        self._name, self._task, self._home = estimator.name, task, home
        self._fit = estimator.fitter(task.design, criteria.level)
        self._reader = AnswerReader(task.targets, criteria.level)
        self.seconds = 0.0

    def sample(self, draws: Draws, at: int, is_last: bool) -> Any:
        return [draws.frame(at, view, is_last) for view in self._task.views]

    def fit(self, sample: Any, seed: int, scorer: ModelScorer) -> tuple[dict[Key, float], str | None]:
        def score(model: Any, targets: list[Target]) -> dict[str, Numbers]:
            return scorer.score(self._task.views[0], self._task.design, model, targets)

        seed_globals(SEEDS - 1 - seed)  # not the stream that the world may have used
        try:
            with warnings.catch_warnings(), np.errstate():  # what one fit silences or makes an error, it does alone
                return self._reader.read(call_as(f"{self._name} on seed {seed}", self._timed, sample), score)
        finally:
            os.chdir(self._home)

    def _timed(self, data: Any) -> Any:
        started = time.perf_counter()
        answer = self._fit(data)
        self.seconds = time.perf_counter() - started
        return answer

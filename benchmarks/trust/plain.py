"""Truths by plain simulation: `world.columns` and NumPy, with no part of the oracle."""

from dataclasses import dataclass

import numpy as np

from benchmarks.trust.sketch import Question
from lyra_dsl import World

_FEWEST_ROWS = 200


@dataclass(frozen=True)
class Rows:
    """The rows that meet a question's condition, each with the number of its independent sample."""

    values: np.ndarray
    given: np.ndarray
    sample: np.ndarray
    samples: int

    def mean(self, values: np.ndarray) -> tuple[float, float]:
        """A ratio of sums, and its standard error."""
        mean = values.mean()
        residuals = np.bincount(self.sample, values - mean, self.samples)
        return mean, residuals.std(ddof=1) * np.sqrt(self.samples) / len(values)


def simulate(world: World, question: Question, effort: int = 1) -> Rows | None:
    """None where too few rows meet the condition."""
    texts = [question.value.text, question.condition.text if question.condition else "1", question.given or "0"]
    include = [f"{text} + {place}*0" for place, text in enumerate(texts)]
    samples = effort * (80 if question.rows else 25)
    drawn = [world.columns(seed=effort * 10**6 + seed, include=include, rows=question.rows) for seed in range(samples)]
    values, kept, given = (np.concatenate([columns[name] for columns in drawn]).astype(float) for name in include)
    sample = np.repeat(np.arange(samples), [len(columns[include[0]]) for columns in drawn])
    chosen = kept != 0
    return Rows(values[chosen], given[chosen], sample[chosen], samples) if chosen.sum() >= _FEWEST_ROWS else None


def distance(rows: Rows, question: Question, value: float, error: float) -> float:
    """How many standard errors lie between the rows and a claimed truth."""
    if question.kind == "Quantile":
        slack = 4 * error + 1e-9 * (1 + abs(value))
        (under, spread), (up_to, other) = (rows.mean(1.0 * (rows.values <= value + s)) for s in (-slack, slack))
        return max(under - question.share, question.share - up_to, 0) / max(spread, other, 1 / len(rows.values))
    mean, spread = rows.mean((rows.values - rows.values.mean()) ** 2 if question.kind == "Var" else rows.values)
    # What no row has shown may still have a probability of about one in their number.
    return abs(mean - value) / (np.hypot(spread, error) + (1 + abs(value)) / len(rows.values))

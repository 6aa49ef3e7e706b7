"""How often the verdict rule gives each answer, for an estimator whose true bias and coverage are known."""

from collections import Counter

import numpy as np
from scipy.stats import foldnorm

from lyra_dsl.harness.measures import Truth, measure

TRUTH_ERROR = 0.03  # the most that the harness allows


def verdict_rates(bias: float, coverage: float, studies: int, replications: int = 1000) -> Counter[str]:
    """Each verdict's share of many studies of a normal estimator with standard deviation 1."""
    rng = np.random.default_rng(0)
    reach = foldnorm.ppf(coverage, bias)
    verdicts: Counter[str] = Counter()
    for _ in range(studies):
        point = rng.normal(bias, 1, replications)
        estimates = np.column_stack([point, point - reach, point + reach, np.ones(replications)])
        truth = Truth(rng.normal(0, TRUTH_ERROR), TRUTH_ERROR, "monte_carlo")
        verdicts[measure(estimates, 0, truth)["verdict"]] += 1 / studies
    return verdicts

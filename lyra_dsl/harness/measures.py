"""An estimator's performance in one world, each measure with its Monte Carlo error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyra_dsl.harness.estimators.record import Array
from lyra_dsl.harness.verdict import Evidence, explain, judge, replications_to_settle

_ZERO = 1e-12


@dataclass(frozen=True)
class Truth:
    value: float
    error: float
    method: str

    def equals(self, null: float) -> bool:
        """Whether the truth is `null`, as far as its error can tell."""
        return abs(self.value - null) <= 3 * self.error + _ZERO


def measure(estimates: Array, failures: int, truth: Truth, null: float = 0.0) -> dict[str, Any]:
    """The measures and the verdict, from the successful replications' rows of point, low, high and se."""
    point, low, high, se = estimates.T
    total = len(point) + failures
    with np.errstate(all="ignore"):  # an infinite interval has no finite width, and that is the answer
        mean, _ = _mean(point)
        sd, sd_se = _root(*_variance(point))
        rmse, rmse_se = _root(*_mean((point - truth.value) ** 2))
        reported, reported_se = _root(*_mean(se**2))
        width, width_se = _mean(high - low)
    coverage, coverage_se = _share((low <= truth.value) & (truth.value <= high))
    rejection, rejection_se = _share((null < low) | (high < null))
    evidence = Evidence(total, failures / total, mean - truth.value, sd, truth.error, coverage)
    verdict = judge(evidence)
    rate, other = ("type_i_error", "power") if truth.equals(null) else ("power", "type_i_error")
    rates = {rate: rejection, f"{rate}_se": rejection_se, other: math.nan, f"{other}_se": math.nan}
    return {
        "truth": truth.value,
        "truth_error": truth.error,
        "truth_method": truth.method,
        "mean": mean,
        "bias": evidence.bias,
        "bias_se": evidence.bias_se,
        "rmse": rmse,
        "rmse_se": math.hypot(rmse_se, truth.error * evidence.bias / rmse) if rmse else rmse_se,
        "sd": sd,
        "sd_se": sd_se,
        "reported_se": reported,
        "reported_se_se": reported_se,
        "coverage": coverage,
        "coverage_se": coverage_se,
        "coverage_low": evidence.wilson[0],
        "coverage_high": evidence.wilson[1],
        "width": width,
        "width_se": width_se,
        "rejection": rejection,
        "rejection_se": rejection_se,
        **dict(sorted(rates.items())),
        "failures": failures,
        "verdict": verdict,
        "reason": explain(evidence),
        "R_needed": replications_to_settle(evidence) if verdict == "inconclusive" else None,
    }


def spread(estimates: Array) -> float:
    """The standard deviation of the point estimates."""
    with np.errstate(all="ignore"):
        return math.sqrt(_variance(estimates[:, 0])[0])


def _mean(values: Array) -> tuple[float, float]:
    if len(values) < 2:
        return (float(values[0]) if len(values) else math.nan), math.nan
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))


def _variance(values: Array) -> tuple[float, float]:
    """As a mean of squares, so that its error assumes no normal shape."""
    if len(values) < 2:
        return math.nan, math.nan
    return _mean((values - values.mean()) ** 2 * len(values) / (len(values) - 1))


def _root(value: float, error: float) -> tuple[float, float]:
    root = math.sqrt(value)
    return root, error / (2 * root) if root else 0.0


def _share(flags: Array) -> tuple[float, float]:
    if not len(flags):
        return math.nan, math.nan
    share = float(flags.mean())
    return share, math.sqrt(share * (1 - share) / len(flags))

"""The one rule that turns measures into a verdict. Evidence is needed either way."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from lyra_dsl.harness.estimators.record import Z_95

Verdict = Literal["failed", "biased", "undercovers", "conservative", "certified", "inconclusive"]

MOST_FAILURES = 0.01
MOST_BIAS = 0.2  # in standard deviations of the estimator
LEAST_COVERAGE, MOST_COVERAGE = 0.925, 0.985  # at most 1.5 times the misses that it claims (Bradley, 1978)
_TRUTH_ERROR = 0.03  # in standard deviations too
LIMITS = {"bias_in_sd": MOST_BIAS, "coverage": [LEAST_COVERAGE, MOST_COVERAGE], "failed_share": MOST_FAILURES}
TOLERANCES = (
    f"Certified means evidence of a bias within {MOST_BIAS} SD and a coverage of {LEAST_COVERAGE:.1%} to "
    f"{MOST_COVERAGE:.1%}, with at most {MOST_FAILURES:.0%} failures."
)

# Round numbers of replications to suggest, up to a hundred million.
_ROUND_SIZES: list[int] = [digits * 10**power for power in range(7) for digits in range(10, 100)]


@dataclass(frozen=True)
class Evidence:
    """What the rule looks at. `bias`, `sd` and `coverage` are over the replications that succeeded."""

    replications: int
    failed_share: float
    bias: float
    sd: float
    truth_error: float
    coverage: float

    @property
    def successes(self) -> float:
        return self.replications * (1 - self.failed_share)

    @property
    def bias_se(self) -> float:
        return math.hypot(self.sd / math.sqrt(self.successes), self.truth_error) if self.successes else math.nan

    @property
    def wilson(self) -> tuple[float, float]:
        """The 95% Wilson interval for the coverage."""
        if not self.successes:
            return math.nan, math.nan
        p, k = self.coverage, Z_95**2 / self.successes
        centre, reach = p + k / 2, math.sqrt(k * p * (1 - p) + k * k / 4)
        return (centre - reach) / (1 + k), (centre + reach) / (1 + k)


def judge(evidence: Evidence) -> Verdict:
    if evidence.failed_share > MOST_FAILURES:
        return "failed"
    miss, allowed = abs(evidence.bias), MOST_BIAS * evidence.sd
    low, high = evidence.wilson
    if miss - 3 * evidence.bias_se > allowed:
        return "biased"
    if high < LEAST_COVERAGE:
        return "undercovers"
    if low > MOST_COVERAGE:
        return "conservative"
    if low >= LEAST_COVERAGE and high <= MOST_COVERAGE and miss + 2 * evidence.bias_se <= allowed < math.inf:
        return "certified"
    return "inconclusive"


def truth_precision(sd: float, replications: int) -> float:
    """The error allowed to a Monte Carlo truth. In a long run it keeps pace with the mean estimate's own."""
    return sd * min(_TRUTH_ERROR, 1 / math.sqrt(replications))


def replications_to_settle(evidence: Evidence) -> int | None:
    """The least round R at which the same bias, spread and coverage would get a verdict, if there is one."""
    can_tighten = evidence.truth_error <= truth_precision(evidence.sd, evidence.replications)
    for size in _ROUND_SIZES:
        error = min(evidence.truth_error, truth_precision(evidence.sd, size)) if can_tighten else evidence.truth_error
        longer = replace(evidence, replications=size, truth_error=error)
        if size > evidence.replications and judge(longer) != "inconclusive":
            return size
    return None


def explain(evidence: Evidence) -> str:
    """The reason for the verdict, in a few words."""
    match judge(evidence):
        case "failed":
            return f"{evidence.failed_share:.1%} of replications failed"
        case "biased":
            return f"misses by {evidence.bias:+.3g}"
        case "undercovers" | "conservative":
            return f"covers {evidence.coverage:.1%}"
        case "certified":
            return ""
        case "inconclusive":
            size = replications_to_settle(evidence)
            return f"R = {size} would settle it" if size else "too near a limit for any R to settle"

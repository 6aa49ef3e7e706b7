"""Quantiles: by inverting the distribution function where it is exact or an integral, and otherwise from samples."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.library.kernels import Array
from lyra_dsl.model import Node, build, make
from lyra_dsl.oracle.estimate import Curve, Estimate
from lyra_dsl.oracle.numeric.constants import Constants
from lyra_dsl.oracle.numeric.replicates import TOO_RARE, standard_error
from lyra_dsl.oracle.numeric.runs import Runs, each_row
from lyra_dsl.oracle.question import Question
from lyra_dsl.oracle.rows.conditioning import discrete_condition

# A probability of exactly the share reaches it, whatever the rounding.
_TIE = 1e-14
_PROBES = 9
_GROUPS = 20
_MOST_ROWS = 20_000_000
_WORK_BUDGET = 2e9

DistributionFunction = Callable[[Array], tuple[Array, Array]]
"""P(value <= t) and its error, for each t."""


def by_inversion(
    question: Question, share: float, constants: Constants, probability: Callable[[Node, Mapping[Node, Array]], Curve]
) -> Estimate:
    """`probability` gives the mean of an event at some arguments."""
    point = build.argument(f"#{len(constants.arguments)}.point")
    event = replace(question, value=make("le", question.value, point)).node()
    curves: list[Curve] = []

    def below(points: Array) -> tuple[Array, Array]:
        arguments = {node: np.repeat(column, len(points)) for node, column in constants.arguments.items()}
        curves.append(probability(event, {**arguments, point: points}))
        return curves[-1].values, curves[-1].errors

    value, error = _invert(below, share, constants.ranges(1.0).of(question.value))
    steps = (*curves[0].steps, "inverted the distribution function")
    return Estimate(value, error, "quadrature", curves[0].notes, steps)


def _invert(below: DistributionFunction, share: float, typical: tuple[float, float]) -> tuple[float, float]:
    """The least t at which `below` reaches the share, and a bound on its error."""
    low, high = typical if np.isfinite(typical).all() else (-1.0, 1.0)
    target, reach = share * (1 - _TIE), max(high - low, 1e-3 * abs(high)) or 1.0
    while not (ends := below(np.array([low, high]))[0])[0] < target <= ends[1]:
        low, high = low - (reach if ends[0] >= target else 0), high + (reach if ends[1] < target else 0)
        reach *= 8
        if not np.isfinite(high - low):
            return np.nan, np.nan
    spread, slope = high - low, 0.0
    while high - low > max(2e-14 * max(abs(low), abs(high)), 1e-40 * spread):
        # A discrete value's quantile is often a plain number, and two probes then settle it.
        plain = _plainest(low, high)
        beside = np.clip([plain - max(1e-14 * abs(plain), 1e-41 * spread), plain], low, high)
        points = np.union1d(np.linspace(low, high, _PROBES + 2), beside)
        shares, errors = below(points)
        first = int(np.clip(np.argmax(shares >= target), 1, len(points) - 1))
        low, high = points[first - 1], points[first]
        noise, rise = errors.max() + 2 * _TIE * share, shares[first] - shares[first - 1]
        if rise < 4 * noise and slope:
            return _plainest(low, high), high - low + noise / slope
        slope = rise / (high - low)
    return _plainest(low, high), high - low + 4e-15 * abs(high)


def _plainest(low: float, high: float) -> float:
    """The number with the fewest digits between the two, since a discrete value's quantile is one of its values."""
    candidates = [0.0] + [float(f"{high:.{digits}g}") for digits in range(1, 18)]
    return next(candidate for candidate in candidates if low <= candidate <= high + 1e-15 * abs(high))


def by_sampling(question: Question, share: float, constants: Constants, precision: float | None) -> Estimate:
    """The pooled rows' quantile. Its error is that of the pooled share below it, read off the same rows."""
    condition = discrete_condition(question, "it needs simulation")
    runs = Runs([(question.value, question.rows), (condition, question.rows)], constants, each_row)
    most = int(min(_WORK_BUDGET / runs.work, _MOST_ROWS / runs.rows))
    samples: list[Array] = []
    count = _GROUPS if most >= _GROUPS else 10
    while True:
        samples += [values[kept != 0] for ((values, kept),) in runs.run(range(len(samples), count))]
        pooled = np.concatenate(samples)
        value = error = np.inf
        if min(share, 1 - share) * len(pooled) >= 30:
            value = np.quantile(pooled, share, method="inverted_cdf")
            excess = np.array([np.count_nonzero(part <= value) - share * len(part) for part in samples])
            margin = 2 * standard_error(excess[:, None, None], np.array(count / len(pooled)))[0]
            low, high = np.quantile(pooled, np.clip([share - margin, share + margin], 0, 1), method="inverted_cdf")
            error = max(high - value, value - low) / 2
        if (np.isfinite(error) and error <= (precision or 1e-3 * abs(value))) or count >= most:
            break
        count = min(4 * count, most)
    if not np.isfinite(error):
        raise WorldError(f"no number for this quantile: {TOO_RARE}", question.span)
    return Estimate(float(value), float(error), "monte_carlo", steps=(f"the quantile of {len(pooled):,} sampled rows",))

"""The ranges of differences of running counts hold every value, and prove what a bandit's counts need."""

import math

import pytest

from lyra_dsl import WorldError, loads
from lyra_dsl.analysis.ranges import Ranges

COUNTS = """
n: 2000
params: {prior: 0.5, head_start: 2}
levels:
  site: n
  round: {size: 6, ordered: true, first: 1}
latent:
  pulls per site, round: lag(pulls + treat, default=0)
  wins per site, round: lag(wins + treat*y, default=0)
  others per site, round: lag(others + (not treat and y), default=0)
  early per site, round: lag(early + treat, default=head_start)
  lucky per site, round: lag(lucky + treat, default=y)
  successes per site, round: lag(successes + y, default=0)
  alternate per site, round: lag(alternate + treat, 2, default=0)
  visits per site, round: lag(visits + Poisson(1), default=0)
  fading per site, round: lag(treat - fading, default=0)
assignment:
  treat per site, round: Bernoulli(0.6 if wins > others else 0.4)
outcomes:
  y per site, round: Bernoulli(0.5)
"""
INF = math.inf


@pytest.mark.parametrize(
    ("difference", "least", "most"),
    [
        ("pulls - wins", 0, INF),
        ("wins - pulls", -INF, 0),
        ("round - pulls - others", 1, INF),
        ("prior + pulls - wins", 0.5, INF),
        ("pulls + treat - wins - treat*y", 0, INF),
        ("successes - wins - others", 0, 0),
        ("pulls - early", -2, -2),
        ("lucky - pulls - y", -1, 1),
        ("pulls - successes", -INF, INF),
        ("pulls - wins - wins", -INF, INF),
        ("alternate - wins", -INF, INF),
        ("round - visits", -INF, INF),
        ("fading - wins", -INF, INF),
    ],
)
def test_the_range_of_a_difference_of_counts(difference, least, most):
    world = loads(f"{COUNTS}  gap per site, round: {difference}")
    node = next(column.node for column in world.compiled.sampler().table.columns if column.name == "gap")
    low, high = Ranges(world.compiled.binding.values).of(node)
    values = world.columns(seed=1)["gap"]
    assert low <= values.min() <= values.max() <= high
    assert low == pytest.approx(least, abs=0.01) if least > -INF else low < -1e50
    assert high == pytest.approx(most, abs=0.01) if most < INF else high > 1e50 or "round" in difference


def test_a_difference_that_can_fall_is_still_checked():
    world = loads(f"{COUNTS}  theta per site, round: Beta(1, 1 + pulls - successes)\ntruth: {{mean: 'E[y]'}}")
    with pytest.raises(WorldError, match="above 0"):
        world.columns(seed=1)
    with pytest.raises(WorldError, match="above 0"):
        world.ground_truth()["mean"]

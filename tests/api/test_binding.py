import math

import numpy as np
import pytest
from scipy import stats

from lyra_dsl import WorldError, loads
from lyra_dsl.api.calibration import solve
from lyra_dsl.oracle.estimate import TruthEstimate


def world(params, *outcomes, **overrides):
    def entries(lines):
        return "".join(f"  {line}\n" for line in lines)

    causes = "covariates:\n  x: Normal(0, 1)\nassignment:\n  treat: Bernoulli(0.5)\n"
    return loads(f"params:\n{entries(params)}{causes}outcomes:\n{entries(outcomes)}", **overrides)


@pytest.mark.parametrize(
    ("equation", "outcome", "solution"),
    [
        ("E[y] == 0.1", "Bernoulli(Phi(a + x))", math.sqrt(2) * stats.norm.ppf(0.1)),
        ("E[y] == 1e-7", "Bernoulli(Phi(a + x))", math.sqrt(2) * stats.norm.ppf(1e-7)),
        ("E[y] == 0.999", "Bernoulli(a)", 0.999),
        ("Var[y] == 4", "Normal(x, a)", math.sqrt(3)),
        ("E[y] == 1e9", "exp(a + x)", math.log(1e9) - 0.5),
        ("E[y] == 1e9", "Exponential(rate=a)", 1e-9),
        ("P[y > a] == 0.3", "Normal(2000, 10)", stats.norm.isf(0.3, 2000, 10)),
        ("Quantile[y, 0.5] == 30", "Exponential(rate=a)", math.log(2) / 30),
        ("E[y] == 0.5", "Bernoulli(sigmoid(a - 3 + 2*x))", 3),
    ],
)
def test_one_param_is_solved(equation, outcome, solution):
    assert world([f'a: {{solve: "{equation}"}}'], f"y: {outcome}").params["a"] == pytest.approx(solution, rel=1e-8)


JOINT = ["lift: 0.05", 'a: {solve: "E[y(treat=1) - y(treat=0)] == lift"}', 'b: {solve: "E[y] == 0.2"}']
PROBIT = "y: Bernoulli(Phi(a + b*treat + x))"


@pytest.mark.parametrize("lift", [0.05, -0.3])
def test_params_are_solved_jointly_after_overrides(lift):
    params = world(JOINT, PROBIT).with_params(lift=lift).params
    low, high = math.sqrt(2) * stats.norm.ppf([0.2 - lift / 2, 0.2 + lift / 2])
    assert [params["a"], params["b"]] == pytest.approx([low, high - low], rel=1e-8)


def test_an_override_fixes_a_solved_param():
    solved = world(['a: {solve: "E[y(treat=0)] == 1"}', 'b: {solve: "E[y(treat=1)] == 5"}'], "y: a + b*treat + x", a=3)
    assert solved.params == pytest.approx({"a": 3, "b": 2})


def test_bounds_and_a_default_choose_among_solutions():
    assert world(['a: {solve: "E[y] == 4", max: 0}'], "y: a^2 + x").params["a"] == pytest.approx(-2)
    assert world(['a: {solve: "E[y] == 4", default: -5}'], "y: a^2 + x").params["a"] == pytest.approx(-2)


def test_a_population_value_is_kept_up_to_date_while_solving():
    params = world(['a: {solve: "E[y] == 6"}', "m: E[z]"], "z: a + x", "y: z + 2*m").params
    assert params == pytest.approx({"a": 2, "m": 2})


def test_a_monte_carlo_solution_reports_its_error():
    text = """
    params:
      a: {solve: "E[y] == 0.3"}
    levels: {g: n, unit: {within: g, size: 3}}
    covariates:
      x per unit: Uniform(0, 1)
    outcomes:
      y per unit: a*percentile(x, 0.5, by=g)^2
    truth:
      slope: a
    """
    slope = loads(text).ground_truth()["slope"]
    # The median of three uniforms is Beta(2, 2), whose mean square is 0.3.
    assert slope.method == "monte_carlo"
    assert abs(slope - 1) < 4 * slope.error < 0.02


@pytest.mark.parametrize(
    ("params", "outcome", "says"),
    [
        (['a: {solve: "E[y] == 3", min: -1, max: 2}'], "a + x", r"must be 3, but it can reach only from -1 .* to 2"),
        (['a: {solve: "E[y] == 1.2"}'], "Bernoulli(sigmoid(a + x))", r"can reach only from 0 .* to 1"),
        (['a: {solve: "E[y] == 0"}'], "exp(a + x)", "no single solution"),
        (['a: {solve: "P[y > a] == 0.3"}'], "Poisson(3)", "jumps"),
        (['a: {solve: "E[x] == 1"}'], "a + x", "doesn't depend on `a`"),
        (['a: {solve: "E[y] == 1"}', 'b: {solve: "E[2*y] == 2"}'], "a + b + x", "no single solution"),
        (['a: {solve: "E[y] == 1"}', 'b: {solve: "E[2*y] == 3"}'], "a + b + x", "can't all hold"),
        (["a: {default: 2*m, max: 1}", "m: E[x^2]"], "a + x", "above its max"),
    ],
)
def test_what_cannot_be_solved_is_refused_at_its_line(params, outcome, says):
    with pytest.raises(WorldError, match=rf"^<text>:2:3: .*{says}"):
        world(params, f"y: {outcome}")


def test_a_param_that_depends_on_n_is_found_for_each_n():
    total = world(['a: {solve: "E[y] == 10"}'], "y: sum(a + x, by=all)")
    assert total.with_params(n=5).params["a"] == pytest.approx(2)
    assert total.ground_truth(n=20).eval("E[y]") == pytest.approx(10)


def test_drawn_params_follow_the_files_seed_alone():
    text = "params:\n  b[1..400]: Normal(3, 1)\n  k: 1\noutcomes:\n  y: b[1] + k\ntruth:\n  level: E[y]\n"
    drawn = loads(text)
    b = drawn.params["b"]
    assert stats.kstest(b, stats.norm(3).cdf).pvalue > 1e-3
    assert drawn.with_params(k=2).params["b"] == b != loads("seed: 1\n" + text).params["b"]
    np.testing.assert_allclose([*drawn.sample(2, 5).y, *drawn.sample(2, 6).y, drawn.ground_truth().level], b[0] + 1)


def test_a_simulated_solution_survives_one_unlucky_step():
    (param,) = loads('params: {a: {solve: "E[y] == 1"}}\noutcomes: {y: a}').compiled.model.params.values()
    luck = iter([0.01, -0.01, 0.02, -0.03])

    def sides(point, rough):
        left = TruthEstimate(point[0] + (0 if rough else next(luck)), 0.01, "monte_carlo")
        return [[left, TruthEstimate(1.0, 0.0, "exact")]]

    (found,) = solve([param], [None], sides)
    assert found.value == pytest.approx(1, abs=found.error)

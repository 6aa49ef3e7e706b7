"""A rule may take rows for independent only where it can prove them so."""

import math

import pytest
from scipy import special, stats
from support.asking import ask, world_of

from lyra_dsl import WorldError

NETWORK = "n: 10\nlevels: {i: n, j: n}"
EDGES = "edge per i, j: Bernoulli(0.3) if i != j else 0; degree: sum(edge, by=i)"


def assert_right(truth, answer):
    assert truth.error <= 0.02 * abs(answer) + 1e-12
    assert abs(truth - answer) <= 4 * truth.error + 1e-12 * abs(answer)


def test_the_winner_of_two_looked_up_rows_is_above_average():
    equations = "q per h: Normal(0, 1); a per g: Choice(h); b per g: Choice(h); y: q[a if q[a] > q[b] else b]"
    assert_right(ask(equations, "E[y]", "levels: {g: n, h: 20}", precision=2e-3), 19 / 20 / math.sqrt(math.pi))


def test_a_looked_up_row_may_be_the_one_whose_size_weighs_the_mean():
    equations = "k per g: 1 + 4*Bernoulli(0.5); other per g: Choice(g); y per i: k[other]"
    truth = ask(equations, "E[y]", "n: 2\nlevels: {g: n, i: {within: g, size: k}}", precision=2e-3)
    assert_right(truth, (13 / 3 + 3) / 2)


def test_a_sum_inside_a_sum_over_one_level_has_rows_of_its_own():
    assert_right(ask(f"{EDGES}; y: sum(edge*degree[j], by=i)", "E[y]", NETWORK, precision=0.02), 2.7**2)


def test_a_level_is_not_mistaken_for_one_whose_name_ends_alike():
    equations = "b per avg: Bernoulli(0.5); c per g: Bernoulli(0.5); y: sum(b*sum(b*c, by=avg)^2, by=all)"
    assert_right(ask(equations, "E[y]", "levels: {g: 3, avg: 2}", precision=5e-3), 3)


def test_a_row_is_not_counted_in_a_twin_that_lacks_it():
    equations = "k per g: 3; x per i: Bernoulli(0.5); total: sum(x, by=g)"
    truth = ask(equations, "E[x*total(k=1)]", "levels: {g: n, i: {within: g, size: k}}", precision=1e-3)
    assert_right(truth, 0.5 / 3 + 0.25 * 2 / 3)


def test_nested_ids_do_not_run_on_across_replayed_copies():
    head = "n: 4\nlevels: {g: n, i: {within: g, size: k}}"
    truth = ask("k per g: 1 + Poisson(2); x per i: Normal(0, 1)", "E[i]", head, precision=0.1)
    assert_right(truth, ((8 + 12**2) / 12 - 1) / 2)


def test_a_nested_id_that_is_looked_up_stays_in_its_own_copy():
    head = "n: 2\nlevels: {g: n, i: {within: g, size: k}}"
    truth = ask(
        "k per g: 1 + Bernoulli(0.5); x per i: Normal(0, 1); y per g: x[0]*sum(x, by=all)", "E[y]", head, precision=0.02
    )
    assert abs(truth - 1) < 4 * truth.error < 0.1


COPULA = "z: Normal(0, 1); s: quantile(Gamma(2, scale=5), Phi(z)); k: quantile(Poisson(3), Phi(z))"
SCORE = special.ndtri(stats.gamma.cdf(10, 2, scale=5))


@pytest.mark.parametrize(
    ("question", "answer"),
    [("E[z]", SCORE), ("Var[z]", 0), ("E[k]", stats.poisson.ppf(special.ndtr(SCORE), 3))],
)
def test_a_given_value_fixes_every_draw_of_its_noise(question, answer):
    assert ask(COPULA, "f(10)", f"truth:\n  f(s): {question}") == pytest.approx(answer, rel=1e-10, abs=1e-12)


def test_a_given_outcome_fixes_its_twin():
    truth = ask("t: 0*Bernoulli(0.5); y: Gamma(2 + t, rate=1)", "f(1.5)", "truth:\n  f(y): E[y(t=1)]")
    assert truth == pytest.approx(stats.gamma.ppf(stats.gamma.cdf(1.5, 2), 3), rel=1e-10)


@pytest.mark.parametrize(
    ("equations", "possible", "impossible"),
    [
        ("x: Normal(0, 1); w: 2*x", "1, 2", "1, 5"),
        ("x: Normal(0, 1); w: exp(x)", "1, 2.71828", "1, 2.7"),
        ("x: Normal(0, 1); w: x + Uniform(0, 1)", "1, 1.5", "1, 2.5"),
        ("z: Normal(0, 1); x: z + 1; w: 2*z", "1, 0", "1, 1"),
        ("x: Bernoulli(0.5); w: x*Bernoulli(0.5)", "1, 1", "0, 1"),
    ],
)
def test_arguments_must_be_able_to_occur_together(equations, possible, impossible):
    truths = world_of(f"{equations}; y: x + Normal(0, 1)", "truth:\n  f(x, w): E[y]").ground_truth()
    assert truths.eval(f"f({possible})") == pytest.approx(1)
    with pytest.raises(WorldError, match="can't occur together"):
        truths.eval(f"f({impossible})")


def test_a_variance_can_be_given_a_value_in_a_replay():
    share = special.ndtr(1)
    truth = ask("x: Normal(0, 1); r: rank(x, by=all)", "v(1)", "n: 6\ntruth:\n  v(x): Var[r]", precision=5e-3)
    assert_right(truth, 5 * share * (1 - share))


def test_a_free_argument_can_stand_beside_a_given_one_in_a_replay():
    head = "n: 6\ntruth:\n  f(x, a): E[r*a]"
    truth = world_of("x: Normal(0, 1); r: rank(x, by=all)", head).ground_truth(precision=0.02)["f"].curve(1, 2)
    assert abs(truth.values[0] - 2 * (1 + 5 * special.ndtr(1))) < 4 * truth.errors[0] < 0.1


def test_a_world_that_solves_for_a_truth_by_row_takes_a_new_size():
    head = 'params:\n  a: {solve: "Var[cate(x)] == 4", min: 0}\ntruth:\n  cate(x): E[y(t=1) - y(t=0)]'
    world = world_of("x: Normal(0, 1); t: Bernoulli(0.5); y: a*x*t + Normal(0, 1)", head)
    assert len(world.sample(7, seed=1)) == 7
    assert world.params["a"] == pytest.approx(2)


@pytest.mark.parametrize("setting", ["E[m]", "centre(m)", "m - m + E[m]"])
def test_a_population_value_in_a_setting_is_the_actual_worlds(setting):
    equations = f"t: Bernoulli(0.4); m: Normal(t, 1); y: t + 2*m; w: y(t=1, m={setting})"
    truths = world_of(equations, "functions:\n  centre(v): E[v]").ground_truth()
    assert [truths.eval("E[w]"), truths.eval(f"E[y(t=1, m={setting})]")] == pytest.approx([1.8, 1.8])


@pytest.mark.parametrize(
    ("question", "is_coupled"),
    [
        ("E[x^2*(y(t=1) - y(t=0))]", False),
        ("E[(y(t=1) - y(t=0))/exp(x) | x > 0]", False),
        ("E[y(t=1) - y(t=0) if x > 0 else 0]", False),
        ("E[t(t=1)*y(t=1) - t(t=0)*y(t=0)]", False),
        ("E[(y(t=1) - y(t=0))^2]", True),
        ("E[x*y(t=1)*y(t=0)]", True),
        ("E[y(t=1) - y(t=0) | y > 0]", True),
    ],
)
def test_the_note_on_coupling_stands_only_where_twins_meet_in_one_term(question, is_coupled):
    truth = ask("x: Normal(0, 1); t: Bernoulli(0.5); y: x*t + Normal(0, 1)", question)
    assert any("coupled" in note for note in truth.notes) == is_coupled


def test_a_small_region_that_only_a_later_argument_opens_is_found():
    head = "truth:\n  f(a): P[(x - 0.3)^2 + (w + 0.7)^2 < a]"
    curve = world_of("x: Normal(0, 1); w: Normal(0, 1)", head).ground_truth()["f"].curve([-1, 1e-4])
    assert curve.values == pytest.approx([0, stats.ncx2.cdf(1e-4, 2, 0.58)], abs=4 * curve.errors.max() + 1e-14)


def test_n_is_not_enlarged_where_it_is_the_value():
    assert ask("y: Normal(0, 1)", "E[n]", "n: 20").check.detail == "simulated 20"


def test_a_copula_with_finer_shapes_keeps_its_shared_noise():
    truth = ask(
        "z per all: Normal(0, 1); k per h: quantile(DiscreteUniform(h, 2), Phi(z))", "E[z*(k == 2)]", "levels: {h: 2}"
    )
    assert truth == pytest.approx((stats.norm.pdf(special.ndtri(2 / 3)) + stats.norm.pdf(0)) / 2, rel=1e-9)


def test_a_copulas_margin_can_be_given():
    equations = "z[0..1]: MVNormal(0, equicorrelated(0.6, 2)); s: quantile(Gamma(2, scale=5), Phi(z[1]))"
    assert ask(equations, "f(10)", "truth:\n  f(s): E[z[0]]") == pytest.approx(0.6 * SCORE, rel=1e-9)


def test_an_argument_does_not_condition_a_population_value_in_a_setting():
    world = world_of("t: Bernoulli(0.3); m: 2*t + Normal(1, 1); y: m*(1 + t)", "truth:\n  f(t): E[y(m=E[m])]")
    assert world.ground_truth()["f"]([0, 1]) == pytest.approx([1.6, 3.2])


def test_a_rare_count_can_be_given():
    head = "levels: {g: 50, u: {within: g, size: 4}}\ntruth:\n  f(k): E[share]"
    curve = world_of("k per u: Poisson(2); share: k/(1 + sum(k, by=g))", head).ground_truth()["f"].curve([2, 15])
    answers = [sum(stats.poisson.pmf(j, 6) * k / (1 + k + j) for j in range(60)) for k in (2, 15)]
    assert curve.values == pytest.approx(answers, rel=1e-3)


def test_a_value_that_a_discrete_variable_skips_is_refused():
    with pytest.raises(WorldError, match="probability zero"):
        ask("k: 2*Bernoulli(0.5) + 4*Bernoulli(0.5); y: Normal(0, 1)", "f(3)", "truth:\n  f(k): E[y]")


def test_a_level_that_never_has_rows_has_no_mean():
    with pytest.raises(WorldError, match="no rows"):
        ask("k per all: 0; y per i: 1", "E[y]", "levels: {g: n, i: {within: g, size: k}}")

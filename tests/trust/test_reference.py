"""The referee's reference, held to answers that mathematics gives. No part of Lyra is run here."""

import ast
import math
from pathlib import Path

import pytest
from scipy import stats

from benchmarks.trust.referee import reference
from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee.generator import random_world
from benchmarks.trust.referee.reference import NEVER, Reference, UndecidedError
from benchmarks.trust.referee.reference.noise import TooManyOutcomesError
from benchmarks.trust.referee.tree import draw, op

N = t.Level(t.Param("n"))
FLAT = {t.ROW: N}
x, y, k, m, treat = map(t.Ref, ["x", "y", "k", "m", "treat"])


def coin(p=0.5):
    return draw("Bernoulli", p)


def mean(*args):
    return t.Question("E", args=args)


def twin(variable, **settings):
    return t.Twin(args=(variable, *[t.Setting(name, args=t.expressions(value)) for name, value in settings.items()]))


def over(how, value, *by):
    return t.Aggregate(how, args=(value, *[t.Id(each) if isinstance(each, str) else each for each in by]))


def at(value, **ids):
    return t.Lookup(tuple(ids), args=(value, *ids.values()))


def world(truth, levels=FLAT, n=2, arguments=(), **variables):
    """A variable is an equation for each row of the last level, or (its levels, its equation)."""
    made = t.World(n, levels, truths={"q": t.Formula(truth, arguments)})
    for name, entry in variables.items():
        per, equation = entry if isinstance(entry, tuple) else ([*levels][-1:], entry)
        made.variables[name] = t.Variable(made.closure(per), (equation,), holds=getattr(equation, "level", None))
    return made


MEDIATED = {"treat": coin(0.4), "m": op("+", treat, coin()), "y": op("+", treat, op("*", 2, m))}
RAGGED = {"g": N, "i": t.Level(k, ("g",))}
PERIODS = {"p": t.Level(t.Number(3), ordered=True)}
ONE_SEAT = t.Level(None, ("g",), choose="h", terms={"utility": t.Number(0), "stock": t.Number(1)})
TWO_TURNS = t.Level(None, ("g",), choose="h", terms={"utility": t.Number(0), "turns": t.Number(2)})
PICKS = mean(t.Picked("pick", "count"))

KNOWN = {
    "twins share a uniform": (
        world(mean(op(">", twin(y, x=1), twin(y, x=0))), x=coin(), y=coin(op("+", 0.2, op("*", 0.3, x)))),
        0.3,
    ),
    "two draws are independent": (world(t.Question("Var", args=(op("-", x, y),)), x=coin(), y=coin()), 0.5),
    "a nested twin": (world(mean(twin(y, treat=1, m=twin(m, treat=0))), **MEDIATED), 2),
    "a setting of the actual value": (world(mean(twin(y, treat=1, m=t.Actual(args=(m,)))), **MEDIATED), 2.8),
    "a population value is the actual world's": (world(mean(twin(y, treat=1, m=mean(m))), **MEDIATED), 2.8),
    "a shift is of the twin's own value": (world(mean(twin(y, treat=1, m=op("+", m, 1))), **MEDIATED), 6),
    "a condition": (world(mean(treat, op("==", m, 1)), **MEDIATED), 0.4),
    "a quantile that just reaches its share": (
        world(t.Question("Quantile", 0.25, args=(k,)), k=draw("Binomial", 2, 0.5)),
        0,
    ),
    "rows weigh by the size of their group": (
        world(mean(k, op(">=", t.Id("i"), 0)), RAGGED, k=("g", draw("DiscreteUniform", 0, 2))),
        5 / 3,
    ),
    "nested ids run on": (world(mean(t.Id("i")), RAGGED, k=("g", op("+", 1, coin()))), (9.5 / 3 - 1) / 2),
    "a twin counts its own rows": (
        world(mean(twin(y, k=2)), RAGGED, k=("g", coin()), y=over("rank", t.Id("i"), "g")),
        1.5,
    ),
    "a sum within a sum": (
        world(
            mean(over("sum", op("*", x, at(k, g=t.Id("j"))), "g")),
            {"g": N, "j": N},
            n=3,
            x=("gj", op("*", coin(0.3), op("!=", t.Id("g"), t.Id("j")))),
            k=("g", over("sum", x, "g")),
        ),
        0.6**2,
    ),
    "the better of two ids": (
        world(
            mean(at(x, g=op("if", op(">", at(x, g=k), at(x, g=m)), k, m))),
            {"g": N},
            x=coin(),
            k=t.Choice("g"),
            m=t.Choice("g"),
        ),
        0.5 * 0.5 + 0.5 * 0.75,
    ),
    "followers": (world(t.Question("Var", args=(over("count", k, k),)), {"g": N}, n=3, k=t.Choice("g")), 2 / 3),
    "a row is in its own group": (world(mean(over("count", x, x)), n=3, x=coin()), 2),
    "the larger of three": (world(mean(over("max", x)), n=3, x=coin()), 7 / 8),
    "the median of three": (world(mean(over("percentile", x)), n=3, x=coin(0.2)), 3 * 0.04 * 0.8 + 0.008),
    "sd divides by the count less one": (world(mean(op("^", over("sd", x), 2)), n=3, x=coin()), 0.25),
    "a complete design rounds at random": (
        world(t.Question("Var", args=(over("sum", x),)), n=3, x=t.Complete((0.5,))),
        0.25,
    ),
    "adoption": (
        world(mean(y, op("==", t.Id("p"), 2)), PERIODS, y=op("max", t.Lag(args=(y, t.Number(0))), coin())),
        7 / 8,
    ),
    "a lag in a setting reads what was set": (
        world(mean(twin(y, x=op("+", t.Lag(args=(x, t.Number(0))), 1))), PERIODS, x=coin(), y=x),
        2,
    ),
    "a rare shock": (world(mean(op("*", x, 100)), x=((), coin(0.005))), 0.5),
    "two fans and one seat": (world(PICKS, {"g": N, "h": t.Level(t.Number(1)), "pick": ONE_SEAT}), 3 / 8),
    "two turns among two options": (
        world(PICKS, {"g": N, "h": t.Level(t.Number(2)), "pick": TWO_TURNS}),
        2 / 3 + 2 / 3 / 2,
    ),
}


@pytest.mark.parametrize(("known", "answer"), KNOWN.values(), ids=KNOWN)
def test_enumeration_gives_the_known_answer(known, answer):
    assert Reference(known).enumerated("q").value == pytest.approx(answer, abs=1e-12)


def test_an_argument_is_conditioned_on():
    posterior = Reference(world(mean(treat), arguments=("m",), **MEDIATED))
    assert [posterior.enumerated("q", [point]).value for point in (0, 1, 2)] == [0, 0.4, 1]
    with pytest.raises(UndecidedError, match=NEVER):
        posterior.truth("q", [3])


def test_a_solved_param_is_the_root():
    made = world(t.Param("s"), y=coin(op("sigmoid", t.Param("s"))))
    made.params["s"] = t.Solved(mean(y), 0.3)
    assert Reference(made).enumerated("q").value == pytest.approx(math.log(0.3 / 0.7), abs=1e-10)


def test_a_tie_that_rounding_decides_is_passed_over():
    with pytest.raises(UndecidedError, match="rounding"):
        Reference(world(mean(op("==", op("*", k, 0.1), 0.3)), k=draw("DiscreteUniform", 0, 3))).truth("q")


def test_continuous_noise_is_simulated():
    answer = Reference(world(mean(over("max", x)), x=draw("Normal", 0, 1))).truth("q")
    assert abs(answer.value - 1 / math.sqrt(math.pi)) < 4 * answer.error < 0.06


def test_a_window_brackets_a_truth_given_an_exact_value():
    made = world(mean(x), arguments=("y",), x=draw("Normal", 0, 1), y=draw("Normal", x, 1))
    (_, middle, _), answer = Reference(made, effort=9).window("q", 0.8)
    assert middle == pytest.approx(stats.norm.ppf(0.8) * math.sqrt(2), abs=0.03)
    assert answer.low - 4 * answer.error < middle / 2 < answer.high + 4 * answer.error < middle / 2 + 0.2


def test_enumeration_and_simulation_agree_in_random_worlds():
    distances = []
    for made in map(random_world, range(40)):
        name, truth = next(iter(made.truths.items()))
        if truth.arguments:
            continue
        try:
            exact, simulated = Reference(made).enumerated(name), Reference(made).simulated(name)
        except (UndecidedError, TooManyOutcomesError):
            continue
        distances.append(max(simulated.low - exact.value, exact.value - simulated.high) / simulated.error)
    assert len(distances) > 15
    assert max(distances) < 4


def test_the_reference_imports_nothing_of_lyra():
    files = [*Path(reference.__file__).parent.glob("*.py"), Path(t.__file__)]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    assert [line for line in imports if "lyra_dsl" in line] == []

"""Large worlds lower without deep recursion, into graphs that grow in step with them."""

import pytest
from support.lowering import lowered, nodes

from lyra_dsl import loads
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir.walk import postorder
from lyra_dsl.lowering.variables import tabulated


@pytest.mark.slow
def test_a_long_chain_written_backwards():
    chain = "".join(f"  v{k}: v{k - 1} + 1\n" for k in range(1500, 0, -1))
    program = lowered(f"outcomes:\n{chain}  v0: Normal(0, 1)\ntruth:\n  t: E[v1500(v0=1)]")
    assert len(nodes(program.model.truths["t"].node, "var")) == 1501


def test_a_long_cycle_is_one_short_error():
    with pytest.raises(WorldError, match="v0 → v1 → ") as caught:
        lowered("outcomes:\n" + "".join(f"  v{k}: v{(k + 1) % 500}\n" for k in range(500)))
    assert len(str(caught.value)) < 400


def test_deep_expressions_in_a_chain():
    chain = "".join(f"  v{k}: {'abs(' * 60}v{k + 1}{')' * 60}\n" for k in range(30))
    assert len(nodes(lowered(f"outcomes:\n{chain}  v30: Normal(0, 1)").model.variables["v0"].nodes[0], "var")) == 31


def test_functions_nested_without_end_are_refused():
    functions = "".join(f"  f{k}(v): f{k + 1}(v)\n" for k in range(800))
    with pytest.raises(WorldError, match="nested too deeply"):
        lowered(f"functions:\n{functions}  f800(v): v\noutcomes:\n  y: f0(1)")


@pytest.mark.parametrize(
    "side", ["MVNormal(0, 2*ar1(0.5, 600))", "MVNormal(0, equicorrelated(0.5, 600))", "z/sum(z^2)"]
)
def test_wide_vectors_take_linear_work(side, monkeypatch):
    monkeypatch.setattr("lyra_dsl.syntax.limits.MAX_ENTRY_TERMS", 20 * 600)
    program = lowered(f"outcomes:\n  z[1..600]: Normal(0, 1)\n  x[1..600]: {side}")
    assert len(postorder(program.model.variables["x"].nodes)) < 30 * 600


def test_twins_that_double_at_each_step_are_refused_once(monkeypatch):
    monkeypatch.setattr("lyra_dsl.syntax.limits.MAX_TWINS", 50)
    entries = [f"  a{k}: Bernoulli(0.5)\n  v{k + 1}: v{k}(a{k}=0) + v{k}(a{k}=1)\n" for k in range(30)]
    total = " + ".join(f"a{k}" for k in range(30))
    with pytest.raises(WorldError, match="over 50 twins") as caught:
        lowered(f"outcomes:\n  v0: {total}\n{''.join(entries)}")
    assert len(caught.value.diagnostics) == 1


@pytest.mark.parametrize(
    "formula",
    [
        "(-1)^j/j^2 + 0.9^j*exp(-j)",
        "1/(j - 1) if 1 < j <= few else (3 if j % 7 == 0 else 0)",
        "sqrt(1 - 0.1*j) if j <= 10 else floor(j/49*49)",
        "scale*(j > few or j == 2)",
        "0.25",
    ],
)
def test_a_long_vector_of_params_is_what_it_is_entry_by_entry(formula, monkeypatch):
    text = f"params:\n  few: 5\n  scale: 2\n  b[j in 1..30]: {formula}\noutcomes:\n  y[1..30]: b*Normal(0, 1)"

    def samples():
        world = loads(text)
        return [each.sample(2, 0).to_numpy().tobytes() for each in (world, world.with_params(few=9, scale=3))]

    expected = samples()
    monkeypatch.setattr(tabulated, "MOST_ONE_BY_ONE", 10)
    assert samples() == expected


def test_a_mistake_in_one_entry_of_a_long_vector_is_found():
    with pytest.raises(WorldError, match="a divisor must be other than zero"):
        loads("params:\n  b[j in 1..1000]: 1/(j - 3)\noutcomes:\n  y: sum(b)")

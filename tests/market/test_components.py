import re

import numpy as np
import pytest

import lyra_dsl
from lyra_dsl import WorldError

NOISY = """
params:
  sd: {default: 1, min: 0}
  shape: {default: flat, choices: [flat, steep]}
inputs:
  signal: What is measured
  offset: {default: sd - sd}
functions:
  bent(k): sum(k*j for j in 1..2) if shape == "steep" else k
latent:
  error: Normal(0, sd)
  echo: signal - signal
  value: bent(k=signal) + offset + error
outputs:
  value: The measurement
  echo: Zero
"""
TWICE = """
params:
  k: 2
components:
  first: {use: noisy.yaml, signal: x, sd: k}
  second: {use: noisy.yaml, signal: first.value + treat}
covariates:
  x: Normal(0, 1)
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: second.value
truth:
  ate: E[y(treat=1) - y(treat=0)]
  variance: Var[y(treat=0)]
"""


@pytest.fixture
def load(tmp_path):
    def written(world, component=NOISY, **params):
        (tmp_path / "noisy.yaml").write_text(component)
        (tmp_path / "world.yaml").write_text(world)
        return lyra_dsl.load(tmp_path / "world.yaml", **params)

    return written


def test_each_instance_has_its_own_noise_and_truths_stay_exact(load):
    truth = load(TWICE).ground_truth()
    assert (truth.ate, truth.extra["variance"], truth["variance"].method) == (1, 1 + 4 + 1, "exact")


def test_an_instances_names_can_be_overridden_set_and_included(load):
    sample = load(TWICE, **{"second.sd": 0}).sample(50, do={"first.value": 3}, include=["second.error"])
    assert (sample.y == 3 + sample.treat).all()
    assert (sample["second.error"] == 0).all()


def test_a_draw_in_a_wire_is_one_draw(load):
    sample = load(TWICE.replace("signal: x", "signal: 'Normal(0, 1)'")).sample(20, include=["first.echo"])
    assert (sample["first.echo"] == 0).all()


@pytest.mark.parametrize("wire", ["steep", "kind"])
def test_a_choice_is_wired_as_a_word_or_a_param_and_indices_capture_nothing(load, wire):
    text = TWICE.replace("k: 2", "k: 0\n  j: 10\n  kind: {default: steep, choices: [flat, steep]}")
    sample = load(text.replace("signal: x,", f"signal: j, shape: {wire},")).sample(5, include=["first.value"])
    assert (sample["first.value"] == 30).all()


def test_a_child_rewires_an_instance_whose_file_lies_beside_its_parent(load, tmp_path):
    load(TWICE)
    (tmp_path / "more").mkdir()
    (tmp_path / "more/child.yaml").write_text("extends: ../world.yaml\ncomponents:\n  first: {sd: 3}\n")
    assert lyra_dsl.load(tmp_path / "more/child.yaml").ground_truth().extra["variance"] == 1 + 9 + 1


def test_another_instance_changes_no_other_value(load):
    more = TWICE.replace("components:", "components:\n  zeroth: {use: noisy.yaml, signal: x}")
    np.testing.assert_array_equal(load(TWICE).sample(20, seed=1), load(more).sample(20, seed=1))


def test_the_fingerprint_follows_a_components_file(load):
    assert load(TWICE).fingerprint != load(TWICE, NOISY.replace("Normal(0, sd)", "Normal(1, sd)")).fingerprint


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("signal: x,", "signal: nowhere,", 5, "unknown name `nowhere`"),
        ("signal: x,", "signal: ,", 5, "`signal` is wired to nothing"),
        ("signal: x,", "", 5, "the input `signal` of `first` is wired to nothing"),
        ("signal: x,", "signals: x,", 5, "no input or param `signals`"),
        ("signal: x,", "signal: second.value,", 5, "in a cycle"),
        ("first.value +", "first.valu +", 6, "`first` has no output `valu`"),
        ("first.value +", "first.error +", 6, "`first` has no output `error`"),
        ("first.value +", "third.value +", 6, "unknown name `third.value`"),
        ("sd: k", "sd: -1", 5, "at least 0"),
        ("sd: k", "sd: x", 5, "has a value in each row"),
        ("sd: k", "shape: round", 5, "not among the choices"),
        ("sd: k", "offset: nowhere", 5, "unknown name `nowhere`"),
        ("first: {use: noisy.yaml,", "first: {", 5, "`first` needs `use`"),
        ("first: {use: noisy.yaml", "first: {use: churm", 5, "there is no component `churm`"),
        ("first: {use: noisy.yaml", "first: {use: gone.yaml", 5, "gone.yaml"),
        ("first: {use: noisy.yaml", "first: {use: world.yaml", 5, "is not a component"),
        ("  x: Normal", "  first.error: 1\n  x: Normal", 8, "already a name of the instance"),
    ],
)
def test_a_wrong_wire_is_one_error_at_its_line(load, old, new, line, message):
    with pytest.raises(WorldError) as caught:
        load(TWICE.replace(old, new))
    (found,) = caught.value.diagnostics
    assert message in found.message
    assert (found.span.source.name.endswith("world.yaml"), found.span.line) == (True, line)


def test_a_wire_that_nothing_reads_must_still_lead_somewhere(load):
    with pytest.raises(WorldError, match=r"world.yaml:5:.*unknown name `nowhere`"):
        load(TWICE.replace("sd: k", "spare: nowhere"), NOISY.replace("inputs:", "inputs:\n  spare: {default: 0}"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("+ error", "+ x", "noisy.yaml:13:36: `x` is not a name of this component"),
        ("  echo: Zero", "  eco: Zero", "noisy.yaml:16:3: the output `eco` is not defined"),
        ("  error: Normal", "  signal: 1\n  error: Normal", "`signal` is defined twice"),
        ("outputs:", "truth:\n  a: 1\noutputs:", "noisy.yaml:14:1: unknown key `truth`"),
    ],
)
def test_a_mistake_in_a_component_is_shown_in_its_file(load, old, new, message):
    with pytest.raises(WorldError, match=re.escape(message)):
        load(TWICE, NOISY.replace(old, new))


def test_a_file_that_is_no_component_is_not_quoted(load):
    with pytest.raises(WorldError) as caught:
        load(TWICE, "password: [hunter2\n")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("unit", "world"), [("all", 1), ("user", 2)])
def test_the_shipped_experiment_randomises_the_level_it_is_given(unit, world):
    text = f"levels:\n  user: n\ncomponents:\n  test: {{use: experiment, unit: {unit}}}\n"
    sample = lyra_dsl.loads(text + "assignment:\n  treat per user: test.treat\n").sample(100)
    assert sample.treat.nunique() == world


def test_the_shipped_experiment_works_without_levels():
    world = lyra_dsl.loads("components:\n  test: {use: experiment, share: 0.2}\nassignment:\n  treat: test.treat\n")
    assert world.ground_truth().eval("E[treat]").value == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("wires", "message"),
    [
        ("churn: {hazard: offers.effort}", "varies over `offer`"),
        ("churn: {member: hazard}", "`hazard` is not a level"),
        ("churn: {member: 3}", "`member` must be wired to a level"),
        ("choice: {allowance: offers.effort}", "`allowance` may vary over"),
        ("spending: {left: nothing}", "unknown name `nothing`"),
    ],
)
def test_a_wrong_wire_in_the_marketplace_is_shown_where_it_was_made(wires, message):
    with pytest.raises(WorldError, match=f"^<text>:3:.*{message}"):
        lyra_dsl.loads(f"extends: marketplace\ncomponents:\n  {wires}\n")

import json
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
import yaml
from support.commands import LINEAR, lyra, saved

from lyra_dsl import load, loads
from lyra_dsl.authoring.answers import answer_all
from lyra_dsl.authoring.checking import against_simulation
from lyra_dsl.codegen import totals
from lyra_dsl.oracle import Oracle
from lyra_dsl.oracle.simulation import curves


@pytest.mark.parametrize(("pin", "status"), [("2", 0), ("2.0000001", 1), ("2.1 +- 0.2", 0), ("2.1 +- 0.05", 1)])
def test_pins(tmp_path, pin, status):
    result = lyra("check", saved(tmp_path, f"{LINEAR}expect:\n  ate: {pin}"), exits=status)
    assert ("w.yaml:12:8" in result.stderr) == bool(status)


def test_pins_are_for_the_files_own_params(tmp_path):
    lyra("check", saved(tmp_path, LINEAR + "expect: {ate: 2}"), "-p", "effect=5")


@pytest.mark.planted_fault
def test_simulation_catches_a_wrong_truth(tmp_path, monkeypatch):
    honest = Oracle._estimate

    def wrong(oracle, solution):
        found = honest(oracle, solution)
        return replace(found, value=found.value + 0.05) if found.method == "exact" else found

    monkeypatch.setattr(Oracle, "_estimate", wrong)
    assert "disagrees with plain simulation" in lyra("check", saved(tmp_path, LINEAR), exits=1).stderr


@pytest.mark.planted_fault
def test_simulation_catches_a_function_that_is_right_only_on_average(tmp_path, monkeypatch):
    honest = Oracle.curve
    path = saved(tmp_path, LINEAR + "  level(x): E[y]")
    lyra("check", path)
    monkeypatch.setattr(Oracle, "curve", lambda *args: replace(c := honest(*args), values=2 * c.values - 1))
    assert "`level` disagrees" in lyra("check", path, exits=1).stderr


def test_a_folder_is_checked_to_its_end(tmp_path):
    saved(tmp_path, "outcomes:\n  y: z", "a.yaml")
    saved(tmp_path, LINEAR, "deep/b.yml")
    saved(tmp_path, LINEAR + "  tail: E[1/x]", "c.yaml")
    saved(tmp_path, "repos: []", "other.yaml")
    saved(tmp_path, "inputs: {}\nlatent: {}\noutputs: []", "component.yaml")
    assert "1 passed, 1 failed, 1 could not be checked" in lyra("check", tmp_path, exits=2).stdout


def test_an_empty_folder_is_no_success(tmp_path):
    lyra("check", tmp_path, exits=2)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("params:", "params:\n  spare: 1", "`spare` is never used"),
        ("effect*treat", "effect", "no path to the outcome"),
        ("Bernoulli(0.5)", "x > 0", "no overlap"),
        ("x + effect*treat + Normal(0, 1)", "Bernoulli(sigmoid(8 + effect*treat))", "`y` is 1 in 99.9"),
        ("x + effect*treat + Normal(0, 1)", "Poisson(exp(effect*treat - 10))", "`y` is 0 in 99.9"),
        ("x + effect*treat + Normal(0, 1)", "min(9 + effect*treat + x, 0.5)", "`y` is 0.5 in all"),
        ("outcomes:", "outcomes:\n  seen: y if x > 3.5 else missing", "`seen` is missing in 99.9"),
        ("Bernoulli(0.5)", "Bernoulli(sigmoid(9*x))", "poor overlap"),
        ("covariates:\n  x: Normal(0, 1)\nassignment:\n  treat: Bernoulli(0.5)",
         "latent:\n  x: Normal(0, 1)\nassignment:\n  treat: Bernoulli(sigmoid(x))", "`x` is a hidden confounder"),
    ],
)  # fmt: skip
def test_warnings(tmp_path, old, new, says):
    path = saved(tmp_path, LINEAR.replace(old, new))
    result = lyra("check", path)
    assert says in result.stderr
    assert result.stderr.count("warning:") == 1
    lyra("check", path, "--strict", exits=1)


def test_observed_confounding_and_arms_are_no_cause_for_warning():
    lyra("check", "l1", "-p", "confounding=0.3", "--strict")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (LINEAR, LINEAR + "\nexpect:\n  ate: 2\n"),
        (LINEAR[:-1], LINEAR + "\nexpect:\n  ate: 2\n"),
        ("---\n" + LINEAR + "...\n", "---\n" + LINEAR + "\nexpect:\n  ate: 2\n...\n"),
        ("expect:  # é\n" + LINEAR, "expect:  # é\n  ate: 2\n" + LINEAR),
        ("expect: null\n" + LINEAR, "expect: \n  ate: 2\n" + LINEAR),
        ("expect:\n  ate: >-\n    3\n\n" + LINEAR, "expect:\n  ate: 2\n\n" + LINEAR),
        ("expect: {}\n" + LINEAR, "expect: {ate: 2}\n" + LINEAR),
        (LINEAR + "expect:\n    ate: '7'  # old\n# end", LINEAR + "expect:\n    ate: 2  # old\n# end"),
        (LINEAR + "  b: 1/4\nexpect:\n ate: 2 +- 1 # ok\nn: 9",
         LINEAR + "  b: 1/4\nexpect:\n ate: 2 +- 1 # ok\n b: 0.25\nn: 9"),
        ("{outcomes: {y: 1},\n truth: {m: 2}}", "{outcomes: {y: 1},\n truth: {m: 2}, expect: {m: 2}}"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_pin_leaves_the_rest_byte_for_byte(tmp_path, before, after, save):
    lyra("check", "--pin", path := saved(tmp_path, save(before)))
    assert path.read_bytes() == save(after).encode()


def test_pin_refuses_to_change_an_entry_through_an_alias(tmp_path):
    text = LINEAR.replace("effect: 2", "effect: &e 2").replace("ate: E", "ate: 2*E") + "expect:\n  ate: *e\n"
    assert "add by hand" in lyra("check", "--pin", path := saved(tmp_path, text), exits=2).stderr
    assert path.read_text() == text


def test_a_monte_carlo_pin_has_a_tolerance(tmp_path):
    lyra("check", "--pin", path := saved(tmp_path, "n: 5\noutcomes:\n  y: Normal(0, 1)\ntruth:\n  m: E[sd(y, by=all)]"))
    pin = load(path).compiled.model.expect["m"]
    assert abs(pin.value - 0.9399856) < pin.tolerance < 0.01  # the constant c4 of control charts


@pytest.mark.parametrize("arguments", [["binary"], ["w.yaml", "-p", "effect=1"]])
def test_pin_is_for_ones_own_file_as_written(arguments):
    lyra("check", "--pin", *arguments, exits=2)


def test_a_random_number_of_rows_is_no_confounder(tmp_path):
    text = (
        "levels:\n  day: n\n  visit: {within: day, size: visits}\nlatent:\n  visits per day: Poisson(3)\n"
        "assignment:\n  treat per visit: Bernoulli(0.5)\noutcomes:\n  y per visit: Normal(treat, 1)"
    )
    lyra("check", saved(tmp_path, text), "--strict")


def test_a_replayed_truth_is_held_to_other_seeds():
    world = loads("n: 5\noutcomes:\n  y: Normal(0, 1)\ntruth:\n  m: E[percentile(y, 0.5, by=all)^2]")
    seen = []
    with mock.patch.object(curves, "totals", lambda *args, **more: partial(noting_seeds, seen, totals(*args, **more))):
        answers = answer_all(world)
        of_truth, seen[:] = set(seen), []
        (finding,) = against_simulation(world, answers)
    assert finding.verdict == "holds"
    assert len(set(seen) - of_truth) >= 10


def noting_seeds(seen, sample, values, seed):
    seen.append(seed)
    return sample(values, seed)


FAILING = LINEAR + "expect:\n  ate: 3\n"


@pytest.mark.parametrize(
    ("data", "exits"),
    [
        (FAILING.encode("utf-16"), 1),
        (FAILING.replace("\n", "\r").encode(), 1),
        (json.dumps({"name": "w", **yaml.safe_load(FAILING)}).encode(), 1),
        (json.dumps(yaml.safe_load(FAILING), indent=2).encode(), 1),
        (FAILING.encode("utf-16-le"), 2),
        (FAILING.encode("utf-32"), 2),
        (f"# é\n{FAILING}".encode("cp1252"), 2),
        (b"covariates:\n  x: Normal(0, 1)\noutputs:\n  y: Normal(x, 1)", 2),
        (b"outcoms:\n  y: Normal(0, 1)", 2),
        (b"extends: gone.yaml", 2),
    ],
    ids=range(10),
)
def test_a_world_in_a_folder_is_not_skipped_for_how_it_was_saved(data, exits, tmp_path):
    saved(tmp_path, LINEAR, "good.yaml")
    (tmp_path / "other.yaml").write_bytes(data)
    assert "other.yaml" in lyra("check", tmp_path, exits=exits).stdout


def test_linked_folders_are_searched_once_and_what_is_left_out_is_named(tmp_path):
    saved(tmp_path, FAILING, "elsewhere/w.yaml")
    saved(tmp_path, "job:\n  extends: .base\n  token: hush", "project/ci.yml")
    (tmp_path / "project/worlds").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "project/loop").symlink_to(tmp_path / "project")
    printed = lyra("check", tmp_path / "project", exits=1).output
    assert printed.endswith("ci.yml\n1 failed\n")
    assert "hush" not in printed


def test_ones_own_file_or_folder_is_not_passed_over_for_a_built_in_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(".", FAILING, "binary/w.yaml")
    saved(".", FAILING, "count")
    saved(".", "id,y", "l0")
    saved(".", "packages:\n" + f"  a: {700 * 'x'}\n" * 3000, "binary/lock.yaml")
    lyra("check", "binary", exits=1)
    assert "`./count`" in lyra("sample", "count", exits=2).stderr
    lyra("check", "./count", exits=1)
    lyra("sample", "l0")


def test_an_exact_truth_that_rests_on_a_rare_shared_shock_passes(tmp_path):
    text = "n: 20000\nlatent:\n  v per all: Bernoulli(0.0005)\noutcomes:\n  y: 1000*v + Normal(0, 1)\ntruth:\n  m: E[y]"
    assert "simulated 0.5" in lyra("check", saved(tmp_path, text)).stdout.replace("0.49", "0.5")

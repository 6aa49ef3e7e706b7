import pandas as pd
import pytest
from support.commands import LINEAR, lyra, saved

from lyra_dsl import load


def diff(folder, before, after):
    return " ".join(lyra("diff", saved(folder, before, "a.yaml"), saved(folder, after, "b.yaml")).stdout.split())


def test_order_spacing_and_comments_are_no_change(tmp_path):
    before = LINEAR.replace("covariates:", "covariates:\n  z: Normal(0, 1)")
    after = LINEAR.replace("assignment:", "  z: (Normal(0.0,1))  # late\nassignment:")
    after = after.removeprefix("params:\n  effect: 2\n") + "params: {effect: {default: 2.0, doc: Size}}"
    assert diff(tmp_path, before, after) == "No change in meaning."


def test_a_param_changes_columns_and_truths(tmp_path):
    said = diff(tmp_path, LINEAR, LINEAR.replace("effect: 2", "effect: 3"))
    assert all(part in said for part in ("effect - 2 + 3", "changed y unchanged x, treat", "ate 2 → 3"))


def test_an_equation_may_change_a_function_but_not_the_average(tmp_path):
    before = LINEAR + "  cate(x): E[y(treat=1) - y(treat=0)]"
    said = diff(tmp_path, before, before.replace("effect*treat", "(effect + x)*treat"))
    assert all(part in said for part in ("+ y: x + (effect + x)*treat", "ate 2 unchanged", "cate("))
    assert "cate(x) a function" not in said


def test_hiding_a_variable_removes_its_column(tmp_path):
    assert "removed x" in diff(tmp_path, LINEAR, LINEAR.replace("covariates", "latent"))


@pytest.mark.parametrize("template", ["binary", "switchback", "cluster_trial", "bookings"])
def test_new_is_the_template_under_a_new_name_without_its_pins(tmp_path, template):
    lyra("new", tmp_path / "mine", "--from", template)
    world = load(tmp_path / "mine.yaml")
    assert (world.name, world.compiled.model.expect) == ("mine", {})
    assert world.fingerprint == load(template).fingerprint
    assert "# The estimands" in (tmp_path / "mine.yaml").read_text()


def test_new_still_finds_the_templates_parent(tmp_path):
    saved(tmp_path, LINEAR, "old/parent.yaml")
    lyra("new", tmp_path / "a: b.yml", "--from", child := saved(tmp_path, "{extends: parent.yaml}", "old/child.yaml"))
    pd.testing.assert_frame_equal(load(tmp_path / "a: b.yml").sample(seed=1), load(child).sample(seed=1))


def test_new_never_overwrites(tmp_path):
    lyra("new", path := saved(tmp_path, "precious"), exits=2)
    assert path.read_text() == "precious"

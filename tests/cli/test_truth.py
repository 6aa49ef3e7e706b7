import json
import subprocess
import sys

import pytest
from support.commands import LINEAR, lyra, saved

FUNCTIONS = LINEAR + "  dose(a): E[y(x=a)]\n  grid(a, b): E[y(x=a, treat=b)]\n"


def test_compile_shows_variables_truths_and_rows():
    screen = lyra("compile", "count").stdout
    assert all(part in screen for part in ("Poisson", "0.369286445653", "exact", "exp(beta)", "Sample"))


def test_compile_says_where_params_came_from_and_what_a_table_leaves_out(tmp_path):
    text = (
        "params:\n  b: Normal(0, 1)\nlevels:\n  user: n\n  visit: {within: user, size: visits}\n"
        "latent:\n  visits per user: Poisson(2)\noutcomes:\n  y per visit: Normal(b, 1)"
    )
    screen = lyra("compile", saved(tmp_path, text)).stdout
    assert "drawn once" in screen
    assert "--rows user" in screen


@pytest.mark.parametrize("command", ["compile", "truth"])
def test_json(command):
    record = json.loads(lyra(command, "l0", "-p", "ate=3", "-n", 10, "--json").stdout)
    assert (record["world"], record["n"], record["params"]["ate"]) == ("l0", 10, 3)
    checked = {"checked": True, "check": "simulated 3"}
    assert record["truth"]["ate"] == {
        "value": 3,
        "error": 0,
        "method": "exact",
        "formula": "ate",
        "notes": [],
        **checked,
    }


def test_a_refused_truth_is_shown_beside_the_others(tmp_path):
    result = lyra("compile", saved(tmp_path, LINEAR + "  tail: E[1/x]"), exits=2)
    assert "refused" in result.stdout
    assert "= effect" in result.stdout
    assert "w.yaml:11:" in result.stderr


def test_all_mistakes_go_to_standard_error(tmp_path):
    result = lyra("compile", saved(tmp_path, LINEAR.replace("effect*", "efect*").replace("lli(", "li(")), exits=2)
    assert result.stdout == ""
    assert all(part in result.stderr for part in ("w.yaml:6:", "w.yaml:8:", "^^^^^", "`effect`", "2 errors"))


def test_text_is_not_markup(tmp_path):
    screen = lyra("compile", saved(tmp_path, 'description: "[red]:smile:[/x]"\n' + LINEAR)).stdout
    assert "[red]:smile:[/x]" in screen


def test_output_never_replaces_a_world(tmp_path):
    lyra("compile", path := saved(tmp_path, LINEAR), "-o", path, exits=2)
    assert path.read_text() == LINEAR


def test_questions_and_points(tmp_path):
    path = saved(tmp_path, FUNCTIONS)
    found = json.loads(lyra("truth", path, "grid", "E[y]", "--at", "a=0,5", "--at", "b=0,1", "--json").stdout)["truth"]
    assert found["E[y]"]["value"] == 1
    assert (found["grid"]["at"], found["grid"]["value"]) == ({"a": [0, 0, 5, 5], "b": [0, 1, 0, 1]}, [0, 2, 5, 7])
    assert "7.25" in lyra("truth", path, "--at", "a=6.25").stdout


def test_points_of_a_vector():
    def cate(*at):
        return json.loads(lyra("truth", "l1", "cate", "-p", "het=1", "-p", "d=3", "--json", *at).stdout)["truth"][
            "cate"
        ]

    assert cate("--at", "x0=-1,1", "--at", "x=0")["value"] == cate("--at", "x=[-1,0,0],[1,0,0]")["value"] == [1, 3]


@pytest.mark.parametrize("options", ["--at z=1", "grid --at a=1", "dose --at a=x", "atee", "--method exact", "E[y"])
def test_bad_questions(tmp_path, options):
    assert "error" in lyra("truth", saved(tmp_path, FUNCTIONS), *options.split(), exits=2).stderr


def test_explain_shows_the_paths():
    screen = lyra("truth", "mediation", "ate", "--explain").stdout
    assert "How ate was found" in screen
    assert screen.count("  treat → ") == 2


def test_list_and_schema():
    assert "kang_schafer" in lyra("list").stdout
    assert "outcomes" in json.loads(lyra("schema").stdout)["properties"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich"}),
        (["sample", "binary", "-o", "a.parquet"], {"pandas", "sympy", "lyra_dsl.oracle"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tmp_path, arguments, unwanted):
    script = "import atexit, sys, lyra_dsl.cli; atexit.register(lambda: print(*sys.modules)); lyra_dsl.cli.main()"
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path, text=True)
    assert not unwanted & set(printed.split())


def test_a_wide_sample_still_shows_the_treatment_and_outcome(tmp_path):
    text = LINEAR.replace("covariates:", "covariates:\n  a[1..30]: Normal(0, 1)")
    text = text.replace("truth:", "  z[1..30]: Normal(0, 1)\ntruth:")
    header = lyra("compile", saved(tmp_path, text)).stdout.splitlines()[-6].split()
    assert header[:4] == ["…", "treat", "y", "z1"]


@pytest.mark.parametrize(("question", "has_twins"), [("ate", True), ("E[y]", False), ("E[y(treat=1)]", False)])
def test_explain_speaks_of_a_contrast_only_where_there_is_one(question, has_twins):
    assert ("twins' contrast" in lyra("truth", "binary", question, "--explain").stdout) == has_twins


def test_an_exact_effect_is_not_said_to_depend_on_n():
    assert "depends on n" not in lyra("truth", "switchback", "-n", 10).stdout


def test_a_function_says_how_to_get_its_values():
    assert "add --at t=..." in lyra("truth", "survival", "survival_gap").stdout

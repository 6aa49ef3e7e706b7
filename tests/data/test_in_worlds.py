"""Tables in Python, on the command line, in studies and in the written module."""

import hashlib
import json
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.commands import lyra, saved
from support.tables import refusal, write

import lyra_dsl
from lyra_dsl.api import compiled
from lyra_dsl.data import Dataset
from lyra_dsl.harness import run_study

ROWS = "who,day,smoker,kg\nZelda,2024-01-01,no,71.125\nYusuf,2024-01-02,yes,83.375\nXena,2024-01-03,no,64.625\n"
OTHER, MEAN = "smoker,kg\nno,10\nyes,30\n", (71.125 + 83.375 + 64.625) / 3
WORLD = """\
n: 50
params: {lift: 0.1}
data:
  cohort: {file: rows.csv, rows: resample, covariates: [smoker]}
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: cohort.kg*(1 + lift*treat) + Normal(0, 1)
truth:
  ate: E[y(treat=1) - y(treat=0)]
"""
PANEL = WORLD.replace("n: 50\n", "").replace("rows: resample", "index: who")


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    saved("in", WORLD), saved("in", ROWS, "rows.csv"), write("other.csv", OTHER)


def ate(*arguments):
    return json.loads(lyra("truth", *arguments, "--json").stdout)["truth"]["ate"]["value"]


def as_parquet(frame):
    frame.to_parquet("rows.PARQUET")
    return "rows.PARQUET"


@pytest.mark.parametrize(
    "given",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"smoker": "category"}).set_index("who").assign(odd=[1, "a", [2]]),
        pl.from_pandas,
        pa.Table.from_pandas,
        as_parquet,
    ],
)
def test_any_kind_of_table_gives_the_sample_of_the_file(given):
    world = lyra_dsl.load("in/w.yaml", data={"cohort": given(pd.read_csv("in/rows.csv", parse_dates=["day"]))})
    asked = {"seed": 1, "include": ["cohort.day", "cohort.who"]}
    pd.testing.assert_frame_equal(world.sample(**asked), lyra_dsl.load("in/w.yaml").sample(**asked))


def test_a_frame_is_copied_and_its_content_counts():
    kg = np.array([1.5, 2.5])
    frame = pa.table({"smoker": ["no", "yes"], "kg": kg})
    world, same = (lyra_dsl.load("in/w.yaml", data={"cohort": frame}) for _ in range(2))
    kg[0] = 100
    assert world.ground_truth()["ate"].value == pytest.approx(0.2)
    assert world.fingerprint == same.fingerprint != lyra_dsl.load("in/w.yaml", data={"cohort": frame}).fingerprint


def test_a_param_called_data_keeps_its_meaning():
    assert lyra_dsl.loads("params: {data: 1}\noutcomes: {y: data}", data=3).params == {"data": 3}
    assert "takes tables by name" in refusal(lyra_dsl.load, "in/w.yaml", data=pd.read_csv("other.csv"))
    assert "did you mean `cohort`" in refusal(lyra_dsl.load, "in/w.yaml", data={"cohrot": "other.csv"})


def test_a_column_named_without_its_table_gets_a_hint():
    saved("in", WORLD.replace("cohort.kg", "kg"))
    assert "did you mean `cohort.kg`" in refusal(lyra_dsl.load, "in/w.yaml")


def test_a_path_starts_from_the_file_that_names_it_and_a_child_may_change_one_key():
    saved(".", "extends: in/w.yaml\ndata: {cohort: {weights: kg}}", "child.yaml")
    kg = np.array([71.125, 83.375, 64.625])
    assert ate("child.yaml") == pytest.approx(0.1 * kg @ kg / kg.sum())
    lyra("new", "copy", "--from", "in/w.yaml")
    assert ate("copy.yaml") == pytest.approx(0.1 * MEAN)


def test_commands_and_studies_take_another_file():
    assert ate("in/w.yaml", "--data", "cohort=other.csv") == pytest.approx(2)
    saved("in", "world: w.yaml\nestimators: [ols]\nR: 4\ndata: {cohort: ../other.csv}", "study.yaml")
    assert run_study("in/study.yaml").frame().truth[0] == pytest.approx(2)
    assert run_study("in/study.yaml", data={"cohort": "in/rows.csv"}).frame().truth[0] == pytest.approx(0.1 * MEAN)
    assert "no table `other`" in refusal(run_study, "in/study.yaml", data={"other": "other.csv"})


def test_an_unused_column_changes_the_fingerprint_and_no_value():
    before = lyra_dsl.load("in/w.yaml")
    saved("moved", WORLD), saved("moved", ROWS, "rows.csv")
    assert lyra_dsl.load("moved/w.yaml").fingerprint == before.fingerprint
    saved("moved", ROWS.replace("Zelda", ""), "rows.csv")
    after = lyra_dsl.load("moved/w.yaml")
    assert after.fingerprint != before.fingerprint and after.sample(seed=1).equals(before.sample(seed=1))
    assert "sha256" in lyra("diff", "in/w.yaml", "moved/w.yaml").stdout


def test_a_study_resumes_only_on_the_same_rows():
    reused = [run_study("in/w.yaml", "ols", 10, out="fits").reused for _ in range(2)]
    saved("in", ROWS.replace("Zelda", "Zoe"), "rows.csv")
    assert [*reused, run_study("in/w.yaml", "ols", 10, out="fits").reused] == [0, 10, 0]


@pytest.mark.parametrize(
    "entry", [" rows.csv  # ours", " {file: rows.csv}", "\n    file: rows.csv\n    covariates:\n      - kg  # ours"]
)
def test_a_pin_is_written_held_and_renewed(entry):
    path = saved("in", f"data:\n  cohort:{entry}\noutcomes:\n  y: cohort.kg\n", "pinned.yaml")
    for rows in (ROWS, OTHER):
        saved("in", rows, "rows.csv")
        if rows is OTHER:
            assert "has changed" in refusal(lyra_dsl.load, path)
        lyra("check", "--pin", path)
        assert path.read_text().count("sha256") == 1 and ("# ours" in path.read_text()) == ("# ours" in entry)
        assert hashlib.sha256(rows.encode()).hexdigest() in path.read_text()
        lyra("check", path)
    assert len(lyra_dsl.load(path, data={"cohort": pd.DataFrame({"kg": [1.0]})}).sample()) == 1


def test_no_command_writes_over_a_table():
    lyra("sample", "in/w.yaml", "-o", "in/rows.csv", exits=2)
    lyra("certify", "in/w.yaml", "-e", "ols", "-R", 4, "--table", "in/rows.csv", exits=2)
    assert Path("in/rows.csv").read_text() == ROWS


@pytest.mark.slow
def test_a_module_and_a_report_hold_no_rows_and_the_module_checks_its_file():
    saved("in", PANEL.replace("[smoker]", "[smoker, day]") + "  effect(who): E[y(treat=1) - y(treat=0)]\n")
    assert "rows.csv: 3 rows" in lyra("compile", "in/w.yaml", "-o", "written.py").stdout
    for text in (Path("written.py").read_text(), lyra("report", "in/w.yaml").stdout):
        assert not any(cell in text for cell in ("Zelda", "Yusuf", "2024-01-02", "71.125", "83.375"))
    script = (
        "import importlib.util as util, sys; sys.modules['lyra_dsl'] = sys.modules['duckdb'] = None\n"
        "spec = util.spec_from_file_location('written', '../written.py'); module = util.module_from_spec(spec)\n"
        "spec.loader.exec_module(module); print(module.sample(seed=2).to_csv(), end='')"
    )
    run = [sys.executable, "-c", script]
    assert subprocess.check_output(run, cwd="in", text=True) == lyra_dsl.load("in/w.yaml").sample(seed=2).to_csv()
    saved("in", ROWS.replace("71", "72"), "rows.csv")
    assert "has changed" in subprocess.run(run, cwd="in", text=True, capture_output=True).stderr


@pytest.mark.slow
def test_a_report_on_a_study_quotes_no_row_from_an_estimators_message():
    saved("in", WORLD.replace("[smoker]", "[smoker, who]"))
    code = "def mean(data):\n    return {'point': float(data.who[0]) if data.treat[0] else 0.0, 'se': 1.0}\n"
    saved("in", code, "own.py")
    screen = lyra("certify", "in/w.yaml", "-e", "in/own.py:mean", "-R", "12", "--report", "study.html", exits=1).stdout
    page, names = Path("study.html").read_text(), ("Zelda", "Yusuf", "Xena")
    assert not any(name in screen + page for name in names)
    assert "ValueError: withheld" in page and "(own.py:2)" in page


def test_a_pickled_world_needs_no_file():
    world = lyra_dsl.load("in/w.yaml")
    Path("in/rows.csv").unlink()
    packed = pickle.dumps(world)
    assert b"Zelda" not in packed and pickle.loads(packed).sample(seed=1).equals(world.sample(seed=1))


@pytest.mark.slow
def test_a_table_goes_to_a_worker_once(monkeypatch):
    pickled = []
    monkeypatch.setattr(Dataset, "__getstate__", lambda self: pickled.append(self.name) or self.__dict__, raising=False)
    write("mine.py", "def fit(df):\n    return df.y.mean()")
    options = {"grid": {"n": [20, 30]}, "scenarios": {"a": {"lift": 0}, "b": {"lift": 1}}, "workers": 1}
    assert run_study("in/w.yaml", "mine.py:fit", 4, **options).replications().point.notna().all()
    assert pickled == ["cohort"]


@pytest.mark.parametrize(
    ("cells", "effect"),
    [("10 30 NA", 0.05 * 20), ("0 1 0 0", 0.05 * 0.25), ("yes no no no", 0.05 * 0.25), ("-10 10", 1)],
)
def test_a_new_world_around_a_file_has_its_planted_lift(cells, effect):
    write("my history.csv", "id,Spend (USD)\n" + "".join(f"1,{cell}\n" for cell in cells.split()))
    lyra("new", "in/test", "--data", "my history.csv", "--outcome", "Spend (USD)")
    assert ate("in/test.yaml") == pytest.approx(effect)
    assert ate("in/test.yaml", "-p", "lift=-0.05") < 0


def test_a_new_world_is_written_only_around_a_column_of_numbers():
    for outcome in ("weight", "who"):
        lyra("new", "test", "--data", "in/rows.csv", "--outcome", outcome, exits=2)
    assert not Path("test.yaml").exists()


def test_a_loop_over_large_tables_holds_only_a_few(monkeypatch):
    monkeypatch.setattr(compiled, "_LARGE_TABLE", 100)
    text, tables = "data: {t: {rows: resample, weights: x}}\noutcomes: {y: t.x}\ntruth: {m: 'E[y]'}", []
    for size in range(100, 108):
        world = lyra_dsl.loads(text, data={"t": pd.DataFrame({"x": range(size)})})
        world.sample(seed=1)
        assert world.ground_truth()["m"].value == pytest.approx((2 * size - 1) / 3)
        tables.append(weakref.ref(world.compiled.program.document.data[0]))
    assert sum(table() is not None for table in tables) <= 4

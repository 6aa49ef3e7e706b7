import csv
import io
import json
import resource
import signal
import subprocess
import time

import pandas as pd
import pytest
from pyarrow import parquet
from support.commands import LINEAR, PROGRAM, lyra, saved

from lyra_dsl import __version__, load

MIXED = """\
covariates:
  plan: Categorical([0.3, 0.3, 0.4], labels=["=1+1", "a,b", "-1"])
outcomes:
  k: Poisson(3)
  count: k if k > 1 else missing
  half: k/2 if k < 4 else missing
"""


def test_csv_holds_the_sample_exactly():
    text = lyra("sample", "binary", "-n", "1e2", "--seed", 3, "-p", "beta=1/4", "--do", "x0=1", "--include", "p").stdout
    wanted = load("binary", beta=0.25).sample(100, 3, do={"x0": 1}, include=["p"])
    read = pd.read_csv(io.StringIO(text), dtype=str).map(float)
    pd.testing.assert_frame_equal(read, wanted, check_exact=True, check_dtype=False)


def test_parquet_holds_many_batches_and_how_to_draw_them_again(tmp_path):
    lyra("sample", "binary", "-n", 700_000, "--seed", 3, "-o", path := tmp_path / "a.parquet")
    world = load("binary")
    pd.testing.assert_frame_equal(pd.read_parquet(path), world.sample(700_000, 3), check_exact=True)
    record = json.loads(parquet.read_metadata(path).metadata[b"lyra"])
    wanted = {"spec_hash": world.fingerprint, "params": world.params, "seed": 3, "n": 700_000, "version": __version__}
    assert record == {"format": 1, "world": "binary", **wanted}


def test_metadata_holds_no_truth(tmp_path):
    text = LINEAR.replace("params:", "params:\n  secret: E[y(treat=1)]")
    lyra("sample", saved(tmp_path, text), "-o", path := tmp_path / "a.parquet")
    assert b"secret" not in parquet.read_metadata(path).metadata[b"lyra"]


def test_labels_and_missing_values_reach_parquet(tmp_path):
    lyra("sample", world := saved(tmp_path, MIXED), "--seed", 1, "-o", path := tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(path).astype({"count": "Int64"}), load(world).sample(seed=1))
    assert parquet.read_schema(path).field("count").type == "int64"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    text = lyra("sample", saved(tmp_path, MIXED), "--seed", 1, "--include", "-k").stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert header[-1] == "'-k"
    assert {row[0] for row in rows} == {"'=1+1", "a,b", "-1"}
    assert {row[2] for row in rows if int(row[1]) < 2} == {""}


def test_a_lone_missing_value_is_still_a_row(tmp_path):
    world = saved(tmp_path, "latent:\n  u: Uniform(0, 1)\noutcomes:\n  y: u if u < 0.5 else missing")
    assert len(pd.read_csv(io.StringIO(lyra("sample", world, "-n", 50).stdout))) == 50


def test_a_fresh_seed_is_told():
    first = lyra("sample", "l0", "-n", 5)
    assert lyra("sample", "l0", "-n", 5, "--seed", first.stderr.split()[-1]).stdout == first.stdout


@pytest.mark.parametrize(
    "options", ["-o a.xlsx", "-n 0", "-n x", "--seed -1", "--do treat", "-p beta=1 -p beta=2", "-p bta=1", "--rows z"]
)
def test_bad_input_prints_no_data(options):
    assert lyra("sample", "binary", *options.split(), exits=2).stdout == ""


def test_an_impossible_value_leaves_the_earlier_file(tmp_path):
    world = saved(tmp_path, "outcomes:\n  y: log(Normal(4.5, 1))")
    lyra("sample", world, "-n", "1e7", "--seed", 1, "-o", path := saved(tmp_path, "old", "out/a.parquet"), exits=2)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    path = saved(tmp_path, "old", "a.parquet")
    result = subprocess.run(
        [*PROGRAM, "sample", "l0", "-n", "1e6", "-o", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (2, f"error: can't write {path}: File too large\n")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_earlier_file(tmp_path, stop):
    path = saved(tmp_path, "old", "a.csv")
    with subprocess.Popen(
        [*PROGRAM, "sample", "l0", "-n", "1e8", "-o", path],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
    ) as process:
        while process.poll() is None and not any(file.stat().st_size > 100 for file in tmp_path.iterdir()):
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + stop)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_closed_pipe_ends_quietly():
    command = [*PROGRAM, "sample", "l0", "-n", "1e9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"treat,y\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)

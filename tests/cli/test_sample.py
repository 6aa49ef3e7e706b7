import csv
import io
import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import parquet
from support.commands import PROGRAM, lyra, saved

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
    lyra("sample", "binary", "-n", 700_000, "--seed", 3, "--provenance", "-o", path := tmp_path / "a.parquet")
    world = load("binary")
    pd.testing.assert_frame_equal(pd.read_parquet(path), world.sample(700_000, 3), check_exact=True)
    record = json.loads(parquet.read_metadata(path).metadata[b"lyra"])
    wanted = {"spec_hash": world.fingerprint, "params": world.params, "seed": 3, "n": 700_000, "version": __version__}
    assert record == {"format": 1, "world": "binary", **wanted}


def test_a_file_tells_nothing_of_its_world_but_the_data(tmp_path):
    """So two worlds that give the same data, from other names, params, settings and seeds, give the same bytes."""
    text = "params:\n  effect: 1\nlatent:\n  u: Uniform(0, 1)\noutcomes:\n  y: effect + u > 0"
    for name, value, seed in (("a", 3.7, 1), ("b", 0.2, 2)):
        options = ["-p", f"effect={value}", "--seed", seed, "--do", f"u=u+{value}", "-o", tmp_path / f"{name}.parquet"]
        lyra("sample", saved(tmp_path, text, f"{name}.yaml"), *options)
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()
    assert pd.read_parquet(tmp_path / "a.parquet").attrs == load(tmp_path / "a.yaml").sample().attrs == {}


def test_a_flipped_bit_fails_its_pages_checksum(tmp_path):
    lyra("sample", "l0", "--seed", 1, "-o", path := tmp_path / "a.parquet")
    assert len(pd.read_parquet(path, page_checksum_verification=True)) == 2000
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(OSError, match="CRC"):
        pd.read_parquet(path, page_checksum_verification=True)


def test_of_two_runs_on_one_file_one_is_kept_whole(tmp_path, monkeypatch):
    path, replace = tmp_path / "a.parquet", Path.replace

    def overtaken(draft, target):
        monkeypatch.setattr(Path, "replace", replace)
        lyra("sample", "l0", "-n", 100, "--seed", 2, "-o", path)
        replace(draft, target)

    monkeypatch.setattr(Path, "replace", overtaken)
    lyra("sample", "l0", "-n", 500, "--seed", 1, "-o", path)
    pd.testing.assert_frame_equal(pd.read_parquet(path), load("l0").sample(500, 1))
    assert list(tmp_path.iterdir()) == [path]


def test_labels_and_missing_values_reach_parquet(tmp_path):
    lyra("sample", world := saved(tmp_path, MIXED), "--seed", 1, "-o", path := tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(path), load(world).sample(seed=1))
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
    "options",
    [
        "-o a.xlsx",
        "--provenance",
        "-n 0",
        "-n 2.000",
        "-n x",
        "--seed -1",
        "--do treat",
        "-p beta=1 -p beta=2",
        "-p bta=1",
        "--rows z",
    ],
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


def test_csv_is_the_same_written_in_slices(tmp_path, monkeypatch):
    command = "sample", saved(tmp_path, MIXED), "-n", 25, "--seed", 1
    whole = lyra(*command).stdout
    monkeypatch.setattr("lyra_dsl.cli.tables._CELLS_AS_TEXT", 30)
    assert lyra(*command).stdout == whole


@pytest.mark.parametrize(
    "last", ["Poisson(3)", "Poisson(3)*10^12", "1 if x[1] > 0 else missing", "x[1]*inf", "\"'a'\""]
)
def test_a_wide_csv_is_written_as_a_narrow_one(last, tmp_path, monkeypatch):
    world = saved(tmp_path, f"n: 9\noutcomes:\n  x[j in 1..4]: Normal(0, 1)*10^(7*j - 15)\n  y: {last}")
    narrow = lyra("sample", world, "--seed", 1).stdout
    monkeypatch.setattr("lyra_dsl.cli.tables._MANY_COLUMNS", 2)
    monkeypatch.setattr("lyra_dsl.cli.tables._CELLS_AS_TEXT", 20)
    assert lyra("sample", world, "--seed", 1).stdout == narrow

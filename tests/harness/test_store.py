"""Keeping replications, and going on from them."""

import json
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support.coin_worlds import Trial, z_interval

import lyra_dsl
from lyra_dsl import WorldError, certify
from lyra_dsl.harness import run_study
from lyra_dsl.harness.fingerprint import Fingerprint


def logging_to(log, stop_at=None):
    """An estimator that leaves a byte for each call, and is interrupted once."""

    def logged(df):
        with log.open("a") as file:
            file.write(".")
        if log.stat().st_size == stop_at:
            raise KeyboardInterrupt
        if df.y[0] > 2.5:
            raise ValueError("an outlier")
        return z_interval(df)

    return logged


def test_the_folder_holds_every_replication_and_its_format(tmp_path):
    study = run_study("l0", ["ols", "diff_in_means"], 30, grid={"ate": [0, 1]}, out=tmp_path)
    stored = pd.read_parquet(tmp_path)
    assert sorted(stored.point) == sorted(study.replications().point)
    assert sorted(json.loads(text)["ate"] for text in set(stored.params)) == [0, 1]
    assert [pq.read_schema(path).metadata[b"lyra_format"] for path in tmp_path.iterdir()] == [b"1"] * 4


def test_an_interrupted_study_goes_on_and_a_longer_one_adds_to_it(tmp_path):
    log = tmp_path / "log"
    run = partial(certify, Trial(), logging_to(log, stop_at=90), n=20, workers=1, out=tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        run(100)
    kept = len(pd.read_parquet(tmp_path / "out"))
    assert 0 < kept < 90
    resumed = run(100)
    assert log.stat().st_size == 90 + 100 - kept
    run(40), run(130)
    assert log.stat().st_size == 90 + 130 - kept
    assert resumed.failures[0] > 0
    pd.testing.assert_frame_equal(resumed, certify(Trial(), logging_to(tmp_path / "other"), 100, n=20))


def test_a_killed_command_goes_on_where_it_stopped(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, time\n"
        "def mean(df):\n"
        "    time.sleep(float(os.environ.get('PAUSE', 0)))\n"
        "    print('.', end='', file=open(os.path.dirname(__file__) + '/log', 'a'))\n"
        "    return df.y.mean(), 0, 20\n"
    )
    out, estimator = tmp_path / "out", f"{tmp_path}/slow.py:mean"
    code = f"import lyra_dsl; lyra_dsl.certify('l0', {estimator!r}, 300, n=20, workers=1, out={str(out)!r})"
    with subprocess.Popen([sys.executable, "-c", f"import os; os.environ['PAUSE'] = '0.2'; {code}"]) as process:
        while process.poll() is None and not list(out.glob("[!.]*.parquet")):
            time.sleep(0.05)
        process.kill()
    kept = len(pd.read_parquet(out))
    (tmp_path / "log").unlink()
    resumed = certify("l0", estimator, 300, n=20, out=out)
    assert (tmp_path / "log").stat().st_size == 300 - kept < 300
    pd.testing.assert_frame_equal(resumed, certify("l0", estimator, 300, n=20))


WORLD = "name: w\nassignment:\n  treat: Bernoulli(0.5)\noutcomes:\n  y: 1*treat + Normal(0, 1)\ntruth: {ate: 1}"


@pytest.mark.parametrize(
    "change",
    [
        {"worlds": WORLD.replace("1*treat", "2*treat")},
        {"n": 31},
        {"seed": 1},
        {"estimators": {"z": partial(z_interval, shift=2)}},
    ],
)
def test_changed_work_is_never_mixed_in_and_the_old_is_kept(tmp_path, change):
    def run(worlds=WORLD, **options):
        return certify(
            lyra_dsl.loads(worlds), **{"estimators": {"z": partial(z_interval, shift=1)}, "n": 30, **options}
        )

    run(R=10, out=tmp_path)
    pd.testing.assert_frame_equal(run(R=20, out=tmp_path, **change), run(R=20, **change))
    assert sorted(pd.read_parquet(tmp_path).groupby("fingerprint").size()) == [10, 20]


@pytest.mark.parametrize(
    "source",
    [
        "from {0} import shift\ndef guess(df): return shift(), -9, 9",
        "import {0}\nclass guess:\n  def estimate(self, df): return {0}.shift(), -9, 9",
        "def guess(df):\n  from {0} import shift\n  return shift(), -9, 9",
    ],
)
def test_an_edit_to_a_helper_module_changes_the_estimator(tmp_path, monkeypatch, source):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine.py").write_text(source.format("my_helper"))
    for value in (1, 2, 1):
        (tmp_path / "my_helper.py").write_text(
            f"import functools\nK = {value}\n@functools.cache\ndef shift(): return K"
        )
        assert certify(Trial(), f"{tmp_path}/mine.py:guess", 4, out=tmp_path / "out")["mean"][0] == value
        del sys.modules["my_helper"]
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_fingerprint_follows_a_learners_settings_and_survives_cycles():
    from sklearn.linear_model import Ridge

    def using(alpha):
        state = {"learner": Ridge(alpha), "names": {"a", "b"}, "frame": pd.DataFrame({"a": ["x"], "b": [1.5]})}
        state["itself"] = state
        return Fingerprint(lambda df: state).hex

    assert using(1) == using(1) != using(2)


def test_a_file_of_another_format_or_a_damaged_one_is_refused_and_left_alone(tmp_path):
    certify(Trial(), "ols", 5, out=tmp_path)
    (path,) = tmp_path.iterdir()
    pq.write_table(pq.read_table(path).replace_schema_metadata({"lyra_format": "2"}), path)
    with pytest.raises(WorldError, match="has format 2"):
        certify(Trial(), "ols", 5, out=tmp_path)
    path.write_bytes(b"half a file")
    with pytest.raises(WorldError, match="damaged"):
        certify(Trial(), "ols", 5, out=tmp_path)
    with pytest.raises(WorldError, match="cannot keep results"):
        certify(Trial(), "ols", 5, out=path)
    assert path.read_bytes() == b"half a file"

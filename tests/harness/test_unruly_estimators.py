"""Estimators that crash, hang, print, wander off or swallow Ctrl-C."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from support.coin_worlds import Trial, z_interval
from support.commands import PROGRAM

from lyra_dsl import certify, load
from lyra_dsl.harness import notices
from lyra_dsl.harness.backlog import Backlog
from lyra_dsl.harness.replication import Crash

pytestmark = pytest.mark.slow

UNRULY = """\
import ctypes, os, pathlib, subprocess, time
HOME, LOG = pathlib.Path.cwd(), open("log", "a")
os.system("echo importing")
os.chdir("elsewhere")

def leaving(df):
    os._exit(0)

def crashing(df):
    if df.y[0] == {fatal!r}:
        ctypes.string_at(0)
    return df.y.mean(), 0, 20

def noisy(df):
    ctypes.CDLL(None).printf(b"from C")
    subprocess.run(["echo", "from a subprocess"])
    LOG.write(".")
    point = int(open("point").read())
    os.chdir("/")
    return point, 0, 20

class Model:
    alive = 0
    def __init__(self):
        self.itself = self
        Model.alive += 1
    def __del__(self):
        Model.alive -= 1

def cyclic(df):
    Model()
    rows = [[] for _ in range(5000)]
    return {{"point": 0, "alive": Model.alive}}

def hanging(df):
    while df.y[0] == {fatal!r}:
        try:
            (HOME / "worker").touch()
            time.sleep(60)
        except:
            pass
    return df.y.mean(), 0, 20
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`lyra certify`, with estimators that misbehave on seed 3."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "point").write_text("7")
    (tmp_path / "unruly.py").write_text(UNRULY.format(fatal=float(load("l0").sample(20, 3).y[0])))
    return lambda line: [*PROGRAM, "certify", "l0", "-n", "20", "-R", "12", "-j", "1", *line.split()]


def run(words):
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def test_models_that_hold_cycles_are_freed_as_a_study_goes(command):
    (result,) = json.loads(run(command("-e unruly.py:cyclic --json")).stdout)["results"]
    assert result["mean_alive"] == 0


def test_crashes_are_failures_with_seeds_and_a_resumed_run_survives_them(command):
    (first, again) = (
        run(command(f"-e unruly.py:crashing {more} --out runs --json")) for more in ("-e unruly.py:leaving", "")
    )
    crashing, leaving = json.loads(first.stdout)["results"]
    assert (first.returncode, again.returncode) == (1, 1)
    assert (crashing["failures"], crashing["failure_seed"]) == (1, 3) and "SIGSEGV" in crashing["failure"]
    assert (leaving["failures"], leaving["failure_seed"]) == (12, 0) and "status 0" in leaving["failure"]
    assert json.loads(again.stdout)["results"] == [crashing | {"seconds": ANY}] and "Reused 11" in again.stderr


@pytest.mark.parametrize(("crashing", "failures"), [(range(0, 40, 4), 10), (range(10, 18), 30)])
def test_only_crashes_in_neighbouring_replications_end_an_estimators_run(crashing, failures):
    backlog = Backlog(SimpleNamespace(estimators=["mine"]), 40)
    for index in crashing:
        backlog.want(np.arange(40) >= index)
        for _ in range(2):
            backlog.record_crash(Crash(backlog.take(1), (0, index), "it exited"))
    assert len(backlog.ledgers[0].errors) == failures


def test_no_output_or_change_of_folder_reaches_the_results(command, tmp_path):
    done = run(command("-e unruly.py:noisy --json --out runs --report page.html"))
    assert json.loads(done.stdout)["results"][0]["mean"] == 7
    assert done.stderr.count("from C") == done.stderr.count("from a subprocess") == 12
    assert len(pd.read_parquet(tmp_path / "runs")) == 12 and (tmp_path / "page.html").exists()
    assert (tmp_path / "log").read_text() == "." * 12


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_names_the_seed_and_leaves_no_worker(command, tmp_path, stop):
    with subprocess.Popen(command("-e unruly.py:hanging --out runs"), stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "worker").exists():
            time.sleep(0.05)
        process.send_signal(stop)
        _, said = process.communicate(timeout=30)  # a worker that lived on would hold the pipe open
    assert pd.read_parquet(tmp_path / "runs").error.count() == 0
    assert stop == signal.SIGKILL or "unruly.py:hanging on seed 3 of l0" in said


@pytest.mark.parametrize("is_named", [False, True])
def test_a_fit_that_takes_long_is_named(is_named, command, tmp_path, monkeypatch):
    monkeypatch.setattr(notices, "_FIRST_DELAY", 0.1)
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = (
        "import time\ndef slow(df):\n    for _ in range(600):\n"
        "        if 'slow on seed 0 of l0 (n=20)' not in open('said').read(): time.sleep(0.05)\n"
        "    return 0, 0, 0"
    )
    (tmp_path / "slow.py").write_text(source)
    exec(source, namespace := {})
    with (tmp_path / "said").open("w") as said, contextlib.redirect_stderr(said):
        certify("l0", {"slow": "slow.py:slow" if is_named else namespace["slow"]}, 2, n=20, workers=1)
    assert "slow on seed 0 of l0 (n=20)" in (tmp_path / "said").read_text()


def test_ctrl_c_that_a_function_swallows_still_stops_the_study(tmp_path):
    def swallowing(df):
        try:
            if df.y[0] == Trial().sample(20, 3).y[0]:
                signal.raise_signal(signal.SIGINT)
            return z_interval(df)
        except BaseException:
            return None

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        certify(Trial(), swallowing, 9, n=20, workers=1, out=tmp_path)
    signal.signal(signal.SIGINT, usual)
    assert pd.read_parquet(tmp_path).error.count() == 0


def test_a_function_that_changes_folder_misplaces_nothing(command, tmp_path):
    found = certify(Trial(), lambda df: os.chdir("elsewhere") or z_interval(df), 5, out="runs")
    assert found.failures[0] == 0 and tmp_path.samefile(".")
    assert len(pd.read_parquet(tmp_path / "runs")) == 5


SCRIPT = """\
import ctypes, lyra_dsl, threadpoolctl
def crashing(df):
    return ctypes.string_at(0) if df.y[0] == {fatal!r} else (1, 0, 9)
def threads(df):
    import sklearn
    return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()), 0, 9
print(lyra_dsl.certify("l0", crashing, 5, n=20, out="runs").failure_seed[0])
print(lyra_dsl.certify("l0", threads, 2, n=20, workers=1)["mean"][0])
"""


def test_a_function_that_crashes_its_script_is_named_and_the_next_run_survives(command):
    script = [sys.executable, "-c", SCRIPT.format(fatal=float(load("l0").sample(20, 3).y[0]))]
    first, again = run(script), run(script)
    assert first.returncode == -signal.SIGSEGV and "crashing on seed 3" in first.stderr
    assert again.stdout.split() == ["3", "1.0"]  # and a library that it imports late has one thread

"""Results are the same wherever they ran."""

import os
import signal
import socket
import threading
import time
from random import gauss

import numpy as np
import pandas as pd
import pytest
from numpy.random import normal
from scipy.stats import norm
from support.coin_worlds import Trial, z_interval
from threadpoolctl import threadpool_info

from lyra_dsl import WorldError
from lyra_dsl.harness import dispatch, pools, run_study


@pytest.fixture
def started(monkeypatch):
    """Whether each local pool that gets started is a fork."""
    forks, real = [], pools.local_pool
    monkeypatch.setattr(pools, "local_pool", lambda workers, fork: forks.append(fork) or real(workers, fork))
    return forks


@pytest.fixture
def eager(monkeypatch):
    """Workers are always worth starting."""
    monkeypatch.setattr(dispatch, "_FORK_SECONDS", 0)
    monkeypatch.setattr(dispatch, "_LAUNCH_SECONDS", 0)


def fits(*arguments, **options):
    return run_study(*arguments, **options).replications()


def test_a_small_job_starts_no_workers(started):
    fits(Trial(), z_interval, 20, n=20, workers=2)
    assert started == []


def test_built_ins_on_workers_give_the_serial_bits(started, eager):
    job = ("l1", ["diff_in_means", "dml"], 12)
    options = {"grid": {"n": [200, 300]}}
    pd.testing.assert_frame_equal(fits(*job, workers=2, **options), fits(*job, workers=1, **options), check_exact=True)
    assert len(started) == 1


def test_users_code_on_fresh_workers_gives_the_serial_bits_on_one_thread(started, eager):
    def bootstrap(df):
        point = np.random.choice(df.y, 30).mean() + normal() + gauss() + norm.rvs()
        return point, -os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    spread, serial = (fits(Trial(), bootstrap, 12, workers=workers) for workers in (2, 1))
    assert list(spread.point) == list(serial.point)
    assert started == [False] and spread.low.nunique() > 1
    assert set(spread.high) == set(serial.high) == {1}


def test_what_cannot_be_pickled_runs_here(started, eager):
    lock = threading.Lock()

    def locked(df):
        with lock:
            return z_interval(df)

    assert fits(Trial(), locked, 10, workers=2).error.isna().all()
    assert started == []


def test_a_crashed_worker_is_reported(eager):
    here = os.getpid()
    with pytest.raises(WorldError, match="worker process died"):
        fits(Trial(), lambda df: z_interval(df) if os.getpid() == here else os._exit(1), 10, workers=2)


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_result(tmp_path):
    from distributed import LocalCluster

    def signing(df):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.01)
        return np.add(z_interval(df), np.random.normal())

    def fatal_once(df):
        """Kills the first worker to get here after both have worked."""
        if os.getpid() != here and len(list(tmp_path.glob("[0-9]*"))) == 2:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return z_interval(df)

    here, job = os.getpid(), ("binary", ["diff_in_means", signing, fatal_once], 100)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        on_dask = fits(*job, n=100, scheduler=cluster.scheduler_address)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(on_dask, fits(*job, n=100, workers=1), check_exact=True)


@pytest.mark.parametrize("address", ["127.0.0.1", "tpc://127.0.0.1", ""])
def test_a_malformed_address_is_reported(address):
    with pytest.raises(WorldError, match="cannot reach a Dask scheduler"):
        fits(Trial(), "ols", 5, scheduler=address)


def test_an_absent_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(WorldError, match="cannot reach a Dask scheduler"):
            fits(Trial(), "ols", 5, scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")

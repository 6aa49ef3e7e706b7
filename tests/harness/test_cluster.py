"""Studies on a Dask cluster of this machine."""

import asyncio
import os
import signal
import socket

import numpy as np
import pandas as pd
import pytest
from support.coin_worlds import Trial, z_interval

from lyra_dsl import WorldError, load
from lyra_dsl.harness import cluster, run_study

pytestmark = pytest.mark.slow

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def fits(*arguments, **options):
    return run_study(*arguments, **options).replications()


@pytest.fixture(scope="module")
def local():
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **LOOPBACK) as started:
        yield started


def test_losing_the_last_worker_is_said_and_the_result_is_the_serial_one(local, tmp_path, monkeypatch):
    nanny, said = local.workers[0], []
    replace_worker = nanny.instantiate

    async def once_it_is_said():
        """Or the new worker might join before the study has looked."""
        for _ in range(400):
            if not said:
                await asyncio.sleep(0.05)
        return await replace_worker()

    monkeypatch.setattr(nanny, "instantiate", once_it_is_said)
    monkeypatch.setattr(cluster, "say", said.append)

    def fatal_once(df):
        if os.getpid() != here and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker, which its nanny then replaces
        return np.add(z_interval(df), np.random.normal())

    here, job = os.getpid(), ("binary", ["diff_in_means", fatal_once], 30)
    on_dask = fits(*job, n=100, scheduler=local.scheduler_address)
    assert said[0].startswith("No worker is left")
    pd.testing.assert_frame_equal(on_dask, fits(*job, n=100, workers=1), check_exact=True)


def test_a_file_travels_with_its_helpers_and_its_crash_names_a_seed(local, tmp_path):
    (tmp_path / "far_helper.py").write_text("import os\nSHIFT = 7\nos.remove(__file__)")
    (tmp_path / "far.py").write_text(
        "import os, numpy as np, far_helper\n"
        "def fit(df):\n"
        "    if np.random.get_state()[1][0] == 2**32 - 1 - 3: os._exit(0)\n"
        "    return df.head(1).eval('0*y + @far_helper.SHIFT')[0], 0, 9"
    )
    found = fits("l0", f"{tmp_path}/far.py:fit", 5, n=20, scheduler=local.scheduler_address)
    assert list(found.point.fillna(0)) == [7, 7, 7, 0, 7]
    assert found.error[3] == "the process died: it exited with status 0"


def test_a_worker_on_another_python_is_refused(local, monkeypatch):
    monkeypatch.setattr(cluster, "_versions", lambda: "Python 3.99")
    with pytest.raises(WorldError, match=r"a Dask worker has Python 3.* needs Python 3.99"):
        fits("l0", "ols", 5, scheduler=local.scheduler_address)


@pytest.mark.parametrize("address", ["127.0.0.1", "tpc://127.0.0.1", ""])
def test_a_malformed_address_is_reported(address):
    with pytest.raises(WorldError, match="cannot reach a Dask scheduler"):
        fits(Trial(), "ols", 5, scheduler=address)


def test_an_absent_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(WorldError, match="cannot reach a Dask scheduler"):
            fits(Trial(), "ols", 5, scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")


def test_a_table_reaches_a_cluster_that_lacks_its_file(local, tmp_path):
    (tmp_path / "rows.csv").write_text("kg\n1.5\n2.5\n7\n")
    (tmp_path / "w.yaml").write_text(
        "data: {t: {file: rows.csv, rows: resample}}\nassignment: {treat: Bernoulli(0.5)}\n"
        "outcomes: {y: t.kg + treat}\ntruth:\n  ate: E[y(treat=1) - y(treat=0)]"
    )
    job, grid = (load(tmp_path / "w.yaml"), "diff_in_means", 10), {"n": [40, 60]}
    (tmp_path / "rows.csv").unlink()
    on_dask = fits(*job, grid=grid, scheduler=local.scheduler_address)
    pd.testing.assert_series_equal(on_dask.point, fits(*job, grid=grid, workers=1).point, check_exact=True)

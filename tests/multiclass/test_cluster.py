"""The same results from a Dask cluster of processes, which these tests start on loopback."""

import os
import signal
from unittest import mock

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from svmqp import SVC, SoftMargin, tune
from svmqp.kernels import RBF
from svmqp.numerics.threads import thread_count
from svmqp.parallel import run_tasks

X, y = load_digits(n_class=6, return_X_y=True)
X, y = X[:400] / 16, y[:400]
GRID = {"C": [0.1, 1, 10], "kernels": [RBF(0.01), RBF(0.1), RBF(1.0)], "cv": 4}
SCORES = ["train_score", "validation_score", "status"]


@pytest.fixture(scope="module")
def client():
    # Lift Dask's own limit, so that only svmqp's keeps a task to one thread.
    threads = {
        f"distributed.nanny.pre-spawn-environ.{name}_NUM_THREADS": 2
        for name in ("OMP", "OPENBLAS", "MKL")
    }
    with (
        mock.patch.dict(os.environ),  # Dask writes those limits into this process's too.
        dask.config.set(threads),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_class_pairs(client, monkeypatch):
    monkeypatch.setattr("svmqp.recovery.stacked.FEWEST_VARIABLES", 1)
    with joblib.parallel_config(backend="dask"):
        client.get_task_stream()
        remote = SVC().fit(X, y)
    assert any("batch" in str(task["key"]) for task in client.get_task_stream())
    local = SVC().fit(X, y)
    assert_array_equal(remote.dual_coef_, local.dual_coef_)
    assert_array_equal(remote.decision_function(X), local.decision_function(X))


def test_data_is_sent_once_and_a_task_keeps_to_one_thread(client):
    pickled = []

    class Data:
        def __reduce__(self):
            pickled.append(True)
            return np.ones, (10,)

    def task(data, item):
        return os.getpid(), thread_count(), data.sum() + item

    with joblib.parallel_config(backend="dask"):
        pids, threads, sums = zip(*run_tasks(task, Data(), range(40), None), strict=True)
    assert sums == tuple(range(10, 50))
    assert os.getpid() not in pids
    assert set(threads) == {1}
    assert set(client.run(thread_count).values()) == {2} or joblib.cpu_count() == 1
    assert len(pickled) == 1


@pytest.mark.parametrize("survivors", [1, 0])
def test_workers_killed_mid_run(client, tmp_path, survivors):
    """With no survivor, every copy of the data on a worker is lost too."""
    client.wait_for_workers(2)
    workers = set(client.run(os.getpid).values())

    def accuracy(model, points, labels):
        if os.getpid() in workers and model.kernel.gamma == 0.1:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                for pid in [*(workers - {os.getpid()}), os.getpid()][survivors:]:
                    os.kill(pid, signal.SIGKILL)
        return (model.predict(points) == labels).mean()

    svm = SoftMargin(X, y % 2)
    with joblib.parallel_config(backend="dask"):
        remote = tune(svm, **GRID, scoring=accuracy)
    assert remote.to_frame()[SCORES].equals(tune(svm, **GRID).to_frame()[SCORES])
    client.wait_for_workers(2)
    assert len(workers & set(client.run(os.getpid).values())) == survivors


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_on_one_machine(backend):
    svm = SoftMargin(X, y % 2)
    # Arrays of any size reach the workers as read-only memory maps, as large ones do.
    with joblib.parallel_config(backend=backend, n_jobs=2, max_nbytes=0):
        spread, model = tune(svm, **GRID), SVC().fit(X, y)
    assert spread.to_frame()[SCORES].equals(tune(svm, **GRID).to_frame()[SCORES])
    assert_array_equal(model.dual_coef_, SVC().fit(X, y).dual_coef_)

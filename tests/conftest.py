import gc
import os
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
# Idle BLAS and OpenMP threads would spin on the cores that the other test processes need.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# The same examples on every run, and no deadline: a first call may have to compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """The whole suite gets a process for each core. Chosen tests run in this process."""
    return 0 if config.option.file_or_dir or config.option.keyword else None


def pytest_collection_finish():
    """The modules and the tests live to the end, so the garbage collector need not scan them."""
    gc.freeze()


def pytest_runtest_setup():
    """The peers shuffle by global generators, and the tests do not always run in one order."""
    np.random.seed(0)  # noqa: NPY002
    if peer := sys.modules.get("liblinear.liblinear"):
        peer.liblinear.srand(1)


@pytest.fixture
def overlapping():
    """A function that makes two classes which no hyperplane separates."""

    def make(n=60, p=3, seed=0):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n, p))
        return X, np.where(X[:, 0] + 0.7 * random.normal(size=n) > 0, 1, -1)

    return make


@pytest.fixture
def step_by_step(monkeypatch):
    """Sends a small problem by the routes that a large one takes."""
    monkeypatch.setattr("svmqp.engine.small.stacks.MOST_ALONE", 0)
    monkeypatch.setattr("svmqp.engine.small.stacks.MOST_AMONG_MANY", 0)
    monkeypatch.setattr("svmqp.engine.small.attempts.MOST_ON_PATH", 0)


@pytest.fixture(scope="session")
def declared_backends():
    """Those that pyproject.toml installs. Others may lack a licence, accuracy or multipliers."""
    return {"CLARABEL", "ECOS", "HIGHS", "OSQP", "PIQP", "SCIPY", "SCS"}

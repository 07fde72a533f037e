"""What a solve may and may not do to the process that it runs in."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import svmqp
from svmqp.kernels import RBF, Linear, Precomputed

KERNELS = [Linear(), RBF(0.3)]
PRELUDE = """
import os, numpy as np, svmqp
X = np.random.default_rng(0).normal(size=(3000, 4))
svm = svmqp.SoftMargin(X, X[:, 0] * X[:, 1] > X[:, 2] / 3, kernel=svmqp.kernels.RBF(0.3))
first = svmqp.solve(svm)
"""


def blas_threads():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_inputs_are_neither_changed_nor_kept(kernel, store, overlapping):
    (original, y), weights = overlapping(), np.arange(60.0)
    X = store(original)
    svm = svmqp.SoftMargin(X, y, kernel=kernel, sample_weight=weights)
    solution = svmqp.solve(svm)
    scores = solution.decision_function(original)
    assert (original == X).all()
    assert (weights == np.arange(60)).all()
    X *= 0
    y[:], weights[:] = 1, 1
    assert np.array_equal(solution.decision_function(original), scores)
    assert np.array_equal(svmqp.solve(svm.replace(kernel=kernel)).alpha, solution.alpha)


@pytest.mark.parametrize("kernel", [*KERNELS, Precomputed()])
def test_every_kind_of_array_gives_the_same_answer(kernel, overlapping, tmp_path):
    X, y = overlapping()
    X = np.round(4 * X)
    X = X @ X.T if kernel.is_pairwise else X
    np.save(tmp_path / "X.npy", X)
    expected = svmqp.solve(svmqp.SoftMargin(X, y, kernel=kernel)).decision_function(X)
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), X.repeat(2, axis=1)[:, ::2]
    for Z in (
        mapped,
        strided,
        np.asfortranarray(X),
        X.astype(int),
        X.astype("f4"),
        X.astype(">f8"),
    ):
        solution = svmqp.solve(svmqp.SoftMargin(Z, y, kernel=kernel))
        assert np.array_equal(solution.decision_function(Z), expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_threads_change_nothing(kernel, overlapping):
    svm, before = svmqp.SoftMargin(*overlapping(3000), kernel=kernel), blas_threads()
    with threadpool_limits(1):
        alone = svmqp.solve(svm)
    with ThreadPoolExecutor(4) as pool:
        for solution in pool.map(svmqp.solve, [svm] * 8):
            assert np.array_equal(solution.alpha, alone.alpha)
            assert solution.b == alone.b
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_solves_alike():
    script = PRELUDE + (
        "if (child := os.fork()) == 0:\n"
        "    os._exit(0 if np.array_equal(svmqp.solve(svm).alpha, first.alpha) else 1)\n"
        "assert os.waitpid(child, 0)[1] == 0"
    )
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_long_solve():
    script = PRELUDE + (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "X = np.random.default_rng(0).normal(size=(400_000, 20))\n"
        "noise = svmqp.SoftMargin(X, X[:, 0] * 1e6 % 2 > 1, 100, kernel=svmqp.kernels.RBF(0.1))\n"
        "with svmqp.engine.watching(lambda gap: print(gap, flush=True)):\n"
        "    svmqp.solve(noise)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            # Left alone, this solve would run for hours.
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_it_runs_with_nowhere_to_keep_compiled_code(tmp_path):
    package = tmp_path / "svmqp"
    shutil.copytree(
        Path(svmqp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in each cache folder's place stops even root from writing there.
    for folder in [tmp_path, *{path.parent for path in package.rglob("*.py")}]:
        (folder / "__pycache__").touch()
    blocked = str(tmp_path / "__pycache__")
    settings = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": blocked}
    script = "import svmqp; print(svmqp.__file__, svmqp.solve(svmqp.SoftMargin([0, 2], [0, 1])).w)"
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | settings, text=True
    )
    assert output.split() == [str(package / "__init__.py"), "[1.]"]
    assert not list(tmp_path.rglob("*.nbi"))

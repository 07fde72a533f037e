"""What a solve may and may not do to the process that it runs in."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import svmqp
from svmqp.kernels import RBF, Linear, Precomputed
from svmqp.numerics import compiling, threads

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
    # The engine's functions are declared on import. Compiling one of the kernels' is enough.
    script = "import svmqp.solving; print(svmqp.__file__, svmqp.kernels.RBF(1)([2]))"
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | settings, text=True
    )
    assert output.split() == [str(package / "__init__.py"), "[[1.]]"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_compiled_code_is_kept_until_a_file_that_it_inlines_changes(tmp_path):
    package = tmp_path / "svmqp"
    (package / "numerics").mkdir(parents=True)
    shutil.copy(compiling.__file__, package / "numerics")
    files = {
        "__init__": "",
        "constants": "STEP = 1",
        "unrelated": "",
        "inner": "from svmqp import (\n    constants,\n)\n"
        "from svmqp.numerics.compiling import inlined\n"
        "@inlined\ndef step(x): return x + constants.STEP",
        "outer": "from svmqp.inner import step\nfrom svmqp.numerics.compiling import compiled\n"
        "@compiled\ndef twice(x): return step(step(x))",
    }
    script = (
        "import numba; from svmqp.outer import twice\n"
        "print(twice(0), len(twice.stats.cache_hits), bool(numba.config.CACHE_LOCATOR_CLASSES))"
    )

    def run_after_writing(**sources):
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source)
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert run_after_writing(**files) == ["2", "0", "False"]
    assert run_after_writing(unrelated="x = 1") == ["2", "1", "False"]
    assert run_after_writing(constants="STEP = 5") == ["10", "0", "False"]


def test_every_import_within_the_package_is_one_that_the_stamp_follows():
    unfollowed = re.compile(r"^(import svmqp|from \.)", re.MULTILINE)
    for source in compiling.PACKAGE.rglob("*.py"):
        text = source.read_text("utf-8")
        assert "numerics.compiling" not in text or not unfollowed.search(text), source


class FakeBlas:
    """A library as threadpoolctl shows it, with a limit for each thread where the real one has."""

    def __init__(self, api, layer, default):
        self.internal_api, self.threading_layer, self.default = api, layer, default
        self.state = threading.local() if layer in ("openmp", "intel") else SimpleNamespace()

    @property
    def num_threads(self):
        return getattr(self.state, "limit", self.default)

    def set_num_threads(self, count):
        self.state.limit = count

    def info(self):
        return {"threading_layer": self.threading_layer}


@pytest.fixture
def loaded(monkeypatch):
    """The list of BLAS libraries that threadpoolctl will find, on a machine of eight CPUs."""
    found = SimpleNamespace(lib_controllers=[])
    monkeypatch.setattr(threads.ThreadpoolController, "select", lambda *_, **__: found)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "_libraries", cache(threads._libraries.__wrapped__))
    for name in threads.LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return found.lib_controllers


@pytest.mark.parametrize("serial", [("openblas", "disabled"), ("mkl", "sequential")])
def test_a_blas_built_without_threads_limits_nothing(loaded, serial):
    loaded += [FakeBlas("openblas", "pthreads", 4), FakeBlas(*serial, 1)]
    assert threads.thread_count() == 4


@pytest.mark.parametrize(("value", "count"), [("1", 1), ("3,2", 3), ("", 8), ("0", 8), ("x", 8)])
def test_the_environment_limits_a_blas_that_cannot_be_seen(loaded, monkeypatch, value, count):
    loaded.append(FakeBlas("openblas", "disabled", 1))
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.thread_count() == count


@pytest.mark.skipif(os.name == "nt", reason="OpenMP's limit is process-wide there")
@pytest.mark.parametrize(
    "kind", [("openblas", "pthreads"), ("openblas", "openmp"), ("mkl", "intel")], ids=str
)
def test_overlapping_holds_keep_and_restore_every_threads_limit(loaded, kind):
    loaded.append(blas := FakeBlas(*kind, 4))
    first, second = threads.serial_blas(), threads.serial_blas()
    with ThreadPoolExecutor(1) as other:

        def there(function, *arguments):
            return other.submit(function, *arguments).result()

        first.__enter__()
        there(second.__enter__)
        assert (blas.num_threads, there(lambda: blas.num_threads)) == (1, 1)
        assert (threads.thread_count(), there(threads.thread_count)) == (4, 4)
        first.__exit__(None, None, None)
        assert there(lambda: blas.num_threads) == 1
        there(second.__exit__, None, None, None)
        assert (blas.num_threads, there(lambda: blas.num_threads)) == (4, 4)

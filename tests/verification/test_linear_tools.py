"""Run to convergence, each tool must reach the optimum of the problem that is stated for it."""

import numpy as np
import pytest
from scipy import sparse

from svmqp import verify_model

liblinearutil = pytest.importorskip("liblinear.liblinearutil", reason="needs the peers extra")
svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")

# LIBSVM's float32 cache leaves about this much, however long it runs.
CACHE_TOL = 2e-5


def amounts(X):
    return X @ [1, -2, 0.5] + 3 + np.sin(np.arange(len(X)))


def liblinear_file(path, X, y, options):
    model = liblinearutil.train(y, sparse.csr_matrix(X), f"-q -e 1e-10 {options}")
    liblinearutil.save_model(str(path / "model"), model)
    return path / "model"


@pytest.mark.parametrize(
    ("solver", "bias"),
    [
        *((s, bias) for s in (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13) for bias in ("", "-B 2")),
        *((s, bias) for s in (0, 2, 5, 6, 11) for bias in ("-B 1", "-B 1 -R")),
    ],
)
def test_every_liblinear_solver(lab, tmp_path, solver, bias):
    X, codes = lab.blobs(1, classes=3 if bias == "-B 2" else 2, shift=0.0)
    y, options, settings = np.array([7, 2, 4])[codes], "-w7 2", {"class_weight": {7: 2}}
    if solver > 10:
        y, options, settings = amounts(X), "-p 0.3", {"epsilon": 0.3}
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.25 {options} {bias}")
    verdict = verify_model(path, X, y, C=0.25, **settings)
    assert verdict.optimal
    assert any("-R" in line for line in verdict.unchecked) == ("-R" in bias)


@pytest.mark.parametrize("solver", [0, 4, 6, 11])
def test_another_C_fails(lab, tmp_path, solver):
    X, y = lab.blobs(1)
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.5 -B 1")
    verdict = verify_model(path, X, y, C=1)
    assert verdict.outcome == "not_optimal"
    assert not any("-R" in line for line in verdict.unchecked)


def test_the_intercept_can_be_stated(lab, tmp_path):
    X, y = lab.blobs(0)
    path = liblinear_file(tmp_path, X, y, "-s 2 -B 1 -R")
    assert verify_model(path, X, y, C=1, intercept_mode="free")
    assert verify_model(path, X, y, C=1, intercept_mode="penalized").codes == ("free_intercept",)


@pytest.mark.parametrize("options", ["-c 2", "-s 1 -n 0.3", "-s 2 -n 0.23", "-s 3 -p 0.3", "-s 4"])
def test_libsvm_s_model_in_memory_knows_its_settings(lab, options):
    X, y = lab.blobs(0, classes=3)
    y = amounts(X) if options[:4] in ("-s 3", "-s 4") else 5 - y
    verdict = verify_model(svmutil.svm_train(y, X, f"-q -e 1e-10 {options}"), X, y, tol=CACHE_TOL)
    assert (verdict.outcome, verdict.unchecked) == ("optimal", ())


def test_other_models_in_memory(lab, tmp_path):
    X, y = lab.blobs(0)
    weighted = svmutil.svm_train(y, X, "-q -e 1e-10 -c 0.3 -w1 2")
    assert verify_model(weighted, X, y, tol=CACHE_TOL)
    assert not verify_model(weighted, X, y, class_weight={1: 3}, tol=CACHE_TOL)
    svmutil.svm_save_model(path := str(tmp_path / "model"), weighted)
    assert verify_model(svmutil.svm_load_model(path), X, y, tol=CACHE_TOL)
    K = lab.rbf(X, 0.3)
    rows = [dict(enumerate([at, *row])) for at, row in enumerate(K.tolist(), 1)]
    assert verify_model(svmutil.svm_train(y, rows, "-q -e 1e-10 -t 4"), K, y, tol=CACHE_TOL)
    assert verify_model(liblinearutil.train(y, X, "-q -s 0 -e 1e-12 -B 2"), X, y, C=1)


@pytest.mark.parametrize("solver", [0, 4, 5, 6])
def test_another_C_is_named_in_the_primal(lab, tmp_path, solver):
    X, y = lab.blobs(1)
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.3 -B 2")
    (finding,) = verify_model(path, X, y, C=1).findings
    assert finding.code == "C_scale"
    # With the hinge, a whole range of C may share the optimum.
    assert verify_model(path, X, y, C=finding.value, tol=1e-4)


@pytest.mark.parametrize(
    ("solver", "bias"), [(0, "-B 1 -R"), (1, "-B 2"), (2, ""), (4, ""), (5, "-B 2"), (6, "-B 1 -R")]
)
def test_the_default_tolerance_is_told_from_other_rows(lab, tmp_path, solver, bias):
    X, y = lab.blobs(1, n=120)
    X, options = X * ([1, 30, 0.5] if solver != 4 else 1), f"-s {solver} -c 3 {bias}"
    loose = liblinearutil.train(y, X, f"-q {options}")
    assert verify_model(loose, X, y, C=3).codes == ("not_converged",)
    (finding,) = verify_model(liblinear_file(tmp_path, X[:50], y[:50], options), X, y, C=3).findings
    assert finding.code == "unexplained"
    assert "-e 1e-8" in finding.message

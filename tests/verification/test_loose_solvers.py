"""`kkt_tol`, and the causes that are named, on LIBSVM's real answers."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

from benchmarks.diagnosis import FAULTS, Trial
from svmqp import InputError, SoftMargin, describe, solve, verify, verify_model
from svmqp.kernels import RBF
from svmqp.verification import verify_answer


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_or_left_unexplained(fault):
    code, plant = FAULTS[fault]
    svm, answer = plant(Trial(13 if "alone" in fault else 16))
    verdict = verify(svm, **answer, kkt_tol=1e-3)
    assert verdict.codes == (() if fault.startswith("none") else (code or "unexplained",))
    assert verdict.optimal == fault.startswith("none")


@pytest.mark.parametrize(
    "model", [SVC(C=5), NuSVC(nu=0.3), SVR(C=5), NuSVR(), OneClassSVM()], ids=str
)
def test_default_libsvm_passes_only_with_kkt_tol(lab, model):
    X, y = lab.blobs(3, n=120)
    strict = verify_model(model.fit(X, y), X, y)
    assert (strict.outcome, strict.codes) == ("not_optimal", ("not_converged",))
    assert "solves the right problem, to a loose tolerance" in str(strict)
    assert strict.findings[0].value < 1e-3
    verdict = verify_model(model, X, y, kkt_tol=1e-3)
    assert verdict
    assert "optimal to a KKT tolerance of 0.001" in str(verdict)
    assert verdict.to_dict()["kkt_tol"] == 1e-3
    assert not verify_model(model, X, y, kkt_tol=1e-5)


def test_the_violation_is_the_one_worked_out_by_hand(lab):
    X, y = lab.blobs(0)
    K, signs = lab.rbf(X, 0.3), 2.0 * y - 1
    alpha, b = lab.smo(K, signs, 1.0, tol=5e-3)
    misses = 1 - signs * (K @ (alpha * signs) - b)
    worst = max(misses[alpha < 1].max(), -misses[alpha > 0].min())
    svm = SoftMargin(X, y, kernel=RBF(0.3))
    for offset in ({"b": b}, {}):
        assert verify(svm, alpha=alpha, **offset, kkt_tol=1.01 * worst)
        assert not verify(svm, alpha=alpha, **offset, kkt_tol=0.99 * worst)
    assert not verify(svm, alpha=alpha, b=b + 0.01, kkt_tol=1.01 * worst)


def test_a_float32_cache_is_allowed_for_until_it_spoils_the_model(lab):
    X, y = lab.blobs(0, n=60, shift=40)
    verdict = verify_model(SVC(kernel="linear", C=2).fit(X, y), X, y, kkt_tol=1e-3)
    assert verdict
    assert verdict.kkt_violations.max() > 1e-3
    X, y = (part[::3] for part in load_breast_cancer(return_X_y=True))
    verdict = verify_model(SVC(kernel="linear", C=0.1).fit(X * 2, y), X * 2, y, kkt_tol=1e-3)
    assert verdict.codes == ("float32_kernel",)


def test_a_nearby_problem_fails_though_its_violation_is_small(lab):
    svm = SoftMargin(*lab.blobs(0), C=5, kernel=RBF(0.3))
    other = solve(svm.replace(kernel=RBF(0.3001)))
    verdict = verify(svm, alpha=other.alpha, b=other.b, kkt_tol=1e-3)
    assert verdict.kkt_violations.max() < 1e-3
    assert verdict.codes == ("gamma_scale",)


def test_standardised_data_is_named_along_with_its_gamma(lab):
    X, y = lab.blobs(0)
    other = solve(SoftMargin((X - X.mean(0)) / X.std(0), y, C=5, kernel=RBF(1 / 3)))
    verdict = verify(SoftMargin(1e3 * X, y, C=5, kernel=RBF(1e-7)), alpha=other.alpha, b=other.b)
    assert verdict.codes == ("standardized", "gamma_scale")


def test_a_wrong_w_fails_though_no_row_crosses_the_margin():
    svm = SoftMargin([[-1, 1], [1, 1]], [0, 1], C=0.1)
    assert not verify(svm, w=[0.2, 0.05], b=0.05, kkt_tol=1e-3)


def test_kkt_tol_applies_in_the_primal(lab):
    X, y = lab.blobs(0)
    model = LogisticRegression(tol=1e-3).fit(X, y)
    assert verify_model(model, X, y, tol=1e-9).codes == ("not_converged",)
    assert verify_model(model, X, y, tol=1e-9, kkt_tol=0.1)
    model.coef_ *= 1.5
    assert verify_model(model, X, y, kkt_tol=1e-2).codes == ("unexplained",)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_running_out_of_iterations_is_evidence(lab):
    X, y = lab.blobs(0)
    assert verify_model(LogisticRegression(max_iter=1).fit(X, y), X, y).codes == ("not_converged",)


def test_support_counted_from_one_in_an_answer_file():
    svm = SoftMargin([0, 1, 3, 5], [0, 0, 1, 1], C=10)
    answer = {"alpha": [0.5, 0.5], "support": [2, 3], "b": 2}
    assert verify_answer(svm, answer).codes == ("support_from_one",)


def test_a_finding_is_said_once_for_the_pairs_that_share_it():
    X, y = load_iris(return_X_y=True)
    verdict = verify_model(SVC(C=3, tol=1e-2).fit(X, y), X, y)
    (finding,) = verdict.findings
    assert finding.message.startswith("In all 3 subproblems, such as class")
    assert finding.value == max(part.verdict.findings[0].value for part in verdict.parts)


@pytest.mark.parametrize("kkt_tol", [0, -1, np.nan, "loose"])
def test_a_bad_kkt_tol(kkt_tol):
    with pytest.raises(InputError, match="kkt_tol"):
        verify(SoftMargin([0, 1], [0, 1]), w=[1], kkt_tol=kkt_tol)


def test_support_counted_from_one_with_many_classes():
    X, y = (
        part[np.arange(150).reshape(3, 50).T.ravel()[:30]] for part in load_iris(return_X_y=True)
    )
    fit = solve(problem := describe(SoftMargin, X, y))

    def answer(first_row):
        machines = zip([[0, 1], [0, 2], [1, 2]], fit.rows, fit.solutions, strict=True)
        return {
            "machines": [
                {"classes": pair, "support": rows + first_row, "alpha": each.alpha, "b": each.b}
                for pair, rows, each in machines
            ]
        }

    assert verify_answer(problem, answer(0))
    verdict = verify_answer(problem, answer(1), kkt_tol=1e-3)
    assert (verdict.outcome, verdict.codes) == ("not_optimal", ("support_from_one",))
    with pytest.raises(InputError, match="not one of this problem's rows"):
        verify_answer(problem, answer(2))

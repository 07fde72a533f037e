import io
import json
from contextlib import redirect_stdout

import numpy as np
import pytest

import svmqp
from svmqp.testing import InconclusiveError, assert_optimal, check_solver, instances

SVM = svmqp.SoftMargin([0, 1, 3, 5], [0, 0, 1, 1], C=10)


def engine(svm):
    solution = svmqp.solve(svm)
    return {"alpha": solution.alpha, "b": solution.b}


def test_assert_optimal_passes_and_fails():
    assert assert_optimal(SVM, alpha=[0, 0.5, 0.5, 0], b=2).optimal
    assert assert_optimal(svmqp.verify(SVM, w=[1], intercept=-2)).optimal
    with pytest.raises(AssertionError, match="b_sign"):
        assert_optimal(SVM, w=[1], b=-2)
    with pytest.raises(svmqp.InputError, match="tol"):
        assert_optimal(svmqp.verify(SVM, w=[1]), tol=1)


def test_an_uncertified_reference_is_neither_a_pass_nor_a_failure():
    svm = instances(kernels="rbf")[0].svm
    with pytest.raises(InconclusiveError):
        assert_optimal(svm, alpha=np.zeros(svm.n_samples), time_limit=0)


def test_a_right_solver_passes_everything():
    report = check_solver(engine, seed=3)
    assert report, report
    assert [grade.name for grade in report] == [instance.name for instance in instances()]
    assert repr(report).startswith(f"{len(report)} of {len(report)} instances passed")


def test_float32_answers_pass_at_their_precision():
    def rounded(svm):
        return {key: np.float32(value) for key, value in engine(svm).items()}

    assert check_solver(rounded, precision="float32")


def test_a_threshold_on_alpha_fails_where_alpha_is_small():
    def thresholded(svm):
        answer = engine(svm)
        return answer | {"alpha": np.where(answer["alpha"] > 1e-5, answer["alpha"], 0)}

    report = check_solver(thresholded)
    assert not report
    assert {grade.name for grade in report.failures} == {"tiny_C", "large_features"}
    record = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (record["outcome"], record["passed"]) == ("not_optimal", len(report) - 2)


def test_findings_reach_the_card():
    report = check_solver(lambda svm: engine(svm) | {"b": -engine(svm)["b"]}, kernels="rbf")
    assert "b_sign" in report["rbf"].verdict.codes
    assert "b_sign" in repr(report)


def test_a_report_says_that_b_was_never_checked():
    report = check_solver(lambda svm: {"alpha": engine(svm)["alpha"]}, kernels="rbf")
    assert report
    assert "2 gave no b, so it was never checked" in repr(report).splitlines()[0]
    assert "b was not checked" in report.table()[1][-1]
    assert "never checked" in report._repr_html_()
    assert "checked" not in repr(check_solver(engine, kernels="rbf"))
    no_b = check_solver(lambda svm: {"alpha": engine(svm)["alpha"]}, problems="no_intercept")
    assert no_b.title == "1 of 1 instances passed"


@pytest.mark.parametrize("extra", [{"tol": 100}, {"precision": "float32"}])
@pytest.mark.parametrize("precision", [None, "float32"])
def test_a_solver_cannot_widen_its_own_limits(extra, precision):
    def solver(svm):
        return engine(svm) | {"b": svmqp.solve(svm).b_interval[1] + 1} | extra

    assert not any(grade.passed for grade in check_solver(solver, precision=precision))


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp932"])
def test_results_print_under_any_code_page(encoding):
    report = check_solver(lambda svm: {"alpha": engine(svm)["alpha"] * svm.y}, kernels="rbf")
    names = ["猫", "é", "α"]
    fitted = svmqp.SVC().fit([[0], [2], [4]], names)
    verdict, parts = report[0].verdict, svmqp.verify_model(fitted, [[0], [2], [4]], names).parts
    for result in (report, report[0], verdict, verdict.findings[0], parts[0], instances()[0]):
        with redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), encoding)):
            print(result)
        stream.seek(0)
        assert stream.read().startswith(repr(result)[:5])


def crash(svm):
    raise RuntimeError("<b>\x1b[2J")


@pytest.mark.parametrize(
    ("solver", "reason"),
    [
        (crash, "RuntimeError"),
        (lambda svm: None, "Return a dict"),
        (lambda svm: {"alphas": []}, "alphas"),
        (lambda svm: {"alpha": [1]}, "entries"),
        (lambda svm: engine(svm) | {"b": np.nan}, "nan"),
    ],
)
def test_a_broken_solver_fails_and_the_run_goes_on(solver, reason):
    report = check_solver(solver, kernels="rbf")
    assert not report
    assert [(grade.outcome, reason in grade.error) for grade in report] == [("error", True)] * 2
    assert "\x1b" not in repr(report)
    assert "<b>" not in report._repr_html_()


@pytest.mark.parametrize("arguments", [{"fn": 3}, {"tol": 0}, {"precision": "half"}])
def test_bad_arguments(arguments):
    with pytest.raises(svmqp.InputError):
        check_solver(**{"fn": engine} | arguments)

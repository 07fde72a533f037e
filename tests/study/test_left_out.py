import cvxpy as cp
import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut

import svmqp
from svmqp import SoftMargin, solve, tune
from svmqp.conventions import Lambda
from svmqp.errors import InputError
from svmqp.kernels import RBF, Landmarks
from svmqp.losses import Logistic, SquaredHinge
from svmqp.study import leave_one_out, removal, stored
from svmqp.svms import describe

THIRDS = np.arange(12) % 3
OTHERS = {
    "hard": lambda X, y: svmqp.HardMargin(X, y, kernel=RBF(2.0)),
    "squared hinge": lambda X, y: SoftMargin(X, y, Lambda(0.1), loss=SquaredHinge()),
    "logistic": lambda X, y: SoftMargin(X, y, loss=Logistic()),
    "nu": lambda X, y: svmqp.NuMargin(X, y, 0.5, kernel=RBF(1.0)),
    "one class": lambda X, y: svmqp.OneClass(X, 0.4, kernel=RBF(0.5)),
    "landmarks": lambda X, y: SoftMargin(X, y, kernel=Landmarks(RBF(0.5))),
    "standardised": lambda X, y: SoftMargin(X, y, preparation=svmqp.Preparation(standardize=True)),
    "ovo": lambda X, y: describe(SoftMargin, X, THIRDS, kernel=RBF(1), class_weight="balanced"),
    "ovr": lambda X, y: describe(SoftMargin, X, THIRDS, kernel=RBF(1), multi_class="ovr"),
    "variant": lambda X, y: svmqp.Variant(
        SoftMargin(X[:7], y[:7]),
        lambda p, c: p.extend(cost=c @ p.zeta),
        row_data={"c": np.arange(7.0)},
    ),
}


def check_against_solves(problem):
    found, every = leave_one_out(problem), np.arange(problem.n_samples)
    assert found.status == "optimal"
    for row in every:
        rest = np.delete(every, row)
        result = solve(problem.subset(rest))
        point = problem.kernel.subset(problem.given, [row], rest)
        assert found.scores[row] == pytest.approx(result.decision_function(point)[0], abs=1e-8)
        if found.predictions.dtype != float and np.abs(found.scores[row]).max() > 1e-8:
            assert found.predictions[row] == result.predict(point)[0]


def test_updates_alone_agree_with_plain_solves(problem, monkeypatch):
    monkeypatch.delattr(stored, "minimize")
    check_against_solves(problem)


@pytest.mark.parametrize("mode", ["free", "penalized", "none"])
def test_so_does_the_tableau(data, mode, monkeypatch):
    monkeypatch.setattr(removal, "FEW_FREE", 2)
    monkeypatch.delattr(stored, "minimize")
    X, y = (np.concatenate([each, each[:5]]) for each in data[:2])
    check_against_solves(SoftMargin(X, y, 1.5, kernel=RBF(4.0), intercept_mode=mode))


@pytest.mark.parametrize("name", OTHERS)
def test_other_problems(data, name):
    check_against_solves(OTHERS[name](data[0][:12], data[1][:12]))


def test_the_only_row_of_a_class_is_an_error():
    X = [0, 1, 5, 6, 20]
    two = leave_one_out(SoftMargin(X, list("aaaab"), sample_weight=[1, 1, 1, 1, 4]))
    assert (two.scores[-1], two.predictions[-1], two.error) == (-1, "a", 0.5)
    three = leave_one_out(describe(SoftMargin, X, list("aabbc"), class_weight={"c": 2}))
    assert (three.scores[-1, 2], three.predictions[-1], three.error) == (-np.inf, "b", 0.2)


def test_the_error_of_a_regression_is_its_mean_square(data):
    X, _, t = data
    found = leave_one_out(svmqp.Regression(X, t))
    assert found.error == pytest.approx(np.mean((found.scores - t) ** 2))


def test_refusals(data):
    with pytest.raises(InputError, match="judged on pairs"):
        leave_one_out(svmqp.Ranking(data[0], [(0, 1)]))
    with pytest.raises(InputError, match="Without row 1: nu is"):
        leave_one_out(svmqp.NuMargin([0, 1, 2, 3], [0, 0, 1, 1], 0.6, sample_weight=[0.1, 2, 1, 1]))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_tune_updates_and_gets_the_same(data, scoring, monkeypatch):
    svm = SoftMargin(data[0][:10], data[1][:10], kernel=RBF(0.7), class_weight="balanced")
    plain = tune(svm, C=[0.3, 3], cv=list(LeaveOneOut().split(svm.X)), scoring=scoring)
    monkeypatch.setattr(svmqp.tuning.folds, "run_fold", None)
    monkeypatch.setattr(svmqp.tuning.search, "run_fold", None)
    quick = tune(svm, C=[0.3, 3], cv=LeaveOneOut(), scoring=scoring)
    for one, other in zip(plain.rows, quick.rows, strict=True):
        assert [trial[:2] for trial in one.trials] == [trial[:2] for trial in other.trials]
        assert other.status == "optimal"


def test_tune_scores_a_regression_by_its_squared_error(data):
    svm = svmqp.Regression(data[0], data[2], sample_weight=np.arange(16) > 0)
    (cell,) = tune(svm, cv=LeaveOneOut()).rows
    assert -cell.validation_score == pytest.approx(leave_one_out(svm).error)


def test_the_error_of_several_outputs_is_their_mean(data):
    X, Y = data[0][:5], np.column_stack([data[2][:5], data[1][:5]])
    blank = svmqp.Blank(X, Y, outputs=2)
    found = leave_one_out(
        svmqp.Variant(blank, lambda p: p.extend(cost=cp.sum_squares(p.y - p.scores)))
    )
    assert found.error == pytest.approx(np.mean((found.scores - Y) ** 2))

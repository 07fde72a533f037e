import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import svmqp
from benchmarks.stress.problems import problem
from svmqp import HardMargin, NuRegression, Regression, SoftMargin, regularization_path, solve
from svmqp.conventions import Lambda
from svmqp.kernels import RBF, Linear
from svmqp.multiclass import describe, fit

X, y = load_iris(return_X_y=True)
C = [10.0, 0.01, 1.0, 100.0, 1.0]


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
@pytest.mark.parametrize("kind", [SoftMargin, Regression, NuRegression])
def test_each_point_is_the_cold_solution_in_the_order_given(kind, kernel):
    targets = y == 1 if kind is SoftMargin else X[:, 3]
    solutions = regularization_path(kind(X[:, :3], targets, kernel=kernel), C=C)
    for value, solution in zip(C, solutions, strict=True):
        cold = solve(kind(X[:, :3], targets, C=value, kernel=kernel))
        assert solution.status == "optimal"
        assert value == solution.svm.C
        assert_allclose(solution.objective, cold.objective, rtol=1e-9)
        assert_allclose(solution.scores, cold.scores, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"time_limit": 1.0}], ids=["compiled", "singly"])
def test_each_solve_starts_from_the_next_smaller_cost(options):
    costs = [Lambda(0.01), Lambda(1.0), Lambda(0.1)]
    solutions = regularization_path(SoftMargin(X, y == 1, kernel=RBF(0.5)), C=costs, **options)
    assert [each.trace.start for each in solutions] == ["kept", None, "kept"]
    assert len({id(each.svm.gram) for each in solutions}) == 1


def test_many_classes():
    classes = describe(SoftMargin, X, y, kernel=RBF(0.5))
    for value, result in zip(C, regularization_path(classes, C=np.array(C)), strict=True):
        cold = fit(describe(SoftMargin, X, y, C=value, kernel=RBF(0.5)))
        assert_allclose(result.decision_function(X), cold.decision_function(X), atol=1e-7)
        assert value == result.solutions[0].svm.C


def test_an_uncertified_polynomial_is_tried_on_its_monomials():
    svm = problem(1025)[0]
    assert regularization_path(svm, [svm.C])[0].status == "optimal"
    every = np.arange(svm.n_samples)
    search = svmqp.tune(svm, C=[1e-9, svm.C], cv=[(every, every)])
    assert [cell.status for cell in search.rows] == ["optimal", "optimal"]


def test_a_variant():
    variant = svmqp.Variant(SoftMargin(X, y == 2), lambda p: p.extend(constraints=[p.w >= 0]))
    low, high = regularization_path(variant, C=[0.1, 10])
    assert low.objective < high.objective
    assert high.w.min() > -1e-7


def test_refusals():
    with pytest.raises(svmqp.InputError, match="HardMargin has no C"):
        regularization_path(HardMargin(X, y == 0), C=[1])
    with pytest.raises(svmqp.InputError, match="C is empty"):
        regularization_path(SoftMargin(X, y == 0), C=[])
    with pytest.raises(svmqp.InputError, match="greater than 0"):
        regularization_path(SoftMargin(X, y == 0), C=[1, -1])
    with pytest.raises(svmqp.InputError, match="no argument 'gamma'"):
        regularization_path(SoftMargin(X, y == 0), C=[1], gamma=1)

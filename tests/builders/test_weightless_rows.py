"""A user's term may reach a row that has no weight."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import svmqp
from svmqp import SoftMargin, Variant
from svmqp.kernels import RBF, Custom, Linear, Polynomial, Precomputed, Spectrum
from svmqp.losses import Logistic

DISTANCE = Custom(lambda A, B: -cdist(A, B))


@pytest.mark.parametrize(("third", "objective"), [(3, 1.84985269), (10, 1.86787944)])
def test_a_score_at_a_weightless_row(third, objective):
    settings = {"kernel": RBF(gamma=1), "intercept_mode": "none", "sample_weight": [1, 1, 0]}
    svm = SoftMargin([0, 1, third], [-1, 1, 1], **settings)
    solution = svmqp.solve(Variant(svm, lambda p: p.extend([p.scores[2] >= 1])))
    assert solution.objective == pytest.approx(objective, abs=1e-7)
    assert solution.decision_function([[third]]) == pytest.approx(1)


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=0.5), Polynomial(3), DISTANCE], ids=str)
@pytest.mark.parametrize(
    "terms",
    [
        lambda f, zeta, y, rows: ([f[rows[0]] >= 2, f[rows[1]] <= -2], 0),
        lambda f, zeta, y, rows: ([], cp.sum_squares(f[rows] - 1)),
        lambda f, zeta, y, rows: ([], cp.sum(zeta)),
        lambda f, zeta, y, rows: ([zeta[rows[:3]] <= 0], 0),
    ],
    ids=["scores", "cost", "every slack", "some slacks"],
)
def test_terms_match_the_textbook_problem_over_all_rows(data, kernel, terms):
    rows, K = np.flatnonzero(data.weights == 0), kernel(data.X)
    centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    values, vectors = np.linalg.eigh(centred)
    v, b = cp.Variable((values > 1e-9).sum()), cp.Variable()
    c, zeta = vectors[:, -v.size :] / np.sqrt(values[-v.size :]) @ v, cp.Variable(40, nonneg=True)
    constraints, cost = terms(K @ c - b, zeta, data.y, rows)
    cost += cp.sum_squares(v) / 2 + data.weights @ zeta
    constraints += [cp.multiply(data.y, K @ c - b) >= 1 - zeta]
    optimum = cp.Problem(cp.Minimize(cost), constraints).solve(solver="CLARABEL")

    svm = SoftMargin(data.X, data.y, kernel=kernel, sample_weight=data.weights)
    solution = svmqp.solve(Variant(svm, lambda p: p.extend(*terms(p.scores, p.zeta, p.y, rows))))
    assert solution.objective == pytest.approx(optimum, rel=1e-5)
    expected = kernel(data.new, data.X) @ c.value - b.value
    assert_allclose(solution.decision_function(data.new), expected, atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("kernel", [RBF(gamma=0.5), Polynomial(2, coef0=1), DISTANCE], ids=str)
def test_rows_that_no_term_reaches_are_as_if_removed(data, kernel):
    X = np.where(data.weights[:, None] > 0, data.X, 1e3 * data.X)
    svm = SoftMargin(X, data.y, kernel=kernel, sample_weight=data.weights, loss=Logistic())
    solution, fewer = svmqp.solve(svm), svmqp.solve(svm.subset(np.flatnonzero(data.weights)))
    assert not solution.answer.expansion[data.weights == 0].any()
    assert_allclose(
        solution.decision_function(data.new), fewer.decision_function(data.new), atol=1e-4
    )


def test_a_given_matrix_must_be_psd_on_the_rows_that_a_term_reaches():
    K = np.array([[1, 0.3, 0.9], [0.3, 1, -0.9], [0.9, -0.9, 1]])
    svm = SoftMargin(K, [-1, 1, 1], kernel=Precomputed(), sample_weight=[1, 1, 0])
    p = svmqp.primal(svm)
    p = p.extend([p.scores[:2] <= 5, np.array([1, 1, 0]) @ p.zeta <= 5])
    assert p.solve(solver="CLARABEL") == pytest.approx(svmqp.solve(svm).objective)
    later = cp.Parameter(3, value=np.zeros(3))
    for cost in (p.scores[2], cp.norm1(p.scores), cp.sum(p.zeta), later @ p.scores):
        with pytest.raises(svmqp.NotConvexError, match="rows that have no weight"):
            p.extend(cost=cost)


def test_a_dual_cannot_free_a_weightless_row(data):
    d = svmqp.kernel_dual(data.X, data.y, kernel=RBF(gamma=1), sample_weight=data.weights)
    with pytest.raises(svmqp.InputError, match="must stay"):
        d.extend(replace={"weightless": None})


def test_a_string_with_words_of_its_own_is_out_of_reach():
    svm = SoftMargin(["aab", "abb", "ccc"], [-1, 1, 1], kernel=Spectrum(2), sample_weight=[1, 1, 0])
    p = svmqp.primal(svm)
    with pytest.raises(svmqp.InputError, match="words that no row with a weight has"):
        p.extend([p.scores[2] >= 1])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_copy_can_be_extended_step_by_step(data, duplicate):
    svm = SoftMargin(data.X, data.y, kernel=RBF(gamma=0.5), sample_weight=data.weights)
    p = svmqp.primal(svm)
    p = duplicate(p.extend(cost=cp.sum(p.zeta))).extend(cost=1)
    p.solve(solver="CLARABEL")
    exact = svmqp.solve(svm.replace(sample_weight=data.weights + 1))
    assert_allclose(svmqp.recover(p).alpha, exact.alpha, atol=1e-3)


def test_the_other_rows_use_no_more_coordinates_than_they_would_alone(data):
    """With more, HiGHS failed on one such primal in seven."""
    svm = SoftMargin(data.X, data.y, kernel=RBF(gamma=0.5), sample_weight=data.weights)
    on_w = svmqp.matrices(svm, "primal").G[:, : svmqp.primal(svm).w.size].toarray()
    assert on_w.any(axis=0).sum() == np.count_nonzero(data.weights) < on_w.shape[1]

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

import svmqp
from svmqp import losses
from svmqp.certificate import certify
from svmqp.kernels import RBF, Linear, Polynomial
from svmqp.svms import Answer

KERNELS = [Linear(), RBF(0.5)]


def judge(svm, answer):
    return certify(svm.qp, svm.encode(answer)).certificate


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_optimum_is_accepted_and_each_perturbation_is_not(kernel, overlapping):
    svm = svmqp.SoftMargin(*overlapping(), kernel=kernel)
    answer = svmqp.solve(svm).answer
    assert judge(svm, answer).status == "optimal"
    free = np.flatnonzero((answer.alpha > 0) & (answer.alpha < 1))
    nudged = answer.alpha.copy()
    nudged[free[0]] += 1e-6
    changes = [{"b": answer.b + 1e-6}, {"alpha": nudged}, {"alpha": answer.alpha * 0.999}]
    model = "w" if answer.w is not None else "expansion"
    changes.append({model: getattr(answer, model) * (1 + 1e-6)})
    for change in changes:
        assert judge(svm, replace(answer, **change)).status != "optimal", change


def test_an_infeasible_alpha_cannot_close_the_gap():
    svm = svmqp.SoftMargin([0, 1], [0, 1], C=0.5)
    certificate = judge(svm, Answer(np.array([0.6, 0.6]), 0.25, w=np.array([0.5])))
    assert certificate.dual <= 7 / 8 <= certificate.primal
    assert certificate.box_violation == pytest.approx(1 / 6)
    assert not certificate.optimal


def test_a_hard_margin_is_bounded_by_rescaling_but_must_be_feasible():
    svm, alpha = svmqp.HardMargin([0, 1, 3, 5], [0, 0, 1, 1]), np.array([0, 0.5, 0.5, 0])
    short = judge(svm, Answer(alpha, 1.0, w=np.array([0.5])))
    assert (short.primal, short.primal_violation) == pytest.approx((0.5, 0.5))
    assert not short.optimal
    assert judge(svm, Answer(alpha, 9.0, w=np.array([1.0]))).primal == np.inf


@given(
    st.lists(st.floats(-1, 1), min_size=4, max_size=4),
    st.floats(-10, 10),
    st.sampled_from([Linear(), Polynomial(1)]),
    st.sampled_from([0, 1e4, 1e8]),
)
def test_any_alpha_and_b_bracket_the_rational_optimum(alpha, b, kernel, offset):
    svm = svmqp.SoftMargin(np.array([0, 1, 2, 6]) + offset, [0, 0, 1, 1], C=0.25, kernel=kernel)
    certificate = judge(svm, Answer(np.array(alpha), b))
    assert Fraction(certificate.dual) <= Fraction(17, 36) <= Fraction(certificate.primal)


@given(
    st.integers(0, 10_000),
    st.sampled_from(KERNELS),
    st.sampled_from([losses.Hinge(), losses.SquaredHinge(), losses.HuberHinge(0.5)])
    | st.sampled_from([losses.Pinball(0.3), losses.LeastSquares()]),
    st.sampled_from(["free", "penalized"]),
)
def test_the_primal_bound_is_the_textbook_objective(seed, kernel, loss, mode):
    random = np.random.default_rng(seed)
    X, y, weights = random.normal(size=(9, 2)), np.resize([1, -1], 9), random.uniform(0, 2, 9)
    alpha, b = random.uniform(0, 2, 9), random.normal()
    svm = svmqp.SoftMargin(
        X, y, 3, kernel=kernel, loss=loss, intercept_mode=mode, sample_weight=weights
    )
    K = X @ X.T if kernel == Linear() else np.exp(-0.5 * np.square(X[:, None] - X).sum(axis=2))
    scores = K @ (alpha * y)
    objective = alpha * y @ scores / 2 + 3 * weights @ loss(1 - y * (scores - b))
    certificate = judge(svm, Answer(alpha, b))
    assert certificate.primal == pytest.approx(objective + (mode != "free") * b**2 / 2, rel=1e-12)
    assert certificate.dual <= svmqp.solve(svm).objective <= certificate.primal

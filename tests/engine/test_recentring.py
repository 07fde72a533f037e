"""Answers that the gap alone cannot tell from the optimum."""

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp import Blank, Regression, SoftMargin, Variant
from svmqp.kernels import RBF, Linear

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 4))
Y = X @ [1, 2, -1, 0.5] + 0.3 * RANDOM.normal(size=60)
LABELS = np.where(Y > 0.8, 1, -1)


def idle(p):
    return p.extend([p.b <= 1e6])


def huber(p):
    return p.extend(cost=cp.sum(cp.huber(p.y - p.scores)))


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=0.3)], ids=repr)
@pytest.mark.parametrize(("noun", "change"), [(Regression, idle), (Blank, huber)])
def test_a_wild_target_counts_as_any_other_far_one(noun, change, kernel):
    far, wild = (
        svmqp.solve(Variant(noun(X, np.append(first, Y[1:]), kernel=kernel), change), "ENGINE")
        for first in (100, 1e20)
    )
    assert wild.scores == pytest.approx(far.scores, abs=1e-9)


@pytest.mark.parametrize("scale", [1e-8, 1e-16])
@pytest.mark.parametrize(
    "change", [None, lambda p: p.extend([p.w[:2] >= 0])], ids=["plain", "signs"]
)
def test_tiny_features_give_the_shortest_w_that_balances_the_smaller_class(change, scale):
    alpha = cp.Variable(len(X), bounds=[1.0 * (LABELS > 0), 1])
    w = (X.T * LABELS) @ alpha
    cp.Problem(cp.Minimize(cp.sum_squares(w)), [LABELS @ alpha == 0]).solve("CLARABEL")
    svm = SoftMargin(scale * X, LABELS)
    solution = svmqp.solve(Variant(svm, change) if change else svm, "ENGINE")
    assert solution.w / scale == pytest.approx(w.value, rel=1e-5)


def test_a_penalised_intercept_does_not_drown_tiny_features():
    small, tiny = (
        SoftMargin(scale * X, LABELS, intercept_mode="penalized") for scale in (1e-5, 1e-12)
    )
    found = svmqp.solve(Variant(tiny, idle), "ENGINE")
    assert found.w / 1e-12 == pytest.approx(svmqp.solve(small).w / 1e-5, rel=1e-5)

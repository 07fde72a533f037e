"""Newton steps by conjugate gradients, where a few variables have boxes and no ridge."""

import cvxpy as cp
import numpy as np

import svmqp
from svmqp.kernels import RBF


def test_steps_that_leave_the_boxes_need_no_dense_factor(monkeypatch):
    monkeypatch.setattr("svmqp.engine.finish.active_set.MOST_FREE", 1000)
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 6))
    y = np.sign(X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * random.normal(size=len(X)))

    def even_margins(p):
        margins = cp.multiply(p.y, p.scores)
        return p.extend(cost=0.05 * cp.sum_squares(margins - cp.mean(margins)))

    svm = svmqp.SoftMargin(X, y, kernel=RBF(gamma=0.2))
    assert svmqp.solve(svmqp.Variant(svm, even_margins)).trace.route[-1] == "conjugate gradients"

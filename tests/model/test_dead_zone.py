"""Rounding in a prediction makes no outlier."""

import numpy as np
from sklearn.datasets import load_wine

import svmqp


def test_boundary_rows_are_inliers_where_the_support_alone_is_centred():
    X = load_wine().data
    solution = svmqp.solve(svmqp.OneClass(X, nu=0.1, kernel=svmqp.kernels.RBF(1e-3)))
    on_boundary = np.abs(solution.scores) < 1e-12
    assert on_boundary.sum() > 5
    assert (solution.model.predict(X[on_boundary]) == 1).all()

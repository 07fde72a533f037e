import pickle

import numpy as np
import pytest

import svmqp
from svmqp.kernels import RBF, Custom, Polynomial
from svmqp.solution import offset_distance, weight_distance

x, y = [0, 1, 2, 6], ["no", "no", "yes", "yes"]


def test_fields_match_the_hand_solution():
    solution = svmqp.solve(svmqp.SoftMargin(x, y, C=0.25))
    assert solution.intercept == pytest.approx(-1)
    assert solution.margin == pytest.approx(3)
    assert solution.zeta.tolist() == [0, pytest.approx(1 / 3), pytest.approx(4 / 3), 0]
    assert solution.alpha[1:3].tolist() == [0.25, 0.25]
    assert solution.predict([2.9, 3.1]).tolist() == ["no", "yes"]


def test_it_is_frozen_and_pickles():
    solution = svmqp.solve(svmqp.SoftMargin(x, y, kernel=RBF(0.5)))
    with pytest.raises(AttributeError):
        solution.objective = 0
    with pytest.raises(ValueError, match="read-only"):
        solution.alpha[0] = 0
    copy = pickle.loads(pickle.dumps(solution))
    assert np.array_equal(copy.decision_function(x), solution.decision_function(x))


def test_a_kernel_model_says_what_to_use_for_w():
    solution = svmqp.solve(svmqp.SoftMargin(x, y, kernel=RBF(0.5)))
    with pytest.raises(svmqp.InputError, match="decision_function"):
        _ = solution.w
    assert not hasattr(solution, "w")


def test_printing_shows_the_interval_and_escapes_markup():
    def product(A, B):
        return A @ B.T

    product.__name__ = "<script>"
    solution = svmqp.solve(svmqp.SoftMargin([0, 1], [0, 1], C=0.5, kernel=Custom(product)))
    assert "any in [-0.5, 1]" in repr(solution)
    assert "<script>" not in solution._repr_html_()


def test_distances_are_those_of_the_explicit_features():
    near, far = (svmqp.solve(svmqp.SoftMargin(x, y, C, kernel=Polynomial(1))) for C in (0.25, 10))
    assert weight_distance(near, far) == pytest.approx(2 - 1 / 3)
    assert offset_distance(far.b, near) == pytest.approx(3 - 1)

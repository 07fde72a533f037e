import pickle

import numpy as np
import pandas as pd
import pytest

import svmqp
from svmqp.kernels import RBF, Custom, Polynomial
from svmqp.multiclass import describe, fit
from svmqp.results import offset_distance, weight_distance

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
    assert not copy.alpha.flags.writeable
    assert not copy.svm.X.flags.writeable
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
    assert "&lt;script&gt;" in solution._repr_html_()
    assert "<script>" not in solution._repr_html_()


def test_distances_are_those_of_the_explicit_features():
    near, far = (svmqp.solve(svmqp.SoftMargin(x, y, C, kernel=Polynomial(1))) for C in (0.25, 10))
    assert weight_distance(near, far) == pytest.approx(2 - 1 / 3)
    assert offset_distance(far.b, near) == pytest.approx(3 - 1)


@pytest.mark.parametrize(("x", "nu"), [([0, 1, 3, 10], 0.5), ([0, 1, 3, 4], 1)])
def test_both_ends_of_a_nu_interval_are_optimal(x, nu):
    solution = svmqp.solve(svmqp.NuMargin(x, y, nu))
    rho, w, signs = solution.level, solution.w[0], np.array([-1, -1, 1, 1])
    for b in solution.b_interval:
        slacks = np.maximum(0, 1 - signs * (w * np.array(x) - b))
        primal = (rho * w) ** 2 / 2 - 4 * nu * rho + rho * slacks.sum()
        assert primal == pytest.approx(solution.objective)


def test_a_row_on_the_margin_with_no_alpha_is_not_a_support_vector():
    X = [[2, 0], [-1, -2], [-2, 0], [-2, -2], [-1, 0], [0, 0]]
    alpha = svmqp.solve(svmqp.NuMargin(X, [1, -1, 1, -1, 1, 1], 1 / 3)).alpha
    assert not ((alpha > 0) & (alpha < 1e-9)).any()


@pytest.mark.parametrize("classes", [2, 3])
def test_dataframe_columns_are_matched_by_name(classes, overlapping, tmp_path):
    frame = pd.DataFrame(overlapping()[0], columns=["a", "b", "c"])
    labels = np.digitize(frame["a"], [-0.5, 0.5][: classes - 1])
    fit(describe(svmqp.SoftMargin, frame, labels)).save(tmp_path / "model")
    model = svmqp.load(tmp_path / "model")
    assert (model.predict(frame[["c", "b", "a"]]) == model.predict(frame.to_numpy())).all()
    with pytest.raises(svmqp.InputError, match="no column 'b'"):
        model.predict(frame.rename(columns={"b": "d"}))

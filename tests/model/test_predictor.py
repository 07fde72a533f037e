import pickle
import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import rbf_kernel

from svmqp import OneClass, solve
from svmqp.errors import InputError
from svmqp.kernels import RBF, Landmarks, Linear, Precomputed, Sigmoid
from svmqp.model import Model

rng = np.random.default_rng(1)
ANCHORS, X = (rng.normal(size=(n, 3)) * (rng.random((n, 3)) < 0.6) for n in (5, 40))
COEFS = rng.normal(size=(1, 5))
CURVED = Model(
    "classification", RBF(0.3), ANCHORS, COEFS, np.array([0.1]), 3, np.array(["no", "yes"])
)
FLAT = replace(CURVED, kernel=Linear(), anchors=None, coefs=COEFS[:, :3])
SPARSE = replace(CURVED, anchors=sparse.csr_array(ANCHORS), coefs=sparse.csr_array(COEFS))
each_model = pytest.mark.parametrize("model", [CURVED, FLAT, SPARSE], ids=["rbf", "w", "sparse"])


def formula(model, X):
    if model.anchors is None:
        return X @ COEFS[0, :3] - 0.1
    return rbf_kernel(X, ANCHORS, gamma=0.3) @ COEFS[0] - 0.1


@each_model
@pytest.mark.parametrize(
    "given", [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix]
)
def test_every_kind_of_input(model, given):
    expected = formula(model, X)
    assert model.decision_function(given(X)) == pytest.approx(expected, abs=1e-13)
    assert model.predict(given(X)).tolist() == np.where(expected >= 0, "yes", "no").tolist()


@each_model
@pytest.mark.parametrize("given", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("centre", [None, np.array([1.0, 0.0, -2.0])])
def test_centre_and_scale(model, given, centre):
    scale = np.array([3.0, 0.7, 1.0])
    scores = replace(model, centre=centre, scale=scale).decision_function(given(X))
    moved = X if centre is None else X - centre
    assert scores == pytest.approx(formula(model, moved / scale), abs=1e-13)


@each_model
def test_one_row_flat_or_not(model):
    for row in (X[0], X[:1], pd.DataFrame(X).iloc[0]):
        assert model.decision_function(row) == pytest.approx(formula(model, X[:1]), abs=1e-13)


def test_a_flat_list_is_many_rows_of_one_feature():
    model = replace(FLAT, coefs=np.array([[2.0]]), offsets=np.array([2.0]), n_features=1)
    assert model.predict([0, 1, 2]).tolist() == ["no", "yes", "yes"]


@each_model
@pytest.mark.parametrize("wrong", [X[:, :2], X.T, [1, 2], sparse.csr_array(X[:, :2])])
def test_the_wrong_width(model, wrong):
    with pytest.raises(InputError, match="each of its 3 features"):
        model.predict(wrong)


def test_the_wrong_width_of_kernel_values():
    model = replace(CURVED, kernel=Precomputed(), anchors=np.arange(5), n_features=8)
    with pytest.raises(InputError, match="8 training rows"):
        model.predict(X)


def test_a_missing_value():
    with pytest.raises(InputError, match="NaN at row 0, column 1"):
        CURVED.predict([[0, np.nan, 0]])


@pytest.mark.parametrize("kernel", [RBF(1), Sigmoid(1), RBF(1) + Linear()], ids=repr)
@pytest.mark.parametrize("given", [np.asarray, sparse.csr_array])
def test_no_support_vectors(kernel, given):
    model = Model("regression", kernel, given(X[:0]), np.empty((1, 0)), np.array([-2.0]), 3)
    assert model.predict(X).tolist() == [2.0] * len(X)


def test_a_score_within_rounding_of_zero_is_an_inlier():
    model = Model("novelty", Linear(), None, np.ones((1, 1)), np.zeros(1), 1, dead_zone=1e-12)
    assert model.predict([-1e-11, -1e-13, 1]).tolist() == [-1, 1, 1]


def test_one_against_one_counts_votes_then_scores():
    w = rng.normal(size=(6, 3))
    model = replace(FLAT, coefs=w, offsets=np.full(6, 0.1), classes=np.arange(4), scheme="ovo")
    for x, label in zip(X, model.predict(X), strict=True):
        votes, totals = np.zeros((2, 4))
        for (i, j), score in zip(combinations(range(4), 2), w @ x - 0.1, strict=True):
            votes[j if score >= 0 else i] += 1
            totals[[i, j]] += -score, score
        assert label == max(range(4), key=lambda c: (votes[c], totals[c]))


def test_one_against_the_rest_takes_the_largest_score():
    coefs, b = rng.normal(size=(3, 5)), rng.normal(size=3) / 9
    model = replace(CURVED, coefs=coefs, offsets=b, classes=np.arange(3), scheme="ovr")
    expected = (rbf_kernel(X, ANCHORS, gamma=0.3) @ coefs.T - b).argmax(axis=1)
    assert model.predict(X).tolist() == expected.tolist()


@each_model
def test_a_used_model_pickles(model):
    scores = model.decision_function(X)
    assert pickle.loads(pickle.dumps(model)).decision_function(X).tolist() == scores.tolist()


def with_peak_memory(function, rows):
    function(rows[:2])
    tracemalloc.start()
    try:
        return function(rows), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_features_are_formed_a_block_at_a_time():
    landmarks, rows, w = rng.normal(size=(1000, 3)), rng.normal(size=(30_000, 3)), rng.random(1000)
    model = replace(FLAT, kernel=Landmarks(Linear(), landmarks), coefs=w[None])
    scores, peak = with_peak_memory(model.decision_function, rows)
    assert scores == pytest.approx(rows @ (w @ landmarks) - 0.1, abs=1e-10)
    assert peak < 0.5 * 8 * len(rows) * len(landmarks)


def test_votes_are_counted_a_block_at_a_time():
    first, second = np.triu_indices(100, 1)
    slopes, halfway = np.ones((len(first), 1)), (first + second) / 2
    model = Model("classification", Linear(), None, slopes, halfway, 1, np.arange(100), "ovo")
    rows = rng.uniform(0, 99, size=(8000, 1))
    labels, peak = with_peak_memory(model.predict, rows)
    assert (labels == rows[:, 0].round()).all()
    assert peak < 0.5 * 8 * len(rows) * len(first)


def test_boundary_rows_are_inliers_where_the_support_alone_is_centred():
    X = load_wine().data
    solution = solve(OneClass(X, nu=0.1, kernel=RBF(1e-3)))
    on_boundary = np.abs(solution.scores) < 1e-12
    assert on_boundary.sum() > 5
    assert (solution.model.predict(X[on_boundary]) == 1).all()

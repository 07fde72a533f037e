"""A preparation against scikit-learn's transformers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import svmqp
from svmqp import Preparation, SoftMargin, describe, solve
from svmqp.kernels import RBF, ChiSquare, Landmarks, Linear, Precomputed
from svmqp.preparation.scaling import means_and_deviations, scaled

random = np.random.default_rng(0)
X = random.normal(size=(60, 3)) * [1, 100, 0.01] + [5, 0, 1]
y = np.digitize(X[:, 0] + X[:, 1] / 100 + random.normal(size=60) / 2, [4.5, 5.5])
NEW = X[:9] * 1.1
TABLE = pd.DataFrame({"colour": random.choice(["red", "green", "blue"], 60), "size": X[:, 0]})
SCALED = Preparation(standardize=True)


@pytest.mark.parametrize("labels", [y, y > 0], ids=["three classes", "two"])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_new_rows_are_given_raw_to_every_machine_and_to_the_saved_model(labels, store, tmp_path):
    weights = 1 + np.arange(60) % 3
    scaler, shared = StandardScaler().fit(X, sample_weight=weights), {"kernel": RBF(0.5)}
    ours = solve(
        describe(SoftMargin, store(X), labels, sample_weight=weights, preparation=SCALED, **shared)
    )
    by_hand = solve(
        describe(SoftMargin, scaler.transform(X), labels, sample_weight=weights, **shared)
    )
    ours.save(tmp_path / "model")
    models = [svmqp.load(tmp_path / "model"), *ours.solutions]
    for model, expected in zip(models, [by_hand, *by_hand.solutions], strict=True):
        wanted = expected.decision_function(scaler.transform(NEW))
        assert model.decision_function(store(NEW)) == pytest.approx(wanted, abs=1e-9)


def test_each_fold_is_scaled_by_its_own_rows():
    svm = svmqp.Regression(X[:, :2], X[:, 0] * X[:, 1], 50, kernel=RBF(1), preparation=SCALED)
    (cell,) = svmqp.tune(svm, cv=KFold(3)).rows
    peer = make_pipeline(StandardScaler(), svmqp.SVR(C=50, gamma=1))
    expected = cross_val_score(peer, X[:, :2], svm.y, cv=KFold(3))
    assert [trial.validation_score for trial in cell.trials] == pytest.approx(expected, abs=1e-9)


def test_replace_prepares_once():
    svm = SoftMargin(X, y > 0, preparation=SCALED)
    assert svm.replace(C=2).X is svm.X
    assert pytest.approx(StandardScaler().fit_transform(X)) == svm.replace(kernel=RBF(1)).X
    assert svm.replace(X=NEW, y=y[:9] > 0, sample_weight=None).X.std(axis=0) == pytest.approx(1)
    assert np.array_equal(svm.replace(preparation=Preparation()).X, X)


def test_histograms_and_wide_sparse_rows_are_not_centred():
    counts = SoftMargin(np.abs(X), y > 0, kernel=ChiSquare(1), preparation=SCALED).X
    assert counts == pytest.approx(np.abs(X) / np.abs(X).std(axis=0))
    wide = sparse.random_array((60, 500), density=0.05, format="csr", rng=random)
    assert SoftMargin(wide, y > 0, preparation=SCALED).X.nnz == wide.nnz
    with pytest.raises(svmqp.InputError, match="no features to scale"):
        SoftMargin(X @ X.T, y > 0, kernel=Precomputed(), preparation=SCALED)


def test_categories_are_encoded_saved_and_learnt_in_each_fold(tmp_path):
    labels = (TABLE["colour"] == "red") ^ (y > 1)
    svm = SoftMargin(TABLE, labels, kernel=RBF(1), preparation=Preparation(one_hot=True))
    assert svm.preparation.feature_names == ["size", "colour=blue", "colour=green", "colour=red"]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]), remainder="passthrough"
    )
    peer = make_pipeline(encoder, svmqp.SVC(gamma=1))
    solve(svm).save(tmp_path / "model")
    new = pd.DataFrame({"size": [5, 4, 6], "colour": ["red", "never seen", "blue"]})
    scores = svmqp.load(tmp_path / "model").decision_function(new)
    assert scores == pytest.approx(peer.fit(TABLE, labels).decision_function(new[list(TABLE)]))
    fold = np.flatnonzero(TABLE["colour"] != "green")
    assert svm.subset(fold).preparation.categories == {0: ("blue", "red")}


@pytest.mark.parametrize("column", [[1, 2, "x", 2], ["1", "2", "x", "2"], ["a", None, "a", "b"]])
def test_a_stray_word_or_a_gap_is_no_category(column):
    table = pd.DataFrame({"a": column, "b": list("xxyy")}, dtype=object)
    with pytest.raises(svmqp.InputError, match=r"column 0 is .*(not a number|missing cells)"):
        SoftMargin(table, [0, 0, 1, 1], preparation=Preparation(one_hot=True))


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5), Landmarks(RBF(0.5))])
def test_an_open_width_gives_what_training_at_that_width_would(kernel):
    wider = np.column_stack([NEW, np.zeros(9), np.ones(9)])
    rows, shared = sparse.csr_array(X), {"y": y > 0, "kernel": kernel}
    ours = solve(SoftMargin(rows, preparation=Preparation(True, open_width=True), **shared))
    padded = solve(SoftMargin(np.pad(X, ((0, 0), (0, 2))), preparation=SCALED, **shared))
    expected = padded.decision_function(wider)
    assert ours.decision_function(sparse.csr_array(wider)) == pytest.approx(expected, abs=1e-8)
    with pytest.raises(svmqp.InputError, match="each of its 3 features"):
        solve(SoftMargin(rows, **shared)).predict(sparse.csr_array(wider))


def test_very_wide_rows_are_solved_on_the_columns_in_use(tmp_path):
    def spread(rows):
        columns = np.tile([7, 10**7, 9 * 10**7], len(rows))
        return sparse.csr_array((rows.ravel(), columns, 3 * np.arange(len(rows) + 1)))

    solution = solve(SoftMargin(spread(X), y > 0, preparation=Preparation(open_width=True)))
    assert len(solution.w) < 10
    solution.save(tmp_path / "model")
    expected = solve(SoftMargin(X, y > 0)).decision_function(NEW)
    assert svmqp.load(tmp_path / "model").decision_function(spread(NEW)) == pytest.approx(expected)


@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from([1.0, 1e200, 1e-200]))
def test_standardising_agrees_with_scikit_learn(seed, is_sparse, unit):
    random = np.random.default_rng(seed)
    X = np.c_[random.integers(-2, 3, (9, 3)), np.full(9, 0.1), np.zeros(9)]
    weights = np.r_[1, random.integers(0, 3, 8)].astype(float)
    X = np.c_[X, 1e3 + np.arange(9)]
    expected = StandardScaler().fit_transform(np.repeat(X, weights.astype(int), axis=0))
    X = sparse.csr_array(X * unit) if is_sparse else X * unit
    X = scaled(X, *means_and_deviations(X, weights))
    found = np.repeat(X, weights.astype(int), axis=0)
    assert found == pytest.approx(expected, abs=1e-9)


def test_rows_of_different_lengths_are_named():
    with pytest.raises(svmqp.InputError, match="all of one length"):
        SoftMargin([[1, "a"], [2], [4, "a"]], [0, 1, 1], preparation=Preparation(one_hot=True))

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import svmqp
from svmqp import SVC, SVR, InputError, LinearSVC, NuSVC, OneClassSVM, verify_model
from svmqp.kernels import RBF, Precomputed, Spectrum
from svmqp.losses import LeastSquares

X, y = load_iris(return_X_y=True)


def test_two_points():
    assert SVC().fit([[0, 0], [1, 1]], [0, 1]).predict([[2.0, 2.0]]).tolist() == [1]


def test_the_maximum_margin_plot():
    points, labels = make_blobs(n_samples=40, centers=2, random_state=6)
    model = SVC(kernel="linear", C=1000).fit(points, labels)
    display = DecisionBoundaryDisplay.from_estimator(
        model,
        points,
        plot_method="contour",
        levels=[-1, 0, 1],
        response_method="decision_function",
        ax=Figure().subplots(),
    )
    assert display.response.min() < -1 < 1 < display.response.max()
    assert_allclose(np.abs(model.decision_function(model.support_vectors_)), [1, 1, 1])


def test_derived_settings_count_a_weight_as_copies():
    rows, labels = np.array([[0.0], [1], [3], [5]]), np.array([-1, -1, 1, 1])
    copies = [0, 0, 0, 0, 1, 2, 3]
    weighted = SVC(class_weight="balanced").fit(rows, labels, sample_weight=[4, 1, 1, 1])
    repeated = SVC(class_weight="balanced").fit(rows[copies], labels[copies])
    theirs = svm.SVC(class_weight="balanced", tol=1e-12).fit(rows[copies], labels[copies])
    assert_allclose(weighted.decision_function(rows), repeated.decision_function(rows), atol=1e-12)
    assert_allclose(weighted.decision_function(rows), theirs.decision_function(rows), atol=1e-6)


def test_a_row_without_weight_keeps_its_place():
    rows = np.array([[-7.0], [0], [1], [3], [5]])
    for kernel, data in (("linear", rows), ("precomputed", rows @ rows.T)):
        model = SVC(kernel=kernel, C=10).fit(data, [0, 0, 0, 1, 1], sample_weight=[0, 1, 1, 1, 1])
        assert model.support_.tolist() == [2, 3]
        assert_allclose(model.decision_function(data), [-9, -2, -1, 1, 3])


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_without_weight_is_absent(kind, multi_class, classes):
    points, labels = make_blobs(80, centers=classes, cluster_std=3, random_state=0)
    kept = labels != 1
    expected = kind(multi_class=multi_class).fit(points[kept], labels[kept])
    for model in (
        kind(multi_class=multi_class).fit(points, labels, sample_weight=kept),
        kind(multi_class=multi_class, class_weight={1: 0}).fit(points, labels),
    ):
        assert_array_equal(model.classes_, expected.classes_)
        assert_allclose(
            model.decision_function(points), expected.decision_function(points), atol=1e-8
        )


@pytest.mark.parametrize("break_ties", [False, True])
def test_tied_votes(break_ties, tmp_path):
    points, labels = make_blobs(60, centers=4, cluster_std=4, random_state=27)
    grid = np.random.default_rng(0).uniform(points.min(), points.max(), (4000, 2))
    model = SVC(kernel="linear", break_ties=break_ties).fit(points, labels)
    scores = model.decision_function(grid)
    votes = np.sort(scores.round(), axis=1)
    tied = votes[:, -1] == votes[:, -2]
    assert tied.any()
    assert np.array_equal(model.predict(grid), scores.argmax(axis=1)) == break_ties
    theirs = svm.SVC(kernel="linear", break_ties=break_ties, tol=1e-10).fit(points, labels)
    assert_array_equal(model.predict(grid[tied]), theirs.predict(grid[tied]))
    model.model_.save(tmp_path / "model")
    assert_array_equal(svmqp.load(tmp_path / "model").predict(grid), model.predict(grid))
    assert_array_equal(model.model_.decision_function(grid).argmax(axis=1), model.predict(grid))


def test_one_against_the_rest():
    model = SVC(multi_class="ovr").fit(X, y)
    theirs = OneVsRestClassifier(svm.SVC(tol=1e-10)).fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=1e-4)
    K = model.model_.kernel(X, model.support_vectors_)
    assert_allclose(K @ model.dual_coef_.T + model.intercept_, model.decision_function(X))


def test_every_way_to_give_a_kernel_agrees():
    expected = cross_val_score(SVC(gamma=0.5), X, y)
    K = rbf_kernel(X, gamma=0.5)
    ways = [(RBF(0.5), X), (RBF(0.5).__call__, X), ("precomputed", K), (Precomputed(), K)]
    for kernel, data in ways:
        assert_array_equal(cross_val_score(SVC(kernel=kernel), data, y), expected)


def test_strings_as_rows():
    words = ["aaab", "aaba", "bbbc", "bbcb", "ccca", "ccac"]
    model = SVC(kernel=Spectrum(2)).fit(words, list("aabbcc"))
    assert model.predict(["aaaa", "bbbb", "cccc"]).tolist() == ["a", "b", "c"]


def test_another_loss():
    """The least-squares SVM is one linear system."""
    rows, signs = X[50:], np.repeat([-1.0, 1.0], 50)
    K, ones = rbf_kernel(rows, gamma=0.5), np.ones((100, 1))
    system = np.block([[K + np.eye(100) / 2, ones], [ones.T, np.zeros((1, 1))]])
    *beta, intercept = np.linalg.solve(system, [*signs, 0])
    model = SVC(gamma=0.5, loss=LeastSquares()).fit(rows, signs)
    assert_allclose(model.decision_function(rows), K @ beta + intercept, atol=1e-9)


def test_another_solver():
    model = SVC(solver="CLARABEL").fit(X, y)
    assert [solution.solver for solution in model.solutions_] == ["CLARABEL"] * 3
    assert_allclose(model.decision_function(X), SVC().fit(X, y).decision_function(X), atol=1e-8)


def test_tol_is_the_certified_gap():
    assert SVR(tol=1e-3).fit(X, y).solutions_[0].certificate.tol == 1e-3


def test_probabilities_are_there_only_when_asked_for():
    model = SVC().fit(X, y)
    assert not any(hasattr(model, name) for name in ("predict_proba", "predict_log_proba"))
    with pytest.raises(NotFittedError, match="probability=True"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_probabilities_with_tiny_classes_and_one_without_weight(kind):
    rows, labels = X[[0, 1, 50, 51, 52, 100, 101]], list("aabbbcd")
    model = kind(probability=True).fit(rows, labels, sample_weight=[1, 1, 1, 1, 1, 1, 0])
    assert_allclose(model.predict_proba(rows) @ np.ones(3), 1)


def test_probabilities_from_a_kernel_matrix_and_from_a_pickle():
    K, model = rbf_kernel(X, gamma=0.5), SVC(gamma=0.5, probability=True).fit(X, y)
    given = SVC(kernel="precomputed", probability=True).fit(K, y)
    expected = pickle.loads(pickle.dumps(model)).predict_proba(X)
    assert_allclose(given.predict_proba(K), expected, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_bootstrap_with_one_class(classes):
    rows = [*range(12), 50, 100][: 11 + classes]
    bag = BaggingClassifier(LinearSVC(), 20, random_state=0).fit(X[rows], y[rows])
    samples = zip(bag.estimators_, bag.estimators_samples_, strict=True)
    one_sided = [each for each, drawn in samples if drawn.max() < 12]
    assert one_sided
    assert not any(each.predict(np.vstack([X, -X])).any() for each in one_sided)
    assert not bag.predict(X[:50]).any()


def test_coefficients_can_be_changed_and_made_sparse():
    model = LinearSVC().fit(X, y)
    model.coef_[:, 0], model.intercept_ = 0, np.arange(3.0)
    expected = X @ model.coef_.T + model.intercept_
    again = pickle.loads(pickle.dumps(model.sparsify()))
    assert again.coef_.nnz == 9
    assert not verify_model(model, X, y)
    assert_allclose(again.decision_function(X), expected)
    assert_allclose(again.densify().model_.decision_function(X), expected)
    assert_array_equal(again.fit(X, y).coef_, LinearSVC().fit(X, y).coef_)


def test_class_weights_do_not_put_nu_out_of_reach():
    plain, weighted = (NuSVC(class_weight=w).fit(X[50:], y[50:]) for w in (None, {2: 10}))
    assert weighted.fit_.problem.nu == pytest.approx(2 / 11, rel=1e-5)
    assert (weighted.predict(X[50:]) == 2).sum() > (plain.predict(X[50:]) == 2).sum()


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_one_class_optimum_of_zero_warns_and_finds_no_outlier(kernel):
    with pytest.warns(UserWarning, match="w = 0"):
        model = OneClassSVM(kernel=kernel).fit(np.vstack([X[:9], -X[:9]]))
    assert not model.decision_function(1e3 * X).any()
    assert (model.predict(X) == 1).all()


def test_a_failed_fit_leaves_no_stale_model():
    model = SVC().fit(X, y)
    with pytest.raises(InputError):
        model.set_params(C=-1).fit(X[:, :2], y)
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel="gauss"), "kernel must be one of"),
        (SVC(kernel=RBF), "Call it"),
        (SVC(kernel=RBF(1.0), gamma=2.0), "would have no effect"),
        (SVC(gamma="wide"), "gamma must be"),
        (SVC(loss="log"), "loss must be"),
        (SVC(C=np.inf, loss="logistic"), "needs a hinge loss"),
        (SVC(max_iter=-2), "max_iter must be"),
        (SVC(time_limit=-1), "time_limit must be"),
        (SVC(probability="yes"), "True or False"),
        (SVC(n_jobs=0), "n_jobs"),
        (SVC(multi_class="ovr", decision_function_shape="ovo"), "scores each pair"),
        (LinearSVC(multi_class="all_at_once"), "multi_class must be"),
        (LinearSVC(fit_intercept="no"), "True or False"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y)


def test_an_intercept_that_is_not_unique_is_the_midpoint():
    """Balanced classes at a small C put every α on its bound."""
    rows, labels = X[50:130], y[50:130]
    model = SVC(C=0.01, class_weight="balanced").fit(rows, labels)
    theirs = svm.SVC(C=0.01, class_weight="balanced", tol=1e-10).fit(rows, labels)
    low, high = model.solutions_[0].b_interval
    assert low - 1e-6 <= -theirs.intercept_[0] <= high + 1e-6
    assert high - low > 0.1
    assert_allclose(model.intercept_, -(low + high) / 2)

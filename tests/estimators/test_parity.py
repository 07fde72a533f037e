"""The same answers as scikit-learn's estimators, in the same signs and layout."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.preprocessing import scale

import svmqp
from svmqp.estimators import LinearSVR

# LIBSVM rounds the kernel to float32, which moves its decision values by about this much.
FLOAT32 = 2e-5
KERNELS = [{}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1.0}, {"gamma": "auto"}]
LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])


def wine(classes):
    X, y = datasets.load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(np.flatnonzero(y < classes))
    return scale(X)[order], np.array(["b", "c", "a"])[y[order]]


def digits(classes):
    X, y = datasets.load_digits(n_class=classes, return_X_y=True)
    return X[:300] / 16, y[:300]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def fit_both(name, X, y, settings, weights=None):
    theirs = getattr(svm, name)(tol=1e-11, **settings).fit(X, y, sample_weight=weights)
    return getattr(svmqp, name)(**settings).fit(X, y, sample_weight=weights), theirs


def assert_same_attributes(ours, theirs):
    assert all(solution.status == "optimal" for solution in ours.solutions_)
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(dense(ours.support_vectors_), dense(theirs.support_vectors_))
    assert sparse.issparse(ours.dual_coef_) == sparse.issparse(theirs.dual_coef_)
    # α is less well conditioned than f.
    size = np.abs(dense(theirs.dual_coef_)).max()
    assert_allclose(dense(ours.dual_coef_), dense(theirs.dual_coef_), atol=1e-3 * size)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=FLOAT32)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    if hasattr(theirs, "coef_"):
        assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=FLOAT32)


@LAYOUTS
@pytest.mark.parametrize("settings", KERNELS, ids=str)
@pytest.mark.parametrize("data", [wine(2), wine(3), digits(5)], ids=["two", "three", "five"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_classifiers(name, data, settings, layout):
    X, y = layout(data[0]), data[1]
    ours, theirs = fit_both(name, X, y, settings)
    assert_same_attributes(ours, theirs)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=FLOAT32)


@LAYOUTS
@pytest.mark.parametrize("settings", KERNELS[:3], ids=str)
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_regressors(name, settings, layout):
    X, y = datasets.load_diabetes(return_X_y=True)
    X, y = layout(scale(X)[:120] / 3), scale(y)[:120]
    ours, theirs = fit_both(name, X, y, settings)
    assert_same_attributes(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=FLOAT32)


@LAYOUTS
def test_one_class(layout):
    X = layout(wine(3)[0])
    ours, theirs = fit_both("OneClassSVM", X, None, {"nu": 0.2})
    assert_same_attributes(ours, theirs)
    assert_allclose(ours.offset_, theirs.offset_, atol=FLOAT32)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=FLOAT32)
    assert (ours.predict(X) == -1).mean() <= 0.2


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {"b": 0.1}])
def test_class_weights_are_resolved_on_all_the_rows(classes, class_weight):
    X, y = wine(classes)
    ours, theirs = fit_both("SVC", X, y, {"C": 0.3, "class_weight": class_weight})
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_same_attributes(ours, theirs)


@LAYOUTS
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "hinge"},
        {"fit_intercept": False},
        {"intercept_scaling": 3.0},
        {"class_weight": {"b": 0.1}},
        {"class_weight": "balanced"},
        {"penalty": "l1"},
    ],
    ids=str,
)
def test_linear_svc(settings, classes, layout):
    X, y = wine(classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    theirs = svm.LinearSVC(C=0.1, tol=1e-10, max_iter=10**5, random_state=0, **settings)
    theirs.fit(layout(X), y, weights)
    ours = svmqp.LinearSVC(C=0.1, **settings).fit(layout(X), y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@LAYOUTS
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize(
    "settings", [{}, {"fit_intercept": False}, {"intercept_scaling": 3.0, "epsilon": 0.4}], ids=str
)
def test_linear_svr(settings, loss, layout):
    X, y = datasets.load_diabetes(return_X_y=True)
    X, y, weights = layout(scale(X)[:80]), scale(y)[:80] + 2, np.arange(80) % 3
    theirs = svm.LinearSVR(C=0.1, loss=loss, tol=1e-10, max_iter=10**6, random_state=0, **settings)
    theirs.fit(X, y, weights)
    ours = LinearSVR(C=0.1, loss=loss, **settings).fit(X, y, weights)
    assert ours.coef_.shape == theirs.coef_.shape
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    by_hand = svmqp.solve(ours.fit_.problem, "CLARABEL", "primal", polish=False, tol=1e-5)
    assert_allclose(by_hand.objective, ours.fit_.objective, rtol=1e-6)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_an_infinite_C(name):
    X, y = digits(3)
    ours, theirs = fit_both(name, X[:60], y[:60], {"C": np.inf})
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("classes", [2, 3])
def test_nu_svcs_class_weights_are_sample_weights(classes):
    X, y = wine(classes)
    ours = svmqp.NuSVC(nu=0.3, class_weight={"b": 0.5}).fit(X, y)
    theirs = svm.NuSVC(nu=0.3, gamma=ours._gamma, tol=1e-11).fit(X, y, np.where(y == "b", 0.5, 1))
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_those_of_calibration(name, classes):
    X, y = wine(classes)
    theirs = CalibratedClassifierCV(getattr(svm, name)(tol=1e-11), ensemble=False).fit(X, y)
    ours = getattr(svmqp, name)(probability=True, decision_function_shape="ovo").fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X))


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_the_side_of_a_score_of_zero(name):
    settings = {"kernel": "linear"} if name == "SVC" else {"fit_intercept": False}
    ours, theirs = fit_both(name, [[-1], [1]], [3, 7], settings)
    assert ours.decision_function([[0]]) == theirs.decision_function([[0]]) == 0
    assert ours.predict([[0]]) == theirs.predict([[0]])


@pytest.mark.parametrize("break_ties", [False, True])
def test_the_side_of_a_pairs_score_of_zero(break_ties):
    settings = {"kernel": "linear", "break_ties": break_ties}
    ours, theirs = fit_both("SVC", [[-1], [1], [9]], [0, 1, 2], settings)
    assert_allclose(ours.decision_function([[0]]), theirs.decision_function([[0]]), atol=FLOAT32)
    assert ours.predict([[0]]) == theirs.predict([[0]])


@pytest.mark.parametrize("name", sorted(set(svm.__all__) - {"l1_min_c"}))
def test_parameters_are_scikit_learns(name):
    kinds = getattr(svmqp.estimators, name), getattr(svm, name)
    ours, theirs = (dict(inspect.signature(kind).parameters) for kind in kinds)
    positional = [
        [n for n, p in each.items() if p.kind != p.KEYWORD_ONLY] for each in (ours, theirs)
    ]
    assert positional[0] == positional[1]
    assert ours.keys() - theirs.keys() <= {"solver", "loss", "multi_class", "n_jobs", "time_limit"}
    differing = {key for key in theirs if ours[key].default != theirs[key].default}
    assert differing - {"probability"} == {"tol"}
    X, y = digits(2)
    assert kinds[0](**kinds[1]().get_params()).fit(X[:30], y[:30]).fit_.status == "optimal"

import numpy as np
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import NMF, PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM

import svmqp
from svmqp import InputError, SoftMargin, verify, verify_model

# LIBSVM's float32 cache leaves about this much, however long it runs.
CACHE_TOL = 2e-5
NAMES = np.array(["pear", "apple", "fig", "date"])


def data(lab, classes, weighted):
    X, y = lab.blobs(3, n=80, features=4, classes=max(classes, 2))
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y)) if weighted else None
    return X, NAMES[y] if classes else X[:, 0] * X[:, 1] + y, weights


def assert_read_rightly(verdict, machines, tol=CACHE_TOL):
    assert verdict.suboptimality < tol
    assert verdict.optimal
    assert verdict.findings == ()
    assert len(verdict.parts) == (machines if machines > 1 else 0)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (SVC(C=2), 2),
        (SVC(kernel="linear", class_weight="balanced"), 2),
        (SVC(kernel="poly", degree=2, coef0=1, gamma="auto", class_weight={"fig": 3}), 4),
        (NuSVC(nu=0.4, class_weight={"pear": 2}), 2),
        (NuSVC(nu=0.3), 3),
        (SVR(C=3, epsilon=0.3), 0),
        (NuSVR(nu=0.3, C=2), 0),
        (OneClassSVM(nu=0.3), 0),
    ],
    ids=str,
)
def test_libsvm_estimators(lab, model, classes, weighted, layout):
    X, y, weights = data(lab, classes, weighted)
    model.set_params(tol=1e-10).fit(layout(X), y, weights)
    verdict = verify_model(model, layout(X), y, sample_weight=weights, tol=CACHE_TOL)
    assert_read_rightly(verdict, classes * (classes - 1) // 2)
    model.set_params(tol=0.2).fit(layout(X), y, weights)
    assert verify_model(model, X, y, sample_weight=weights).codes == ("not_converged",)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "hinge", "C": 0.3},
        {"fit_intercept": False, "class_weight": {"pear": 3}},
        {"intercept_scaling": 4, "class_weight": "balanced", "dual": True},
    ],
    ids=str,
)
def test_linear_svc(lab, classes, settings):
    X, y, weights = data(lab, classes, weighted=True)
    model = LinearSVC(tol=1e-10, max_iter=10**6, random_state=0, **settings).fit(X, y, weights)
    verdict = verify_model(model, X, y, sample_weight=weights)
    assert_read_rightly(verdict, classes if classes > 2 else 1, tol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_given_kernels(lab, classes):
    X, y, weights = data(lab, classes, weighted=True)
    K = lab.rbf(X, 0.3)
    model = SVC(kernel="precomputed", tol=1e-10).fit(K, y, weights)
    assert verify_model(model, K, y, sample_weight=weights, tol=CACHE_TOL)
    model = SVC(kernel=lambda A, B: (A @ B.T / 4 + 1) ** 2, tol=1e-10).fit(X, y)
    assert verify_model(model, X, y, tol=CACHE_TOL)


def test_a_pipeline_inside_a_search(lab):
    X, y, _ = data(lab, 3, weighted=False)
    pipeline = make_pipeline(StandardScaler(), "passthrough", PCA(3), SVC(tol=1e-10))
    search = GridSearchCV(pipeline, {"svc__C": [0.01, 3]}, cv=2).fit(100 * X, y)
    verdict = verify_model(search, 100 * X, y, tol=CACHE_TOL)
    assert_read_rightly(verdict, 3)
    assert search.best_params_["svc__C"] == verdict.parts[0].verdict.reference.svm.C
    with pytest.raises(InputError, match="does not belong"):
        verify_model(search, X[:, :2], y)


def encoder(state):
    return TargetEncoder(cv=KFold(shuffle=True, random_state=state))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [SVC(tol=1e-10), LinearSVC(tol=1e-10)], ids=["SVC", "LinearSVC"])
@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (encoder(0), "optimal"),
        (make_column_transformer((encoder(0), [0, 1]), (StandardScaler(), [2])), "optimal"),
        (NMF(2, random_state=0), "optimal"),
        (encoder(None), "inconclusive"),
        (encoder(np.random.RandomState(0)), "inconclusive"),
    ],
    ids=range(5),
)
def test_a_step_that_transforms_its_training_rows_differently(lab, model, step, outcome):
    X, y = lab.blobs(0, n=80, shift=4)
    X = np.abs(X).round()
    pipeline = make_pipeline(step, model).fit(X, y)
    verdict = verify_model(pipeline, X, y, tol=1e-7 if isinstance(model, LinearSVC) else CACHE_TOL)
    assert verdict.outcome == outcome
    if outcome == "inconclusive":
        assert type(step).__name__ in verdict.unchecked[0]
        assert verdict.findings == ()
    else:
        pipeline[-1].intercept_ += 0.1
        assert verify_model(pipeline, X, y).outcome == "not_optimal"


def test_a_step_that_works_in_place_leaves_the_rows_alone(lab):
    X, y = lab.blobs(0)
    pipeline = make_pipeline(StandardScaler(copy=False), SVC(tol=1e-10)).fit(X.copy(), y)
    assert verify_model(pipeline, X, y, tol=CACHE_TOL)
    assert np.array_equal(X, lab.blobs(0)[0])


@pytest.mark.parametrize(
    ("name", "classes"),
    [("SVC", 3), ("NuSVC", 2), ("LinearSVC", 3), ("SVR", 0), ("NuSVR", 0), ("OneClassSVM", 0)],
)
def test_our_own_estimators(lab, name, classes):
    X, y, weights = data(lab, classes, weighted=True)
    model = getattr(svmqp, name)().fit(X, y, weights)
    assert verify_model(model, X, y, sample_weight=weights, tol=1e-8)
    with pytest.raises(InputError, match="does not belong"):
        verify_model(model, X + 1, y)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "settings", "classes"),
    [
        ("SVC", {}, 2),
        ("SVC", {"class_weight": "balanced"}, 4),
        ("NuSVC", {"nu": 0.4, "class_weight": {"pear": 2}}, 2),
        ("NuSVC", {"nu": 0.3}, 3),
        ("SVR", {}, 0),
        ("NuSVR", {}, 0),
    ],
    ids=str,
)
def test_intelex(lab, name, settings, classes, weighted):
    intelex = pytest.importorskip("sklearnex.svm", reason="it has wheels for x86-64 only")
    X, y, weights = data(lab, classes, weighted)
    model = getattr(intelex, name)(tol=1e-9, **settings).fit(X, y, weights)
    assert hasattr(model, "_onedal_estimator")
    verdict = verify_model(model, X, y, sample_weight=weights)
    assert_read_rightly(verdict, classes * (classes - 1) // 2, tol=1e-6)


def test_intelex_with_an_unused_last_column(overlapping):
    intelex = pytest.importorskip("sklearnex.svm", reason="it has wheels for x86-64 only")
    X, y = overlapping()
    X = sparse.csr_matrix(np.c_[X, np.zeros(len(X))])
    assert verify_model(intelex.SVC(tol=1e-9).fit(X, y), X, y)


def test_svc_far_from_the_origin():
    X, y = np.array([[0], [1], [3], [5]]) + 100000.1, [0, 0, 1, 1]
    verdict = verify_model(SVC(kernel="linear", C=10).fit(X, y), X, y)
    assert verdict.reference.w == pytest.approx([1])
    assert verdict.suboptimality > 1
    assert len(verdict.differing_rows) == 2
    assert verdict.codes == ("float32_kernel",)


def test_svc_on_unscaled_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear").fit(X, y)
    verdict = verify_model(model, X, y)
    slacks = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    theirs = (model.coef_**2).sum() / 2 + slacks.sum()
    assert verdict.primal_error == pytest.approx(theirs / verdict.reference.objective - 1, rel=1e-4)
    assert verdict.primal_error > 1e-2
    assert verdict.codes == ("float32_kernel",)


def test_linear_svc_solves_its_own_problem_and_not_the_textbook_one():
    X, y = [[10], [12]], [0, 1]
    model = LinearSVC(tol=1e-10).fit(X, y)
    assert verify_model(model, X, y)
    verdict = verify(SoftMargin(X, y), w=model.coef_, intercept=model.intercept_)
    assert verdict.codes == ("squared_hinge", "penalized_intercept")


def test_linear_svc_at_its_default_tolerance_on_rare_features():
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 60)) < np.geomspace(0.5, 0.001, 60)).astype(float)
    y = X @ rng.normal(size=60) + rng.normal(size=2000) > 0
    model = LinearSVC().fit(X, y)
    verdict = verify(SoftMargin(X, y), w=model.coef_, intercept=model.intercept_)
    assert verdict.codes[0] == "squared_hinge"


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.3), LinearSVC()], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_on_other_data(lab, model, classes):
    X, y, _ = data(lab, classes, weighted=False)
    model.fit(X, y)
    for other in [(X[:, :3], y), (X[::-1], y), (X, y[::-1]), (X, np.char.upper(y)), (5 * X, y)]:
        with pytest.raises(InputError, match="does not belong to this data"):
            verify_model(model, *other)


def test_a_regression_on_other_targets(lab):
    X, y, _ = data(lab, 0, weighted=False)
    with pytest.raises(InputError, match="does not belong to this data"):
        verify_model(SVR().fit(X, y), X, y[::-1])


def test_what_cannot_be_verified(lab):
    X, y = lab.blobs(0)
    for model, arguments, message in [
        (SVC(), {}, "not fitted"),
        (SVC().fit(X, y), {"C": 2}, "knows its own C"),
        (Ridge().fit(X, y), {}, "cannot read a Ridge"),
        (GridSearchCV(SVC(), {"C": [1]}, refit=False, cv=2).fit(X, y), {}, "refit=True"),
        ([1.0, 2.0], {}, "for arrays use verify"),
    ]:
        with pytest.raises(InputError, match=message):
            verify_model(model, X, y, **arguments)

"""Run to convergence, each linear estimator must reach the optimum of its stated problem."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, LinearSVR

from svmqp import InputError, verify_model
from svmqp.estimators import SVC as OwnSVC

TIGHT = {"tol": 1e-10, "max_iter": 10**5, "random_state": 0}
# LIBSVM's float32 cache leaves about this much, however long it runs.
CACHE_TOL = 2e-5
WEIGHTS = np.arange(40) % 4 / 1.5


def amounts(X):
    return X @ [1, -2, 0.5] + 3 + np.sin(np.arange(len(X)))


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("intercept", [{"intercept_scaling": 2}, {"fit_intercept": False}], ids=str)
def test_linear_svr(lab, loss, intercept):
    X = lab.blobs(0, shift=0.0)[0]
    model = LinearSVR(C=0.5, epsilon=0.2, loss=loss, **intercept, **TIGHT)
    assert verify_model(model.fit(X, amounts(X), WEIGHTS), X, amounts(X), sample_weight=WEIGHTS)
    assert not verify_model(model, X, amounts(X))


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*l1_ratio")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "newton-cholesky", "fit_intercept": False},
        {"solver": "liblinear", "intercept_scaling": 2},
        {"solver": "liblinear", "penalty": "l1", "intercept_scaling": 2},
        {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 1},
    ],
    ids=str,
)
def test_logistic_regression(lab, settings):
    X, y = lab.blobs(0, shift=0.0)
    model = LogisticRegression(C=0.7, class_weight="balanced", **settings, **TIGHT)
    assert verify_model(model.fit(X, y, WEIGHTS), X, y, sample_weight=WEIGHTS)
    assert not verify_model(model, X, y)


@pytest.mark.parametrize(
    ("loss", "penalty", "classes"),
    [
        ("hinge", "l2", 2),
        ("hinge", "elasticnet", 3),
        ("log_loss", "l2", 3),
        ("log_loss", "l1", 2),
        ("squared_hinge", "l2", 2),
        ("modified_huber", "l2", 2),
        ("squared_error", "l2", 2),
    ],
)
def test_stochastic_gradient_descent_nears_its_optimum(lab, loss, penalty, classes):
    X, y = lab.blobs(0, classes=classes, shift=0.0)
    steps = {"learning_rate": "adaptive", "eta0": 0.03, "n_iter_no_change": 500, "max_iter": 10**5}
    model = SGDClassifier(
        loss, penalty=penalty, alpha=0.1, class_weight="balanced", random_state=0, **steps
    )
    assert verify_model(
        model.fit(X, y, sample_weight=WEIGHTS), X, y, sample_weight=WEIGHTS, tol=1e-4
    )
    assert not verify_model(model.set_params(alpha=0.13), X, y, sample_weight=WEIGHTS, tol=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "names"),
    [
        (OneVsRestClassifier, [f"class {x!r} against the rest" for x in "abc"]),
        (OneVsOneClassifier, [f"class {x!r} against {z!r}" for x, z in ("ab", "ac", "bc")]),
        (lambda each: CalibratedClassifierCV(each, cv=2), ["fold 1", "fold 2"]),
    ],
)
def test_wrappers_are_judged_copy_by_copy(lab, wrapper, names):
    X, codes = lab.blobs(0, classes=3)
    y = np.array(["c", "a", "b"])[codes]
    for inner in (make_pipeline(StandardScaler(), SVC(tol=1e-10)), OwnSVC()):
        verdict = verify_model(wrapper(inner).fit(X, y), X, y, tol=CACHE_TOL)
        assert verdict.optimal
        assert [part.name for part in verdict.parts] == names
    loose = make_pipeline(StandardScaler(), wrapper(LinearSVC(tol=0.3))).fit(X, y)
    verdict = verify_model(loose, X, y)
    assert verdict.to_dict()["outcome"] == "not_optimal"
    assert names[0] in str(verdict)


@pytest.mark.filterwarnings("ignore:Since Pipeline")
def test_calibrating_passes_weights_on_where_it_can(lab):
    X, y = lab.blobs(0)
    for inner in (LinearSVC(**TIGHT), make_pipeline(LinearSVC(**TIGHT))):
        model = CalibratedClassifierCV(inner, cv=2).fit(X, y, WEIGHTS)
        assert verify_model(model, X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_multinomial_loss(lab, layout, fit_intercept):
    X, y = lab.blobs(0, classes=4)
    X, weights = layout(X * [1, 30, 0.1]), WEIGHTS * np.where(y == 1, 2, 1)
    model = LogisticRegression(
        C=3, class_weight={1: 2}, fit_intercept=fit_intercept, solver="newton-cholesky", **TIGHT
    )
    verdict = verify_model(model.fit(X, y, WEIGHTS), X, y, sample_weight=WEIGHTS, tol=1e-9)
    loss = -np.log(model.predict_proba(X)[np.arange(len(y)), y]) @ weights
    assert verdict.optimal
    assert verdict.reference.certificate.dual == pytest.approx(
        np.square(model.coef_).sum() / 2 + 3 * loss, rel=1e-10
    )
    assert verify_model(model, X, y).outcome == "not_optimal"
    assert verify_model(model, X, y, time_limit=0).inconclusive


def test_other_ways_to_wrap(lab):
    X, y = lab.blobs(0, classes=3)
    K, linear = lab.rbf(X, 0.3), LinearSVC(**TIGHT)
    for model, rows, labels in [
        (OneVsOneClassifier(SVC(kernel="precomputed", tol=1e-10)), K, y),
        (OneVsRestClassifier(LogisticRegression(**TIGHT)), sparse.coo_matrix(X), y > 0),
        (OneVsRestClassifier(linear), X.tolist(), np.column_stack([y == 0, y < 2])),
        (CalibratedClassifierCV(linear, ensemble=False), X, y),
        (CalibratedClassifierCV(linear, cv=ShuffleSplit(2, random_state=0)), X, y),
        (CalibratedClassifierCV(FrozenEstimator(LinearSVC(**TIGHT).fit(X, y))), X, y),
    ]:
        assert verify_model(model.fit(rows, labels), rows, labels, tol=CACHE_TOL)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(penalty="l1", solver="saga"), "multinomial.*OneVsRestClassifier"),
        (LogisticRegressionCV(Cs=1, cv=2), "cannot read a LogisticRegressionCV"),
        (SGDClassifier(penalty=None), "no penalty"),
        (SGDClassifier("perceptron"), "'perceptron'"),
        (SGDClassifier("log_loss", penalty="elasticnet"), "elastic net"),
        (SGDClassifier(early_stopping=True), "early_stopping=False"),
        (CalibratedClassifierCV(LinearSVC(), cv=ShuffleSplit(2)), "folds cannot be made again"),
    ],
)
def test_what_has_no_known_problem_is_refused(lab, model, message):
    X, y = lab.blobs(0, classes=3)
    with pytest.raises(InputError, match=message):
        verify_model(model.fit(X, y), X, y)

"""Run to convergence, each tool must reach the optimum of the problem that is stated for it."""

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

liblinearutil = pytest.importorskip("liblinear.liblinearutil", reason="needs the peers extra")
svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")

TIGHT = {"tol": 1e-10, "max_iter": 10**5, "random_state": 0}
# LIBSVM's float32 cache leaves about this much, however long it runs.
CACHE_TOL = 2e-5
WEIGHTS = np.arange(40) % 4 / 1.5


def amounts(X):
    return X @ [1, -2, 0.5] + 3 + np.sin(np.arange(len(X)))


def liblinear_file(path, X, y, options):
    # It shuffles by the C library's generator, whose state earlier tests would leave to chance.
    liblinearutil.liblinear.srand(1)
    model = liblinearutil.train(y, sparse.csr_matrix(X), f"-q -e 1e-10 {options}")
    liblinearutil.save_model(str(path / "model"), model)
    return path / "model"


@pytest.mark.parametrize(
    ("solver", "bias"),
    [
        *((s, bias) for s in (0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13) for bias in ("", "-B 2")),
        *((s, bias) for s in (0, 2, 5, 6, 11) for bias in ("-B 1", "-B 1 -R")),
    ],
)
def test_every_liblinear_solver(lab, tmp_path, solver, bias):
    X, codes = lab.blobs(1, classes=3 if bias == "-B 2" else 2, shift=0.0)
    y, options, settings = np.array([7, 2, 4])[codes], "-w7 2", {"class_weight": {7: 2}}
    if solver > 10:
        y, options, settings = amounts(X), "-p 0.3", {"epsilon": 0.3}
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.25 {options} {bias}")
    verdict = verify_model(path, X, y, C=0.25, **settings)
    assert verdict.optimal
    assert any("-R" in line for line in verdict.unchecked) == ("-R" in bias)


@pytest.mark.parametrize("solver", [0, 4, 6, 11])
def test_another_C_fails(lab, tmp_path, solver):
    X, y = lab.blobs(1)
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.5 -B 1")
    verdict = verify_model(path, X, y, C=1)
    assert verdict.outcome == "not_optimal"
    assert not any("-R" in line for line in verdict.unchecked)


def test_the_intercept_can_be_stated(lab, tmp_path):
    X, y = lab.blobs(0)
    path = liblinear_file(tmp_path, X, y, "-s 2 -B 1 -R")
    assert verify_model(path, X, y, C=1, intercept_mode="free")
    assert verify_model(path, X, y, C=1, intercept_mode="penalized").codes == ("free_intercept",)


@pytest.mark.parametrize("options", ["-c 2", "-s 1 -n 0.3", "-s 2 -n 0.23", "-s 3 -p 0.3", "-s 4"])
def test_libsvm_s_model_in_memory_knows_its_settings(lab, options):
    X, y = lab.blobs(0, classes=3)
    y = amounts(X) if options[:4] in ("-s 3", "-s 4") else 5 - y
    verdict = verify_model(svmutil.svm_train(y, X, f"-q -e 1e-10 {options}"), X, y, tol=CACHE_TOL)
    assert (verdict.outcome, verdict.unchecked) == ("optimal", ())


def test_other_models_in_memory(lab, tmp_path):
    X, y = lab.blobs(0)
    weighted = svmutil.svm_train(y, X, "-q -e 1e-10 -c 0.3 -w1 2")
    assert verify_model(weighted, X, y, tol=CACHE_TOL)
    assert not verify_model(weighted, X, y, class_weight={1: 3}, tol=CACHE_TOL)
    svmutil.svm_save_model(path := str(tmp_path / "model"), weighted)
    assert verify_model(svmutil.svm_load_model(path), X, y, tol=CACHE_TOL)
    K = lab.rbf(X, 0.3)
    rows = [dict(enumerate([at, *row])) for at, row in enumerate(K.tolist(), 1)]
    assert verify_model(svmutil.svm_train(y, rows, "-q -e 1e-10 -t 4"), K, y, tol=CACHE_TOL)
    assert verify_model(liblinearutil.train(y, X, "-q -s 0 -e 1e-12 -B 2"), X, y, C=1)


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


@pytest.mark.parametrize("solver", [0, 4, 5, 6])
def test_another_C_is_named_in_the_primal(lab, tmp_path, solver):
    X, y = lab.blobs(1)
    path = liblinear_file(tmp_path, X, y, f"-s {solver} -c 0.3 -B 2")
    (finding,) = verify_model(path, X, y, C=1).findings
    assert finding.code == "C_scale"
    # With the hinge, a whole range of C may share the optimum.
    assert verify_model(path, X, y, C=finding.value, tol=1e-4)


def test_a_loose_liblinear_model_is_told_to_tighten(lab):
    X, y = lab.blobs(1)
    model = liblinearutil.train(y, sparse.csr_matrix(X), "-q -s 0 -c 100 -e 0.1")
    (finding,) = verify_model(model, X, y, C=100).findings
    assert finding.code == "unexplained"
    assert "-e 1e-8" in finding.message

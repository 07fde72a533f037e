"""Model files for and from LIBSVM and LIBLINEAR, against those tools' own predictions."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import svmqp
from svmqp import InputError, Preparation
from svmqp.kernels import (
    RBF,
    Clipped,
    Landmarks,
    Laplacian,
    Linear,
    Polynomial,
    Precomputed,
    Sigmoid,
)
from svmqp.kernels.monomials import Monomials
from svmqp.losses import LeastSquares, Logistic
from svmqp.model.datafile import read_for
from svmqp.svms import describe

liblinearutil = pytest.importorskip("liblinear.liblinearutil", reason="needs the peers extra")
svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")

TOOLS = {
    "libsvm": (
        svmutil.svm_train,
        svmutil.svm_save_model,
        svmutil.svm_load_model,
        svmutil.svm_predict,
    ),
    "liblinear": (
        liblinearutil.train,
        liblinearutil.save_model,
        liblinearutil.load_model,
        liblinearutil.predict,
    ),
}
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(0.3, [1, 2, 0.5, 1], (260, 4)) * (RANDOM.random((260, 4)) < 0.8)
X, NEW = ROWS[:60], np.vstack([ROWS, np.zeros(4)])
AMOUNTS = X @ [1, -0.5, 2, 0] + RANDOM.normal(size=60)
STANDARD = Preparation(standardize=True)


def labelled(*labels):
    """By bands of AMOUNTS, with the labels first occurring in the order given."""
    bands = np.argsort(np.argsort(AMOUNTS)) * len(labels) // len(AMOUNTS)
    firsts = np.unique(bands, return_index=True)[1]
    return np.array(labels)[np.argsort(np.argsort(firsts))][bands]


TWO, FOUR = labelled(7, -2), labelled(5, 1, 9, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def trained(tool, path, rows, y, options):
    train, save, *_ = TOOLS[tool]
    save(str(path), train(np.asarray(y, float), rows, f"-q {options}"))
    return svmqp.load(path)


def theirs(tool, path, rows, options=""):
    """The tool's predictions, its scores or probabilities, and its labels."""
    *_, load, predict = TOOLS[tool]
    model = load(str(path))
    predicted, _, values = predict([], rows, model, f"-q {options}")
    return np.array(predicted), np.array(values), model.get_labels()


def with_serials(K):
    return [dict(enumerate([at, *row])) for at, row in enumerate(K.tolist(), 1)]


def assert_same_scores(model, values, labels, is_by_pair):
    if model.classes is None:
        return assert_allclose(values, model.machine_scores(NEW), atol=1e-9)
    scores, places = model.machine_scores(NEW), np.searchsorted(model.classes, labels)
    if len(labels) > 2 and not is_by_pair:
        return assert_allclose(values, scores[:, places], atol=1e-9)
    if model.scheme == "ovr":
        leads = scores[:, :, None] - scores[:, None]
    else:
        leads = np.zeros((len(NEW), len(labels), len(labels)))
        leads[:, *np.triu_indices(len(labels), 1)] = -scores
        leads -= leads.transpose(0, 2, 1)
    return assert_allclose(
        values.T, [leads[:, i, j] for i, j in combinations(places, 2)], atol=1e-9
    )


@pytest.mark.parametrize("labels", [(1, -1), (2, 7), (7, 2), (5, 1, 9, 3, 4)], ids=str)
@pytest.mark.parametrize(
    ("tool", "options"),
    [
        *(("libsvm", each) for each in ("-t 0", "-t 1 -r -0.5", "-t 2", "-t 3")),
        *(("liblinear", f"-s {s} -B {(-1, 2, 0)[s % 3]}") for s in (0, 1, 2, 3, 5, 6, 7)),
    ],
)
def test_a_loaded_classifier_predicts_as_its_tool_does(path, tool, options, labels):
    model = trained(tool, path, X, labelled(*labels), options)
    predicted, values, listed = theirs(tool, path, NEW)
    assert model.classes.tolist() == sorted(labels)
    assert_array_equal(model.predict(NEW), predicted)
    assert_same_scores(model, values, listed, tool == "libsvm")


def test_tied_votes_go_to_the_label_that_is_listed_first(path):
    y = np.random.default_rng(1).choice([5, 1, 9, 3], 60)
    model = trained("libsvm", path, X, y, "-c 10")
    assert (replace(model, imported=None).predict(NEW) != model.predict(NEW)).any()
    assert_array_equal(model.predict(NEW), theirs("libsvm", path, NEW)[0])
    model.save(saved := path.with_suffix(".svmqp"))
    assert_array_equal(svmqp.load(saved).predict(NEW), model.predict(NEW))


def test_crammer_and_singer_s_files(path):
    model = trained("liblinear", path, X, FOUR, "-s 4 -B 1")
    assert_array_equal(model.predict(NEW), theirs("liblinear", path, NEW)[0])
    # With two classes, LIBLINEAR's Python interface has too little room for the scores.
    model = trained("liblinear", path, X, TWO, "-s 4 -B 1")
    w, intercept = liblinearutil.load_model(str(path)).get_decfun(0)
    assert_array_equal(model.predict(NEW), np.where(NEW @ w + intercept > 0, 7, -2))


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        *(("libsvm", each) for each in ("-s 2 -b 1", "-s 3 -b 1", "-s 4 -t 1", "-s 3 -p 100")),
        *(("liblinear", each) for each in ("-s 11 -B 1 -R", "-s 12", "-s 13 -B 3", "-s 21")),
    ],
)
def test_loaded_regression_and_one_class(path, tool, options):
    model = trained(tool, path, X, AMOUNTS, options)
    predicted, values, _ = theirs(tool, path, NEW)
    assert_allclose(model.decision_function(NEW), values[:, 0], atol=1e-12)
    is_clear = np.abs(values[:, 0]) > 1e-12
    assert_allclose(model.predict(NEW)[is_clear], predicted[is_clear], atol=1e-12)


@pytest.mark.parametrize("y", [TWO, -TWO, FOUR], ids=["falling", "rising", "many"])
@pytest.mark.parametrize(("tool", "options"), [("libsvm", "-s 1 -b 1"), ("liblinear", "-s 0 -B 1")])
def test_probabilities_are_read_and_written(path, tool, options, y):
    model = trained(tool, path, X, y, options)
    for _ in ("as the tool wrote it", "as exported"):
        _, values, labels = theirs(tool, path, NEW, "-b 1")
        # LIBSVM stops its coupling of the pairs early.
        slack = 5e-3 if tool == "libsvm" and y is FOUR else 1e-6
        assert_allclose(model.predict_proba(NEW), values[:, np.argsort(labels)], atol=slack)
        model.export(path, tool)


@pytest.mark.parametrize(("tool", "options"), [("libsvm", ""), ("liblinear", "-B 1")])
def test_rows_that_are_wider_or_narrower_than_the_model(path, tool, options):
    model = trained(tool, path, X[:, :3], FOUR, options)
    for rows in (NEW, sparse.csr_matrix(NEW), sparse.csr_matrix(NEW[:, :2])):
        assert_array_equal(model.predict(rows), theirs(tool, path, rows)[0])
    with pytest.raises(InputError, match="columns must match"):
        model.predict(NEW[:, :2])


@pytest.mark.parametrize("label", [None, "first"])
def test_a_data_file_that_counts_from_another_index(path, label):
    model = trained("libsvm", path, X, TWO, "")
    (data := path.with_name("data")).write_text("7 0:1 3:2\n")
    with pytest.raises(InputError, match="seem to count from 0"):
        read_for(model, data, label)


def test_a_loaded_precomputed_kernel(path):
    K = RBF(0.2)(NEW, X)
    model = trained("libsvm", path, with_serials(K[:60]), FOUR, "-t 4")
    predicted = theirs("libsvm", path, with_serials(K))[0]
    assert_array_equal(model.predict(K), predicted)
    assert_array_equal(model.predict(np.hstack([K, K])), predicted)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label 7 -2", "label 7 7", "not distinct"),
        ("c_svc", "d_svc", "not one of c_svc"),
        ("kernel_type rbf", "kernel_type precomputed", "0:serial"),
        ("\nSV\n", "\n", "not a whole LIBSVM"),
    ],
)
def test_a_damaged_file(path, old, new, message):
    trained("libsvm", path, X, TWO, "")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        svmqp.load(path)


def solved(kind=svmqp.SoftMargin, y=TWO, rows=X, **settings):
    return svmqp.solve(describe(kind, rows, y, **settings)).model


LINEAR = {
    "two classes": {},
    "booleans": {"y": TWO > 0},
    "no intercept": {"intercept_mode": "none"},
    "scaled": {"preparation": STANDARD},
    "l1": {"penalty": "l1", "rows": sparse.csr_array(X)},
    "one against the rest": {"y": FOUR, "multi_class": "ovr", "preparation": STANDARD},
    "joint": {"y": FOUR, "multi_class": "crammer_singer"},
    "two, jointly": {"multi_class": "weston_watkins"},
    "regression": {"kind": svmqp.Regression, "y": AMOUNTS, "preparation": STANDARD},
    "one class": {"kind": svmqp.OneClass, "rows": X + 3},
}
OTHERS = {
    "pairs": {"y": FOUR},
    "rbf": {"kernel": RBF(0.3)},
    "rbf pairs": {"y": FOUR.astype(float), "kernel": 2 * RBF(0.3), "kind": svmqp.NuMargin},
    "rbf against the rest": {"y": FOUR, "kernel": RBF(0.3), "multi_class": "ovr"},
    "α of either sign": {"y": FOUR, "kernel": RBF(0.3), "loss": LeastSquares()},
    "polynomial": {"y": FOUR, "kernel": Polynomial(3, 0.2, 1)},
    "scaled polynomial": {"kernel": Polynomial(2, 0.2), "preparation": STANDARD},
    "monomials": {"kernel": Monomials(3, 0.5, 1, width=4)},
    "sigmoid": {"y": FOUR, "kernel": Clipped(Sigmoid(0.1, -0.2))},
    "landmarks": {"kernel": Landmarks(RBF(0.3)), "sample_weight": np.arange(60) % 3},
    "ν-regression": {"kind": svmqp.NuRegression, "y": AMOUNTS, "kernel": RBF(0.3)},
    "no support vectors": {"kind": svmqp.Regression, "y": TWO, "kernel": RBF(1), "epsilon": 9},
    "rbf one class": {"kind": svmqp.OneClass, "kernel": RBF(0.3)},
    "sphere": {"kind": svmqp.SVDD, "kernel": RBF(0.3)},
}


@pytest.mark.parametrize(
    ("tool", "name"),
    [*(("liblinear", name) for name in LINEAR), *(("libsvm", name) for name in LINEAR | OTHERS)],
)
def test_the_tools_predict_from_an_exported_model(path, tool, name):
    model = solved(**(LINEAR | OTHERS)[name])
    model.export(path, tool)
    predicted, values, labels = theirs(tool, path, NEW)
    assert_same_scores(model, values, labels, tool == "libsvm")
    is_clear = np.ones(len(NEW), bool)
    if model.scheme == "ovr":  # LIBSVM has its own rounding.
        is_clear = np.diff(np.sort(model.decision_function(NEW)))[:, -1] > 1e-9
        assert is_clear.mean() > 0.8
    assert_allclose(predicted[is_clear], model.predict(NEW)[is_clear], atol=1e-9)
    assert_allclose(svmqp.load(path).predict(NEW)[is_clear], predicted[is_clear], atol=1e-9)


@pytest.mark.parametrize("tool", TOOLS)
def test_ranks_are_exported_as_classes(path, tool):
    model = solved(svmqp.Ordinal, np.digitize(AMOUNTS, [-1, 0.5, 2]))
    model.export(path, tool)
    assert_array_equal(theirs(tool, path, NEW)[0], model.predict(NEW))


def test_a_shared_support_vector_is_written_once(path):
    model = solved(y=FOUR, kernel=RBF(0.3))
    model.export(path, "libsvm")
    assert f"total_sv {len(model.anchors)}\n" in path.read_text()
    assert svmqp.verify_model(path, X, FOUR, C=1)


def test_an_exported_precomputed_kernel(path):
    K = RBF(0.2)(NEW, X)
    model = solved(rows=K[:60], kernel=Precomputed())
    model.export(path, "libsvm")
    assert_array_equal(theirs("libsvm", path, with_serials(K))[0], model.predict(K))


def test_one_scale_for_every_feature_is_folded_into_gamma(path):
    model = replace(solved(kernel=RBF(0.3)), centre=np.arange(4.0), scale=np.full(4, 3.0))
    model.export(path, "libsvm")
    assert_same_scores(model, *theirs("libsvm", path, NEW)[1:], is_by_pair=True)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_logistic_model_keeps_its_probabilities(path, tool):
    model = solved(loss=Logistic())
    model.export(path, tool)
    _, values, labels = theirs(tool, path, NEW, "-b 1")
    assert_allclose(values[:, np.argsort(labels)], model.predict_proba(NEW), atol=1e-6)


@pytest.mark.parametrize("labels", [("b", "a"), (0.5, 1.0), (2**40, 1)], ids=str)
def test_other_labels_are_numbered_on_request(path, labels):
    model = solved(y=labelled(*labels))
    with pytest.raises(InputError, match="numbered=True"):
        model.export(path, "libsvm")
    model.export(path, "libsvm", numbered=True)
    assert_array_equal(
        model.classes[theirs("libsvm", path, NEW)[0].astype(int)], model.predict(NEW)
    )


@pytest.mark.parametrize(
    ("settings", "tool", "message"),
    [
        ({"kernel": RBF(1), "preparation": STANDARD}, "libsvm", "Scale the data yourself"),
        ({"kernel": Laplacian(1)}, "libsvm", "Precomputed"),
        ({"kernel": RBF(1), "preparation": STANDARD}, "liblinear", 'format="libsvm"'),
        ({"y": FOUR}, "liblinear", "one for each pair"),
        ({"kind": svmqp.SVDD, "kernel": Linear()}, "libsvm", "OneClass"),
        ({}, "svmlight", "liblinear"),
    ],
)
def test_what_the_tools_cannot_hold_is_refused(path, settings, tool, message):
    with pytest.raises(InputError, match=message):
        solved(**settings).export(path, tool)
    assert not path.exists()


def test_only_one_of_the_tools_models_is_replaced(path):
    model = solved()
    model.save(path)
    with pytest.raises(InputError, match="not a LIBSVM or LIBLINEAR model"):
        model.export(path, "libsvm")
    assert svmqp.load(path).imported is None

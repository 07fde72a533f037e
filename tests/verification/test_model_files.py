import re

import numpy as np
import pytest
from scipy import sparse

from svmqp import InputError, verify_model

liblinearutil = pytest.importorskip("liblinear.liblinearutil", reason="needs the peers extra")
svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")

# LIBSVM's float32 cache leaves about this much, however long it runs.
CACHE_TOL = 2e-5
# LIBSVM orders classes as they first occur, so these exercise each orientation.
LABELS = [[-1, 1], [1, -1], [2, 7], [7, 2], [5, 1, 9, 3]]


@pytest.fixture
def libsvm(tmp_path):
    def train(X, y, options):
        X = sparse.csr_matrix(X) if isinstance(X, np.ndarray) else X
        model = svmutil.svm_train(np.asarray(y, float), X, f"-q -e 1e-10 {options}")
        svmutil.svm_save_model(str(tmp_path / "svm.model"), model)
        return tmp_path / "svm.model"

    return train


@pytest.fixture
def liblinear(tmp_path):
    def train(X, y, options):
        model = liblinearutil.train(
            np.asarray(y, float), sparse.csr_matrix(X), f"-q -e 1e-10 {options}"
        )
        liblinearutil.save_model(str(tmp_path / "linear.model"), model)
        return tmp_path / "linear.model"

    return train


def labelled(lab, labels):
    X, y = lab.blobs(5, n=80, features=4, classes=len(labels), shift=0.2)
    return X * (np.abs(X) > 0.2), np.array(labels)[y]


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("-c 2", {"C": 2}),
        ("-t 0 -c 0.5", {"C": 0.5}),
        ("-t 1 -d 2 -r 1 -g 0.3", {"C": 1}),
        ("-s 1 -n 0.45", {"nu": 0.45}),
    ],
)
def test_libsvm_classifiers(lab, libsvm, labels, options, settings):
    X, y = labelled(lab, labels)
    path = libsvm(X, y, options)
    assert verify_model(path, X, y, tol=CACHE_TOL, **settings).unchecked == ()
    inferred = verify_model(str(path), sparse.csr_array(X), y, tol=CACHE_TOL)
    assert inferred.optimal
    assert inferred.unchecked[0].startswith(next(iter(settings)))
    svm = (inferred.parts[0].verdict if inferred.parts else inferred).reference.svm
    assert {name: getattr(svm, name) for name in settings} == pytest.approx(settings)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("-s 2 -n 0.23", {"nu": 0.23}),
        ("-s 3 -c 2 -p 0.3", {"C": 2, "epsilon": 0.3}),
        ("-s 4 -c 2 -n 0.4", {"C": 2, "nu": 0.4}),
    ],
)
def test_libsvm_regression_and_one_class_with_repeated_points(lab, libsvm, options, settings):
    X = np.tile(lab.blobs(0)[0], (2, 1))
    y = X[:, 0] + np.random.default_rng(0).normal(0, 0.4, len(X))
    path = libsvm(X, y, options)
    assert verify_model(path, X, y, tol=CACHE_TOL, **settings)
    inferred = verify_model(path, X, y, tol=CACHE_TOL)
    assert inferred.optimal
    found = {name: getattr(inferred.reference.svm, name) for name in settings}
    assert found == pytest.approx(settings, rel=1e-5)


def test_class_weights_given_or_inferred(lab, libsvm):
    X, y = labelled(lab, [5, 1, 9])
    path = libsvm(X, y, "-c 0.5 -w1 3")
    assert verify_model(path, X, y, C=0.5, class_weight={1: 3}, tol=CACHE_TOL)
    assert verify_model(path, X, y, tol=CACHE_TOL)
    assert verify_model(path, X, y, C=0.5, tol=CACHE_TOL).codes == ("class_weight",)


def test_a_misremembered_C_is_named(lab, libsvm, liblinear):
    X, y = labelled(lab, [2, 7])
    for path in (libsvm(X, y, "-c 0.3"), liblinear(X, y, "-s 2 -c 0.3 -B 1")):
        (finding,) = verify_model(path, X, y, C=1).findings
        assert (finding.code, finding.value) == ("C_scale", pytest.approx(0.3, rel=1e-3))


def numbered(K, order):
    """LIBSVM's layout of a kernel matrix, for the rows in `order`."""
    return np.column_stack([order + 1, K[order]])


def from_zero(X):
    return [{index: value for index, value in enumerate(row) if value} for row in X.tolist()]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "order", [np.arange(80), np.arange(80) * 7 % 80, np.arange(60) * 7 % 80], ids=["1", "2", "3"]
)
def test_a_precomputed_kernel_with_its_rows_in_any_order(lab, libsvm, order, layout):
    X, y = labelled(lab, [5, 1, 9])
    table = numbered(lab.rbf(X, 0.3), order)
    path = libsvm(from_zero(table), y[order], "-t 4")
    assert verify_model(path, layout(table), y[order], C=1, tol=CACHE_TOL)
    assert verify_model(path, layout(table[::-1]), y[order][::-1], C=1, tol=CACHE_TOL)
    assert not verify_model(path, layout(table), y[order], C=2, tol=CACHE_TOL)


def test_a_precomputed_kernel_without_serial_numbers(lab, libsvm):
    X, y = labelled(lab, [2, 7])
    K = lab.rbf(X, 0.3)
    path = libsvm(from_zero(numbered(K, np.arange(80))), y, "-t 4")
    assert verify_model(path, K, y, C=1, tol=CACHE_TOL)
    with pytest.raises(InputError, match="no serial numbers"):
        verify_model(path, np.column_stack([K[:, 1], K]), y, C=1)


def test_a_zero_based_file_whose_support_vectors_lack_index_0(libsvm):
    X, y = np.array([[1.0, -3], [0, 1], [0, 3], [0, 5]]), [-1, -1, 1, 1]
    path = libsvm(from_zero(X), y, "-t 0 -c 10")
    assert " 0:" not in path.read_text()
    verdict = verify_model(path, X, y, C=10)
    assert verdict.optimal
    assert verdict.answer.w == pytest.approx([0, 1])


def test_a_zero_based_file_whose_support_vectors_use_index_0(lab, libsvm):
    X, y = labelled(lab, [2, 7])
    path = libsvm(from_zero(X), y, "-g 0.3")
    assert " 0:" in path.read_text()
    assert verify_model(path, X, y, C=1, tol=CACHE_TOL)


@pytest.mark.parametrize("base", [0, 1])
def test_support_vectors_that_are_rows_under_either_base(libsvm, base):
    # Moved one column along, the support vectors are other rows of their classes.
    X = np.array([[0.0, 1, 0], [0, -1, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1]])
    y, path = [1, -1] * 3, libsvm(from_zero(X[:2]) if base == 0 else X[:2], [1, -1], "-t 0")
    weights = [1, 1, 0, 0, 0, 0]
    assert verify_model(path, X, y, sample_weight=weights, C=1)


@pytest.mark.parametrize("digits", [8, 9, 17])
def test_rows_that_went_through_float32(lab, libsvm, digits):
    X, y = labelled(lab, [5, 1, 9])
    X = X.round(3)
    path = libsvm(X.astype(np.float32).astype(float), y, "")

    def rewritten(value):
        return f":{float(np.float32(round(float(value[1]), 3))):.{digits}g}"

    path.write_text(re.sub(r":(\S+)", rewritten, path.read_text()))
    assert verify_model(path, X, y, C=1, tol=CACHE_TOL)
    assert verify_model(path, X, y, C=2, tol=CACHE_TOL).codes[0] == "C_scale"


@pytest.mark.parametrize("names", [["a", "b", "c"], ["low", "mid", "high"], [-1, 1], [0, 1, 2]])
def test_labels_that_are_numbered_from_one(lab, libsvm, names):
    X, codes = labelled(lab, list(range(1, len(names) + 1)))
    path, y = libsvm(X, codes, ""), np.array(names)[codes - 1]
    verdict = verify_model(path, X, y, C=1, tol=CACHE_TOL)
    assert verdict.optimal
    assert str(names) in verdict.unchecked[0]
    if names == sorted(names):
        order = np.argsort(codes == codes[0], kind="stable")
        assert verify_model(path, X[order], y[order], C=1, tol=CACHE_TOL)


def test_labels_that_are_the_data_s_own_are_never_renumbered(lab, libsvm):
    X, y = labelled(lab, [1, 2])
    with pytest.raises(InputError, match="does not belong"):
        verify_model(libsvm(X, y, ""), X, 3 - y)


def test_a_file_whose_rounding_spoils_its_predictions_does_not_pass(libsvm):
    X, y = np.array([[0.25], [1.25], [3.25], [5.25]]) + 1e7, [0, 0, 1, 1]
    path = libsvm(X, y, "-g 0.3")
    verdict = verify_model(path, X, y, C=1, tol=CACHE_TOL)
    theirs = svmutil.svm_predict([], X, svmutil.svm_load_model(str(path)), "-q")[2]
    shift = np.abs(np.abs(np.ravel(theirs)) - np.abs(verdict.reference.scores)).max()
    assert shift > 0.05
    assert verdict.inconclusive
    assert f"moves its f by {shift:.1e}" in verdict.unchecked[0]


def test_the_exact_rows_replace_the_rounded_support_vectors(lab, libsvm):
    X, y = labelled(lab, [2, 7])
    X += 10_000  # Eight digits now leave three decimals, which would move f by about 1e-3.
    assert verify_model(libsvm(X, y, "-g 0.3"), X, y, C=1, tol=CACHE_TOL)


def test_rows_that_the_file_cannot_tell_apart(libsvm):
    X, y = np.array([[1], [1 + 1e-8], [3], [5]]), [0, 0, 1, 1]
    # The second row is the support vector, but the file shows the first.
    verdict = verify_model(libsvm(X, y, "-t 0 -c 1e4"), X, y, C=1e4, tol=1e-9)
    assert verdict.inconclusive
    assert "8 digits" in verdict.unchecked[0]


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("options", ["-s 1", "-s 2 -B 2", "-s 3 -B 1"])
def test_liblinear_classifiers(lab, liblinear, labels, options):
    X, y = labelled(lab, labels)
    path = liblinear(X, y, f"{options} -c 0.02 -w{labels[0]} 2")
    padded = np.column_stack([X, np.zeros(len(X))])
    assert verify_model(path, padded, y, C=0.02, class_weight={labels[0]: 2})


def test_liblinear_one_class(lab, liblinear):
    X, _ = lab.blobs(0)
    assert verify_model(liblinear(X, np.ones(40), "-s 21 -n 0.33"), X, nu=0.33)


def test_a_file_from_other_data(lab, libsvm, liblinear):
    X, y = labelled(lab, [2, 7])
    kernel, linear = libsvm(X, y, ""), liblinear(X, y, "")
    for path, other in [
        (kernel, (X * 1.000001, y)),
        (kernel, (X, 9 - y)),
        (kernel, (X[:, :3], y)),
        (kernel, (X, y + 1)),
        (linear, (X[:, :3], y)),
        (linear, (np.hstack([X, X]), y)),
        (linear, (X, y + 1)),
    ]:
        with pytest.raises(InputError, match="does not belong to this data"):
            verify_model(path, *other, C=1)


def test_files_that_cannot_be_verified(lab, libsvm, liblinear, tmp_path):
    X, y = labelled(lab, [2, 7])
    with pytest.raises(InputError, match="holds no C"):
        verify_model(liblinear(X, y, ""), X, y)
    with pytest.raises(InputError, match="has no nu"):
        verify_model(libsvm(X, y, ""), X, y, nu=0.5)
    with pytest.raises(InputError, match="cannot be opened"):
        verify_model(tmp_path / "absent", X, y)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "", "not a whole LIBSVM"),
        (lambda text: text[:60], "not a whole LIBSVM"),
        (lambda text: text[: text.rindex("\n", 0, -1)], "but total_sv is"),
        (lambda text: text.replace("gamma", "gama"), "no gamma line"),
        (lambda text: text.replace("0.25", "0,25", 1), "not a finite number"),
        (lambda text: text.replace("nr_class 2", "nr_class 2000000000"), "line 10 has"),
        (lambda text: text.replace("nr_sv ", "nr_sv 1"), "does not add up"),
        (lambda text: text.replace(" 2:", " 2;", 1), "line 1.: .* index:value"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(lab, libsvm, edit, message):
    X, y = labelled(lab, [2, 7])
    path = libsvm(X, y, "")
    path.write_text(edit(path.read_text()))
    with pytest.raises(InputError, match=f"svm.model.*{message}"):
        verify_model(path, X, y)


def test_a_file_saved_on_windows(lab, libsvm):
    X, y = labelled(lab, [2, 7])
    path = libsvm(X, y, "")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert verify_model(path, X, y, tol=CACHE_TOL)

import nbclient
import nbformat
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.preprocessing import scale

import svmqp
from svmqp import HardMargin, InputError, NuMargin, OneClass, Regression, SoftMargin, Variant, tune
from svmqp.kernels import RBF, Linear, Precomputed, Sigmoid
from svmqp.losses import Logistic
from svmqp.multiclass import describe

X, y = datasets.load_breast_cancer(return_X_y=True)
X, y = scale(X[:200, :10]), y[:200]
C, GAMMAS = [10.0, 0.1, 1.0], [0.01, 0.3]
KERNELS = [RBF(gamma) for gamma in GAMMAS]


def assert_as_grid_search(result, model, grid, data, targets, atol=1e-12, fit=None, **settings):
    grids = [{"gamma": [gamma], **grid} for gamma in GAMMAS]
    search = GridSearchCV(model.set_params(tol=1e-9), grids, return_train_score=True, **settings)
    theirs, frame = search.fit(data, targets, **fit or {}).cv_results_, result.to_frame()
    assert set(frame.status) == {"optimal"}
    assert_allclose(frame.validation_score, theirs["mean_test_score"], atol=atol)
    assert_allclose(frame.validation_std, theirs["std_test_score"], atol=atol)
    assert_allclose(frame.train_score, theirs["mean_train_score"], atol=atol)
    assert_allclose(result.best.predict(data), search.predict(data), atol=100 * atol)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1", "average_precision"])
def test_two_classes(scoring):
    result = tune(SoftMargin(X, y), C=C, kernels=KERNELS, scoring=scoring)
    assert_as_grid_search(result, svm.SVC(), {"C": C}, X, y, scoring=scoring)
    assert isinstance(result.best, svmqp.Solution)


@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_many_classes_with_sparse_rows(scoring):
    points, labels = datasets.load_wine(return_X_y=True)
    points = sparse.csr_matrix(scale(points))
    # Not "balanced": at a small C that leaves b an interval, and LIBSVM takes one end of it.
    class_weight = {0: 1.7, 2: 0.9}
    problem = describe(SoftMargin, points, labels, class_weight=class_weight)
    result = tune(problem, C=C, kernels=KERNELS, scoring=scoring, cv=3)
    model = svm.SVC(class_weight=class_weight)
    assert_as_grid_search(result, model, {"C": C}, points, labels, scoring=scoring, cv=3)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression(scoring):
    points, targets = X[:, 2:], X[:, 1]
    result = tune(Regression(points, targets), C=C, kernels=KERNELS, scoring=scoring)
    assert_as_grid_search(result, svm.SVR(), {"C": C}, points, targets, 1e-5, scoring=scoring)


def test_a_nouns_own_argument_with_groups():
    cv, groups, grid = GroupKFold(3), np.arange(200) % 7, {"nu": [0.3, 0.5]}
    result = tune(NuMargin(X, y), kernels=KERNELS, params=grid, cv=cv, groups=groups)
    assert_as_grid_search(result, svm.NuSVC(), grid, X, y, fit={"groups": groups}, cv=cv)


def test_one_class():
    cv, marks = ShuffleSplit(2, random_state=0), 2 * y - 1
    result = tune(OneClass(X, nu=0.2), kernels=KERNELS, cv=cv, y=marks, scoring="roc_auc")
    theirs = GridSearchCV(
        svm.OneClassSVM(nu=0.2, tol=1e-9), {"gamma": GAMMAS}, cv=cv, scoring="roc_auc"
    ).fit(X, marks)
    assert_allclose(result.to_frame().validation_score, theirs.cv_results_["mean_test_score"])
    inliers = tune(OneClass(X, kernel=RBF(0.1)), params={"nu": [0.1, 0.5]}).to_frame().train_score
    assert (inliers >= [0.9, 0.5]).all()
    assert inliers[1] < 0.6


def test_a_precomputed_kernel_is_sliced_both_ways():
    given = tune(SoftMargin(rbf_kernel(X, gamma=0.3), y, kernel=Precomputed()), C=C)
    direct = tune(SoftMargin(X, y, kernel=RBF(0.3)), C=C)
    assert_allclose(given.to_frame().validation_score, direct.to_frame().validation_score)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_weight_is_that_many_copies(scoring):
    weights = np.random.default_rng(0).integers(0, 4, 200)
    origin = np.repeat(np.arange(200), weights)
    folds = list(KFold(3).split(X))
    copied = [[np.flatnonzero(np.isin(origin, rows)) for rows in fold] for fold in folds]
    first = tune(SoftMargin(X, y, sample_weight=weights), C=C, cv=folds, scoring=scoring)
    second = tune(SoftMargin(X[origin], y[origin]), C=C, cv=copied, scoring=scoring)
    columns = ["train_score", "validation_score"]
    assert_allclose(first.to_frame()[columns], second.to_frame()[columns])


def test_a_variants_parameters_and_row_data():
    def capped(p, first, cap):
        assert_array_equal(first, p.X[:, 0])
        if cap < 0:
            raise RuntimeError("<b>negative</b> \x1b[31mcap")
        return p.extend(constraints=[p.w <= cap, p.w >= -cap])

    variant = Variant(SoftMargin(X, y), capped, params={"cap": 1.0}, row_data={"first": X[:, 0]})
    result = tune(variant, C=[1.0], params={"cap": [1e-4, -1.0, 100.0]}, cv=3)
    tight, failed, loose = result.rows
    assert loose.validation_score == tune(SoftMargin(X, y), cv=3).rows[0].validation_score
    assert tight.validation_score < 0.6
    assert failed.error.startswith("RuntimeError: <b>negative")
    assert result.best.svm.params == {"cap": 100.0}
    assert "<b>" not in result._repr_html_()
    assert "\x1b" not in repr(result)


def test_a_cell_that_fails_is_a_row():
    result = tune(SoftMargin(X, y), C=[-1.0, 1.0], kernels=[Sigmoid(1.0), Linear()])
    frame = result.to_frame()
    assert frame.status.tolist() == ["failed", "failed", "failed", "optimal"]
    assert "NotConvexError" in frame.error[1]
    assert "C must be" in frame.error[2]
    assert result.best_row is result.rows[3]


def test_a_failed_pair_is_named():
    points, labels = datasets.load_iris(return_X_y=True)
    result = tune(describe(HardMargin, points, labels), kernels=[Linear(), RBF(1.0)])
    assert "class 1 against 2" in result.rows[0].error
    assert_array_equal(result.best.predict(points), labels)


def test_no_best_where_every_cell_fails():
    result = tune(HardMargin(X[:, :1], y))
    with pytest.raises(svmqp.SvmqpError, match="NotSeparableError"):
        _ = result.best


def test_uncertified_cells_are_kept_and_warned_of():
    with pytest.warns(svmqp.NotOptimalWarning, match="3 of 3 cells"):
        result = tune(SoftMargin(X, y, kernel=RBF(0.3)), C=C, time_limit=0)
    assert {cell.status for cell in result.rows} == {"user_limit"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"params": {"gamma": [1]}}, "params names 'gamma'"),
        ({"gamma": [1]}, "no argument 'gamma'"),
        ({"scoring": "best"}, "scoring must be"),
        ({"cv": 1}, "cv cannot split"),
        ({"cv": []}, "at least one fold"),
        ({"kernels": []}, "kernels is empty"),
        ({"y": y}, "has its own y"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        tune(SoftMargin(X, y), **arguments)


def test_a_huge_grid_is_refused():
    with pytest.raises(svmqp.TooLargeError):
        tune(Regression(X, y), C=range(1, 2000), params={"epsilon": range(2000)})


def test_the_bar_is_drawn_on_a_terminal_only(capsys, monkeypatch):
    tune(SoftMargin(X, y))
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    tune(SoftMargin(X, y))
    assert "Tuning" in capsys.readouterr().err


def test_the_bar_is_drawn_in_a_notebook():
    source = (
        "from svmqp.tuning.progress import with_progress\n"
        "next(iter(with_progress(range(3), 3, None)));"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbclient.execute(notebook)
    assert '<progress value="1" max="3">' in notebook.cells[0].outputs[0].data["text/html"]


def test_a_scorer_can_ask_the_logistic_loss_for_probabilities():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = (X[:, 0] + np.sin(40 * X[:, 1]) > 0).astype(int)
    result = tune(SoftMargin(X, y, loss=Logistic()), cv=3, scoring="neg_log_loss")
    oracle = LogisticRegression(tol=1e-12)
    expected = cross_validate(oracle, X, y, cv=3, scoring="neg_log_loss", return_train_score=True)
    assert result.best_row.train_score == pytest.approx(expected["train_score"].mean())
    assert result.best_row.validation_score == pytest.approx(expected["test_score"].mean())


def test_a_parameter_that_is_none_is_shown():
    (cell,) = tune(SoftMargin(X, y), params={"class_weight": [None]}, cv=2).rows
    assert cell.describe() == "Linear(), class_weight=None"

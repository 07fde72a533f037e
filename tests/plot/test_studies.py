import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, make_moons
from sklearn.model_selection import KFold, validation_curve
from sklearn.svm import SVC

import svmqp
from svmqp import InputError, SoftMargin, plot, regularization_path, tune
from svmqp.conventions import Unhalved
from svmqp.kernels import RBF, Linear, Sigmoid
from svmqp.losses import Logistic
from svmqp.multiclass import describe
from svmqp.study import exact_path

X, y = make_moons(60, noise=0.3, random_state=0)
FOLDS = KFold(3, shuffle=True, random_state=0)
COSTS, WIDTHS = [1.0, 10.0, 100.0], [0.2, 0.5, 1.0, 5.0]
# For rows at ±1, α = min(C, ½) and w = 2α.
PAIR = SoftMargin([-1, 1], [0, 1])


@pytest.fixture(scope="module")
def search():
    kernels = [RBF(sigma=width) for width in reversed(WIDTHS)]
    return tune(SoftMargin(X, y), C=COSTS[::-1], kernels=kernels, cv=FOLDS)


def peer_scores(C):
    """LIBSVM's mean training and validation scores along the widths."""
    gammas = [0.5 / width**2 for width in WIDTHS]
    curves = validation_curve(
        SVC(C=C, tol=1e-8), X, y, param_name="gamma", param_range=gammas, cv=FOLDS
    )
    return np.mean(curves, axis=2)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("show", "lines"),
    [
        (None, [[0.2, 0.5, 1]]),
        ("alpha", [[0.1, 0.25, 0.5]] * 2),
        ("margin", [[5, 2, 1]]),
        ("support", [[0, 0, 2], [2, 2, 0]]),
    ],
)
def test_the_path_of_two_rows_on_the_standard_scale(show, lines):
    ax = plot.path(regularization_path(PAIR, C=[4, 0.1, Unhalved(0.5)]), show=show)
    assert_allclose(ax.lines[0].get_xdata(), [0.1, 0.25, 4])
    assert_allclose([line.get_ydata() for line in ax.lines], lines)


def test_a_wide_path_names_its_largest_weights():
    row = np.arange(1.0, 11)
    solutions = regularization_path(SoftMargin([-row, row], [0, 1]), C=[0.1, 1])
    ax = plot.path(solutions, feature_names=np.array([f"_{at}" for at in range(10)]))
    assert legend(ax) == ["_4", "_5", "_6", "_7", "_8", "_9", "4 more"]


def test_a_path_of_many_classes_counts_each_row_once():
    fits = regularization_path(describe(SoftMargin, *load_iris(return_X_y=True)), C=[0.1, 10])
    free, bounded = (line.get_ydata() for line in plot.path(fits).lines)
    assert list(free + bounded) == [len(result.support) for result in fits]
    with pytest.raises(InputError, match="Each machine"):
        plot.path(fits, show="w")


def test_with_no_w_and_no_box_the_default_is_each_machines_margin():
    problem = describe(SoftMargin, [0, 1, 3], list("abc"), loss=Logistic(), kernel=RBF(1))
    ax = plot.path(fits := regularization_path(problem, C=[1, 10]))
    assert legend(ax) == [machine.name for machine in problem.machines()]
    assert list(ax.lines[1].get_ydata()) == [fit.solutions[1].margin for fit in fits]


def test_paths_that_cannot_be_drawn():
    with pytest.raises(InputError, match="has none"):
        plot.path([svmqp.solve(svmqp.HardMargin([-1, 1], [0, 1]))])
    with pytest.raises(InputError, match="no explicit features"):
        plot.path(regularization_path(PAIR.replace(kernel=RBF(1)), C=[1]), show="w")
    with pytest.raises(InputError, match="no plain box"):
        plot.path(regularization_path(PAIR.replace(loss=Logistic()), C=[1]), show="support")


def test_scores_along_sigma_are_libsvms_at_the_best_C(search):
    ax = plot.scores(search, over="sigma")
    training, validation, ring = ax.lines
    assert_allclose(training.get_xdata(), WIDTHS)
    assert_allclose([training.get_ydata(), validation.get_ydata()], peer_scores(search.best_row.C))
    assert ring.get_ydata() == validation.get_ydata().max()
    assert (ax.get_xlabel(), ax.get_title()) == ("σ", f"C = {search.best_row.C:g}")


@pytest.mark.parametrize(("show", "which"), [("training", 0), ("validation", 1)])
def test_the_grid_is_libsvms_and_frames_the_best(search, show, which):
    ax = plot.score_grid(search, y="sigma", show=show)
    expected = np.transpose([peer_scores(C)[which] for C in COSTS])
    assert_allclose(ax.images[0].get_array(), expected)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0.2", "0.5", "1", "5"]
    column, row = (round(at + 0.5) for at in ax.patches[0].get_xy())
    best = search.best_row
    assert (COSTS[column], WIDTHS[row]) == pytest.approx((best.C, best.kernel.sigma))
    turned = plot.score_grid(search, x="sigma", y="C", show=show)
    assert_allclose(turned.images[0].get_array(), expected.T)


def test_an_axis_is_by_default_what_the_table_gives(search):
    assert plot.score_grid(search).get_ylabel() == "γ"
    stated = tune(SoftMargin(X, y), C=[svmqp.conventions.Lambda(lam) for lam in (0.1, 2)], cv=2)
    ax = plot.scores(stated)
    assert (ax.get_xlabel(), list(ax.lines[0].get_xdata())) == ("λ", [0.1, 2])


def test_kernels_params_and_failed_cells():
    kernels = [Linear(), Sigmoid(2, 1)]
    result = tune(svmqp.NuMargin(X, y), kernels=kernels, params={"nu": [0.7, 0.6]}, cv=FOLDS)
    ticks = [tick.get_text() for tick in plot.scores(result).get_xticklabels()]
    assert ticks == ["Linear()", "Sigmoid(gamma=2, coef0=1)"]
    assert_allclose(plot.scores(result, over="nu").lines[0].get_xdata(), [0.6, 0.7])
    assert [text.get_text() for text in plot.score_grid(result).texts][1::2] == ["failed"] * 2


def test_settings_that_cannot_be_drawn(search):
    with pytest.raises(InputError, match="Choose from 'C', 'gamma', 'sigma', 'kernel'"):
        plot.scores(search, over="nu")
    with pytest.raises(InputError, match="Choose from 'C'"):
        plot.score_grid(search, x="sigma", y="gamma")
    with pytest.raises(InputError, match="two settings"):
        plot.score_grid(tune(SoftMargin(X, y), C=[1, 2], cv=2))
    with pytest.raises(InputError, match="the result of tune"):
        plot.scores(PAIR)


def test_the_exact_path_shows_its_breakpoints_and_the_validation_error():
    path = exact_path(SoftMargin([0, 4], [0, 1]), 0.01, 10)
    left, right = plot.exact_path(path, [1, 3, 3.5, 0.5], [0, 1, 0, 0]).figure.axes
    costs, shares = left.lines[0].get_data()
    assert shares == pytest.approx(np.minimum(1, 0.125 / costs))
    assert left.lines[-1].get_xdata() == pytest.approx([0.125])
    assert set(right.lines[0].get_ydata()) == {0.25}

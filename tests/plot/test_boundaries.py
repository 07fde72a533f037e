import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.svm import SVC, SVR, NuSVC, OneClassSVM

import svmqp
from svmqp import HardMargin, InputError, SoftMargin, plot, solve
from svmqp.kernels import RBF, ChiSquare, Precomputed, Spectrum
from svmqp.losses import Logistic, Pinball, SquaredHinge
from svmqp.multiclass import describe, fit

X, y = make_moons(60, noise=0.25, random_state=0)
BLOBS, BLOB_LABELS = make_blobs(60, centers=4, cluster_std=1.5, random_state=3)
# The widest band is 1 ≤ x₁ ≤ 3, and rows 0 and 1 hold it.
BAND = HardMargin([[1, 0], [3, 0], [0, 1], [4, -1]], ["a", "b", "a", "b"])


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def spots(ax, gid):
    return np.vstack([np.empty((0, 2)), *(artist.get_offsets() for artist in drawn(ax, gid))])


def vertices(ax, gid):
    return np.vstack([path.vertices for lines in drawn(ax, gid) for path in lines.get_paths()])


def legend(owner):
    return [text.get_text() for text in owner.get_texts()]


def rendered_text(figure):
    """The strings in the finished picture. A formula would be split into its glyphs."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.BytesIO(), format="svg")
    return {node.text for node in ElementTree.fromstring(buffer.getvalue()).findall(".//{*}text")}


def test_the_lines_are_where_the_geometry_puts_them():
    ax = plot.boundary(solve(BAND))
    assert_allclose(vertices(ax, "boundary")[:, 0], 2)
    assert set(vertices(ax, "margins")[:, 0].round(6)) == {1, 3}
    assert all(dashes for _, dashes in drawn(ax, "margins")[0].get_linestyle())
    assert_allclose(spots(ax, "free"), [[1, 0], [3, 0]])
    assert legend(ax.get_legend()) == ["a", "b", "free support vector", "boundary", "margins"]


def test_a_curved_boundary_is_libsvms():
    ax = plot.boundary(solve(SoftMargin(X, y, C=3, kernel=RBF(1))))
    peer = SVC(C=3, gamma=1, tol=1e-8).fit(X, y)
    assert_allclose(peer.decision_function(vertices(ax, "boundary")), 0, atol=2e-3)
    assert_allclose(abs(peer.decision_function(vertices(ax, "margins"))), 1, atol=2e-3)


@pytest.mark.parametrize(
    ("svm", "peer"),
    [
        (SoftMargin(X, y, C=3, kernel=RBF(1)), SVC(C=3)),
        (SoftMargin(X, y, kernel=RBF(1), class_weight={0: 5}), SVC(class_weight={0: 5})),
        (svmqp.NuMargin(X, y, nu=0.4, kernel=RBF(1)), NuSVC(nu=0.4)),
        (svmqp.OneClass(X, nu=0.3, kernel=RBF(1)), OneClassSVM(nu=0.3)),
        (svmqp.Regression(X[:, :1], X[:, 1], kernel=RBF(1)), SVR()),
    ],
    ids=["soft", "weighted", "nu", "one class", "regression"],
)
def test_free_and_bounded_agree_with_libsvm(svm, peer):
    peer.set_params(gamma=1, tol=1e-9).fit(svm.X, getattr(svm, "y", None))
    sizes, rows = abs(peer.dual_coef_[0]), peer.support_
    caps = svm.weights[rows] * (sizes / svm.weights[rows]).max()
    bounded = np.isclose(sizes, caps, rtol=1e-9)
    ax = plot.boundary(solve(svm))
    assert 0 < bounded.sum() < len(rows)
    assert_allclose(spots(ax, "bounded"), X[np.sort(rows[bounded])])
    assert_allclose(spots(ax, "free"), X[np.sort(rows[~bounded])])


def test_other_losses_have_their_own_bounds():
    squared = plot.boundary(solve(SoftMargin(X, y, loss=SquaredHinge())))
    assert drawn(squared, "free")
    assert not drawn(squared, "bounded")
    pinball = solve(SoftMargin(X, y, loss=Pinball(0.5)))
    off_margin = abs((2 * y - 1) * pinball.decision_function(X) - 1) > 1e-9
    assert_allclose(spots(plot.boundary(pinball), "bounded"), X[off_margin])


def test_no_rings_without_an_exact_alpha_or_when_declined():
    variant = svmqp.Variant(SoftMargin(X, y), lambda p: p.extend(constraints=[p.w[0] <= 0]))
    for ax in (
        plot.boundary(solve(variant)),
        plot.boundary(solve(SoftMargin(X, y, loss=Logistic()))),
        plot.boundary(solve(SoftMargin(X, y)), rings=False),
    ):
        assert legend(ax.get_legend()) == ["0", "1", "boundary", "margins"]


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_each_of_many_classes_has_its_own_look_and_region(scheme):
    result = fit(describe(SoftMargin, BLOBS, BLOB_LABELS, multi_class=scheme, kernel=RBF(0.1)))
    ax = plot.boundary(result)
    groups = drawn(ax, "rows")
    assert len({tuple(group.get_facecolor()[0]) for group in groups}) == 4
    assert len({group.get_paths()[0].vertices.tobytes() for group in groups}) == 4
    assert len(spots(ax, "free")) + len(spots(ax, "bounded")) == len(result.support)
    tints = [artist for artist in ax.collections if getattr(artist, "filled", False)]
    for label, (group, tint) in enumerate(zip(groups, tints, strict=True)):
        assert_allclose(group.get_offsets(), BLOBS[label == BLOB_LABELS])
        assert_allclose(tint.get_facecolor()[0, :3], group.get_facecolor()[0, :3])
        middles = np.array([BLOBS[other == BLOB_LABELS].mean(axis=0) for other in range(4)])
        assert tint.get_paths()[0].contains_point(middles[label])
        assert result.predict(middles)[label] == label


def test_many_classes_on_one_feature():
    result = fit(describe(HardMargin, [[0], [1], [3], [4], [8], [9]], list("aabbcc")))
    ax = plot.boundary(result)
    assert_allclose([line.get_xdata()[0] for line in drawn(ax, "boundary")], [2, 6], atol=0.02)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b", "c"]


def test_two_classes_on_one_feature():
    ax = plot.boundary(solve(HardMargin([0, 1, 3, 5], [0, 0, 1, 1])))
    x, f = drawn(ax, "f")[0].get_data()
    assert_allclose(f, x - 2, atol=1e-9)
    assert_allclose(spots(ax, "free"), [[1, -1], [3, 1]])


def test_the_tube_is_epsilon_wide():
    line = np.arange(5.0)
    # The flattest line within 0.5 of y = x on [0, 4].
    ax = plot.boundary(solve(svmqp.Regression(line, line, C=100, epsilon=0.5)), target_name="cost")
    for edge, shift in zip(drawn(ax, "tube"), (0, 1), strict=True):
        assert_allclose(edge.get_ydata(), 0.75 * edge.get_xdata() + shift, atol=1e-9)
    assert ax.get_ylabel() == "cost"


def test_nu_regression_draws_the_tube_that_it_found():
    ax = plot.boundary(solve(svmqp.NuRegression(X[:, :1], X[:, 1])))
    x, f = drawn(ax, "f")[0].get_data()
    half_width = drawn(ax, "tube")[1].get_ydata() - f
    free = spots(ax, "free")
    assert len(free)
    assert_allclose(abs(free[:, 1] - np.interp(free[:, 0], x, f)), half_width[0])


def test_standardised_data_is_drawn_in_its_own_units():
    ax = plot.boundary(solve(BAND), centre=[100, 5], scale=[10, 2])
    assert_allclose(vertices(ax, "boundary")[:, 0], 120)
    assert_allclose(spots(ax, "free"), [[110, 5], [130, 5]])
    (panel,) = plot.side_by_side([solve(BAND)], centre=[100, 5], scale=[10, 2])
    assert_allclose(vertices(panel, "boundary")[:, 0], 120)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("svm", "count"),
    [
        (SoftMargin(sparse.csr_array(X), y, kernel=RBF(1)), 60),
        (SoftMargin(X - X.min(axis=0), y, kernel=ChiSquare(1)), 60),
        (SoftMargin(X * [1, 0], y), 60),
        (SoftMargin([[1, 1], [1, 1]], [0, 1]), 2),
        (SoftMargin(X, y, sample_weight=np.arange(60) >= 10), 50),
        (svmqp.OneClass(X[:, :1], kernel=RBF(1)), 60),
    ],
    ids=[
        "sparse",
        "histograms",
        "constant feature",
        "w = 0",
        "weights of 0",
        "one class on a line",
    ],
)
def test_awkward_data_is_drawn_without_a_warning(svm, count):
    ax = plot.boundary(solve(svm))
    ax.figure.canvas.draw()
    assert len(spots(ax, "rows")) == count


@settings(max_examples=8)
@given(st.text("$_\\^{}<&%a", min_size=1, max_size=8))
@example("$x^2$")
@example("$\\nonsense{$")
@example("_hidden")
@example("\\$5")
def test_users_text_stays_text(text):
    ax = Figure().add_subplot()
    solution = solve(BAND.replace(y=[text, "z", text, "z"]))
    plot.boundary(solution, ax, feature_names=[f"{text} x", f"{text} y"], title=f"{text} title")
    assert {text, f"{text} x", f"{text} y", f"{text} title"} <= rendered_text(ax.figure)


def test_control_characters_are_spelt_out_and_long_names_cut():
    ax = plot.boundary(solve(BAND.replace(y=["a\x1b\n", "b" * 500] * 2)))
    assert {"a\\x1b\\n", "b" * 47 + "…"} <= rendered_text(ax.figure)


def test_an_uncertified_answer_says_so():
    with pytest.warns(svmqp.NotOptimalWarning):
        rough = solve(SoftMargin(X, y), "CLARABEL", polish=False, solver_options={"max_iter": 3})
    assert rough.status in plot.boundary(rough).get_title()


@pytest.mark.parametrize(
    ("svm", "message"),
    [
        (SoftMargin(np.hstack([X, X]), y), "at most two features, and the data has 4"),
        (svmqp.Regression(X, y), "at most one feature, and the data has 2"),
        (SoftMargin(np.eye(2), [0, 1], kernel=Precomputed()), "not points"),
        (SoftMargin(["abab", "cdcd"], [0, 1], kernel=Spectrum(2)), "not points"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_no_figure(svm, message):
    with pytest.raises(InputError, match=message):
        plot.check_drawable(svm)
    with pytest.raises(InputError, match=message):
        plot.boundary(solve(svm))
    assert not pyplot.get_fignums()


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="one output"):
        plot.check_drawable(svmqp.Blank(X[:, :1], X, outputs=2))
    with pytest.raises(svmqp.TooLargeError, match="has 60"):
        plot.check_drawable(describe(SoftMargin, X, np.arange(60)))
    with pytest.raises(InputError, match="a Solution or a Fit"):
        plot.boundary(BAND)
    with pytest.raises(InputError, match="feature_names"):
        plot.boundary(solve(BAND), feature_names=["only one"])
    with pytest.raises(InputError, match="scale must be positive"):
        plot.boundary(solve(BAND), scale=[1, 0])
    with pytest.raises(InputError, match="nothing to draw"):
        plot.side_by_side([])
    with pytest.raises(InputError, match="1 Axes for 2"):
        plot.side_by_side([solve(BAND)] * 2, Figure().add_subplot())


def test_panels_share_their_ranges_and_one_legend():
    panels = plot.side_by_side({"$hard$": solve(BAND), "_soft": solve(BAND.replace(X=BAND.X + 5))})
    assert panels[0].get_xlim() == panels[1].get_xlim()
    assert panels[0].get_xlim()[0] < 0 < 9 < panels[0].get_xlim()[1]
    assert_allclose(vertices(panels[1], "boundary")[:, 0], 7)
    (shared,) = panels[0].figure.legends
    assert legend(shared) == ["a", "b", "free support vector", "boundary", "margins"]
    assert {"$hard$", "_soft"} <= rendered_text(panels[0].figure)


def test_given_axes_are_used_and_no_figure_is_made():
    first, *rest = Figure().subplots(1, 3)
    assert plot.boundary(solve(BAND), first) is first
    assert plot.side_by_side([solve(BAND)] * 2, rest) == rest
    assert not pyplot.get_fignums()


def test_a_comparison_gives_a_panel_to_each_svm_that_was_solved():
    svms = BAND, HardMargin(X, y), SoftMargin(X, y)
    result = svmqp.compare(*svms, names=["band", "inseparable", "soft"], solvers=["ENGINE"])
    assert [ax.get_title() for ax in plot.side_by_side(result)] == ["band, dual", "soft, dual"]


def test_the_title_gives_the_main_settings_and_any_that_were_changed():
    many = svmqp.SVC(C=10, gamma=0.5).fit(BLOBS, BLOB_LABELS).fit_
    assert plot.boundary(many).get_title() == "SoftMargin, ovo\nC=10, RBF(γ=0.5, σ=1)"
    two = solve(SoftMargin(X, y, loss=Pinball(0.25)))
    assert plot.boundary(two).get_title() == "SoftMargin\nC=1, loss=Pinball(tau=0.25)"


@pytest.mark.filterwarnings("error")
def test_a_wide_legend_widens_only_a_figure_that_was_made_for_it():
    solution = solve(BAND.replace(y=["M" * 60, "W" * 60] * 2))
    ax, (panel,) = plot.boundary(solution), plot.side_by_side([solution])
    for figure, key in (ax.figure, ax.get_legend()), (panel.figure, panel.figure.legends[0]):
        figure.canvas.draw()
        assert 0 <= key.get_window_extent().x0 < key.get_window_extent().x1 <= figure.bbox.x1
    assert ax.bbox.width > 3 * ax.figure.dpi
    assert plot.boundary(solution, Figure((4, 3)).add_subplot()).figure.get_figwidth() == 4


def test_a_frames_column_names_stay_out_of_the_title():
    frame = pd.DataFrame(X, columns=["across", "up"])
    assert plot.boundary(solve(SoftMargin(frame, y))).get_title() == "SoftMargin\nC=1"


def test_a_boundary_stays_visible_in_a_crowd():
    random = np.random.default_rng(0)
    points = random.normal(size=(5000, 2))
    solution = svmqp.solve(svmqp.SoftMargin(points, points[:, 0] > random.normal(size=5000)))
    ax = plot.boundary(solution, legend=False)
    ax.figure.canvas.draw()
    grey = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3].mean(axis=2)
    for height in np.linspace(-1, 1, 9):
        across = (solution.b - solution.w[1] * height) / solution.w[0]
        column, row = ax.transData.transform((across, height)).astype(int)
        assert grey[row, column - 1 : column + 2].min() < 110
        assert grey[row, column - 3 : column].max() > 190
        assert grey[row, column + 1 : column + 4].max() > 190

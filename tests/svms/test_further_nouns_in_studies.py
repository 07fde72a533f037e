"""Quantile, SVDD, Ranking, Ordinal and the joint classifiers in the other verbs and interfaces."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, svm as sklearn_svm

import svmqp
from svmqp import InputError, Ranking, pairs_from, solve, tune
from svmqp.comparison import Comparison
from svmqp.kernels import RBF, Linear, Precomputed
from svmqp.tuning.folds import pair_folds

WEIGHTS = np.random.default_rng(1).integers(0, 4, 40)
TRAIN, TEST = np.arange(39, 15, -1), np.arange(16)


def held_out_score(svm, predicted, weights):
    """By scikit-learn or by hand, on the TEST rows."""
    kind = type(svm).__name__
    if kind == "Ranking":
        kept = (svm.pairs < len(TEST)).all(axis=1)
        return np.average(
            [predicted[i] > predicted[j] for i, j in svm.pairs[kept]], 0, weights[kept]
        )
    y, weights = np.ones(len(TEST)) if svm.y is None else svm.y[TEST], weights[TEST]
    if kind == "Quantile":
        return -metrics.mean_pinball_loss(y, predicted, alpha=0.8, sample_weight=weights)
    if kind == "Ordinal":
        return -metrics.mean_absolute_error(y / 10, predicted / 10, sample_weight=weights)
    return metrics.accuracy_score(y, predicted, sample_weight=weights)


def test_tune_scores_a_fold_by_the_nouns_own_measure(stated, name):
    svm = stated(name, sample_weight=WEIGHTS)
    expected = held_out_score(svm, solve(svm.subset(TRAIN)).predict(svm.X[TEST]), WEIGHTS)
    given = stated(name, X=svm.X @ svm.X.T, kernel=Precomputed(), sample_weight=WEIGHTS)
    for each in (svm, given, svmqp.Variant(svm, lambda p: p.extend([p.scores <= 1e3]))):
        (cell,) = tune(each, cv=[(TRAIN, TEST)]).rows
        assert cell.validation_score == pytest.approx(expected)


def test_tune_refits_the_best(stated, name):
    grid = {"params": {"nu": [0.1, 0.3]}} if name == "SVDD" else {"C": [0.1, 10]}
    tuning = tune(stated(name), kernels=[Linear(), RBF(0.4)], cv=2, **grid)
    assert [cell.status for cell in tuning.rows] == ["optimal"] * 4
    assert tuning.best.status == "optimal"


def test_a_querys_rows_stay_in_one_fold():
    random = np.random.default_rng(0)
    X, groups = random.normal(size=(60, 2)), np.arange(60) % 12
    svm = Ranking(X, pairs_from(X[:, 0] * (groups > 5), groups))
    folds = pair_folds(svm, 3)
    assert [len(svm.subset(test).pairs) for _, test in folds] == [20] * 3
    assert not any(set(groups[a]) & set(groups[b]) - set(range(6)) for a, b in folds)
    assert tune(svm, C=[100], cv=3).rows[0].validation_score > 0.9


def test_a_ranking_that_cannot_be_split_or_scored_says_so(stated):
    with pytest.raises(InputError, match="weighted pairs on both sides"):
        tune(Ranking([0, 1, 2, 3], [(0, 1), (1, 2)]), cv=2)
    with pytest.raises(InputError, match="scored on pairs"):
        tune(stated("Ranking"), scoring="accuracy")


@pytest.mark.parametrize("name", ["Quantile", "Ranking", "Ordinal", "CrammerSinger"])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=repr)
def test_a_path_has_each_optimum_and_is_drawn(stated, name, kernel):
    path = svmqp.regularization_path(svm := stated(name, kernel=kernel), [10, 0.1, 1])
    expected = [solve(svm.replace(C=C)).objective for C in (10, 0.1, 1)]
    assert_allclose([each.objective for each in path], expected, rtol=1e-9)
    assert path[0].trace.start == "kept"
    for show in (None, "alpha", "margin"):
        assert_array_equal(svmqp.plot.path(path, show=show).lines[0].get_xdata(), [0.1, 1, 10])
        plt.close("all")


def test_compare_scores_a_test_set(stated, names):
    """All in one comparison, as each starts a process."""
    svms, tests, expected = [], {}, []
    for name in names:
        whole = stated(name)
        svms.append(svm := whole.subset(TRAIN))
        test = whole.subset(TEST)
        truth = test.pairs if name == "Ranking" else np.ones(16) if name == "SVDD" else test.y
        tests[name] = test.X, truth
        expected += [held_out_score(whole, solve(svm).predict(test.X), np.ones(40))] * 3
    comparison = svmqp.compare(*svms, names=names, solvers=["ENGINE", "CLARABEL"], test=tests)
    assert {row.status for row in comparison} == {"optimal"}
    assert [row.score for row in comparison] == pytest.approx(expected)
    assert max(row.w_distance for row in comparison) < 1e-3
    for svm in svms:
        own = tuple(row for row in comparison if row.solution.svm is svm)
        assert svm.measure.title in str(Comparison(own))


@pytest.mark.parametrize("width", [1, 2])
def test_each_is_drawn_with_its_support_vectors(stated, name, width):
    X = stated(name).X[:, : 1 if name == "Quantile" else width]
    solution = solve(stated(name, X=X, kernel=RBF(0.4)))
    ax = svmqp.plot.boundary(solution)
    drawn = {artist.get_gid() for artist in ax.get_children()}
    assert ("thresholds" in drawn) == (name == "Ordinal")
    assert ("boundary" in drawn) == (name in ("SVDD", "CrammerSinger", "WestonWatkins"))
    assert not drawn & {"margins", "tube"}
    rings = [each for each in ax.collections if each.get_gid() in ("free", "bounded")]
    assert sum(len(each.get_offsets()) for each in rings) == len(solution.support)
    plt.close("all")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"fit_intercept": False}, {"intercept_scaling": 3, "class_weight": {"ash": 2.5}}],
    ids=str,
)
def test_linear_svc_is_liblinears_crammer_singer(stated, classes, settings):
    svm = stated("CrammerSinger")
    X, y = svm.X, svm.y if classes == 3 else np.where(svm.y == "ash", "ash", "elm")
    settings = settings | {"C": 2, "multi_class": "crammer_singer"}
    ours = pickle.loads(pickle.dumps(svmqp.LinearSVC(**settings).fit(X, y)))
    theirs = sklearn_svm.LinearSVC(**settings, tol=1e-10, max_iter=10**6).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_array_equal(ours.solutions_[0].w.T.ravel(), ours.coef_.ravel())


@pytest.mark.parametrize(
    ("scheme", "name"), [("crammer_singer", "CrammerSinger"), ("weston_watkins", "WestonWatkins")]
)
def test_svc_takes_the_joint_schemes(stated, scheme, name):
    solution = solve(svm := stated(name, kernel=RBF(0.4)))
    svc = svmqp.SVC(C=2, gamma=0.4, multi_class=scheme).fit(svm.X, svm.y)
    for each in (svc, pickle.loads(pickle.dumps(svc))):
        rebuilt = RBF(0.4)(svm.X, each.support_vectors_) @ each.dual_coef_.T + each.intercept_
        assert_allclose(rebuilt, solution.scores, atol=1e-9)
        assert_array_equal(each.predict(svm.X), solution.predict(svm.X))
    for other in (svmqp.NuSVC(), svmqp.SVC(loss="logistic"), svmqp.LinearSVC("l1")):
        with pytest.raises(InputError, match="hinge loss and the l2 penalty"):
            other.set_params(multi_class=scheme).fit(svm.X, svm.y)

"""`Estimator`, against the estimators and the solves that state the same problems."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmqp
from svmqp import Estimator, InputError, SoftMargin, variants
from svmqp.kernels import RBF, Precomputed, Spectrum
from svmqp.losses import Logistic

random = np.random.default_rng(0)
X = random.normal(size=(60, 3))
SIGNAL = np.sort(X @ [1.5, -1, 0.5] + 0.5 * random.normal(size=60))
X = X[np.argsort(X @ [1.5, -1, 0.5] + random.normal(size=60))]
Y, THREE = np.where(SIGNAL > 0, "yes", "no"), np.repeat(["a", "b", "c"], 20)
GROUP, WEIGHTS = X[:, 0] > 0, random.integers(0, 3, 60)


def soft(X, y, C=1.0, gamma=0.5):
    return svmqp.describe(SoftMargin, X, y, C=C, kernel=RBF(gamma))


def fair(X, y, group, bound=0.01):
    return variants.fairness(SoftMargin(X, y), group, bound)


def tube(X, y, C):
    return svmqp.Regression(X, y, C)


def ordinal_change(p):
    cuts = cp.Variable(2, name="cuts")
    losses = (cp.pos(1 - cp.multiply(2 * (p.y > k) - 1, p.scores - cuts[k])) for k in range(2))
    return p.extend(cost=sum(map(cp.sum, losses)))


def ordinal_rule(scores, variables):
    return np.searchsorted(variables["cuts"], scores)


def ordinal(X, y):
    blank = svmqp.Blank(X, y, intercept_mode="none")
    return svmqp.Variant(blank, ordinal_change, predict=ordinal_rule)


@pytest.mark.parametrize("y", [Y, THREE])
def test_a_search_matches_that_of_the_same_svc(y):
    grid, weights = {"C": [0.1, 10], "gamma": [0.1, 1]}, {"sample_weight": WEIGHTS}
    ours = GridSearchCV(Estimator(soft), grid, cv=3).fit(X, y, **weights)
    theirs = GridSearchCV(svmqp.SVC(), grid, cv=3).fit(X, y, **weights)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X))
    assert ours.classes_.tolist() == sorted(set(y))


def test_parameters_are_builds_arguments():
    model = Estimator(soft, C=3)
    assert clone(model).get_params() == model.get_params()
    assert (model.get_params()["C"], model.get_params()["gamma"]) == (3, 0.5)
    assert "C=3" in repr(model)
    model.C = 5
    assert model.set_params(gamma=2).fit(X, Y).fit_.problem.C == 5
    assert model.model_.kernel == RBF(2)
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        model.set_params(c=1)
    search = GridSearchCV(Estimator(tube), {"C": [1e-4, 1]}).fit(X, X[:, 0])
    assert search.best_params_ == {"C": 1}
    free = clone(Estimator(lambda X, y, **rest: SoftMargin(X, y, **rest)).set_params(C=7))
    assert free.fit(X, Y).fit_.problem.C == 7


@pytest.mark.parametrize("is_routed", [False, True])
def test_an_array_for_the_rows_is_sliced_with_the_folds(is_routed):
    folds, scaler = KFold(3, shuffle=True, random_state=0), StandardScaler()
    with sklearn.config_context(enable_metadata_routing=is_routed):
        pipeline = make_pipeline(scaler, Estimator(fair, bound=0.02))
        params = {"group" if is_routed else "estimator__group": GROUP}
        scores = cross_val_score(pipeline, X, Y, cv=folds, params=params, scoring="roc_auc")
    for score, (train, test) in zip(scores, folds.split(X), strict=True):
        alone = svmqp.solve(fair(scaler.fit_transform(X[train]), Y[train], GROUP[train], 0.02))
        f = alone.decision_function(scaler.transform(X[test]))
        assert score == pytest.approx(roc_auc_score(Y[test], f))


def test_a_weight_is_copies_whether_or_not_build_takes_it():
    def weighted(X, y, group, sample_weight):
        return variants.fairness(SoftMargin(X, y, sample_weight=sample_weight), group)

    rows = np.repeat(np.arange(60), WEIGHTS)
    copied = Estimator(fair).fit(X[rows], Y[rows], group=GROUP[rows])
    for build in (fair, weighted):
        model = Estimator(build).fit(X, Y, sample_weight=WEIGHTS, group=GROUP)
        assert model.coef_ == pytest.approx(copied.coef_)


def test_the_tags_fit_the_problem_before_and_after_a_fit():
    assert is_classifier(Estimator(fair))
    assert is_outlier_detector(Estimator(lambda X, y: svmqp.OneClass(X)))
    regressor = Estimator(tube, C=1)
    for model in (regressor, clone(regressor).fit(X, SIGNAL)):
        assert is_regressor(model)
        assert not any(hasattr(model, name) for name in ("classes_", "decision_function"))
    assert model.score(X, SIGNAL) == pytest.approx(r2_score(SIGNAL, model.predict(X)))
    assert is_regressor(Estimator(tube))
    assert is_regressor(Estimator(lambda X, y: tube(X[["age"]], y, 1), task="regression"))
    logistic = Estimator(lambda X, y: SoftMargin(X, y, loss=Logistic()))
    assert hasattr(logistic, "predict_proba")
    assert not hasattr(Estimator(soft), "predict_proba")
    assert logistic.fit(X, Y).predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_a_kernel_matrix_is_sliced_both_ways():
    given = Estimator(lambda K, y: SoftMargin(K, y, kernel=Precomputed()))
    assert cross_val_score(given, RBF(0.5)(X), Y) == pytest.approx(
        cross_val_score(Estimator(soft), X, Y)
    )


def test_tables_and_strings_reach_build_as_they_are():
    def by_name(X, y):
        svm = SoftMargin(X, y, preparation=svmqp.Preparation(one_hot=True))
        return variants.fairness(svm, X["sex"] == "f", 0)

    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sex": np.where(GROUP, "f", "m")})
    model = Estimator(by_name).fit(table, pd.Series(Y))
    f = model.decision_function(table)
    assert f[GROUP].mean() == pytest.approx(f[~GROUP].mean())
    assert model.feature_names_in_.tolist() == ["a", "b", "sex"]
    words = Estimator(lambda X, y: SoftMargin(X, y, kernel=Spectrum(1)))
    assert words.fit(["aa", "aab", "bb", "abbb"], [0, 0, 1, 1]).predict(["bbb"]).tolist() == [1]


def test_a_ranking_is_scored_by_its_ordered_pairs():
    model = Estimator(lambda X, y: svmqp.Ranking(X, svmqp.pairs_from(y))).fit(X, Y == "yes")
    assert model.score(X, Y == "yes") == pytest.approx(roc_auc_score(Y, model.predict(X)))


def test_ranks_keep_the_order_of_their_categories():
    y = pd.Series(pd.Categorical(THREE, ["c", "a", "b"], ordered=True))
    model = Estimator(lambda X, y: svmqp.Ordinal(X, y)).fit(X, y)
    assert model.classes_.tolist() == ["c", "a", "b"]


def test_r2_is_scikit_learns_where_the_weighted_targets_are_constant():
    model, y = Estimator(tube, C=1).fit(X, SIGNAL), np.where(WEIGHTS > 0, 1.0, SIGNAL)
    assert model.score(X, y, WEIGHTS) == r2_score(y, model.predict(X), sample_weight=WEIGHTS)


def test_a_pickle_keeps_the_rule_and_no_training_row():
    ranks = np.repeat([0, 1, 2], 20)
    model = Estimator(ordinal).fit(X, ranks)
    stored = pickle.dumps(model)
    assert not any(row.tobytes() in stored for row in X)
    assert pickle.loads(stored).predict(X).tolist() == model.predict(X).tolist()
    assert pickle.loads(stored).score(X, ranks) == model.score(X, ranks)
    assert (model.predict(X) == ranks).mean() > 0.6
    many = Estimator(ordinal).fit(np.tile(X, (20, 1)), np.tile(ranks, 20))
    assert len(pickle.dumps(many)) < len(stored) + 100


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Estimator(fair), "missing a required argument: 'group'"),
        (Estimator(soft, c=1), "unexpected keyword argument 'c'"),
        (Estimator(None), "cannot be called"),
        (Estimator(lambda X, y: None), "Expected an SVM"),
        (Estimator(lambda X, y, tol=1: soft(X, y)), "the estimator's own"),
        (Estimator(soft, task="regression"), "a problem of classification"),
        (Estimator(lambda X, y: soft(X[1:], y[1:])), "let it take sample_weight"),
    ],
)
def test_a_mistake_is_named_and_leaves_it_unfitted(model, words):
    with pytest.raises(InputError, match=words):
        model.fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_ball_has_no_coef():
    X = np.random.default_rng(0).normal(1e3, size=(30, 2))
    ball = Estimator(lambda X, y: svmqp.SVDD(X, nu=0.2)).fit(X)
    assert not hasattr(ball, "coef_")
    assert ball.solutions_[0].w == pytest.approx([1e3, 1e3], abs=2)

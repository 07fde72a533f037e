import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp.conventions import Pegasos
from svmqp.losses import SquaredHinge

rng = np.random.default_rng(3)
X = rng.normal(size=(30, 2))
t = X[:, 0] + 0.7 * rng.normal(size=30)
y, grades = np.where(t > 0, "yes", "no"), np.digitize(t, [-0.5, 0.5])
weights = np.r_[0, rng.uniform(0.5, 2, 29)]


def test_each_row_is_placed_against_the_margin():
    svm = svmqp.SoftMargin(
        [-3, -1, 1, 3, 0.5, 0.25], [0, 0, 1, 1, 0, 1], sample_weight=[1] * 4 + [0] * 2
    )
    frame = svmqp.solve(svm).to_frame()
    assert list(frame.place) == ["outside", "on", "on", "outside", "misclassified", "inside"]
    np.testing.assert_allclose(frame.alpha, [0, 0.5, 0.5, 0, 0, 0])
    np.testing.assert_allclose(frame.f, [-3, -1, 1, 3, 0.5, 0.25])
    np.testing.assert_allclose(frame.zeta, [0, 0, 0, 0, 1.5, 0.75])
    np.testing.assert_allclose(frame.slack_multiplier, [1, 0.5, 0.5, 1, 0, 0])


@pytest.mark.parametrize(
    "svm",
    [
        svmqp.SoftMargin(X, y, C=Pegasos(0.1), sample_weight=weights),
        svmqp.SoftMargin(X, y, penalty="l1"),
        svmqp.NuMargin(X, y, nu=0.6, sample_weight=weights),
        svmqp.Regression(X, t, sample_weight=weights),
        svmqp.NuRegression(X, t),
        svmqp.OneClass(X + 3, nu=0.35),
        svmqp.SVDD(X, nu=0.35, sample_weight=weights),
        svmqp.Ordinal(X, grades, sample_weight=weights),
        svmqp.CrammerSinger(X, grades),
        svmqp.WestonWatkins(X, grades),
        svmqp.Variant(svmqp.SoftMargin(X, y, C=Pegasos(0.1)), lambda p: p.extend([p.w[1] == 1])),
        svmqp.Variant(svmqp.NuMargin(X, y, nu=0.6), lambda p: p.extend([p.w[1] == 0])),
        svmqp.Variant(
            svmqp.SoftMargin(X, y, C=Pegasos(0.1)), lambda p: p.extend(cost=0.01 * cp.norm(p.w - 1))
        ),
    ],
    ids=repr,
)
def test_the_slacks_multipliers_are_a_backends(svm):
    solution, problem = svmqp.solve(svm), svmqp.primal(svm)
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    frame = solution.to_frame()[svm.weights > 0]
    expected = problem.slack.dual_value.reshape(len(frame), -1).sum(axis=1)
    scale = svm.objective_scale * svm.unit(solution.level)
    np.testing.assert_allclose(frame.slack_multiplier * scale, expected, atol=1e-5)
    violating = ["inside", "misclassified"] if svm.task == "classification" else ["outside"]
    assert list(frame.place.isin(violating)) == list(frame.zeta > 1e-7)
    if svm.change is None:
        assert "on" in set(frame.place)
    if svm.task == "classification":
        is_wrong = (solution.predict(X) != svm.y)[frame.index]
        assert list(frame.place == "misclassified") == list(is_wrong)


def test_a_slack_with_no_constraint_has_no_price():
    frame = svmqp.solve(svmqp.SoftMargin(X, y, loss=SquaredHinge())).to_frame()
    assert not frame.slack_multiplier.any()


def test_ranking_has_only_what_belongs_to_rows():
    frame = svmqp.solve(svmqp.Ranking(X, [(0, 1), (2, 3)])).to_frame()
    assert (list(frame), len(frame)) == (["alpha", "f"], 30)


def test_many_classes_are_listed_by_machine_and_by_their_own_rows():
    fit = svmqp.solve(svmqp.ManyClasses(svmqp.SoftMargin, X, grades))
    part = fit.to_frame().loc[fit.problem.name(2)]
    assert list(part.index) == list(np.flatnonzero(grades > 0))
    assert list(part.y) == list(grades[grades > 0])
    assert list(part.alpha) == list(fit.solutions[2].alpha)


def test_a_squared_tube_puts_no_price_on_its_slacks_bound():
    assert not svmqp.solve(svmqp.Regression(X, t, squared=True)).to_frame().slack_multiplier.any()


def test_a_users_own_zeta_and_slack_need_not_belong_to_rows():
    def minimax(p):
        zeta = cp.Variable(name="zeta")
        return p.extend({"fit": cp.abs(p.scores - p.y) <= zeta, "slack": zeta >= 0}, cost=zeta)

    frame = svmqp.solve(svmqp.Variant(svmqp.Blank(X, t), minimax)).to_frame()
    assert not frame[["zeta", "slack_multiplier"]].to_numpy().any()

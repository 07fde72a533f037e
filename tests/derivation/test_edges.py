"""Derived duals at the edges: rounding, ties and losses written in roundabout ways."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import SVDD, Blank, NuMargin, Regression, SoftMargin, Variant
from svmqp.builders.derivations import derive
from svmqp.kernels import RBF
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.variants import fairness, svm_plus

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3))
Y = X @ [1, 2, -1] + 0.3 * RANDOM.normal(size=40)
LABELS = np.where(np.median(Y) < Y, 1, -1)


@pytest.mark.parametrize(
    "loss",
    [
        lambda r: cp.sum_squares(cp.pos(r)) + 2 * cp.sum_squares(cp.neg(r)),
        lambda r: np.arange(1, 41) @ cp.square(cp.pos(r - 0.1)) + cp.sum(cp.neg(r)),
        lambda r: cp.sum_squares(cp.pos(cp.abs(r) - 0.2)),
        lambda r: cp.sum_squares(cp.abs(r)),
        lambda r: cp.sum(cp.maximum(r, -r, 0)),
    ],
)
def test_a_loss_of_each_row_adds_no_features_and_no_equalities(loss, by_hand):
    variant = Variant(Blank(X, Y), lambda p: p.extend(cost=loss(p.y - p.scores)))
    qp, solution = derive(variant).dual.qp, svmqp.solve(variant, "ENGINE")
    assert (qp.gram.features.shape[1], len(qp.sums)) == (3, 1)
    assert solution.objective == pytest.approx(by_hand(variant).objective, rel=1e-8)


def test_a_tube_of_no_width_uses_one_side_of_each_row():
    plain = Regression(X, Y, epsilon=0)
    solution = svmqp.solve(Variant(plain, lambda p: p.extend([p.b <= 100])), "ENGINE")
    above, below = solution.multipliers["above"], solution.multipliers["below"]
    assert not (above * below).any()
    assert above - below == pytest.approx(svmqp.solve(plain).alpha, abs=1e-9)


def test_b_has_the_plain_interval_as_far_as_a_constraint_allows():
    svm = SoftMargin(X, LABELS, C=1e-3)
    low, high = svmqp.solve(svm).b_interval
    assert low < 0 < 0.1 < high
    solution = svmqp.solve(Variant(svm, lambda p: p.extend([p.b <= 0.1])))
    assert solution.b_interval == pytest.approx((low, 0.1))


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_a_ball_far_from_the_origin_is_the_same_ball(offset, layout):
    far = X + offset
    moved, near = (svmqp.solve(SVDD(layout(rows), nu=0.2)) for rows in (far, far - offset))
    assert moved.level == pytest.approx(near.level, rel=1e-12)
    assert moved.w - offset == pytest.approx(near.w, abs=1e-9)
    assert moved.alpha == pytest.approx(near.alpha, abs=1e-12)


def test_a_far_ball_is_not_taken_for_one_of_size_zero():
    with pytest.warns(svmqp.NotOptimalWarning):
        svmqp.solve(Variant(SVDD(X + 1e8, nu=0.2), lambda p: p.extend([p.w >= 0])), "ENGINE")
    assert svmqp.solve(SVDD(np.full((5, 2), 1e8))).level == 0


def test_a_cone_that_dividing_by_rho_would_break_is_refused():
    svm = NuMargin(X, LABELS, nu=0.1, kernel=RBF(gamma=0.1))
    with pytest.raises(svmqp.InputError, match="would then break the constraint 'near'"):
        svmqp.solve(Variant(svm, lambda p: p.extend({"near": cp.norm(p.scores[:3]) <= 0.05})))
    scaled = Variant(svm, lambda p: p.extend([cp.norm(p.scores[:3]) <= 0.5 * p.rho]))
    assert np.linalg.norm(svmqp.solve(scaled).scores[:3]) == pytest.approx(0.5, rel=1e-4)


def test_the_model_has_the_certificates_pass_over_the_rows(monkeypatch):
    passes, scores = [], FormulaTiles.scores

    def counted(tiles, rows, columns, coefs):
        passes.extend([coefs.tobytes()] * (len(rows) == len(X)))
        return scores(tiles, rows, columns, coefs)

    monkeypatch.setattr(FormulaTiles, "scores", counted)
    svmqp.solve(fairness(SoftMargin(X, LABELS, kernel=RBF(gamma=0.3)), X[:, 1]))
    assert len(passes) == len(set(passes)) > 0


def test_a_far_ball_predicts_as_the_same_ball_at_the_origin(tmp_path):
    far = X + 1e7
    svmqp.solve(SVDD(far, nu=0.2)).save(tmp_path / "ball.model")
    found = svmqp.load(tmp_path / "ball.model").decision_function(far)
    assert found == pytest.approx(svmqp.solve(SVDD(far - 1e7, nu=0.2)).scores, abs=1e-6)


def test_integers_go_to_a_backend_that_takes_them():
    def one_feature(p):
        used = cp.Variable(3, boolean=True, name="used")
        return p.extend([cp.abs(p.w) <= 10 * used, cp.sum(used) <= 1])

    with pytest.warns(svmqp.NotOptimalWarning):
        solution = svmqp.solve(Variant(SoftMargin(X, LABELS, penalty="l1"), one_feature))
    each = [svmqp.solve(SoftMargin(column, LABELS, penalty="l1")).objective for column in X.T]
    assert solution.objective == pytest.approx(min(each), rel=1e-6)


def test_several_outputs_start_from_an_alpha():
    svm = svmqp.CrammerSinger(X, np.digitize(Y, [-1, 1]))
    first = svmqp.solve(svm)
    assert svmqp.solve(svm, start=first.alpha).objective == pytest.approx(first.objective)
    with pytest.raises(svmqp.InputError, match="a column for each of 3 outputs"):
        svmqp.solve(svm, start=first.alpha[:, 0])


@pytest.mark.parametrize("power", [1, 2])
def test_a_quadratic_form_is_factored_by_its_edges_if_it_is_a_laplacian(power, by_hand):
    graph = np.triu(np.random.default_rng(1).random((40, 40)) < 0.1, 1) * 1.0
    L = np.diag((graph + graph.T).sum(axis=1)) - graph - graph.T
    P = np.linalg.matrix_power(L, power)
    variant = Variant(
        SoftMargin(X, LABELS, kernel=RBF(gamma=0.3)),
        lambda p: p.extend(cost=0.01 * cp.quad_form(p.scores, P, assume_PSD=True)),
    )
    assert derive(variant).dual.qp.size == 40 + (graph.sum() if power == 1 else P.any(axis=1).sum())
    found = svmqp.solve(variant, "ENGINE").objective
    assert found == pytest.approx(by_hand(variant).objective, rel=1e-8)


def test_hundreds_of_constraints_that_tie_at_w_zero_are_certified():
    random = np.random.default_rng(3)
    rows, noise = random.normal(size=(600, 3)), random.normal(size=(600, 2))
    svm = SoftMargin(rows, np.sign(rows[:, 0] + random.normal(size=600)))
    solution = svmqp.solve(svm_plus(svm, noise, 0.001, RBF(gamma=0.2)), "ENGINE")
    assert (solution.norm, solution.objective) == (0, pytest.approx(600))

"""A user's terms, against the same problems written out by hand."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import svmqp
from svmqp import SoftMargin, Variant
from svmqp.conventions import Unhalved
from svmqp.kernels import RBF, Custom, Linear
from svmqp.losses import SquaredHinge
from svmqp.solving import capable_backends


def solved(problem):
    problem.solve(solver="CLARABEL")
    return svmqp.recover(problem)


def fair(p, group, slack):
    return p.extend({"parity": cp.abs(group @ p.scores) <= slack})


def test_added_terms_match_a_problem_written_by_hand(data):
    w, b = cp.Variable(3), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(data.y, data.X @ w - b)))
    by_hand = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + hinge + cp.norm1(w)), [w >= 0])
    by_hand.solve(solver="CLARABEL")

    p = svmqp.soft_margin_primal(data.X, data.y)
    solution = solved(p.extend(constraints=[p.w >= 0], cost=cp.norm1(p.w)))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(by_hand.value)
    assert_allclose(solution.decision_function(data.new), data.new @ w.value - b.value, atol=1e-5)
    assert solution.multipliers["extra0"][1] > 1
    assert solution.svm.qp is None
    proof = solution.certificate
    assert proof.kind == "duality gap"
    assert proof.dual <= solution.objective <= proof.primal <= proof.dual * (1 + 1e-9)


@pytest.mark.filterwarnings("ignore::svmqp.errors.NotOptimalWarning")
@pytest.mark.parametrize("build", [svmqp.soft_margin_primal, svmqp.kernel_dual])
def test_solving_a_child_leaves_its_parent_alone(data, build):
    parent = build(data.X, data.y)
    parent.solve(solver="CLARABEL")
    before = svmqp.recover(parent, polish=False)
    child = solved(parent.extend([parent.w >= 0]))
    after = svmqp.recover(parent, polish=False)
    assert child.w[1] > -1e-6 > before.w[1]
    for name in ("w", "b", "alpha", "objective"):
        assert_array_equal(getattr(after, name), getattr(before, name))


@pytest.mark.parametrize(
    "kernel", [RBF(gamma=0.5), Custom(lambda A, B: -cdist(A, B))], ids=["psd", "zero-sum"]
)
def test_an_extended_kernel_model_predicts_at_new_rows(data, kernel):
    K, group = kernel(data.X), np.where(data.X[:, 0] > 0, 1.0, -1.0)
    # The optimum has Σc = 0 under either kernel, and there K is its centred self.
    centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    group -= group.mean()
    c, b = cp.Variable(40), cp.Variable()
    cost = cp.quad_form(c, cp.psd_wrap(centred)) / 2
    cost += cp.sum(cp.pos(1 - cp.multiply(data.y, K @ c - b)))
    by_hand = cp.Problem(cp.Minimize(cost), [cp.sum(c) == 0, cp.abs(group @ (K @ c - b)) <= 1])
    by_hand.solve(solver="CLARABEL")

    svm = SoftMargin(data.X, data.y, kernel=kernel)
    solution = svmqp.solve(Variant(svm, fair, {"slack": 1}, {"group": group}))
    assert solution.objective == pytest.approx(by_hand.value)
    assert solution.objective > 1.1 * svmqp.solve(svm).objective
    expected = kernel(data.new, data.X) @ c.value - b.value
    assert_allclose(solution.decision_function(data.new), expected, atol=1e-3)


def test_a_replaced_margin_keeps_its_multiplier(data):
    p = svmqp.soft_margin_primal(data.X, data.y)
    worst = cp.multiply(p.y, p.scores) - 0.2 * cp.norm(p.w)
    solution = solved(p.extend(replace={"margin": worst >= 1 - p.zeta}))
    # Stationarity in w, with the norm's gradient.
    prices = solution.multipliers["margin"]
    shrunk = solution.w * (1 + 0.2 * prices.sum() * solution.margin)
    assert_allclose(shrunk, (prices * data.y) @ data.X, atol=1e-3)


def test_a_cost_in_place_of_the_margin_gives_alpha(data):
    p = svmqp.soft_margin_primal(data.X, data.y)
    solution = solved(p.extend(cost=cp.sum_squares(p.scores - p.y), replace={"margin": None}))
    assert_allclose(solution.alpha, 2 * (1 - data.y * solution.scores), atol=1e-6)
    assert (solution.predict(data.X) == data.y).mean() > 0.7


def test_a_duals_cost_is_subtracted(data):
    p = svmqp.kernel_dual(data.X, data.y, kernel=RBF(gamma=0.5))
    solution = solved(p.extend(cost=cp.sum_squares(p.alpha) / 4, replace={"upper": None}))
    exact = svmqp.solve(SoftMargin(data.X, data.y, kernel=RBF(gamma=0.5), loss=SquaredHinge()))
    assert solution.objective == pytest.approx(exact.objective)
    assert solution.alpha.max() > 1
    assert_allclose(
        solution.decision_function(data.new), exact.decision_function(data.new), atol=1e-4
    )


def test_an_extension_reports_on_the_standard_scale(data):
    results = []
    for C, scale in ((Unhalved(2), 2), (1, 1)):
        p, t = svmqp.soft_margin_primal(data.X, data.y, C), cp.Variable(name="t")
        results.append(solved(p.extend({"cap": p.w <= t}, cost=scale * t)))
    assert results[0].objective == pytest.approx(results[1].objective)
    for solution in results:
        assert solution.variables["t"] == pytest.approx(solution.w.max())
        assert solution.multipliers["cap"].sum() == pytest.approx(1)


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=0.5)], ids=repr)
@pytest.mark.parametrize("noun", [svmqp.NuMargin, svmqp.NuRegression, svmqp.Regression])
def test_a_change_that_does_not_bind_changes_nothing(data, noun, kernel):
    svm = noun(data.X, data.y if noun is svmqp.NuMargin else data.target, kernel=kernel)
    solution = svmqp.solve(Variant(svm, lambda p: p.extend([cp.norm(p.w) <= 100])))
    exact = svmqp.solve(svm)
    assert_allclose(solution.scores, exact.scores, atol=1e-4)
    assert_allclose(solution.alpha, exact.alpha, atol=1e-3)


def test_functions_as_loss_and_penalty(data):
    settings = {"sample_weight": data.weights, "C": 0.5}
    exact = svmqp.solve(SoftMargin(data.X, data.y, loss=SquaredHinge(), **settings))
    own = {"loss": lambda r: cp.square(cp.pos(r)), "penalty": lambda w: cp.sum_squares(w) / 2}
    solution = svmqp.solve(SoftMargin(data.X, data.y, **own, **settings))
    assert solution.gap <= 1e-9
    assert_allclose(solution.w, exact.w, atol=1e-6)
    assert_allclose(solution.alpha, exact.alpha, atol=1e-4)
    with pytest.raises(svmqp.InputError, match="own weight"):
        svmqp.primal(SoftMargin(data.X, data.y, loss=cp.sum_squares, **settings))


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.extend([p.w >= 0], cp.norm1(p.w)),
        lambda p: p.extend([cp.norm(p.w) <= 1]),
        lambda p: p.extend(cost=cp.sum(cp.exp(p.w))),
        lambda p: p.extend([p.w == cp.Variable(3, bounds=[-0.5, 0.5])]),
        lambda p: p.extend(cost=cp.lambda_max(cp.diag(p.w))),
    ],
    ids=["linear", "second-order", "exponential", "bounds", "semidefinite"],
)
def test_residuals_close_on_every_backend_and_cone(data, change, declared_backends):
    variant = Variant(SoftMargin(data.X, data.y), change)
    backends = declared_backends & set(capable_backends(variant))
    solutions = [svmqp.solve(variant, backend, polish=False) for backend in sorted(backends)]
    assert len(solutions) >= 2
    for solution in solutions:
        assert solution.status == "optimal"
        assert solution.objective == pytest.approx(solutions[0].objective, rel=1e-6)


def test_a_claim_of_optimal_is_not_believed(data):
    p = svmqp.soft_margin_primal(data.X, data.y)
    p = p.extend([p.w >= 0])
    p.solve(solver="OSQP", eps_abs=0.1, eps_rel=0.1, polishing=False)
    with pytest.warns(svmqp.NotOptimalWarning, match="no bound"):
        solution = svmqp.recover(p, polish=False)
    assert (solution.raw.status, solution.status) == ("optimal", "optimal_inaccurate")
    assert svmqp.recover(p).gap <= 1e-9


def test_integers_leave_nothing_to_certify(data):
    p = svmqp.soft_margin_primal(data.X, data.y, penalty="l1")
    used = cp.Variable(3, boolean=True, name="used")
    p = p.extend([cp.abs(p.w) <= 10 * used, cp.sum(used) <= 1])
    p.solve(solver="HIGHS")
    with pytest.warns(svmqp.NotOptimalWarning):
        solution = svmqp.recover(p)
    assert np.count_nonzero(solution.w.round(6)) == solution.variables["used"].round().sum() == 1


def test_solutions_pickle(data):
    p = svmqp.soft_margin_primal(data.X, data.y, kernel=RBF(gamma=0.5))
    solution = solved(fair(p, data.X[:, 0], 1))
    other = pickle.loads(pickle.dumps(solution))
    assert_array_equal(other.predict(data.new), solution.predict(data.new))
    assert other.multipliers["parity"] == solution.multipliers["parity"] > 0
    with pytest.raises(svmqp.InputError, match="Variant"):
        svmqp.solve(other.svm)


def test_a_term_that_is_not_convex_is_named(data):
    p = svmqp.soft_margin_primal(data.X, data.y)
    with pytest.raises(svmqp.NotConvexError, match=r"The cost, -.*norm1\(w\)"):
        p.extend(cost=-cp.norm1(p.w))
    with pytest.raises(svmqp.NotConvexError, match="The constraint 'far'"):
        p.extend({"far": cp.norm(p.w) >= 1})
    with pytest.raises(svmqp.NotConvexError, match="The loss"):
        svmqp.soft_margin_primal(data.X, data.y, loss=lambda r: cp.minimum(cp.pos(r), 2))
    with pytest.raises(svmqp.NotConvexError, match="The penalty"):
        svmqp.soft_margin_primal(data.X, data.y, penalty=lambda w: cp.sum(cp.sqrt(w)))


def test_mistakes_in_an_extension(data):
    svm = SoftMargin(data.X, data.y)
    p = svmqp.primal(svm)
    for arguments, message in (
        ({"replace": {"margins": None}}, "the constraints are"),
        ({"constraints": [True]}, "must be one CVXPY constraint"),
        ({"constraints": p.w}, "must be one CVXPY constraint"),
        ({"constraints": {"margin": p.w >= 0}}, "already"),
        ({"cost": p.w}, "one number"),
        ({"cost": "w"}, "CVXPY expression"),
    ):
        with pytest.raises(svmqp.InputError, match=message):
            p.extend(**arguments)
    with pytest.raises(svmqp.InputError, match=r"Return problem\.extend"):
        svmqp.solve(Variant(svm, lambda p: None))
    with pytest.raises(svmqp.InfeasibleError, match="'extra0' and 'extra1'"):
        solved(p.extend([p.b >= 1, p.b <= 0]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
@pytest.mark.parametrize("has_cone", [False, True])
def test_an_infinite_bound_leaves_its_entry_free(data, solver, has_cone):
    def bounded(p, limit):
        limits = np.array([0.3, limit, 0.3])
        return p.extend([cp.abs(p.w) <= limits, *[cp.norm(p.w) <= 9] * has_cone])

    svm = SoftMargin(data.X, data.y)
    free, loose = (svmqp.solve(Variant(svm, bounded, {"limit": x}), solver) for x in (np.inf, 9))
    assert free.status == "optimal"
    assert_allclose(free.w, loose.w, atol=1e-4)


@pytest.mark.parametrize("limit", [np.nan, -np.inf])
def test_a_bound_that_is_no_number_is_refused(data, limit):
    with pytest.raises(svmqp.InputError, match="NaN or an infinity"):
        svmqp.solve(Variant(SoftMargin(data.X, data.y), lambda p: p.extend([p.w <= limit])))

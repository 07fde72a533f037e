"""w, b, α and the support, however a user words a problem."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import svmqp
from svmqp import HardMargin, NuMargin, NuRegression, OneClass, Regression, SoftMargin, Variant
from svmqp.conventions import Unhalved
from svmqp.kernels import RBF, Custom, Linear
from svmqp.losses import Logistic, Pinball, SquaredHinge
from svmqp.solving import solve_quietly

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3))
TARGET = X @ [1, -1, 0.5] + 0.5 + 0.6 * RANDOM.normal(size=40)
y = np.sign(TARGET)
KERNELS = [Linear(), RBF(gamma=0.5)]
NOUNS = {
    "hard": HardMargin(X, X[:, 0] > 0.2),
    "soft": SoftMargin(X, y, Unhalved(3)),
    "weighted": SoftMargin(X, y, sample_weight=np.arange(40) % 3, loss=SquaredHinge()),
    "pinball": SoftMargin(X, y, loss=Pinball(0.3), intercept_mode="penalized"),
    "nu": NuMargin(X, y, 0.52),
    "regression": Regression(X, TARGET, epsilon=0.3),
    "nu-regression": NuRegression(X, TARGET, nu=0.43),
    "one-class": OneClass(X + 3, 0.31),
}


def solved(problem):
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return svmqp.recover(problem)


def reworded(p):
    """Each constraint under a new name, with its rows rescaled and reversed, and its half too."""
    constraints = {}
    for name, old in p.named_constraints.items():
        if name != "weightless":
            side = cp.multiply(np.linspace(2, 9, old.size), cp.vec(old.expr, "F"))[::-1]
            is_equality = isinstance(old, cp.constraints.Equality)
            constraints[f"{name} again"] = -side == 0 if is_equality else cp.NonNeg(-side)
            constraints[name] = side / 2 == 0 if is_equality else side / 2 <= 0
    old = {name: constraints.pop(name) for name in p.named_constraints if name in constraints}
    return p.extend(constraints, replace=old)


def assert_same(solution, exact):
    assert solution.status == "optimal"
    assert_allclose(solution.scores, exact.scores, atol=1e-5)
    assert_allclose(solution.decision_function(X), exact.decision_function(X), atol=1e-5)
    assert_allclose(solution.alpha, exact.alpha, atol=1e-4)
    assert_array_equal(solution.support, exact.support)
    assert solution.model.coefs.shape == exact.model.coefs.shape


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("name", NOUNS)
def test_the_same_problem_in_other_words_has_the_same_solution(name, kernel):
    svm = NOUNS[name].replace(kernel=kernel)
    exact = svmqp.solve(svm)
    assert_same(svmqp.solve(Variant(svm, lambda p: p)), exact)
    assert_same(solved(reworded(svmqp.primal(svm))), exact)
    assert_same(solved(reworded(svmqp.dual(svm))), exact)


@pytest.mark.parametrize(
    "terms",
    [
        {"penalty": lambda w: cp.sum_squares(w) / 2},
        {"penalty": cp.sum_squares, "C": 2},
        {"loss": cp.pos},
        {"loss": cp.pos, "kernel": KERNELS[1]},
    ],
)
def test_a_function_for_the_usual_loss_or_penalty_has_the_usual_solution(terms):
    exact = svmqp.solve(SoftMargin(X, y, kernel=terms.get("kernel", Linear())))
    assert_same(svmqp.solve(SoftMargin(X, y, **terms)), exact)


def through_a_variable(d):
    t = cp.Variable()
    return d.extend([t == d.y @ d.alpha], cost=cp.square(t) / 2, replace={"balance": None})


@pytest.mark.parametrize(
    ("change", "mode"),
    [
        (lambda d: d.extend(replace={"balance": d.y @ d.alpha / 200 == 0}), "free"),
        (lambda d: d.extend(replace={"balance": -d.y @ d.alpha == 0}), "free"),
        (lambda d: d.extend([cp.sum(d.alpha[:2]) == cp.sum(d.alpha[2:])]), "free"),
        (lambda d: d.extend([d.y @ d.alpha <= 0], replace={"balance": d.y @ d.alpha >= 0}), "free"),
        (lambda d: d.extend([cp.sum(d.alpha[:2]) <= 9, cp.sum(d.alpha[2:]) <= 9]), "free"),
        (lambda d: d.extend(replace={"balance": None}), "none"),
        (through_a_variable, "penalized"),
    ],
)
def test_b_is_the_price_of_the_sum_however_it_is_stated(change, mode):
    svm = SoftMargin([0, 1, 3, 5], [-1, -1, 1, 1], C=10)
    solution, exact = solved(change(svmqp.dual(svm))), svmqp.solve(svm.replace(intercept_mode=mode))
    assert_allclose([*solution.w, solution.b], [*exact.w, exact.b], atol=1e-5)


def test_a_sum_added_to_a_dual_with_no_intercept_gives_it_one():
    d = svmqp.kernel_dual(X, y, intercept_mode="none")
    assert_same(solved(d.extend([y @ d.alpha == 0])), svmqp.solve(SoftMargin(X, y)))


def halves(d):
    return [y[:20] @ d.alpha[:20], y[20:] @ d.alpha[20:]]


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.extend(replace={"balance": cp.abs(y @ d.alpha) <= 0}),
        lambda d: d.extend([cp.abs(y @ d.alpha) <= 0]),
        lambda d: d.extend(cost=cp.square(y @ d.alpha), replace={"balance": None}),
        lambda d: d.extend(cost=3 * y @ d.alpha),
        lambda d: d.extend(replace={"balance": halves(d)[0] == 0}),
        lambda d: d.extend([part == 0 for part in halves(d)]),
        lambda d: d.extend([cp.abs(part) <= 0 for part in halves(d)], replace={"balance": None}),
    ],
)
def test_terms_that_leave_b_undetermined_are_refused(change):
    with pytest.raises(svmqp.InputError, match="undetermined"):
        solved(change(svmqp.kernel_dual(X, y)))


def test_a_kernel_that_needs_the_sum_cannot_do_without_it():
    d = svmqp.kernel_dual(X, y, kernel=Custom(lambda A, B: -cdist(A, B)))
    with pytest.raises(svmqp.NotConvexError):
        solved(d.extend(replace={"balance": None}))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.extend([cp.abs(X[:5, 0] @ p.scores[:5]) <= 0.01]),
        lambda p: p.extend([cp.norm(p.w) <= 0.5]),
        lambda p: p.extend(cost=cp.sum_squares(p.scores[:5])),
    ],
)
def test_alpha_gives_w_under_terms_on_the_scores_or_the_norm(change, kernel):
    solution = svmqp.solve(Variant(SoftMargin(X, y, 3, kernel=kernel), change))
    assert_allclose(kernel(X) @ (solution.alpha * y) - solution.b, solution.scores, atol=1e-3)
    assert len(solution.support) < 40


def test_alpha_is_a_kernel_models_coefficients_even_where_no_slope_gives_them():
    svm = SoftMargin(X, y, kernel=KERNELS[1])
    solution = svmqp.solve(Variant(svm, lambda p: p.extend(cost=3 * cp.norm1(p.scores[:9]))))
    assert_allclose(svm.kernel(X) @ (solution.alpha * y) - solution.b, solution.scores, atol=1e-8)
    assert solution.objective > svmqp.solve(svm).objective
    assert np.abs(solution.scores[:9]).min() < 1e-6


def test_alpha_is_the_margins_multiplier_where_a_term_moves_w():
    solution = svmqp.solve(Variant(SoftMargin(X, y), lambda p: p.extend({"signs": p.w >= 0})))
    assert_array_equal(solution.support, np.flatnonzero(y * solution.scores < 1 + 1e-6))
    prices = solution.multipliers
    assert_allclose(solution.alpha, prices["margin"], atol=1e-12)
    assert_allclose((prices["margin"] * y) @ X + prices["signs"], solution.w, atol=1e-6)


def test_a_small_alpha_that_matters_is_not_taken_for_noise():
    svm = SoftMargin(X, y, kernel=KERNELS[1], sample_weight=np.where(np.arange(40) < 4, 3e-4, 1))
    assert_same(svmqp.solve(Variant(svm, lambda p: p)), svmqp.solve(svm))


@pytest.mark.parametrize(
    "svm",
    [
        SoftMargin(X, y, loss=Logistic()),
        SoftMargin(X, y, loss=Logistic(), kernel=KERNELS[1]),
        SoftMargin(X, y, penalty="l1"),
        Variant(SoftMargin(X, y), lambda p: p.extend([p.w >= 0])),
        Variant(SoftMargin(X, y), lambda p: p.extend([cp.norm(p.w) <= 1]), name="cone"),
    ],
    ids=repr,
)
def test_a_given_tolerance_is_held_and_reached(svm):
    assert svmqp.solve(svm).certificate.tol == (1e-6 if svm.change_name == "cone" else 1e-9)
    proof = svmqp.solve(svm, tol=1e-9).certificate
    assert proof.error <= proof.tol == 1e-9
    assert solve_quietly(svm, tol=1e-18).status == "optimal_inaccurate"


def test_the_trace_begins_with_the_backend_and_says_why_it_ended():
    svm = SoftMargin(X, y)
    polished = svmqp.solve(svm, "OSQP")
    assert (polished.trace.route[0], polished.raw.trace.route) == ("OSQP", ("OSQP",))
    rough = solve_quietly(svm, "OSQP", polish=False, solver_options={"max_iter": 3}).trace
    assert (rough.route, rough.start) == (("OSQP",), None)
    assert rough.stopped == "OSQP ended as user_limit, and its answer was not polished"
    trace = svmqp.solve(Variant(svm, lambda p: p.extend({"ball": cp.norm(p.w) <= 1}))).trace
    assert trace.route == ("CLARABEL",)
    assert "The constraint 'ball' is not piecewise linear" in trace.stopped
    assert "no dual QP" in trace.stopped


def test_a_sparse_quadratic_form_has_its_part_in_a_backends_alpha():
    differences = sparse.eye_array(39, 40) - sparse.eye_array(39, 40, k=1)
    laplacian = cp.psd_wrap(differences.T @ differences / 10)
    variant = Variant(SoftMargin(X, y), lambda p: p.extend(cost=cp.quad_form(p.scores, laplacian)))
    assert_allclose(
        svmqp.solve(variant, "CLARABEL").raw.alpha, svmqp.solve(variant).alpha, atol=1e-4
    )

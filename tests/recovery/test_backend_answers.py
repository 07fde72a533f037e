"""What is reported of a backend's answer when it is rough, late, absurd or incomplete."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import svmqp
from svmqp import HardMargin, NuMargin, SoftMargin, Variant
from svmqp.certificate.residuals import Cone, ConicAnswer, residual_certificate
from svmqp.losses import SquaredHinge
from svmqp.solving import solve_quietly

pytestmark = pytest.mark.filterwarnings("ignore::svmqp.errors.NotOptimalWarning")


def solved(problem):
    problem.solve(solver="CLARABEL")
    return problem


def test_an_unpolished_dual_has_its_own_objective_and_one_b(overlapping):
    problem = svmqp.kernel_dual(*overlapping())
    problem.solve(solver="OSQP", eps_abs=1e-2, eps_rel=1e-2, polishing=False)
    solution = svmqp.recover(problem, polish=False)
    assert solution.objective == problem.value
    assert solution.b_interval == (solution.b, solution.b)


def test_an_unpolished_extension_keeps_every_multiplier(overlapping):
    p = svmqp.soft_margin_primal(*overlapping())
    p = solved(p.extend([p.b <= 100]))
    assert_array_equal(svmqp.recover(p, polish=False).alpha, p.margin.dual_value)


def test_a_relaxed_hard_margin_is_not_blamed_on_its_classes(overlapping):
    p = svmqp.primal(HardMargin(*overlapping()))
    p = p.extend([p.b >= 1, p.b <= 0], replace={"margin": p.scores <= 9})
    with pytest.raises(svmqp.InfeasibleError, match="'extra0' and 'extra1'"):
        svmqp.recover(solved(p))


def test_an_absurd_answer_is_refused(overlapping):
    p = solved(svmqp.soft_margin_primal(*overlapping()))
    p.outcome = replace(p.outcome, parts={**p.outcome.parts, "b": 1e300})
    with pytest.raises(svmqp.BackendError, match="no usable answer"):
        svmqp.recover(p)


def test_a_variant_that_runs_out_of_time_says_so(overlapping):
    variant = Variant(SoftMargin(*overlapping(5000, 20)), lambda p: p)
    assert solve_quietly(variant, time_limit=0).status == "user_limit"


def test_with_no_multipliers_alpha_is_the_losss_slope(overlapping):
    svm = SoftMargin(*overlapping(), loss=SquaredHinge())
    p = solved(svmqp.primal(svm))
    p.outcome = replace(p.outcome, prices=None)
    assert_allclose(svmqp.recover(p).raw.alpha, svmqp.solve(svm).alpha, atol=1e-4)


def test_a_cost_on_ws_entries_leaves_alpha_the_margins_multiplier(overlapping):
    svm = SoftMargin(*overlapping())
    for cost in (lambda w: 0.02 * w[1], lambda w: cp.norm(w - 1)):
        solution = svmqp.solve(Variant(svm, lambda p, cost=cost: p.extend(cost=cost(p.w))))
        assert_allclose(solution.alpha, solution.multipliers["margin"], atol=1e-5)


def test_a_nu_variants_margin_is_on_the_users_scale(overlapping):
    svm = NuMargin(*overlapping(), 0.71)
    assert svmqp.solve(Variant(svm, lambda p: p)).margin == pytest.approx(svmqp.solve(svm).margin)


@pytest.mark.parametrize(
    "cone",
    [Cone("nonnegative", np.array([1.0, -1.0])), Cone("second-order", np.array([[1.0, -2.0]]))],
    ids=lambda cone: cone.kind,
)
def test_multipliers_outside_their_cone_prove_nothing(cone):
    """x = 0 is feasible, stationary and complementary, but cᵀx falls from there."""
    zeros, free = np.zeros(2), np.full(2, np.inf)
    P, A = sparse.csr_array((2, 2)), sparse.eye_array(2)
    answer = ConicAnswer(P, cone.y.ravel(), A, zeros, -free, free, zeros, [cone], 0.0, 0.0)
    proof = residual_certificate(answer, 1e-6, ())
    assert (proof.stationarity, proof.complementarity, proof.optimal) == (0, 0, False)

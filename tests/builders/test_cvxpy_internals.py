"""What is assumed of CVXPY beyond its documented interface."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmqp.builders import cvxpy_internals as internals


@pytest.fixture
def problem():
    """The optimum is 7.5, at x = (2, 1)."""
    x = cp.Variable(2)
    return cp.Problem(cp.Minimize(cp.sum_squares(x) / 2 + 5), [x[0] >= 1 + x[1], x[1] == 1])


def test_installed():
    assert internals.installed() == cp.installed_solvers()


def test_takes(problem):
    assert internals.takes(problem, "OSQP")
    assert not internals.takes(problem, "SCIPY")


@pytest.mark.parametrize("solver", ["CLARABEL", "OSQP", "SCS", "HIGHS"])
def test_the_cone_program_and_its_answer_satisfy_stationarity(problem, solver):
    data, chain, inverse_data = problem.get_problem_data(solver, solver_opts={})
    result = chain.solve_via_data(problem, data)
    answer, rest, rest_data = internals.first_inversion(result, chain, inverse_data)
    problem.unpack_results(answer, rest, rest_data)
    assert problem.value == pytest.approx(7.5, abs=1e-3)
    conic = internals.conic_answer(problem, internals.cone_program(data), chain.solver, answer)
    y = np.concatenate([cone.y for cone in conic.cones])
    assert_allclose(conic.P @ conic.x + conic.c, conic.A.T @ y, atol=1e-3)
    assert conic.objective == pytest.approx(2.5, abs=1e-3)


def test_an_infinite_bound_hides_no_violation():
    x = cp.Variable(2, value=np.array([4.0, 0.0]))
    assert internals.violation(x <= np.array([1, np.inf])) == 3 / 4

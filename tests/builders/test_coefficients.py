"""The walk that finds a QP's matrices, against CVXPY's own compiler."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmqp.builders.coefficients import compiled_qp
from svmqp.builders.cvxpy_internals import cone_program

RNG = np.random.default_rng(0)
A, u, v = RNG.normal(size=(3, 4)), RNG.normal(size=3), RNG.normal(size=4)
S = sparse.csr_array(A * (A > 0))
t, x, z, X, T = (cp.Variable(shape) for shape in ((), 3, 4, (3, 4), (2, 3, 4)))

AFFINE = {
    "sums": lambda: 2 * x - t + u - (x + 1) / 4,
    "broadcasts": lambda: X + z + u[:, None] - cp.reshape(x, (3, 1), order="F") + t,
    "scalings": lambda: cp.multiply(A, X) + cp.multiply(X, v) / A + cp.multiply(S, X) + t * A,
    "slices": lambda: X[::-1, 1] + X[2, 1:] + z[-1] + X[1:, ::2].T[0, 1],
    "picks": lambda: X[[2, 0, 2], [1, 1, 1]] + z[[0, 0, 3]] + cp.sum(X[A > 0]),
    "layouts": lambda: cp.reshape(X, (4, 3), order="C") + cp.reshape(X, (4, 3), order="F") + X.T,
    "stacks": lambda: cp.vstack([cp.hstack([t, x]), v, z, X])[::-1] @ cp.hstack([A.T, A.T]),
    "totals": lambda: cp.sum(X, axis=0) + cp.sum(X) + cp.sum(t) + cp.mean(X, 1, keepdims=True),
    "vectors": lambda: u @ x + z @ v + A @ z + S @ (z + 1) + X @ v + (u @ X)[:3] + (x @ S)[1:],
    "matrices": lambda: A @ X.T + X @ A.T + S @ X.T + (X - 2) @ S.T,
    "tensors": lambda: cp.sum(cp.transpose(T, (2, 0, 1)), axis=(1,)).T + cp.sum(T @ A.T) + T[1],
    "differences": lambda: cp.diff(X, 2, axis=1) + cp.cumsum(X, axis=0)[:, :2],
    "diagonals": lambda: cp.diag(x + u) @ u + cp.diag(X[:, :3]) + cp.trace(X[:, 1:]),
    "others": lambda: cp.concatenate([cp.convolve(u, z), v, cp.vec(cp.kron(A, X), order="F")]),
    "nothing": lambda: 0 * cp.sum(X) + cp.multiply([0, 1, 0], x) + np.zeros((3, 4)) @ z,
    "kinks": lambda: cp.maximum(x, u, t) + cp.norm1(X) + cp.sum_largest(z, 2) + cp.max(X, axis=1),
}
QUADRATIC = {
    "squares": lambda: np.abs(u) @ cp.square(x) + 3 * cp.sum_squares(X) + cp.square(t - 1),
    "a matrix's squares": lambda: cp.sum(cp.multiply(A**2, X**2)[1:]),
    "along an axis": lambda: (
        v**2 @ cp.sum_squares(X, axis=0) + u**2 @ cp.sum_squares(X + 1, axis=1)
    ),
    "forms": lambda: cp.quad_form(x, A @ A.T) - cp.quad_form(A @ z + 1, -S @ S.T) / 3,
    "huber": lambda: u**2 @ cp.huber(x - u, 0.5) + cp.quad_over_lin(z, 4),
    "a parameter": lambda: cp.Parameter(nonneg=True, value=2.0) * cp.sum_squares(x - u),
}


def assert_as_cvxpy_compiles(problem):
    qp = compiled_qp(problem)
    data, _, inverse = problem.get_problem_data(cp.OSQP, canon_backend=cp.SCIPY_CANON_BACKEND)
    assert_allclose(qp.P.toarray(), data["P"].toarray(), atol=1e-13)
    assert_allclose(qp.q, data["q"], atol=1e-13)
    assert qp.constant == pytest.approx(inverse[-1][cp.settings.OFFSET])
    assert_allclose(qp.M.toarray(), sparse.vstack([data["A"], -data["F"]]).toarray(), atol=1e-13)
    assert_allclose(qp.h, np.append(-data["b"], data["G"]), atol=1e-13)
    assert qp.is_equality.tolist() == [True] * len(data["b"]) + [False] * len(data["G"])
    for variable in problem.variables():
        assert qp.columns[variable.id].start == cone_program(data).var_id_to_col[variable.id]


@pytest.mark.parametrize("name", AFFINE)
def test_affine_atoms(name):
    term = AFFINE[name]()
    cost = cp.sum(cp.multiply(np.random.default_rng(1).random(term.shape), term))
    constraints = [term <= 1, cp.NonNeg(2 - term), term == 3 if term.is_affine() else t == 0]
    assert_as_cvxpy_compiles(cp.Problem(cp.Minimize(cost), constraints))


@pytest.mark.parametrize("name", QUADRATIC)
def test_quadratic_atoms(name):
    assert_as_cvxpy_compiles(cp.Problem(cp.Minimize(QUADRATIC[name]() + t + 5), [t >= 0]))


def test_each_constraint_keeps_its_rows():
    above, level = x >= u, X[0] == v
    qp = compiled_qp(cp.Problem(cp.Minimize(cp.norm1(x)), [above, level]))
    assert_allclose(qp.h[qp.rows[above.id]], -u)
    assert_allclose(qp.h[qp.rows[level.id]], -v)


def test_a_cone_is_refused():
    with pytest.raises(cp.SolverError):
        compiled_qp(cp.Problem(cp.Minimize(cp.norm(x))))

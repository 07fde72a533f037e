"""Every use of CVXPY's internals, so that a new version of it has one place to break."""

from copy import copy
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression as AddExpression
from cvxpy.atoms.affine.binary_operators import (
    DivExpression as DivExpression,
    MulExpression as MulExpression,
)
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum as Sum
from cvxpy.atoms.affine.unary_operators import NegExpression as NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.atoms.quad_form import SymbolicQuadForm as SymbolicQuadForm
from cvxpy.reductions.dcp2cone.cone_matrix_stuffing import ConeMatrixStuffing
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS
from scipy import sparse

from svmqp.arrays import Vector
from svmqp.certificate.residuals import Cone, ConicAnswer
from svmqp.numerics.rows import dense

#: The atoms each of whose entries is a copy of one entry of one argument.
REARRANGEMENTS = (
    index, special_index, Promote, Hstack, Vstack, Wrap, cp.reshape, cp.transpose, cp.broadcast_to
)  # fmt: skip


class _KeepingConstants(cp.reductions.Dcp2Cone):  # type: ignore[misc]
    """CVXPY's own makes one leaf of equal constants, and then neither could be changed alone."""

    def canonicalize_tree(self, expr: Any, *rest: Any, **named: Any) -> Any:
        if isinstance(expr, cp.Expression) and expr.is_constant():
            return expr, []
        return super().canonicalize_tree(expr, *rest, **named)


def installed() -> list[str]:
    """`cvxpy.installed_solvers()` would try to import every backend again."""
    return list(INSTALLED_SOLVERS)


def takes(problem: Any, solver: str) -> bool:
    try:
        # The public way, get_problem_data, would compile the whole problem for each backend.
        problem._construct_chain(solver=solver)
    except cp.SolverError:
        return False
    return True


def canonical_qp(problem: Any) -> Any:
    """With affine constraints, which keep their ids, and a cost that is affine but for some
    `SymbolicQuadForm`s. Raises `cvxpy.SolverError` if the problem is no QP."""
    # With a backend named, parameters give way to their values.
    options = {"ignore_dpp": bool(problem.parameters()), "canon_backend": cp.COO_CANON_BACKEND}
    for reduction in problem._construct_chain(solver=cp.OSQP, **options).reductions:
        if isinstance(reduction, ConeMatrixStuffing):
            break
        if isinstance(reduction, cp.reductions.Dcp2Cone):
            reduction = _KeepingConstants(None, reduction.quad_obj, reduction.solver_context)
        problem = reduction.apply(problem)[0]
    return problem


def quadratic_form(term: Any, weights: Vector) -> tuple[Any, Any]:
    """The variable x and the COO array P for which weights · a `SymbolicQuadForm` is xᵀPx."""
    x, P, scales = term.args[0], sparse.coo_array(term.args[1].value), np.empty(term.args[0].size)
    # Where it has several entries, P is diagonal, and each has its own block of x or entry of x.
    if term.block_indices is None:
        scales[:] = weights
    else:
        scales[np.array(term.block_indices)] = weights[:, None]
    return x, sparse.coo_array((scales[P.row] * P.data, P.coords), P.shape)


def jacobians(atom: Any) -> list[tuple[Any, Any]]:
    """An affine atom as a sum of matrices times its arguments and a constant, by compiling it."""
    parts = [part if part.is_constant() else cp.Variable(part.shape) for part in atom.args]
    problem = cp.Problem(cp.Minimize(0), [atom.copy(parts) == 0])
    data = problem.get_problem_data(cp.OSQP, canon_backend=cp.COO_CANON_BACKEND)[0]
    starts, A = cone_program(data).var_id_to_col, sparse.csc_array(data["A"])
    found = [
        (own, A[:, starts[x.id] : starts[x.id] + x.size])
        for own, x in zip(atom.args, parts, strict=True)
        if x is not own
    ]
    return [*found, (cp.Constant(-1.0), sparse.csr_array(data["b"][:, None]))]


def cone_program(data: dict[str, Any]) -> Any:
    """From `get_problem_data`'s first result: the problem just before the backend's interface."""
    return data.get(cp.settings.PARAM_PROB)


def first_inversion(result: Any, chain: Any, inverse_data: list[Any]) -> tuple[Any, Any, list[Any]]:
    """The backend's answer to the cone program, and the chain and data that carry it on from there.

    A backend's own result is read once only, as MOSEK's interface frees it on reading.
    """
    rest = copy(chain)
    rest.reductions = chain.reductions[:-1]
    return chain.solver.invert(result, inverse_data[-1]), rest, inverse_data[:-1]


def conic_answer(problem: Any, compiled: Any, solver: Any, answer: Any) -> ConicAnswer:
    """The cone program and its whole answer, while the problem's variables still hold that.

    A term such as ‖w‖₁ has no gradient, and the multipliers that say which subgradient applies
    belong to constraints that CVXPY adds. So a user's terms can be checked only in this form.
    """
    # CVXPY 1.10 has `has_quad_obj`, and earlier versions have `P`.
    if getattr(compiled, "has_quad_obj", getattr(compiled, "P", None) is not None):
        P, c, constant, A, b = compiled.apply_parameters(quad_obj=True)
    else:
        c, constant, A, b = compiled.apply_parameters()
        P = sparse.csr_array((len(c), len(c)))
    multipliers = answer.dual_vars or {}
    cones = [_cone(item, compiled, solver, multipliers) for item in compiled.constraints]
    sign = 1.0 if isinstance(problem.objective, cp.Minimize) else -1.0
    is_bound = ~np.isposinf(b)  # An infinite bound's row says nothing.
    return ConicAnswer(
        P=P.copy(),
        c=np.array(c),
        A=sparse.diags_array(1.0 * is_bound) @ A,
        b=np.where(is_bound, b, 0.0),
        lower=_bound(getattr(compiled, "lower_bounds", None), -np.inf, len(c)),
        upper=_bound(getattr(compiled, "upper_bounds", None), np.inf, len(c)),
        # CPLEX's interface appends variables of its own for each second-order cone.
        x=np.array(next(iter(answer.primal_vars.values())), dtype=np.float64).ravel()[: len(c)],
        cones=None if None in cones else [cone for cone in cones if cone is not None],
        objective=sign * float(problem.value) - float(constant),
        violation=max(map(violation, problem.constraints), default=0.0),
    )


def _cone(constraint: Any, compiled: Any, solver: Any, multipliers: dict[int, Any]) -> Cone | None:
    if constraint.id not in multipliers:
        return None
    y = np.array(multipliers[constraint.id], dtype=np.float64).ravel()
    if isinstance(constraint, cp.Zero):
        # CVXPY's Lagrangian adds an equality but subtracts a cone. Formatting negates these rows.
        return Cone("zero", y if compiled.formatted else -y)
    if isinstance(constraint, cp.NonNeg):
        return Cone("nonnegative", y)
    if isinstance(constraint, cp.SOC):
        return Cone("second-order", y.reshape(constraint.num_cones(), -1))
    if isinstance(constraint, cp.ExpCone):
        return Cone("exponential", y.reshape(-1, 3), tuple(solver.EXP_CONE_ORDER))
    return Cone(type(constraint).__name__, y)


def _bound(values: Any, default: float, size: int) -> Any:
    return np.full(size, default) if values is None else np.array(values, dtype=np.float64)


def violation(constraint: Any) -> float:
    """Relative to the constraint's two sides, or to 1, the unit of f."""
    sides = (np.abs(dense(side.value)) for side in constraint.args)
    size = max(np.max(side, where=np.isfinite(side), initial=1.0) for side in sides)
    return float(np.max(constraint.violation()) / size)

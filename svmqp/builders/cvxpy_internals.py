"""Every use of CVXPY's internals, so that a new version of it has one place to break."""

from copy import copy
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS
from scipy import sparse

from svmqp.arrays import Indices
from svmqp.certificate.residuals import Cone, ConicAnswer
from svmqp.numerics.rows import dense


class CompiledQP(NamedTuple):
    """min ½xᵀPx + qᵀx + constant subject to Gx ≤ h and Ax = b."""

    P: Any
    q: Any
    G: Any
    h: Any
    A: Any
    b: Any
    constant: float
    #: Each variable's entries of x, by its id.
    columns: dict[int, Indices]
    #: Each constraint's rows of A and then G, counted through both, by its id.
    rows: dict[int, Indices]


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


def compiled_qp(problem: Any) -> CompiledQP:
    """Raises `cvxpy.SolverError` if the problem is no QP."""
    # The default way is faster on vectors, but takes quadratic time to broadcast over a matrix.
    way = cp.COO_CANON_BACKEND if _has_matrix([problem.objective, *problem.constraints]) else None
    data, _, inverse_data = problem.get_problem_data(cp.OSQP, canon_backend=way)
    starts = cone_program(data).var_id_to_col
    columns = {
        v.id: starts[v.id] + np.arange(v.size) for v in problem.variables() if v.id in starts
    }
    P, q, G, h, A, b = (data[key] for key in "PqFGAb")
    # The equalities come first, and a constraint keeps its id through every reduction.
    constraints = cone_program(data).constraints
    ends = np.cumsum([0, *(constraint.size for constraint in constraints)])
    rows = {each.id: np.arange(ends[at], ends[at + 1]) for at, each in enumerate(constraints)}
    constant = float(inverse_data[-1][cp.settings.OFFSET])
    return CompiledQP(P, q, G, h, A, b, constant, columns, rows)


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
    return ConicAnswer(
        P=P.copy(),
        c=np.array(c),
        A=A.copy(),
        b=np.array(b),
        lower=_bound(getattr(compiled, "lower_bounds", None), -np.inf, len(c)),
        upper=_bound(getattr(compiled, "upper_bounds", None), np.inf, len(c)),
        # CPLEX's interface appends variables of its own for each second-order cone.
        x=np.array(next(iter(answer.primal_vars.values())), dtype=np.float64).ravel()[: len(c)],
        cones=None if None in cones else [cone for cone in cones if cone is not None],
        objective=sign * float(problem.value) - float(constant),
        violation=max(map(violation, problem.constraints), default=0.0),
    )


def _has_matrix(terms: list[Any]) -> bool:
    """Whether any part of these terms is a matrix that depends on the variables."""
    return any(
        (len(getattr(term, "shape", ())) > 1 and bool(term.variables())) or _has_matrix(term.args)
        for term in terms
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
    size = max(float(np.abs(dense(side.value)).max()) for side in constraint.args)
    return float(np.max(constraint.violation())) / max(size, 1.0)

"""The cone program that CVXPY handed to a backend, and the backend's whole answer to it.

A term such as ‖w‖₁ has no gradient, and the multipliers that say which subgradient applies belong
to constraints that CVXPY adds. So a user's terms can be checked only on the compiled problem.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.certificate.residuals import Cone, ConicAnswer
from svmqp.numerics.rows import dense


def conic_answer(problem: Any, compiled: Any, solver: Any, answer: Any) -> ConicAnswer:
    """To be called while the problem's variables still hold this answer."""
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
        x=np.array(next(iter(answer.primal_vars.values())), dtype=np.float64).ravel(),
        cones=None if None in cones else [cone for cone in cones if cone is not None],
        objective=sign * float(problem.value) - float(constant),
        violation=max(map(_violation, problem.constraints), default=0.0),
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


def _violation(constraint: Any) -> float:
    """Relative to the constraint's two sides, or to 1, the unit of f."""
    size = max(float(np.abs(dense(side.value)).max()) for side in constraint.args)
    return float(np.max(constraint.violation())) / max(size, 1.0)

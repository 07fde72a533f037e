"""An SVM as bare matrices, for a solver outside CVXPY."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.builders.duals import Signed
from svmqp.builders.factor import Factor, refuse_if_too_large
from svmqp.builders.primals import primal
from svmqp.errors import InputError
from svmqp.inputs import check_choice
from svmqp.svms import Noun, plain

FIRST_VARIABLES = ("w", "b", "rho", "epsilon", "zeta")


class Matrices(NamedTuple):
    """min ½xᵀPx + qᵀx subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub. A part not needed is None.

    It unpacks by position or by name: `qpsolvers.solve_qp(**matrices(svm), solver="clarabel")`.
    """

    P: Any
    q: Any
    G: Any = None
    h: Any = None
    A: Any = None
    b: Any = None
    lb: Any = None
    ub: Any = None

    def keys(self) -> tuple[str, ...]:
        return self._fields

    def __getitem__(self, key: Any) -> Any:
        return self._asdict()[key] if isinstance(key, str) else tuple(self)[key]


def matrices(svm: Noun, form: str = "dual") -> Matrices:
    """The plain QP, with the names that qpsolvers uses.

    The dual is dense, its x is α (α⁺ then α⁻ in regression), and its minimum is minus the SVM's
    objective. The primal is sparse, and its x is w, b, ρ or ε, and ζ, as far as the SVM has them,
    followed by any variables that its terms need.
    """
    check_choice(form, "form", ("primal", "dual"))
    return _dual_matrices(svm) if form == "dual" else _primal_matrices(svm)


def _dual_matrices(svm: Noun) -> Matrices:
    signed = Signed(svm)
    qp, sides = signed.qp, signed.sides
    refuse_if_too_large(qp.size**2, f"The dual's matrix of {qp.size:,} variables")
    P = signed.hessian(Factor(plain(svm)))[np.ix_(qp.rows, qp.rows)] * sides * sides[:, None]
    P.flat[:: qp.size + 1] += qp.ridge
    if not qp.fixes_sums:
        P += qp.intercept_scaling**2 * np.outer(signed.signs, signed.signs)
    return Matrices(
        P,
        0.0 - signed.gains,
        A=signed.summing if qp.fixes_sums else None,
        b=qp.sums.copy() if qp.fixes_sums else None,
        lb=signed.lower if np.isfinite(signed.lower).any() else None,
        ub=signed.upper if np.isfinite(signed.upper).any() else None,
    )


def _primal_matrices(svm: Noun) -> Matrices:
    problem = primal(svm)
    try:
        data = problem.get_problem_data(cp.OSQP)[0]
    except cp.SolverError:
        raise InputError(f"{svm!r} is not a quadratic program. Use primal(svm).") from None
    compiled = data[cp.settings.PARAM_PROB]
    own = [getattr(problem, name, None) for name in FIRST_VARIABLES]
    first = np.concatenate([
        compiled.var_id_to_col[variable.id] + np.arange(variable.size)
        for variable in own
        if isinstance(variable, cp.Variable) and variable.id in compiled.var_id_to_col
    ])  # fmt: skip
    order = np.concatenate([first, np.setdiff1d(np.arange(len(data["q"])), first)])

    def rows(matrix: Any, side: Any) -> tuple[Any, Any]:
        return (sparse.csc_matrix(matrix)[:, order], side) if len(side) else (None, None)

    P = sparse.csc_matrix(data["P"])[order][:, order]
    G, h = rows(data[cp.settings.F], data[cp.settings.G])
    return Matrices(P, data["q"][order], G, h, *rows(data["A"], data["b"]))

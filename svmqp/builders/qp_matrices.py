"""An SVM as bare matrices, for a solver outside CVXPY."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.arrays import Mask, Vector
from svmqp.builders.coefficients import compiled_qp
from svmqp.builders.derivations import derive
from svmqp.builders.derived_duals import hessian
from svmqp.builders.duals import Signed
from svmqp.builders.factor import Factor, refuse_if_too_large
from svmqp.builders.primals import primal
from svmqp.builders.problem import stated
from svmqp.builders.qp_files import save_qp
from svmqp.errors import InputError
from svmqp.inputs import check_choice
from svmqp.phrases import Phrase
from svmqp.qp import DualQP
from svmqp.svms import Noun, check_noun

ARRAYS = ("P", "q", "G", "h", "A", "b", "lb", "ub")


@dataclass(frozen=True, eq=False)
class Matrices:
    """min ½xᵀPx + qᵀx + constant subject to Gx ≤ h, Ax = b and lb ≤ x ≤ ub.

    An array that is not needed is None. The eight arrays unpack by position or by name:
    `qpsolvers.solve_qp(**matrices(svm), solver="clarabel")`.
    """

    P: Any
    q: Any
    G: Any = None
    h: Any = None
    A: Any = None
    b: Any = None
    lb: Any = None
    ub: Any = None
    constant: float = 0.0

    def keys(self) -> tuple[str, ...]:
        return ARRAYS

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in ARRAYS)

    def __len__(self) -> int:
        return len(ARRAYS)

    def __getitem__(self, key: Any) -> Any:
        return vars(self)[key] if isinstance(key, str) else tuple(self)[key]

    def save(self, path: str | PathLike[str]) -> None:
        """Write it with its constant, as the path's ending says: `.mps`, `.mat` or `.npz`."""
        save_qp(self, path)


def matrices(svm: Noun, form: str = "dual") -> Matrices:
    """The plain QP, with the names that qpsolvers uses.

    The dual is dense, its x is α (α⁺ then α⁻ in regression, and `beta` where it is derived), and
    its minimum is minus the SVM's objective. The primal is sparse, and its x is w, b, ρ or ε, and
    ζ, as far as the SVM has them, followed by any variables that its terms need.
    """
    check_choice(form, "form", ("primal", "dual"))
    check_noun(svm)
    if form == "primal":
        return _primal_matrices(svm)
    return _derived_matrices(derive(svm).dual.qp) if svm.qp is None else _dual_matrices(svm)


def _derived_matrices(qp: DualQP) -> Matrices:
    return _minimising(qp, hessian(qp), qp.target, qp.equalities.T.toarray(), qp.lower, qp.upper)


def _dual_matrices(svm: Noun) -> Matrices:
    signed = Signed(svm)
    qp, sides = signed.qp, signed.sides
    refuse_if_too_large(qp.size**2, f"The dual's matrix of {qp.size:,} variables")
    P = signed.hessian(Factor.of(svm.base))[np.ix_(qp.rows, qp.rows)] * sides * sides[:, None]
    P.flat[:: qp.size + 1] += qp.ridge
    if not qp.fixes_sums:
        P += qp.intercept_scaling**2 * np.outer(signed.signs, signed.signs)
    return _minimising(qp, P, signed.gains, signed.summing, signed.lower, signed.upper)


def _minimising(qp: DualQP, P: Any, gains: Vector, A: Any, *box: Vector) -> Matrices:
    """Minus a dual's objective, without the arrays that it does not need."""
    lb, ub = (end.copy() if np.isfinite(end).any() else None for end in box)
    A, b = (A, qp.sums.copy()) if qp.fixes_sums and len(qp.sums) else (None, None)
    return Matrices(P, 0.0 - gains, A=A, b=b, lb=lb, ub=ub, constant=0.0 - qp.constant)


def _primal_matrices(svm: Noun) -> Matrices:
    problem = primal(svm)
    try:
        qp = compiled_qp(problem)
    except cp.SolverError:
        raise InputError(
            f"{svm!r} is not a quadratic program.", Phrase("Use {primal}(svm).")
        ) from None
    formulation = stated(problem)
    own = [*formulation.parts.values(), formulation.extras.get("zeta")]
    every = np.arange(len(qp.q))
    first = np.concatenate(
        [every[qp.columns[v.id]] for v in own if isinstance(v, cp.Variable) and v.id in qp.columns]
    )
    order = np.concatenate([first, np.setdiff1d(every, first)])

    def rows(which: Mask, sign: float) -> tuple[Any, Any]:
        matrix = sparse.csc_matrix(sign * qp.M[which])[:, order]
        return (matrix, 0.0 - sign * qp.h[which]) if which.any() else (None, None)

    P, inequalities = sparse.csc_matrix(qp.P)[order][:, order], rows(~qp.is_equality, -1.0)
    return Matrices(P, qp.q[order], *inequalities, *rows(qp.is_equality, 1.0), constant=qp.constant)

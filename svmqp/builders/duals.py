"""The dual of every noun that has one, written once from its `DualQP`."""

import time
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.arrays import Mask, Matrix, Vector
from svmqp.builders.factor import Basis, Factor
from svmqp.builders.formulation import Formulation, Outcome, power_of, row_data, with_unit_C
from svmqp.builders.problem import SVMProblem
from svmqp.errors import InputError
from svmqp.qp import Candidate, DualQP
from svmqp.svms import SVM, Noun, plain


class Signed:
    """The dual QP in the textbook's variables, x = signs × β.

    For classes x is α. In regression it is α⁺ and then α⁻, both non-negative.
    """

    def __init__(self, svm: Noun) -> None:
        base = plain(svm)
        if svm.qp is None:
            raise InputError(
                f"{svm!r} states no dual QP: a logistic loss, an L1 penalty and a user's terms "
                'have a primal only. Use primal(svm), or form="primal".'
            )
        self.qp: DualQP = svm.qp
        qp, count = self.qp, base.n_samples
        self.row_signs = base.coefficients(np.ones(count))
        self.sides = np.where(np.arange(qp.size) < count, 1.0, -1.0)
        self.signs = signs = self.row_signs[qp.rows] * self.sides
        self.gains = signs * qp.target
        self.lower = np.where(signs > 0, qp.lower, -qp.upper) + 0.0
        self.upper = np.where(signs > 0, qp.upper, -qp.lower) + 0.0
        #: A row for each sum that is fixed or priced.
        self.summing = (qp.group == np.arange(len(qp.sums))[:, None]) * signs

    def hessian(self, factor: Factor) -> Matrix:
        """Q, over the data rows. Those with no weight had no say in the PSD test, and are zero."""
        scale = self.row_signs * (self.qp.per_row(self.upper - self.lower) > 0)
        Q: Matrix = factor.matrix * scale * scale[:, None]
        return Q


@dataclass(frozen=True, eq=False, kw_only=True)
class Dual(Formulation):
    signs: Vector

    form = "dual"

    def candidate(self, outcome: Outcome) -> Candidate:
        qp = plain(self.svm).qp
        assert qp is not None
        beta = self.signs * outcome.parts.get("sides", outcome.parts["alpha"])
        if not qp.fixes_sums:
            return Candidate(beta, np.array([0.0 - qp.intercept_scaling**2 * beta.sum()]))
        # The multiplier of Σβ = 0 is the intercept, −b. With that constraint dropped there is no b.
        missing = np.full(len(qp.sums), np.nan if "balance" in self.constraints else 0.0)
        prices = np.ravel(outcome.multipliers.get("balance", missing))
        return Candidate(beta, 0.0 - (prices if prices.shape == missing.shape else missing))


def dual(svm: Noun, *, C: Any = None) -> SVMProblem:
    """The SVM's dual as a CVXPY problem: max Σα − ½αᵀQα over a box, for the soft margin.

    `alpha` has one entry for each row. The constraints are `lower`, `upper` and `balance`, as the
    SVM needs them. `C` may be a `cvxpy.Parameter` to stand for the SVM's own.
    """
    started, svm = time.monotonic(), with_unit_C(svm, C)
    signed, base = Signed(svm), plain(svm)
    qp, count, factor = signed.qp, base.n_samples, Factor(base)
    if qp.size == count:
        x = alpha = cp.Variable(count, name="alpha")
        parts = {"alpha": alpha}
    else:
        x = cp.Variable(qp.size, name="sides")
        alpha = sparse.csr_array((signed.sides, (qp.rows, np.arange(qp.size)))) @ x
        parts = {"alpha": alpha, "sides": x}

    w = factor.features.T @ cp.multiply(signed.row_signs, alpha)
    if factor.is_thin:
        curvature = cp.sum_squares(w)
    else:
        curvature = _quadratic(alpha, signed.hessian(factor), factor.basis)
    if qp.ridge.any():
        curvature += power_of(C, -1) * (qp.ridge @ cp.square(x))
    if not qp.fixes_sums and qp.intercept_scaling:
        curvature += qp.intercept_scaling**2 * cp.square(signed.summing[0] @ x)

    formulation = Dual(
        svm=base,
        parts=parts,
        constraints=_constraints(signed, x, C),
        extras=_extras(base, w),
        C=C,
        signs=signed.signs,
    )
    objective = cp.Maximize(signed.gains @ x - 0.5 * curvature)
    return SVMProblem.stating(objective, formulation, started)


def _quadratic(alpha: Any, Q: Matrix, basis: Basis | None) -> Any:
    """αᵀQα, past CVXPY's own PSD test, whose absolute tolerance rejects valid Gram matrices."""
    if basis is not None and len(basis.pivots) < basis.size:
        # For ECOS, CVXPY factors Q. A singular one survives that only with its large pivots first.
        order = np.append(basis.pivots, np.setdiff1d(np.arange(basis.size), basis.pivots))
        alpha, Q = alpha[order], Q[np.ix_(order, order)]
    return cp.quad_form(alpha, cp.psd_wrap(Q))


def _extras(svm: SVM, w: Any) -> dict[str, Any]:
    return row_data(svm) | ({} if svm.gram.features is None else {"w": w})


def _constraints(signed: Signed, x: Any, C: Any) -> dict[str, Any]:
    def at(which: Mask) -> Any:
        return x if which.all() else x[np.flatnonzero(which)]

    def times_C(values: Any) -> Any:
        return values if C is None or not values.any() else C * values

    constraints, has_room = {}, signed.lower < signed.upper
    if (bounded := has_room & np.isfinite(signed.lower)).any():
        constraints["lower"] = at(bounded) >= times_C(signed.lower[bounded])
    if (bounded := has_room & np.isfinite(signed.upper)).any():
        constraints["upper"] = at(bounded) <= times_C(signed.upper[bounded])
    if not has_room.all():
        constraints["weightless"] = at(~has_room) == 0
    if signed.qp.fixes_sums:
        which = 0 if len(signed.qp.sums) == 1 else slice(None)
        # Written as a difference, as the multiplier's sign depends on which side comes first.
        constraints["balance"] = signed.summing[which] @ x - times_C(signed.qp.sums[which]) == 0
    return constraints

"""The dual of every noun that has one, written once from its `DualQP`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality
from scipy import sparse

from svmqp.arrays import Mask, Matrix, Vector
from svmqp.builders.derived_duals import derived_dual
from svmqp.builders.expressions import affine_parts, contains, jacobian, priced_side
from svmqp.builders.factor import Basis, Factor
from svmqp.builders.formulation import Formulation, Outcome, power_of, row_data, with_unit_C
from svmqp.builders.problem import SVMProblem
from svmqp.errors import InputError
from svmqp.phrases import Phrase
from svmqp.qp import Candidate, DualQP
from svmqp.svms import SVM, Noun, check_noun

# A row within this angle of the sums is a multiple of them; a force under this share is noise.
NEGLIGIBLE = 1e-6


class Signed:
    """The dual QP in the textbook's variables, x = signs × β.

    For classes x is α. In regression it is α⁺ and then α⁻, both non-negative.
    """

    def __init__(self, svm: Noun) -> None:
        base = svm.base
        assert svm.qp is not None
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
    x: Any
    signs: Vector
    #: The rows of the sums that b prices, with zeros where x is held at 0.
    summing: Matrix

    form = "dual"

    def prices(self, objective: Any, multipliers: Mapping[str, Any]) -> Vector:
        """The price of each of the QP's sums, over all the linear constraints that state it."""
        prices, stated = np.zeros(len(self.summing)), []
        coupling, unpriced = [np.empty((0, self.x.size))], list(self.costs)
        for name, constraint in self.constraints.items():
            is_own_bound = name != "balance" and constraint is self.written.get(name)
            if is_own_bound or not contains(constraint, self.x):
                continue
            if (side := priced_side(constraint)) is None or not side.is_affine():
                unpriced.append(constraint)
                continue
            multiplier = np.ravel(multipliers[name], "F")
            rows, multiples = self._rows(side, isinstance(constraint, Equality))
            prices += multiplier @ multiples
            stated += [name] if multiples.any() else []
            forces = np.abs(multiplier) * abs(rows).sum(axis=1)
            is_binding = forces > NEGLIGIBLE * np.abs(self.summing).sum()
            coupling.append(rows[is_binding & ~multiples.any(axis=1)].toarray())

        # A sum that is stated in any other way has a price too, which no multiplier shows.
        is_hidden = "balance" in self.constraints and not stated
        for part in affine_parts(unpriced, self.x):
            rows, multiples = self._rows(part, False)
            is_hidden |= bool(multiples.any())
            coupling += [] if stated else [rows[rows.count_nonzero(axis=1) > 0].toarray()]
        return prices + np.nan if is_hidden or self._spans_b(np.vstack(coupling)) else prices

    def candidate(self, outcome: Outcome) -> Candidate:
        qp = self.svm.base.qp
        assert qp is not None
        beta = self.signs * outcome.parts.get("sides", outcome.parts["alpha"])
        if np.isnan(outcome.dual_prices).any():
            raise InputError(
                "b is the multiplier of Σαy, and these terms state that sum in a way that leaves "
                "it undetermined.",
                "State the sum by linear constraints on it alone. For a function of it, add a "
                "variable t with t == Σαy.",
                "Or make the change in the primal.",
            )
        # The price of Σβ is the intercept, −b. A penalised intercept prices it in the objective.
        penalty = 0.0 if qp.fixes_sums else qp.intercept_scaling**2 * beta.sum()
        return Candidate(beta, 0.0 - penalty - outcome.dual_prices)

    def extended(self, constraints: Mapping[str, Any], costs: tuple[Any, ...]) -> Self:
        if constraints.get("weightless") is not self.written.get("weightless"):
            raise InputError(
                "The dual's objective leaves out the rows that have no weight, so the constraint "
                "'weightless' must stay as it is.",
                Phrase("Give those rows a positive {sample_weight}."),
            )
        return super().extended(constraints, costs)

    def _rows(self, affine: Any, is_equality: bool) -> tuple[Any, Matrix]:
        """Its rows in x, with bounds zeroed; and each as a combination of the sums, or zeros."""
        rows = sparse.csr_array(jacobian(affine, self.x) * self.summing.any(axis=0))
        if not is_equality:
            rows = sparse.csr_array(rows * (rows.count_nonzero(axis=1) > 1)[:, None])
        sizes, squares = (self.summing**2).sum(axis=1), (rows**2).sum(axis=1)
        multiples = rows @ self.summing.T / sizes
        is_sum = multiples**2 @ sizes >= (1 - NEGLIGIBLE**2) * squares
        return rows, multiples * is_sum[:, None]

    def _spans_b(self, rows: Matrix) -> bool:
        """Whether some combination of these rows is Σβ, so that they could take b's place."""
        total = self.summing.sum(axis=0)
        missed = rows.T @ np.linalg.lstsq(rows.T, total)[0] - total
        return bool(np.linalg.norm(missed) <= NEGLIGIBLE * np.linalg.norm(total))


def dual(svm: Noun, *, C: Any = None) -> SVMProblem:
    """The SVM's dual as a CVXPY problem: max Σα − ½αᵀQα over a box, for the soft margin.

    `alpha` has one entry for each row. The constraints are `lower`, `upper` and `balance`, as the
    SVM needs them. `C` may be a `cvxpy.Parameter` to stand for the SVM's own.

    For a variant, or a noun that states no dual, it is derived, and its variable is `beta`.
    """
    check_noun(svm)
    if svm.qp is None and C is not None:
        raise InputError(
            Phrase("A derived dual takes no parameter for {C}."), Phrase("Use {primal}(svm, C=C).")
        )
    if svm.qp is None:
        return derived_dual(svm)
    started, svm = time.monotonic(), with_unit_C(svm, C)
    signed, base = Signed(svm), svm.base
    qp, count, factor = signed.qp, base.n_samples, Factor.of(base)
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

    constraints = _constraints(signed, x, C)
    formulation = Dual(
        svm=base,
        parts=parts,
        written=constraints,
        constraints=constraints,
        extras=_extras(base, w),
        C=C,
        x=x,
        signs=signed.signs,
        summing=signed.summing * (signed.lower < signed.upper),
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
        # Written as a difference, so that its multiplier is −b whichever side CVXPY puts first.
        constraints["balance"] = signed.summing[which] @ x - times_C(signed.qp.sums[which]) == 0
    return constraints

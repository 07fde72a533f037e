"""An optimum without one row: its β is led to 0 (Cauwenberghs and Poggio, 2001)."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, solve_triangular

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.certificate import Assessment
from svmqp.qp import Candidate, DualQP
from svmqp.study import homotopy
from svmqp.study.homotopy import Hessian
from svmqp.study.stored import Stored, snapped

# Up to this many basic variables, each removal follows the whole QP. Past it, a tableau pays.
FEW_FREE = 40
# With no tableau, past this many the engine is the quicker.
MANY_FREE = 500
# A variable is followed if a removal is expected to take it this share of the way to its event.
WATCHED = 0.5
NEGLIGIBLE = 1e-12


class Removals:
    """`most_values` is the memory that a tableau may take."""

    def __init__(self, qp: DualQP, optimum: Assessment, stored: Stored, most_values: int) -> None:
        self.qp, self._hessian = qp, stored.hessian(qp)
        self._beta, self._free = optimum.candidate.beta, qp.free(optimum.candidate.beta)
        self._u = np.where(self._free, 0.0, optimum.residuals - qp.ridge * self._beta)
        box, rates = (qp.lower, qp.upper), (0 * self._u, 0 * self._u)
        self._tableau, self._rank = None, int(self._free.sum())
        if self._rank <= MANY_FREE or qp.size**2 <= most_values or not qp.ridge.any():
            state = homotopy.start(self._hessian, self._beta, self._u, box, rates)
            self._rank = state.counts[homotopy.SIZE]
            if self._rank > FEW_FREE and qp.size**2 <= most_values:
                self._tableau = _Tableau(qp, self._hessian, state)

    def matters(self) -> Mask:
        """For each row. One with β = 0 matters only if no other row's free variable fixes b."""
        qp, free = self.qp, self.qp.per_row(self._free.astype(np.float64))
        sets_b = qp.fixes_sums & (free == free.sum())
        return np.asarray(sets_b | (qp.per_row(np.abs(self._beta)) > 0))

    def without(self, row: int) -> tuple[DualQP, Candidate]:
        """The QP and its optimum; or a start for the engine, if the homotopy does not get there."""
        qp, own = self.qp, self.qp.rows == row
        beta = self._tableau.without(own) if self._tableau else None
        if beta is None and self._rank <= MANY_FREE:
            beta = _followed(self._hessian, self._beta, self._u, qp.lower, qp.upper, own).beta
        beta = self._beta if beta is None else beta
        lower, upper, ridge = (np.where(own, 0.0, each) for each in (qp.lower, qp.upper, qp.ridge))
        beta = snapped(beta, lower, upper, np.abs(self._beta[own]).max())
        return replace(qp, lower=lower, upper=upper, ridge=ridge), Candidate(beta, np.zeros(1))


def _followed(
    hessian: Hessian, beta: Vector, u: Vector, lower: Vector, upper: Vector, own: Mask
) -> homotopy.Point:
    """The box of each of the row's `own` variables is the one point β, which goes to 0."""
    box, rate = (np.where(own, beta, lower), np.where(own, beta, upper)), -beta * own
    state = homotopy.start(hessian, beta, u, box, (rate, rate))
    homotopy.follow(hessian, state, 1.0)
    return state.at


class _Tableau:
    """The KKT system, solved once for every variable (Tucker's principal pivotal transform).

    Its inputs are the changes in u for the basis and in β for the rest, and its outputs the other
    way about. A removal changes few variables' roles. With all the others eliminated it is a small
    homotopy, whose answer the tableau carries back to the whole.
    """

    def __init__(self, qp: DualQP, hessian: Hessian, state: homotopy.State) -> None:
        beta, u = state.at.beta, state.at.u
        self._qp, self._beta, self._u = qp, beta, u
        self._lengths = np.sqrt(hessian.lengths**2 + hessian.shift)
        basis = state.basis[: (size := state.counts[homotopy.SIZE])]
        self._is_basic = is_basic = state.roles == homotopy.BASIC
        self._responses = _responses(hessian, basis, state.R[:size, :size])
        # How far each output may fall and rise before an event.
        has_room = qp.lower < qp.upper
        falls = np.where(has_room & (beta > qp.lower), np.maximum(u, 0.0), np.inf)
        rises = np.where(has_room & (beta < qp.upper), np.maximum(-u, 0.0), np.inf)
        self._falls = np.where(is_basic, beta - qp.lower, falls)
        self._rises = np.where(is_basic, qp.upper - beta, rises)

    def without(self, own: Mask) -> Vector | None:
        """β; or None if the basic variables that must be followed leave too few to eliminate."""
        beta, is_basic, watched = self._beta, self._is_basic, own.copy()
        which = np.flatnonzero(own)
        # The first guess is that no other variable changes its role.
        slopes = np.where(is_basic[which], self._responses[which, which], 1.0)
        inputs, is_guess = -beta[which] / slopes, True
        while True:
            used = inputs != 0
            outputs = inputs[used] @ self._responses[which[used]]
            excess = np.maximum(outputs - self._rises, -outputs - self._falls)
            # A variable that depends on the basis has an output of rounding alone.
            excess[np.abs(outputs) <= NEGLIGIBLE * np.abs(outputs).max()] = -np.inf
            if not is_guess and not (excess[~watched] > 0).any():
                break
            watched |= excess > (WATCHED - 1) * np.abs(outputs) / WATCHED
            which, is_guess = np.flatnonzero(watched), False
            if watched[is_basic].all():
                return None
            try:
                inputs, ends = self._solved(which, own[which])
            except np.linalg.LinAlgError:
                return None
        beta = np.where(is_basic, beta + outputs, beta)
        beta[which] = ends
        return beta

    def _solved(self, which: Indices, own: Mask) -> tuple[Vector, Vector]:
        """The inputs and the final β of these variables, if no other changes its role."""
        is_basic, T = self._is_basic[which], self._responses[which[:, None], which]
        # Pivoting back on the basic ones gives the Hessian that remains when the rest are gone.
        H = -T
        if is_basic.any():
            coupling = T[:, is_basic] * ~is_basic[:, None] - np.eye(len(which))[:, is_basic]
            scaled = np.linalg.solve(np.linalg.cholesky(H[is_basic][:, is_basic]), coupling.T)
            H *= np.outer(~is_basic, ~is_basic)
            H += scaled.T @ scaled
        lengths = self._lengths[which]
        hessian = Hessian(H, False, np.arange(len(which)), 0 * lengths, lengths, 0.0, False)
        beta, u, qp = self._beta[which], self._u[which], self._qp
        end = _followed(hessian, beta, u, qp.lower[which], qp.upper[which], own)
        return np.where(is_basic, end.u - u, end.beta - beta), end.beta


def _responses(hessian: Hessian, basis: Indices, R: Matrix) -> Matrix:
    """Row v has the outputs for a unit input at v."""
    matrix, rows = hessian.matrix, hessian.rows
    H = matrix[rows]
    if hessian.has_features:
        H = H @ H.T
    elif not np.array_equal(rows, np.arange(len(matrix))):
        H = H.take(rows, axis=1)
    H += hessian.shift
    H[np.diag_indices_from(H)] += hessian.ridge
    # A basic variable's input, Δu, stands where another's column of H does.
    columns = H[basis]
    columns[:, basis] = np.eye(len(basis))
    left = right = solve_triangular(R, columns, trans="T", check_finite=False)
    H[basis], H[:, basis] = 0.0, 0.0
    is_basic = np.isin(np.arange(len(rows)), basis)
    if hessian.fixes_sum:  # μ moves so as to cancel each input's excess in Σβ.
        ones = solve_triangular(R, np.ones(len(basis)), trans="T", check_finite=False)
        excess = ones @ left - ~is_basic
        left, right = np.vstack([left, excess]), np.vstack([right, -excess / (ones @ ones)])
    # In place, as it may be large: −H, plus leftᵀ right with the sign of each output.
    right = right * np.where(is_basic, -1.0, 1.0)
    return np.asarray(blas.dgemm(1.0, right.T, left, -1.0, H.T, overwrite_c=True).T)

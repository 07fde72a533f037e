"""Gradients of a stated dual's optimum, by one adjoint solve on its free rows (Chapelle, Vapnik,
Bousquet and Mukherjee, 2002).

The adjoint λ and ν solve the KKT system with the targets c = K(X, Z) weights and the sums
Σ weights. With the residuals q = c − Kλ + ν, the change in L = Σ weightsⱼ f(zⱼ) is

    Σ qᵥβᵥ d log Cᵥ − ν·d(sums) + (weightsᵀ dK(Z, X) − λᵀ dK) β.

A second column does the same for what must stay 0 if no row is to change its set. Where that moves,
the two one-sided derivatives differ.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Points, Vector
from svmqp.certificate import score
from svmqp.conventions import Convention, standard_C
from svmqp.errors import TooLargeError
from svmqp.kernels import Kernel, Linear
from svmqp.kernels.gram import Gram
from svmqp.kernels.monomials import on_monomials
from svmqp.losses import Conjugate, SmoothLoss
from svmqp.numerics.rows import dense, take
from svmqp.phrases import Phrase
from svmqp.qp import DualQP
from svmqp.results import Solution
from svmqp.study.slopes import AT_EVENT, bilinear, expanded, slope, values_at_rows
from svmqp.study.stored import MOST_ROWS, learns
from svmqp.svms import NuMargin, SoftMargin

# A kink of less than this share of f, for a relative change of 1 in a parameter, is rounding.
LEAST_KINK = 1e-7


class Adjoint:
    """Each derivative is NaN where there is none."""

    def __init__(self, solution: Solution, Z: Any, weights: Vector) -> None:
        svm: Any = solution.svm
        self.svm, self._Z, self._weights = svm, Z, weights
        self._qp = qp = svm.qp or _quadratic_model(svm, solution.scores)
        candidate = svm.encode(solution.answer)
        self._unit, self._beta = svm.score_scale(candidate.offsets), candidate.beta
        self._b_moves = np.subtract(solution.b_interval, solution.b) * self._unit
        scores = score(qp, candidate)
        self._u = scores.residuals(qp, candidate.offsets)
        self._size = float(np.ptp(scores.high[qp.gram.present]))
        self._noise = solution.score_error * self._unit + 64 * EPSILON * np.abs(scores.high).max()
        self._noise += scores.resolution.max() + EPSILON * np.abs(qp.target).max()

        self._centre = None
        if qp.is_balanced and isinstance(features := qp.gram.features, np.ndarray):
            # Moving the origin changes only b, and rows far from it would cost digits.
            self._centre = features[qp.gram.present].mean(axis=0)
            self._qp = replace(qp, gram=Gram(Linear(), features - self._centre))

        sums = np.full(len(qp.sums), weights.sum() / len(qp.sums))
        if isinstance(svm, NuMargin):  # Its f is divided by ρ, half the offsets' difference.
            sums += weights @ solution.decision_function(Z) * np.array([0.5, -0.5])
        self._solve(np.column_stack([sums, 0 * sums]))

    def by_C(self) -> float:
        C = float(standard_C(self.svm.C, self.svm.sample_weight))
        return float(self._checked((self._by_log_cost.sum(axis=0) + self._by_log_sums) / C, C))

    def by_kernel(self, changed: Callable[[float], Kernel], at: float) -> float:
        gram, points = self.svm.gram, self._points(self.svm)

        def terms(value: float) -> Vector:
            kernel = on_monomials(changed(value), gram.X, gram.present)
            return self._terms(kernel.fitted(gram.X, gram.weights), gram.X, points)

        return float(self._checked(slope(terms, at), abs(at) or 1.0))

    def by_sample_weight(self) -> Vector:
        svm, by_log_cost = self.svm, self._by_log_cost
        weights, total = svm.sample_weight, by_log_cost.sum(axis=0)
        count = weights.sum()
        slopes = by_log_cost / np.where(weights > 0, weights, 1.0)[:, None] + self._if_absent()
        slopes += self._by_log_sums / count
        if isinstance(C := svm.setting("C"), Convention):
            slopes += total * slope(C.equivalent_C, count) / C.equivalent_C(count)
        if isinstance(svm.setting("class_weight"), str):  # Balanced: Cᵢ ∝ n / its class's total.
            for own in (svm.signs > 0, svm.signs < 0):
                slopes[own] += total / count - by_log_cost[own].sum(axis=0) / weights[own].sum()
        typical = float(weights[weights > 0].mean())
        if learns(svm):
            slopes += [self._by_learning(row, typical) for row in range(len(weights))]
        return self._checked(slopes.T, np.where(weights > 0, weights, typical))

    def _solve(self, sums: Matrix) -> None:
        qp, (free, weak) = self._qp, self._free_and_weak()
        random = np.random.default_rng(0)
        adjoint, nu = np.zeros((qp.size, 2)), np.zeros((len(sums), 2))
        adjoint[weak, 1] = random.uniform(1, 2, weak.sum())
        groups = np.eye(len(sums))[qp.group]
        is_empty = ~groups[free].any(axis=0) & qp.fixes_sums
        for group in np.flatnonzero(is_empty):
            # With an empty margin, b is midway between two rows, and only while Σβ stays as it is.
            ends, missing = self._ends(qp.group == group), sums[group] - groups[:, group] @ adjoint
            for tied in ends:
                shares = random.uniform(size=len(tied))
                adjoint[tied[0]] += missing / len(ends)
                adjoint[tied, 1] += shares - shares.mean()
            nu[group, 1] = (self._size + self._noise / AT_EVENT) / (np.abs(self._beta).max() or 1.0)

        q = groups @ nu - self._product(adjoint)
        q[:, 0] += self._targets()
        which, kept = np.flatnonzero(free), ~is_empty
        shift, inverse = self._inverse(which)
        own, ridge = groups[which][:, kept], qp.ridge[which, None]
        responses = inverse(own)
        # Later rounds refine the first, which on features recovers what forming ΦΦᵀ lost.
        for _ in range(1 if qp.gram.feature_tiles is None else 3):
            excess = (sums - groups.T @ adjoint)[kept]
            if not qp.fixes_sums:
                excess -= nu / (shift or 1.0)
            change = inverse(q[which] - ridge * adjoint[which] + shift * own @ excess)
            step: Any = shift * (excess - own.T @ change)
            if qp.fixes_sums:
                step = np.linalg.solve(own.T @ responses, excess - own.T @ change)
                change += responses @ step
            moved = np.zeros_like(adjoint)
            moved[which] = change
            adjoint += moved
            nu[kept] += step
            q += groups[:, kept] @ step - self._product(moved)
        q[which] = ridge * adjoint[which]
        self._adjoint, self._q = self._per_row(adjoint), q
        self._by_log_cost = self._per_row(q * self._beta[:, None])
        self._by_log_sums = -qp.sums @ nu

    def _free_and_weak(self) -> tuple[Mask, Mask]:
        """The variables inside their boxes at some optimum; and the others that have u = 0."""
        qp, beta = self._qp, self._beta
        near = AT_EVENT * np.minimum(qp.upper - qp.lower, np.abs(beta).max())
        self._can_rise, self._can_fall = qp.upper - beta > near, beta - qp.lower > near
        free, is_level = self._can_rise & self._can_fall, np.abs(self._gradient) <= self._zero
        weak = (self._can_rise ^ self._can_fall) & is_level
        if weak.any() and not qp.ridge.any():
            free[self._released(np.flatnonzero(free | weak), weak)] = True
        return free, weak & ~free

    @property
    def _gradient(self) -> Vector:
        return np.asarray(self._u - self._qp.ridge * self._beta)

    @property
    def _zero(self) -> float:
        return float(AT_EVENT * self._size + self._noise)

    def _released(self, which: Indices, weak: Mask) -> Indices:
        """Where α is not unique, the weak variables that another optimal α has off their bounds."""
        from scipy.optimize import linprog

        R, order = self._factor(which)[1:]
        if len(R) == len(which):
            return which[:0]
        which = which[order]
        is_weak, inward = weak[which], R * np.where(self._can_rise[which], 1.0, -1.0)
        # A move with no effect on w or Σβ, each weak variable's part of which counts up to 1.
        bounds = [(0 if each else None, None) for each in is_weak] + [(0, 1)] * is_weak.sum()
        costs = np.append(np.zeros(len(which)), -np.ones(is_weak.sum()))
        equalities = np.hstack([inward, inward[:, is_weak]]) / np.abs(R).max(axis=1)[:, None]
        found = linprog(costs, A_eq=equalities, b_eq=np.zeros(len(R)), bounds=bounds)
        released: Indices = (
            which[is_weak][found.x[len(which) :] > 0.5] if found.success else which[:0]
        )
        return released

    def _ends(self, members: Mask) -> list[Indices]:
        """The variables that tie for each end of an offset's interval."""
        ends = []
        for side, can_move in ((1.0, self._can_rise), (-1.0, self._can_fall)):
            if len(which := np.flatnonzero(members & can_move)):
                heights = side * self._gradient[which]
                ends.append(which[heights >= heights.max() - self._zero])
        return ends

    def _inverse(self, which: Indices) -> tuple[float, Callable[[Matrix], Matrix]]:
        """The shift within each group, and a solver for these variables' block of the Hessian."""
        qp, ridge = self._qp, self._qp.ridge[which, None]
        if (tiles := qp.gram.feature_tiles) and ridge.all() and tiles.width < len(which):
            # By Woodbury's identity.
            shift, features = self._shift(which), self._features(qp.rows[which])
            A = np.column_stack([dense(features), np.full(len(which), math.sqrt(shift))])
            inner = cho_factor(np.eye(A.shape[1]) + A.T @ (A / ridge))
            return shift, lambda x: (x - A @ cho_solve(inner, A.T @ (x / ridge))) / ridge
        shift, R, order = self._factor(which)
        basis, factor = order[: len(R)], (np.asfortranarray(R[:, : len(R)]), False)

        def inverse(x: Matrix) -> Matrix:
            solved = np.zeros_like(x)
            if len(basis):
                solved[basis] = cho_solve(factor, x[basis], check_finite=False)
            return solved

        return shift, inverse

    def _factor(self, which: Indices) -> tuple[float, Matrix, Indices]:
        """The shift; and R, with a row for each unit of rank, for the block in this order."""
        qp, shift = self._qp, self._shift(which)
        if len(which) > MOST_ROWS:
            raise TooLargeError(
                f"Gradients factor the rows on the margin, up to {MOST_ROWS:,}, and this solution "
                f"has {len(which):,}.",
                Phrase("Use {Landmarks}, or a sample of the rows."),
            )
        H = np.array(qp.gram.tiles.block(qp.rows[which], qp.rows[which]))
        H += shift * (qp.group[which, None] == qp.group[which] if len(qp.sums) > 1 else 1.0)
        H[np.diag_indices_from(H)] += qp.ridge[which]
        if not len(which):
            return shift, H, which
        scales = np.sqrt(np.where(H.diagonal() > 0, H.diagonal(), 1.0))
        H /= scales * scales[:, None]
        R, order, rank, _ = lapack.dpstrf(H.T, 16 * EPSILON * math.sqrt(len(H)), overwrite_a=1)
        return shift, np.triu(R[:rank]) * scales[order - 1], order - 1

    def _shift(self, which: Indices) -> float:
        qp = self._qp
        if not qp.fixes_sums:
            return qp.intercept_scaling**2
        return float(qp.gram.lengths[qp.rows[which]].max(initial=0.0) ** 2 or 1.0)

    def _features(self, rows: Indices) -> Points:
        gram = self._qp.gram
        return gram.kernel.features(take(gram.X, rows))

    def _points(self, svm: Any) -> Points:
        return svm.preparation.points(self._Z, svm.kernel)

    def _targets(self) -> Vector:
        gram, points = self._qp.gram, self._points(self.svm)
        if self._centre is not None:
            points = dense(self.svm.gram.kernel.features(points)) - self._centre
        return values_at_rows(gram, points, self._weights)[self._qp.rows]

    def _product(self, coefs: Matrix) -> Matrix:
        """K @ coefs, by variable."""
        qp, every = self._qp, np.arange(self._qp.gram.size)
        values = np.zeros((len(every), 2))
        for column, own in enumerate(self._per_row(coefs).T):
            if len(used := np.flatnonzero(own)):
                values[:, column] = qp.gram.tiles.product(every, used, own[used])
        return values[qp.rows]

    def _per_row(self, values: Matrix) -> Matrix:
        return np.column_stack([self._qp.per_row(column) for column in values.T])

    def _terms(self, kernel: Kernel, X: Points, points: Points) -> Vector:
        """For another kernel, or for rows that are prepared in another way."""
        coefs = self._qp.per_row(self._beta)
        at_points = expanded(kernel, points, X, coefs) @ self._weights
        return np.asarray(np.array([at_points, 0.0]) - bilinear(kernel, X, self._adjoint, coefs))

    def _by_learning(self, row: int, typical: float) -> Vector:
        """What a row's weight does through the preparation, or through a kernel that learns."""

        def terms(weight: float) -> Vector:
            weights = self.svm.sample_weight.copy()
            weights[row] = weight
            other = self.svm.replace(sample_weight=weights)
            return self._terms(other.gram.kernel, other.X, self._points(other))

        if not self._could_count[row]:
            return np.zeros(2)
        return np.asarray(slope(terms, self.svm.sample_weight[row], typical))

    @property
    def _could_count(self) -> Mask:
        """Which rows could have a weight. One of a third class could not."""
        svm = self.svm
        return np.ones(svm.n_samples, bool) if svm.classes is None else np.isin(svm.y, svm.classes)

    def _if_absent(self) -> Matrix:
        """A row with no weight has a derivative from above: q times the slope of its loss."""
        svm, weights = self.svm, self.svm.sample_weight
        slopes = np.where(self._could_count, 0.0, math.nan)[:, None] * np.ones(2)
        if (is_absent := (weights == 0) & self._could_count).any():
            tiny = EPSILON * weights.max()
            other = svm.replace(sample_weight=np.where(is_absent, tiny, weights))
            if other.qp is None:
                r = svm.signs * self._u
                beta = svm.signs * other.costs * svm.loss.derivatives(r)[0]
            else:
                beta = other.qp.best_response(np.where(np.abs(self._u) > self._zero, self._u, 0))
                # A loss that bends within b's interval would move b by a jump.
                ends = [other.qp.best_response(self._u + move) for move in self._b_moves]
                beta = np.where(ends[0] == ends[1], beta, math.nan)
            with np.errstate(over="ignore", invalid="ignore"):
                slopes[is_absent] = self._per_row(self._q * beta[:, None] / tiny)[is_absent]
            # A hard constraint that the model breaks would move it by a jump.
            if self._qp.is_hard:
                slopes[is_absent & (self._qp.per_row(beta) != 0)] = math.nan
        return slopes

    def _checked(self, both: Any, size: Any) -> Vector:
        """The first of a pair of derivatives, if the second shows no kink."""
        is_smooth = np.abs(both[1]) * size <= LEAST_KINK * self._size + 1e4 * self._noise
        return np.where(is_smooth, both[0] / self._unit + 0.0, math.nan)


def _quadratic_model(svm: SoftMargin, scores: Vector) -> DualQP:
    """A smooth loss has the derivatives of a quadratic one with its curvature at the optimum."""
    assert isinstance(svm.loss, SmoothLoss)
    curvatures = np.maximum(svm.loss.derivatives(1 - svm.signs * scores)[1], 1e-100)
    quadratic = Conjugate(-math.inf, math.inf, 1.0)
    qp = svm.signed_qp(lambda x: x, svm.costs * curvatures, quadratic)
    return replace(qp, intercept_scaling=svm.intercept_scale)

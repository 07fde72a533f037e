"""A derived problem's Lagrangian, as its optimum moves and as its data change.

Add εL to the objective, where L = Σ weightsⱼ f(zⱼ). The optimal value's derivative by ε is L, and
by a parameter it is the Lagrangian's (Danskin, 1966). So L's derivative by the parameter is the
Lagrangian's by both. The optimum's step in ε is found once, and a parameter then only changes the
Lagrangian's coefficients. At a kink there are several steps, and their slopes disagree.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Matrix, Vector
from svmqp.builders.coefficients import CompiledQP
from svmqp.builders.derivations import Derivation
from svmqp.builders.restating import Restated
from svmqp.derivation import Function, Point, Program
from svmqp.kernels.gram import Gram
from svmqp.results import Solution
from svmqp.study.slopes import AT_EVENT, bilinear, expanded, values_at_rows
from svmqp.study.tilting import Cone, Step, Tilt
from svmqp.svms import Noun, NuMargin

# Stating a problem again may change a coefficient by this share, through rounding alone.
ROUNDING = 1e-12


class Lagrangian:
    """It is leftᵀ A right, for the coefficients A. Every slope has an entry for each step."""

    def __init__(
        self, solution: Solution, derivation: Derivation, point: Point, Z: Any, weights: Any
    ) -> None:
        self._derivation, self._Z, self._weights = derivation, Z, weights
        svm, qp, unit = solution.svm, derivation.qp, solution.svm.unit(solution.level)
        #: L's weights on each output's values at Z.
        self._columns = weights.reshape(len(weights), -1).T * svm.norm_factor / unit
        resolution = (AT_EVENT * np.ptp(solution.scores) + solution.score_error) * unit
        cone = Cone(_with_levels(derivation), point, resolution)
        steps = cone.steps(self._tilt(solution))
        steps = steps or [Step(point.x, point.x + math.nan, point.multipliers + math.nan)]
        x, dx, rates = map(np.column_stack, zip(*steps, strict=True))
        x, dx, rates, ones = (
            x[: len(qp.q)],
            dx[: len(qp.q)],
            rates[: len(qp.h)],
            np.ones(len(steps)),
        )
        self._prices = derivation.prices(point.x, point.multipliers)
        self._d_prices = qp.M.T @ rates - qp.P @ dx
        for gram, values, w in derivation.functions:
            if gram.features is None:  # This entry is ‖w‖.
                slope_of_norm = derivation.program.squares[w[0]] * point.x[w[0]]
                dx[w[0]] = self._prices[values] @ dx[values] / (slope_of_norm or 1.0)
        self._left = np.vstack([x, np.outer(point.multipliers[: len(qp.h)], ones)] * 2)
        self._d_left = np.vstack([dx, rates] * 2)
        self._right, self._d_right = np.vstack([x, ones]), np.vstack([dx, 0 * ones])
        self.coefficients, self.n_steps = _coefficients(qp), len(steps)

    def change(self, other: Restated) -> Any:
        """In the coefficients; None if they are of another shape."""
        if other.qp is self._derivation.qp:
            return sparse.csr_array(self.coefficients.shape)
        new = _coefficients(other.qp)
        return new - self.coefficients if new.shape == self.coefficients.shape else None

    def slopes(self, other: Restated) -> Vector:
        """Of the change in the coefficients."""
        if (change := self.change(other)) is None:
            return np.full(self.n_steps, math.nan)
        terms = self._d_left * (change @ self._right) + self._left * (change @ self._d_right)
        return np.asarray(terms.sum(axis=0))

    def attributed(self, units: Any, change: Any, codes: Vector) -> Matrix | None:
        """For each of some distinct codes, the slopes of the `units` that changed by that multiple
        of themselves. None if any coefficient changed in another way."""
        if units is None or change is None:
            return None
        change, slopes = change.tocoo(), np.zeros((len(codes), self.n_steps))
        if not change.nnz:
            return slopes
        i, j, sizes = change.row, change.col, units[change.row, change.col]
        noise = ROUNDING * (np.abs(sizes) + np.abs(self.coefficients[i, j]))
        order = np.argsort(codes)
        between = (codes[order[1:]] + codes[order[:-1]]) / 2
        owners = order[np.searchsorted(between, change.data / np.where(sizes == 0, 1.0, sizes))]
        sizes = np.where(np.abs(change.data) > noise, sizes, 0.0)
        if (np.abs(change.data - codes[owners] * sizes) > noise).any():
            return None
        terms = self._d_left[i] * self._right[j] + self._left[i] * self._d_right[j]
        np.add.at(slopes, owners, sizes[:, None] * terms)
        return slopes

    def kernel_slopes(self, other: Restated) -> Vector:
        """Of the terms that tie the functions' values to their w, in other kernels or rows."""
        svm, functions = other.svm, self._derivation.functions
        points = svm.preparation.points(self._Z, svm.kernel)
        # Beside w and b, f may have a term of its own in the kernel, as a sphere's does.
        total = np.full(self.n_steps, np.sum(self._weights * svm.f_from(0 * self._weights, points)))
        for at, (function, gram) in enumerate(zip(functions, other.grams, strict=True)):
            weights = self._columns[at] if at < len(self._columns) else None
            total += self._tie(function, gram, svm, points, weights)
        return total

    def _tie(
        self, function: Function, gram: Gram, svm: Noun, points: Any, weights: Vector | None
    ) -> Any:
        """One function's share of `kernel_slopes`. A further function has no weights in L."""
        program, (_, values, w) = self._derivation.program, function
        prices, d_prices = self._prices[values], self._d_prices[values]
        features: Any = gram.features
        if features is None:
            coefs = prices / program.squares[w[0]]
            own = 0.0 if weights is None else weights @ expanded(gram.kernel, points, gram.X, coefs)
            return own - bilinear(gram.kernel, gram.X, d_prices, coefs)
        own = 0.0 if weights is None else _cost_on_w(svm, points, weights)
        combined, d_combined = prices @ features, d_prices.T @ features - own
        if program.M[:, w].nnz or program.costs[w].any():
            return -d_combined @ self._right[w, 0] - combined @ self._d_right[w]
        # With no term on w's entries, the features may turn as they change.
        return -d_combined @ combined / program.squares[w[0]]

    def _tilt(self, solution: Solution) -> Tilt:
        """L, as a cost."""
        derivation, program, svm = self._derivation, self._derivation.program, solution.svm
        costs, move = np.zeros((2, program.size))
        points = svm.preparation.points(self._Z, svm.kernel)
        for (gram, values, w), weights in zip(derivation.outputs, self._columns, strict=True):
            features: Any = gram.features
            if features is None:
                move[values] = values_at_rows(gram, points, weights / -program.squares[w[0]])
            elif program.is_functional[w[0]]:
                move[w] = _cost_on_w(svm, points, weights) / -program.squares[w]
                move[values] = features @ move[w]
            else:
                costs[w] = _cost_on_w(svm, points, weights)
        on_parts = {"b": -self._columns.sum(axis=1)}
        if isinstance(svm.base, NuMargin):  # Its f is divided by ρ.
            on_parts["rho"] = -self._columns @ solution.decision_function(self._Z)
        for name, cost in on_parts.items():
            for variable in derivation.primal.parts[name].variables():
                if variable.id in derivation.qp.columns:
                    costs[derivation.qp.columns[variable.id]] = cost
        return Tilt(costs, move)


def _cost_on_w(svm: Noun, points: Any, weights: Vector) -> Any:
    features: Any = svm.gram.kernel.features(points)
    return weights @ features


def _with_levels(derivation: Derivation) -> Program:
    """Unknowns that rows share, such as thresholds, count as intercepts: they too may be loose."""
    is_intercept, columns = derivation.program.is_intercept.copy(), derivation.qp.columns
    for variable in derivation.problem.variables():
        if variable.id in columns and variable.size < derivation.primal.svm.n_samples:
            is_intercept[columns[variable.id]] = True
    return replace(derivation.program, is_intercept=is_intercept)


def _coefficients(qp: CompiledQP) -> Any:
    """The A for which the Lagrangian is (x, λ, x, λ)ᵀ A (x, 1), but for a constant."""
    P, M, count = qp.P, qp.M, len(qp.q) + len(qp.h)
    entries = np.concatenate([P.data / 2, -M.data, qp.q, -qp.h])
    columns = np.concatenate([P.indices, M.indices, np.full(count, len(qp.q))])
    starts = np.concatenate([P.indptr[:-1], P.nnz + M.indptr, P.nnz + M.nnz + 1 + np.arange(count)])
    return sparse.csr_array((entries, columns, starts), (2 * count, len(qp.q) + 1))

"""The certificates of a stack of soft problems, each for the w that its β implies or is given.

It is `assess` in one compiled loop, from the same parts.
"""

import math

import numpy as np

from svmqp.arrays import EPSILON, Matrix, Vector
from svmqp.certificate.convexity import assumptions
from svmqp.certificate.dual import absorbers_of, corrected_square, dual_at, stationarity
from svmqp.certificate.duality import Assessment, bounds, violations
from svmqp.certificate.offsets import levelled_offsets
from svmqp.certificate.primal import offset_cost, soft_bound
from svmqp.certificate.record import Certificate, relative_gap
from svmqp.certificate.scores import Scores
from svmqp.certificate.shared_sums import shared_sums
from svmqp.kernels.source import (
    SUM_ROUNDINGS,
    Source,
    allowances,
    evaluate,
    nonzero_terms,
)
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import DOUBLED_ERROR, dot
from svmqp.numerics.linking import borrowed
from svmqp.numerics.products import precise_add_rows, precise_times
from svmqp.numerics.rows import Rows
from svmqp.qp import Candidate, Stack, Terms
from svmqp.qp.feasible import SUM_SLACK, group_excess
from svmqp.qp.problem import residual
from svmqp.qp.stack import Layout, part

#: The rows of the table of points.
EXPANSION, HIGH, LOW, ERROR, RESOLUTION = range(5)
#: Some columns of the figures. The first eight are a certificate's.
GAP, COMPLEMENTARITY, OBJECTIVE, DUAL_OBJECTIVE, SQUARED_NORM = 2, 6, 8, 9, 10


class Assessments:
    """`figures[m]` is about QP m, and `self[m]` is its whole `Assessment`.

    On a path, each QP has every point, in order.
    """

    def __init__(
        self,
        stack: Stack,
        source: Source,
        beta: Vector,
        w: Matrix,
        tol: float,
        is_path: bool = False,
    ) -> None:
        qp, features = stack.qp, stack.qp.gram.feature_tiles
        self.layout, self.beta, self.w = stack.layout, beta, w if features else None
        if features and w.shape[1] < features.width:  # The source has no empty columns.
            self.w = np.zeros((len(w), features.width))
            self.w[:, features.in_use[1]] = w
        self.table = np.zeros((5, len(stack.layout.points)))
        self.residuals, self.loss_errors = np.empty((2, qp.size))
        self.offsets, figures = np.empty((stack.size, len(qp.sums))), np.empty((stack.size, 11))
        kernel, rows = (None, source.rows) if features else (source, None)
        known, count = np.empty((2, 0)), len(source.lengths)
        if is_path and kernel and stack.size > 2 and not len(source.places):
            expansions = np.asarray(np.bincount(qp.rows, beta, stack.size * count), np.float64)
            known = shared_sums(source, np.arange(count), expansions.reshape(-1, count))
        _assess_each(
            source.lengths, kernel, rows, known, qp.terms, stack.layout, beta, w,
            self.table, self.residuals, self.loss_errors, self.offsets, figures, tol,
        )  # fmt: skip
        self.figures, self.tol, self.assumptions = figures, tol, assumptions(qp)

    def __getitem__(self, number: int) -> Assessment:
        own = slice(*self.layout.starts[number : number + 2])
        table = self.table[:, slice(*self.layout.point_starts[number : number + 2])]
        w, expansion = (None, table[EXPANSION]) if self.w is None else (self.w[number], None)
        return Assessment(
            Candidate(self.beta[own], self.offsets[number], w, expansion),
            Scores(w, expansion, *table[HIGH:]),
            self.residuals[own],
            self.loss_errors[own],
            float(self.figures[number, OBJECTIVE]),
            float(self.figures[number, DUAL_OBJECTIVE]),
            0.0,
            certificate_of(self.figures[number], self.tol, self.assumptions),
        )


def certificate_of(figures: Vector, tol: float, taken: tuple[str, ...]) -> Certificate:
    """Its gap is infinite unless β is feasible, so the gap alone tells whether it is optimal."""
    upper, lower, gap, box, missed, drift, slack, rounding = figures[:OBJECTIVE].tolist()
    return Certificate(
        upper, lower, gap, tol, box, missed, 0.0, drift, slack, rounding, assumptions=taken
    )


@compiled
def _assess_each(
    all_lengths: Vector,
    source: Source | None,
    features: Rows | None,
    known: Matrix,
    terms: Terms,
    layout: Layout,
    betas: Vector,
    weights: Matrix,
    tables: Matrix,
    all_residuals: Vector,
    loss_errors: Vector,
    all_offsets: Matrix,
    figures: Matrix,
    tol: float,
) -> None:
    """It has a source or features. Numba leaves out only the branch of the one that is None.

    `known` is empty, or else has `evaluate`'s sums for all the points already.
    """
    terms, layout = borrowed(terms), borrowed(layout)
    for number in range(len(figures)):
        qp, points = part(terms, layout, number)
        at, end = layout.starts[number], layout.starts[number + 1]
        beta, residuals, count = betas[at:end], all_residuals[at:end], len(points)
        table, lengths, wanted = np.zeros((5, count)), np.empty(count), np.empty(len(beta))
        for row in range(count):
            lengths[row] = all_lengths[points[row]]
        for v in range(len(beta)):
            wanted[v] = qp.ridge[v] * beta[v]
            table[EXPANSION, qp.rows[v]] += beta[v] if features is None else 0.0
        if source is not None:
            columns, coefs = nonzero_terms(points, table[EXPANSION])
            sums, first = known, layout.point_starts[number]
            if not known.shape[1]:
                sums, first = evaluate(borrowed(source), points, columns, coefs, 0), 0
            errors = allowances(source, points, columns, coefs, sums[1][first:])
            for row in range(count):
                table[HIGH, row], table[ERROR, row] = sums[0, first + row], errors[row]
                table[RESOLUTION, row] = errors[row] / (2 * SUM_ROUNDINGS)
            norm = dot(table[EXPANSION], table[HIGH])
        if features is not None:
            precise_times(features, points, weights[number], table[HIGH:RESOLUTION])
            for row in range(count):
                table[RESOLUTION, row] = EPSILON * table[ERROR, row]
                table[ERROR, row] *= DOUBLED_ERROR * features.width
            norm = dot(weights[number], weights[number])

        offsets = levelled_offsets(qp, beta, table[HIGH:RESOLUTION], wanted)
        for v, row in enumerate(qp.rows):
            offset, high, low = offsets[qp.group[v]], table[HIGH, row], table[LOW, row]
            residuals[v] = residual(qp.target[v], qp.target_low[v], offset, high, low)
        regulariser = norm / 2 + offset_cost(qp, offsets) + qp.constant
        primal = soft_bound(
            qp, table[EXPANSION], table[ERROR], offsets, regulariser, residuals, beta,
            loss_errors[at:end],
        )  # fmt: skip

        excess, fixes_sums = group_excess(qp, beta), qp.intercept_scaling == math.inf
        absorbers = absorbers_of(qp, lengths, beta, residuals, excess[: len(excess) * fixes_sums])
        distance = error = 0.0
        if source is not None:
            square, error = corrected_square(qp, lengths, beta, absorbers, excess, table)
        if features is not None:
            rows, coefs = np.empty(len(beta) + 2, np.intp), np.empty(len(beta) + 2)
            for v in range(len(beta)):
                rows[v], coefs[v] = points[qp.rows[v]], beta[v]
            for group, v in enumerate(absorbers):
                rows[len(beta) + group], coefs[len(beta) + group] = rows[v], -excess[group]
            implied = np.zeros((3, features.width))
            precise_add_rows(features, rows[: len(beta) + len(absorbers)], coefs, implied)
            for k in range(features.width):
                implied[0, k] += implied[1, k]
                distance += (weights[number, k] - implied[0, k]) ** 2
                lost = DOUBLED_ERROR * implied[2, k]
                error += lost * (2 * abs(implied[0, k]) + lost)
            square = dot(implied[0], implied[0])
        dual = dual_at(qp, beta, residuals, absorbers, excess, square, error)

        upper, lower = bounds(qp, offsets, primal, dual)
        outside, missed, complementarity = violations(qp, beta, beta, residuals, excess)
        # The lower bound holds only for a β that is feasible, and for a K that is PSD along it.
        if not (outside == 0 and missed <= min(SUM_SLACK, tol) and norm > 0):
            lower = -math.inf
        for column, figure in enumerate((
            upper, lower, relative_gap(upper, lower), outside, missed,
            stationarity(distance, norm, square), complementarity, primal[1] + dual[1],
            primal[0], dual[0], norm,
        )):  # fmt: skip
            figures[number, column] = figure
        for group in range(len(offsets)):
            all_offsets[number, group] = offsets[group]
        for kind in range(len(table)):
            for row in range(count):
                tables[kind, layout.point_starts[number] + row] = table[kind, row]

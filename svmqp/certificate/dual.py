"""The lower bound: the dual objective at a feasible β."""

import math

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.certificate.allowance import ASSEMBLY, Bound, independent_sum
from svmqp.certificate.scores import Scores, score_rows, with_precise_rows
from svmqp.numerics.compiling import inlined
from svmqp.numerics.doubled import DOUBLED_ERROR, add_product, dot
from svmqp.numerics.linking import linked
from svmqp.qp import DualQP, Terms

# A w that is no longer than this many roundings of β could make it is indistinguishable from 0.
ZERO_ROUNDINGS = 4


def dual_bound(
    qp: DualQP, scores: Scores, norm: float, beta: Vector, excess: Vector, residuals: Vector
) -> tuple[Bound, float, bool]:
    """The dual at β, plus the rounding-sized correction that makes its sums exact.

    With v = Σβφ, also ‖w − v‖, and whether w is zero and v is too as far as β can be written down.
    """
    terms, lengths = qp.terms, qp.gram.lengths
    has_groups = qp.fixes_sums and not qp.is_general
    absorbers = absorbers_of(terms, lengths, beta, residuals, excess[: len(excess) * has_groups])
    if (features := qp.gram.feature_tiles) is not None:
        assert scores.w is not None
        rows = np.concatenate([qp.rows, qp.rows[absorbers]])
        v, rounding = features.precise_combine(rows, np.append(beta, -excess[: len(absorbers)]))
        square, distance = dot(v, v), float(np.square(scores.w - v).sum())
        lost = rounding * (DOUBLED_ERROR / EPSILON)
        moved = _rounding_of_boxes(qp, beta)
        error = float(lost @ (2 * np.abs(v) + lost)) + moved * (2 * math.sqrt(distance) + moved)
        vanishes = norm == 0 and bool((np.abs(v) <= ZERO_ROUNDINGS * rounding).all())
    else:
        assert scores.expansion is not None
        own, expansion, is_blank = scores, qp.per_row(beta), not scores.expansion.any()
        if not np.array_equal(expansion, scores.expansion):
            own = score_rows(qp.gram, None, expansion)
            if is_blank or scores.is_precise.any():
                own = with_precise_rows(qp.gram, own, np.flatnonzero(expansion))
        table = np.array([expansion, own.high, own.low, own.error])
        square, error = corrected_square(terms, lengths, beta, absorbers, excess, table)
        shared = float(expansion @ scores.high)
        distance = 0.0 if own is scores else max(norm + square - 2 * shared, 0.0)
        vanishes = (
            is_blank
            and square <= float(ZERO_ROUNDINGS * EPSILON * np.abs(beta) @ lengths[qp.rows]) ** 2
        )
    error += vanishes * abs(square)
    bound = Bound(*dual_at(terms, beta, residuals, absorbers, excess, square, error))
    return bound, 0.0 if vanishes else stationarity(distance, norm, square), vanishes


def _rounding_of_boxes(qp: DualQP, beta: Vector) -> float:
    """How far v moves if β is put within the unrounded boxes and sums, as a checker would do.

    Where every end in use is the widest, that is C itself, which was not rounded.
    """
    used = np.flatnonzero(beta)
    if qp.is_general or not len(used):
        return 0.0
    lengths, ends = qp.gram.lengths[qp.rows[used]], np.maximum(qp.upper, -qp.lower)[used]
    sizes = np.abs(beta[used]) * ~qp.free(beta)[used]
    moves = np.linalg.norm(sizes * lengths) * ((sizes != 0) & (sizes != ends.max())).any()
    return EPSILON * float(moves + np.abs(qp.sums).sum() * lengths.max())


@inlined
def stationarity(distance: float, norm: float, square: float) -> float:
    """From ‖w − v‖², ‖w‖² and ‖v‖²."""
    return math.sqrt(distance / (max(norm, square, 0.0) or 1.0))


@linked
def corrected_square(
    qp: Terms, lengths: Vector, beta: Vector, absorbers: Indices, excess: Vector, table: Matrix
) -> tuple[float, float]:
    """‖v + e‖² = 2 (v + e)·v − ‖v‖² + ‖e‖², and its error. e is the correction and v's rounding.

    The table's rows are v's expansion, its scores' high and low parts, and their errors.
    """
    expansion, high, low, errors = table[0], table[1], table[2], np.empty(table.shape[1])
    square, length = (0.0, 0.0), 0.0
    for row in range(len(errors)):
        square = add_product(square, -expansion[row], high[row])
        square = square[0], square[1] - expansion[row] * low[row]
        errors[row] = expansion[row] * table[3, row]
    cancelled = np.zeros(len(errors))
    for at in range(len(beta) + len(absorbers)):
        is_own = at < len(beta)
        row = qp.rows[at if is_own else absorbers[at - len(beta)]]
        term = beta[at] if is_own else -excess[at - len(beta)]
        square = add_product(square, 2 * term, high[row])
        square = square[0], square[1] + 2 * term * low[row]
        cancelled[row] += abs(term) * is_own
        length += 0.0 if is_own else abs(term) * lengths[row]
    for row in range(len(errors)):
        length += EPSILON * (cancelled[row] - abs(expansion[row])) * lengths[row]
    return square[0] + square[1], independent_sum(errors) + length**2


@linked
def dual_at(
    qp: Terms,
    beta: Vector,
    residuals: Vector,
    absorbers: Indices,
    excess: Vector,
    square: float,
    error: float,
) -> tuple[float, float]:
    """The dual and its allowance, given ‖v‖² and how far that may be off."""
    linear, ridged, prices = (0.0, 0.0), (0.0, 0.0), 0.0
    for v in range(len(beta)):
        linear = add_product(linear, beta[v], qp.target[v])
        linear = linear[0], linear[1] + beta[v] * qp.target_low[v]
        ridged = add_product(ridged, qp.ridge[v] * beta[v], beta[v])
        # Rounding in Cᵢ moves a bound on β, at the price of that row's residual.
        prices += abs(beta[v]) * (abs(residuals[v]) + EPSILON * len(beta) * abs(qp.target[v]))
    for group, v in enumerate(absorbers):
        linear = add_product(linear, -excess[group], qp.target[v])
        ridged = add_product(ridged, 2 * qp.ridge[v] * beta[v], -excess[group])
    gain, curved = linear[0] + linear[1], ridged[0] + ridged[1]
    if qp.intercept_scaling < math.inf:
        curved += (qp.intercept_scaling * excess[0]) ** 2
    size = abs(gain) + abs(qp.constant) + abs(square) + curved + prices
    return qp.constant + gain - (square + curved) / 2, error / 2 + ASSEMBLY * size


def excess_price(
    qp: DualQP, scores: Scores, beta: Vector, offsets: Vector, excess: Vector
) -> float:
    """What the dual could owe to β's missing general equalities; infinite past their rounding.

    That is the optimal μ times the excess. The candidate's μ may be poor, so it is doubled, and
    the μ that would cancel the largest term of any u is added. But a slack's multiplier, which
    has no features and is in no other equality, can take the excess up at a known cost.
    """
    if not qp.meets_equalities(beta):
        return math.inf
    terms = np.abs(qp.target) + np.abs(scores.high[qp.rows]) + np.abs(qp.ridge * beta)
    largest = terms.max(where=beta != 0, initial=0.0)
    prices = np.abs(excess) * (2 * np.abs(offsets) + largest / qp.equality_scales)

    B, lengths = qp.equalities, qp.gram.lengths[qp.rows]
    lone = np.flatnonzero((np.diff(B.indptr) == 1) & (lengths == 0) & (qp.ridge == 0))
    equality, coefs = B.indices[B.indptr[lone]], B.data[B.indptr[lone]]
    moves = np.abs(excess[equality] / coefs)
    fits = moves <= np.minimum(beta - qp.lower, qp.upper - beta)[lone]
    np.minimum.at(prices, equality[fits], (moves * terms[lone])[fits])
    return float(prices.sum())


@linked
def absorbers_of(
    qp: Terms, lengths: Vector, beta: Vector, residuals: Vector, excess: Vector
) -> Indices:
    """For each group, the variable with room that can give up the excess most cheaply."""
    absorbers = np.empty(len(excess), np.intp)
    for group, amount in enumerate(excess):
        cheapest, least, largest, most = 0, math.inf, 0, -1.0
        for v in range(len(beta)):
            if qp.group[v] == group:
                room = beta[v] - qp.lower[v] if amount > 0 else qp.upper[v] - beta[v]
                price = abs(amount) * lengths[qp.rows[v]] ** 2
                price += abs(residuals[v] - qp.ridge[v] * beta[v])
                if room >= abs(amount) and price < least:
                    cheapest, least = v, price
                if abs(beta[v]) > most:
                    largest, most = v, abs(beta[v])
        # Where none has room, the box itself is short by a rounding, and the largest takes it.
        absorbers[group] = cheapest if least < math.inf else largest
    return absorbers

"""Conjugate gradients on the dual's free variables, once sweeps have found which those are.

A few columns, such as common words, give XXᵀ its large eigenvalues. With X = (H, T) for those
and the rest, the Hessian is P + O: P = HHᵀ + a diagonal, and O is TTᵀ off its diagonal. P is the
preconditioner, by Woodbury's identity, with the groups' sums held (Gould, Hribar and Nocedal,
2001). Its product with a direction follows from the residuals, so an iteration reads only T.
"""

import numpy as np

from svmqp.arrays import TINY, Indices, Matrix, Vector
from svmqp.engine.newton.diagonal import cutoff
from svmqp.numerics.cholesky import add_row_products, cholesky, solve_factored
from svmqp.numerics.compiling import inlined
from svmqp.numerics.linking import internal, linked, linked_reordered
from svmqp.numerics.products import add_row, row_dot
from svmqp.numerics.rows import Rows, read_only
from svmqp.numerics.vectors import inner
from svmqp.qp import Terms

MOST_ITERATIONS = 150
# They stop once clipping to the box would leave violations this many times those that are left.
OVERSHOOT = 3.0
# H has up to this many columns for each value in a row. Each weighs at least this share of a row.
HEAVY_SHARE, MOST_HEAVY, LEAST_WEIGHT = 0.6, 64, 0.5
# P's diagonal is raised by this share of the Hessian's, as a row may lie wholly in H.
LIFT = 1e-3


@inlined
def moved(value: float, step: float, lower: float, upper: float) -> tuple[float, float]:
    """Where a step ends in the box, and how far it went.

    That is not rounded as β is, or a large β would keep w from its last digits.
    """
    new = min(max(value + step, lower), upper)
    return new, step if lower < new < upper else new - value


@linked_reordered
def descend_face(
    X: Rows,
    rows: Indices,
    qp: Terms,
    lengths: Vector,
    penalty: float,
    beta: Vector,
    w: Vector,
    excess: Vector,
    free: Indices,
    goal: float,
) -> int:
    """Improve β, (w, μ) and the sums' excess, down to violations of `goal`. Returns its passes.

    Each variable is scaled to make P's diagonal 1. `border` is Hᵀ over the groups' indicators.
    """
    count, offsets, table = len(free), w[X.width :], np.zeros((10, len(free)))
    scales, own, start, step, direction = table[0], table[1], table[2], table[3], table[4]
    residual, solved, by_p, curved, squares = table[5], table[6], table[7], table[8], table[9]
    which = np.empty(count, np.intp)
    for i, v in enumerate(free):
        which[i], squares[i] = rows[v], lengths[v] * lengths[v]
    T, border = _split(X, which, squares, len(excess), own, scales)
    heavy = len(border) - len(excess)
    for i, v in enumerate(free):
        lift = LIFT * (squares[i] + penalty)
        scales[i] = 1 / np.sqrt(scales[i] + own[i] + qp.ridge[v] + lift)
        own[i], border[heavy + qp.group[v], i] = (own[i] + lift) * scales[i] ** 2, 1.0
        gradient = qp.target[v] + offsets[qp.group[v]] - qp.ridge[v] * beta[v]
        start[i] = scales[i] * (gradient - (row_dot(X, rows[v], w) if rows[v] >= 0 else 0.0))
    factor, sums = _factored(border, scales, heavy), np.zeros(len(border))
    for group in range(len(excess)):  # The first step only clears the excess.
        sums[heavy + group] = excess[group] * (inner(border[heavy + group], scales) > 0)

    image, size = np.empty(T.width), np.inf
    for turn in range(MOST_ITERATIONS):
        coefs = solve_factored(factor, sums)
        for group in range(len(excess)):
            offsets[group] -= coefs[heavy + group]
        _subtract(border[heavy:], coefs[heavy:], residual, residual)
        _subtract(border[:heavy], coefs, residual, solved)
        worst = overshoot = 0.0
        for i, v in enumerate(free):
            new, inverse = beta[v] + scales[i] * step[i], 1 / scales[i]
            overshoot = max(overshoot, max(new - qp.upper[v], qp.lower[v] - new) * inverse**2)
            worst = max(worst, abs(residual[i]) * inverse)
        if turn and not worst > max(goal, overshoot / OVERSHOOT):
            break
        before, size = size, inner(residual, solved)
        kept = size / before if turn > 1 else 0.0
        for i in range(count):
            direction[i], by_p[i] = solved[i] + kept * direction[i], residual[i] + kept * by_p[i]
        _gram_product(T, which, scales, direction, image, curved)
        for i in range(count):
            curved[i] += by_p[i] - own[i] * direction[i]
        curvature = inner(direction, curved)
        if turn and not curvature > 1e-8 * size > 0:
            break  # The face is flat.
        length, first = (size / curvature, 0.0) if turn else (1.0, 1.0)
        for i in range(count):
            step[i] += length * direction[i]
            residual[i] += first * start[i] - length * curved[i]
        for k in range(len(border)):
            sums[k] = inner(border[k], residual)

    for i, v in enumerate(free):
        beta[v], change = moved(beta[v], scales[i] * step[i], qp.lower[v], qp.upper[v])
        excess[qp.group[v]] += change
        if rows[v] >= 0:
            add_row(X, rows[v], change, w)
    return turn + 3


@internal
def _split(
    X: Rows, which: Indices, squares: Vector, spare: int, in_t: Vector, alone: Vector
) -> tuple[Rows, Matrix]:
    """T, in which `which` becomes the rows' places; and Hᵀ, over `spare` rows of zeros.

    A column that only one row uses is in neither. Each row's squares in T, and in those columns,
    are added to `in_t` and `alone`. Dense rows are all T.
    """
    count, total = len(which), 0
    if X.full:
        for i in range(count):
            in_t[i] = squares[i]
        return X, np.zeros((spare, count))
    weights, places = np.zeros(X.width), np.zeros(X.width, np.uint32)
    for i, row in enumerate(which):
        first, last = np.uint64(X.starts[row]), np.uint64(X.starts[row + 1] * (row >= 0))
        gain, total = 1 / (squares[i] + TINY), total + (row >= 0) * int(np.int64(last - first))
        for k in range(first, last):
            weights[X.columns[k]] += gain * X.values[k] * X.values[k]
            places[X.columns[k]] += 1
    for column in range(X.width):
        weights[column] *= places[column] > 1
    least = cutoff(weights, LEAST_WEIGHT, min(HEAVY_SHARE * total / count, MOST_HEAVY))
    # H's columns are placed first, then one place for the lone columns, and T's after that.
    heavy = 0
    for column in range(X.width):
        heavy += weights[column] > least
    next_heavy, width = 0, 0
    for column in range(X.width):
        is_heavy, is_shared = weights[column] > least, places[column] > 1
        places[column] = next_heavy if is_heavy else heavy + is_shared * (1 + width)
        next_heavy, width = next_heavy + is_heavy, width + (is_shared & (not is_heavy))

    border, starts = np.zeros((heavy + spare + 1, count)), np.zeros(count + 1, np.uint32)
    columns, values, kept = np.empty(total + 1, np.uint32), np.empty(total + 1), np.uint64(0)
    for i in range(count):
        row, which[i], shared, single = which[i], i, 0.0, 0.0
        for k in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1] * (row >= 0))):
            place, value = np.int64(places[X.columns[k]]), X.values[k]
            border[np.uint64(place if place < heavy else heavy + spare), i] = value
            columns[kept], values[kept] = place - heavy - 1, value
            kept += np.uint64(place > heavy)
            shared += value * value * (place > heavy)
            single += value * value * (place == heavy)
        starts[i + 1], in_t[i], alone[i] = kept, shared, single
    return Rows(read_only(starts), read_only(columns), read_only(values), width, False), border[:-1]


@linked
def _factored(border: Matrix, scales: Vector, heavy: int) -> Matrix:
    """Scale the border B. Returns the factor of BBᵀ, with 1 added for each of H's columns."""
    products, diagonal = np.zeros((len(border), len(border))), np.zeros(len(border))
    for k in range(len(border)):
        diagonal[k] = k < heavy
        for i in range(len(scales)):
            border[k, i] *= scales[i]
    add_row_products(border, len(border), products)
    return cholesky(products, diagonal)


@linked_reordered
def _subtract(lines: Matrix, coefs: Vector, vector: Vector, out: Vector) -> None:
    """out = vector − coefs @ lines"""
    for i in range(len(out)):
        out[i] = vector[i]
    for k in range(len(lines)):
        coef = coefs[k]
        for i in range(len(out)):
            out[i] -= coef * lines[k, i]


@linked_reordered
def _gram_product(
    T: Rows, which: Indices, scales: Vector, vector: Vector, image: Vector, out: Vector
) -> None:
    """out = AAᵀ vector, for A = diag(scales) T[which]. `image` is scratch."""
    for k in range(len(image)):
        image[k] = 0.0
    for i, row in enumerate(which):
        if row >= 0:
            add_row(T, row, scales[i] * vector[i], image)
    for i, row in enumerate(which):
        out[i] = scales[i] * row_dot(T, row, image) if row >= 0 else 0.0

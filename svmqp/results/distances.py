"""How far apart two solutions are."""

import math

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import stacked
from svmqp.results.solution import Solution

# A squared distance is worked out again in double-double if its rounding may pass this share of it,
# and the two expansions differ on no more than this many rows.
DISTANCE_ACCURACY, MOST_PRECISE_ROWS = EPSILON**0.25, 2000


def weight_distance(first: Solution, second: Solution) -> float:
    """‖w₁ − w₂‖ in feature space, for two solutions on the same rows and kernel."""
    if first.answer.w is not None:
        return float(np.linalg.norm(first.w - second.w))
    difference, gram = first.answer.expansion - second.answer.expansion, first.svm.gram  # type: ignore[operator]
    ends = ((1, first.answer.further), (-1, second.answer.further))
    if further := [(own[0], sign * own[1]) for sign, own in ends if own]:
        points, coefs = zip((gram.X, difference), *further, strict=True)
        difference, gram = np.concatenate(coefs), Gram(gram.kernel, stacked(list(points)))
    columns = difference.reshape(gram.size, -1).T
    return math.sqrt(sum(_squared_norm(gram, column) for column in columns))


def _squared_norm(gram: Gram, difference: Vector) -> float:
    rows = np.flatnonzero(difference)
    values, _, errors = gram.scores(rows, rows, difference[rows])
    square = float(difference[rows] @ values)
    is_inaccurate = np.abs(difference[rows]) @ errors > DISTANCE_ACCURACY * square
    if is_inaccurate and len(rows) <= MOST_PRECISE_ROWS:
        # Different α can give the same w, and then float64 sees only its own rounding.
        square = float(difference[rows] @ gram.precise_scores(rows, rows, difference[rows])[0])
    return max(square, 0.0)


def offset_distance(b: float, reference: Solution) -> float:
    """How far b is from the reference's interval of optimal values."""
    low, high = reference.b_interval
    return float(np.max([low - b, b - high], initial=0.0))

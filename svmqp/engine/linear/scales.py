"""What the linear methods read from a problem before they start."""

import math

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.engine.newton.design import factor_cost
from svmqp.engine.optimality import largest_ordinary
from svmqp.kernels.factored_features import FactoredFeatures
from svmqp.kernels.features import FeatureTiles
from svmqp.numerics.rows import spread_sample
from svmqp.qp import DualQP

# The first σ makes a row about this much stiffer than the regulariser, unless the box is smaller.
FIRST_STIFFNESS = 600.0
# A few unscaled columns do not make the steps harder, so rows count as no longer than this, in
# square, beside what their usual values would make them.
LONGEST_ROWS = 10.0


def target_unit(qp: DualQP) -> float:
    return min(float(np.ptp(qp.target)) / 2, largest_ordinary(np.abs(qp.target)))


def first_sigma(features: FeatureTiles, lengths: Vector, box: float, is_general: bool) -> float:
    """For rows of these lengths, whose usual box is so many of the targets' units wide."""
    square = float(lengths @ lengths) / len(lengths)
    if not (is_general or isinstance(features, FactoredFeatures)):
        square = min(square, LONGEST_ROWS * features.usual_square or square)
    return min(FIRST_STIFFNESS / (square or 1.0), box or math.inf)


def usual_width(qp: DualQP) -> float:
    return _middle(spread_sample(qp.upper) - spread_sample(qp.lower))


def usual_curvature(qp: DualQP, lengths: Vector) -> float:
    """Of the dual along one variable, for the penalty on Σβ. With no intercept, all but 0."""
    if not qp.intercept_scaling:
        return EPSILON**2 * (float(lengths.max()) ** 2 or 1.0)
    square = _middle(spread_sample(lengths)) ** 2 + _middle(spread_sample(qp.ridge))
    return square or float(lengths.max()) ** 2 or 1.0


def suits_coordinates(features: FeatureTiles, size: int, has_ridge: bool, call_cost: float) -> bool:
    """Whether a sweep is cheap beside a Newton step. A loss with a ridge needs few of those."""
    sweep = size * features.row_cost + 10 * call_cost
    is_cheap = 2 * sweep < factor_cost(features.width) and not has_ridge
    return (is_cheap or features.width > size) and features.is_scaled


def _middle(values: Vector) -> float:
    return float(np.sort(values)[len(values) // 2])

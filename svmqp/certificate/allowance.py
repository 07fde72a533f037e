"""A computed value, and the allowance for its rounding."""

import math
from typing import NamedTuple

from svmqp.arrays import EPSILON, Vector
from svmqp.numerics.compiling import compiled

# A sum of independent errors stays within this many times their root sum of squares.
DEVIATIONS = 3
# Covers the few roundings that put the compensated sums together, and those in Cᵢ.
ASSEMBLY = 4 * EPSILON


class Bound(NamedTuple):
    value: float
    allowance: float


@compiled
def independent_sum(errors: Vector) -> float:
    total = squares = 0.0
    for i in range(len(errors)):
        total, squares = total + abs(errors[i]), squares + errors[i] * errors[i]
    return min(total, DEVIATIONS * math.sqrt(squares))

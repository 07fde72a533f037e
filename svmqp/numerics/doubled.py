"""Double-double arithmetic: a number is an unevaluated sum (high, low), good to about 31 digits.

The exact sum and product are Knuth's (1969) and Dekker's (1971), and the dot product is Ogita, Rump
and Oishi's (2005). The building blocks work on scalars and on lanes.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.lanes import (
    EXP_UNDERFLOW,
    LN2,
    fused_multiply_add,
    splat,
    times_power_of_two,
    where_greater,
)

Doubled = tuple[Any, Any]

# The error of a double-double sum or kernel value, relative to its terms' size, with room to spare.
DOUBLED_ERROR = 256 * EPSILON**2

_SQUARINGS = 4
# The series' highest powers are below 2e-18, so float64 has digits enough for them.
_TINY_TERMS = 7
_INVERSE_FACTORIALS = np.array([
    (float(term), float(term - Fraction(float(term))))
    for term in (Fraction(1, math.factorial(power)) for power in range(14, 0, -1))
])  # fmt: skip


@inlined
def two_sum(a: Any, b: Any) -> Doubled:
    """a + b, exactly."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inlined
def two_product(a: Any, b: Any) -> Doubled:
    """a × b, exactly."""
    product = a * b
    return product, fused_multiply_add(a, b, 0.0 - product)


@inlined
def gather(total: Doubled, term: Doubled) -> Doubled:
    """total + term. The low part collects the errors; `two_sum` the pair when the sum is done."""
    high, error = two_sum(total[0], term[0])
    return high, total[1] + (term[1] + error)


@inlined
def add(a: Doubled, b: Doubled) -> Doubled:
    high, low = gather(a, b)
    return two_sum(high, low)


@inlined
def multiply(a: Doubled, b: Doubled) -> Doubled:
    high, low = two_product(a[0], b[0])
    return two_sum(high, low + (a[0] * b[1] + a[1] * b[0]))


@inlined
def add_product(total: Doubled, a: Any, b: Any) -> Doubled:
    return gather(total, two_product(a, b))


@inlined
def exponential(x: Doubled) -> Doubled:
    """e^x for lanes x ≤ 0: Taylor's series for e^r − 1 at a small r, then squared back up."""
    zero = splat(0.0, x[0])
    k = (x[0] / LN2[0] + 1.5 * 2.0**52) - 1.5 * 2.0**52
    r = add(add(x, two_product(k, zero - LN2[0])), two_product(k, zero - LN2[1]))
    r = (r[0] * 0.5**_SQUARINGS, r[1] * 0.5**_SQUARINGS)
    tail = zero
    for term in range(_TINY_TERMS):
        tail = (tail + _INVERSE_FACTORIALS[term, 0]) * r[0]
    series = (tail, zero)
    for term in range(_TINY_TERMS, len(_INVERSE_FACTORIALS)):
        high, low = _INVERSE_FACTORIALS[term, 0], _INVERSE_FACTORIALS[term, 1]
        series = multiply(add(series, (zero + high, zero + low)), r)
    for _ in range(_SQUARINGS):
        series = multiply(series, add(series, (zero + 2.0, zero)))
    high, low = add(series, (zero + 1.0, zero))
    scale = times_power_of_two(zero + 1.0, k)
    return (
        where_greater(x[0], EXP_UNDERFLOW, high * scale, 0.0),
        where_greater(x[0], EXP_UNDERFLOW, low * scale, 0.0),
    )


@compiled
def dot(a: Vector, b: Vector) -> float:
    """a·b, rounded once."""
    total = (0.0, 0.0)
    for i in range(len(a)):
        total = add_product(total, a[i], b[i])
    return total[0] + total[1]


def grouped_sums(groups: Indices, values: Vector, starts: Vector) -> Vector:
    """starts + `np.bincount`, each rounded once. Thousands of equal terms would drift otherwise."""
    totals = starts.copy()
    add_to_groups(groups, values.copy(), totals, np.zeros(len(totals)))
    return totals


@compiled
def add_to_groups(groups: Indices, values: Vector, totals: Vector, lost: Vector) -> None:
    for i in range(len(groups)):
        if values[i] != 0:
            totals[groups[i]], error = two_sum(totals[groups[i]], values[i])
            lost[groups[i]] += error
    for group in range(len(totals)):
        # An infinite sum has a NaN for its error.
        totals[group] += lost[group] if lost[group] == lost[group] else 0.0


@compiled
def accumulate_block(high: Matrix, low: Matrix, coefs: Vector, total: Matrix) -> None:
    """Add (high + low) @ coefs to the double-doubles (total[0], total[1])."""
    for i in range(high.shape[0]):
        row = (total[0, i], total[1, i])
        for j in range(len(coefs)):
            row = add_product((row[0], row[1] + low[i, j] * coefs[j]), high[i, j], coefs[j])
        total[0, i], total[1, i] = two_sum(row[0], row[1])


@compiled
def multiply_blocks(a: tuple[Matrix, Matrix], b: tuple[Matrix, Matrix]) -> None:
    """a ×= b, entry by entry."""
    for i in range(a[0].shape[0]):
        for j in range(a[0].shape[1]):
            a[0][i, j], a[1][i, j] = multiply((a[0][i, j], a[1][i, j]), (b[0][i, j], b[1][i, j]))

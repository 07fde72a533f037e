"""A derived dual's certificate, which does not trust the derivation.

The upper bound is the user's own objective, at a point that meets the user's own constraints. The
lower bound is the engine's, and no higher than the Lagrangian of the program as it was before
presolve. So a slip in between shows as a gap or a violation, and never as "optimal".
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Mask, Vector
from svmqp.certificate import DEFAULT_TOL, Certificate, Scores, relative_gap
from svmqp.certificate.allowance import independent_sum
from svmqp.certificate.convexity import taken_as_given
from svmqp.certificate.scores import score_rows
from svmqp.derivation.dual import Point
from svmqp.derivation.program import Function, Program
from svmqp.derivation.slacks import cost_of_mending
from svmqp.numerics.compiling import compiled
from svmqp.numerics.rows import Rows, as_rows

# A user's expression is summed pairwise, and errs by fewer roundings of its terms than this.
EVALUATION = 32 * EPSILON
# A violation costs its multiplier at the optimum, taken to be within this factor of the one found.
PRICE_MARGIN = 2.0
# Bounds under this share of ‖w‖² are all that rounding leaves of terms that cancel.
CANCELLATION = 1e-13
# A witness's terms must cancel to within this share of their size. A norm has half the digits.
WITNESS_ACCURACY = 1e-7


class Evaluation(NamedTuple):
    """The user's own expressions at a point."""

    objective: float
    #: Each constraint's worst violation, relative to its two sides or to 1, the unit of f.
    violations: dict[str, float]
    #: What the violations could be worth, at any multipliers of the same size.
    violations_cost: float

    @property
    def violation(self) -> float:
        # NaN must not pass for no violation, as it can with the built-in max.
        return float(np.max([0.0, *self.violations.values()]))


def certificate_of(
    program: Program, point: Point, stated: Evaluation, engine: Certificate
) -> Certificate:
    """`engine` is the derived QP's certificate."""
    x, multipliers = point.x, point.multipliers
    sums, sizes, lengths = _column_sums(as_rows(program.M), multipliers)
    terms = float((program.squares * np.abs(x) + np.abs(program.costs)) @ np.abs(x))
    # Rounding the scores into x explains some of what the user's violations cost.
    unexplained = stated.violations_cost - EPSILON * float(
        sizes @ np.abs(x * program.is_functional)
    )
    allowance = max(engine.rounding, _cost_of_rounding(program, point, sums))
    allowance += PRICE_MARGIN * max(unexplained, 0.0) + EVALUATION * (terms + abs(program.constant))
    upper = stated.objective + allowance if stated.violation <= engine.tol else math.inf

    slopes, largest = sums - program.costs, np.abs(multipliers).max(initial=0.0)
    is_level = (program.squares == 0) & ~program.is_functional & (slopes != 0)
    sizes = sizes[is_level] + largest / max(len(multipliers), 1) * lengths[is_level]
    shares = np.abs(slopes[is_level]) / (sizes + np.abs(program.costs[is_level]))
    lower = min(engine.dual, _lagrangian_bound(program, point, slopes, is_level))
    lower -= float(program.lift @ x**2)
    bound = max(abs(upper), abs(lower))
    # An optimum of 0 has no relative gap. Either its terms cancel, or they all vanish.
    is_cancelled = bound <= CANCELLATION * (program.squares @ x**2)
    slope = float(np.abs(slopes[is_level]).max(initial=0.0))
    is_blank = _is_blank(program, x, bound, allowance, slope)
    missed = max(engine.equality_violation, float(shares.max(initial=0.0)))
    negative = -multipliers.min(where=~program.is_equality, initial=0.0) / (largest or 1.0)
    given = [line for function in program.functions for line in taken_as_given(function.gram)]
    return replace(
        engine,
        primal=math.inf if math.isnan(upper) else upper,
        dual=-math.inf if math.isnan(lower) else lower,
        gap=0.0 if is_cancelled or is_blank else relative_gap(upper, lower),
        box_violation=max(engine.box_violation, float(negative)),
        equality_violation=0.0 if is_blank else missed,
        primal_violation=stated.violation,
        rounding=allowance,
        assumptions=tuple(dict.fromkeys([*engine.assumptions, *given])),
    )


def is_contradiction(program: Program, weights: Vector) -> bool:
    """Farkas's lemma: whether these multiples of the rows add up to 0 ≥ something positive."""
    slopes, sizes = weights @ program.M, np.abs(weights) @ abs(program.M)
    sizes = np.maximum(sizes, EPSILON**0.5 * sizes.max(initial=0.0))
    if (weights[~program.is_equality] < 0).any() or not weights @ program.h < 0:
        return False
    for function in program.functions:
        size = sizes[function.values] @ function.gram.lengths + sizes[function.weights].sum()
        if function.gram.feature_tiles is not None:
            square = float(np.square(_combined(function, slopes)).sum())
        else:
            square = score_rows(function.gram, None, slopes[function.values]).squared_norm
        if square > (WITNESS_ACCURACY * size) ** 2:
            return False
    return bool((np.abs(slopes) <= WITNESS_ACCURACY * sizes)[~program.is_functional].all())


def is_descent(program: Program, direction: Vector) -> bool:
    """Whether the objective falls for ever along it, with no constraint in the way."""
    change, allowed = program.M @ direction, abs(program.M) @ np.abs(direction)
    allowed = WITNESS_ACCURACY * np.maximum(allowed, EPSILON**0.5 * np.abs(direction).max())
    is_blocked = (np.where(program.is_equality, np.abs(change), -change) > allowed).any()
    is_curved = direction[(program.squares > 0) | program.is_functional].any()
    return bool(program.costs @ direction < 0 and not is_blocked and not is_curved)


@compiled
def _column_sums(M: Rows, weights: Vector) -> tuple[Vector, Vector, Vector]:
    """weights @ M, the size of its terms, and that of M's own."""
    sums, sizes, lengths = np.zeros(M.width), np.zeros(M.width), np.zeros(M.width)
    for row, weight in enumerate(weights):
        for k in range(np.uint64(M.starts[row]), np.uint64(M.starts[row + 1])):
            j, value = M.columns[k], M.values[k]
            sums[j] += weight * value
            sizes[j] += abs(weight * value)
            lengths[j] += abs(value)
    return sums, sizes, lengths


def _cost_of_rounding(program: Program, point: Point, sums: Vector) -> float:
    """How much more the objective can be at the model's true scores, with the slacks they need.

    What is known of the scores beyond x is mended, at each slack's cost. What is not known moves
    the objective by the multipliers, and by a convex remainder that is taken at its worst.
    """
    errors, exposure = np.zeros(program.size), sums.copy()
    for function, scores in zip(program.functions, point.scores, strict=True):
        errors[function.values] = scores.error
        if scores.expansion is not None:  # ‖w‖² is worked out from the same scores.
            exposure[function.values] -= program.squares[function.weights[0]] * scores.expansion / 2
    mending, misses = cost_of_mending(program, point, errors)
    return mending + PRICE_MARGIN * misses + independent_sum(exposure * errors)


def _is_blank(program: Program, x: Vector, bound: float, allowance: float, slope: float) -> bool:
    """Whether every function is 0, and the bounds no more than rounding the data would leave."""
    if bound > DEFAULT_TOL * (1 + np.abs(program.costs).sum()):
        return False
    # f's unit is 1, unless the rows' constants are mostly smaller.
    unit = min(np.median(np.abs(program.h[program.h != 0])), 1.0) if program.h.any() else 1.0
    values = [np.abs(x[function.values]).max() for function in program.functions]
    if max([slope, *values]) > DEFAULT_TOL * unit:
        return False
    linear = EVALUATION * np.abs(program.costs) @ np.maximum(np.abs(x), unit)
    return bool(bound <= 4 * allowance + linear + program.squares.sum() * (DEFAULT_TOL * unit) ** 2)


def _combined(function: Function, slopes: Vector) -> Vector:
    """The explicit w with these coefficients for the points and for its own entries."""
    gram = function.gram
    assert gram.feature_tiles is not None
    w: Vector = gram.feature_tiles.precise_combine(np.arange(gram.size), slopes[function.values])[0]
    return w if gram.features is None else w + slopes[function.weights]


def _lagrangian_bound(program: Program, point: Point, slopes: Vector, is_level: Mask) -> float:
    """The Lagrangian at x, less all that moving x could gain: ½‖gradient‖² over each square."""
    x, squares = point.x, program.squares
    value = program.value(x) - float(point.multipliers @ (program.M @ x + program.h))
    curved = (squares > 0) & ~program.is_functional
    gain = float(((squares[curved] * x[curved] - slopes[curved]) ** 2 / squares[curved]).sum()) / 2
    gain += PRICE_MARGIN * float(np.abs(slopes[is_level] * x[is_level]).sum())
    for function, scores in zip(program.functions, point.scores, strict=True):
        square = squares[function.weights[0]]
        gain += square * _squared_distance(function, scores, slopes / square) / 2
    return value - gain


def _squared_distance(function: Function, scores: Scores, slopes: Vector) -> float:
    """From w to the one that the multipliers give."""
    gram, coefs = function.gram, slopes[function.values]
    if scores.w is not None:
        if gram.features is not None:  # A plain product is enough to show that they agree.
            miss = scores.w - coefs @ gram.features - slopes[function.weights]
            if (rough := float(miss @ miss)) <= EPSILON * scores.squared_norm:
                return rough
        return float(np.square(scores.w - _combined(function, slopes)).sum())
    assert scores.expansion is not None
    difference = scores.expansion - coefs
    # The triangle inequality spares a pass over the data where the two differ only by rounding.
    if (rough := float(np.abs(difference) @ gram.lengths) ** 2) <= EPSILON * scores.squared_norm:
        return rough
    return max(score_rows(gram, None, difference).squared_norm, 0.0)

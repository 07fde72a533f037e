"""The primal's sum of losses, Σ Cᵢ loss(1 − yᵢ f(xᵢ)), and the search along a step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmqp.arrays import Vector
from svmqp.losses import Conjugate, Loss

# A step may end where the slope is between these shares of the first: still falling, and rising.
FALLING, RISING = 0.1, 0.01
MOST_TRIALS, NARROWEST = 60, 1e-9


class Point(NamedTuple):
    """A model, as w or as an expansion over the rows, and a dual point β = αy to go with it."""

    coefs: Vector
    b: float
    beta: Vector


class Derivatives(NamedTuple):
    """For each row: r, and its cost's derivatives in f, which are −β and `curvature`.

    The methods move r by each step's own scores, and never work it out afresh. That keeps β
    consistent with w to β's last digit, however large the terms of w·x are.
    """

    shortfalls: Vector
    beta: Vector
    curvature: Vector


@dataclass(frozen=True, eq=False)
class Risk:
    """On the rows that carry weight."""

    signs: Vector
    costs: Vector
    loss: Loss | Conjugate
    #: The s of a penalised intercept: infinite for a free one, and 0 for none.
    intercept_scaling: float

    def at(self, shortfalls: Vector) -> Derivatives:
        slopes, curvature = self.loss.derivatives(shortfalls)
        return Derivatives(shortfalls, self._signed_costs * slopes, self.costs * curvature)

    @cached_property
    def _signed_costs(self) -> Vector:
        return self.signs * self.costs

    def line_search(
        self,
        terms: Derivatives,
        scores: Vector,
        penalty: Callable[[float], tuple[float, float]],
        longest: float = math.inf,
    ) -> tuple[float, Derivatives]:
        """About the best multiple of a step that adds `scores` to f; 0 if it leads uphill.

        `penalty` gives the penalty's slope and curvature along the step. The search is for a zero
        of the slope, which keeps its digits when the objective's changes are lost in rounding.
        """
        fall = float(terms.beta @ scores) - penalty(0.0)[0]
        if not fall > 0:
            return 0.0, terms
        change, best = self.signs * scores, terms
        short, long, length = 0.0, math.inf, 1.0

        def tried(length: float) -> tuple[Derivatives, float, float]:
            trial, (slope, curvature) = self.at(terms.shortfalls - length * change), penalty(length)
            return trial, slope - float(trial.beta @ scores), curvature

        for _ in range(MOST_TRIALS):
            trial, slope, curvature = tried(length)
            is_level = slope <= RISING * fall and (slope >= -FALLING * fall or length == longest)
            # By convexity, the slopes at the middle and the end bound the objective's change.
            if is_level and (slope <= 0 or tried(length / 2)[1] < -slope):
                return length, trial
            if slope < 0:
                short, best = length, trial
            else:
                long = length
            if short > (1 - NARROWEST) * long:
                break  # The slope jumps here.
            curvature += float((trial.curvature * scores) @ scores)
            length -= slope / curvature if curvature > 0 else math.inf
            if not short < length < min(long, 4 * short or long):
                length = 4 * short if long == math.inf else (short + long) / (2 if short else 10)
            length = min(length, longest)
        return short, best


def quadratic(slope: float, curvature: float) -> Callable[[float], tuple[float, float]]:
    """A penalty for `line_search`, from its slope at the start and its constant curvature."""
    return lambda length: (slope + length * curvature, curvature)


def best_intercept(risk: Risk, penalty: str) -> float:
    """The best b for w = 0. Each class is then one row, so the slope is read off finer grids."""
    scaling = risk.intercept_scaling
    if not scaling:
        return 0.0
    positive, negative = (float(risk.costs @ (risk.signs == sign)) for sign in (1, -1))
    # No smooth loss's b is further out, for costs that float64 can add. The grids hold 0 and ±1.
    low, steps = -128.0, np.arange(257.0)
    for spacing in 256.0 ** -np.arange(7):
        b = low + spacing * steps
        slopes = positive * risk.loss.derivatives(1 + b)[0]
        slopes -= negative * risk.loss.derivatives(1 - b)[0]
        slopes += np.sign(b) / scaling if penalty == "l1" else b / scaling**2
        low = float(b[max(np.searchsorted(slopes, 0.0) - 1, 0)])
    return min(low, low + float(spacing), key=lambda end: abs(end - round(end)))

"""Each loss as the textbook writes it: a slack ζ for each row, its constraints, and its cost."""

import math
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svmqp.arrays import Vector
from svmqp.builders.terms import as_convex
from svmqp.errors import InputError
from svmqp.losses import (
    Conjugate,
    Hinge,
    HuberHinge,
    LeastSquares,
    Logistic,
    Loss,
    Pinball,
    SquaredHinge,
)


class Slack(NamedTuple):
    #: Σ weightᵢ × loss(ζᵢ)
    total: Any
    constraints: dict[str, Any]
    #: α as a combination of the constraints' multipliers.
    alpha: dict[str, float]


def is_known(loss: Any) -> bool:
    """Whether the loss's conjugate is known, so that the optimum can be bounded."""
    return type(loss) is Logistic or (isinstance(loss, Loss) and loss.conjugate is not None)


def slack_terms(loss: Any, margins: Any, zeta: Any, weights: Vector) -> Slack:
    """`margins` is y f(x) at the rows that carry weight, and `zeta` has one entry for each."""
    kind, alpha = type(loss), {"margin": 1.0}
    at_least, exactly = {"margin": margins >= 1 - zeta}, {"margin": 1 - zeta - margins == 0}
    if kind is Hinge:
        return Slack(weights @ zeta, at_least | {"slack": zeta >= 0}, alpha)
    if kind is SquaredHinge:
        return Slack(_squares(zeta, weights), at_least, alpha)
    if kind is HuberHinge:
        return Slack(weights / (2 * loss.delta) @ cp.huber(zeta, loss.delta), at_least, alpha)
    if kind is Pinball:
        beyond = {"beyond": loss.tau * (margins - 1) <= zeta}
        return Slack(weights @ zeta, at_least | beyond, alpha | {"beyond": -loss.tau})
    if kind is LeastSquares:
        return Slack(_squares(zeta, weights), exactly, alpha)
    if kind is Logistic:
        return Slack(weights @ cp.logistic(zeta - 1), exactly, alpha)
    if is_known(loss):
        total, split = _from_conjugate(loss.conjugate, zeta, weights)
        return Slack(total, exactly | split, alpha)
    return Slack(_weighted(as_convex(loss(zeta), "The loss"), weights), exactly, alpha)


def _squares(zeta: Any, weights: Vector) -> Any:
    # For a conic backend, equal weights make one cone in place of one for each row.
    return weights @ cp.square(zeta) if np.ptp(weights) else weights[0] * cp.sum_squares(zeta)


def _from_conjugate(loss: Conjugate, zeta: Any, weights: Vector) -> tuple[Any, dict[str, Any]]:
    """ζ splits into a quadratic part, and a linear part for each finite end of the box."""
    total, rest, constraints = 0.0, zeta, {}
    for name, sign, slope in (("over", 1, loss.upper), ("under", -1, loss.lower)):
        if math.isfinite(slope):
            part = cp.Variable(zeta.shape, name=name)
            total, rest = total + (sign * slope * weights) @ part, rest - sign * part
            constraints[name] = part >= 0
    if loss.ridge:
        return total + _squares(rest, weights / (2 * loss.ridge)), constraints
    return total, constraints | {"split": rest == 0}


def _weighted(losses: Any, weights: Vector) -> Any:
    if losses.shape == weights.shape:
        return weights @ losses
    if losses.size == 1 and not np.ptp(weights):
        return weights[0] * cp.sum(losses)
    raise InputError(
        f"The loss has shape {losses.shape}, but each of the {len(weights)} rows has its own "
        "weight. Return one value for each entry of r, as cvxpy.pos(r) does."
    )

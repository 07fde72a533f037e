"""The KKT residuals of a problem with a user's terms. They bound nothing, and claim no bound."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Matrix, Vector
from svmqp.certificate.record import Certificate

NO_BOUND = (
    "the problem has a user's terms, so its KKT residuals are checked and no bound is claimed"
)
CHECKED_CONES = ("zero", "nonnegative", "second-order", "exponential")


class Cone(NamedTuple):
    """One constraint's multipliers: a vector, or a row for each of its cones."""

    kind: str
    y: Matrix
    #: Where the rows of A hold each cone's coordinates, if not in their own order.
    order: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class ConicAnswer:
    """min ½xᵀPx + cᵀx with Ax + b in the cones and lower ≤ x ≤ upper, and an answer to it."""

    P: Any
    c: Vector
    A: Any
    b: Vector
    lower: Vector
    upper: Vector
    x: Vector
    #: None where the backend gave no multipliers.
    cones: list[Cone] | None
    #: The objective, less its constant, and the constraints' relative violation: both evaluated
    #: on the user's own expressions, so that nothing rests on the variables that CVXPY added.
    objective: float
    violation: float


def residual_certificate(
    answer: ConicAnswer | None, tol: float, assumptions: tuple[str, ...]
) -> Certificate:
    """Feasibility, stationarity and complementary slackness, each relative to its own terms."""
    outside = stationarity = complementarity = math.inf
    cones = None if answer is None else answer.cones
    if answer is None or cones is None or sum(cone.y.size for cone in cones) != len(answer.b):
        assumptions += ("the backend gave no multipliers to check",)
    else:
        y = np.concatenate([np.empty(0), *map(_in_row_order, cones)])
        outside = max(map(_outside_dual_cone, cones), default=0.0) / _largest(y)
        stationarity, complementarity = _kkt(answer, cones, y)
        for kind in sorted({cone.kind for cone in cones} - set(CHECKED_CONES)):
            assumptions += (f"the multipliers of {kind} are taken to lie in its dual cone",)
    return Certificate(
        primal=math.inf,
        dual=-math.inf,
        gap=math.inf,
        tol=tol,
        box_violation=_known(outside),
        equality_violation=0.0,
        primal_violation=math.inf if answer is None else _known(answer.violation),
        stationarity=_known(stationarity),
        complementarity=_known(complementarity),
        kind="residuals",
        assumptions=(NO_BOUND, *assumptions),
    )


def _kkt(answer: ConicAnswer, cones: list[Cone], y: Vector) -> tuple[float, float]:
    """The Lagrangian's slope; and, as a share of the objective, all that keeps it from the dual."""
    x, curved = answer.x, answer.P @ answer.x
    slope = curved + answer.c - answer.A.T @ y
    # A bound's multiplier is not reported: it is whatever slope presses x against that bound.
    room = np.abs(np.where(slope > 0, x - answer.lower, answer.upper - x))
    is_held = room <= np.abs(x)
    steepest = _largest(np.concatenate([curved, answer.c, abs(answer.A).T @ np.abs(y)]))

    products = np.split(y * (answer.A @ x + answer.b), np.cumsum([cone.y.size for cone in cones]))
    slackness = sum(
        np.abs(
            part.reshape(len(cone.y), -1).sum(axis=1) if cone.kind in CHECKED_CONES else part.sum()
        ).sum()
        for cone, part in zip(cones, products, strict=False)
    )
    slackness += np.abs(slope) @ np.minimum(room, np.abs(x))
    slackness += abs(answer.objective - (curved / 2 + answer.c) @ x)
    size = _largest(np.array([answer.objective, curved @ x, answer.c @ x, answer.b @ y]))
    return float(np.abs(slope[~is_held]).max(initial=0.0)) / steepest, float(slackness) / size


def _in_row_order(cone: Cone) -> Vector:
    return (cone.y if cone.order is None else cone.y[:, np.argsort(cone.order)]).ravel()


def _outside_dual_cone(cone: Cone) -> float:
    """At least the distance from the multipliers to the dual cone."""
    y, excess = cone.y, np.zeros(1)
    if cone.kind == "nonnegative":
        excess = -y
    elif cone.kind == "second-order":
        excess = np.linalg.norm(y[:, 1:], axis=1) - y[:, 0]
    elif cone.kind == "exponential":
        # The dual cone is −u exp(v/u − 1) ≤ w with u < 0, and the face u = 0, v ≥ 0, w ≥ 0.
        u, v, w = y.T
        with np.errstate(all="ignore"):
            raise_w = np.where(u < 0, -u * np.exp(v / u - 1) - w, math.inf)
        excess = np.minimum(raise_w, np.abs(u) + np.maximum(-v, 0) + np.maximum(-w, 0))
    return float(excess.max(initial=0.0))


def _largest(values: Vector) -> float:
    return float(np.abs(values).max(initial=0.0)) or 1.0


def _known(residual: float) -> float:
    return math.inf if math.isnan(residual) else residual

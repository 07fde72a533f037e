"""Newton systems by preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

A system starts with a cheap preconditioner, and buys a better one once the iterations have cost as
much as that would. So no choice made in advance can be badly wrong.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from svmqp.arrays import Vector
from svmqp.engine.progress import Clock

MOST_ITERATIONS = 2000


class System(Protocol):
    #: After this many iterations, `strengthen` is worth its cost.
    @property
    def patience(self) -> float: ...

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        """The matrix times a step, and what that step adds to f at each row."""

    def precondition(self, residual: Vector) -> Vector: ...

    def strengthen(self) -> None: ...


def solve_system(
    system: System,
    residual: Vector,
    is_accurate: Callable[[Vector, Vector, Vector], bool],
    clock: Clock,
) -> tuple[Vector, Vector]:
    """A step and its scores. `is_accurate` is asked of those two and of the residual."""
    step = direction = np.zeros(len(residual))
    scores: Vector = np.zeros(1)
    size, waited, patience = math.inf, 0, system.patience
    for _ in range(MOST_ITERATIONS):
        if waited >= patience:
            system.strengthen()
            size, waited, patience = math.inf, 0, system.patience
        preconditioned = system.precondition(residual)
        size, before = float(residual @ preconditioned), size
        direction = preconditioned + size / before * direction
        image, change = system.product(direction)
        curvature = float(direction @ image)
        length = size / curvature if size > 0 and curvature > 0 else 0.0
        step, scores = step + length * direction, scores + length * change
        residual, waited = residual - length * image, waited + 1
        if not length or is_accurate(step, scores, residual) or clock.expired:
            break
    return step, scores

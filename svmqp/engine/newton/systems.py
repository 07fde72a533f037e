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
from svmqp.numerics.portable import portable
from svmqp.numerics.vectors import inner, mixed

MOST_ITERATIONS = 2000


class System(Protocol):
    #: After this many iterations, `strengthen` is worth its cost.
    @property
    def patience(self) -> float: ...

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        """The matrix times a step, and what that step adds to f at each row."""

    def precondition(self, residual: Vector) -> Vector: ...

    def strengthen(self) -> None: ...


@portable
def solve_system(
    system: System,
    residual: Vector,
    is_accurate: Callable[[Vector, Vector, Vector], bool] | None,
    clock: Clock | None,
) -> tuple[Vector, Vector]:
    """A step and its scores. `is_accurate` is asked of those two and of the residual.

    Compiled code cannot pass a function. Without one the system is asked, of each iteration's gain.
    """
    step = direction = np.zeros(len(residual))
    scores: Vector = np.zeros(1)
    size, waited, patience = math.inf, 0, system.patience
    for _ in range(MOST_ITERATIONS):
        if waited >= patience:
            system.strengthen()
            size, waited, patience = math.inf, 0, system.patience
        preconditioned = system.precondition(residual)
        size, before = inner(residual, preconditioned), size
        direction = mixed(1.0, preconditioned, size / before, direction)
        image, change = system.product(direction)
        curvature = inner(direction, image)
        length = size / curvature if size > 0 and curvature > 0 else 0.0
        step, residual = mixed(length, direction, 1.0, step), mixed(1.0, residual, -length, image)
        if is_accurate is None:
            is_done = system.is_accurate(length * size)  # type: ignore[attr-defined]
        else:
            scores = scores + length * change
            is_done = is_accurate(step, scores, residual)
        if not length or is_done or (clock is not None and clock.expired):
            break
        waited += 1
    return step, scores

"""Soft-margin problems built backwards: choose the optimum, then rows that meet its KKT conditions.

Those are w = Σαyφ(x) and Σαy = 0, with the margin y f(x) equal to 1 where 0 < α < C, at most 1
where α = C and at least 1 where α = 0. Every input is a small multiple of a power of two, so
float32 holds it, and for the linear kernel float64 does all this arithmetic with no rounding.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.kernels import Kernel, Linear

# Coordinates and margins are drawn as multiples of this.
GRID = 1 / 16
# With a kernel, rows keep this far from changing their role, so that rounding decides nothing.
CLEARANCE = 0.05
# A linear system that leaves a free row further than this from its margin had no solution.
ON_MARGIN = 1e-12


class Plant(NamedTuple):
    X: Matrix
    y: Vector
    C: float
    alpha: Vector
    b: float
    kernel: Kernel = Linear()

    def with_rows(self, X: Matrix, y: Vector, alpha: Vector) -> "Plant":
        return self._replace(
            X=np.vstack([self.X, X]), y=np.append(self.y, y), alpha=np.append(self.alpha, alpha)
        )

    def rows(self, which: Indices) -> "Plant":
        return self._replace(X=self.X[which], y=self.y[which], alpha=self.alpha[which])

    def scores(self, X: Matrix) -> Vector:
        return self.kernel(X, self.X) @ (self.alpha * self.y) - self.b

    @property
    def w(self) -> Vector:
        """For the linear kernel."""
        return (self.alpha * self.y) @ self.X


def on_grid(rng: Generator, low: float, high: float, *shape: int) -> Matrix:
    steps = rng.integers(round(low / GRID), round(high / GRID), shape, endpoint=True)
    return np.asarray(steps * GRID, dtype=np.float64)


def around_plane(
    rng: Generator,
    w: Sequence[float] | Vector,
    C: float,
    *,
    free: Sequence[float] | Vector = (),
    bounded: int = 0,
    beyond: tuple[int, int] = (15, 15),
    spreads: Sequence[float] | float = 1.0,
) -> Plant:
    """Rows whose optimal weights are w, of which the first must be a power of two.

    Each α in `free`, and `bounded` more that equal C, goes to one row of each class. `beyond`
    counts each class's rows with α = 0. With no bounded rows, `free` must sum to ½‖w‖².
    `spreads` scales the features after the first.
    """
    weights, b = np.asarray(w, dtype=np.float64), float(on_grid(rng, 0.5, 2, 1)[0])
    paired = np.concatenate([free, np.full(bounded, C)])
    alpha = np.concatenate([np.repeat(paired, 2), np.zeros(sum(beyond))])
    y = np.concatenate([np.tile([-1.0, 1.0], len(paired)), np.repeat([-1.0, 1.0], beyond)])

    # Multiplying w = Σαyx by w gives ‖w‖² = Σ α × margin, which the bounded rows make up.
    inside = on_grid(rng, -0.5, 0.5, bounded)
    inside = rng.permutation(np.concatenate([inside, -inside]))
    if bounded:
        inside += _shares(float(weights @ weights - 2 * np.sum(free)) / C, len(inside), GRID)
    margins = np.concatenate([np.ones(2 * len(free)), inside, on_grid(rng, 1.25, 4, sum(beyond))])

    # The heaviest rows make up w = Σαyx in every feature but the first, which sets the margins.
    steps = np.broadcast_to(spreads, len(weights) - 1) * GRID
    rest = on_grid(rng, -2, 2, len(y), len(steps)) * spreads
    heaviest = alpha == alpha.max()
    for column, missing in enumerate((weights[1:] - (alpha * y) @ rest) / alpha.max()):
        rest[heaviest, column] += y[heaviest] * _shares(missing, heaviest.sum(), steps[column])
    first = (y * margins + b - rest @ weights[1:]) / weights[0]
    return Plant(np.column_stack([first, rest]), y, C, alpha, b)


def with_kernel(rng: Generator, kernel: Kernel, C: float) -> Plant:
    """Rows get roles at random, one linear system gives α and b, and the misfits are left out."""
    while True:
        X = on_grid(rng, -2, 2, 60, 3)
        y = np.where(X[:, 0] * X[:, 1] + rng.normal(0, 0.5, len(X)) > 0.25, 1.0, -1.0)
        plant = Plant(X, y, C, np.where(np.arange(len(X)) < 18, 0.0, C), 0.0, kernel)
        # A row that has no rival of the other class nearby seldom stays bounded.
        plant = plant._replace(y=np.where(plant.alpha == C, y * rng.choice([-1, 1], len(y)), y))
        if (kept := _consistent(plant, plant.alpha == 0)) is not None:
            break
    others = on_grid(rng, -3, 3, 400, 3)
    f = kept.scores(others)
    far = np.flatnonzero((np.abs(f) > 1 + CLEARANCE) & (np.abs(f) < 8))[:30]
    return kept.with_rows(others[far], np.sign(f[far]), np.zeros(len(far)))


def _consistent(plant: Plant, free: Mask) -> Plant | None:
    """The rows that fit their roles, unless too few of either kind are left."""
    while min(free.sum(), (~free).sum()) >= 4:
        K, y, count = plant.kernel(plant.X), plant.y, int(free.sum())
        beta = np.where(free, 0.0, plant.C * y)
        system = np.block([[K[np.ix_(free, free)], -np.ones((count, 1))], [np.ones(count), 0]])
        solved = np.linalg.lstsq(system, np.append((y - K @ beta)[free], -beta.sum()))[0]
        beta[free], b = solved[:-1], float(solved[-1])
        shares, margins = beta * y / plant.C, y * (K @ beta - b)
        misfit = np.where(free, np.maximum(-shares, shares - 1), margins - 1)
        if misfit.max() < -CLEARANCE:
            is_solved = np.abs(margins[free] - 1).max() < ON_MARGIN
            return plant._replace(alpha=beta * y, b=b) if is_solved else None
        rows = np.delete(np.arange(len(y)), misfit.argmax())
        plant, free = plant.rows(rows), free[rows]
    return None


def _shares(amount: float, count: int, step: float) -> Vector:
    """Nearly equal parts of an amount, all but one of them whole steps."""
    steps, remainder = divmod(amount, step)
    shares: Vector = step * (steps // count + (np.arange(count) < steps % count))
    shares[-1] += remainder
    return shares

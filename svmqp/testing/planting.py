"""Problems built backwards: choose the optimum, then rows that meet its KKT conditions.

For a soft margin those are w = Σαyφ(x) and Σαy = 0, with the margin y f(x) equal to 1 where
0 < α < C, at most 1 where α = C and at least 1 where α = 0. Every input is a small multiple of a
power of two, so float32 holds it, and for the linear kernel float64 does all this arithmetic with
no rounding.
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
    #: The y f(x) of a free row. With a margin of 0 and every y equal to 1, this is one class.
    margin: float = 1.0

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


def one_class(rng: Generator, kernel: Kernel) -> Plant:
    """64 rows, so that ν = Σα/n has few digits. Those furthest out start as the bounded ones."""
    while True:
        X = on_grid(rng, -2, 2, 30, 3)
        is_far = np.linalg.norm(X, axis=1).argsort().argsort() >= 22
        plant = Plant(X, np.ones(len(X)), 1.0, 1.0 * is_far, 0.0, kernel, margin=0.0)
        if (kept := _consistent(plant, ~is_far)) is None:
            continue
        others, count = on_grid(rng, -2, 2, 400, 3), 64 - len(kept.y)
        if len(inside := others[kept.scores(others) > CLEARANCE][:count]) == count:
            return kept.with_rows(inside, np.ones(count), np.zeros(count))


def around_tube(rng: Generator, kernel: Kernel, C: float, epsilon: float) -> Plant:
    """A regression: any signed α with Σα = 0 is optimal for targets that are placed to suit it."""
    sizes = np.concatenate([C * on_grid(rng, 0.25, 0.75, 2), np.full(6, C), np.zeros(8)])
    X, alpha = on_grid(rng, -2, 2, 32, 4), np.concatenate([sizes, -sizes])
    b = float(on_grid(rng, 0.5, 2, 1)[0])
    misses = np.sign(alpha) * (epsilon + (np.abs(alpha) == C) * on_grid(rng, 0.25, 2, 32))
    misses += (alpha == 0) * epsilon * on_grid(rng, -0.75, 0.75, 32)
    return Plant(X, kernel(X) @ alpha - b + misses, C, alpha, b, kernel)


def through_origin(plant: Plant) -> Plant:
    """A linear plant, moved so that b = 0. Replacing a row (x, y) by (−x, −y) then keeps w."""
    return plant._replace(X=plant.X - np.eye(len(plant.w))[0] * plant.b / plant.w[0], b=0.0)


def split(rng: Generator, plant: Plant, rows: Mask, share: float) -> tuple[Plant, Vector]:
    """Each of these rows as two with its margin, whose weighted mean it is; and all the weights."""
    X, y, alpha, w = plant.X[rows], plant.y[rows], plant.alpha[rows], plant.w
    along = on_grid(rng, -2, 2, len(X), len(w))
    along[:, 0] = -along[:, 1:] @ w[1:] / w[0]
    parts = plant.rows(np.flatnonzero(~rows)).with_rows(X + (1 - share) * along, y, share * alpha)
    weights = np.repeat([1, share, 1 - share], [len(plant.y) - len(y), len(y), len(y)])
    return parts.with_rows(X - share * along, y, (1 - share) * alpha), weights


def _consistent(plant: Plant, free: Mask) -> Plant | None:
    """The rows that fit their roles, unless too few of either kind are left."""
    while min(free.sum(), (~free).sum()) >= 4:
        K, y, count = plant.kernel(plant.X), plant.y, int(free.sum())
        beta = np.where(free, 0.0, plant.C * y)
        system = np.block([[K[np.ix_(free, free)], -np.ones((count, 1))], [np.ones(count), 0]])
        # One class fixes Σα at any sum, here the one that puts the free α halfway on average.
        total = -beta.sum() if plant.margin else count / 2
        solved = np.linalg.lstsq(system, np.append((plant.margin * y - K @ beta)[free], total))[0]
        beta[free], b = solved[:-1], float(solved[-1])
        shares, margins = beta * y / plant.C, y * (K @ beta - b)
        misfit = np.where(free, np.maximum(-shares, shares - 1), margins - plant.margin)
        if misfit.max() < -CLEARANCE:
            is_solved = np.abs(margins[free] - plant.margin).max() < ON_MARGIN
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

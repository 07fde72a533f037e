"""One proximal Newton step: the least of the losses' quadratic model plus Σ λⱼ|wⱼ|.

Coordinate descent picks the signs, and a Newton step with those signs held does the rest, so that
correlated or unscaled features cost nothing more (Wen, Yin, Goldfarb and Zhang, 2010).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.engine.newton.design import CALL_COST, ThreadedDesign, factor_cost
from svmqp.engine.newton.systems import solve_system
from svmqp.engine.progress import Clock
from svmqp.kernels.features import SCATTER_COST, STREAM_COST, FeatureTiles
from svmqp.numerics.cholesky import cholesky
from svmqp.numerics.compiling import reordered
from svmqp.numerics.rows import Rows, extent

# Coordinate descent stops after this many sweeps, or at one that changes no sign.
MOST_SWEEPS = 10
# A factor that costs no more than this many products is taken at once.
CHEAP_FACTOR = 10
# A step that is cut back at zero is halved up to this many times.
MOST_HALVINGS = 12
# With a factor, any number of weights may be held at 0 within this many multiply-adds.
HOLDING_WORK = 3e8


class Accuracy(NamedTuple):
    #: The share of its residual that the Newton system may leave.
    forcing: float
    #: Newton's step is given up once it changes this share of the signs.
    crossings: float
    #: The iterations that earlier steps have spent in vain, which count towards a factor's price.
    wasted: float


class Step(NamedTuple):
    change: Vector
    #: Whether Newton's step was given up, as it changed too many signs.
    is_cut: bool
    #: Infinite if iterating gave way to a factor.
    iterations: float


class Quadratic(NamedTuple):
    """½ Σᵢ curvatureᵢ (Σⱼ dⱼ columns[working[j], i])² + ½ Σⱼ dampingⱼ dⱼ²"""

    columns: FeatureTiles
    working: Indices
    curvature: Vector
    damping: Vector

    def times(self, scores: Vector, d: Vector) -> Vector:
        """Its gradient at d, given the inner sums."""
        return self.columns.times(self.working, self.curvature * scores) + self.damping * d


class Support:
    """A `System`: the quadratic's Hessian, preconditioned by its diagonal until it is factored."""

    def __init__(self, quadratic: Quadratic, diagonal: Vector) -> None:
        self._quadratic, self._diagonal = quadratic, diagonal
        self.factor: Matrix | None = None
        rows, size = quadratic.columns.rows, len(diagonal)
        values = float((rows.starts[quadratic.working + 1] - rows.starts[quadratic.working]).sum())
        product, pairs = (
            (STREAM_COST if rows.full else SCATTER_COST) * values,
            values**2 / rows.width,
        )
        forming = product + (pairs / 2 + 20 * values if rows.full else SCATTER_COST * pairs / 2)
        self.patience = (forming + factor_cost(size)) / (product + 2 * CALL_COST)
        self.iterations = 0

    def product(self, vector: Vector) -> tuple[Vector, Vector]:
        self.iterations += 1
        scores = self._quadratic.columns.combine(self._quadratic.working, vector)
        return self._quadratic.times(scores, vector), scores

    def precondition(self, residual: Vector) -> Vector:
        return residual / self._diagonal

    def strengthen(self) -> None:
        columns, working, curvature, damping = self._quadratic
        part, curved = columns.features[working], np.flatnonzero(curvature != 0)
        if sparse.issparse(part):
            design = ThreadedDesign.of_rows(FeatureTiles(part.T.tocsr()), has_intercept=False)
            products = design.outer_products(curved, curvature[curved])
        else:
            part = part.take(curved, axis=1) * np.sqrt(curvature[curved])
            products = part @ part.T
        self.factor, self.patience = cholesky(products, damping).T, math.inf


def lasso_step(
    quadratic: Quadratic,
    w: Vector,
    gradient: Vector,
    penalties: Vector,
    accuracy: Accuracy,
    clock: Clock,
) -> Step:
    """The d that about minimises gradient·d + the quadratic + Σ penaltiesⱼ |wⱼ + dⱼ|.

    Off the support, w + d is exactly 0.
    """
    columns, working, curvature, damping = quadratic
    d, diagonal, scores = np.zeros(len(w)), np.empty(len(w)), np.zeros(len(curvature))
    model = w, gradient, damping, penalties, curvature
    _coordinate_descent(columns.rows, working, *model, d, diagonal, scores)
    if not len(support := np.flatnonzero((w + d != 0) | (penalties == 0))):
        return Step(d, False, 0)
    quadratic = Quadratic(columns, working[support], curvature, damping[support])
    trial = (w + d)[support]
    signs = np.sign(trial) * (penalties[support] > 0)
    descent = -(gradient[support] + penalties[support] * signs)
    descent -= quadratic.times(scores, d[support])
    system = Support(quadratic, diagonal[support])
    change, is_cut = _with_signs_held(system, trial, signs, descent, accuracy, clock)
    d[support] = np.where(change == -trial, -w[support], d[support] + change)
    return Step(d, is_cut, system.iterations if system.factor is None else math.inf)


def _with_signs_held(
    system: Support, w: Vector, signs: Vector, descent: Vector, accuracy: Accuracy, clock: Clock
) -> tuple[Vector, bool]:
    """Newton's step, by a factor or else as in Moré and Toraldo's (1991) method."""
    limit = accuracy.forcing**2 * float(descent @ system.precondition(descent))

    def crosses_many(step: Vector) -> bool:
        return bool(np.count_nonzero(signs * (w + step) < 0) > accuracy.crossings * len(w))

    def is_enough(step: Vector, scores: Vector, residual: Vector) -> bool:
        is_accurate = residual @ system.precondition(residual) <= limit
        return bool(is_accurate) or system.factor is not None or crosses_many(step)

    if system.patience < max(CHEAP_FACTOR, accuracy.wasted):
        system.strengthen()
    else:
        step = solve_system(system, descent, is_enough, clock)[0]
    if system.factor is None:
        return _projected(system, w, signs, descent, step), crosses_many(step)
    most_held = min(max(accuracy.crossings * len(w), HOLDING_WORK / len(w) ** 2), len(w))
    return _to_first_zeros(system.factor, w, signs, descent, int(most_held) + 1, clock)


def _to_first_zeros(
    factor: Matrix, w: Vector, signs: Vector, descent: Vector, most_held: int, clock: Clock
) -> tuple[Vector, bool]:
    """Follow Newton's step until a weight reaches 0, hold it there, and go on with the others.

    In the coordinates z = Lᵀd, holding a weight projects out one direction, so one factor serves.
    """
    change, is_held = np.zeros(len(w)), np.zeros(len(w), bool)
    rest, normals = blas.dtrsv(factor, descent, lower=1), np.empty((most_held, len(w)))
    for held in range(most_held):
        step = np.where(is_held, 0.0, blas.dtrsv(factor, rest, lower=1, trans=1))
        if not len(crossing := np.flatnonzero(signs * (w + change + step) < 0)):
            return np.asarray(change + step), False
        if clock.expired:
            break
        shares = -(w + change)[crossing] / step[crossing]
        first, share = crossing[shares.argmin()], float(np.clip(shares.min(), 0.0, 1.0))
        change += share * step
        change[first], is_held[first] = -w[first], True
        normal = blas.dtrsv(factor, 1.0 * (np.arange(len(w)) == first), lower=1)
        for _ in range(2):  # Once is not enough for orthogonality in floating point.
            normal -= (normals[:held] @ normal) @ normals[:held]
        normals[held] = normal / np.linalg.norm(normal)
        rest = (1 - share) * (rest - normals[held] * (normals[held] @ rest))
    return change, True


def _projected(system: Support, w: Vector, signs: Vector, descent: Vector, step: Vector) -> Vector:
    """The step with each weight stopped at 0, and halved until that lowers the model."""
    for _ in range(MOST_HALVINGS):
        crosses = signs * (w + step) < 0
        change = np.where(crosses, -w, step)
        if not crosses.any() or change @ system.product(change)[0] / 2 < descent @ change:
            return change
        step = step / 2
    return np.zeros(len(w))


@reordered
def _coordinate_descent(
    columns: Rows,
    working: Indices,
    w: Vector,
    gradient: Vector,
    damping: Vector,
    penalties: Vector,
    curvature: Vector,
    d: Vector,
    diagonals: Vector,
    scores: Vector,
) -> None:
    """Sweeps of soft thresholding (Friedman, Hastie and Tibshirani, 2010). `scores` follows X d."""
    for _ in range(MOST_SWEEPS):
        has_new_sign = False
        for j in range(len(working)):
            at, _, count = extent(columns.starts, columns.full, working[j])
            values, rows = columns.values[at : at + count], columns.columns[at : at + count]
            slope, diagonal = gradient[j] + damping[j] * d[j], damping[j]
            if columns.full:
                for k in range(count):
                    slope += curvature[k] * values[k] * scores[k]
                    diagonal += curvature[k] * values[k] * values[k]
            else:
                for k in range(count):
                    slope += curvature[rows[k]] * values[k] * scores[rows[k]]
                    diagonal += curvature[rows[k]] * values[k] * values[k]
            now, new, diagonals[j] = w[j] + d[j], -w[j], diagonal
            if slope + penalties[j] < diagonal * now:
                new = d[j] - (slope + penalties[j]) / diagonal
            elif slope - penalties[j] > diagonal * now:
                new = d[j] - (slope - penalties[j]) / diagonal
            if new == d[j]:
                continue
            has_new_sign |= now * (w[j] + new) <= 0
            move, d[j] = new - d[j], new
            if columns.full:
                for k in range(count):
                    scores[k] += move * values[k]
            else:
                for k in range(count):
                    scores[rows[k]] += move * values[k]
        if not has_new_sign:
            return

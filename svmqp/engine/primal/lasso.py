"""One proximal Newton step: the least of the losses' quadratic model plus Σ λⱼ|wⱼ|.

Coordinate descent picks the signs, and a Newton step with those signs held does the rest, so that
correlated or unscaled features cost nothing more (Wen, Yin, Goldfarb and Zhang, 2010).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.engine.newton.design import CALL_COST, ThreadedDesign, factor_cost
from svmqp.engine.newton.systems import solve_system
from svmqp.engine.progress import Clock
from svmqp.kernels.features import SCATTER_COST, STREAM_COST, FeatureTiles
from svmqp.numerics.cholesky import cholesky
from svmqp.numerics.compiling import reordered
from svmqp.numerics.linking import linked_reordered
from svmqp.numerics.rows import Rows, extent
from svmqp.numerics.vectors import inner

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
        self.factor, self.patience = cholesky(products, damping), math.inf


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

    In the coordinates z = Ud, holding a weight projects out one direction, so one factor serves.
    """
    change, is_held = np.zeros(len(w)), np.zeros(len(w), np.bool_)
    rest, normals = _forward(factor, descent.copy()), np.empty((most_held, len(w)))
    for held in range(most_held):
        if not _to_next_zero(factor, w, signs, change, is_held, rest, normals[: held + 1]):
            return change, False
        if clock.expired:
            break
    return change, True


@linked_reordered
def _forward(factor: Matrix, vector: Vector) -> Vector:
    """U⁻ᵀ vector, in place."""
    for i in range(len(vector)):
        vector[i] = value = vector[i] / factor[i, i]
        for j in range(np.uint64(i + 1), np.uint64(len(vector) * (value != 0))):
            vector[j] -= value * factor[i, j]
    return vector


@reordered
def _to_next_zero(
    factor: Matrix,
    w: Vector,
    signs: Vector,
    change: Vector,
    is_held: Mask,
    rest: Vector,
    normals: Matrix,
) -> bool:
    """Returns whether a weight stopped the step. The last of `normals` is then its direction."""
    step, first, share, normal = np.empty(len(w)), -1, 1.0, normals[-1]
    for i in range(len(w) - 1, -1, -1):
        step[i] = (rest[i] - inner(factor[i, i + 1 :], step[i + 1 :])) / factor[i, i]
    for i in range(len(w)):
        step[i] = 0.0 if is_held[i] else step[i]
        now = w[i] + change[i]
        if signs[i] * (now + step[i]) < 0 and (first < 0 or -now / step[i] < share):
            first, share = i, -now / step[i]
    share = min(max(share, 0.0), 1.0)
    for i in range(len(w)):
        change[i], normal[i] = change[i] + share * step[i], i == first
    if first < 0:
        return False
    change[first], is_held[first] = -w[first], True
    _forward(factor, normal)
    for _ in range(2):  # Once is not enough for orthogonality in floating point.
        for other in range(len(normals) - 1):
            along = inner(normals[other], normal)
            for i in range(len(w)):
                normal[i] -= along * normals[other, i]
    length = math.sqrt(inner(normal, normal))
    along = inner(normal, rest) / length
    for i in range(len(w)):
        normal[i] /= length
        rest[i] = (1 - share) * (rest[i] - along * normal[i])
    return True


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

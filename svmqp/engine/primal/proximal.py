"""‖w‖₁ with a differentiable loss: proximal Newton steps (Yuan, Ho and Lin, 2012).

Each step works on the support and the worst violators of |Σ βᵢxᵢⱼ| ≤ 1. Where few rows have any
curvature the Hessian is singular, so it is damped as in Levenberg and Marquardt's method.
"""

import math
from functools import partial

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Vector
from svmqp.engine.newton.design import CALL_COST, ThreadedDesign, factor_cost
from svmqp.engine.primal.columns import Columns, Compressed
from svmqp.engine.primal.lasso import Accuracy, lasso_step
from svmqp.engine.primal.risk import Derivatives, Point, Risk
from svmqp.engine.progress import Clock
from svmqp.kernels.features import FeatureTiles

# The whole Hessian is formed if there are this many rows for each unknown, and it costs no more
# than this many passes over them.
TALL, NARROW = 4, 25
# A step takes in as many violators as the support has features, or this many.
LEAST_ENTERING = 64
# The damping, as a share of the diagonal that the Hessian would have if all rows were alike.
FIRST_DAMPING, LEAST_DAMPING = 1e-4, 1e-15
# A step is given up if it changes this share of the signs. The share grows by this factor each
# time, so that a problem on which short steps crawl gets whole ones.
FIRST_CROSSINGS, PERSISTENCE = 0.03, 1.05
# After a factor, one step in this many tries to do without. The others take one that costs up to
# this many iterations.
FACTORED_RUN, FACTORED_WASTE = 4, 300.0
# A violation within this many times its rounding may stop falling, and that is convergence.
STALL = 1e3
# A weight that moves no score by this much is what rounding leaves of a zero.
NEGLIGIBLE = 1e-13


class ProximalNewton:
    """Holds `w`, which ends with b if there is an intercept: the weight of a feature of −1s."""

    def __init__(self, risk: Risk, features: FeatureTiles, start: Point, clock: Clock) -> None:
        scaling, self._width, self._clock = risk.intercept_scaling, features.width, clock
        self._design = design = ThreadedDesign.of_rows(features, has_intercept=scaling > 0)
        price = design.count * design.outer_product_cost + factor_cost(design.size)
        is_narrow = price < NARROW * (design.count * design.row_cost + CALL_COST)
        is_tall = design.count > TALL * design.size and is_narrow
        self._model = (Compressed if is_tall else Columns)(features, design)
        self._norms = np.sqrt(design.squares(design.every, np.ones(design.count)))
        self.w = np.append(start.coefs, start.b)[: design.size]
        self.penalties = np.append(np.ones(self._width), scaling and 1 / scaling)[: design.size]
        self._damping, self._crossings = FIRST_DAMPING, FIRST_CROSSINGS
        self._factored, self._wasted = 0, 0.0
        #: The steps of the last `minimize`, and whether they ran out.
        self.steps, self.is_unfinished = 0, False

    def restart(self, w: Vector) -> None:
        self.w, self._damping, self._crossings = w, FIRST_DAMPING, FIRST_CROSSINGS

    def scores(self) -> Vector:
        support = np.flatnonzero(self.w)
        return self._model.scores(support, self.w[support])

    def point(self, beta: Vector) -> Point:
        w = np.where(np.abs(self.w) * self._norms < NEGLIGIBLE, 0.0, self.w)
        return Point(w[: self._width], float(w[self._width :].sum()), beta)

    def minimize(
        self,
        risk: Risk,
        shortfalls: Vector,
        accuracy: float,
        most_steps: int,
        most_singular: float = math.inf,
    ) -> Derivatives:
        """Move `w`, whose shortfalls these are, until no feature's violation passes `accuracy`.

        A step is singular if it falls short, with more weights in use than rows have curvature.
        """
        terms, previous, length = risk.at(shortfalls), math.inf, 1.0
        has_stalled_before = self.is_unfinished = False
        # An error in Σβ is mended by moving β, which the longest feature feels most.
        allowed = np.where(self.penalties > 0, self.penalties, self._norms / self._norms.max())
        for self.steps in range(most_steps + 1):
            gradient = -self._design.combine(self._design.every, terms.beta)
            violations = np.abs(gradient + self.penalties * np.sign(self.w))
            violations -= self.penalties * (self.w == 0)
            sizes = self._norms * float(np.linalg.norm(terms.beta)) + TINY
            goals = np.maximum(accuracy * np.minimum(allowed, sizes), EPSILON * sizes)
            worst = float((violations / goals).max())
            is_near = (violations <= np.maximum(goals, STALL * EPSILON * sizes)).all()
            has_stalled = not length or (is_near and worst > previous / 2)
            if not worst > 1 or (has_stalled and has_stalled_before):
                break
            if has_stalled:  # The damping may be what holds it back.
                self._damping, has_stalled_before = LEAST_DAMPING, True
            excess = float((violations / np.minimum(allowed, sizes).clip(TINY)).max())
            if not self._clock.allows(partial(min, excess, 1.0)):
                break
            working, previous = self._working_set(violations, goals), worst
            forcing = min(max(math.sqrt(excess), 0.25 / worst), 0.1)
            length, terms = self._step(risk, terms, working, gradient[working], forcing)
            most_singular -= length < 1 and np.count_nonzero(self.w) > np.count_nonzero(
                terms.curvature
            )
            if most_singular <= 0:
                self.is_unfinished = True
                break
        else:
            self.is_unfinished = True
        return terms

    def _working_set(self, violations: Vector, goals: Vector) -> Indices:
        is_kept = (self.w != 0) | (self.penalties == 0)
        entering = np.flatnonzero(~is_kept & (violations > goals))
        if len(entering) > (room := max(int(is_kept.sum()), LEAST_ENTERING)):
            gains = violations[entering] / self._norms[entering]
            entering = entering[np.argpartition(-gains, room)[:room]]
        is_kept[entering] = True
        return np.flatnonzero(is_kept)

    def _step(
        self, risk: Risk, terms: Derivatives, working: Indices, gradient: Vector, forcing: float
    ) -> tuple[float, Derivatives]:
        w, penalties = self.w[working], self.penalties[working]
        typical = float(terms.curvature.mean() + np.abs(terms.beta).mean())
        damping = self._damping * typical * self._norms[working] ** 2 + TINY**0.5
        quadratic = self._model.quadratic(working, terms.curvature, damping)
        accuracy = Accuracy(forcing, self._crossings, self._wasted)
        d, is_cut, iterations = lasso_step(quadratic, w, gradient, penalties, accuracy, self._clock)
        if iterations < math.inf:
            self._wasted += is_cut * iterations / 2
        else:
            self._factored += 1
            self._wasted = FACTORED_WASTE * (self._factored % FACTORED_RUN > 0)
        self._crossings *= PERSISTENCE if is_cut else 1.0

        def penalty(length: float) -> tuple[float, float]:
            """Its slope just inside the step, where a weight starts or ends at 0."""
            signs = np.sign(w + length * d)
            signs = np.where(signs, signs, np.sign(-d if length else d))
            return float((penalties * signs) @ d), 0.0

        length, terms = risk.line_search(terms, self._model.scores(working, d), penalty, 1.0)
        self.w[working] = w + length * d
        # A full step earns less damping. A short one, or one that changed many signs, needs more.
        growth = 0.1 if length == 1 else min(max(0.25 / (length + TINY), 0.5), 10.0)
        growth = max(growth, 2.0) if is_cut else growth
        self._damping = min(max(self._damping * growth, LEAST_DAMPING), 1.0)
        return length, terms

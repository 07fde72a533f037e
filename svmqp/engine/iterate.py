"""The point that one method hands to the next: β and μ, with w too for explicit features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Vector
from svmqp.certificate import ZERO_ROUNDINGS, Scores
from svmqp.engine.optimality import centring, estimated_gap, kkt_violations
from svmqp.engine.working import WorkingQP
from svmqp.kernels.features import FeatureTiles
from svmqp.qp import Candidate, Grouping
from svmqp.trace import Start

# A gradient is watched if it is within this many times the worst violation of wanting to move.
WATCHED = 20


class Iterate(ABC):
    """β and the offsets μ, with the dual's `gradient` t − Kβ − rβ + μ.

    A method that moves the point either updates the gradient or forgets it, and a forgotten
    gradient is worked out again when it is next read. With a coupling Eᵀβ = s, the gradient gains
    Eν, where ν is its `multipliers`.
    """

    def __init__(self, problem: WorkingQP) -> None:
        self.problem, self.qp = problem, problem.qp
        self.start: Start = None
        self._gradient: Vector | None = None
        self.clear()

    @property
    def gradient(self) -> Vector:
        if self._gradient is None:
            self._gradient = self.evaluate(self.problem.every, precise=False)[0]
        return self._gradient

    @property
    def free(self) -> Mask:
        return self.qp.free(self.beta)

    @property
    def movable(self) -> Mask:
        """The free variables; but among many groups, not those that are alone in theirs."""
        free, group = self.free, self.qp.group
        if self.problem.has_many_groups:
            free &= (np.bincount(group[free], minlength=len(self.offsets)) > 1)[group]
        return free

    def violations(self, shift: Vector | float = 0.0) -> Vector:
        """The KKT violations, with `shift` added to the targets."""
        gradient = self.gradient + shift if np.ndim(shift) else self.gradient
        return kkt_violations(self.qp, self.beta, gradient, self.problem.every)

    def objective(self) -> float:
        return self.problem.objective(self.beta, self.gradient, self.offsets, self.multipliers)

    def estimate_gap(self) -> float:
        return estimated_gap(self.qp, self.beta, self.gradient, self.offsets)

    def candidate(self) -> Candidate:
        """The answer to the given problem, whose offsets, if it has groups, are not yet known."""
        return Candidate(self.problem.scattered(self.beta), self.whole_offsets())

    def whole_offsets(self) -> Vector:
        if isinstance(grouping := self.problem.reduction, Grouping):
            return grouping.offsets(self.offsets, self.multipliers)
        return np.zeros(len(self.offsets))

    def clear(self) -> None:
        """Go to β = 0, feasible or not."""
        self.offsets, coupling = np.zeros(len(self.qp.sums)), self.problem.coupling
        self.multipliers = np.zeros(len(coupling.sums) if coupling else 0)
        self.place(np.zeros(self.qp.size), self.qp.target.copy())

    def restart(self, dtype: Any = np.float64) -> None:
        """Go to a cold start. This is the one way to drop a start that was given."""
        self.start = self.start and "dropped"
        self.clear()
        if not self.qp.contains_zero:
            beta = self.problem.gathered(np.zeros(self.problem.whole.size))
            self.move(self.problem.every, beta, dtype)
            self.start_w(None)

    def place(self, beta: Vector, gradient: Vector | None) -> None:
        """Go to this β, whose gradient may be known."""
        self.beta, self._gradient = beta, gradient

    def move(
        self,
        variables: Indices,
        beta: Vector,
        dtype: Any = np.float64,
        among: Indices | None = None,
    ) -> None:
        """Set some of β, and update the gradient: all of it, or only `among` some variables."""
        problem, gradient, change = self.problem, self.gradient, beta - self.beta[variables]
        self.beta[variables], among = beta, problem.every if among is None else among
        gradient[among] -= problem.product(problem.subset(among), variables, change, dtype)
        gradient[variables] -= self.qp.ridge[variables] * change

    def watched(self) -> Indices:
        """Near the optimum, the variables whose gradients are worth keeping up to date."""
        return self.problem.every

    def step(self, variables: Indices, beta: Vector, steps: Sequence[Vector]) -> None:
        """Set some of β, and forget the gradient. The `steps` add up to the change, unrounded."""
        self.beta[variables] = beta
        self.forget_gradient()

    def shift_multipliers(self, change: Vector) -> None:
        if coupling := self.problem.coupling:
            self.multipliers = self.multipliers + change
            if self._gradient is not None:
                self._gradient += coupling.E @ change

    def forget_gradient(self) -> None:
        self._gradient = None

    def refresh(self, variables: Indices, precise: bool = False) -> Vector:
        """Work out some of the gradient afresh, and return how far each value may be off."""
        values, noise = self.evaluate(variables, precise)
        if variables is self.problem.every:
            self._gradient = values
        else:
            self.gradient[variables] = values
        return noise

    def evaluate(self, variables: Indices, precise: bool) -> tuple[Vector, Vector]:
        """Some of the gradient, from the data; and how far each value may be off."""
        subset = self.problem.subset(variables)
        return self._from_scores(variables, self._scores(subset.rows, precise)[:, subset.places])

    def centre_offsets(self, free: Indices, shift: Vector | float = 0.0) -> None:
        """Move the offsets so that the gradient is about −shift on `free`, which keeps digits."""
        gradient = self.gradient
        shifted = gradient + shift if isinstance(shift, np.ndarray) else gradient
        offsets = self.offsets + centring(self.qp, self.beta, shifted, free)
        gradient += (offsets - self.offsets)[self.qp.group]
        self.offsets = offsets

    def adopt(self, scores: Scores) -> None:
        """Take up the gradient after a certificate's pass, which gave these scores."""
        problem, table = self.problem, np.array([scores.high, scores.low, scores.error])
        if problem.whole.is_general:
            table = np.array([problem.signed(part) for part in table[:, problem.whole.rows]])
        elif scores.w is None:
            table = table[:, self.qp.rows]
        else:  # Its scores are not ours, if our features are centred.
            self.refresh(problem.every)
            return
        self._gradient = self._from_scores(problem.every, table)[0]

    @abstractmethod
    def step_keeping_gradient(
        self, variables: Indices, beta: Vector, steps: Sequence[Vector], among: Indices
    ) -> None:
        """`step`, for a caller that will read the gradient `among` some variables."""

    @abstractmethod
    def start_w(self, w: Vector | None) -> None:
        """Just after a `move`: take this w, or else the one that β gives."""

    @abstractmethod
    def align_w(self) -> None:
        """Make w agree with β, unless it does so already as closely as β's rounding allows."""

    @abstractmethod
    def w_is_rounding(self) -> bool:
        """Whether Σβφ is no more than the rounding of β could make of zero."""

    @abstractmethod
    def without_w(self, candidate: Candidate) -> Candidate:
        """The same β, beside the primal point w = 0."""

    @abstractmethod
    def _scores(self, rows: Indices, precise: bool) -> Matrix:
        """w·φ(x) at some data rows: the high parts, the low parts and the rounding allowances."""

    def _from_scores(self, variables: Indices, scores: Matrix) -> tuple[Vector, Vector]:
        high, low, error = self.problem.masked(scores, variables)
        ridged = self.qp.ridge[variables] * self.beta[variables]
        gradient = self.qp.residuals(high, low, self.offsets, variables) - ridged
        # A score's allowance is several times its usual error, and f is no finer than its terms.
        terms = np.abs(gradient) + np.abs(ridged) + np.abs(high)
        if coupling := self.problem.coupling:
            gradient += (coupling.E @ self.multipliers)[variables]
            terms += (coupling.sizes @ np.abs(self.multipliers))[variables]
        return gradient, error / 8 + EPSILON / 4 * terms


class KernelIterate(Iterate):
    """w is Σβφ, and is never written down."""

    def step_keeping_gradient(
        self, variables: Indices, beta: Vector, steps: Sequence[Vector], among: Indices
    ) -> None:
        self.move(variables, beta, among=among)

    def watched(self) -> Indices:
        if self.problem.whole.is_general:
            return self.problem.every
        self.centre_offsets(np.flatnonzero(self.free))
        violations = self.violations()
        return np.flatnonzero(self.free | (violations >= -WATCHED * abs(violations.max())))

    def start_w(self, w: Vector | None) -> None:
        pass

    def align_w(self) -> None:
        pass

    def w_is_rounding(self) -> bool:
        rows, coefs = self.problem.terms(self.problem.every, self.beta)
        square = coefs @ self.qp.gram.precise_scores(rows, rows, coefs)[0]
        size = float(np.abs(self.beta) @ self.problem.lengths)
        return bool(square <= np.square(ZERO_ROUNDINGS * EPSILON * size))

    def without_w(self, candidate: Candidate) -> Candidate:
        return replace(candidate, expansion=np.zeros(self.qp.gram.size))

    def _scores(self, rows: Indices, precise: bool) -> Matrix:
        gram, expansion = (
            self.qp.gram,
            np.bincount(*self.problem.terms(self.problem.every, self.beta)),
        )
        support = np.flatnonzero(expansion)
        scores = gram.precise_scores if precise else gram.scores
        return scores(rows, support, expansion[support].astype(np.float64))


class FeatureIterate(Iterate):
    """`w` is kept beside β, as working it out again would lose digits.

    It is a primal point in its own right, from which the gradient is evaluated. `step` carries it
    along; after `move` or `place`, `align_w` brings it back to β.
    """

    def __init__(self, problem: WorkingQP, features: FeatureTiles) -> None:
        self.features = features
        super().__init__(problem)

    def candidate(self) -> Candidate:
        return Candidate(self.problem.scattered(self.beta), self.whole_offsets(), self.w)

    def clear(self) -> None:
        super().clear()
        self.w = np.zeros(self.features.width)

    def step(self, variables: Indices, beta: Vector, steps: Sequence[Vector]) -> None:
        terms = self.problem.terms(np.tile(variables, len(steps)), np.concatenate(steps))
        self.w = self.w + self.features.precise_combine(*terms)[0]
        super().step(variables, beta, steps)

    def step_keeping_gradient(
        self, variables: Indices, beta: Vector, steps: Sequence[Vector], among: Indices
    ) -> None:
        self.step(variables, beta, steps)

    def start_w(self, w: Vector | None) -> None:
        if w is None:
            self.w = self._aligned_w()
        else:
            self.w = w.copy()
            self.forget_gradient()

    def align_w(self) -> None:
        if (w := self._aligned_w()) is not self.w:
            self.w = w
            self.forget_gradient()

    def implied_w(self, beta: Vector) -> tuple[Vector, Vector]:
        """Σβx, and how far the rounding of β could move each entry."""
        return self.features.precise_combine(*self.problem.terms(self.problem.every, beta))

    def w_is_rounding(self) -> bool:
        implied, rounding = self.implied_w(self.beta)
        return bool((np.abs(implied) <= ZERO_ROUNDINGS * rounding).all())

    def without_w(self, candidate: Candidate) -> Candidate:
        return replace(candidate, w=np.zeros_like(self.w))

    def _aligned_w(self) -> Vector:
        implied, rounding = self.implied_w(self.beta)
        return implied if (np.abs(self.w - implied) > 2 * rounding).any() else self.w

    def _scores(self, rows: Indices, precise: bool) -> Matrix:
        scores = self.features.precise_times(rows, self.w)
        _, _, sizes = scores
        sizes *= EPSILON**2 if precise else EPSILON
        return scores


def iterate_for(problem: WorkingQP) -> Iterate:
    features = problem.qp.gram.feature_tiles
    return KernelIterate(problem) if features is None else FeatureIterate(problem, features)

"""The dual QP, and a candidate answer to it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, TINY, Indices, Mask, Vector
from svmqp.kernels.convexity import Convexity
from svmqp.kernels.gram import Gram
from svmqp.numerics.compiling import inlined
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.products import precise_add_rows, precise_times
from svmqp.numerics.rows import Rows, as_rows

# An equality that misses by fewer roundings of its terms than this holds as well as it can.
EQUALITY_SLACK = 32 * EPSILON
_KINDS = (np.intp, *[np.float64] * 5, np.intp, np.float64)


class Terms(NamedTuple):
    """A `DualQP` as the plain arrays that compiled code takes. Its Gram matrix goes beside it."""

    rows: Indices
    target: Vector
    target_low: Vector
    lower: Vector
    upper: Vector
    ridge: Vector
    group: Indices
    sums: Vector
    intercept_scaling: float
    constant: float


@inlined
def residual(target: Any, target_low: Any, offset: Any, high: Any, low: Any) -> Any:
    """u = t + μ − f, from a double-double target and score, with no cancellation."""
    level, rest = two_sum(target, offset)
    return (level - high) + ((rest + target_low) - low)


@inlined
def best_response(u: Any, lower: Any, upper: Any, ridge: Any) -> Any:
    """The β at which a loss is attained: its slope."""
    return np.minimum(np.maximum(u / np.maximum(ridge, TINY), lower), upper)


@dataclass(frozen=True, eq=False)
class DualQP:
    """max tᵀβ − ½βᵀ(K + diag(r))β over lower ≤ β ≤ upper, with Σβ over each group fixed.

    Variable v belongs to the data row `rows[v]`, so w = Σ βᵥ φ(x[rows[v]]). Its primal is

        min ½‖w‖² + Σᵥ lossᵥ(uᵥ) − Σ_g μ_g sums[g],     uᵥ = tᵥ − w·φ(xᵥ) + μ[group[v]],

    where lossᵥ(u) is the largest uβ − ½rᵥβ² over v's box, and the offsets μ play the part of b.

    A finite `intercept_scaling` s frees the one sum: the dual loses ½s²(Σβ)², which is K + s², and
    the primal gains ½(μ/s)². So s = 0 means no intercept.

    The general dual has `equalities` in place of groups: a sparse B with Bᵀβ = sums, so that
    u = t − w·φ + Bμ. Its boxes may be any intervals, and its rows may be functionals.
    """

    gram: Gram
    rows: Indices
    target: Vector
    lower: Vector
    upper: Vector
    ridge: Vector
    group: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    sums: Vector = field(default_factory=lambda: np.empty(0))
    intercept_scaling: float = math.inf
    #: What rounding took from the targets; the true t is target + target_low.
    target_low: Vector | float = 0.0
    #: B, as a CSR array of variables by equalities.
    equalities: Any = None
    #: Added to both objectives.
    constant: float = 0.0

    @property
    def is_general(self) -> bool:
        return self.equalities is not None

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def fixes_sums(self) -> bool:
        return self.intercept_scaling == math.inf

    @property
    def is_balanced(self) -> bool:
        """Whether Σβ = 0 on the feasible set, so that translating the features changes only b."""
        return self.fixes_sums and not self.is_general and sum(self.sums.tolist()) == 0

    @cached_property
    def terms(self) -> Terms:
        """Numba compiles again for each mix of read-only and writable arrays, so none is mixed."""
        low = self.target_low if np.ndim(self.target_low) else np.zeros(self.size)
        arrays: Any = (self.rows, self.target, low, self.lower, self.upper, self.ridge, self.group)
        plain: Any = (
            array if array.flags.carray and array.dtype == kind else np.array(array, kind)
            for array, kind in zip((*arrays, self.sums), _KINDS, strict=True)
        )
        return Terms(*plain, float(self.intercept_scaling), float(self.constant))  # type: ignore[call-arg]

    @cached_property
    def is_hard(self) -> bool:
        """Whether any loss is a constraint, so that the dual may be unbounded."""
        return bool(np.isinf(self.upper - self.lower)[self.ridge == 0].any())

    @cached_property
    def members(self) -> list[Mask | slice]:
        """An index for each group's variables."""
        if len(self.sums) == 1:
            return [slice(None)]
        return [self.group == group for group in range(len(self.sums))]

    @cached_property
    def side(self) -> Vector:
        """The sign of the residuals that are forbidden, or that alone cost something; else 0."""
        return np.where(
            self.hard_side, self.hard_side, np.sign(np.sign(self.upper) + np.sign(self.lower))
        )

    @cached_property
    def hard_side(self) -> Vector:
        """The sign of the residuals that a hard constraint forbids; 0 for neither, or both."""
        return np.where(self.ridge == 0, 1.0 * np.isinf(self.upper) - np.isinf(self.lower), 0.0)

    @cached_property
    def hard_slopes(self) -> Vector:
        """Each loss's slope on the side that its hard constraint allows."""
        return np.where(
            self.hard_side > 0, self.lower, np.where(self.hard_side < 0, self.upper, 0.0)
        )

    @cached_property
    def interpolates(self) -> bool:
        """Whether the losses forbid residuals of both signs."""
        return self.is_hard and not self.hard_side.any()

    @cached_property
    def contains_zero(self) -> bool:
        """Whether β = 0 is feasible."""
        return not self.sums.any() and bool(self.lower.max() <= 0 <= self.upper.min())

    def convexity(self) -> Convexity:
        """How the QP was found to be convex, or `NotConvexError`."""
        return self.gram.convexity(self.is_balanced)

    def scaled(self, factor: float) -> "DualQP":
        """With no targets and no ridge: the QP whose optimum is `factor` times this one's."""
        return replace(
            self, lower=self.lower * factor, upper=self.upper * factor, sums=self.sums * factor
        )

    def free(self, beta: Vector) -> Mask:
        return (self.lower < beta) & (beta < self.upper)

    def per_row(self, beta: Vector) -> Vector:
        """Each data row's coefficient in w."""
        return np.bincount(self.rows, beta, self.gram.size).astype(np.float64, copy=False)

    def residuals(
        self, high: Vector, low: Vector, offsets: Vector, which: Indices | slice
    ) -> Vector:
        """u for some variables, from their double-double scores."""
        target_low = self.target_low[which] if np.ndim(self.target_low) else 0.0  # type: ignore[index]
        if self.is_general:
            terms = np.empty((3, self.size))
            precise_times(self._equality_rows, np.arange(self.size), offsets.copy(), terms)
            shifts, target_low = terms[0, which], terms[1, which] + target_low
        else:
            shifts = offsets[self.group[which]]
        return np.asarray(residual(self.target[which], target_low, shifts, high, low))

    def offset_sizes(self, offsets: Vector) -> Vector:
        """The size of the terms that μ adds to each u."""
        sizes = np.abs(offsets)
        return abs(self.equalities) @ sizes if self.is_general else sizes[self.group]

    def equality_excess(self, beta: Vector) -> Vector:
        """Bᵀβ − sums, rounded once."""
        high, low, _ = self._equality_totals(beta)
        return np.asarray(high + low)

    def meets_equalities(self, beta: Vector) -> bool:
        """Whether Bᵀβ = sums to within the rounding of its terms, or of β as a whole."""
        high, low, sizes = self._equality_totals(beta)
        sizes += self.equality_scales * np.linalg.norm(beta)
        return bool((np.abs(high + low) <= EQUALITY_SLACK * sizes).all())

    @cached_property
    def equality_scales(self) -> Vector:
        """Each equality's largest coefficient; 1 if it has none."""
        rows, scales = self._equality_rows, np.zeros(len(self.sums))
        np.maximum.at(scales, rows.columns, np.abs(rows.values))
        return np.where(scales > 0, scales, 1.0)

    def best_response(self, residuals: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.asarray(best_response(residuals, self.lower, self.upper, self.ridge))

    def _equality_totals(self, beta: Vector) -> Vector:
        totals = np.zeros((3, len(self.sums)))
        totals[0] = -self.sums
        precise_add_rows(self._equality_rows, np.arange(self.size), beta.copy(), totals)
        return totals

    @cached_property
    def _equality_rows(self) -> Rows:
        return as_rows(self.equalities.astype(np.float64))


@dataclass(frozen=True, eq=False)
class Candidate:
    """A dual point β and a primal point (w, μ). Neither need be feasible.

    The primal point is `w` for explicit features, else Σ expansion[i] φ(xᵢ) over the data rows.
    With neither given, it is the w that β implies.
    """

    beta: Vector
    offsets: Vector
    w: Vector | None = None
    expansion: Vector | None = None

"""The engine's working copy of the dual QP, and the products that the methods need of it."""

import math
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import TINY, Indices, Vector
from svmqp.engine.coupling import Coupling
from svmqp.engine.optimality import dual_objective
from svmqp.kernels.base import as_decimals
from svmqp.kernels.gram import Gram
from svmqp.kernels.standard import Linear
from svmqp.numerics.centring import exactly_centred
from svmqp.numerics.lanes import aligned
from svmqp.qp import DualQP, Grouping, Merge, feasible

# In a problem that is not small, merging this share of the rows costs more than it saves.
FEW_COPIES, SMALL = 0.03, 500
# With more groups than this, no pass over the variables is made for one alone.
FEW_GROUPS = 12
# A group of up to this many variables is short.
SHORT_GROUP = 64
# A β whose rounding moves the gradient by this share of the targets may have run along a ray.
RUNAWAY = 1e-3
# The targets are taken to be at least what this share of all the boxes and sums would move.
TOTAL_SHARE = 0.01
# A box this many times wider than most is of another kind.
HEAVY = 8.0


class Subset(NamedTuple):
    """Some variables, their data rows listed once each, and each variable's place in that list."""

    variables: Indices
    rows: Indices
    places: Indices | slice


class WorkingQP:
    """`qp` is `whole` with duplicates merged, far features centred, and its sums always fixed.

    Where the intercept is penalised or absent, one more variable with a ridge of s² takes up Σβ.
    It is the last, and has no features: its entry in `qp.rows` only holds a place. The methods
    here allow for that, so that no other code has to.

    A general dual's equalities are sorted into groups and a `coupling`. The same last variable
    takes up the sum of the variables that are in no group.
    """

    def __init__(self, whole: DualQP) -> None:
        self.whole = whole
        self.reduction: Grouping | Merge
        if whole.is_general:
            self.reduction = Grouping(whole)
        else:
            self.reduction = Merge(whole, whole.gram.first_copy, FEW_COPIES * (whole.size > SMALL))
        qp = self.reduction.qp
        self._featured, self._shares_rows = qp.size, whole.size > qp.gram.size
        if whole.is_balanced and qp.gram.features is not None:
            centred = exactly_centred(qp.gram.features)
            qp = qp if centred is qp.gram.features else replace(qp, gram=Gram(Linear(), centred))
        grouping = self.reduction if isinstance(self.reduction, Grouping) else None
        if not qp.fixes_sums or (grouping and grouping.has_open_group):
            qp = _with_intercept_variable(qp)
        self.qp, self.every = qp, np.arange(qp.size)
        self._all = self._subset(self.every)
        self.lengths = self.masked(qp.gram.lengths[qp.rows], self.every)
        self.has_many_groups = len(qp.sums) > FEW_GROUPS
        self.coupling: Coupling | None = None
        if grouping and len(grouping.coupled_sums):
            self.coupling = Coupling(grouping.coupling, grouping.coupled_sums, self.stiffness)
        self.may_be_unbounded = may_be_infeasible(whole) and not whole.hard_slopes.any()

    def gathered(self, beta: Vector) -> Vector:
        """The given problem's β as the working copy's, in its box and with its groups' sums."""
        qp, beta = self.reduction.qp, self.reduction.gather(beta)
        if self._featured == self.qp.size:
            return feasible(qp, beta)
        beta = np.clip(beta, qp.lower, qp.upper)
        return feasible(self.qp, np.append(beta, -beta[qp.group == len(qp.sums) - 1].sum()))

    def scattered(self, beta: Vector) -> Vector:
        return self.reduction.scatter(beta[: self._featured])

    def signed(self, values: Vector) -> Vector:
        """A general dual's scores or shifts, one for each variable, as the working copy's."""
        return np.append(self.reduction.gather(values), np.zeros(self.qp.size - self._featured))

    def objective(
        self, beta: Vector, gradient: Vector, offsets: Vector, multipliers: Vector
    ) -> float:
        """The dual at β, from its gradient."""
        value = dual_objective(self.qp, beta, gradient, offsets)
        return value - float(multipliers @ (beta @ self.coupling.E)) / 2 if self.coupling else value

    def has_run_away(
        self, beta: Vector, dtype: Any, variables: Indices | slice = slice(None)
    ) -> bool:
        """Whether a general dual's β is so large that rounding would swamp its gradient."""
        if not (self.whole.is_general and self.whole.is_hard):
            return False
        return not (np.abs(beta) * self._exposure[variables]).max() < RUNAWAY / np.finfo(dtype).eps

    @cached_property
    def unit(self) -> float:
        """The size of a typical target."""
        sizes = np.abs(self.qp.target[self.qp.target != 0])
        return float(np.median(sizes)) if len(sizes) else 1.0

    @cached_property
    def heavy(self) -> Indices:
        """A general dual's variables with far wider boxes than most, such as a constraint's.

        Each may have to balance all the others together.
        """
        if not self.whole.is_general:
            return self.every[:0]
        qp = self.qp
        widths = np.minimum(qp.upper - qp.lower, self.unit / np.maximum(qp.ridge, TINY))
        return np.flatnonzero((widths > HEAVY * np.median(widths)) & (qp.ridge == 0))

    @cached_property
    def _exposure(self) -> Vector:
        """For each hard constraint, the share of the targets by which a unit of β moves them."""
        qp = self.qp
        is_hard = self.masked((qp.ridge == 0) & np.isinf(qp.upper - qp.lower), self.every)
        ends = np.abs([qp.lower, qp.upper]).max(axis=0)
        # A ridge holds a variable as a box would.
        ends[qp.ridge > 0] = np.minimum(ends[qp.ridge > 0], self.unit / qp.ridge[qp.ridge > 0])
        total = (
            np.abs(self.whole.sums / self.whole.equality_scales).sum() + ends[ends < np.inf].sum()
        )
        size = np.abs(qp.target).max() + self.stiffness * total * TOTAL_SHARE
        return np.asarray(is_hard * self.stiffness / np.maximum(size, TINY))

    @cached_property
    def stiffness(self) -> Vector:
        """How far a unit of each β moves its own gradient, counting its box as a ridge."""
        qp, widths = self.qp, self.qp.upper - self.qp.lower
        own = self.lengths**2 + qp.ridge + self.unit / np.where(widths > 0, widths, np.inf)
        usual = np.median(own[own > 0]) if own.any() else self.unit / (np.abs(qp.sums).max() or 1.0)
        return np.where(own > 0, own, usual)

    def subset(self, variables: Indices) -> Subset:
        return self._all if variables is self.every else self._subset(variables)

    def masked(self, values: Vector, variables: Indices) -> Vector:
        """Values from the rows of variables in order, with 0 for one that has no features."""
        if variables[-1] == self._featured:
            values[..., -1] = 0
        return values

    def data_rows(self, variables: Indices) -> Indices:
        """For variables in order, the rows of the first so many: those that have features."""
        return self.qp.rows[variables[:-1] if variables[-1] == self._featured else variables]

    def terms(self, variables: Indices, coefs: Vector) -> tuple[Indices, Vector]:
        """The data rows and coefficients of Σ coefs φ(x) over these variables, less any zeros."""
        used = (coefs != 0) & (variables < self._featured)
        return self.qp.rows[variables[used]], coefs[used]

    def product(self, subset: Subset, variables: Indices, coefs: Vector, dtype: Any) -> Vector:
        """K[subset, variables] @ coefs"""
        rows, coefs = self.terms(variables, coefs)
        if not len(rows):
            return np.zeros(len(subset.variables))
        values = self.qp.gram.tiles.product(subset.rows, rows, coefs.astype(dtype))
        return self.masked(values[subset.places], subset.variables)

    def hessian(self, variables: Indices, dtype: Any) -> Any:
        """K + diag(r) on some variables, with its rows padded to whole lanes by zeros."""
        count, rows = len(variables), self.qp.rows[variables]
        H = aligned(count, count, dtype)
        self.qp.gram.tiles.fill(H, rows, rows)
        H[:, count:] = 0
        self._mask_block(H, variables, 0)
        H.ravel()[:: H.shape[1] + 1] += self.qp.ridge[variables]
        return H

    def decimal_hessian(self, variables: Indices) -> Any:
        H = self.qp.gram.decimal_block(self.qp.rows[variables])
        self._mask_block(H, variables, Decimal(0))
        H[np.diag_indices(len(H))] += as_decimals(self.qp.ridge[variables])
        return H

    def _mask_block(self, H: Any, variables: Indices, zero: Any) -> None:
        if self._featured < self.qp.size:
            place = np.flatnonzero(variables == self._featured)
            H[place, :] = H[:, place] = zero

    def _subset(self, variables: Indices) -> Subset:
        rows = self.qp.rows[variables]
        if not self._shares_rows:
            return Subset(variables, rows, slice(None))
        used = np.zeros(self.qp.gram.size, bool)
        used[rows] = True
        return Subset(variables, np.flatnonzero(used), (np.cumsum(used) - 1)[rows])


def may_be_infeasible(qp: DualQP) -> bool:
    """Whether there are hard constraints that neither w = 0 nor the kernel is sure to meet."""
    if qp.is_general:
        return False  # Its rays are another matter: see `refuse_if_ray`.
    return qp.is_hard and float(qp.hard_side @ qp.target) >= 0 and not qp.gram.kernel.separates


def _with_intercept_variable(qp: DualQP) -> DualQP:
    return DualQP(
        qp.gram,
        rows=np.append(qp.rows, 0),
        target=np.append(qp.target, 0.0),
        lower=np.append(qp.lower, -math.inf),
        upper=np.append(qp.upper, math.inf),
        ridge=np.append(qp.ridge, 0.0 if qp.fixes_sums else qp.intercept_scaling**2),
        group=np.append(qp.group, len(qp.sums) - 1),
        sums=qp.sums,
        target_low=np.append(qp.target_low, 0.0) if np.ndim(qp.target_low) else 0.0,
    )

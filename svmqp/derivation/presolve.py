"""Removing short equalities from a dual, as an LP's presolve does (Andersen and Andersen, 1995).

Each constraint of the primal has a variable β, and each unknown x with no square in the cost has an
equality. Most such unknowns are slacks, whose equalities only say that some β lies in a box. Every
reduction solves an equality for one of its variables, and substitutes that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.derivation import elimination
from svmqp.derivation.elimination import Equalities
from svmqp.numerics.doubled import dot
from svmqp.numerics.rows import Rows, as_rows

# Substituting an equation with more entries than this into many others would fill the matrix.
SHORT_ROW = 8
MOST_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Dual:
    """max targetᵀβ + value, less squares of the entries of Gᵀβ + constants; some must be 0 instead.

    G has a row for each variable and a column for each unknown of the primal.
    """

    G: Any
    constants: Vector
    target: Vector
    value: float
    lower: Vector
    upper: Vector
    #: The columns that are equalities, and those of them that may be removed.
    is_equality: Mask
    is_removable: Mask
    #: The columns whose square is charged for by itself, unlike a function's values.
    is_squared: Mask

    @cached_property
    def rows(self) -> Rows:
        return as_rows(self.G if self.G.has_sorted_indices else self.G.sorted_indices())

    @cached_property
    def counts(self) -> Indices:
        """Each column's number of terms."""
        return elimination.column_counts(self.rows)

    @cached_property
    def lengths(self) -> Indices:
        """Each row's."""
        return np.asarray(np.diff(self.G.indptr))

    def columns(self, which: Indices, divisors: Vector) -> Any:
        """G[:, which], each over its divisor."""
        return elimination.picked_columns(self.rows, which, divisors, int(self.counts[which].sum()))

    def equalities(self, count: int) -> Equalities:
        """The removable ones with this many terms."""
        return elimination.disjoint(self.rows, self.is_removable & (self.counts == count), count)

    def opposition(self, columns: Indices, sides: Any, gains: Matrix) -> Vector:
        """For pairs of variables that need never both be positive, the λ < 0 that makes the first's
        row λ × the second's, but for their own column. NaN for any other pair."""
        ratios = elimination.ratios(self.rows, columns, *sides)
        fits = (ratios < 0) & (gains[0] - ratios * gains[1] <= 0) & ~self.lower[sides].any(axis=0)
        return np.where(fits, ratios, np.nan)

    def ridges(self) -> Mask:
        """The squared columns in which one variable at most is not 0."""
        is_ridge = self.is_squared & (self.counts <= 1)
        is_pair = self.is_squared & (self.counts == 2) & (self.constants == 0)
        columns, sides, coefs = elimination.disjoint(self.rows, is_pair, 2)
        ratios = self.opposition(columns, sides, self.target[sides])
        is_ridge[columns] = (ratios < 0) & (coefs[0] * coefs[1] > 0)
        return is_ridge


class Reduction(NamedTuple):
    equalities: Equalities
    #: The boxes that result, and the point that each variable is afterwards measured from.
    lower: Vector
    upper: Vector
    origin: Vector | None = None
    #: Variables that stay at that point.
    held: Indices = np.empty(0, np.intp)
    #: Where each equality's other two variables are the sides of a tube, their `opposition`.
    ratios: Vector | None = None


class _Step(NamedTuple):
    """β is `base`, plus the new variables at `kept`, and what the equalities then ask for."""

    before: Dual
    equalities: Equalities
    kept: Indices
    base: Vector
    ratios: Vector | None


class Presolved:
    """`dual` is what is left of the given one. `restored` and `fill` are the way back."""

    def __init__(self, dual: Dual, earlier: Sequence[_Step] = ()) -> None:
        self.dual, self._steps = dual, list(earlier)
        for _ in range(MOST_ROUNDS):
            done = len(self._steps)
            for rule in (_pairs, _opposites, _capped, _free_variables, _singles):
                if self.dual.is_removable.any():
                    self._apply(rule(self.dual))
            if len(self._steps) == done:
                break
        self._apply(_dominated(self.dual))

    def holding(self, variable: int, value: float) -> "Presolved":
        """With one variable held at a value, and whatever that lets presolve remove."""
        dual, origin = self.dual, value * np.eye(1, len(self.dual.target), variable)[0]
        held = Reduction(elimination.NONE, dual.lower, dual.upper, origin, np.array([variable]))
        rest, step = _reduced(dual, held)
        return Presolved(rest, [*self._steps, step])

    def restored(self, beta: Vector, is_direction: bool = False) -> Vector:
        """The given dual's variables, from those that are left."""
        for dual, (columns, variables, coefs), kept, base, ratios in reversed(self._steps):
            whole = np.zeros(len(base))
            whole[kept] = beta
            if ratios is not None:  # What the two sides have in common does nothing.
                first, second = sides = whole[variables[1:]]
                net = np.maximum([first + second / ratios, second + first * ratios], 0.0)
                whole[variables[1:]] = np.where(ratios < 0, net, sides)
            whole[variables[0]] = 0.0 - (whole @ dual.G)[columns] / coefs[0]
            # Rounding must not take a multiplier past 0.
            beta = whole if is_direction else np.clip(whole + base, dual.lower, dual.upper)
        return beta

    def reduced(self, beta: Vector) -> Vector:
        for step in self._steps:
            beta = (beta - step.base)[step.kept]
        return beta

    def fill(self, x: Vector, is_direction: bool = False) -> None:
        """Give each removed unknown, 0 so far, its best value for the others as they are."""
        for dual, (columns, variables, coefs), *_ in reversed(self._steps):
            residuals = (0.0 if is_direction else dual.target) - dual.G @ x
            elimination.best_kinks(
                columns, variables, coefs, residuals, dual.lower, dual.upper, dual.constants, x
            )

    def _apply(self, reduction: Reduction | None) -> None:
        if reduction is not None and len(reduction.equalities.columns) + len(reduction.held):
            self.dual, step = _reduced(self.dual, reduction)
            self._steps.append(step)


def _reduced(dual: Dual, reduction: Reduction) -> tuple[Dual, _Step]:
    columns, variables, coefs = equalities = reduction.equalities
    pivots, is_kept = variables[0], np.ones(len(dual.target), bool)
    is_kept[pivots] = is_kept[reduction.held] = False
    kept, is_left = np.flatnonzero(is_kept), np.ones(len(dual.constants), bool)
    is_left[columns] = False
    base, sums = np.zeros(len(is_kept)), dual.constants
    if reduction.origin is not None:
        base, sums = reduction.origin, reduction.origin @ dual.G + sums
    base[pivots] = 0.0 - sums[columns] / coefs[0]
    G, target = elimination.substituted(dual.rows, dual.target, equalities, kept)
    rest = replace(
        dual,
        G=G,
        constants=elimination.constants_at(dual.rows, base, dual.constants, is_left),
        target=target,
        value=dual.value + dot(base, dual.target),
        lower=(reduction.lower - base)[kept],
        upper=(reduction.upper - base)[kept],
        is_equality=dual.is_equality & is_left,
        is_removable=dual.is_removable & is_left,
    )
    # A copy leaves behind what the dual has cached.
    return rest, _Step(replace(dual), equalities, kept, base, reduction.ratios)


def _singles(dual: Dual) -> Reduction | None:
    """An equality of one term fixes its variable. One that the box forbids is left."""
    columns, (v,), (coefs,) = found = dual.equalities(1)
    value = -dual.constants[columns] / coefs
    fits = (dual.lower[v] <= value) & (value <= dual.upper[v])
    return Reduction(found.where(fits), dual.lower, dual.upper)


def _pairs(dual: Dual) -> Reduction | None:
    """An equality of two terms, such as a hinge's α + μ = C, is a box on one of them."""
    columns, (pivots, others), (own, other) = found = dual.equalities(2)
    if not len(columns):
        return None
    lower, upper, origin = dual.lower.copy(), dual.upper.copy(), None
    fits = elimination.narrow_boxes(*found, dual.constants, lower, upper)
    if (dual.lengths[pivots] > 1).any():
        # For |r| or max(τr, (τ − 1)r) both rows are multiples of one, and leave no constant.
        ratio, origin = elimination.ratios(dual.rows, columns, pivots, others), np.zeros(len(lower))
        with np.errstate(divide="ignore", invalid="ignore"):
            balanced = ratio * dual.constants[columns] / (own - ratio * other)
        origin[others] = np.where(np.isfinite(balanced) & fits, balanced, 0.0)
    return Reduction(found.where(fits), lower, upper, origin)


def _opposites(dual: Dual) -> Reduction | None:
    """The two sides of a tube share a slack. Never both in use, each can have its own box."""
    columns, variables, coefs = found = dual.equalities(3)
    if not len(columns):
        return None
    slack, sides = variables[0], variables[1:]
    # With the equality's sign chosen so that the sides' coefficients are positive.
    sign = np.sign(coefs[1])
    signed, constants = coefs * sign, dual.constants[columns] * sign
    totals = [-(signed[0] * end[slack] + constants) for end in (dual.lower, dual.upper)]
    gains = dual.target[sides] - dual.target[slack] / coefs[0] * coefs[1:]
    ratios = dual.opposition(columns, sides, gains)
    fits = (ratios < 0) & (signed[2] > 0) & (np.minimum(*totals) <= 0) & (np.maximum(*totals) >= 0)
    # A slack that is in other terms too can go only if it has no limit, and then nothing is netted.
    is_plain = dual.lengths[slack] == 1
    fits &= is_plain | (np.isinf(np.maximum(*totals)) & (dual.lengths[slack] <= SHORT_ROW))
    ratios[~is_plain] = np.nan
    upper, most = dual.upper.copy(), np.maximum(*totals)[fits] / signed[1:, fits]
    upper[sides[:, fits]] = np.minimum(upper[sides[:, fits]], most)
    return Reduction(found.where(fits), dual.lower, upper, ratios=ratios[fits])


def _capped(dual: Dual) -> Reduction | None:
    """A slack with two bounds gives α = C − μ + λ. Only one of μ and λ is ever in use, so α's box
    becomes a box on each, and they take its place."""
    columns, variables, coefs = dual.equalities(3)
    longest_first = np.argsort(-dual.lengths[variables], axis=0, kind="stable")
    variables = np.take_along_axis(variables, longest_first, 0)
    coefs = np.take_along_axis(coefs, longest_first, 0)
    pivots, sides = variables[0], variables[1:]
    # The pivot is `level` plus each side times its rate.
    level, rates = -dual.constants[columns] / coefs[0], -coefs[1:] / coefs[0]
    is_bound = (dual.lengths[sides] == 1) & (dual.lower[sides] == 0) & np.isinf(dual.upper[sides])
    fits = is_bound.all(axis=0) & (rates[0] * rates[1] < 0)
    fits &= (dual.target[sides] / np.abs(rates)).sum(axis=0) <= 0
    fits &= (dual.lower[pivots] <= level) & (level <= dual.upper[pivots])
    most = (np.where(rates > 0, dual.upper[pivots], dual.lower[pivots]) - level) / rates
    upper, origin = dual.upper.copy(), np.zeros(len(dual.target))
    upper[sides[:, fits]] = most[:, fits]
    origin[sides[:, fits]] = np.clip(-level / rates, 0.0, most)[:, fits]
    return Reduction(Equalities(columns, variables, coefs).where(fits), dual.lower, upper, origin)


def _dominated(dual: Dual) -> Reduction | None:
    """In pos(r)², the bound t ≥ 0 never binds: its multiplier could only add to the square."""
    is_lone = (dual.lengths == 1) & (dual.lower == 0) & (dual.target <= 0)
    if not is_lone.any() or not dual.is_squared.any():
        return None
    entries = dual.G.tocoo()
    v, column, signs = entries.row, entries.col, np.sign(entries.data)
    # A column's terms all have one sign if their signs add up to their number.
    votes = np.bincount(column, signs * (dual.lower[v] >= 0), len(dual.constants))
    agrees = dual.is_squared & (np.abs(votes) == dual.counts) & (votes * dual.constants >= 0)
    held = v[is_lone[v] & agrees[column] & (dual.counts[column] > 1)]
    return Reduction(elimination.NONE, dual.lower, dual.upper, held=held)


def _free_variables(dual: Dual) -> Reduction | None:
    """An unknown that an equation defines is replaced by its definition."""
    free = np.flatnonzero(np.isinf(dual.lower) & np.isinf(dual.upper))
    if not len(free):
        return None
    entries, counts = dual.G[free].tocoo(), dual.counts
    v, column = free[entries.row], entries.col
    is_short = (dual.lengths[v] <= SHORT_ROW) | (counts[column] <= 3)
    at = np.flatnonzero(dual.is_removable[column] & is_short)
    choices = np.bincount(v[at], minlength=len(dual.target))
    # Each equation picks its rarest unknown, and each unknown the equation with the fewest others.
    for key, preference in ((v, counts[column]), (column, choices[v])):
        at = at[np.lexsort((preference[at], key[at]))]
        at = at[np.unique(key[at], return_index=True)[1]]
    is_pivot = np.isin(np.arange(len(dual.target)), v[at])
    at = at[np.bincount(column, is_pivot[v], len(counts))[column[at]] == 1]
    pivots = v[None, at].astype(np.intp)
    found = Equalities(column[at].astype(np.intp), pivots, entries.data[None, at])
    return Reduction(found, dual.lower, dual.upper)

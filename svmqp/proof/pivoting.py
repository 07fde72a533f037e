"""The exact optimum, by an active-set method in rational arithmetic.

It is the primal active-set method (Nocedal and Wright, 2006), with the rule of Bland (1977).

The basis is a set of variables whose KKT system is nonsingular; the others are held where they
are, at a bound or not. From a float64 optimum one solve usually ends it. Pivots decide what
float64 could not see: rows that are within a rounding of the margin, or of depending on others.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, nmod_mat

from svmqp.arrays import Indices
from svmqp.errors import TooLargeError
from svmqp.phrases import Phrase
from svmqp.proof.bounds import dual_bound
from svmqp.proof.gram import RigorousGram
from svmqp.proof.rational_qp import RationalQP
from svmqp.proof.rationals import ONE, ZERO, Numbers, Rational, common_denominator, objects, total
from svmqp.proof.record import UnprovableError

MOST_FREE_VARIABLES = 1000
# Work is counted, not timed, so that the result does not depend on the machine. A solve counts
# size³ × its entries' bits, and a unit is about a nanosecond.
USUAL_WORK, MOST_WORK = 2.5e10, 5e11
# What one rational operation in Python costs in those units, and what each further bit adds.
OPERATION_WORK, BIT_WORK = 1000, 0.03
# Columns that are independent modulo a prime are independent.
PRIME = 2**61 - 1


class Optimum(NamedTuple):
    beta: Numbers
    offsets: Numbers
    objective: Rational


class Pivoting:
    """`known` is a β whose `scores`, Kβ at the rows, are at hand. Only changes are multiplied."""

    def __init__(
        self, qp: RationalQP, gram: RigorousGram, known: Numbers, scores: Numbers, budget: float
    ) -> None:
        self.qp, self.gram, self.known, self.known_scores = qp, gram, known, scores
        self.targets = objects(v.target for v in qp.variables)
        self.ridges = objects(v.ridge for v in qp.variables)
        self.budget = budget

    def optimum(self, start: Numbers, order: Indices) -> Optimum:
        """From a feasible β. `order` lists the variables by how likely they are to be free."""
        qp, beta = self.qp, start.copy()
        basis, stalled = self._first_basis(beta, order), False
        while True:
            goal, offsets = self._stationary_point(beta, basis)
            step, blocker = self._advance(beta, basis, goal - beta[basis], ONE)
            if blocker is not None:
                basis, stalled = basis[basis != blocker], stalled or not step
                continue
            gradient, scale, objective = self._conditions(beta, offsets)
            wrong = [at for at, v in enumerate(qp.variables) if v.can_move(beta[at], gradient[at])]
            if not wrong and qp.is_feasible(beta):
                return Optimum(beta, self._centred(beta, offsets, gradient, scale), objective)
            # After a step of length zero, Bland's rule keeps the pivots from cycling.
            entering = wrong[0] if stalled else max(wrong, key=lambda at: abs(gradient[at]))
            basis, stalled = self._enter(beta, basis, entering, gradient[entering] / scale)

    def _first_basis(self, beta: Numbers, order: Indices) -> Indices:
        qp = self.qp
        free = order[[qp.variables[at].is_free(beta[at]) for at in order]]
        if len(free) > MOST_FREE_VARIABLES:
            raise TooLargeError(
                f"{len(free):,} variables are free, and the exact optimum is sought for up to "
                f"{MOST_FREE_VARIABLES:,}.",
                "Use the bounds.",
            )
        basis = free
        if len(free):
            # The KKT system is nonsingular where the vectors (φ(x), group) are independent.
            lifted = self._hessian(free)
            if qp.sums:
                lifted[qp.group[free, None] == qp.group[free]] += ONE
            echelon, rank = nmod_mat(fmpq_mat(lifted.tolist()).numer_denom()[0], PRIME).rref()
            leaders = [next(j for j in range(i, len(free)) if echelon[i, j]) for i in range(rank)]
            basis = free[leaders]
        for group in range(len(qp.sums)):
            if group not in qp.group[basis]:
                basis = np.append(basis, order[qp.group[order] == group][0])
        return basis

    def _stationary_point(self, beta: Numbers, basis: Indices) -> tuple[Numbers, Numbers]:
        """The best values of the basis, whatever their boxes, and the offsets."""
        qp, held = self.qp, beta.copy()
        held[basis] = ZERO
        gradient = self.targets[basis] - self._scores(held, ONE, qp.rows[basis])
        right = [*(gradient - qp.lift * total(held)), *(-excess for excess in qp.leftovers(held))]
        solved = self._solve(self._hessian(basis), basis, right)
        values, offsets = solved[: len(basis)], -solved[len(basis) :]
        return values, offsets if qp.sums else objects([-qp.lift * total([*held, *values])])

    def _conditions(self, beta: Numbers, offsets: Numbers) -> tuple[Numbers, Rational, Rational]:
        """The Lagrangian's slopes at β times a positive scale, that scale, and the objective.

        The scale clears the denominators, which spares every row a gcd of enormous numbers.
        """
        qp, scale = self.qp, fmpq(common_denominator([*beta, *offsets]))
        scaled = beta * scale
        scores = self._scores(beta, scale, np.arange(qp.n_samples))[qp.rows]
        gradient = (
            self.targets * scale - scores - self.ridges * scaled + (offsets * scale)[qp.group]
        )
        return gradient, scale, dual_bound(qp, scaled, total(scaled * scores), scale)

    def _enter(
        self, beta: Numbers, basis: Indices, entering: int, rate: Rational
    ) -> tuple[Indices, bool]:
        """Move one variable uphill, with the basis kept stationary; and whether nothing moved."""
        qp, moving = self.qp, np.append(basis, entering)
        hessian = self._hessian(moving)
        column = [*hessian[-1, :-1], *(int(qp.group[entering] == g) for g in range(len(qp.sums)))]
        response = self._solve(hessian[:-1, :-1], basis, column)
        curvature = hessian[-1, -1] - total(response * objects(column))
        direction = objects([*-response[: len(basis)], ONE]) * (1 if rate > 0 else -1)
        peak = abs(rate) / curvature if curvature else None
        step, blocker = self._advance(beta, moving, direction, peak)
        return moving[moving != blocker], not step

    def _advance(
        self, beta: Numbers, moving: Indices, direction: Numbers, step: Rational | None
    ) -> tuple[Rational, int | None]:
        """Take the step, or as much as the boxes allow, and say which variable stopped it."""
        blocker = None
        for at, slope in sorted(zip(moving.tolist(), direction, strict=True)):
            if slope and (end := self.qp.variables[at].end(slope)) is not None:
                room = (end - beta[at]) / slope
                if step is None or room < step:
                    step, blocker = room, at
        if step is None:
            raise UnprovableError(
                "In exact arithmetic these classes are not separable, so the hard margin has no "
                "optimum.",
                Phrase("Use {SoftMargin}."),
            )
        beta[moving] += direction * step
        return step, blocker

    def _centred(
        self, beta: Numbers, offsets: Numbers, gradient: Numbers, scale: Rational
    ) -> Numbers:
        """Each offset at the middle of its optimal range, or at that range's one finite end."""
        qp, offsets = self.qp, offsets.copy()
        for group in range(len(qp.sums)):
            members, ends = np.flatnonzero(qp.group == group), []
            for way, nearest in ((ONE, max), (-ONE, min)):
                slopes = [
                    gradient[at] for at in members if qp.variables[at].can_move(beta[at], way)
                ]
                ends += [nearest(slopes)] if slopes else []
            offsets[group] -= total(ends) / (max(len(ends), 1) * scale)
        return offsets

    def _scores(self, beta: Numbers, scale: Rational, rows: Indices) -> Numbers:
        """K[rows] @ β × scale"""
        change = self.qp.per_row((beta - self.known) * scale)
        terms = len(self.gram.points.used) if self.gram.has_features else np.count_nonzero(change)
        operations = 20 * len(beta) + len(rows) * min(int(terms), len(beta))
        self._spend(operations * (OPERATION_WORK + BIT_WORK * scale.height_bits()))
        scores: Numbers = self.known_scores[rows] * scale + self.gram.times([change], rows)[0].low
        return scores

    def _hessian(self, which: Indices) -> Numbers:
        self._spend(OPERATION_WORK * len(which) ** 2)
        hessian: Numbers = self.gram.block(self.qp.rows[which]) + self.qp.lift
        hessian[np.diag_indices(len(which))] += self.ridges[which]
        return hessian

    def _solve(self, hessian: Numbers, basis: Indices, right: list[Rational]) -> Numbers:
        """The Hessian bordered by the groups' sums, solved for one right-hand side."""
        qp, size = self.qp, len(right)
        border = (qp.group[basis, None] == np.arange(len(qp.sums))).astype(int).astype(object)
        corner = np.zeros((len(qp.sums), len(qp.sums)), dtype=object)
        system = np.block([[hessian, border], [border.T, corner]])
        bits = max((entry.height_bits() for entry in hessian.diagonal()), default=0)
        self._spend(size**3 * bits)
        matrix = fmpq_mat(size, size, system.ravel().tolist())
        return objects(matrix.solve(fmpq_mat(size, 1, right)).entries())

    def _spend(self, work: float) -> None:
        self.budget -= work
        if self.budget < 0:
            raise TooLargeError(
                "The exact optimum needs too much rational arithmetic: there are too many free "
                "rows, or too many pivots from this solution.",
                "Use the bounds.",
            )

"""Weak duality for a derived `Program`, in exact arithmetic. Presolve plays no part in it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq
from scipy import sparse

from svmqp.arrays import Vector
from svmqp.certificate import Scores
from svmqp.derivation import Function, Program
from svmqp.kernels import Linear
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import stacked
from svmqp.proof.bounds import squared_norm
from svmqp.proof.gram import Enclosure, RigorousGram, check_provable
from svmqp.proof.rationals import ZERO, Numbers, Rational, objects, rational, rationals, total
from svmqp.proof.simplex import EQUAL_TO_ZERO, FREE, NON_NEGATIVE, Tableau, Terms

# To meet a constraint exactly, a function may move by this share of its largest value, or of 1,
# along each of this many directions.
NUDGE, MOST_DIRECTIONS = rational(1e-9), 100


class _Function:
    """`columns` has its values that the terms use. An entry of w is its value at a unit vector."""

    def __init__(self, program: Program, function: Function) -> None:
        gram, self.columns = function.gram, function.values
        check_provable(gram.kernel)
        self.square = rational(program.squares[function.weights[0]])
        if gram.features is not None:
            in_terms = abs(program.M).sum(axis=0) + np.abs(program.costs)
            used = np.flatnonzero(in_terms[function.weights])
            units = sparse.eye_array(len(function.weights), format="csr")[used]
            gram = Gram(Linear(), stacked([gram.features, units]))
            self.columns = np.append(function.values, function.weights[used])
        self._gram = RigorousGram(gram)

    def expanded(self, coefs: Numbers) -> tuple[Enclosure, Rational]:
        """The values of w = Σ coefs φ, and at least ‖w‖²."""
        (values,) = self._gram.times([coefs], np.arange(len(coefs)))
        return values, squared_norm(coefs, values)

    def at(self, scores: Scores) -> tuple[Enclosure, Rational]:
        if scores.w is None:
            assert scores.expansion is not None
            return self.expanded(rationals(scores.expansion))
        values, norm = self._gram.weighted(scores.w)
        return Enclosure(values, values), norm


class RationalProgram:
    def __init__(self, program: Program) -> None:
        self._program, self._functions = program, [_Function(program, f) for f in program.functions]
        self._squares, self._costs, self._h = map(
            rationals, (program.squares, program.costs, program.h)
        )

    def lower_bound(self, multipliers: Vector) -> Rational | None:
        """The Lagrangian's least value, once the multipliers are repaired so that it has one."""
        program, tableau = self._program, Tableau()
        for value, is_free in zip(rationals(multipliers), program.is_equality, strict=True):
            tableau.add(*(value, FREE) if is_free else (max(value, ZERO), NON_NEGATIVE))
        columns = list(_lines(program.M.T))
        is_linear = (program.squares == 0) & ~program.is_functional
        for at in sorted(np.flatnonzero(is_linear), key=lambda at: len(columns[at])):
            tableau.require(columns[at], -self._costs[at], EQUAL_TO_ZERO)
        if not tableau.solve():
            return None
        exact = objects(tableau.values[: len(multipliers)])
        slopes = objects(_dot(column, exact) for column in columns) - self._costs
        curved = ~is_linear & ~program.is_functional
        gain = total(slopes[curved] ** 2 / self._squares[curved])
        gain += total(f.expanded(slopes[f.columns])[1] / f.square for f in self._functions)
        return rational(program.constant) - total(exact * self._h) - gain / 2

    def upper_bound(self, x: Vector, scores: Sequence[Scores]) -> Rational | None:
        """The objective at a feasible point beside this one, if one is found.

        A move of w changes its values by a known amount and an error, which the radii cover. The
        steps depend on the errors and the errors on the steps, continuously and within their
        bounds, so by Brouwer's theorem there are steps that agree with their own errors.
        """
        program, tableau = self._program, Tableau()
        middles, radii, norms = rationals(x), np.full(program.size, None), []
        for function, given in zip(self._functions, scores, strict=True):
            (low, high), norm = function.at(given)
            middles[function.columns], radii[function.columns] = (low + high) / 2, (high - low) / 2
            norms.append(norm)
        for middle, radius in zip(middles, radii, strict=True):
            tableau.add(middle, FREE, radius)
        rows = list(_lines(program.M))
        for at in np.lexsort((np.diff(program.M.indptr), ~program.is_equality)):
            tableau.require(
                rows[at], self._h[at], EQUAL_TO_ZERO if program.is_equality[at] else NON_NEGATIVE
            )
        #: For each function's moves: the step, and at least its direction's length and its cost.
        moves: list[list[tuple[int, Rational, Rational]]] = [[] for _ in self._functions]

        def add_moves(terms: Terms) -> None:
            for function, own in zip(self._functions, moves, strict=True):
                columns = function.columns.tolist()
                coefs = _rounded(objects(terms.get(at, ZERO) for at in columns))
                if len(own) == MOST_DIRECTIONS or not coefs.any():
                    continue
                (low, high), norm = function.expanded(coefs)
                changes = np.where(low == high, low, _rounded(low))
                errors = np.maximum(high - changes, changes - low)
                if changes.any():
                    reach = NUDGE * max(1, *abs(middles[columns])) / max(abs(changes))
                    step = tableau.add_move(zip(columns, changes, errors, strict=True), reach)
                    own.append((step, _root(norm), abs(total(self._costs[columns] * changes))))

        if not tableau.solve(add_moves):
            return None
        value, squares = rational(program.constant), self._squares * ~program.is_functional
        for at in np.flatnonzero((squares != 0) | (program.costs != 0)).tolist():
            value += max(
                (squares[at] * end / 2 + self._costs[at]) * end for end in tableau.ends(at)
            )
        for function, norm, own in zip(self._functions, norms, moves, strict=True):
            steps = [(max(map(abs, tableau.ends(step))), *rest) for step, *rest in own]
            moved = total(step * length for step, length, _ in steps)
            value += function.square / 2 * (norm + moved * (2 * _root(norm) + moved))
            value += total(step * cost for step, _, cost in steps)
        return value


def _lines(matrix: Any) -> Iterator[Terms]:
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    places, entries = matrix.indices.tolist(), rationals(matrix.data)
    for start, stop in pairwise(matrix.indptr):
        yield dict(zip(places[start:stop], entries[start:stop], strict=True))


def _dot(terms: Terms, values: Numbers) -> Rational:
    return total(coef * values[at] for at, coef in terms.items())


def _rounded(values: Numbers) -> Numbers:
    return rationals(values.astype(np.float64))


def _root(square: Rational) -> Rational:
    """At least the square root."""
    mantissa, exponent = arb(square).sqrt().upper().man_exp()
    return mantissa * fmpq(2) ** int(exponent)

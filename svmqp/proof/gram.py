"""Kernel values with no unknown error: rationals where the formula allows, and balls for exp."""

from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from svmqp.arrays import Indices, Vector
from svmqp.kernels import RBF, Kernel, Linear, Polynomial, Product, Scaled, Spectrum, Sum
from svmqp.kernels.gram import Gram
from svmqp.kernels.monomials import Monomials
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.proof.points import IntegerPoints
from svmqp.proof.rationals import Numbers, Rational, objects, rational, rationals, total, zeros
from svmqp.proof.record import UnprovableError

# The exponent is exact, so this leaves some 70 bits beyond what a float64 α can cancel.
BALL_BITS = 128
# A ball's ends are rounded outwards to this many binary places, twice float64's smallest
# exponent; exp(−10¹²) would otherwise be a fraction with 10¹² digits.
PLACES = 2200
# Kernel values held at a time, at some 150 bytes each.
TILE_VALUES = 100_000


class Enclosure(NamedTuple):
    """Rational bounds on each entry of a vector."""

    low: Numbers
    high: Numbers


class RigorousGram:
    """The Gram matrix of a kernel that is PSD by a theorem, as weak duality needs."""

    def __init__(self, gram: Gram) -> None:
        check_provable(gram.kernel)
        self.kernel = gram.kernel
        self.is_rational = not any(isinstance(each, RBF) for each in _leaves(gram.kernel))
        self.has_features = gram.features is not None
        self.points = IntegerPoints(gram.features if self.has_features else gram.X)
        self._X = gram.X

    def block(self, rows: Indices) -> Numbers:
        """K[rows, rows], for a rational kernel."""
        return self._values(self.kernel, self.points.products_with(rows)(rows), rows, rows)

    def weighted(self, w: Vector) -> tuple[Numbers, Rational]:
        """w·φ(x) at every row, and ‖w‖²."""
        if not isinstance(kernel := self.kernel, Monomials):
            values = self.points.times(rationals(w[self.points.used]), np.arange(self.points.count))
            return values, total(rationals(w[w != 0]) ** 2)
        # √a is irrational, so the model is the polynomial whose coefficients have it to 32 digits.
        coefs = rationals(w) * sum(map(rationals, kernel.roots))
        rows = (rationals(np.append(1.0, x)) for x in dense(self._X))
        values = objects(row[kernel.factors].prod(axis=1) @ coefs for row in rows)
        return values, total(coefs**2 / objects(map(rational, kernel.coefficients)))

    def times(self, vectors: list[Numbers], rows: Indices) -> list[Enclosure]:
        """K[rows] @ each vector, in one pass."""
        if self.has_features:
            scores = [self.points.times(self.points.combine(coefs), rows) for coefs in vectors]
            return [Enclosure(values, values) for values in scores]
        coefs = np.column_stack(vectors)
        support = np.flatnonzero((coefs != 0).any(axis=1))
        if not len(support) or not len(rows):
            return [Enclosure(zeros(len(rows)), zeros(len(rows))) for _ in vectors]
        matrix = fmpq_mat if self.is_rational else arb_mat
        products, step = self.points.products_with(support), -(-TILE_VALUES // len(support))
        entries = []
        with ctx.workprec(BALL_BITS):
            right = matrix(coefs[support].tolist())
            for first in range(0, len(rows), step):
                part = rows[first : first + step]
                values = self._values(self.kernel, products(part), part, support)
                entries += (matrix(values.tolist()) * right).entries()
            columns = objects(entries).reshape(len(rows), len(vectors)).T
            return [
                Enclosure(column, column) if self.is_rational else _enclosure(column)
                for column in columns
            ]

    def _values(self, kernel: Kernel, products: Numbers, rows: Indices, others: Indices) -> Numbers:
        unit = self.points.unit**2
        values: Numbers
        if isinstance(kernel, Sum | Product):
            parts = (kernel.left, kernel.right)
            left, right = (self._values(part, products, rows, others) for part in parts)
            values = left + right if isinstance(kernel, Sum) else left * right
        elif isinstance(kernel, Scaled):
            values = self._values(kernel.kernel, products, rows, others) * rational(kernel.factor)
        elif isinstance(kernel, Polynomial):
            values = products * (unit * rational(kernel.gamma)) + rational(kernel.coef0)
            values = values**kernel.degree
        elif isinstance(kernel, RBF):
            squares = self.points.squares
            distances = squares[rows, None] + squares[others] - 2 * products
            values = np.exp(distances * arb(-unit * rational(kernel.gamma)))
        else:
            values = products * unit
        return values


def _leaves(kernel: Any) -> list[Kernel]:
    """The kernels that it is a sum, product or multiple of. A subclass may be something else."""
    if type(kernel) in (Sum, Product):
        return _leaves(kernel.left) + _leaves(kernel.right)
    return _leaves(kernel.kernel) if type(kernel) is Scaled else [kernel]


def check_provable(whole: Kernel) -> None:
    """Refuse a kernel whose values cannot be enclosed, or that is not PSD by a theorem."""
    for kernel in [] if type(whole) is Spectrum else _leaves(whole):
        if type(kernel) not in (Linear, Polynomial, Monomials, RBF):
            raise UnprovableError(
                f"prove has no rigorous evaluation of {kernel!r}. It takes Linear, Polynomial and "
                "RBF, their sums, products and multiples, and Spectrum.",
                "Use solution.certificate instead.",
            )
        if not kernel.is_psd:
            raise UnprovableError(
                f"{kernel!r} is not positive semidefinite on all data, and the dual is a bound "
                "only where it is.",
                Phrase("Use {coef0} of 0 or more, or solution.certificate."),
            )


def _enclosure(balls: Numbers) -> Enclosure:
    def floor(ball: arb) -> fmpq:
        return fmpq((ball * 2**PLACES).lower().floor().unique_fmpz(), 2**PLACES)

    return Enclosure(objects(map(floor, balls)), -objects(map(floor, -balls)))

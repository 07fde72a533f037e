"""The training rows as integers times one power of two, and their exact inner products."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from flint import fmpq, fmpz_mat
from scipy import sparse

from svmqp.arrays import Indices, Points
from svmqp.proof.rationals import Numbers, Rational, common_denominator, objects

MANTISSA_BITS = 53
# A column with fewer than this share of its values set is cheaper to multiply value by value.
CROWDED = 0.1


class IntegerPoints:
    """X = `unit` × integers, held by their nonzero values. `used` lists the columns with any."""

    def __init__(self, X: Points) -> None:
        entries = sparse.coo_array(X)
        self.count, self.width = X.shape
        self.used, columns = np.unique(entries.col, return_inverse=True)
        self._values, self.unit = _integers(entries.data)
        # Each value's position, from 1, lets SciPy slice what it cannot hold.
        positions = np.arange(1, len(self._values) + 1)
        self._positions = sparse.csr_array(
            (positions, (entries.row, columns)), shape=(self.count, len(self.used))
        )

    @cached_property
    def squares(self) -> Numbers:
        """‖xᵢ‖² / unit²"""
        return objects(values @ values for values, _ in self._lines(self._positions))

    def combine(self, coefs: Numbers) -> Numbers:
        """coefs @ X, over the used columns."""
        support = np.flatnonzero(coefs != 0)
        return self._apply(self._positions[support].T.tocsr(), coefs[support])

    def times(self, w: Numbers, rows: Indices) -> Numbers:
        """X[rows] @ w, for w over the used columns."""
        return self._apply(self._positions[rows], w)

    def products_with(self, others: Indices) -> Callable[[Indices], Numbers]:
        """The function from some rows to X[rows] @ X[others]ᵀ / unit²."""
        right = self._positions[others].tocsc()
        counts = np.diff(right.indptr)
        crowded = np.flatnonzero(counts > CROWDED * len(others))
        thin = np.flatnonzero((counts > 0) & (counts <= CROWDED * len(others)))
        right_matrix = self._matrix(right[:, crowded]).transpose()

        def products(rows: Indices) -> Numbers:
            left = self._positions[rows].tocsc()
            product = self._matrix(left[:, crowded]) * right_matrix
            out = objects(product.entries()).reshape(len(rows), len(others))
            for column in thin[np.diff(left.indptr)[thin] > 0]:
                mine, theirs = (slice(*side.indptr[column : column + 2]) for side in (left, right))
                out[np.ix_(left.indices[mine], right.indices[theirs])] += np.outer(
                    self._values[left.data[mine] - 1], self._values[right.data[theirs] - 1]
                )
            return out

        return products

    def _matrix(self, positions: Points) -> fmpz_mat:
        at = positions.toarray().ravel()
        values = np.zeros(len(at), dtype=object)
        values[at > 0] = self._values[at[at > 0] - 1]
        return fmpz_mat(*positions.shape, values.tolist())

    def _apply(self, positions: Points, vector: Numbers) -> Numbers:
        """A line at a time, as an exact optimum's terms are too long to hold all at once."""
        common = common_denominator(vector)
        numerators = objects(value.p * (common // value.q) for value in vector)
        scale = self.unit / common
        return objects(scale * (values @ numerators[at]) for values, at in self._lines(positions))

    def _lines(self, positions: Points) -> Iterator[tuple[Numbers, Indices]]:
        for start, stop in pairwise(positions.indptr):
            yield self._values[positions.data[start:stop] - 1], positions.indices[start:stop]


def _integers(values: Numbers) -> tuple[Numbers, Rational]:
    """Nonzero floats as the smallest integers that one power of two scales to them."""
    fractions, exponents = np.frexp(values)
    mantissas = np.ldexp(fractions, MANTISSA_BITS).astype(np.int64)
    spare_bits = np.frexp(mantissas & -mantissas)[1] - 1
    exponents = exponents - MANTISSA_BITS + spare_bits
    least = int(exponents.min()) if len(values) else 0
    integers = (mantissas >> spare_bits).astype(object) << (exponents - least).astype(object)
    return integers, fmpq(2) ** least

"""One kernel's share of the tiles of functionals: its points, and the long functionals on them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.kernels.gram import Gram
from svmqp.kernels.source import SUM_ROUNDINGS
from svmqp.kernels.symmetric import whole_scores
from svmqp.kernels.tiles import TILE, Tiles, tiles_of
from svmqp.numerics.doubled import dot, two_sum
from svmqp.numerics.lanes import aligned

# A functional of more points than this has its kernel column kept, up to this many values in all.
LONG, MOST_KEPT_VALUES = 32, 20_000_000
# Up to this many kept columns get the finest error allowances.
FEW_COLUMNS = 16
# Several outputs share a pass once each kernel value would serve this many of them.
WORTH_SHARING = 1.5
# Functionals whose block is assembled at a time.
STRIP = 4 * TILE


class Space:
    """A Gram's points, followed by its long functionals, each of which acts as one more point."""

    def __init__(self, gram: Gram, long: Any, outputs: int, start: int) -> None:
        self.gram, self.long, self.outputs = gram, long, outputs
        self.size = gram.size + long.shape[0]
        #: Its columns of the functionals' matrix, one output after another.
        self.span = slice(start, start + outputs * self.size)
        #: Whether its long functionals' columns cost least by one pass over half of K.
        self.needs_whole_pass = (
            long.shape[0] <= FEW_COLUMNS
            and isinstance(gram.tiles, FormulaTiles)
            and 3 * long.nnz > 2 * gram.size
        )
        self._kept: tuple[Matrix, Matrix] | None = None
        #: Coefficients that went along in that pass, with their scores and allowances.
        self._anchor: tuple[Matrix, Matrix, Matrix] | None = None
        self._last: tuple[Matrix, Any, Matrix] | None = None

    def of(self, values: Any) -> Any:
        """This space's share of a vector, as a view with a row for each output."""
        return values[self.span].reshape(self.outputs, self.size)

    @cached_property
    def lengths(self) -> Vector:
        return np.append(self.gram.lengths, abs(self.long) @ self.gram.lengths)

    @property
    def kept(self) -> tuple[Matrix, Matrix]:
        """Each long functional's inner products with everything, and their error allowances."""
        if self._kept is None:
            self._kept = self._with_mutual(*self._long_columns())
        return self._kept

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        count = self.gram.size
        long_rows, long_columns = np.flatnonzero(rows >= count), np.flatnonzero(columns >= count)
        self.gram.tiles.fill(out, np.minimum(rows, count - 1), np.minimum(columns, count - 1))
        if len(long_rows):
            out[long_rows, : len(columns)] = self.kept[0][rows[long_rows] - count][:, columns]
        if len(long_columns):
            out[: len(rows), long_columns] = self.kept[0][columns[long_columns] - count][:, rows].T

    def product(self, wanted: Any, coefs: Matrix, dtype: Any, out: Matrix) -> None:
        """Each output's values, at least where they are `wanted`."""
        count, tiles = self.gram.size, self.gram.tiles
        own, out[:, :count], _ = self._beyond_anchor(coefs[:, :count])
        shared = np.flatnonzero(own.any(axis=0)) if self.outputs > 1 else np.empty(0, np.intp)
        if np.count_nonzero(own) > WORTH_SHARING * len(shared) > 0:
            rows = np.flatnonzero(wanted[:, :count].any(axis=0))
            out[:, rows] += _shared_product(tiles, rows, shared, own[:, shared].astype(dtype))
        else:
            for output, rows, support in each_output(wanted[:, :count], own):
                out[output, rows] += tiles.product(
                    rows, support, own[output, support].astype(dtype)
                )
        if self._uses_long(wanted, coefs):
            out[:, :count] += coefs[:, count:] @ self.kept[0][:, :count]
            out[:, count:] = coefs @ self.kept[0].T

    def scores(self, wanted: Any, coefs: Matrix, out: Matrix, errors: Matrix) -> None:
        """As `product`, with allowances. The last are kept, for the model to read again."""
        count = self.gram.size
        own, base, base_errors = self._beyond_anchor(coefs[:, :count])
        if self._last is None or not np.array_equal(own, self._last[0]):
            self._last = own.copy(), np.zeros(own.shape, bool), np.zeros((2, *own.shape))
        _, is_known, known = self._last
        for output, rows, support in each_output(wanted[:, :count] & ~is_known, own):
            known[:, output, rows] = self.gram.tiles.scores(rows, support, own[output, support])
            is_known[output, rows] = True
        out[:, :count], errors[:, :count] = base + known[0], base_errors + known[1]
        if self._uses_long(wanted, coefs):
            kept, doubts = self.kept
            out[:, count:], errors[:, count:] = _long_sums(coefs, kept, doubts)
            doubts = doubts + SUM_ROUNDINGS * EPSILON * np.abs(kept)
            out[:, :count] += coefs[:, count:] @ kept[:, :count]
            errors[:, :count] += np.abs(coefs[:, count:]) @ doubts[:, :count]

    def _long_columns(self) -> tuple[Matrix, Matrix]:
        tiles, long, every = self.gram.tiles, self.long.toarray(), np.arange(self.gram.size)
        if self.needs_whole_pass:
            return whole_scores(cast(FormulaTiles, tiles), long)
        values, errors = np.zeros((2, *long.shape))
        if len(long) <= FEW_COLUMNS:
            for row, points in enumerate(map(np.flatnonzero, long)):
                values[row], errors[row] = tiles.scores(every, points, long[row, points])
            return values, errors
        for part in tiles_of(len(every)):
            values[:, part] = long @ tiles.block(every, every[part])
        sizes = np.outer(self.lengths[len(every) :], self.gram.lengths)
        return values, EPSILON * (tiles.roundings + SUM_ROUNDINGS) * sizes

    def _with_mutual(self, values: Matrix, errors: Matrix) -> tuple[Matrix, Matrix]:
        """From the long functionals' products with the points, those with each other too."""
        mutual, doubts = _long_sums(self.long.toarray(), values, errors)
        return (
            np.hstack([values, (mutual + mutual.T) / 2]),
            np.hstack([errors, (doubts + doubts.T) / 2]),
        )

    def _beyond_anchor(self, coefs: Matrix) -> tuple[Matrix, Any, Any]:
        """What is left of these coefficients to multiply by K; and the rest's scores and errors.

        A start's scores cost little more in the pass for the long columns. Most of its
        coefficients are at their bounds and stay there, so later scores need only the changes.
        """
        if self._kept is None and self.needs_whole_pass and coefs.any():
            both, count = np.vstack([coefs, self.long.toarray()]), self.outputs
            values, errors = whole_scores(cast(FormulaTiles, self.gram.tiles), both)
            self._anchor = coefs.copy(), values[:count], errors[:count]
            self._kept = self._with_mutual(values[count:], errors[count:])
        if self._anchor is None or np.sum(coefs != self._anchor[0]) >= np.sum(coefs != 0):
            return coefs, 0.0, 0.0
        (anchor, values, errors), lengths = self._anchor, self.gram.lengths
        change, lost = two_sum(coefs, -anchor)
        errors = errors + EPSILON * np.abs(values) + np.outer(np.abs(lost) @ lengths, lengths)
        return change, values, errors

    def _uses_long(self, wanted: Any, coefs: Matrix) -> bool:
        count = self.gram.size
        return bool(coefs[:, count:].any() or (wanted[:, count:].any() and coefs.any()))


def split_long(matrices: list[Any], gram: Gram) -> tuple[list[Any], Any]:
    """Each output's functionals with the long ones made single points; and the distinct long ones.

    A bound on an absolute value gives a functional and its negative, which share a column.
    """
    distinct: dict[bytes, int] = {}
    long, entries = [sparse.csr_array((0, gram.size))], []
    for A in matrices:
        found = []
        for row in np.flatnonzero(np.diff(A.indptr) > LONG)[: MOST_KEPT_VALUES // gram.size]:
            at = slice(A.indptr[row], A.indptr[row + 1])
            sign = -1.0 if A.data[at.start] < 0 else 1.0
            values, points = sign * A.data[at], A.indices[at]
            key = values.tobytes() + points.tobytes()
            if key not in distinct:
                distinct[key] = len(distinct)
                long.append(sparse.csr_array((values, points, [0, len(points)]), (1, gram.size)))
            found.append((sign, row, distinct[key]))
        entries.append(np.array(found).reshape(-1, 3).T)
    short = []
    for A, (signs, rows, columns) in zip(matrices, entries, strict=True):
        if len(distinct):
            rows, is_short = rows.astype(np.intp), np.ones(A.shape[0])
            is_short[rows] = 0
            links = sparse.csr_array(
                (signs, (rows, columns.astype(np.intp))), (A.shape[0], len(distinct))
            )
            A = sparse.hstack([sparse.diags_array(is_short) @ A, links], format="csr")
        short.append(A)
    return short, sparse.vstack(long, format="csr")


def _long_sums(coefs: Matrix, values: Matrix, errors: Matrix) -> tuple[Matrix, Matrix]:
    """coefs @ valuesᵀ, and its allowance given those of the values."""
    if len(values) > FEW_COLUMNS:
        sums, errors = coefs @ values.T, errors + SUM_ROUNDINGS * EPSILON * np.abs(values)
    else:
        sums = np.array([[dot(row, other) for other in values] for row in coefs])
    # Over many terms the errors mostly cancel; a quarter covers those that go together.
    worst, independent = np.abs(coefs) @ errors.T, np.sqrt(coefs**2 @ errors.T**2)
    return sums, np.minimum(worst, worst / 4 + independent) + EPSILON * np.abs(sums)


def each_output(wanted: Any, coefs: Matrix) -> Iterator[tuple[int, Indices, Indices]]:
    for output in range(len(coefs)):
        rows, support = np.flatnonzero(wanted[output]), np.flatnonzero(coefs[output] != 0)
        if len(rows) and len(support):
            yield output, rows, support


def _shared_product(tiles: Tiles, rows: Indices, columns: Indices, coefs: Any) -> Matrix:
    """coefs @ K[columns, rows], for several rows of coefs."""
    out, K = np.zeros((len(coefs), len(rows))), aligned(TILE, STRIP, coefs.dtype)
    for inner in tiles_of(len(columns)):
        for at in range(0, len(rows), STRIP):
            left, right = columns[inner], rows[at : at + STRIP]
            tiles.fill(K, left, right)
            out[:, at : at + STRIP] += coefs[:, inner] @ K[: len(left), : len(right)]
    return out

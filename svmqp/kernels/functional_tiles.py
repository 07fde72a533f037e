"""Tiles of Σ A K Aᵀ. A product is A(K(Aᵀβ)), over the points that the functionals touch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.kernels.base import as_decimals
from svmqp.kernels.functional_spaces import STRIP, Space, each_output, split_long
from svmqp.kernels.gram import Gram
from svmqp.kernels.source import SUM_ROUNDINGS
from svmqp.kernels.tiles import Tiles, tiles_of
from svmqp.numerics.compiling import compiled, reordered
from svmqp.numerics.doubled import DOUBLED_ERROR, two_sum
from svmqp.numerics.lanes import aligned
from svmqp.numerics.products import add_rows, precise_add_rows, precise_times, times
from svmqp.numerics.rows import Rows, as_rows


class FunctionalTiles(Tiles):
    """`matrix` has a row for each functional, and a column for each output at each point."""

    def __init__(self, parts: list[tuple[Gram, Any]]) -> None:
        self.spaces: list[Space] = []
        blocks = []
        for gram in {id(gram): gram for gram, _ in parts}.values():
            short, long = split_long([A for owner, A in parts if owner is gram], gram)
            start = self.spaces[-1].span.stop if self.spaces else 0
            self.spaces.append(Space(gram, long, len(short), start))
            blocks += short
        self._set(sparse.hstack(blocks, format="csr"))

    def _set(self, matrix: Any) -> None:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        self.matrix, (self.count, self._width) = matrix, matrix.shape
        self._rows, self._sizes = as_rows(matrix), as_rows(abs(matrix))
        self._lengths = np.concatenate([np.tile(s.lengths, s.outputs) for s in self.spaces])
        self.lengths: Vector = abs(matrix) @ self._lengths
        #: Where each functional is a multiple of one function's value at one point: those.
        self._picks: tuple[Indices, Vector] | None = None
        counts = np.diff(matrix.indptr)
        if self._width == self.spaces[0].size and counts.max(initial=0) <= 1:
            self._picks = np.zeros(self.count, np.intp), np.zeros(self.count)
            self._picks[0][counts > 0], self._picks[1][counts > 0] = matrix.indices, matrix.data

    @contextmanager
    def caching(self) -> Iterator[None]:
        with ExitStack() as stack:
            for space in self.spaces:
                stack.enter_context(space.gram.tiles.caching())
            yield

    def combined(self, A: Any) -> Self:
        other = copy(self)
        other._set(sparse.csr_array(A @ self.matrix))
        return other

    @property
    def on_points(self) -> Any:
        """`matrix`, with each long functional written out over its points."""
        maps = [
            sparse.vstack([sparse.eye_array(s.gram.size, s.size), _widened(s.long, s.size)])
            for s in self.spaces
            for _ in range(s.outputs)
        ]
        return self.matrix @ sparse.block_diag(maps, format="csr")

    @cached_property
    def has_float32(self) -> bool:
        sizes = np.abs(self.matrix.data)
        in_range = bool(sizes.min(initial=1.0) > 1e-6 and sizes.max(initial=1.0) < 1e6)
        tiles = [space.gram.tiles for space in self.spaces if space.gram.features is None]
        return in_range and all(part.has_float32 for part in tiles)

    @property
    def roundings(self) -> float:
        return SUM_ROUNDINGS + max(space.gram.tiles.roundings for space in self.spaces)

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        out: Matrix = aligned(len(rows), len(columns), np.float64)
        self.fill(out, rows, columns)
        return out[:, : len(columns)]

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        if self._picks is not None:
            points, factors = self._picks
            self.spaces[0].fill(out, points[rows], points[columns])
            _scale(out, factors[rows].astype(out.dtype), factors[columns].astype(out.dtype))
            return
        out[: len(rows), : len(columns)] = 0
        for space in self.spaces:
            right_points, right = self._entries(space, columns)
            for at in range(0, len(rows) * bool(len(right_points)), STRIP):
                left_points, left = self._entries(space, rows[at : at + STRIP])
                if len(left_points):
                    K = aligned(len(left_points), len(right_points), out.dtype)
                    space.fill(K, left_points, right_points)
                    _add_block(*left, *right, K, np.zeros((space.outputs, K.shape[1])), out[at:])

    def diagonal(self) -> Vector:
        every = np.arange(self.count)
        parts = [every[part] for part in tiles_of(self.count)]
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        weights, values = np.zeros((2, self._width))
        add_rows(self._rows, columns, coefs.astype(np.float64), weights)
        wanted = self._touched(rows)
        for space in self.spaces:
            space.product(space.of(wanted), space.of(weights), coefs.dtype, space.of(values))
        return _times(self._rows, rows, values)

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        weights, lost = combination(self._rows, columns, coefs)
        wanted, (values, errors) = self._touched(rows), np.zeros((2, self._width))
        for space in self.spaces:
            space.scores(space.of(wanted), space.of(weights), space.of(values), space.of(errors))
            space.of(errors)[:] += np.outer(np.abs(space.of(lost)) @ space.lengths, space.lengths)
        table = np.empty((3, len(rows)))
        precise_times(self._rows, rows, values, table)
        return table[0], _times(self._sizes, rows, errors) + np.abs(table[1])

    def scores_at_points(self, gram: Gram, coefs: Vector) -> tuple[Matrix, Matrix]:
        """Each output's values at all of this gram's points, and their allowances.

        They hold too for the points' coefficients as float64 works them out, coefs @ A.
        """
        space, every = (
            next(space for space in self.spaces if space.gram is gram),
            np.arange(self.count),
        )
        weights, sizes = combination(self._rows, every, coefs)[0], np.abs(coefs) @ abs(self.matrix)
        values, errors = np.zeros((2, space.outputs, space.size))
        space.scores(np.ones(values.shape, bool), space.of(weights), values, errors)
        errors += EPSILON * np.outer(space.of(sizes) @ space.lengths, space.lengths)
        return values[:, : gram.size], errors[:, : gram.size]

    def precise_scores(self, rows: Indices, columns: Indices, coefs: Vector) -> Matrix:
        """As `Gram.precise_scores`. The kept columns have too few digits for this."""
        A = as_rows(self.on_points)
        weights, lost = combination(A, columns, coefs)
        wanted, values = np.zeros(self._width, bool), np.zeros((3, self._width))
        _mark(A, rows, wanted)
        for space in self.spaces:
            for output, points, support in each_output(space.of(wanted), space.of(weights)):
                gram, at = space.gram, space.span.start + output * space.size
                table = gram.precise_scores(points, support, weights[at + support])
                if (rounded := support[lost[at + support] != 0]).size:
                    table[1:] += gram.tiles.scores(points, rounded, lost[at + rounded])
                values[:, at + points] = table
        out = np.empty((3, len(rows)))
        precise_times(A, rows, values[0], out)
        out[0], out[1] = two_sum(out[0], out[1] + _times(A, rows, values[1]))
        sizes = A._replace(values=np.abs(A.values))
        out[2] = _times(sizes, rows, values[2])
        out[2] += DOUBLED_ERROR * self.lengths[rows] * (self.lengths[columns] @ np.abs(coefs))
        return out

    def decimal_block(self, rows: Indices) -> Any:
        A, total = self.on_points[rows], as_decimals(np.zeros((len(rows), len(rows))))
        for space in self.spaces:
            for at in range(space.span.start, space.span.stop, space.size):
                part = A[:, at : at + space.size]
                if len(points := np.unique(part.indices).astype(np.intp)):
                    part = part[:, points]
                    total += _decimal_times(
                        part, _decimal_times(part, space.gram.decimal_block(points)).T
                    )
        return total

    def _touched(self, rows: Indices) -> Any:
        wanted = np.zeros(self._width, bool)
        _mark(self._rows, rows, wanted)
        return wanted

    def _entries(self, space: Space, rows: Indices) -> tuple[Indices, tuple[Any, Any, Any, Any]]:
        """The points of a space that these functionals touch, and their entries on those."""
        most = int((self._rows.starts[rows + 1] - self._rows.starts[rows]).sum())
        starts, (outputs, places, points) = (
            np.zeros(len(rows) + 1, np.intp),
            np.empty((3, most), np.intp),
        )
        values, slots = np.empty(most), np.full(space.size, -1)
        count = _gather(
            self._rows, rows, space.span.start, space.span.stop, slots,
            starts, outputs, places, values, points,
        )  # fmt: skip
        return points[:count], (starts, outputs, places, values)


def _widened(A: Any, width: int) -> Any:
    return sparse.csr_array((A.data, A.indices, A.indptr), (A.shape[0], width))


def _times(A: Rows, rows: Indices, values: Vector) -> Vector:
    out = np.empty(len(rows))
    times(A, rows, values, out)
    return out


def combination(A: Rows, rows: Indices, coefs: Vector) -> tuple[Vector, Vector]:
    """coefs @ A[rows], as double-doubles."""
    total = np.zeros((3, A.width))
    precise_add_rows(A, rows, coefs, total)
    return two_sum(total[0], total[1])


def _decimal_times(A: Any, M: Any) -> Any:
    ranges = map(slice, A.indptr, A.indptr[1:])
    return np.array([as_decimals(A.data[at]) @ M[A.indices[at]] for at in ranges], object)


@compiled
def _mark(A: Rows, rows: Indices, touched: Any) -> None:
    for row in rows:
        for k in range(A.starts[row], A.starts[row + 1]):
            touched[A.columns[k]] = True


@compiled
def _gather(
    A: Rows,
    rows: Indices,
    first: int,
    last: int,
    slots: Indices,
    starts: Indices,
    outputs: Indices,
    places: Indices,
    values: Vector,
    points: Indices,
) -> int:
    """The entries in columns first to last, each with its output and its place among `points`."""
    entries = count = 0
    for i in range(len(rows)):
        for k in range(A.starts[rows[i]], A.starts[rows[i] + 1]):
            if first <= A.columns[k] < last:
                output, point = divmod(np.int64(A.columns[k]) - first, len(slots))
                if slots[point] < 0:
                    slots[point], points[count] = count, point
                    count += 1
                outputs[entries], places[entries] = output, slots[point]
                values[entries] = A.values[k]
                entries += 1
        starts[i + 1] = entries
    return count


@reordered
def _scale(out: Any, left: Any, right: Any) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            out[i, j] *= left[i] * right[j]


@reordered
def _add_block(
    starts: Indices,
    outputs: Indices,
    places: Indices,
    values: Vector,
    right_starts: Indices,
    right_outputs: Indices,
    right_places: Indices,
    right_values: Vector,
    K: Any,
    image: Matrix,
    out: Any,
) -> None:
    """out += left K rightᵀ. `image` holds one left functional's row of K for each output."""
    for i in range(len(starts) - 1):
        if starts[i] == starts[i + 1]:
            continue
        for k in range(starts[i], starts[i + 1]):
            line, source, value = image[outputs[k]], K[places[k]], values[k]
            for point in range(len(line)):
                line[point] += value * source[point]
        for j in range(len(right_starts) - 1):
            total = 0.0
            for k in range(np.uint64(right_starts[j]), np.uint64(right_starts[j + 1])):
                output, place = np.uint64(right_outputs[k]), np.uint64(right_places[k])
                total += right_values[k] * image[output, place]
            out[i, j] += total
        for k in range(starts[i], starts[i + 1]):
            image[outputs[k]] = 0.0

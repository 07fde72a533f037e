"""Tiles of the built-in kernels, by compiled sweeps on a pool of threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Points, Vector
from svmqp.kernels.cache import LineCache
from svmqp.kernels.formula_loops import (
    COLUMNS,
    EXPONENTIAL,
    MINIMUM,
    NO_COEFS,
    PRODUCT,
    SQUARED,
    Formula,
    mix,
    precise_sweep,
    sweep,
)
from svmqp.kernels.source import Source, allowances, source_of
from svmqp.kernels.tiles import READ_COST, Tiles, copy_stored, stored_sums
from svmqp.numerics.centring import median_row
from svmqp.numerics.lanes import aligned, padded
from svmqp.numerics.rows import Rows, as_rows, dense, make_rows, shifted, spread_sample
from svmqp.numerics.threads import spread

# The RBF exponent is taken as 2γx·z − γ‖x‖² − γ‖z‖² while that cancels at most three digits.
LARGEST_CANCELLATION = 1e3
# Kernel values whose squares and reciprocals are well inside float32's range.
FLOAT32_RANGE = (1e-10, 1e10)
# In double-double, an exponent may pass through values this large and keep its accuracy.
HARMLESS_EXPONENT = 16.0
# With many machines, values are held for this many anchors at a time, which then stay in the
# processor's cache while this many points pass them; and the totals are no more than this many.
MIXED_ANCHORS, MIXED_POINTS, MIXED_TOTALS = 512, 256, 2**15
# What a kernel value costs beside its measure, in multiply-adds.
LINK_COST = 20
# A stored matrix is filled this many columns at a time.
STRIP = 128
# Values that cost this much are cached: each is then worked out once, and read some ten times.
WORTH_CACHING = 200
# With this share of non-zeros, dot products are quicker on full rows; and with that share, past so
# many features, whose panel no longer fits the fastest cache.
DENSE_SHARE, WIDE_DENSE_SHARE, WIDE = 0.45, 0.25, 200
# Full rows are centred this many values at a time, which stay in the cache; and one's cost.
CENTRED_VALUES, CENTRING_COST = 2**15, 20

_cache_lock = threading.Lock()


class _Side:
    """Points laid out for a sweep."""

    def __init__(self, rows: Rows, norms: Vector, shifts: Vector) -> None:
        self.rows, self.norms, self.shifts = rows, norms, shifts
        self.shape = (len(norms), rows.width)
        self.counts = np.diff(rows.starts)
        self.longest = int(self.counts.max(initial=0))
        self.cost = len(rows.values) / max(len(norms), 1) + LINK_COST

    @cached_property
    def single(self) -> tuple[Rows, Any]:
        rows = self.rows
        values = rows.values.astype(np.float32)
        return (
            make_rows(rows.starts, rows.columns, values, rows.width, rows.full),
            self.shifts.astype(np.float32),
        )

    def at(self, dtype: Any) -> tuple[Rows, Any]:
        return self.single if dtype == np.float32 else (self.rows, self.shifts)


class FormulaTiles(Tiles):
    def __init__(self, formula: Formula, points: Points) -> None:
        self.formula = self._compiled = formula
        self._centre: Vector | None = None
        if formula.measure == SQUARED:
            self._centre = median_row(points)
            self._is_dense = _is_dense(points, self._centre)
            self.right = self._side(points)
            if self.right.norms.max(initial=0) / 2 <= LARGEST_CANCELLATION:
                self._compiled = Formula(PRODUCT, 1.0, 0.0, EXPONENTIAL)
            else:
                self._centre = None
        if self._centre is None:
            self._is_dense = formula.measure == PRODUCT and _is_dense(points, None)
            self.right = self._side(points)
        self.left = self.right
        self._cache: LineCache | None = None
        self._users = 0

    @property
    def has_float32(self) -> bool:
        if self._centre is not None:
            return True
        norm, (smallest, largest) = self.right.norms.max(initial=0), FLOAT32_RANGE
        if self.formula.degree == EXPONENTIAL:
            # Differences of raw coordinates keep too few digits far from the origin.
            size = norm if self.formula.measure == SQUARED else norm**0.5
            return bool(smallest < norm < largest and abs(self.formula.scale) * size < 1e6)
        return bool(smallest < norm < largest and smallest < self.diagonal().max() < largest)

    @property
    def roundings(self) -> float:
        cancelled = -3 * float(self.right.shifts.min(initial=0.0))
        return (1 + float(np.sqrt(self.right.longest))) * (self.formula.degree or 2 + cancelled)

    def facing(self, points: Points) -> Self:
        other = copy(self)
        other.left, other._cache = self._side(points), None
        return other

    @contextmanager
    def caching(self) -> Iterator[None]:
        """Solves that overlap share one cache, on whichever thread, until the last one ends."""
        if self.left is not self.right or self.value_cost < WORTH_CACHING:
            yield
            return
        with _cache_lock:
            self._cache, self._users = (
                self._cache or LineCache(self.right.shape[0], self.value_cost),
                self._users + 1,
            )
        try:
            yield
        finally:
            with _cache_lock:
                self._users -= 1
                self._cache = self._cache if self._users else None

    def block(self, rows: Indices, columns: Indices) -> Matrix:
        out: Matrix = aligned(len(rows), len(columns), np.float64)
        self.fill(out, rows, columns)
        return out[:, : len(columns)]

    def fill(self, out: Any, rows: Indices, columns: Indices) -> None:
        # A value that is read alone costs a whole cache line of the processor's.
        reading = READ_COST * min(self.right.shape[0] / max(len(columns), 1), 12)
        if (cache := self._cache) is None or self.value_cost * out.itemsize / 8 < reading:
            self._compute(out, rows, columns)
            return
        # The rest is in float64 too, so that no value depends on what has been cached.
        places = cache.places[rows]
        held, others = np.flatnonzero(places >= 0), np.flatnonzero(places < 0)
        copy_stored(cache.lines, places[held], columns, out, held)
        rest = aligned(min(len(others), 4 * STRIP), len(columns), np.float64)
        for at in range(0, len(others), 4 * STRIP):
            strip = others[at : at + 4 * STRIP]
            self._compute(rest, rows[strip], columns)
            out[strip, : len(columns)] = rest[: len(strip), : len(columns)]

    def diagonal(self) -> Vector:
        """k(x, x); for a negative shift, a bound on its terms."""
        (measure, scale, shift, degree), side = self.formula, self.right
        if degree == EXPONENTIAL:
            return np.ones(len(side.norms))
        if measure == MINIMUM:
            owners = np.repeat(np.arange(len(side.norms)), side.counts)
            return np.bincount(owners, side.rows.values, len(side.norms)).astype(np.float64)
        with np.errstate(over="ignore"):
            powers: Vector = (scale * side.norms + abs(shift)) ** degree
        return powers

    def product(self, rows: Indices, columns: Indices, coefs: Any) -> Vector:
        values: Vector = self._sums(rows, columns, coefs)[0]
        return values

    def expand(self, coefs: Any) -> Matrix:
        (anchors, machines), count = coefs.shape, self.left.shape[0]
        if machines == 1:
            return super().expand(coefs)
        out, by_anchor, columns = np.empty((count, machines)), as_rows(coefs), np.arange(anchors)
        # Fewer points go together where they are few, or where the machines' totals are many.
        points = padded(min(MIXED_POINTS, count // 8 + 1, MIXED_TOTALS // machines + 1), np.float64)

        def task(part: slice) -> None:
            values = aligned(min(anchors, MIXED_ANCHORS), points, np.float64)
            for at in range(part.start, part.stop, points):
                rows = np.arange(at, min(at + points, part.stop))
                totals = aligned(machines, len(rows), np.float64)
                totals[:] = 0
                for first in range(0, anchors, MIXED_ANCHORS):
                    steps, none = columns[first : first + MIXED_ANCHORS], NO_COEFS[out.dtype]
                    self._sweep_here(self.left, rows, self.right, steps, none, values, 0)
                    mix(by_anchor, values[: len(steps)], first, totals)
                out[rows] = totals[:, : len(rows)].T

        cost = count * (anchors * self.right.cost + 3 * coefs.nnz)
        spread(task, count, cost, points)
        return out

    def scores(self, rows: Indices, columns: Indices, coefs: Vector) -> tuple[Vector, Vector]:
        values, sizes = self._sums(rows, columns, coefs)
        return values, self.allowances(rows, columns, coefs, sizes)

    def allowances(self, rows: Indices, columns: Indices, coefs: Vector, sizes: Vector) -> Vector:
        """For the rounding in K[rows, columns] @ coefs, whose terms' sizes sum to `sizes`."""
        return allowances(self.source, rows.copy(), columns.copy(), coefs.copy(), sizes.copy())

    @property
    def value_cost(self) -> float:
        return float(self.right.cost)

    @cached_property
    def source(self) -> Source:
        side = self.right
        return source_of(self._compiled, side.rows, side.shifts, np.sqrt(self.diagonal()))

    def symmetric_block(self, order: Indices) -> Matrix:
        count = len(order)
        K: Matrix = aligned(count, count, np.float64)
        strips = range(0, count, STRIP)[::-1]

        def task(part: slice) -> None:
            """Each strip of columns is worked out down to the diagonal, and mirrored."""
            for at in strips[part]:
                own = order[at : at + STRIP]
                self._compute_here(K, order[: at + STRIP], own, at)
                K[at : at + STRIP, :at] = K[:at, at : at + len(own)].T

        spread(task, len(strips), count * count * self.right.cost / 2, shares=len(strips))
        K[:, count:] = 0
        return K

    def _side(self, points: Points) -> _Side:
        centre, scale = np.zeros(points.shape[1]), 1.0
        if self._centre is not None:
            centre, scale = self._centre, float(np.sqrt(-2 * self.formula.scale))
        if self._is_dense:
            rows, norms = _shifted_in_full(dense(points), centre, scale)
        else:
            rows, norms = shifted(as_rows(points), centre, scale)
        return _Side(rows, norms, np.zeros(len(norms)) if self._centre is None else -norms / 2)

    def _compute(self, out: Any, rows: Indices, columns: Indices) -> None:
        self._sweep(self.right, columns, self.left, rows, NO_COEFS[out.dtype], out)

    def _compute_here(self, out: Any, rows: Indices, columns: Indices, at: int = 0) -> None:
        self._sweep_here(self.right, columns, self.left, rows, NO_COEFS[out.dtype], out, at)

    def _sums(self, rows: Indices, columns: Indices, coefs: Any) -> Any:
        """Two rows: K[rows, columns] @ coefs, and the sum of its terms' sizes."""
        if (cache := self._cache) is None:
            return self._computed_sums(rows, columns, coefs)
        places = cache.fetch(columns, self._compute_here)
        is_held = places >= 0
        sums = stored_sums(cache.lines, rows, places[is_held], coefs[is_held])
        return sums + self._computed_sums(rows, columns[~is_held], coefs[~is_held])

    def _computed_sums(self, rows: Indices, columns: Indices, coefs: Any) -> Any:
        if not len(columns):
            return np.zeros((2, len(rows)))
        out = np.empty((2, padded(len(rows), coefs.dtype)), coefs.dtype)
        self._sweep(self.left, rows, self.right, columns, coefs, out)
        return out[:, : len(rows)]

    def _sweep(
        self, across: _Side, lanes_of: Indices, along: _Side, steps: Indices, coefs: Any, out: Any
    ) -> None:
        def task(part: slice) -> None:
            self._sweep_here(across, lanes_of[part], along, steps, coefs, out, part.start)

        cost = len(lanes_of) * len(steps) * along.cost * out.dtype.itemsize / 8
        spread(task, len(lanes_of), cost, padded(1, out.dtype))

    def _sweep_here(
        self,
        across: _Side,
        lanes_of: Indices,
        along: _Side,
        steps: Indices,
        coefs: Any,
        out: Any,
        at: int,
    ) -> None:
        dtype, features = out.dtype, across.rows.width
        lanes = padded(1, dtype)
        panel = aligned(COLUMNS + min(features, lanes * across.longest), lanes, dtype)
        slots = np.zeros((3, features), np.uint32)
        sweep(
            self._compiled, *across.at(dtype), lanes_of, *along.at(dtype), steps, coefs, panel,
            slots, out, at,
        )  # fmt: skip


def _is_dense(points: Points, centre: Vector | None) -> bool:
    """By a sample of the rows, less the centre."""
    count, features = points.shape
    share = WIDE_DENSE_SHARE if features > WIDE else DENSE_SHARE
    if not count or (sparse.issparse(points) and points.nnz < share * count * features):
        return False
    sample = dense(spread_sample(points))
    return bool(np.count_nonzero(sample != (0 if centre is None else centre)) > share * sample.size)


def _shifted_in_full(X: Matrix, centre: Vector, scale: float) -> tuple[Rows, Vector]:
    """As `shifted`, but with the zeros kept."""
    values, norms, step = np.empty(X.shape), np.empty(len(X)), CENTRED_VALUES // X.shape[1] + 1

    @np.errstate(over="ignore", invalid="ignore")
    def task(share: slice) -> None:
        for at in range(share.start, share.stop, step):
            part = np.subtract(X[at : at + step], centre, out=values[at : at + step])
            part *= scale
            np.einsum("ij,ij->i", part, part, out=norms[at : at + step])

    spread(task, len(X), CENTRING_COST * X.size, step)
    return as_rows(values), norms


def precise_block(formula: Formula, A: Points, B: Points) -> tuple[Matrix, Matrix]:
    """k(A, B) as double-doubles, by direct differences of the points as they were given."""
    if sparse.issparse(A) and sparse.issparse(B) and A.shape[1] > A.shape[0]:
        used = np.union1d(A.indices, B.indices)
        A, B = A[:, used], B[:, used]
    A, B = dense(A), dense(B)
    count, features = B.shape
    is_sparse = np.count_nonzero(A, axis=0) < len(A) / 2
    if formula.degree == EXPONENTIAL:
        terms = np.abs(B[:, is_sparse]) ** (2 if formula.measure == SQUARED else 1)
        is_sparse &= abs(formula.scale) * terms.sum(axis=1).max() < HARMLESS_EXPONENT
    order = np.argsort(~is_sparse, kind="stable")
    transposed = np.zeros((features, padded(count, np.float64)))
    transposed[:, :count] = B.T[order]
    high, low = np.empty((2, A.shape[0], transposed.shape[1]))
    precise_sweep(formula, A.take(order, axis=1), transposed, int(is_sparse.sum()), high, low)
    return high[:, :count].copy(), low[:, :count].copy()

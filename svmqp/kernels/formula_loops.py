"""The compiled loops behind the built-in kernels.

Each kernel is link(scale × Σₖ measure(xₖ, zₖ) + shift). A sweep lays a few dozen points across the
SIMD lanes and runs the other points past them, so a kernel value never leaves the registers.
"""

from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Matrix
from svmqp.numerics import doubled
from svmqp.numerics.compiling import compiled, for_each_row, inlined
from svmqp.numerics.doubled import Doubled, two_product, two_sum
from svmqp.numerics.lanes import (
    BYTES,
    Lanes,
    exp,
    load,
    load_part,
    magnitude,
    multiply_add,
    splat,
    store,
    where_greater,
    width,
)
from svmqp.numerics.linking import linked
from svmqp.numerics.rows import Rows, extent

PRODUCT, MINIMUM, SQUARED, ABSOLUTE, CHI = range(5)
EXPONENTIAL = 0
# Terms are summed plainly in runs of this length, and the runs with compensation.
RUN = 32
# A panel's rows: zeros, the points' shifts, the measures of a run, and then one for each column.
ZEROS, SHIFTS, MEASURES, COLUMNS = 0, 1, 2, 2 + RUN
# Asks a sweep for the values themselves.
NO_COEFS = {np.dtype(dtype): np.empty(0, dtype) for dtype in (np.float32, np.float64)}


class Formula(NamedTuple):
    """The link is the power `degree`, or exp where the degree is EXPONENTIAL."""

    measure: int
    scale: float
    shift: float
    degree: int


@inlined
def _add_term(measure: int, x: Lanes, z: float, total: Lanes) -> Lanes:
    difference = x - z
    if measure == SQUARED:
        return multiply_add(difference, difference, total)
    if measure == ABSOLUTE:
        return total + magnitude(difference)
    if measure == MINIMUM:
        return total + where_greater(x, z, z, x)
    return total + difference * difference / where_greater(x + z, 0.0, x + z, 1.0)


@for_each_row
def _transpose(rows: Rows, points: Indices, first: int, count: int, panel: Any) -> None:
    """Full rows into the panel, four at a time. The last one stands in for any that are missing."""
    last = first + count - 1
    for lane in range(0, width(panel), 4):
        a, b, c, d = _four_starts(rows, points, first + lane, last)
        for k in range(np.uint64(rows.width)):
            row, at = k + np.uint64(COLUMNS), np.uint64(lane)
            panel[row, at] = rows.values[a + k]
            panel[row, at + np.uint64(1)] = rows.values[b + k]
            panel[row, at + np.uint64(2)] = rows.values[c + k]
            panel[row, at + np.uint64(3)] = rows.values[d + k]


@for_each_row
def _four_starts(rows: Rows, points: Indices, at: int, last: int) -> tuple[Any, Any, Any, Any]:
    return (
        np.uint64(points[min(at, last)] * rows.width),
        np.uint64(points[min(at + 1, last)] * rows.width),
        np.uint64(points[min(at + 2, last)] * rows.width),
        np.uint64(points[min(at + 3, last)] * rows.width),
    )


@for_each_row
def _four_products(rows: Rows, steps: Indices, j: int, panel: Any) -> None:
    """Each load from the panel serves four full rows, as in Goto and van de Geijn (2008)."""
    a, b, c, d = _four_starts(rows, steps, j, len(steps) - 1)
    zero, row = load_part(panel, (ZEROS, 0)), MEASURES + j % RUN
    for lane in range(0, width(panel), width(zero)):
        first = second = third = fourth = zero
        for k in range(np.uint64(rows.width)):
            x = load_part(panel, (k + np.uint64(COLUMNS), lane))
            first = multiply_add(x, rows.values[a + k], first)
            second = multiply_add(x, rows.values[b + k], second)
            third = multiply_add(x, rows.values[c + k], third)
            fourth = multiply_add(x, rows.values[d + k], fourth)
        store(panel, (row, lane), first)
        store(panel, (row + 1, lane), second)
        store(panel, (row + 2, lane), third)
        store(panel, (row + 3, lane), fourth)


@for_each_row
def _link(
    formula: Formula, shifts: Any, steps: Indices, panel: Any, out: Any, row: int, at: int
) -> None:
    """Turn a run's measures into values, from out[row, at] down. Each link has its own loop."""
    if formula.degree == EXPONENTIAL:
        for j in range(len(steps)):
            store(out, (row + j, at), exp(_base(formula, shifts[np.uint64(steps[j])], panel, j)))
        return
    for j in range(len(steps)):
        value = base = _base(formula, shifts[np.uint64(steps[j])], panel, j)
        for _ in range(formula.degree - 1):
            value = value * base
        store(out, (row + j, at), value)


@for_each_row
def _base(formula: Formula, shift: float, panel: Any, j: int) -> Lanes:
    measured = load(panel, (MEASURES + j, 0))
    return multiply_add(measured, formula.scale, load(panel, (SHIFTS, 0)) + shift)


@linked
def sweep(
    formula: Formula,
    across: Rows,
    across_shifts: Any,
    lanes_of: Indices,
    along: Rows,
    along_shifts: Any,
    steps: Indices,
    coefs: Any,
    panel: Any,
    slots: Any,
    out: Any,
    out_at: int,
) -> None:
    """Kernel values between the points across[lanes_of] and along[steps].

    With no `coefs`, out[j, out_at + i] is the value for steps[j] and lanes_of[i]. With them,
    out[0] gets Σⱼ coefs[j] k and, in float64, out[1] gets Σⱼ |coefs[j] k|. A point's own shift is
    added to the formula's. `panel` is scratch; so is `slots`, three zeroed rows as wide as X.
    """
    lanes, zero = width(panel), splat(0.0, panel)
    slot_of, column_of, seen_at = slots[0], slots[1], slots[2]
    is_dense = across.full & along.full & (formula.measure == PRODUCT)
    has_sizes = lanes == BYTES // 8
    store(panel, (ZEROS, 0), zero)
    for first in range(0, len(lanes_of), lanes):
        points, used = min(lanes, len(lanes_of) - first), 0
        store(panel, (SHIFTS, 0), zero)
        if is_dense:
            _transpose(across, lanes_of, first, points, panel)
        for lane in range(points):
            point = lanes_of[first + lane]
            panel[SHIFTS, lane] = across_shifts[point] + formula.shift
            # Of sparse rows, only the columns that these points use get a row of the panel.
            at, column_at, count = extent(across.starts, across.full, point)
            for k in range(0 if is_dense else count):
                column = across.columns[column_at + k]
                if slot_of[column] == 0:
                    slot_of[column], column_of[used] = COLUMNS + used, column
                    store(panel, (COLUMNS + used, 0), zero)
                    used += 1
                panel[slot_of[column], lane] = across.values[at + k]

        total, lost, size = zero, zero, zero
        for run in range(0, len(steps), RUN):
            partial, end = zero, min(run + RUN, len(steps))
            for j in range(run, end if is_dense else run, 4):
                _four_products(along, steps, j, panel)
            for j in range(end if is_dense else run, end):
                point = steps[j]
                at, column_at, count = extent(along.starts, along.full, point)
                measured = zero
                if formula.measure == PRODUCT:
                    for k in range(count):
                        x = load(panel, (slot_of[along.columns[column_at + k]], 0))
                        measured = multiply_add(x, along.values[at + k], measured)
                else:
                    for k in range(count):
                        column = along.columns[column_at + k]
                        x = load(panel, (slot_of[column], 0))
                        measured = _add_term(formula.measure, x, along.values[at + k], measured)
                        seen_at[column] = point + 1
                    for k in range(0 if count == along.width else used):
                        if seen_at[column_of[k]] != point + 1:
                            x = load(panel, (COLUMNS + k, 0))
                            measured = _add_term(formula.measure, x, panel[ZEROS, 0], measured)
                store(panel, (MEASURES + j - run, 0), measured)
            if len(coefs):
                _link(formula, along_shifts, steps[run:end], panel, panel, MEASURES, 0)
            else:
                _link(formula, along_shifts, steps[run:end], panel, out, run, out_at + first)
            for j in range(run, end if len(coefs) else run):
                value = load(panel, (MEASURES + j - run, 0))
                partial = multiply_add(value, coefs[np.uint64(j)], partial)
                if has_sizes:
                    size = multiply_add(magnitude(value), abs(coefs[np.uint64(j)]), size)
            total, error = two_sum(total, partial)
            lost = lost + error
        if len(coefs):
            store(out, (0, out_at + first), total + lost)
            store(out, (1, out_at + first), size)
        for k in range(used):
            slot_of[column_of[k]] = 0


@compiled
def mix(by_anchor: Rows, values: Matrix, first: int, totals: Matrix) -> None:
    """totals[m] += Σⱼ by_anchor[first + j, m] × values[j], a set of lanes at a time."""
    for lane in range(0, totals.shape[1], width(totals)):
        for j in range(len(values)):
            value = load(values, (j, lane))
            at, _, count = extent(by_anchor.starts, False, first + j)
            for k in range(at, at + count):
                place = (by_anchor.columns[k], lane)
                store(totals, place, multiply_add(value, by_anchor.values[k], load(totals, place)))


@inlined
def _precise_term(measure: int, x: Lanes, z: Lanes) -> Doubled:
    zero = splat(0.0, x)
    if measure == PRODUCT:
        return two_product(x, z)
    if measure == MINIMUM:
        return where_greater(x, z, z, x), zero
    high, low = two_sum(x, zero - z)
    if measure == ABSOLUTE:
        return magnitude(high), where_greater(high, 0.0, low, zero - low)
    product, error = two_product(high, high)
    square = product, multiply_add(high + high, low, error)
    if measure == SQUARED:
        return square
    high, low = two_sum(x, z)
    high = where_greater(high, 0.0, high, 1.0)
    quotient = square[0] / high
    remainder = doubled.add(square, doubled.multiply((zero - quotient, zero), (high, low)))
    return two_sum(quotient, remainder[0] / high)


@compiled
def precise_sweep(
    formula: Formula, A: Matrix, Bt: Matrix, n_sparse: int, high: Matrix, low: Matrix
) -> None:
    """k(A[i], B[j]) as double-doubles. Bt is B transposed, and padded like `high` and `low`.

    The first `n_sparse` features are mostly zero in A, and too small to cancel. So their terms
    against a zero are summed once, and then corrected only where A is not zero.
    """
    zero = splat(0.0, Bt)
    for first in range(0, Bt.shape[1], width(Bt)):
        against_zero = (zero, zero)
        for k in range(n_sparse):
            term = _precise_term(formula.measure, load(Bt, (k, first)), zero)
            against_zero = doubled.add(against_zero, term)
        for i in range(A.shape[0]):
            base = against_zero
            for k in range(A.shape[1]):
                if k < n_sparse and A[i, k] == 0:
                    continue
                x = load(Bt, (k, first))
                base = doubled.gather(base, _precise_term(formula.measure, x, zero + A[i, k]))
                if k < n_sparse:
                    term = _precise_term(formula.measure, x, zero)
                    base = doubled.add(base, (zero - term[0], zero - term[1]))
                elif k % 8 == 7:  # Or the low part would grow, and with it its rounding.
                    base = two_sum(base[0], base[1])
            base = doubled.multiply(two_sum(base[0], base[1]), (zero + formula.scale, zero))
            value = base = doubled.add(base, (zero + formula.shift, zero))
            if formula.degree == EXPONENTIAL:
                value = doubled.exponential(base)
            for _ in range(formula.degree - 1):
                value = doubled.multiply(value, base)
            store(high, (i, first), value[0])
            store(low, (i, first), value[1])

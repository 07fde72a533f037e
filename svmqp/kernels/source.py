"""Kernel values for compiled code: read from a stored matrix, or else worked out by formula."""

import math
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.kernels.formula_loops import COLUMNS, EXPONENTIAL, PRODUCT, RUN, Formula, sweep
from svmqp.numerics.compiling import inlined
from svmqp.numerics.doubled import two_sum
from svmqp.numerics.lanes import aligned, lane_matrix, padded
from svmqp.numerics.linking import linked
from svmqp.numerics.rows import (
    Rows,
    make_rows,
)

# A float64 sum's error, in roundings of the sum of its terms' sizes. Runs of at most a few hundred
# terms are added plainly, so this is several standard deviations rather than the worst case.
SUM_ROUNDINGS = 4
#: Stands for values that were given, and have no rounding of their own.
GIVEN = Formula(-1, 0.0, 0.0, -1)
# A stored line is read in pieces of this many values: two cache lines.
PIECE = 16


class Source(NamedTuple):
    """K[i, j] is stored[places[i], places[j]] if there are any places."""

    formula: Formula
    rows: Rows
    shifts: Vector
    #: ‖φ(xᵢ)‖
    lengths: Vector
    stored: Matrix
    places: Indices
    #: Scratch for `sweep`, so each thread needs a source of its own.
    panel: Matrix
    slots: Any


def source_of(formula: Formula, rows: Rows, shifts: Vector, lengths: Vector) -> Source:
    none: Any = np.empty((0, 0))
    source = Source(formula, rows, shifts, lengths, none, none, none, none.astype(np.uint32))
    return with_stored(source, none, np.empty(0, np.intp))


def given_source(K: Matrix) -> Source:
    rows = make_rows(np.zeros(1), np.zeros(0), np.zeros(0), 0)
    source = source_of(GIVEN, rows, np.zeros(0), np.sqrt(np.abs(K.diagonal())))
    return with_stored(source, K, np.arange(len(K)))


def with_stored(source: Source, K: Matrix, places: Indices) -> Source:
    K = K.view()
    K.setflags(write=False)
    return source._replace(stored=K, places=places)


def with_scratch(source: Source) -> Source:
    if len(source.places):
        return source
    rows, lanes = source.rows, padded(1, np.float64)
    used = min(rows.width, lanes * int(np.diff(rows.starts).max()))
    panel, slots = aligned(COLUMNS + used, lanes, np.float64), np.zeros((3, rows.width), np.uint32)
    return source._replace(panel=panel, slots=slots)


@linked
def evaluate(source: Source, rows: Indices, columns: Indices, coefs: Vector, height: int) -> Matrix:
    """With no coefs, K[columns, rows] in the corner of a square of this height, and else zeros.

    With coefs, two rows: K[rows, columns] @ coefs, and the sum of its terms' sizes.
    """
    is_block = not len(coefs) and height > 0
    out: Matrix = lane_matrix(height if is_block else 2, height if is_block else len(rows))
    if len(source.places):
        positions, lines = np.empty(len(rows), np.intp), np.empty(len(columns), np.intp)
        for i in range(len(rows)):
            positions[i] = source.places[rows[i]]
        for j in range(len(columns)):
            lines[j] = source.places[columns[j]]
        read_stored(source.stored, positions, lines, coefs, out)
    elif len(columns):
        sweep(
            source.formula, source.rows, source.shifts, rows, source.rows, source.shifts, columns,
            coefs, source.panel, source.slots, out, 0,
        )  # fmt: skip
    for j in range(len(out)):
        for i in range(
            len(rows) if (is_block and j < len(columns)) or len(coefs) else 0, out.shape[1]
        ):
            out[j, i] = 0.0
    return out


@linked
def read_stored(K: Matrix, positions: Indices, lines: Indices, coefs: Vector, out: Matrix) -> None:
    """As `sweep`, from K[lines, positions]. A sum runs along whole pieces of each line."""
    if not len(coefs):
        for j in range(len(lines)):
            for i in range(len(positions)):
                out[j, i] = K[lines[j], np.uint64(positions[i])]
        return
    # The pieces that hold a position are laid end to end, and neighbours are joined into spans.
    moves, spans = (
        np.zeros(K.shape[1] // PIECE + 1, np.intp),
        np.empty((len(positions), 3), np.intp),
    )
    for position in positions:
        moves[position // PIECE] = 1
    count = length = 0
    for piece in range(len(moves)):
        if moves[piece]:
            start, stop = piece * PIECE, min((piece + 1) * PIECE, K.shape[1])
            if not count or spans[count - 1, 1] != start:
                spans[count, 0], spans[count, 2], count = start, length, count + 1
            spans[count - 1, 1], moves[piece], length = stop, length - start, length + stop - start
    table = np.zeros((4, length))
    partial, sizes, total, lost = table[0], table[1], table[2], table[3]
    for run in range(0, len(lines), RUN):
        for j in range(run, min(run + RUN, len(lines)), 2):
            other = min(j + 1, len(lines) - 1)
            one, two, first, second = lines[j], lines[other], coefs[j], coefs[other] * (other > j)
            for span in range(count):
                first_at, at = np.uint64(spans[span, 0]), np.uint64(spans[span, 2])
                for i in range(np.uint64(spans[span, 1]) - first_at):
                    a, b = first * K[one, first_at + i], second * K[two, first_at + i]
                    partial[at + i] += a + b
                    sizes[at + i] += abs(a) + abs(b)
        for i in range(length):
            total[i], error = two_sum(total[i], partial[i])
            lost[i], partial[i] = lost[i] + error, 0.0
    for i, position in enumerate(positions):
        at = position + moves[position // PIECE]
        out[0, i], out[1, i] = total[at] + lost[at], sizes[at]


@linked
def allowances(
    source: Source, rows: Indices, columns: Indices, coefs: Vector, sizes: Vector
) -> Vector:
    """For the rounding in K[rows, columns] @ coefs, whose terms' sizes sum to `sizes`."""
    out, formula, starts = np.empty(len(rows)), source.formula, source.rows.starts
    total = squares = 0.0
    for j in range(len(columns)):
        term = abs(coefs[j]) * source.lengths[columns[j]]
        total, squares = total + term, squares + term * term
    usual = len(source.rows.values) / len(source.lengths)
    for i, row in enumerate(rows):
        size, length, walk = sizes[i], source.lengths[row], 0.0
        if formula.measure != GIVEN.measure:
            # Roundings in the measure add up like a random walk over a row's features.
            walk = 1 + math.sqrt(max(float(starts[row + 1] - starts[row]), usual)) / 2
            if formula.degree == EXPONENTIAL:
                # By Jensen's inequality the mean exponent, weighted by the terms, is at most this.
                exponent = max(math.log((total + 1e-200) / (size + 1e-200)), 0.0)
                walk *= 2 * exponent - 3 * source.shifts[row]
            elif formula.measure == PRODUCT:
                # x·z may cancel. Cauchy-Schwarz bounds its terms, and Hölder their power.
                walk *= formula.degree
                size = size ** (1 - 1 / formula.degree) * (length * total) ** (1 / formula.degree)
            # Over many terms the errors mostly cancel; a quarter covers those that go together.
            size = min(size, size / 4 + length * math.sqrt(squares))
        out[i] = EPSILON * (SUM_ROUNDINGS + walk) * size
    return out


@inlined
def nonzero_terms(points: Indices, expansion: Vector) -> tuple[Indices, Vector]:
    """The points that have a coefficient, and those coefficients."""
    columns, coefs, count = np.empty(len(points), np.intp), np.empty(len(points)), 0
    for row in range(len(points)):
        columns[count], coefs[count] = points[row], expansion[row]
        count += expansion[row] != 0
    return columns[:count], coefs[:count]

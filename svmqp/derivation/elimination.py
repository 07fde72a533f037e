"""Gaussian elimination of many disjoint equalities at once: presolve's loops over a sparse G.

G has a row for each variable, with its columns in order, and a column for each equality.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Vector
from svmqp.numerics.compiling import compiled, inlined
from svmqp.numerics.doubled import add_product
from svmqp.numerics.rows import Rows

#: Indices as SciPy stores them.
Narrow = NDArray[np.int32]

# A sum this small beside its terms is a zero that rounding has missed.
CANCELLED = 16 * EPSILON


class Equalities(NamedTuple):
    """Each of `columns` is to be solved for its first variable, which is in no other of them."""

    columns: Indices
    #: The variables whose rows determine the unknowns, and their coefficients: a row for each term.
    variables: Any
    coefs: Matrix

    def where(self, fits: Mask) -> "Equalities":
        return self if fits.all() else Equalities(*(part.compress(fits, -1) for part in self))


NONE = Equalities(np.empty(0, np.intp), np.empty((1, 0), np.intp), np.empty((1, 0)))


def disjoint(G: Rows, wanted: Mask, count: int) -> Equalities:
    """Of the wanted columns, each with `count` terms, those that share no variable with a later
    one: a slack on a slack is made later, and goes first. The shortest row is each one's first."""
    columns = np.flatnonzero(wanted)
    shape, is_own = (count, len(columns)), np.ones(len(columns), bool)
    found = Equalities(columns, np.zeros(shape, np.intp), np.empty(shape))
    if len(columns):
        _collect(G, _places(G, columns), 0 * columns, found.variables, found.coefs, is_own)
    return found.where(is_own)


def ratios(G: Rows, columns: Indices, first: Indices, second: Indices) -> Vector:
    """For each pair of rows, the λ that makes the first λ × the second, but for their own column;
    NaN where there is none."""
    out = np.full(len(columns), np.nan)
    _ratios(G, columns, first, second, out)
    return out


def substituted(G: Rows, target: Vector, found: Equalities, kept: Indices) -> tuple[Any, Vector]:
    """The `kept` variables' rows and targets, once each equality's first variable is replaced."""
    columns, (pivots, *_), (own, *_) = found
    places, starts, target = _places(G, columns), np.zeros(len(kept) + 1, np.int32), target.copy()
    room = _room(G, kept, places, pivots)
    indices, values, sizes = np.empty(room, np.int32), np.empty(room), np.empty(room)
    slots = np.zeros(G.width, np.uint32)
    _substitute(G, kept, places, pivots, own, target, slots, starts, indices, values, sizes)
    rest = sparse.csr_array((values, indices, starts), (len(kept), G.width))
    rest.eliminate_zeros()
    rest.sort_indices()
    return rest, target[kept]


def picked_columns(G: Rows, columns: Indices, divisors: Vector, count: int) -> Any:
    """These columns over their divisors, as a CSR array. They have `count` entries in all."""
    starts, indices = np.zeros(len(G.starts), np.int32), np.empty(count, np.int32)
    values = np.empty(count)
    if count:
        _pick(G, _places(G, columns), divisors, starts, indices, values)
    return sparse.csr_array((values, indices, starts), (len(starts) - 1, len(columns)))


@compiled
def column_counts(G: Rows) -> Indices:
    counts = np.zeros(G.width, np.intp)
    for k in range(G.starts[-1]):
        counts[G.columns[k]] += 1
    return counts


@compiled
def narrow_boxes(
    columns: Indices, variables: Any, coefs: Matrix, constants: Vector, lower: Vector, upper: Vector
) -> Mask:
    """In each equality of two terms, confine the second variable to where the first is in its box.

    Returns where that leaves any room. The others' boxes stay as they are.
    """
    fits = np.empty(len(columns), np.bool_)
    for e in range(len(columns)):
        pivot, v, constant = variables[0, e], variables[1, e], constants[columns[e]]
        one = 0.0 - (coefs[0, e] * lower[pivot] + constant) / coefs[1, e]
        other = 0.0 - (coefs[0, e] * upper[pivot] + constant) / coefs[1, e]
        low, high = max(lower[v], min(one, other)), min(upper[v], max(one, other))
        fits[e] = low <= high
        if fits[e]:
            lower[v], upper[v] = low, high
    return fits


@compiled
def constants_at(G: Rows, base: Vector, constants: Vector, wanted: Mask) -> Vector:
    """base @ G + constants, rounded once; 0 where it cancels or is not wanted."""
    high, low, sizes = constants.copy(), np.zeros(G.width), np.abs(constants)
    for v in range(len(base)):
        if base[v] == 0:
            continue
        for k in _entries(G, v):
            at = G.columns[k]
            if wanted[at]:
                high[at], low[at] = add_product((high[at], low[at]), G.values[k], base[v])
                sizes[at] += abs(G.values[k] * base[v])
    for j in range(G.width):
        total = high[j] + low[j]
        high[j] = total if wanted[j] & (abs(total) > CANCELLED * sizes[j]) else 0.0
    return high


@compiled
def best_kinks(
    columns: Indices,
    variables: Any,
    coefs: Matrix,
    residuals: Vector,
    lower: Vector,
    upper: Vector,
    constants: Vector,
    x: Vector,
) -> None:
    """Set each column's unknown to the first kink after which its cost no longer falls.

    A term's slope is −coef × β, where β is at one end of its box on each side of its kink.
    """
    kinks = np.empty(len(coefs))
    for e in range(len(columns)):
        best, last = np.inf, -np.inf
        for i in range(len(coefs)):
            kinks[i] = residuals[variables[i, e]] / coefs[i, e]
        for i in range(len(coefs)):
            slope = 0.0
            for j in range(len(coefs)):
                v, is_past = np.uint64(variables[j, e]), (i == j) | (kinks[j] <= kinks[i])
                low, high = lower[v], upper[v]
                slope -= coefs[j, e] * (low if is_past == (coefs[j, e] > 0) else high)
            last = max(last, kinks[i])
            best = min(best, np.inf if slope < constants[columns[e]] else kinks[i])
        x[columns[e]] = min(best, last)


def _places(G: Rows, columns: Indices) -> Narrow:
    """Each column's place among these, or −1."""
    places = np.full(G.width, -1, np.int32)
    places[columns] = np.arange(len(columns))
    return places


@compiled
def _pick(
    G: Rows, places: Narrow, divisors: Vector, starts: Narrow, indices: Narrow, values: Vector
) -> None:
    end = np.uint32(0)
    for v in range(len(starts) - 1):
        for k in _entries(G, v):
            place = places[G.columns[k]]
            if place >= 0:
                indices[end], values[end] = place, G.values[k] / divisors[np.uint32(place)]
                end += np.uint32(1)
        starts[v + 1] = end


@inlined
def _entries(G: Rows, v: int) -> Any:
    """A row's. They are unsigned, so that Numba need not test them for counting from the end."""
    return range(np.uint64(G.starts[np.uint64(v)]), np.uint64(G.starts[np.uint64(v + 1)]))


@compiled
def _collect(
    G: Rows, places: Narrow, filled: Indices, variables: Any, coefs: Matrix, is_own: Mask
) -> None:
    for v in range(len(G.starts) - 1):
        latest = -1
        for k in _entries(G, v):
            if places[G.columns[k]] < 0:
                continue
            e = np.uint64(places[G.columns[k]])
            at, first = np.uint64(filled[e]), variables[0, e]
            if at and len(_entries(G, v)) < len(_entries(G, first)):
                variables[at, e], coefs[at, e] = first, coefs[0, e]
                at = np.uint64(0)
            variables[at, e], coefs[at, e] = v, G.values[k]
            filled[e] += 1
            if latest >= 0:
                is_own[latest] = False
            latest = int(np.int64(e))


@compiled
def _ratios(G: Rows, columns: Indices, first: Indices, second: Indices, out: Vector) -> None:
    for e in range(len(columns)):
        at, other_at = np.int64(G.starts[first[e]]), np.int64(G.starts[second[e]])
        count, ratio = G.starts[first[e] + 1] - at, np.nan
        for k in range(count if count == G.starts[second[e] + 1] - other_at else 0):
            column, value, other = G.columns[at + k], G.values[at + k], G.values[other_at + k]
            if column == columns[e] == G.columns[other_at + k]:
                continue
            ratio = value / other if np.isnan(ratio) else ratio
            is_apart = abs(value - ratio * other) > CANCELLED * abs(value)
            if is_apart or column != G.columns[other_at + k]:
                ratio = np.nan
                break
        out[e] = ratio


@compiled
def _room(G: Rows, kept: Indices, places: Narrow, pivots: Indices) -> int:
    room = 0
    for v in kept:
        for k in _entries(G, v):
            e = places[G.columns[k]]
            room += 1 if e < 0 else int(G.starts[pivots[e] + 1] - G.starts[pivots[e]]) - 1
    return room


@compiled
def _substitute(
    G: Rows,
    kept: Indices,
    places: Narrow,
    pivots: Indices,
    own: Vector,
    target: Vector,
    slots: NDArray[np.uint32],
    starts: Narrow,
    indices: Narrow,
    values: Vector,
    sizes: Vector,
) -> None:
    """An entry in a removed column becomes a multiple of its pivot's row (Gustavson, 1978)."""
    end = np.uint64(0)
    for row, v in enumerate(kept):
        start = end
        for k in _entries(G, v):
            e, terms, factor = places[G.columns[k]], range(k, k + np.uint64(1)), 1.0
            if e >= 0:
                terms, factor = _entries(G, pivots[e]), -G.values[k] / own[e]
                target[v] += factor * target[pivots[e]]
            for at in terms:
                column, term = G.columns[at], factor * G.values[at]
                if places[column] >= 0:
                    continue
                # A slot is one more than the place of that column's latest entry.
                if slots[column] > start:
                    values[slots[column] - np.uint32(1)] += term
                    sizes[slots[column] - np.uint32(1)] += abs(term)
                else:
                    indices[end], values[end], sizes[end] = column, term, abs(term)
                    slots[column] = end = end + np.uint64(1)
        for at in range(start, end):
            if abs(values[at]) <= CANCELLED * sizes[at]:
                values[at] = 0.0
        starts[row + 1] = end

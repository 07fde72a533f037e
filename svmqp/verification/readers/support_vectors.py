"""Finding a LIBSVM file's rounded support vectors among the exact training rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Points, Vector
from svmqp.errors import InputError
from svmqp.numerics.rows import as_rows, first_copies
from svmqp.verification.readers.reading import wrong_data

# LIBSVM writes each coordinate of a support vector with "%.8g".
DIGITS = 8


class Match(NamedTuple):
    #: The vectors as the file has them, in X's columns.
    vectors: Points
    #: Each row's class, as a place among the model's labels, and each support vector's row.
    places: Indices
    support: Indices
    #: Whether rounding left a choice among different rows.
    is_ambiguous: bool


def _printed(values: Vector) -> Vector:
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.{DIGITS}g}") for value in distinct.tolist()])[inverse]


def _single(values: Vector) -> Vector:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


# What makes a row's values and the file's equal: as LIBSVM writes them; held in float32 first, as
# in ThunderSVM; and held in float32, then written with enough digits to be read back.
_ROUNDINGS = (
    (_printed, _printed),
    (lambda values: _printed(_single(values)), _printed),
    (_single, _single),
)


def matches(
    X: Points,
    vectors: Any,
    labellings: Sequence[Indices],
    owners: Indices,
    sizes: Vector,
    ranks: Vector,
) -> list[Match]:
    """Every way to find the vectors among the rows, with indices counted from 1 or from 0.

    `vectors` has a column for each index as written, and `owners` gives their classes. A vector
    matches the rows of its class that round to it. Among exact copies, f is the same, so the larger
    of the coefficients' `sizes` goes with the larger of `ranks`: the target, or else the weight.
    """
    X, failures = sparse.csr_array(X), []
    exact, bases = first_copies(as_rows(X)), (0,) if (vectors.indices == 0).any() else (1, 0)
    for of_rows, of_vectors in _ROUNDINGS:
        rows, listed, found = _rounded(X, of_rows), _rounded(vectors, of_vectors), {}
        for base in bases:
            if (width := int(listed.indices.max(initial=0)) + 1 - base) > X.shape[1]:
                failures.append(wrong_data(f"it has {width} features, and X has {X.shape[1]}"))
                continue
            both = sparse.vstack([rows, _shifted(listed, base, X)], format="csr")
            points = first_copies(as_rows(both))
            for places in labellings:
                keys = points * (places.max() + 1) + np.concatenate([places, owners])
                try:
                    match = Match(
                        _shifted(vectors, base, X), places, *_paired(keys, exact, sizes, ranks)
                    )
                    found[places.tobytes(), match.support.tobytes()] = match
                except InputError as error:
                    failures.append(error)
        if found:
            return list(found.values())
    raise failures[0]


def _rounded(matrix: Any, rounding: Callable[[Vector], Vector]) -> Any:
    return sparse.csr_array((rounding(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _shifted(vectors: Any, base: int, X: Points) -> Any:
    parts = (vectors.data, vectors.indices - base, vectors.indptr)
    return sparse.csr_array(parts, (vectors.shape[0], X.shape[1]))


def _paired(keys: Indices, exact: Indices, sizes: Vector, ranks: Vector) -> tuple[Indices, bool]:
    """`keys` has the rows' and then the vectors', and is equal where those may be the same."""
    n, support, is_ambiguous = len(exact), np.zeros(len(sizes), np.intp), False
    candidates: dict[int, list[int]] = {}
    for index, key in enumerate(keys.tolist()):
        candidates.setdefault(key, []).append(index)
    for key in dict.fromkeys(keys[n:].tolist()):
        members = np.array(candidates[key])
        rows, listed = members[members < n], members[members >= n] - n
        if len(rows) < len(listed):
            number = listed[len(rows)] + 1
            raise wrong_data(f"its support vector {number} is not a row of X, or has another label")
        if np.ptp(exact[rows]):
            # LIBSVM keeps a class's rows in order, which decides it only if it lists them all.
            is_ambiguous |= len(rows) > len(listed)
        else:
            padded = np.concatenate([sizes[listed], np.zeros(len(rows) - len(listed))])
            rows = rows[np.argsort(ranks[rows], kind="stable")][np.argsort(np.argsort(padded))]
        support[listed] = rows[: len(listed)]
    return support, is_ambiguous

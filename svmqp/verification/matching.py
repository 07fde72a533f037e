"""Finding a LIBSVM file's rounded support vectors among the exact training rows."""

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Points, Vector
from svmqp.numerics.rows import as_rows, first_copies
from svmqp.verification.model_file import LibsvmFile
from svmqp.verification.trained import foreign

# LIBSVM writes each coordinate of a support vector with "%.8g".
DIGITS = 8


def support_rows(
    model: LibsvmFile, X: Points, places: Indices, ranks: Vector
) -> tuple[Indices, bool]:
    """Each support vector's row, and whether rounding left a choice among different rows.

    A vector matches the rows of its class that round to it. Among exact copies, f is the same, so
    the larger coefficient goes with the larger of `ranks`: the target, or else the weight.
    """
    n, total = X.shape[0], model.vectors.shape[0]
    if model.vectors.shape[1] > X.shape[1]:
        raise foreign(f"it has {model.vectors.shape[1]} features, and X has {X.shape[1]}")
    X, vectors = sparse.csr_array(X), sparse.csr_array(model.vectors, copy=True)
    vectors.resize((total, X.shape[1]))
    both = sparse.csr_array(sparse.vstack([X, vectors], format="csr"))
    values, inverse = np.unique(both.data, return_inverse=True)
    both.data = np.array([float(f"{value:.{DIGITS}g}") for value in values.tolist()])[inverse]
    owners = np.concatenate([places, model.owners.astype(np.intp)])
    keys = first_copies(as_rows(both)) * (owners.max() + 1) + owners

    candidates: dict[int, list[int]] = {}
    for index, key in enumerate(keys.tolist()):
        candidates.setdefault(key, []).append(index)
    exact, support, is_ambiguous = first_copies(as_rows(X)), np.zeros(total, np.intp), False
    sizes = np.abs(model.coefs).max(axis=0) if model.labels else model.coefs[0]
    for key in dict.fromkeys(keys[n:].tolist()):
        members = np.array(candidates[key])
        rows, listed = members[members < n], members[members >= n] - n
        if len(rows) < len(listed):
            where = " with its label" if model.labels else ""
            raise foreign(f"its support vector {listed[len(rows)] + 1} is not a row of X{where}")
        if np.ptp(exact[rows]):
            # LIBSVM keeps a class's rows in order, which settles it only if it lists them all.
            is_ambiguous |= len(rows) > len(listed)
        else:
            padded = np.concatenate([sizes[listed], np.zeros(len(rows) - len(listed))])
            rows = rows[np.argsort(ranks[rows], kind="stable")][np.argsort(np.argsort(padded))]
        support[listed] = rows[: len(listed)]
    return support, is_ambiguous


def numbered_rows(model: LibsvmFile, places: Indices) -> Indices:
    """With a precomputed kernel, a support vector is its row's number, counted from 1."""
    support = model.vectors[:, [0]].toarray()[:, 0] - 1
    if not np.isin(support, np.arange(len(places))).all():
        raise foreign(f"it names rows past the {len(places)} that X has")
    rows: Indices = support.astype(np.intp)
    if (places[rows] != model.owners).any():
        raise foreign("its support vectors' classes are not those that y gives them")
    return rows

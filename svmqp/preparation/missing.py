"""Missing cells, and the values that fill them."""

from typing import Any

import numpy as np

from svmqp.arrays import Mask, Points, Vector
from svmqp.inputs import as_matrix, freeze
from svmqp.preparation.categories import Categories, as_cells, is_missing


def with_nans(X: Any, categories: Categories) -> Points:
    """A read-only copy of dense rows, in which NaN marks each missing cell."""
    if np.ma.is_masked(X):
        X = X.astype(object).filled(np.nan)
    is_numeric = hasattr(X, "shape") and len(X.shape) == 2 and np.asarray(X).dtype.kind == "f"
    cells = np.asarray(X) if is_numeric and not categories else as_cells(X, categories)
    missing = is_missing(cells)
    if not categories:
        cells = as_matrix(np.where(missing, 0.0, cells))
    return freeze(np.where(missing, np.nan, cells))


def fill_values(rows: Points, weights: Vector, categories: Categories) -> tuple[float | str, ...]:
    """Each column's mean, or its commonest category, with a weight of k counting as k rows.

    These are the values of scikit-learn's `SimpleImputer`, which takes no weights.
    """
    known: Mask = ~is_missing(rows) & (weights > 0)[:, None]
    numbers = np.where(known, rows, 0.0)
    numbers[:, list(categories)] = 0.0
    totals = weights @ known
    means = weights @ as_matrix(numbers) / np.where(totals > 0, totals, 1.0)
    values: list[float | str] = means.tolist()
    for place in categories:
        words, codes = np.unique(rows[known[:, place], place].astype(str), return_inverse=True)
        counts = np.bincount(codes, weights[known[:, place]])
        values[place] = str(words[counts.argmax()]) if len(words) else ""
    return tuple(values)

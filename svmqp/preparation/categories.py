"""Columns of categories, and their one-hot encoding."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Mask, Points, Vector
from svmqp.datafiles.spellings import unpunctuated, usual_spellings
from svmqp.datafiles.words import as_seen
from svmqp.errors import InputError
from svmqp.inputs import as_matrix, freeze
from svmqp.phrases import Phrase

#: For each column of categories, by its place among the columns, the values seen in training.
Categories = Mapping[int, tuple[str, ...]]


def as_cells(X: Any, categories: Categories) -> Any:
    """X as a read-only table of Python objects, so that text can stand beside numbers."""
    if sparse.issparse(X):
        raise InputError("Sparse rows cannot hold categories.", "Give a table with their words.")
    cells = np.array(X, dtype=object)
    cells = cells[:, None].copy() if cells.ndim == 1 else cells
    for place, seen in categories.items():
        if cells.ndim == 2 and place < cells.shape[1]:
            cells[:, place] = _spelt_as(seen, cells[:, place])
    return freeze(cells)


def is_missing(cells: Any) -> Mask:
    """Where a cell is NaN, None or pandas's NA, which has no truth value."""
    if cells.dtype != object:
        return np.asarray(np.isnan(cells))
    missing = (c is None or type(c).__name__ == "NAType" or c != c for c in cells.flat)
    return np.fromiter(missing, bool, cells.size).reshape(cells.shape)


def category_columns(X: Any) -> list[int]:
    """The columns that are wholly words, with repeats. A stray word among numbers is an error."""
    if sparse.issparse(X) or (hasattr(X, "shape") and np.asarray(X).dtype.kind not in "OUT"):
        return []
    return [
        place
        for place, column in enumerate(column[~is_missing(column)] for column in as_cells(X, {}).T)
        if all(isinstance(cell, str) for cell in column)
        and len(values := set(column)) < len(column)
        and not any(map(_is_number, values))
    ]


def categories_in(cells: Any, places: Iterable[int], weights: Vector) -> Categories:
    """The values that these columns have in rows of any weight."""
    _check_words(cells, places)
    return {place: tuple(sorted(set(cells[weights > 0, place]))) for place in places}


def one_hot(cells: Any, categories: Categories) -> Points:
    """The columns of numbers, then a 0 or 1 for each category. One not seen before is all 0."""
    from sklearn.preprocessing import OneHotEncoder

    _check_words(cells, places := list(categories))
    numbers = cells.copy()
    numbers[:, places] = 0.0  # So that an error gives a cell's own place.
    encoder = OneHotEncoder(categories=[*map(list, categories.values())], handle_unknown="ignore")
    parts = np.delete(as_matrix(numbers), places, axis=1), encoder.fit_transform(cells[:, places])
    return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")


def _spelt_as(seen: tuple[str, ...], cells: Any) -> list[Any]:
    """A new word that differs from one of training's only in case or a full stop is that one."""
    words = {word: as_seen(word) for word in {cell for cell in cells if isinstance(cell, str)}}
    if seen:
        trained = usual_spellings(Counter(words.values()), unpunctuated, set(seen))
        words = {cell: trained[w] if trained[w] in seen else w for cell, w in words.items()}
    return [words[cell] if isinstance(cell, str) else cell for cell in cells]


def _check_words(cells: Any, places: Iterable[int]) -> None:
    for place in places:
        for row, cell in enumerate(cells[:, place]):
            if not isinstance(cell, str):
                raise InputError(
                    f"X, row {row}, column {place} is {cell!r}, in a column of categories.",
                    "Give a category, or drop that row.",
                    Phrase('For missing cells, train with {Preparation}({missing="fill"}).'),
                )


def _is_number(cell: str) -> bool:
    with suppress(ValueError):
        float(cell)
        return True
    return False

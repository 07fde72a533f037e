"""A `Dataset` with some of its features or classes, or with weights from another file."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
from scipy import sparse

from svmqp.arrays import Labels
from svmqp.column_names import places_of
from svmqp.datafiles.dataset import Dataset, Label, Layout
from svmqp.datafiles.reading import read_training
from svmqp.datafiles.words import listed, quoted
from svmqp.errors import InputError
from svmqp.inputs import as_weights
from svmqp.phrases import Phrase


def with_features(file: Dataset, choices: Sequence[str | int]) -> Dataset:
    """With these alone, in this order: each a name, or a number from 1."""
    names, width = file.feature_names or [], file.X.shape[1]
    places: list[int] = []
    for choice, named in zip(choices, places_of(list(map(str, choices)), names), strict=True):
        found = named or ([choice - 1] if isinstance(choice, int) else [])
        if len(found) != 1 or not 0 <= found[0] < width:
            raise InputError(
                f"The file has no feature {quoted(choice)}.",
                f"It has {listed(names)}." if names else f"They are numbered from 1 to {width}.",
            )
        if found[0] in places:
            raise InputError(f"The feature {quoted(choice)} is asked for twice.", "Give it once.")
        places += found
    text_at = [at for at, p in enumerate(places) if p in file.layout.get("category_features", ())]
    kept = [names[place] if names else f"feature {place + 1}" for place in places]
    layout: Layout = {**file.layout, "feature_names": kept, "category_features": text_at}
    X = file.X[:, places]
    return replace(file, X=X if text_at else X.astype(float), layout=layout)


def with_classes(file: Dataset, classes: Labels | Sequence[Label]) -> Dataset:
    """With the rows of these classes alone."""
    assert file.y is not None
    kept = np.isin(file.y, classes)
    weights = None if file.weights is None else file.weights[kept]
    return replace(file, X=file.X[kept], y=file.y[kept], weights=weights)


def with_weights(file: Dataset, path: str | PathLike[str]) -> Dataset:
    """With its own weights times those at `path`, which has one for each row, dropped or not."""
    kept = np.ones(file.X.shape[0], bool) if file.kept is None else file.kept
    column, count = read_training(path, task="unlabelled").X, len(kept)
    if column.shape != (count, 1) or sparse.issparse(column):
        cause = "{sample_weight} has {rows:,} rows of {cells}, and the data has {count:,} rows."
        raise InputError(
            Phrase(cause, rows=column.shape[0], cells=column.shape[1], count=count),
            "Give one number a line, with a decimal point.",
        )
    weights = as_weights(column[:, 0], count)[kept] * as_weights(file.weights, file.X.shape[0])
    return replace(file, weights=weights)

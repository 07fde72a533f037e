"""Later data files, read as the training file was."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

from svmqp.column_names import places_of
from svmqp.datafiles import Dataset, FileOptions, Layout, read_like
from svmqp.datafiles.words import listed, quoted
from svmqp.errors import InputError
from svmqp.phrases import Phrase


def read_labelled(
    path: str | PathLike[str], layout: Layout, label: str | None, options: FileOptions
) -> Dataset:
    """`label` names the file's label column, if that is not named as in training."""
    file = read_like(path, _relabelled(layout, label), options=options)
    if label is not None and file.y is None and layout["task"] != "unlabelled":
        raise InputError(
            Phrase("{label} is {name!r}, but the file has no labels in such a column.", name=label)
        )
    return file


def with_features(file: Dataset, choices: Sequence[str]) -> Dataset:
    """With these of its features alone, in this order: each a name, or a number from 1."""
    names, width = file.feature_names or [], file.X.shape[1]
    places: list[int] = []
    for choice, found in zip(choices, places_of(choices, names), strict=True):
        found = found or ([int(choice) - 1] if choice.isdecimal() else [])
        if len(found) != 1 or not 0 <= found[0] < width or found[0] in places:
            raise InputError(
                f"The file has no one feature {quoted(choice)}, or it is asked for twice.",
                f"Its features are numbered from 1 to {width}"
                + (f", and named {listed(names)}." if names else "."),
            )
        places += found
    return in_places(file, places)


def in_places(file: Dataset, places: list[int]) -> Dataset:
    names = file.feature_names or [f"feature {place + 1}" for place in range(max(places) + 1)]
    layout: Layout = {**file.layout, "feature_names": [names[place] for place in places]}
    worded = [at for at, p in enumerate(places) if p in file.layout.get("category_features", ())]
    X = file.X[:, places] if worded else file.X[:, places].astype(float)
    return replace(file, X=X, layout={**layout, "category_features": worded})


def _relabelled(layout: Layout, label: str | None) -> Layout:
    column, count = layout["label_column"] or 0, layout["n_columns"] or 1
    own = {None, layout["label_name"], str(column + 1), str(column - count)}
    own |= {word for word, place in (("first", 0), ("last", count - 1)) if place == column}
    if label in own:
        return layout
    if layout["feature_names"] is None or label in layout["feature_names"]:
        raise InputError(
            Phrase("{label} is {name!r}, but the model has the label elsewhere.", name=label),
            "Leave it out.",
        )
    return {**layout, "label_name": label}

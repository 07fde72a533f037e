"""Later data files, read as the training file was."""

from os import PathLike

from svmqp.datafiles import Dataset, FileOptions, Layout, read_like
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

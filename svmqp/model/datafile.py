"""A data file's rows for a model, whether that was trained on a file or on arrays."""

from dataclasses import replace
from os import PathLike

import numpy as np
from scipy import sparse

from svmqp.datafiles import Dataset, FileOptions, Layout, Task, read_like, read_training
from svmqp.datafiles.dataset import layout_of
from svmqp.datafiles.labels import class_named
from svmqp.errors import InputError
from svmqp.model.predictor import Model
from svmqp.phrases import Phrase
from svmqp.preparation import Preparation
from svmqp.preparation.widths import padded

_DEFAULTS = FileOptions()
#: What a file holds for each kind of problem.
FILE_TASKS: dict[str, Task] = {
    "classification": "classification",
    "regression": "regression",
    "ranking": "regression",
    "novelty": "unlabelled",
}


def read_for(
    model: Model,
    path: str | PathLike[str],
    label: str | None = None,
    *,
    options: FileOptions = _DEFAULTS,
) -> Dataset:
    """The file's `X` as `model.predict` takes it, and its `y` if it has labels.

    `label` names or numbers the label column, unless it is that of the model's training file.
    """
    file = _read(model, path, label, options)
    return replace(file, notes=(*file.notes, *model.preparation.notes_on(file.X)))


def _read(
    model: Model, path: str | PathLike[str], label: str | None, options: FileOptions
) -> Dataset:
    # Another tool's model knows of no table, nor of how many rows a precomputed kernel has.
    is_unknown = model.imported is not None and (label is not None or model.kernel.is_pairwise)
    if model.preparation.layout is not None and not is_unknown:
        file = model.preparation.read(path, label, options=options)
        # Format 1 has the spellings among the metadata.
        return replace(file, spellings=file.spellings or model.metadata.get("spellings", {}))
    task = "unlabelled" if label is None else FILE_TASKS[model.task]
    if model.preparation.columns or model.preparation.categories:
        file = read_like(path, _layout_of_columns(model.preparation, task), label, options=options)
    else:
        file = _read_alone(model, path, label, task, options)
    if file.y is None or model.classes is None:
        return file
    # Python's classes may be booleans, or numerals kept as text.
    found, codes = np.unique(file.y, return_inverse=True)
    named = [class_named(str(each), model.classes.tolist()) for each in found]
    return file if None in named else replace(file, y=np.array(named)[codes])


def _layout_of_columns(steps: Preparation, task: Task) -> Layout:
    """Tables are matched by any names. LIBSVM text has none, so it is matched by position."""
    names = list(steps.columns) if steps.columns else None
    known = {"fills": bool(steps.missing), "category_features": list(steps.categories)}
    width, is_text = steps.width or 1, steps.width is None
    return layout_of(task, width, sequences=is_text, feature_names=names, index_base=1, **known)


def _read_alone(
    model: Model, path: str | PathLike[str], label: str | None, task: Task, options: FileOptions
) -> Dataset:
    """As a training file would be, for a model that knows only how many features it has."""
    width = model.n_features
    options = replace(options, missing=options.missing or model.preparation.missing)
    file = read_training(path, label, task=task, sequences=width is None, options=options)
    X, note = file.X, "The model or the file has no column names, so they are matched by position."
    if width and sparse.issparse(X):
        if model.kernel.is_pairwise and file.layout["index_base"] == 0:
            has_serials = model.imported is not None or X.shape[1] - 1 == width
            X = X[:, int(has_serials) :]
        elif model.imported and model.preparation.layout and options.index_base is None:
            _check_base(file.layout["index_base"], model.preparation.layout["index_base"])
        X = padded(X, max(width, X.shape[1]))
    elif width and (X.shape[1] < width if model.imported else X.shape[1] != width):
        raise InputError(
            f"The file has {X.shape[1]} features, and the model {width}.",
            Phrase("If one is the label, name it with {label}."),
        )
    return replace(file, X=X, notes=(note, *file.notes))


def _check_base(found: int | None, base: int) -> None:
    if found not in (None, base):
        raise InputError(
            f"The file's indices seem to count from {found}, but the model's from {base}.",
            Phrase("Give the index of the file's first feature as {index_base}."),
        )

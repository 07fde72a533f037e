"""The rows of LIBSVM text as a `Dataset`: their first index, their width and their labels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Labels
from svmqp.datafiles.dataset import Dataset, Label, Layout, Task, layout_of
from svmqp.datafiles.labels import class_labels
from svmqp.datafiles.libsvm import Rows, parsed
from svmqp.errors import InputError
from svmqp.inputs import MOST_FEATURES
from svmqp.phrases import Message, Phrase, Setting

# A later file is taken to have another base if its lack of index 0 is less likely than this.
_IMPLAUSIBLE = 1e-6
_LABEL_CHOICE = "The label is the first value on each line of the LIBSVM file."


def training_set(
    text: Iterable[str],
    task: Task,
    n_features: int | None,
    notes: list[str],
    *,
    index_base: int | None = None,
    exact_labels: bool = False,
) -> Dataset:
    """The rows of `text`, which comes in blocks of whole lines."""
    rows = parsed(text, notes)
    if not rows.indices.size:
        raise InputError("it has labels but no features.", "Write each as index:value.")
    n_with_zero = rows.indices.size - int(np.count_nonzero(rows.indices))
    base = int(not n_with_zero) if index_base is None else index_base
    width = int(rows.indices.max()) + 1 - base
    if n_features is not None and not width <= n_features <= MOST_FEATURES:
        limits = f"{width:,} to {MOST_FEATURES:,}"
        raise InputError(Phrase("{n_features} must be from {limits} for this file.", limits=limits))
    if base == 0 and index_base is None:
        notes.append("Feature indices count from 0, since index 0 occurs.")
    y, spellings = _targets(rows, task, None, exact_labels, notes)
    layout = layout_of(
        task,
        n_features or width,
        index_base=base,
        classes=np.unique(y).tolist() if y is not None and task == "classification" else None,
        # Laplace's rule of succession, so that a few rows prove little.
        index_0_rate=(n_with_zero + 1) / (len(rows.lines) + 2),
    )
    X = _matrix(rows, base, layout["n_features"])
    return Dataset(X, y, layout, _label_choice(y), (*notes,), spellings, rows.weights, rows.groups)


def as_gram_matrix(file: Dataset) -> Dataset:
    """LIBSVM's precomputed layout, `y 0:s 1:K(x, x₁) …`, as K among the file's own rows.

    A row's serial number s is the index that holds its own kernel values.
    """
    n_rows, width = file.X.shape
    if file.layout["index_base"] != 0 or width <= n_rows:
        return file
    serials = file.X[:, [0]].toarray().ravel()
    is_valid = np.isin(serials, np.arange(1, width))
    if not is_valid.all() or len(np.unique(serials)) < n_rows:
        raise InputError(
            f"index 0 must hold each row's own serial number, from 1 to {width - 1:,}.",
            "Write each row as: label 0:serial 1:K(x, x1) 2:K(x, x2) …",
        )
    columns = serials.astype(int).tolist()
    layout: Layout = {
        **file.layout,
        "n_features": n_rows,
        "n_columns": width,
        "feature_columns": columns,
    }
    notes = (*file.notes, "Index 0 holds the rows' serial numbers.")
    return replace(file, X=file.X[:, columns], layout=layout, notes=notes)


def matching_set(
    text: Iterable[str], layout: Layout, index_base: int | None, notes: list[str]
) -> Dataset:
    if layout["index_base"] is None:
        raise InputError("it is LIBSVM text, but the training file was a table.", "Give a table.")
    rows = parsed(text, notes)
    width, serials = layout["n_columns"] or layout["n_features"], layout["feature_columns"]
    if index_base is None:
        index_base = 0 if serials else _later_base(rows, layout, notes)
    highest = int(rows.indices.max(initial=0))
    X = _matrix(rows, index_base, max(width, highest + 1 - index_base))
    if serials and X.shape[1] > width:
        raise InputError(
            f"its indices run to {highest}, but the training file's kernel has {width - 1} rows.",
            "Compute it against those rows.",
        )
    if X.shape[1] > width:
        notes.append(
            f"Indices run to {highest}, and the training file's to {width - 1 + index_base}. The "
            "features between were zero in training."
        )
    task = layout["task"] if (rows.labels != b"").any() else "unlabelled"
    y, _ = _targets(rows, task, layout["classes"], False, notes)
    X = X[:, serials] if serials else X
    return Dataset(X, y, layout, _label_choice(y), (*notes,), {}, rows.weights, rows.groups)


def _later_base(rows: Rows, layout: Layout, notes: list[str]) -> int:
    """The training file's base, as LIBSVM would take it, unless the rows speak against that."""
    base, has_zero = int(layout["index_base"] or 0), not rows.indices.all()
    if has_zero == (base == 0):
        return base
    chance = (1 - layout.get("index_0_rate", 0)) ** len(rows.lines)
    is_one_wider = rows.indices.max(initial=0) == layout["n_features"]
    remedy = Phrase(
        "If its first feature has index {base}, give {setting}.",
        base=1 - base,
        setting=Setting("index_base", str(1 - base)),
    )
    if has_zero or (is_one_wider and chance < _IMPLAUSIBLE):
        raise InputError(
            f"its indices seem to count from {1 - base}, but the training file's from {base}.",
            remedy,
            Phrase("If an index means the same in both, give {index_base=0} for both."),
        )
    cause = "Index 0 does not occur; indices count from 0, as in the training file."
    notes.append(Message(cause, remedy))
    return base


def _label_choice(y: Labels | None) -> str:
    return "No labels are read." if y is None else _LABEL_CHOICE


def _matrix(rows: Rows, base: int, width: int) -> Any:
    """The rows as a matrix, which takes over their arrays."""
    if base and not rows.indices.all():
        row = int(np.searchsorted(rows.starts, rows.indices.argmin(), "right")) - 1
        raise InputError(
            f"{rows.place(row)}: index 0 occurs.", Phrase("Leave out {index_base}, or make it 0.")
        )
    np.subtract(rows.indices, base, out=rows.indices)
    starts = rows.starts.astype(np.int32 if rows.values.size < 2**31 else np.int64)
    X = sparse.csr_array((rows.values, rows.indices, starts), shape=(len(rows.lines), width))
    X.sum_duplicates()
    if (merged := X.indptr[1:] != rows.starts[1:]).any():
        raise InputError(f"{rows.place(int(merged.argmax()))}: an index is repeated.", "Keep one.")
    X.eliminate_zeros()
    return X


def _targets(
    rows: Rows, task: Task, known: list[Label] | None, exact: bool, notes: list[str]
) -> tuple[Labels | None, dict[Label, str]]:
    if task == "unlabelled":
        return None, {}
    if (missing := rows.labels == b"").any():
        raise InputError(f"{rows.place(int(missing.argmax()))}: the label is missing.", "Add it.")
    y = rows.labels.astype(np.float64)
    if (infinite := np.isinf(y)).any():
        raise InputError(f"{rows.place(int(infinite.argmax()))}: the label overflows float64.")
    if task == "regression":
        return y, {}
    cells, codes = np.unique(rows.labels, return_inverse=True)
    return class_labels(
        cells.astype(str).tolist(), codes, rows.place, notes, known=known, exact=exact
    )

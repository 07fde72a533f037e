"""The two ways in: a training file, and a later file that must match it."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import get_args

from svmqp.datafiles import libsvm, libsvm_dataset
from svmqp.datafiles.dataset import ColumnChoice, Dataset, FileOptions, Layout, Task
from svmqp.datafiles.sources import PARQUET, WORKBOOKS, Source, Text, naming, source_of, text_of
from svmqp.errors import InputError
from svmqp.phrases import Phrase, Setting

_DEFAULTS = FileOptions()
_LIBSVM_LABEL = (None, 1, "1", "first")


def read_training(
    path: str | os.PathLike[str],
    label: ColumnChoice | None = None,
    *,
    task: Task = "classification",
    sequences: bool = False,
    precomputed: bool = False,
    ignore: Sequence[ColumnChoice] = (),
    exact_labels: bool = False,
    n_features: int | None = None,
    group: ColumnChoice | bool = False,
    options: FileOptions = _DEFAULTS,
) -> Dataset:
    """Read a training file, or standard input for "-".

    `label` and `ignore` name or number a table's columns; with `task="unlabelled"`, `label` is
    left out. `sequences` reads one column of text for a string kernel, and `precomputed` a Gram
    matrix, whose rows in LIBSVM text may open with serial numbers. `exact_labels` takes the labels
    as text, as written. `n_features` widens LIBSVM text past its highest index. `group` is a
    table's column of `groups`; with True, the one named qid, if there is one.
    """
    if task not in get_args(Task):
        raise InputError(f"task must be one of {get_args(Task)}, not {task!r}.")
    ignore = [ignore] if isinstance(ignore, str) else ignore
    notes: list[str] = []
    with naming(path):
        content = _content(path, options, notes)
        if isinstance(content, Text) and _is_libsvm(path, content, options):
            if sequences:
                raise InputError("it is LIBSVM text, and a string kernel needs a table of text.")
            _refuse("LIBSVM text", label=label not in _LIBSVM_LABEL, ignore=bool(ignore))
            _refuse("LIBSVM text", group=not isinstance(group, bool), missing=bool(options.missing))
            base = options.index_base
            file = libsvm_dataset.training_set(
                content, task, n_features, notes, index_base=base, exact_labels=exact_labels
            )
            return libsvm_dataset.as_gram_matrix(file) if precomputed else file
        _refuse(
            "a table", n_features=n_features is not None, index_base=options.index_base is not None
        )
        # Imported late, so that LIBSVM text does not wait for PyArrow.
        from svmqp.datafiles import table_dataset, table_rows

        table = table_rows.read_table(content, options, [label, group, *ignore], None, notes)
        return table_dataset.training_set(
            table, label, task, ignore, group, sequences=sequences, exact_labels=exact_labels
        )


def read_like(
    path: str | os.PathLike[str],
    layout: Layout,
    label: ColumnChoice | None = None,
    *,
    options: FileOptions = _DEFAULTS,
) -> Dataset:
    """Read a file with the features of the training file that `layout` describes.

    `label` names or numbers its label column, if that is not the training file's. `y` is None
    unless every row has a label. LIBSVM text with indices past the training file's gives a wider
    `X`, since leaving their values out would change every distance.
    """
    if options.missing == "fill" and not layout.get("fills"):
        raise InputError(
            "The model has no values to fill missing cells with.",
            Phrase('Train it with {missing="fill"}, or give {missing="drop"}.'),
        )
    notes: list[str] = []
    with naming(path):
        content = _content(path, options, notes)
        # Rows whose features are all zero are bare labels, with no colon to know them by.
        bare = layout["index_base"] is not None and layout["n_features"] > 1
        if isinstance(content, Text) and (
            _is_libsvm(path, content, options) or (bare and libsvm.is_labels_alone(content.head))
        ):
            _refuse("LIBSVM text", label=label not in _LIBSVM_LABEL)
            return libsvm_dataset.matching_set(content, layout, options.index_base, notes)
        from svmqp.datafiles import table_dataset, table_rows

        names = [label, layout["label_name"], *(layout["feature_names"] or ())]
        table = table_rows.read_table(content, options, names, layout, notes)
        return table_dataset.matching_set(table, layout, label)


def _content(path: str | os.PathLike[str], options: FileOptions, notes: list[str]) -> Text | Source:
    """A file's text, or its bytes if it is a workbook or Parquet."""
    source = source_of(os.fspath(path))
    with source() as stream:
        opening = stream.read(2**10)
    if opening.startswith(WORKBOOKS) or re.match(PARQUET + rb"(?s:.*)\0", opening):
        return source
    text = text_of(source, options.encoding, notes)
    if not text.head or text.head.isspace():
        raise InputError("it is empty.", "Export the data again.")
    return text


def _is_libsvm(path: str | os.PathLike[str], text: Text, options: FileOptions) -> bool:
    """A table's times, such as 12:30, look like index:value, so its suffix has the first say."""
    suffixes = {suffix.lower() for suffix in PurePath(path).suffixes}
    is_table = options.delimiter or suffixes & {".csv", ".tsv", ".arff"}
    return not is_table and libsvm.is_libsvm(text.head)


def _refuse(kind: str, **is_given: bool) -> None:
    for name in filter(is_given.get, is_given):
        cause = Phrase(
            "it is {kind}, to which {name} does not apply.", kind=kind, name=Setting(name)
        )
        raise InputError(cause, "Leave it out.")

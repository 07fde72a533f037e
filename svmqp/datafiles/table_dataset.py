"""A table's columns as a `Dataset`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmqp.arrays import Labels, Mask
from svmqp.datafiles.categories import category_cells, category_note, holds_categories
from svmqp.datafiles.cells import Column
from svmqp.datafiles.columns import (
    chosen_column,
    default_label,
    group_column,
    is_named_label,
    matched_columns,
    matched_group,
    without_identifiers,
)
from svmqp.datafiles.dataset import ColumnChoice, Dataset, Layout, Task, layout_of
from svmqp.datafiles.headers import HEADER_REMEDY
from svmqp.datafiles.labels import class_labels
from svmqp.datafiles.table_rows import Table
from svmqp.datafiles.table_values import numbers_and_words
from svmqp.errors import InputError
from svmqp.phrases import Message, Phrase, Setting


def training_set(
    table: Table,
    label: ColumnChoice | None,
    task: Task,
    ignore: Sequence[ColumnChoice],
    group: ColumnChoice | bool,
    *,
    sequences: bool,
    exact_labels: bool,
) -> Dataset:
    ignored = {chosen_column(table.columns, choice).number for choice in ignore}
    if grouping := group_column(table.columns, group):
        ignored.add(grouping.number)
        table.notes.append(f"Rows are ranked within the groups of {grouping}.")
    columns = [column for column in table.columns if column.number not in ignored]
    if len(columns) < 1 + (task != "unlabelled" or label is not None):
        raise InputError(
            "it has too few columns for features and a label.", Phrase("Check {delimiter}.")
        )
    target, choice = None, "No labels are read."
    if label is not None:
        target = chosen_column(table.columns, label)
        choice = f"The label is {target}, as asked."
    elif task != "unlabelled":
        target, reason = default_label(columns, task, table)
        choice = Message(f"The label is {target}, {reason}.", Phrase("{label} chooses another."))
    elif named := [c for c in columns if is_named_label(c)]:
        remedy = Phrase("{label} leaves it out.")
        table.notes.append(Message(f"Read {named[0]} as a feature.", remedy))
    if target and task == "unlabelled":
        choice = f"No labels are read, and {target} is left out."
    features = without_identifiers([c for c in columns if c is not target], table.notes)
    if sequences and len(features) != 1:
        raise InputError(
            f"a string kernel takes one column of text, not {len(features)}.",
            Phrase("Leave the others out with {ignore}."),
        )
    places = {column.number: place for place, column in enumerate(table.columns)}
    layout = layout_of(
        task,
        len(features),
        sequences=sequences,
        feature_names=_feature_names(features),
        label_name=target.name if target else None,
        n_columns=len(table.columns),
        feature_columns=[places[column.number] for column in features],
        label_column=places[target.number] if target else None,
        delimiter=table.delimiter,
        blank_columns=table.blank_numbers,
    )
    may_have_header = features[0].name is None and table.options.header is None
    if not sequences and (text_at := [at for at, c in enumerate(features) if holds_categories(c)]):
        layout["category_features"] = text_at
        is_all_text = len(text_at) == len(features)
        if may_have_header and is_all_text and all(map(_opens_uniquely, features)):
            raise InputError("no other row has any of the first row's words.", HEADER_REMEDY)
        table.notes.extend(category_note(features[at], target is None) for at in text_at)
    if table.options.missing == "fill":
        layout["fills"] = True
    if grouping:
        layout["group"] = grouping.name, places[grouping.number]
    file, layout["decimal"] = _dataset(table, features, target, grouping, layout, exact_labels)
    if target and file.y is not None and task == "classification":
        layout["classes"] = sorted(file.spellings) or np.unique(file.y).tolist()
        if may_have_header and _opens_with_heading(file.y):
            raise InputError(f"{target.place(0)}: no other row has this label.", HEADER_REMEDY)
    return replace(file, label_choice=choice, notes=tuple(dict.fromkeys(table.notes)))


def matching_set(table: Table, layout: Layout, label: ColumnChoice | None) -> Dataset:
    features, target = matched_columns(table, layout, label)
    if target and target.missing().all() and table.whole(target).missing().all():
        target = None
    file, _ = _dataset(table, features, target, matched_group(table, layout), layout, False)
    choice = "No labels are read." if file.y is None else f"The label is {target}."
    return replace(file, label_choice=choice, notes=tuple(dict.fromkeys(table.notes)))


def _dataset(
    table: Table,
    features: list[Column],
    target: Column | None,
    group: Column | None,
    layout: Layout,
    exact: bool,
) -> tuple[Dataset, str | None]:
    """The rows of these columns, and the file's decimal mark if it shows one."""
    task = layout["task"] if target else "unlabelled"
    target = None if task == "unlabelled" else target
    text_at = [0] if layout["sequences"] else layout.get("category_features", [])
    numbers_at = [at for at in range(len(features)) if at not in text_at]
    numeric = [features[at] for at in numbers_at]
    textual = [features[at] for at in text_at] + ([group] if group else [])
    if target:
        (numeric if task == "regression" else textual).append(target)
    policy, is_training = table.options.missing, table.trained is None
    may_lack = bool(policy or layout.get("fills"))
    # A later file's rows can be predicted without their labels.
    optional = [may_lack or (column is target and not is_training) for column in numeric]
    values, words, decimal = numbers_and_words(table, numeric, textual, np.array(optional, bool))
    unlabelled = np.isnan(values[:, -1]) if task == "regression" else np.zeros(len(values), bool)
    if target and task == "classification" and (policy or not is_training):
        labels = words[target.number]
        unlabelled = ~labels.filled() if exact else labels.missing(layout["classes"] or ())
    if not policy and (count := unlabelled.sum()):
        table.notes.append(_unlabelled_note(count, len(values), layout))
        task, unlabelled[:] = "unlabelled", False
    kept = None
    if may_lack:
        in_words = (words[features[at].number].missing() for at in text_at)
        missing = np.column_stack([np.isnan(values[:, : len(numbers_at)]), *in_words])
        in_order = [features[at] for at in (*numbers_at, *text_at)]
        kept = _kept_rows(table, in_order, missing, unlabelled)
    if kept is not None:
        values, words = values[kept], {number: each.where(kept) for number, each in words.items()}
    X = values[:, : len(numbers_at)]
    if layout["sequences"]:
        X = _sequences(words[features[0].number])
    elif text_at:
        X = np.empty((len(values), len(features)), dtype=object)
        X[:, numbers_at] = values[:, : len(numbers_at)]
        for at in text_at:
            column = words[features[at].number]
            X[:, at] = category_cells(
                column, table.notes, may_lack=may_lack, is_training=is_training
            )
    y = values[:, -1].copy() if task == "regression" else None
    file = Dataset(X, y, layout, "", (), kept=kept)
    if target and task == "classification":
        y, spellings = class_labels(
            *words[target.number].distinct,
            words[target.number].place,
            table.notes,
            known=layout["classes"],
            exact=exact,
            decimal=decimal or layout.get("decimal") or ".",
        )
        file = replace(file, y=y, spellings=spellings)
    if group:
        file = replace(file, groups=words[group.number].distinct[1])
    if weights := table.grid.weights:
        rows = features[0].rows if kept is None else features[0].rows[kept]
        file = replace(file, weights=np.array([weights.get(row, 1.0) for row in rows]))
    return file, decimal


def _unlabelled_note(count: int, total: int, layout: Layout) -> Message:
    policy = Setting("missing", '"fill"' if layout.get("fills") else '"drop"')
    return Message(
        f"There is no label in {count:,} of {total:,} rows, so no labels are read.",
        Phrase("To use the rows that have one, give {policy}.", policy=policy),
    )


def _kept_rows(
    table: Table, features: list[Column], missing: Mask, unlabelled: Mask
) -> Mask | None:
    """The rows that stay, or None if all do. `missing` has a column for each of the features."""
    policy = table.options.missing
    kept: Mask = ~(unlabelled | (missing.any(axis=1) & (policy == "drop")))
    worst = features[missing.sum(axis=0).argmax()]
    if not kept.any():
        where = f", most often in {worst}" if missing.any() else ""
        raise InputError(
            f"every row has a missing cell{where}.",
            Phrase('Give {missing="fill"}, or leave columns out with {ignore}.'),
        )
    if not kept.all():
        reason = "a missing cell" if policy == "drop" else "no label"
        table.notes.append(f"Left out {(~kept).sum():,} of {len(kept):,} rows, for {reason}.")
    if count := missing[kept].sum():
        table.notes.append(
            f"Missing cells get their column's mean in training, or its commonest category: "
            f"{count:,} in all, and most in {worst}."
        )
    return None if kept.all() else kept


def _sequences(column: Column) -> Labels:
    if not (filled := column.filled()).all():
        place = column.place(int(filled.argmin()))
        raise InputError(f"{place}: the sequence is missing.", "Fill it in, or remove the row.")
    return np.array(column.text.to_pylist(), dtype=object)


def _opens_uniquely(column: Column) -> bool:
    return column.count(column.head(1)[0]) == 1


def _feature_names(features: list[Column]) -> list[str] | None:
    if features[0].name is None:
        return None
    counts = Counter(column.name for column in features)
    for column in features:
        if not column.name or counts[column.name] > 1:
            raise InputError(
                f"{column} has no name of its own.",
                "Name it.",
                Phrase("Or leave it out with {ignore}."),
            )
    return [str(column.name) for column in features]


def _opens_with_heading(y: Labels) -> bool:
    """Whether the first label is a word that never recurs, while two or more others all do."""
    if y.dtype.kind != "U" or y[0] in y[1:]:
        return False
    counts = np.unique(y[1:], return_counts=True)[1]
    return bool(len(counts) > 1 and counts.min() > 1)

"""Which column is which: the one that a user names, the label, and a training file's features."""

import re
from collections.abc import Sequence

import pyarrow.compute as pc

from svmqp.column_names import places_of
from svmqp.datafiles.cells import Column
from svmqp.datafiles.dataset import ColumnChoice, Layout, Task
from svmqp.datafiles.labels import MOST_CLASSES
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.sources import HEAD_ROWS
from svmqp.datafiles.table_rows import Table
from svmqp.datafiles.words import LABEL_NAMES, MISSING, listed, quoted
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Message, Phrase, Setting

# As people, pandas, R and databases head a column that only tells the rows apart.
_IDENTIFIER = re.compile(
    r"(?:.+[ _.-])?id|unnamed: 0(?:\.[0-9]+)?|index|idx|level_0|#|n[or]\.|nr"
    r"|row(?:[ _.]?(?:id|n[or]|num|number|names?))?"
)
# As in PassengerId, where only the capital parts the words.
_CAMEL_ID = re.compile(r".*[a-z]I[dD]")
# A data frame writes 101.0 once its column has had a missing cell.
_SERIAL = re.compile(r"[0-9]+(?:[.,]0+)?")
# Fewer rows than this may count upwards by chance.
_SURE_COUNT = 10
_WHOLE = re.compile(r"[+−-]?[0-9]+(?:[.,]0*)?|[+-]?[0-9][.,][0-9]?0*[eE]\+?0+[01]")


def chosen_column(columns: Sequence[Column], choice: ColumnChoice) -> Column:
    """The column of that name, or else of that number."""
    if isinstance(choice, str) and (named := _named(columns, [choice])[0]):
        return named
    text = folded(str(choice))
    if text in ("first", "last"):
        return columns[0 if text == "first" else -1]
    if re.fullmatch("-?[0-9]{1,9}", text):
        if -len(columns) <= int(text) < 0:
            return columns[int(text)]
        for column in columns:
            if column.number == int(text):
                return column
    names = [column.name for column in columns if column.name]
    raise InputError(
        f"it has no column {quoted(choice)}.",
        f"Give a number from {columns[0].number} to {columns[-1].number}"
        + (f", or one of {listed(names)}." if names else "."),
    )


def default_label(columns: Sequence[Column], task: Task, table: Table) -> tuple[Column, str]:
    """The label column, and the reason for it."""
    names = {folded(column.name or "") for column in columns}
    found = [column for column in columns if folded(column.name or "") in LABEL_NAMES]
    if len(columns) > 2 and ("x" in names or len(found) > 1):
        found = [column for column in found if is_named_label(column)]
    reason = "by its name"
    if not found and table.grid.has_label_last:
        return columns[-1], "the last, as is ARFF's custom"
    if not found and task == "classification":
        ends = (columns[0].number, columns[-1].number)
        found = [
            c for c in columns if (c.number in ends or _is_text(c)) and _holds_classes(c, table)
        ]
        reason = "the only first, last or text column that looks like classes"
    if len(found) == 1:
        return found[0], reason
    first, second = found[:2] if found else (columns[0], columns[-1])
    raise InputError(
        f"the label could be {first} or {second}, or another.",
        Phrase("Name or number it, as in {example}.", example=Setting("label", str(second.number))),
        Phrase('If it holds amounts, give {task="regression"} too.')
        if task == "classification" and not found
        else "",
    )


def without_identifiers(columns: Sequence[Column], notes: list[str]) -> list[Column]:
    """Without those that only name the rows: a model would learn the file's order from them."""
    kept = [column for column in columns if not _is_identifier(column)] or list(columns)
    numbers = {column.number for column in kept}
    for column in (column for column in columns if column.number not in numbers):
        notes.append(f"Left out {column}, which identifies the rows. To keep it, rename it.")
    if len(kept) > 1 and _counts_rows(kept[0]):
        remedy = Phrase("If it is no feature, leave it out with {ignore}.")
        notes.append(Message(f"Read {kept[0]} as a feature, though it counts the rows.", remedy))
    return kept


def matched_columns(
    table: Table, layout: Layout, choice: ColumnChoice | None
) -> tuple[list[Column], Column | None]:
    """A later file's features in the training file's order, and its label if it has one."""
    names, label_name, notes = layout["feature_names"], layout["label_name"], table.notes
    label = None if choice in (None, label_name) else chosen_column(table.columns, str(choice))
    if names is None or table.columns[0].name is None:
        notes.append("Columns are matched by position, since one of the two files has no header.")
        columns = [column for column in _placed(table, layout) if column is not label]
        features, placed = _by_position(columns, layout)
        if named := [column for column in features if is_named_label(column)]:
            raise InputError(f"{named[0]} is where the training file had a feature.", "Move it.")
        return features, label or placed
    matches = _named(table.columns, names)
    if missing := [name for name, match in zip(names, matches, strict=True) if match is None]:
        raise InputError(
            f"it lacks the training file's {listed(missing)}.", "Add or rename columns."
        )
    features = [match for match in matches if match]
    used = {column.number for column in features}
    if label and label.number in used:
        raise InputError(f"{label} is a feature of the model.", Phrase("Check {label}."))
    rest = [column for column in table.columns if column.number not in used]
    label = label or (_named(rest, [label_name])[0] if label_name else None)
    if unused := [column.name or column.number for column in rest if column is not label]:
        notes.append(f"Left out columns that are not the model's features: {listed(unused)}.")
    return features, label


def group_column(columns: Sequence[Column], choice: ColumnChoice | bool) -> Column | None:
    if isinstance(choice, bool):
        return _named(columns, ["qid"])[0] if choice else None
    return chosen_column(columns, choice)


def matched_group(table: Table, layout: Layout) -> Column | None:
    """A later file's column of groups, if it has the training file's."""
    if "group" not in layout:
        return None
    (name, place), columns = layout["group"], table.columns
    if name and columns[0].name is not None:
        return _named(columns, [name])[0]
    return columns[place] if len(columns) == layout["n_columns"] else None


def is_named_label(column: Column) -> bool:
    """Whether its name can only mean a label; y may be a coordinate."""
    return (name := folded(column.name or "")) in LABEL_NAMES and name != "y"


def _placed(table: Table, layout: Layout) -> list[Column]:
    """The columns that hold a place. An empty one does, but for a margin or as in training."""
    blank = set(table.blank_numbers)
    if table.columns[0].name is not None:
        return table.columns
    columns = [
        c for c in table.all_columns if c.number not in blank & {*layout.get("blank_columns", ())}
    ]
    widths = {layout["n_features"], layout["n_columns"]}
    for end in (-1, 0):
        while len(columns) not in widths and columns[end].number in blank:
            columns.pop(end)
    return columns


def _by_position(columns: Sequence[Column], layout: Layout) -> tuple[list[Column], Column | None]:
    places, label = layout["feature_columns"], layout["label_column"]
    width, count = layout["n_columns"], layout["n_features"]
    if len(columns) == count:
        return list(columns), None
    if places is not None and len(columns) == width:
        return [columns[place] for place in places], None if label is None else columns[label]
    if places is not None and label is not None and len(columns) + 1 == width:
        return [columns[place - (place > label)] for place in places], None
    empty = [column for column in columns if column.is_blank()]
    raise InputError(
        f"it has {len(columns)} columns" + "".join(f", and {c} is empty" for c in empty[:1]) + ".",
        f"Give the model's {count} features alone"
        + (f", or all {width} columns of the training file." if width else ", or LIBSVM text."),
    )


def _named(columns: Sequence[Column], names: Sequence[str]) -> list[Column | None]:
    """The column of each name, if it has one."""
    matches = places_of(names, [column.name or None for column in columns])
    for first, second, *_ in (found for found in matches if len(found) > 1):
        raise InputError(f"{columns[first]} and {columns[second]} share a name.", "Rename one.")
    return [columns[found[0]] if found else None for found in matches]


def _is_text(column: Column) -> bool:
    """Whether it opens with words. True and false are numbers in a feature."""
    values = MISSING | {"true", "false"}
    return all(not is_numeral(cell) and folded(cell) not in values for cell in column.head(3))


def _is_identifier(column: Column) -> bool:
    """Whether it is named as one, and its cells are whole numbers or words that never repeat."""
    name = column.name or ""
    if not (_IDENTIFIER.fullmatch(folded(name)) or _CAMEL_ID.fullmatch(name)):
        return False
    cells = column.text.to_pylist()
    are_whole = all(_SERIAL.fullmatch(cell) or not is_numeral(cell) for cell in cells)
    # Joining data frames repeats their row numbers.
    return are_whole and (len(set(cells)) == len(cells) or name.startswith("Unnamed"))


def _counts_rows(column: Column) -> bool:
    cells = column.head(HEAD_ROWS)
    counts = ([str(n) for n in range(start, start + len(cells))] for start in (0, 1))
    return len(cells) >= _SURE_COUNT and cells in counts


def _holds_classes(column: Column, table: Table) -> bool:
    """Whether it has a few values that repeat, and no fractions."""
    if len(pc.unique(column.text)) == 1:  # The rows may be sorted by class.
        column = table.whole(column)
    distinct = pc.unique(column.text)
    if len(distinct) > MOST_CLASSES:
        return False
    values = set(map(folded, distinct.to_pylist())) - MISSING
    fractions = any(is_numeral(value) and not _WHOLE.fullmatch(value) for value in values)
    if not any(map(is_numeral, values)):
        return 1 < len(values) < max(len(column.rows), 3)
    return not fractions and 1 < len(values) <= max(len(column.rows) // 2, 2)

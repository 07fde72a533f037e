"""Where a grid's data starts: below any title, and below the header if there is one."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from svmqp.datafiles.cells import Column, Grid
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.sources import HEAD_ROWS
from svmqp.datafiles.words import MISSING, quoted
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Phrase

HEADER_REMEDY = Phrase(
    "Give {header=True} if it holds the column names, or {header=False} if it is data."
)


def data_columns(
    grid: Grid, header: bool | None, likely_names: Collection[str], notes: list[str]
) -> list[Column]:
    """The columns from their first row of data on, named if they have names."""
    if header is not False and (named := _below_short_header(grid, likely_names)):
        return named
    columns = [column for column in grid.columns if not column.is_blank()]
    rows = columns[0].rows
    head = list(zip(*(column.head(HEAD_ROWS) for column in columns), strict=True))
    top = _first_table_row(head)
    if header is None:
        table = [column.part(top) for column in columns]
        header = _has_likely_name(table, likely_names) or _is_header(head[top:], rows[top])
    above = {int(rows[index]): head[index] for index in range(top)} | {
        row: tuple(cells) for row, cells in grid.ragged.items() if row < rows[top]
    }
    titles = {row: above[row] for row in sorted(above) if _is_title(above[row], header, head[top:])}
    if ragged := sorted(grid.ragged.keys() - titles.keys()):
        raise ragged_row(ragged[0], len(grid.ragged[ragged[0]]), len(grid.columns))
    if unclear := sorted(above.keys() - titles.keys()):
        raise InputError(f"row {unclear[0]} has empty cells.", "Fill them in, or remove the row.")
    if titles:
        opening = next(filter(None, next(iter(titles.values()))))
        notes.append(f"Skipped the text above row {rows[top]}, which starts {quoted(opening)}.")
    if len(rows) == top + header:
        remedy = Phrase("If that row is data, give {header=False}.")
        raise InputError("it has a header but no rows of data.", remedy)
    if not header:
        notes.append(f"There is no header: the data starts on row {rows[top]}.")
        return [column.part(top) for column in grid.columns]
    # NumPy writes a header as a comment.
    names = [head[top][0].removeprefix("# "), *head[top][1:]]
    by_number = {column.number: name for column, name in zip(columns, names, strict=True)}
    return [_named(c.part(top + 1), by_number.get(c.number, "")) for c in grid.columns]


def ragged_row(row: int, count: int, usual: int) -> InputError:
    return InputError(
        f"row {row} has {count} cell{'s' * (count != 1)}, where most rows have {usual}.",
        "Correct or remove it.",
        Phrase("Or give {delimiter}."),
    )


def _named(column: Column, name: str) -> Column:
    return replace(column, name=name.strip())


def _below_short_header(grid: Grid, likely_names: Collection[str]) -> list[Column] | None:
    """The named columns, if the only uneven row is a header one cell short.

    R's `write.table` gives the rows' names no heading. Other programs end only the rows of data
    with a delimiter.
    """
    first, last = grid.columns[0], grid.columns[-1]
    if len(grid.ragged) != 1 or min(grid.ragged) != first.rows[0] - 1:
        return None
    (names,) = grid.ragged.values()
    if len(names) != len(grid.columns) - 1 or any(map(is_numeral, names)):
        return None
    if len(names) == 1 and folded(names[0]) not in map(folded, likely_names):
        return None  # A lone text is a title.
    head = list(zip(*(column.head(HEAD_ROWS) for column in grid.columns), strict=True))
    if not any(map(is_numeral, head[0])) and any(map(is_numeral, head[-1])):
        return None  # That row is the header, so the one above is a title.
    row_names = [cells[0] for cells in head]
    are_distinct = len(set(row_names)) == len(row_names)
    if last.is_blank():
        return list(map(_named, grid.columns, [*names, ""]))
    if are_distinct and all(name.isdecimal() or not is_numeral(name) for name in row_names):
        return list(map(_named, grid.columns, ["", *names]))
    return None


def _first_table_row(head: Sequence[Sequence[str]]) -> int:
    """The first row that is full, but for the corner above row names, or that opens with data."""
    for index, cells in enumerate(head):
        if all(cells[1:]) or is_numeral(cells[0]) or sum(map(is_numeral, cells)) > 1:
            return index
    return 0


def _is_title(cells: Sequence[str], has_header: bool, table: Sequence[Sequence[str]]) -> bool:
    """Above a header, any row that opens with a word. With none, a lone text that is no label."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if not filled or is_numeral(filled[0]):
        return False
    return has_header or (len(filled) == 1 and not any(filled[0] in row for row in table))


def _has_likely_name(columns: Sequence[Column], likely_names: Collection[str]) -> bool:
    """Whether the first row is all likely names, or has one that is not also a value below it."""
    likely = set(map(folded, likely_names))
    first = [column.head(1)[0] for column in columns]
    if len(set(first)) > 1 and likely.issuperset(map(folded, first)):
        return True
    return len(columns[0].rows) > 1 and any(
        folded(cell) in likely and not is_numeral(cell) and column.count(cell) == 1
        for cell, column in zip(first, columns, strict=True)
    )


def _is_header(table: Sequence[Sequence[str]], row: int) -> bool:
    """Whether the first row has words wherever the rest have numbers."""
    first, *below = table
    if not below:
        return not any(map(is_numeral, first))
    names = [folded(cell) for cell in first]
    under = list(zip(*below, strict=True))
    over_numbers = [
        name
        for name, cells in zip(names, under, strict=True)
        if 2 * sum(map(is_numeral, cells)) > len(cells) and name not in MISSING
    ]
    words = sum(not is_numeral(name) for name in over_numbers)
    if words and words == len(over_numbers):
        return True
    numbered = [name for name in names if name]
    if len(numbered) > 2 and numbered == [str(n) for n in range(len(numbered))]:
        raise InputError(f"row {row} counts 0, 1, 2, …, as pandas names columns.", HEADER_REMEDY)
    if words:
        odd = next(name for name in over_numbers if not is_numeral(name))
        number = names.index(odd)
        raise InputError(
            f"row {row}, column {number + 1}: {quoted(first[number])} is not a number, though "
            "others in the row are.",
            "Correct it.",
            Phrase("If the row holds column names, give {header=True}."),
        )
    if len(first) == 1 and not is_numeral(first[0]):
        raise InputError(f"row {row} is text, like the rows below it.", HEADER_REMEDY)
    return False

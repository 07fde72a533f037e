"""One pass over a table's blocks, which converts its numbers and gathers its words."""

from itertools import chain

import numpy as np

from svmqp.arrays import Mask, Matrix
from svmqp.datafiles.cells import Block, Column, Numeric, joined
from svmqp.datafiles.numerals import decimal_mark, has_marks, write_values
from svmqp.datafiles.sources import HEAD_ROWS
from svmqp.datafiles.table_rows import Table


def numbers_and_words(
    table: Table, numeric: list[Column], textual: list[Column], may_lack: Mask
) -> tuple[Matrix, dict[int, Column], str | None]:
    """Some columns' values, the others by number, and the decimal mark if the file shows one.

    `may_lack` marks the numeric columns in which a missing cell is NaN, and not an error.
    """

    def mark_if_needed(block: Block) -> str | None:
        if not has_marks(block):
            return None
        head = [column.part(0, HEAD_ROWS) for column in numeric]
        return decimal_mark(chain([head], table.blocks(numeric)), _presumed_marks(table)) or "."

    decimal = table.options.decimal or mark_if_needed(numeric)
    n_rows = len(table.columns[0].rows) + table.grid.later_rows
    values = np.empty((n_rows, len(numeric)), order="F")
    texts, count = [], 0
    for block in table.blocks([*numeric, *textual], Numeric([c.number for c in numeric], decimal)):
        numbers, start, count = block[: len(numeric)], count, count + len(block[0].rows)
        decimal = decimal or mark_if_needed(numbers)
        if count > len(values):
            values = np.pad(values, ((0, count - len(values) + count // 4), (0, 0)))
        write_values(numbers, decimal or ".", values[start:count], may_lack=may_lack)
        texts.append(block[len(numeric) :])
    if table.trained and (skipped := block[0].rows[-1] + 1 - table.columns[0].rows[0] - count):
        table.notes.append(
            f"Skipped {skipped:,} empty row{'s' * int(skipped > 1)} among the others."
        )
    words = {parts[0].number: joined(parts) for parts in zip(*texts, strict=True)}
    return values[:count], words, decimal


def _presumed_marks(table: Table) -> dict[str, str]:
    """The decimal mark that 1.234 implies, and that 1,234 does, where no other cell shows it."""
    if table.trained is None or (mark := table.trained.get("decimal")) is None:
        # Another delimiter is what a country with decimal commas uses.
        return {".": "."} if table.grid.delimiter == "," else {}
    delimiters = {table.delimiter, table.trained.get("delimiter")} - {None}
    if "," in delimiters and len(delimiters) == 2:
        # A change to or from commas hints at a change of country, so thousands are not presumed.
        return {mark: mark}
    return {".": mark, ",": mark}

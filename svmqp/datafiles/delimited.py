"""CSV, TSV and their kin: CleverCSV finds the dialect, and PyArrow splits the cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from svmqp.datafiles.cells import Column, Grid, tidy_columns
from svmqp.datafiles.headers import HEAD_ROWS
from svmqp.errors import InputError

_DELIMITERS = ",;\t|"
# Sniffing is slow, so it sees the first lines only, and only the start of a long one.
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 2**15
_LARGEST_BLOCK = 2**28


def delimited_grid(text: str, delimiter: str | None) -> Grid:
    delimiter = _sniffed(text) if delimiter is None else delimiter.replace("\\t", "\t")
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError("--delimiter must be one character, such as ';' or '\\t'.")
    if delimiter == " ":
        # Columns lined up with spaces: a run of them is one delimiter.
        text = re.sub(r"(?m)^ | $", "", re.sub(" {2,}", " ", text))
    try:
        columns, ragged = _split(text, delimiter)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError("it cannot be split into cells. Look for an unclosed quote.") from error
    if '"' in text:
        _refuse_swallowed_rows(columns, delimiter)
    return Grid(columns, ragged, delimiter)


def _sniffed(text: str) -> str:
    lines = [line.strip(" ") for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip()]
    if len(text) > _SAMPLE_CHARACTERS and len(lines) > 1:
        lines.pop()
    sample = re.sub(" {2,}", " ", "\n".join(lines[:_SAMPLE_LINES])).replace("\0", "")
    # Spaces also pad cells and part a title's words, so they are a candidate only on their own.
    candidates = (
        _DELIMITERS if set(_DELIMITERS) & set(sample.rpartition("\n")[2]) else _DELIMITERS + " "
    )
    dialect = clevercsv.Detector().detect(sample, delimiters=list(candidates))
    if dialect is None:
        raise InputError("what separates its columns is unclear. Give --delimiter.")
    return dialect.delimiter or ","


def _split(text: str, delimiter: str) -> tuple[list[Column], dict[int, list[str]]]:
    content = text.encode() + b"\n"
    records = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter=delimiter)
    head = islice((cells for cells in records if "".join(cells).strip()), HEAD_ROWS)
    widths = Counter(map(len, head))
    width = max(widths, key=lambda count: (widths[count], count), default=1)
    skipped: list[int] = []
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        skipped.append(row.number)
        if row.text.replace(delimiter, "").strip("\x1a \t") and len(ragged) <= HEAD_ROWS:
            ragged[row.number] = row.text
        return "skip"

    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Rows are numbered only on one thread, and none may be longer than a block.
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=min(len(content), _LARGEST_BLOCK)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    rows = np.delete(np.arange(table.num_rows + len(skipped) + 1), [0, *skipped])
    split = {row: next(csv.reader([line], delimiter=delimiter)) for row, line in ragged.items()}
    return tidy_columns(table.columns, rows), split


def _refuse_swallowed_rows(columns: list[Column], delimiter: str) -> None:
    """A stray quote makes one cell of the rows below it, which would be lost unseen."""
    whole_row = rf"\n(?:[^\n]*?{re.escape(delimiter)}){{{min(len(columns) - 1, 10)}}}"
    for column in columns:
        index = pc.index(pc.match_substring_regex(column.cells, whole_row), True).as_py()
        if index >= 0:
            raise InputError(
                f"{column.place(index)}: a quote runs on into the next rows. Close or remove it."
            )

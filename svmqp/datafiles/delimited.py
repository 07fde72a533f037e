"""CSV, TSV and their kin: CleverCSV finds the dialect, and PyArrow splits the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from svmqp.arrays import Indices
from svmqp.datafiles import sources
from svmqp.datafiles.cells import TEXT, Block, Cells, Grid, Numeric, filled_rows
from svmqp.datafiles.headers import ragged_row
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.sources import HEAD_ROWS, Text, first_and_later, read_ahead, with_line_feeds
from svmqp.errors import InputError
from svmqp.phrases import Phrase

_DELIMITERS = ",;\t|"
# R's write.table opens a row with its quoted name and a space.
_R_ROW = re.compile(r'"[^"]+" [^,;\t|]')
# Sniffing is slow, so it sees the first lines only, and only the start of a long one.
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 2**15
_LARGEST_BLOCK = 2**28
_WIDE_COLUMNS = 100
_UNSPLIT = ("it cannot be split into cells.", "Look for an unclosed quote.")
# Each holds a block in memory, and one thread must gather all their results.
_MOST_THREADS = 4


class _Split(NamedTuple):
    """A block's rows, numbered from its own start: those of the usual width, and the others."""

    cells: list[Cells]
    rows: Indices
    ragged: dict[int, list[str]]
    n_rows: int
    has_quoted_lines: bool


def delimited_grid(text: Text, delimiter: str | None) -> Grid:
    delimiter = _sniffed(text.head) if delimiter is None else delimiter.replace("\\t", "\t")
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise InputError(Phrase("{delimiter} must be one character, such as ';' or '\\t'."))
    first, others = first_and_later(partial(_records, text, delimiter), b"")
    width = _usual_width(first, delimiter)
    split = _split(first, delimiter, width, Numeric())
    n_rows = split.n_rows
    with text.source() as stream:
        size = stream.seek(0, io.SEEK_END)
    # The first block is a little short if its carriage returns were taken out.
    has_more = min(size, 1.1 * len(first)) > sources.BLOCK_SIZE
    # A few to spare, since falling short costs a copy of them all.
    later_rows = max(int(n_rows * (1.05 * size / len(first) - 1)), 0) if has_more else 0

    def later_blocks(numeric: Numeric) -> Iterator[Block]:
        above = n_rows
        work = partial(_split, delimiter=delimiter, width=width, numeric=numeric)
        for later in read_ahead(work, others(), min(pa.cpu_count(), _MOST_THREADS)):
            for row, cells in later.ragged.items():
                raise ragged_row(above + row, len(cells), width)
            yield _block(later, above, delimiter)
            above += later.n_rows

    return Grid(_block(split, 0, delimiter), later_blocks, later_rows, delimiter, split.ragged)


def _sniffed(text: str) -> str:
    lines = [line.strip(" ") for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip()]
    if len(text) > _SAMPLE_CHARACTERS and len(lines) > 1:
        lines.pop()
    sample = re.sub(" {2,}", " ", "\n".join(lines[:_SAMPLE_LINES])).replace("\0", "")
    # Spaces also pad cells and part a title's words, so they are a candidate only on their own.
    last = sample.rpartition("\n")[2]
    present = [each for each in _DELIMITERS if each in sample]
    if _R_ROW.match(last) or (present == [","] and _has_decimal_commas(last)):
        return " "
    if len(present) == 1 and last.count(present[0]) > 1:
        return present[0]
    import clevercsv

    candidates = _DELIMITERS if set(_DELIMITERS) & set(last) else _DELIMITERS + " "
    dialect = clevercsv.Detector().detect(sample, delimiters=list(candidates))
    if dialect is None:
        raise InputError("what separates its columns is unclear.", Phrase("Give {delimiter}."))
    return dialect.delimiter or ","


def _has_decimal_commas(line: str) -> bool:
    """As 0,5 1,25 has, where only spaces can part the cells."""
    words = [word for word in line.split(" ") if "," in word]
    return len(words) > 1 and all(is_numeral(word) and word.strip(",") == word for word in words)


def _records(text: Text, delimiter: str) -> Iterator[bytes]:
    """Blocks that do not end inside quotes."""
    # Small blocks stay in the cache and reuse their memory, but each costs a few calls a column.
    is_wide = text.head.count(delimiter) > _WIDE_COLUMNS * text.head.count("\n")
    sizes = chain([sources.BLOCK_SIZE], repeat(sources.BLOCK_SIZE // (1 if is_wide else 2)))
    padded_quote = re.compile(rf'(?<={re.escape(delimiter)}) +(?="[^"])'.encode())
    pending, quotes = [], 0
    for block in text.in_utf8(sizes):
        has_quotes = b'"' in block
        if delimiter == " ":
            # Columns lined up with spaces: a run of them is one delimiter.
            block = re.sub(rb"(?m)^ | $", b"", re.sub(b"  +", b" ", with_line_feeds(block)))
        elif has_quotes:
            # PyArrow would keep the quotes of a cell that opens with a space.
            block = with_line_feeds(padded_quote.sub(b"", block) if b' "' in block else block)
        pending.append(block)
        quotes += block.count(b'"') if has_quotes else 0
        if quotes % 2 == 0:
            yield b"".join(pending)
            pending = []
    if pending:
        yield b"".join(pending)


def _usual_width(content: bytes, delimiter: str) -> int:
    records = csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8"), delimiter=delimiter)
    try:
        widths = Counter(map(len, islice((r for r in records if "".join(r).strip()), HEAD_ROWS)))
    except csv.Error as error:
        raise InputError(*_UNSPLIT) from error
    return max(widths, key=lambda count: (widths[count], count), default=1)


def _split(content: bytes, delimiter: str, width: int, numeric: Numeric) -> _Split:
    """With the numeric columns as the first type that holds all their cells; text always does."""
    content += b"" if content.endswith(b"\n") else b"\n"
    kinds = []
    if numeric.columns and (numeric.decimal or b"." not in content):
        # Counts convert faster as integers, but PyArrow would take 0x1F for one.
        may_count = not numeric.decimal and not any(sign in content for sign in b"-xX")
        kinds = [pa.uint32(), pa.float64()] if may_count else [pa.float64()]
    for kind in kinds:
        with suppress(csv.Error, pa.ArrowInvalid):
            types = dict.fromkeys(numeric.columns, kind)
            return _split_as(content, delimiter, width, types, numeric.decimal or ".")
    try:
        return _split_as(content, delimiter, width, {}, ".")
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(*_UNSPLIT) from error


def _split_as(
    content: bytes, delimiter: str, width: int, types: dict[int, Any], decimal: str
) -> _Split:
    """`types` are by the columns' numbers; the others are text."""
    skipped: list[int] = []
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        skipped.append(row.number - 1)
        if row.text.replace(delimiter, "").strip("\x1a \t") and len(ragged) <= HEAD_ROWS:
            ragged[row.number] = row.text
        return "skip"

    schema = {str(number): types.get(number, TEXT) for number in range(1, width + 1)}
    has_quotes = b'"' in content
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Rows are numbered only on one thread, and none may be longer than a block.
        pyarrow.csv.ReadOptions(
            column_names=list(schema),
            use_threads=False,
            block_size=min(len(content), _LARGEST_BLOCK),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=has_quotes and '"',
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=schema, null_values=[], decimal_point=decimal
        ),
    )
    split = {row: next(csv.reader([line], delimiter=delimiter)) for row, line in ragged.items()}
    count = table.num_rows + len(skipped)
    rows = 1 + np.delete(np.arange(count), skipped)
    cells = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]
    return _Split(cells, rows, split, count, has_quotes and content.count(b"\n") > count)


def _block(split: _Split, above: int, delimiter: str) -> Block:
    block = filled_rows(split.cells, above + split.rows)
    if split.has_quoted_lines:
        _refuse_swallowed_rows(block, delimiter)
    return block


def _refuse_swallowed_rows(columns: Block, delimiter: str) -> None:
    """A stray quote makes one cell of the rows below it, which would be lost unseen."""
    whole_row = rf"\n(?:[^\n]*?{re.escape(delimiter)}){{{min(len(columns) - 1, 10)}}}"
    for column in (column for column in columns if not column.is_typed):
        index = pc.index(pc.match_substring_regex(column.text, whole_row), True).as_py()
        if index >= 0:
            raise InputError(
                f"{column.place(index)}: a quote runs on into the next rows.", "Close or remove it."
            )

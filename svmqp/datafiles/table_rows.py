"""A table's rows of data, a block at a time: below its header, and above any totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, pairwise

from svmqp.datafiles.arff import arff_grid
from svmqp.datafiles.cells import Block, Column, Grid, Numeric, joined
from svmqp.datafiles.dataset import FileOptions, Layout
from svmqp.datafiles.delimited import delimited_grid
from svmqp.datafiles.headers import data_columns
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.parquet import parquet_grid
from svmqp.datafiles.sources import HEAD_ROWS, PARQUET, Source, Text
from svmqp.datafiles.words import LABEL_NAMES, quoted
from svmqp.datafiles.workbooks import workbook_grid
from svmqp.errors import InputError
from svmqp.inputs import folded

_AS_WRITTEN = Numeric()
_SEQUENCE_NAMES = ("sequence", "seq", "text")
_ARFF = re.compile(r"(?:\s++|%.*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
# R's write.table opens each row with its quoted name.
_ROW_NAME = re.compile(r'"[^"]+"[ ,;|]')
_OTHER_CELL = re.compile(r'[,;\t|]|" | "')
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|suma|合計|合计):?")
# These are ordinary remarks and grades too, so they count only as a row's name.
_AVERAGE = re.compile(r"(?:mean|average|avg):?")


@dataclass(frozen=True)
class Table:
    #: Its columns are named if the file names them, and start at the first row of data.
    grid: Grid
    options: FileOptions
    trained: Layout | None
    notes: list[str]

    @cached_property
    def all_columns(self) -> Block:
        """The first block, by which columns are chosen."""
        return self.grid.columns if self.grid.later_rows else next(self._blocks(_AS_WRITTEN))

    @cached_property
    def blank_numbers(self) -> list[int]:
        """The columns with no name and, in the first block, no value."""
        return [c.number for c in self.all_columns if not c.name and c.is_blank()]

    @cached_property
    def columns(self) -> Block:
        """Those that are neither blank nor the rows' names."""
        left_out = {*self.blank_numbers, *self.grid.row_names}
        columns = [column for column in self.all_columns if column.number not in left_out]
        if len(columns) > 1 and columns[0].name == "" and columns[1].name:
            self.notes.append(f"Left out {columns[0]}, which has no name, as the rows' names.")
            return columns[1:]
        return columns

    @property
    def delimiter(self) -> str | None:
        """None where nothing is delimited."""
        return self.grid.delimiter if len(self.grid.columns) > 1 else None

    def blocks(self, columns: Sequence[Column], numeric: Numeric = _AS_WRITTEN) -> Iterator[Block]:
        """Every row of these columns."""
        unused = set(self.blank_numbers) - {column.number for column in columns}
        for block in self._blocks(numeric):
            for stray in (block[number - 1] for number in unused):
                if not stray.is_blank():
                    raise InputError(
                        f"{stray.place(int(stray.filled().argmax()))}: the cells above are empty.",
                        "Fill them in, or remove the column.",
                    )
            yield [
                Column(block[c.number - 1].cells, block[0].rows, c.number, c.name) for c in columns
            ]

    def whole(self, column: Column) -> Column:
        return joined([part for (part,) in self.blocks([column])])

    def _blocks(self, numeric: Numeric) -> Iterator[Block]:
        later = (block for block in self.grid.later_blocks(numeric) if len(block[0].rows))
        for block, following in pairwise(chain([self.grid.columns], later, [[]])):
            kept = block if following else self._without_totals(block)
            if len(kept[0].rows):
                yield kept

    def _without_totals(self, block: Block) -> Block:
        classes = {folded(str(label)) for label in (self.trained and self.trained["classes"]) or ()}
        # A total has two rows or more above it.
        first_rows = self.grid.columns[0].rows[:2]
        while (last := len(block[0].rows) - 1) >= 0 and block[0].rows[last] not in first_rows:
            cells = [(c, c.part(last).head(1)[0]) for c in block if c is block[0] or not c.is_typed]
            names = [
                cell
                for place, (column, cell) in enumerate(pair for pair in cells if pair[1])
                if _TOTAL.fullmatch(folded(cell))
                or (place == 0 and _AVERAGE.fullmatch(folded(cell)))
                if folded(cell) not in classes and column.count(cell) == 1
            ]
            if not names:
                break
            self.notes.append(f"Left out row {block[0].rows[last]}, named {quoted(names[0])}.")
            block = [column.part(0, last) for column in block]
        return block


def read_table(
    content: Text | Source,
    options: FileOptions,
    names: Sequence[object],
    trained: Layout | None,
    notes: list[str],
) -> Table:
    """The table in text or in a binary file. `names` are columns that it is expected to have."""
    likely = [*LABEL_NAMES, *_SEQUENCE_NAMES, *(name for name in names if isinstance(name, str))]
    if not isinstance(content, Text):
        grid = _binary_grid(content, options, notes)
    elif _ARFF.match(content.head):
        grid = arff_grid(content, notes)
    elif options.delimiter is None and _is_one_column(content.head, options, trained):
        grid = delimited_grid(content, "\t")
    else:
        grid = delimited_grid(content, options.delimiter)
    if not len(grid.columns[0].rows):
        raise InputError("it has no rows of data.")
    if grid.columns[0].name is None:
        grid = replace(grid, columns=data_columns(grid, options.header, likely, notes))
    return Table(grid, options, trained, notes)


def _binary_grid(source: Source, options: FileOptions, notes: list[str]) -> Grid:
    with source() as stream:
        is_parquet = stream.read(len(PARQUET)) == PARQUET
    if is_parquet:
        return parquet_grid(source, notes)
    return workbook_grid(source, options.sheet, notes)


def _is_one_column(text: str, options: FileOptions, trained: Layout | None) -> bool:
    """Whether lines such as 0,25 or dark red are whole cells, though they seem to be delimited."""
    if trained and trained["n_features"] > 1:
        return False
    lines = (line[0] for line in re.finditer(r"\S.*", text))
    first, *rest = map(str.strip, islice(lines, HEAD_ROWS))
    names = trained["feature_names"] if trained else _SEQUENCE_NAMES
    is_named = folded(first.strip('"')) in map(folded, names or ())
    if is_named and (not trained or trained["sequences"] or trained.get("category_features")):
        return not any(map(_ROW_NAME.match, rest))
    if trained and _are_phrases([first, *rest], trained):
        return True
    has_commas = (options.decimal or (trained and trained.get("decimal"))) == ","
    may_open = has_commas and (is_numeral(first) or "," not in first)
    return (may_open or is_named) and all(map(is_numeral, rest))


def _are_phrases(lines: list[str], trained: Layout) -> bool:
    """Whether the spaces in these lines are a text feature's own, and part it from no label."""
    is_text = trained["sequences"] or trained.get("category_features")
    if not is_text or trained.get("delimiter") == " " or any(map(_OTHER_CELL.search, lines)):
        return False
    words = [[folded(word) for word in line.split()] for line in lines]
    classes = {folded(str(label)) for label in trained["classes"] or ()}
    has_labels = trained["label_column"] is not None and any(
        all(len(row) > 1 and (row[end] in classes or is_numeral(row[end])) for row in words)
        for end in (0, -1)
    )
    return not has_labels and not {*map(folded, trained["feature_names"] or ())} & {*words[0]}

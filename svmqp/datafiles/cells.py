"""Columns of cells, each of which knows its place in the file."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmqp.arrays import Indices, Mask
from svmqp.datafiles.words import MISSING, numbered, quoted
from svmqp.inputs import folded

# A PyArrow array of strings, of numbers or, where each cell may be either, of `MIXED`.
Cells: TypeAlias = Any
TEXT = pa.string()
MIXED = pa.struct({"number": pa.float64(), "text": TEXT})
PADDING = " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Column:
    cells: Cells
    rows: Indices  # As an editor or a spreadsheet numbers them.
    number: int
    name: str | None = None

    def __str__(self) -> str:
        return f"column {self.number}" + (f" ({quoted(self.name)})" if self.name else "")

    @cached_property
    def text(self) -> Cells:
        """Every cell as trimmed text, for headings, classes and messages."""
        cells = self.cells
        if cells.type == MIXED:
            cells = pc.coalesce(cells.field("text"), cells.field("number").cast(pa.string()))
        elif pa.types.is_floating(cells.type):
            cells = cells.cast(pa.float64())
        cells = pc.utf8_trim(cells.cast(pa.string()), PADDING)
        return cells.fill_null("") if cells.null_count else cells

    def place(self, *indices: int) -> str:
        return f"{numbered('row', self.rows[list(indices)].tolist())}, {self}"

    def head(self, count: int) -> list[str]:
        """The first of `text`. A call to PyArrow for each column would slow a wide file."""
        if isinstance(self.cells, pa.StringArray):
            return [(cell or "").strip(PADDING) for cell in self.cells[:count].to_pylist()]
        return list(self.part(0, count).text.to_pylist())

    def part(self, start: int, stop: int | None = None) -> Self:
        return type(self)(self.cells[start:stop], self.rows[start:stop], self.number, self.name)

    @cached_property
    def distinct(self) -> tuple[list[str], Indices]:
        """The different texts, and which of them each row has."""
        coded = (self.cells if self.is_typed else self.text).dictionary_encode("encode")
        texts = replace(self, cells=coded.dictionary).text.to_pylist()
        return texts, np.asarray(coded.indices)

    def where(self, kept: Mask) -> Self:
        return replace(self, cells=self.cells.filter(kept), rows=self.rows[kept])

    def missing(self, but: Collection[object] = ()) -> Mask:
        """The cells that are empty or say so, as NA does, unless they are among `but`."""
        texts, codes = self.distinct
        return np.array([folded(text) in MISSING and text not in but for text in texts])[codes]

    def count(self, text: str) -> int:
        """How many cells are this text, in any letter case."""
        return int(pc.sum(pc.equal(pc.utf8_lower(self.text), text.lower())).as_py())

    @property
    def is_typed(self) -> bool:
        """Whether every cell is stored as a number."""
        return not isinstance(self.cells, (pa.StringArray, pa.StructArray))

    def filled(self) -> Mask:
        if self.is_typed:
            return np.asarray(self.cells.is_valid())
        return np.asarray(pc.binary_length(self.text)) > 0

    def is_blank(self) -> bool:
        return not any(self.head(1)) and not self.filled().any()


#: Every column of some consecutive rows.
Block: TypeAlias = list[Column]


class Numeric(NamedTuple):
    """The columns, by number, that a reader of text may convert as it splits them."""

    columns: Collection[int] = ()
    #: None while no cell has shown a decimal mark.
    decimal: str | None = None


@dataclass(frozen=True)
class Grid:
    """A file's first block, and the way to its others. Columns may be named already."""

    columns: Block
    later_blocks: Callable[[Numeric], Iterable[Block]] = lambda _: ()
    # About how many rows the later blocks have.
    later_rows: int = 0
    delimiter: str | None = None
    # By row number, the first block's rows that have another count of cells than the rest.
    ragged: dict[int, list[str]] = field(default_factory=dict)
    # By row number, where the file gives any.
    weights: dict[int, float] = field(default_factory=dict)
    # The numbers of the columns that the file itself marks as the rows' names.
    row_names: Collection[int] = ()
    # Whether the format's custom is to put the label in the last column.
    has_label_last: bool = False


def filled_rows(cells: Sequence[Cells], rows: Indices) -> Block:
    """These columns, without the rows that are wholly blank."""
    columns = [Column(each, rows, number) for number, each in enumerate(cells, start=1)]
    filled: Mask = np.zeros(len(rows), dtype=bool)
    for column in columns:
        filled |= column.filled()
        if filled.all():
            return columns
    return [column.where(filled) for column in columns]


def joined(parts: Sequence[Column]) -> Column:
    """One column's blocks, end to end."""
    cells = pa.concat_arrays([part.cells for part in parts])
    return replace(parts[0], cells=cells, rows=np.concatenate([part.rows for part in parts]))

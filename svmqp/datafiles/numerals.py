"""Cells as float64, correctly rounded, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmqp.arrays import Mask, Matrix, Vector
from svmqp.datafiles.cells import MIXED, PADDING, Block, Cells, Column
from svmqp.datafiles.words import MISSING, MISSING_REMEDIES, quoted
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Phrase

_OTHER_MARK = {".": ",", ",": "."}
_GROUPING_SPACES = " \xa0\u202f'’"


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[decimal]}{_GROUPING_SPACES}][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[+−-]?(?:{digits})(?:[eE][+-]?[0-9]+)?$"


_NUMERAL = {decimal: re.compile(_pattern(decimal)) for decimal in _OTHER_MARK}


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_NUMERAL["."].match(cell) or _NUMERAL[","].match(cell))


def has_marks(block: Block) -> bool:
    """Whether any text may hold a point or a comma, without which the decimal mark is moot."""
    buffers = (_written(column).buffers()[2] for column in block if not column.is_typed)
    return any(b"." in text or b"," in text for text in map(bytes, filter(None, buffers)))


def decimal_mark(blocks: Iterable[Block], presumed: dict[str, str]) -> str | None:
    """The mark that the cells call for.

    1.234 and 1,234 call for neither. If there are only such cells, `presumed` gives the decimal
    mark that each sign implies; without an entry, the user is asked.
    """
    doubts: dict[str, str] = {}
    for block in blocks:
        columns = [column for column in block if not column.is_typed]
        cells = pc.utf8_trim_whitespace(pa.concat_arrays([_written(each) for each in columns]))
        fits = {mark: _matches(cells, _pattern(mark)) for mark in _NUMERAL}
        votes = {mark: (fits[mark] & ~fits[other]).sum() for mark, other in _OTHER_MARK.items()}
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        for sign in _OTHER_MARK:
            if (doubtful := fits[sign] & _matches(cells, f"[{sign}]")).any():
                at, index = divmod(int(doubtful.argmax()), len(block[0].rows))
                cell = columns[at].text[index].as_py()
                doubts.setdefault(sign, f"{columns[at].place(index)}: {quoted(cell)}")
    for sign, place in doubts.items():
        if sign not in presumed:
            raise InputError(
                f"{place} may have decimals or thousands.",
                Phrase('Give {decimal="."} or {decimal=","}, whichever marks its decimals.'),
            )
    return next((presumed[sign] for sign in doubts), None)


def write_values(block: Block, decimal: str, out: Matrix, *, may_lack: Mask) -> None:
    """Fill each column of `out` with the numbers of one of the block's; NaN for any it lacks."""
    for place, column in enumerate(block):
        out[:, place] = _column_values(column, decimal)
    if (sound := np.isfinite(out)).all():
        return
    for place in np.flatnonzero(~sound.all(axis=0) & may_lack).tolist():
        odd = ~sound[:, place]
        sound[odd, place] = block[place].where(odd).missing()
    if not sound.all():
        index, at = divmod(int(sound.argmin()), len(block))
        raise _fault(block[at], index, decimal).within(block[at].place(index))


def _written(column: Column) -> Cells:
    """The cells that are stored as text, with null for the others."""
    return column.cells.field("text") if column.cells.type == MIXED else column.cells


def _matches(cells: Cells, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _column_values(column: Column, decimal: str) -> Vector:
    """NaN for a cell that is no number."""
    if column.is_typed:
        return np.asarray(column.cells.to_numpy(zero_copy_only=False), dtype=np.float64)
    cells = _written(column)
    values = _plain_values(cells, decimal)
    if values is None:
        values = _formatted_values(pc.utf8_trim(cells, PADDING), decimal)
    if column.cells.type == MIXED:
        return np.where(cells.is_null(), column.cells.field("number"), values)
    return values


def _plain_values(cells: Cells, decimal: str) -> Vector | None:
    """The quick way, for bare numbers."""
    if decimal == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _formatted_values(cells: Cells, decimal: str) -> Vector:
    """Also reads grouped thousands, the minus sign − and true or false."""
    cells = pc.ascii_lower(cells)
    cells = pc.if_else(
        pc.equal(cells, "true"), "1", pc.if_else(pc.equal(cells, "false"), "0", cells)
    )
    cells = pc.if_else(pc.match_substring_regex(cells, _pattern(decimal)), cells, "nan")
    cells = pc.replace_substring_regex(cells, f"[+{_OTHER_MARK[decimal]}{_GROUPING_SPACES}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "−", "-")
    return np.asarray(cells.cast(pa.float64()))


def _fault(column: Column, index: int, decimal: str) -> InputError:
    if (cell := column.text[index].as_py()) and cell == column.name:
        return InputError("the header is repeated.", "Remove that row.")
    if folded(cell) in MISSING:
        cause = f"the value is missing ({quoted(cell) if cell else 'the cell is empty'})."
        return InputError(cause, *MISSING_REMEDIES)
    if is_numeral(cell) and not _NUMERAL[decimal].match(cell):
        cause = f"{quoted(cell)} lacks the decimal mark {decimal!r}."
        return InputError(cause, "Correct it.", Phrase("Or give {decimal}."))
    cause = f"{quoted(cell)} is not a finite number."
    return InputError(cause, "Correct it.", Phrase("Or leave the column out with {ignore}."))

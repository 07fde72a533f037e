"""Columns of words, which are read as text and left for a preparation to encode."""

from collections import Counter
from typing import Any

import numpy as np

from svmqp.datafiles.cells import Column
from svmqp.datafiles.columns import is_named_label
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.words import GAP_REMEDIES, MISSING, as_seen, listed
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Message, Phrase

_VALUES = {"true", "false", "inf", "infinity"}


def holds_categories(column: Column) -> bool:
    """Whether it has words that repeat, and no number. A date or "5 kg" is not a word."""
    if column.is_typed or any(map(is_numeral, column.head(1))) or is_named_label(column):
        return False
    cells = column.distinct()[0]
    present = [cell for cell in cells if folded(cell) not in MISSING]
    words = sum(cell[0].isalpha() and folded(cell) not in _VALUES for cell in present)
    is_words = 2 * words >= len(present) > 0 and not any(map(is_numeral, present))
    return is_words and len(present) < int((~column.missing()).sum())


def category_note(column: Column, may_be_label: bool) -> Message:
    remedy = (
        "If it is the label, {label} leaves it out." if may_be_label else "{ignore} leaves it out."
    )
    cause = f"Read {column} as categories, with a feature for each."
    words = dict.fromkeys(map(as_seen, column.distinct()[0]))
    counts = Counter(folded(word) for word in words if folded(word) not in MISSING)
    if alike := sorted((word for word in words if counts[folded(word)] > 1), key=folded):
        cause += f" Its {listed(alike)} are kept apart; if they are the same, spell them alike."
    return Message(cause, Phrase(remedy))


def category_cells(column: Column, *, may_lack: bool) -> Any:
    """Its words, with NaN for any that it lacks."""
    cells, codes = column.distinct()
    for code, cell in enumerate(cells):
        if is_numeral(cell) or (folded(cell) in MISSING and not may_lack):
            place = column.place(int((codes == code).argmax()))
            if is_numeral(cell):
                raise InputError(f"{place}: a number is among categories.", "Correct it.")
            raise InputError(f"{place}: the category is missing.", *GAP_REMEDIES)
    return np.where(column.missing(), np.nan, np.array(cells, dtype=object)[codes])

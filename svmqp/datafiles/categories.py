"""Columns of words, which are read as text and left for a preparation to encode."""

from collections import Counter
from typing import Any

import numpy as np

from svmqp.datafiles.cells import Column
from svmqp.datafiles.columns import is_named_label
from svmqp.datafiles.numerals import is_numeral
from svmqp.datafiles.spellings import are_codes, unpunctuated, usual_spellings
from svmqp.datafiles.words import MISSING, MISSING_REMEDIES, as_seen, listed
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Message, Phrase

_VALUES = {"true", "false", "inf", "infinity"}


def holds_categories(column: Column) -> bool:
    """Whether it has words that repeat, and no number. A date or "5 kg" is not a word."""
    if column.is_typed or any(map(is_numeral, column.head(1))) or is_named_label(column):
        return False
    cells = column.distinct[0]
    present = [cell for cell in cells if folded(cell) not in MISSING]
    words = sum(cell[0].isalpha() and folded(cell) not in _VALUES for cell in present)
    is_words = 2 * words >= len(present) > 0 and not any(map(is_numeral, present))
    return is_words and len(present) < int((~column.missing()).sum())


def category_note(column: Column, may_be_label: bool) -> Message:
    remedy = (
        "If it is the label, {label} leaves it out." if may_be_label else "{ignore} leaves it out."
    )
    return Message(f"Read {column} as categories, with a feature for each.", Phrase(remedy))


def category_cells(column: Column, notes: list[str], *, may_lack: bool, is_training: bool) -> Any:
    """Its words, with NaN for any that it lacks. A preparation matches a later file's spellings."""
    cells, codes = column.distinct
    for code, cell in enumerate(cells):
        if is_numeral(cell) or (folded(cell) in MISSING and not may_lack):
            place = column.place(int((codes == code).argmax()))
            if is_numeral(cell):
                raise InputError(f"{place}: a number is among categories.", "Correct it.")
            raise InputError(f"{place}: the category is missing.", *MISSING_REMEDIES)
    counts = Counter(dict(zip(cells, np.bincount(codes).tolist(), strict=True)))
    counts = Counter({cell: n for cell, n in counts.items() if folded(cell) not in MISSING})
    words = _spelt_alike(counts, column, notes) if is_training else {cell: cell for cell in counts}
    return np.array([words.get(cell, np.nan) for cell in cells], dtype=object)[codes]


def _spelt_alike(counts: Counter[str], column: Column, notes: list[str]) -> dict[str, str]:
    words = usual_spellings(counts, unpunctuated)
    if changed := [cell for cell in counts if as_seen(cell) != as_seen(words[cell])]:
        odd, usual = listed(changed), listed([words[cell] for cell in changed])
        if are_codes(counts):
            notes.append(f"In {column}, kept {odd} apart from {usual}, as short codes may differ.")
            return {cell: cell for cell in counts}
        notes.append(f"In {column}, read {odd} as {usual}.")
    return words

"""A column of class labels, as numbers where they all are, and with one spelling a class."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Labels
from svmqp.datafiles.dataset import Label
from svmqp.datafiles.spellings import COMMONER, typos, unpunctuated, usual_spellings
from svmqp.datafiles.words import MISSING, NUMBER, listed, quoted
from svmqp.errors import InputError
from svmqp.inputs import folded
from svmqp.phrases import Message, Phrase

_INT64_LIMIT = 2**63
# More values than this are not taken for classes unless the user says so.
MOST_CLASSES = 100
_KEEP_APART = Phrase("Training with {exact_labels=True} keeps them apart.")


def class_labels(
    cells: Sequence[str],
    codes: Indices,
    place: Callable[..., str],
    notes: list[str],
    *,
    known: Sequence[Label] | None = None,
    exact: bool = False,
    decimal: str = ".",
) -> tuple[Labels, dict[Label, str]]:
    """Each row's class, and the commonest spelling of each class that is a number.

    Row i has `cells[codes[i]]`, and `place(i, …)` names rows. `known` are a training file's
    classes. With `exact`, cells are texts that are taken as written.
    """

    def first_place(cell: str) -> str:
        return place(int((codes == cells.index(cell)).argmax()))

    counts = Counter(dict(zip(cells, np.bincount(codes).tolist(), strict=True)))
    for cell in cells:
        if not cell or (folded(cell) in MISSING and not exact and cell not in (known or ())):
            raise InputError(
                f"{first_place(cell)}: the label is missing{f' ({quoted(cell)})' if cell else ''}.",
                "Fill it in, or remove the row.",
                Phrase('Or give {missing="drop"}, which leaves such rows out.'),
                Phrase("If that is a class, give {exact_labels=True}.") if cell else "",
            )
    numbers = {cell: n for cell in cells if (n := _number(cell, decimal)) is not None}
    fractions = [number for number in numbers.values() if number % 1]
    classes: dict[str, Label]
    if exact:
        classes = {cell: cell for cell in cells}
    elif (known and isinstance(known[0], str)) or not numbers:
        words = _words(counts, [str(label) for label in known or ()], notes)
        for typo, usual in typos(_summed(counts, words)):
            if typo not in (known or ()):
                rows = np.flatnonzero(np.array([words[cell] == typo for cell in cells])[codes])
                raise InputError(
                    f"{place(*rows)}: {quoted(typo)} looks like a typo for {quoted(usual)}.",
                    "Correct it.",
                    Phrase("If it is a class of its own, train with {exact_labels=True}."),
                )
        classes = dict(words)
    elif len(numbers) < len(cells):
        mostly_numbers = 2 * sum(counts[cell] for cell in numbers) >= len(codes)
        odd = next(cell for cell in cells if (cell in numbers) != mostly_numbers)
        raise InputError(
            f"{first_place(odd)}: the labels mix numbers and text, such as {quoted(odd)}.",
            "Correct it.",
            Phrase("To take them all as text, give {exact_labels=True}."),
        )
    elif known is None and len(set(fractions)) < len(fractions):
        notes.append("Took the labels as text, since some differ as 1.1 and 1.10 do.")
        classes = {cell: cell for cell in cells}
    else:
        classes = dict(numbers)
        if len(set(numbers.values())) < len(numbers):
            cause = "Read labels that are the same number, as 1 and 01 are, as one class."
            notes.append(Message(cause, _KEEP_APART))
    if known is not None and (new := sorted(set(classes.values()) - set(known))):
        notes.append(f"Labels that the training file did not have: {listed(new)}.")
    sizes = _summed(counts, classes)
    lone = sorted(label for label, size in sizes.items() if size == 1)
    if lone and known is None and max(sizes.values()) >= COMMONER:
        notes.append(f"Labels that occur in one row only: {listed(lone)}.")
    spellings = {classes[cell]: cell for cell, _ in reversed(counts.most_common())}
    y = np.array([classes[cell] for cell in cells])[codes]
    return y, {} if y.dtype.kind == "U" else spellings


def refuse_amounts(y: Labels) -> None:
    """Stop if labels look like a regression's targets, which would take a machine a pair."""
    classes, counts = np.unique(y, return_counts=True)
    k = len(classes)
    rarely_repeat = 2 * k > len(y)
    if y.dtype.kind == "U":
        are_amounts = rarely_repeat and k > 20
    elif (classes % 1).any():
        are_amounts = k > (2 if rarely_repeat else 10)
    else:
        # Classes are usually numbered from 0 or 1, with no gaps; a count or a price is not.
        are_numbered = classes[0] in (0, 1) and classes[-1] - classes[0] == k - 1
        most = MOST_CLASSES if are_numbered else 20 if counts.min() == 1 else 50
        are_amounts = k > (10 if rarely_repeat else most)
    if are_amounts:
        raise InputError(
            f"The labels have {k:,} distinct values in {len(y):,} rows, so they do not look like "
            "classes.",
            Phrase('If they are amounts, give {task="regression"}.'),
            Phrase("If they are classes, give {exact_labels=True}."),
        )


def class_named(text: str, classes: Sequence[Label]) -> Label | None:
    """The class that a user means by `text`, if there is just one."""
    if text in classes:
        return text
    number = _number(text, ".")
    found = [c for c in classes if c == number or folded(str(c)) == folded(text)]
    return found[0] if len(found) == 1 else None


def _number(cell: str, decimal: str) -> int | float | None:
    text = cell.replace(decimal, ".").replace("−", "-")
    if not re.fullmatch(NUMBER, text) or not math.isfinite(value := float(text)):
        return None
    if value.is_integer() and abs(value) < _INT64_LIMIT:
        # Through Decimal, so that codes above 2⁵³ stay distinct.
        return round(Decimal(text))
    return value


def _words(counts: Counter[str], known: list[str], notes: list[str]) -> dict[str, str]:
    """Each cell's class: the training file's spelling, or else the commonest one.

    Only the training file can say that a full stop is no part of a class's name.
    """
    classes = usual_spellings(counts, unpunctuated if known else folded, known)
    if changed := [c for c in counts if classes[c] != unicodedata.normalize("NFC", c)]:
        cause = f"Read the labels {listed(changed)} as {listed([classes[c] for c in changed])}."
        notes.append(Message(cause, _KEEP_APART))
    return classes


def _summed(counts: Counter[str], classes: Mapping[str, Any]) -> Counter[Any]:
    """Each class's rows, from each spelling's."""
    sizes: Counter[Any] = Counter()
    for cell, count in counts.items():
        sizes[classes[cell]] += count
    return sizes

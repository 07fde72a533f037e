"""The words that mean something in a file, and how words are shown in a message."""

import unicodedata
from collections.abc import Callable, Sequence

from svmqp.phrases import Phrase

NUMBER = r"[+-]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?+[0-9]++|)"
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
MISSING = frozenset({"", "?", "na", "n/a", "<na>", "nan", "null", *_SPREADSHEET_ERRORS})
MISSING_REMEDIES = (
    "Fill it in, or remove the row.",
    Phrase('Or give {missing="drop"}, or train with {missing="fill"}.'),
)
LABEL_NAMES = ("label", "labels", "class", "target", "y")
_LONGEST_QUOTE = 40
_LONGEST_LIST = 6


def quoted(text: object) -> str:
    """A short quotation with control characters escaped, so that it cannot drive a terminal."""
    whole = str(text)
    return repr(whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "…")


def listed(items: Sequence[object], show: Callable[[object], str] = quoted) -> str:
    shown = ", ".join(map(show, items[:_LONGEST_LIST]))
    rest = len(items) - _LONGEST_LIST
    return f"{shown} and {rest} more" if rest > 0 else shown


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """As in: row 2; rows 2, 9."""
    return f"{noun}{'s' * (len(numbers) > 1)} {listed(numbers, str)}"


def as_seen(text: str) -> str:
    """One spelling for texts that differ only in spacing, or in how their accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())

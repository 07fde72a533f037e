"""Predictions as text that neither a terminal nor a spreadsheet will act on."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any

from svmqp.datafiles.dataset import Dataset
from svmqp.datafiles.destinations import check_destination, opening
from svmqp.datafiles.words import NUMBER
from svmqp.inputs import printable

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_HEADING = "prediction"
_SINGULARS = {"scores": "score", "probabilities": "probability"}
# Not printable to Python, but part of ordinary words: wide and unbreakable spaces, and joiners.
_SPACING = "\xa0\u2009\u202f\u3000\u200c\u200d"
# A spreadsheet would run these. A sign before a plain word or number, as in +1 or -ve, is harmless.
_FORMULA = re.compile(r"[=@].|[+-].*[^\w\s.,+-]")
_OPENING = re.compile(rf'{_HEADING}[,\t\n]|{{\n  "predictions"')


def as_cell(label: object) -> str:
    """With control characters spelt out, and an apostrophe before a formula."""
    if not (text := str(label)).isprintable():
        text = "".join(letter if letter in _SPACING else printable(letter) for letter in text)
    return "'" * is_formula(label) + text


def is_formula(label: object) -> bool:
    return isinstance(label, str) and _FORMULA.match(label) is not None


def as_record(found: Mapping[str, Any], file: Dataset) -> dict[str, list[Any]]:
    """Each array as a list, with None in the place of each row of the file that was left out."""
    record = {name: values.tolist() for name, values in found.items()}
    if file.kept is not None:
        for name, values in record.items():
            rows = iter(values)
            record[name] = [next(rows) if stays else None for stays in file.kept]
    return record


def as_text(
    found: Mapping[str, Any], file: Dataset, classes: Sequence[object], path: str | None
) -> str:
    """A line for each of the file's "predictions", with any "scores" and "probabilities".

    For a `path` that names a table there is a header. Otherwise there are only tabs.
    """
    count, headings = len(found["predictions"]), [_HEADING]
    columns = {name: found[name].reshape(count, -1) for name in _SINGULARS if name in found}
    for name, values in columns.items():
        kinds = classes if len(classes) == values.shape[1] else range(values.shape[1])
        headings += [_SINGULARS[name] + f" {kind}" * (len(kinds) > 1) for kind in kinds]
    labels, *numbers = as_record({"": found["predictions"], **columns}, file).values()
    rows = (
        [""] * len(headings)
        if label is None
        else [as_cell(file.spellings.get(label, label)), *map(repr, chain(*own))]
        for label, *own in zip(labels, *numbers, strict=True)
    )
    if (delimiter := _DELIMITERS.get(PurePath(path or "").suffix.lower())) is None:
        return "".join("\t".join(row) + "\n" for row in rows)
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    writer.writerows(chain([map(as_cell, headings)], rows))
    return text.getvalue()


def check_path(path: str, labels: Iterable[object], *inputs: str) -> None:
    check_destination(path, "file of predictions", partial(_holds_predictions, labels), inputs)


def _holds_predictions(labels: Iterable[object], path: str) -> bool:
    """Whether a file opens as predictions do, in numbers or in these labels."""
    text = opening(path).decode(errors="replace").replace("\r\n", "\n")
    if _OPENING.match(text) or path.lower().endswith(tuple(_DELIMITERS)):
        return bool(_OPENING.match(text))
    first = "|".join([NUMBER, "", *(re.escape(as_cell(label)) for label in labels)])
    lines = text.rpartition("\n")[0] or text
    return all(re.fullmatch(rf"(?:{first})(?:\t(?:{NUMBER})?)*", x) for x in lines.split("\n"))

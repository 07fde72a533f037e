"""The text that LIBSVM's and LIBLINEAR's models share: `key values` lines, a marker, numbers."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, Self

from svmqp.datafiles.destinations import opening
from svmqp.datafiles.sources import naming, whole_text
from svmqp.datafiles.words import NUMBER
from svmqp.errors import InputError

_NUMBER = re.compile(NUMBER)


@dataclass(frozen=True)
class ModelText:
    path: str
    header: dict[str, list[str]]
    #: The words of each line after the marker, by the line's number.
    body: dict[int, list[str]]

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        header: dict[str, list[str]] = {}
        with naming(path):
            text = whole_text(path)
            lines = (
                (n, line.split()) for n, line in enumerate(text.split("\n"), 1) if line.strip()
            )
            for _, (key, *values) in lines:
                if {"SV": "svm_type", "w": "solver_type"}.get(key) in header:
                    return cls(fspath(path), header, dict(lines))
                if key in header:
                    break
                header[key] = values
            raise InputError(
                'it is not a whole LIBSVM or LIBLINEAR model, which has "svm_type" and then "SV", '
                'or "solver_type" and then "w".',
                "Give the file that svm-train or train wrote.",
            )

    def damaged(self, cause: str) -> InputError:
        return InputError(cause, "Save the model again.").within(repr(self.path))

    def choice(self, key: str, choices: Collection[str]) -> str:
        if (value := " ".join(self.header.get(key, ()))) not in choices:
            cause = f"its {key} is {value!r:.40}, not one of {', '.join(choices)}."
            raise InputError(cause).within(repr(self.path))
        return value

    def count(self, key: str, least: int) -> int:
        (value,) = self.values(key, 1)
        if value % 1 or not least <= value < 2**31:
            raise self.damaged(f"{key} is {value:g}, not a whole number of {least} or more.")
        return int(value)

    def labels(self, count: int) -> list[int]:
        labels = self.values("label", count)
        if len(set(labels)) < count or any(x % 1 or abs(x) > 2**31 for x in labels):
            raise self.damaged("its labels are not distinct whole numbers.")
        return [int(label) for label in labels]

    def values(self, key: str, count: int) -> list[float]:
        if key not in self.header:
            raise self.damaged(f"it has no {key} line.")
        return self.numbers(self.header[key], count, f"the {key} line")

    def numbers(self, words: list[str], count: int, place: str) -> list[float]:
        numbers = [self.number(word, place) for word in words]
        if len(numbers) != count:
            raise self.damaged(f"{place} has {len(numbers)} numbers, but needs {count}.")
        return numbers

    def number(self, word: str, place: str) -> float:
        if _NUMBER.fullmatch(word) and math.isfinite(value := float(word)):
            return value
        raise self.damaged(f"{place} has {word!r:.40}, which is not a finite number.")


def is_model_text(path: str | PathLike[str]) -> bool:
    """Whether it opens as the tools' files do, even if the rest is damaged."""
    letters = opening(path).replace(b"\0", b"").decode("ascii", "ignore")  # It may be UTF-16.
    return letters.lstrip().startswith(("svm_type", "solver_type"))


def line_of(*items: Any) -> str:
    """Words, and numbers with every digit."""
    return " ".join(x if isinstance(x, str) else repr(float(x)).removesuffix(".0") for x in items)

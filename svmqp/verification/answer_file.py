"""The JSON format in which a solver in any language hands over its answer."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any, Literal

from svmqp.datafiles.sources import decoded, file_content
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import check_choice
from svmqp.verification.tolerances import ROUNDINGS

_MACHINE_KEYS = ("alpha", "support", "w", "b", "intercept", "classes")
_SHARED_KEYS = ("test", "precision", "notes")
_TEST_KEYS = ("X", "scores", "labels")


@dataclass(frozen=True)
class AnswerFile:
    """An answer of the right form. Its lengths and labels are checked when it meets its data."""

    #: One entry for each subproblem, with the keys that the file gave it.
    machines: tuple[dict[str, Any], ...]
    #: Test points `X`, with the solver's own `scores` or `labels` or both.
    test: dict[str, Any] | None = None
    precision: str | None = None

    @property
    def multi_class(self) -> Literal["ovo", "ovr"]:
        """One-vs-rest if each entry names one class; one-vs-one if it names a pair."""
        return "ovr" if len(self.machines[0].get("classes", ())) == 1 else "ovo"


def read_answer(source: str | PathLike[str] | Mapping[str, Any]) -> AnswerFile:
    """Read an answer from a JSON file, or from the same content as a dict."""
    if isinstance(source, Mapping):
        return _answer(source)
    with text_of(source) as text:
        try:
            content = json.loads(text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            raise InputError(
                f"it is not JSON: {error.msg} at line {error.lineno}, column {error.colno}. Write "
                'one object, such as {"alpha": [0, 0.5, 0.5, 0], "b": 2}.'
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"it cannot be read as an answer: {error}") from None
        return _answer(content)


@contextmanager
def text_of(path: str | PathLike[str]) -> Iterator[str]:
    """A file's text. An error in reading or parsing it is given the file's name."""
    try:
        yield decoded(file_content(fspath(path)), None, [])
    except (InputError, TooLargeError) as error:
        raise type(error)(f"{fspath(path)!r}: {error}") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"the key {key!r} is repeated. Keep one.")
    return dict(pairs)


def _answer(content: Any) -> AnswerFile:
    is_many = isinstance(content, Mapping) and "machines" in content
    top = _fields(
        content, "the answer", (("machines",) if is_many else _MACHINE_KEYS) + _SHARED_KEYS
    )
    entries = top.get("machines") if is_many else [{k: top[k] for k in _MACHINE_KEYS if k in top}]
    if not isinstance(entries, list) or not entries:
        raise InputError('"machines" must be a list with one object for each subproblem.')
    machines = tuple(
        _machine(entry, f"machines[{at}]" if is_many else "the answer")
        for at, entry in enumerate(entries)
    )
    if len(machines) > 1 and {len(m.get("classes", ())) for m in machines} not in ({1}, {2}):
        raise InputError(
            'every machine needs "classes": [negative, positive] for one-vs-one, or every one '
            "[positive] for one-vs-rest."
        )
    if "precision" in top:
        check_choice(top["precision"], '"precision"', tuple(ROUNDINGS))
    return AnswerFile(machines, _test(top["test"]) if "test" in top else None, top.get("precision"))


def _machine(content: Any, place: str) -> dict[str, Any]:
    entry = _fields(content, place, _MACHINE_KEYS)
    if not entry.keys() & {"alpha", "w"}:
        raise InputError(f'{place} has neither "alpha" nor "w". Give one or both.')
    for key in entry.keys() - {"classes"}:
        _check_numbers(entry[key], f'"{key}" in {place}')
    if "classes" in entry and len(_labels(entry["classes"], f'"classes" in {place}')) not in (1, 2):
        raise InputError(f'"classes" in {place} must be [negative, positive], or [positive].')
    return entry


def _test(content: Any) -> dict[str, Any]:
    test = _fields(content, '"test"', _TEST_KEYS)
    if "X" not in test or len(test) == 1:
        raise InputError('"test" needs the points as "X", and "scores" or "labels" or both.')
    if "scores" in test:
        _check_numbers(test["scores"], '"scores"')
    if "labels" in test:
        _labels(test["labels"], '"labels"')
    return test


def _fields(content: Any, place: str, known: tuple[str, ...]) -> dict[str, Any]:
    """A misspelt key is refused, since skipping it would leave part of the answer unchecked."""
    if not isinstance(content, Mapping):
        raise InputError(f"{place} must be a JSON object, with keys among {', '.join(known)}.")
    if unknown := [key for key in content if key not in known]:
        raise InputError(f"{place} has the key {unknown[0]!r}. Use only {', '.join(known)}.")
    return {key: value for key, value in content.items() if value is not None}


def _check_numbers(value: Any, place: str) -> None:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif item is None or isinstance(item, str | bool | dict):
            raise InputError(f"{place} holds {item!r:.40}. Write plain JSON numbers, unquoted.")
        elif isinstance(item, int) and item.bit_length() > 1000:
            raise InputError(f"{place} holds a number that overflows float64. Check the solver.")


def _labels(value: Any, place: str) -> list[Any]:
    labels = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(labels, list) or any(x is None or isinstance(x, list | dict) for x in labels):
        raise InputError(f"{place} must be a list of labels, each a number or a string.")
    return labels

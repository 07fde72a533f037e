"""The JSON format in which a solver in any language hands over its answer."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.datafiles.sources import naming, whole_text
from svmqp.errors import InputError
from svmqp.inputs import as_vector, check_choice
from svmqp.svms import SVM, Problem
from svmqp.verification.claim import Claim, as_claim, as_shaped
from svmqp.verification.readers.reading import Reading, class_positions, scattered
from svmqp.verification.tolerances import ROUNDINGS

_MACHINE_KEYS = ("alpha", "support", "w", "b", "intercept", "variables", "classes")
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

    def reading(self, problem: Problem, first_row: int = 0) -> Reading:
        if problem.multi_class not in ("single", self.multi_class):
            problem = problem.replace(multi_class=self.multi_class)
        order, signs = self.placement(problem)

        def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
            claim = _claim(svm, rows, self.machines[order[machine]], first_row)
            if self.test is not None and claim.b is None:
                raise InputError('Test points cannot be checked without "b" or "intercept".')
            return claim if signs[machine] > 0 else claim.negated()

        return Reading(problem, claim_for, problem_is_known=False)

    def placement(self, problem: Problem) -> tuple[Indices, Vector]:
        """For each machine, its entry here, and −1 if that has the other class positive."""
        entries = self.machines
        if problem.classes is None or problem.multi_class == "single":
            if len(entries) > 1:
                raise InputError(
                    f"The answer has {len(entries)} machines, but this problem has one."
                )
            return np.zeros(1, np.intp), np.array([_sign(problem, entries[0])])
        wanted = {machine.members: machine.number for machine in problem.machines()}
        order, signs = np.full(len(wanted), -1), np.ones(len(wanted))
        for at, entry in enumerate(entries):
            named = class_positions(entry.get("classes", ()), problem.classes).tolist()
            if (machine := wanted.get(tuple(sorted(named)))) is None:
                raise InputError(
                    f'The data has {len(problem.classes)} classes, so the answer needs "machines".',
                    'Give each its own "classes": two different ones, or one against the rest.',
                )
            if order[machine] >= 0:
                raise InputError(
                    f"The answer has {problem.machines()[machine].name} twice.", "Keep one."
                )
            order[machine], signs[machine] = at, 1.0 if named == sorted(named) else -1.0
        if order.min() < 0:
            raise InputError(
                f"The answer has no machine for {problem.machines()[int(order.argmin())].name}.",
                "Add it.",
            )
        return order, signs


def read_answer(source: str | PathLike[str] | Mapping[str, Any]) -> AnswerFile:
    """Read an answer from a JSON file, or from the same content as a dict."""
    if not isinstance(source, str | PathLike):
        return _answer(source)
    with naming(source):
        text = whole_text(source)
        try:
            content = json.loads(text, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            raise InputError(
                f"it is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.",
                'Write one object, such as {"alpha": [0, 0.5, 0.5, 0], "b": 2}.',
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"it cannot be read as an answer: {error}") from None
        return _answer(content)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"the key {key!r} is repeated.", "Keep one.")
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
        raise InputError(f'{place} has neither "alpha" nor "w".', "Give one or both.")
    if not isinstance(variables := entry.get("variables", {}), Mapping):
        raise InputError(f'"variables" in {place} must be an object, with each one by its name.')
    for key in entry.keys() - {"classes", "variables"}:
        _check_numbers(entry[key], f'"{key}" in {place}')
    _check_numbers(list(variables.values()), f'"variables" in {place}')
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
        raise InputError(f"{place} has the key {unknown[0]!r}.", f"Use only {', '.join(known)}.")
    return {key: value for key, value in content.items() if value is not None}


def _check_numbers(value: Any, place: str) -> None:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif item is None or isinstance(item, str | bool | dict):
            raise InputError(f"{place} holds {item!r:.40}.", "Write plain JSON numbers, unquoted.")
        elif isinstance(item, int) and item.bit_length() > 1000:
            raise InputError(f"{place} holds a number that overflows float64.", "Check the solver.")


def _labels(value: Any, place: str) -> list[Any]:
    labels = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(labels, list) or any(x is None or isinstance(x, list | dict) for x in labels):
        raise InputError(f"{place} must be a list of labels, each a number or a string.")
    return labels


def _sign(problem: Problem, entry: Mapping[str, Any]) -> float:
    if "classes" not in entry:
        return 1.0
    if problem.classes is None or problem.outputs or problem.is_ordinal:
        raise InputError(f"{problem.kind.__name__} has no positive class.", 'Leave "classes" out.')
    named = class_positions(entry["classes"], problem.classes).tolist()
    if len(set(named)) < len(named):
        raise InputError('"classes" names one class twice.', "Give [negative, positive].")
    return 1.0 if named[-1] else -1.0


def _claim(svm: SVM, rows: Indices, entry: Mapping[str, Any], first_row: int) -> Claim:
    alpha = entry.get("alpha")
    if "support" in entry:
        listed = np.asarray(entry["support"], dtype=object).ravel()
        support = as_vector(listed, len(listed), "support")
        if np.asarray(alpha, dtype=object).shape[:1] != support.shape:
            raise InputError(
                'With "support", "alpha" must have one entry for each row that it lists.'
            )
        if (support % 1).any() or len(np.unique(support)) < len(support):
            raise InputError('"support" must list whole row numbers, each once.')
        shape = (len(support), svm.outputs) if svm.outputs else (len(support),)
        values = as_shaped(alpha, "alpha", shape)
        at = support.clip(-1e18, 1e18).astype(np.intp) - first_row
        alpha = np.apply_along_axis(scattered, 0, values, at, rows)
    return as_claim(svm, alpha, *map(entry.get, ("w", "b", "intercept", "variables")))

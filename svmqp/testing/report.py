"""The report card."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

from svmqp.datafiles.sources import naming, whole_text
from svmqp.display import Printed
from svmqp.errors import InputError
from svmqp.inputs import printable
from svmqp.phrases import Phrase
from svmqp.svms import Problem
from svmqp.tables import Table, Tabulated
from svmqp.verification import Verdict, verify_answer
from svmqp.verification.optimum import NO_B

# pytest cuts an object in a failing `assert` down to one line, but shows the test's log in full.
_LOG = logging.getLogger("svmqp.testing")
_LOG.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Grade(Printed):
    """One instance's result: a verdict, or the `error` that left nothing to verify."""

    name: str
    verdict: Verdict | None = None
    error: str | None = None

    @classmethod
    def of(cls, name: str, svm: Problem, answer: Any, **limits: Any) -> Self:
        try:
            return cls(name, verify_answer(svm, answer, **limits))
        except InputError as error:
            return cls(name, error=error.message)

    @property
    def outcome(self) -> str:
        """The verdict's "optimal", "not_optimal" or "inconclusive"; or "error"."""
        return "error" if self.verdict is None else self.verdict.outcome

    @property
    def passed(self) -> bool:
        return self.outcome == "optimal"

    @property
    def remark(self) -> str:
        if self.verdict is None:
            return self.error or ""
        if self.verdict.inconclusive:
            return self.verdict.unchecked[0]
        unchecked = (f"{line.partition(':')[0]} was not checked" for line in self.verdict.unchecked)
        loosely = ["within the KKT tolerance"] if self.verdict.kkt_tol and self.passed else []
        return ", ".join([*self.verdict.codes, *loosely, *unchecked])


@dataclass(frozen=True, repr=False)
class Report(Tabulated):
    """A grade for each instance, by position or by name. True only if it has no `regressions`."""

    grades: tuple[Grade, ...]
    #: The instances that are known to fail.
    baseline: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.regressions:
            _LOG.warning("%r", self)

    def __bool__(self) -> bool:
        return self.outcome == "optimal"

    def __len__(self) -> int:
        return len(self.grades)

    def __getitem__(self, key: int | str) -> Grade:
        if isinstance(key, str):
            return {grade.name: grade for grade in self.grades}[key]
        return self.grades[key]

    @property
    def failures(self) -> tuple[Grade, ...]:
        return tuple(grade for grade in self.grades if not grade.passed)

    @property
    def regressions(self) -> tuple[Grade, ...]:
        """The failures that the baseline does not list."""
        return tuple(grade for grade in self.failures if grade.name not in self.baseline)

    @property
    def outcome(self) -> str:
        """As a verdict's, but for the baseline. An error is a failure, which outweighs a doubt."""
        outcomes = {grade.outcome for grade in self.regressions}
        if outcomes & {"error", "not_optimal"}:
            return "not_optimal"
        return "inconclusive" if outcomes else "optimal"

    def to_dict(self) -> dict[str, Any]:
        """A record for strict JSON."""
        return {
            "outcome": self.outcome,
            "passed": len(self) - len(self.failures),
            "total": len(self),
            "regressions": [grade.name for grade in self.regressions],
            "instances": [
                {
                    "name": grade.name,
                    "outcome": grade.outcome,
                    "error": grade.error,
                    "verdict": None if grade.verdict is None else grade.verdict.to_dict(),
                }
                for grade in self.grades
            ],
        }

    def table(self) -> list[tuple[str, ...]]:
        """The printed form: headings, then a row for each instance, with no control characters."""
        rows = [("instance", "outcome", "error", "findings")]
        for grade in self.grades:
            error = "" if grade.verdict is None else f"{grade.verdict.suboptimality:.1e}"
            outcome = grade.outcome.replace("_", " ")
            if grade.name in self.baseline:
                outcome += " (fixed)" if grade.passed else " (known)"
            rows.append((grade.name, outcome, error, grade.remark))
        return [tuple(map(printable, row)) for row in rows]

    def to_table(self) -> Table:
        headings, *rows = self.table()
        return Table(rows, headings, words=(0, 1, 3), title=self.title)

    @property
    def title(self) -> str:
        title = f"{len(self) - len(self.failures)} of {len(self)} instances passed"
        if self.baseline:
            names = ", ".join(printable(grade.name) for grade in self.regressions)
            title += f"; not in the baseline: {names}" if names else "; no failure is new"
        count = sum(g.verdict is not None and NO_B in g.verdict.unchecked for g in self.grades)
        return f"{title}; {count} gave no b, so it was never checked" if count else title


Baseline = Report | str | PathLike[str] | Mapping[str, Any] | Iterable[str]


def known_failures(baseline: Baseline) -> frozenset[str]:
    """From names, a report or its record, or a JSON file that holds the names or the record."""
    listed: Any = baseline.to_dict() if isinstance(baseline, Report) else baseline
    try:
        if isinstance(listed, str | PathLike):
            with naming(listed):
                text = whole_text(listed)
            listed = json.loads(text)
        if isinstance(listed, Mapping):
            listed = [each["name"] for each in listed["instances"] if each["outcome"] != "optimal"]
        names = frozenset(listed)
        if not isinstance(listed, str) and all(isinstance(name, str) for name in names):
            return names
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError):
        pass
    raise InputError(
        Phrase("{baseline} is neither a list of instances' names nor an earlier report."),
        'Give a JSON file that holds a report, or names such as ["huge_C"].',
    )

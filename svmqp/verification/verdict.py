"""What a verification found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.display import Printed, for_json
from svmqp.inputs import printable
from svmqp.phrases import Message
from svmqp.results import Solution, weight_distance
from svmqp.tables import Table, Tabulated
from svmqp.verification.tolerances import Tolerances

Outcome = Literal["optimal", "not_optimal", "inconclusive"]
ROWS_SHOWN = 5
# The measures that decide the outcome, each with its limit's name among the `Tolerances`.
_LIMITS = {
    "primal_error": "primal",
    "dual_error": "dual",
    "box_violation": "feasibility",
    "equality_violation": "feasibility",
    "constraint_violation": "feasibility",
    "weight_error": "weights",
    "offset_error": "offset",
}
_MEASURES = (*_LIMITS, "margin_violation", "offset_distance", "kkt_tol")


@dataclass(frozen=True, repr=False)
class Finding(Printed):
    """One thing that is wrong: a stable `code`, and a `message` that ends with the remedy."""

    code: str
    message: str
    #: The C, γ or other setting that the answer fits, where the finding names one.
    value: float | None = None

    def __repr__(self) -> str:
        return f"{self.code}: {self.message}"


@dataclass(frozen=True)
class Part(Printed):
    """One two-class subproblem of a many-class model; `rows` places its rows in the whole."""

    name: str
    rows: Indices
    verdict: "Verdict"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verdict(Tabulated):
    """Another solver's answer, against the exact optimum. True only if it is optimal.

    A measure that could not be taken is None, and `unchecked` says why. For many classes `parts`
    holds a verdict on each subproblem, and each measure here is the worst of theirs.
    """

    outcome: Outcome
    #: How far the primal at (w, b) is above the optimum, and the dual at α below it; relative.
    primal_error: float
    dual_error: float | None = None
    #: How far α leaves its box, relative to the largest α; and its sums miss, relative to Σ|α|.
    box_violation: float | None = None
    equality_violation: float | None = None
    #: How far w and b are from optimal ones, relative to ‖w*‖ and to the size of f.
    weight_error: float | None
    offset_error: float | None
    #: How far the worst row falls short of a hard margin.
    margin_violation: float = 0.0
    #: How far b is from the interval of optimal values.
    offset_distance: float | None
    #: For each training row, how far f is from where the KKT conditions put it.
    kkt_violations: Vector
    #: The training rows that the answer and the optimum predict differently.
    differing_rows: Indices
    tolerances: Tolerances
    #: Where the dual is derived: how far the worst constraint is broken, relative to its size.
    constraint_violation: float | None = None
    #: The `kkt_tol` by which the answer passed, if it needed that.
    kkt_tol: float | None = None
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[str, ...] = ()
    #: The exact optimum, and the answer as it was read; None for many classes.
    reference: Solution | None = None
    answer: Solution | None = None
    parts: tuple[Part, ...] = ()

    def __bool__(self) -> bool:
        return self.optimal

    @property
    def optimal(self) -> bool:
        return self.outcome == "optimal"

    @property
    def inconclusive(self) -> bool:
        """Whether the answer could be neither passed nor failed; `unchecked` opens with why."""
        return self.outcome == "inconclusive"

    @property
    def suboptimality(self) -> float:
        return max(self.primal_error, self.dual_error or 0.0)

    @property
    def codes(self) -> tuple[str, ...]:
        """The findings' codes, each once, causes before symptoms."""
        return tuple(dict.fromkeys(finding.code for finding in self.findings))

    @property
    def worst_rows(self) -> Indices:
        """The few rows that break the KKT conditions most, the worst first."""
        rows = np.argsort(-self.kkt_violations, kind="stable")[:ROWS_SHOWN]
        return rows[self.kkt_violations[rows] > 0]

    @cached_property
    def weight_distance(self) -> float:
        """‖w − w*‖, in feature space. With a kernel, the first use costs a pass over the data."""
        if self.answer is None or self.reference is None:
            return max(part.verdict.weight_distance for part in self.parts)
        return weight_distance(self.answer, self.reference)

    @property
    def machine_verdicts(self) -> list["Verdict"]:
        return [part.verdict for part in self.parts] or [self]

    def passed_loosely(self, kkt_tol: float) -> "Verdict":
        """This verdict as a pass, for an answer whose worst KKT violation is within `kkt_tol`."""
        unchecked = self.unchecked[1:] if self.inconclusive else self.unchecked
        return replace(self, outcome="optimal", kkt_tol=kkt_tol, findings=(), unchecked=unchecked)

    def doubted(self, reason: str) -> "Verdict":
        """This verdict made inconclusive, along with each of its parts that did not pass."""
        parts = tuple(
            part if part.verdict else replace(part, verdict=part.verdict.doubted(reason))
            for part in self.parts
        )
        unchecked = (reason, *self.unchecked)
        return replace(self, outcome="inconclusive", findings=(), unchecked=unchecked, parts=parts)

    def to_dict(self) -> dict[str, Any]:
        """A record for strict JSON, in which a measure that is missing or infinite is None."""
        names = ("suboptimality", *_MEASURES, "weight_distance")
        return {
            "outcome": self.outcome,
            "optimal": self.optimal,
            **{name: for_json(getattr(self, name)) for name in names},
            "optimum": for_json(self.reference.objective) if self.reference else None,
            "tolerances": {
                key: for_json(limit) for key, limit in self.tolerances._asdict().items()
            },
            "worst_rows": [
                {"row": row, "violation": for_json(self.kkt_violations[row])}
                for row in self.worst_rows.tolist()
            ],
            "differing_rows": self.differing_rows.tolist(),
            "findings": [dict(vars(finding)) for finding in self.findings],
            "unchecked": list(self.unchecked),
            "parts": [{"name": part.name, **part.verdict.to_dict()} for part in self.parts],
        }

    def to_table(self) -> Table:
        subject = repr(self.reference.svm) if self.reference else f"{len(self.parts)} subproblems"
        return Table(self.summary(), title=f"Verdict on {subject}: {self._in_words()}")

    def summary(self) -> list[tuple[str, str]]:
        """The printed form, as pairs of a heading and a line with no control characters."""
        lines, is_loose = [], self.optimal and self.kkt_tol
        for name, limit in _LIMITS.items():
            if (value := getattr(self, name)) is not None:
                bound = "" if is_loose else f", limit {getattr(self.tolerances, limit):.1e}"
                lines.append((name.replace("_", " "), f"{value:.1e}{bound}"))
        if self.margin_violation:
            lines.append(("margin violation", f"{self.margin_violation:.1e}"))
        norm = f", where ‖w*‖ is {self.reference.norm:.4g}" if self.reference else ""
        lines.append(("distance in w", f"{self.weight_distance:.1e}{norm}"))
        if self.offset_distance is not None:
            lines.append(("distance in b", f"{self.offset_distance:.1e}"))
        worst = ", ".join(f"{row} ({self.kkt_violations[row]:.1e})" for row in self.worst_rows)
        lines += [("worst KKT rows", worst or "none"), ("predictions", self._differences())]
        lines += [
            (part.name, f"{part.verdict._in_words()}, {part.verdict.suboptimality:.1e}")
            for part in self.parts
        ]
        lines += [("not checked", reason) for reason in self.unchecked]
        lines += [(finding.code, finding.message) for finding in self.findings]
        # A `Message` that needs no escaping stays one, so that its settings can be spelt anew.
        return [(printable(name), x if x.isprintable() else printable(x)) for name, x in lines]

    def _in_words(self) -> str:
        if self.optimal and self.kkt_tol:
            return f"optimal to a KKT tolerance of {self.kkt_tol:g}"
        return self.outcome.replace("_", " ")

    def _differences(self) -> str:
        count, total = len(self.differing_rows), len(self.kkt_violations)
        if not count:
            return f"agree on all {total} training rows"
        shown = ", ".join(map(str, self.differing_rows[:ROWS_SHOWN])) + ", …" * (count > ROWS_SHOWN)
        where = " in some subproblem" if self.parts else ""
        return f"differ{where} on {count} of {total} training rows: {shown}"


def combined(parts: Sequence[Part], n_samples: int) -> Verdict:
    """One verdict on all the subproblems. A failure outweighs a doubt."""
    verdicts = sorted((part.verdict for part in parts), key=lambda part: not part.inconclusive)
    outcomes: list[Outcome] = ["not_optimal", "inconclusive", "optimal"]
    violations = np.zeros(n_samples)
    for part in parts:
        np.maximum.at(violations, part.rows, part.verdict.kkt_violations)
    worst: dict[str, Any] = {
        name: max((x for v in verdicts if (x := getattr(v, name)) is not None), default=None)
        for name in _MEASURES
    }
    return Verdict(
        outcome=min((verdict.outcome for verdict in verdicts), key=outcomes.index),
        kkt_violations=violations,
        differing_rows=np.unique(np.concatenate([p.rows[p.verdict.differing_rows] for p in parts])),
        tolerances=Tolerances(*np.max([verdict.tolerances for verdict in verdicts], 0).tolist()),
        findings=_shared_findings(parts),
        unchecked=tuple(dict.fromkeys(line for verdict in verdicts for line in verdict.unchecked)),
        parts=tuple(parts),
        **worst,
    )


def _shared_findings(parts: Sequence[Part]) -> tuple[Finding, ...]:
    """Each code once, in the words of the subproblem whose KKT violation is worst."""
    by_code: dict[str, list[tuple[Part, Finding]]] = {}
    for part in parts:
        for finding in part.verdict.findings:
            by_code.setdefault(finding.code, []).append((part, finding))
    shared = []
    for found in by_code.values():
        worst, finding = max(found, key=lambda pair: pair[0].verdict.kkt_violations.max())
        place, count = f"In {worst.name}", len({part.name for part, _ in found})
        if count > 1:
            place = f"In {'all' if count == len(parts) else f'{count} of'} {len(parts)} subproblems"
            place += f", such as {worst.name}" * any(each != finding for _, each in found)
        shared.append(replace(finding, message=Message(finding.message).within(place)))
    return tuple(shared)

"""A problem as its two-class machines, however many it has, and one verdict on them all."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Labels, Vector
from svmqp.errors import InputError, SvmqpError
from svmqp.multiclass import ManyClasses, Problem
from svmqp.svms import SVM
from svmqp.verification.claim import Claim, verifiable
from svmqp.verification.verdict import Part, Verdict, combined

#: Makes the claim on a machine, given its number, its noun and its rows in the whole.
ClaimMaker = Callable[[int, SVM, Indices], Claim]


def judge_machines(
    problem: Problem, claim_for: ClaimMaker, judge: Callable[[SVM, Claim], Verdict]
) -> Verdict:
    if not isinstance(problem, ManyClasses):
        svm = verifiable(problem)
        return judge(svm, claim_for(0, svm, np.arange(svm.n_samples)))
    parts = []
    for machine in range(len(problem.machines)):
        svm, rows = verifiable(problem.subproblem(machine)), problem.rows(machine)
        try:
            verdict = judge(svm, claim_for(machine, svm, rows))
        except SvmqpError as error:
            raise problem.blamed(machine, error) from None
        parts.append(Part(problem.name(machine), rows, verdict))
    return combined(parts, problem.n_samples)


def machine_verdicts(verdict: Verdict) -> list[Verdict]:
    return [part.verdict for part in verdict.parts] or [verdict]


def negated(claim: Claim) -> Claim:
    """A classifier's answer with the other class positive: f changes sign, and α does not."""
    w, b = claim.w, claim.b
    return replace(claim, w=None if w is None else -w, b=None if b is None else 0.0 - b)


def scattered(values: Vector, support: Indices, rows: Indices) -> Vector:
    """Values on some rows of the whole, as a vector on a machine's own sorted `rows`."""
    places = np.searchsorted(rows, support).clip(max=len(rows) - 1)
    if (strays := (rows[places] != support) & (values != 0)).any():
        raise InputError(
            f"Row {support[strays][0]} has an α, but is not one of this problem's rows. Count rows "
            "from 0, in the order of the data."
        )
    return np.bincount(places, values, len(rows)).astype(np.float64)


def class_positions(labels: Sequence[Any], classes: Labels) -> Indices:
    """Where each label is in `classes`. Files write 1, 1.0, "1" and "+1" for the same one."""
    exact = {label: position for position, label in enumerate(classes.tolist())}
    loose = {_spelling(label): position for label, position in exact.items()}
    positions = [exact.get(label, loose.get(_spelling(label), -1)) for label in labels]
    if -1 in positions:
        raise InputError(
            f"The label {labels[positions.index(-1)]!r} is not one of the data's classes, "
            f"{np.array2string(classes, separator=', ', threshold=10)}. Give the data that the "
            "solver was trained on."
        )
    return np.array(positions, np.intp)


def _spelling(label: Any) -> Any:
    with suppress(TypeError, ValueError, OverflowError):
        return float(label)
    return label

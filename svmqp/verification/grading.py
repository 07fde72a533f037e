"""`verify_answer`: grade an answer file, with its predictions on test points if it has any."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_vector
from svmqp.multiclass import ManyClasses, Problem
from svmqp.svms import SVM, Classifier, plain
from svmqp.verification.answer_file import AnswerFile, read_answer
from svmqp.verification.claim import Claim, as_claim
from svmqp.verification.judging import judge
from svmqp.verification.machines import class_positions, judge_machines, negated, scattered
from svmqp.verification.predictions import prediction_findings
from svmqp.verification.tolerances import ROUNDINGS, VERIFY_TOL
from svmqp.verification.verdict import Verdict


def verify_answer(
    problem: Problem,
    answer: AnswerFile | str | PathLike[str] | Mapping[str, Any],
    *,
    tol: float = VERIFY_TOL,
    precision: str | None = None,
    time_limit: float | None = None,
) -> Verdict:
    """Judge an answer in the JSON format: a path, a dict, or what `read_answer` gave.

    `problem` is a noun, or what `multiclass.describe` gives; the answer decides between one-vs-one
    and one-vs-rest. `precision` defaults to the answer's own, and then to "float64". Scores or
    labels on test points that do not follow from the answer fail it. `time_limit` is per machine.
    """
    answer = answer if isinstance(answer, AnswerFile) else read_answer(answer)
    precision = precision or answer.precision or "float64"
    if isinstance(problem, ManyClasses) and problem.multi_class != answer.multi_class:
        problem = problem.replace(multi_class=answer.multi_class)
    order, signs = _placement(problem, answer)

    def claim_for(machine: int, svm: SVM, rows: Indices) -> Claim:
        claim = _claim(svm, rows, answer.machines[order[machine]])
        if answer.test is not None and claim.b is None:
            raise InputError('Test points cannot be checked without "b" or "intercept". Give one.')
        return claim if signs[machine] > 0 else negated(claim)

    judging = partial(judge, tol=tol, precision=precision, time_limit=time_limit)
    verdict = judge_machines(problem, claim_for, judging)
    if answer.test is None or verdict.inconclusive:
        return verdict
    findings = prediction_findings(
        problem, verdict, answer.test, order, signs, tol, ROUNDINGS[precision]
    )
    if not findings:
        return verdict
    return replace(verdict, outcome="not_optimal", findings=verdict.findings + findings)


def _placement(problem: Problem, answer: AnswerFile) -> tuple[Indices, Vector]:
    """For each machine, its entry in the answer, and −1 if that has the other class positive."""
    entries = answer.machines
    if not isinstance(problem, ManyClasses):
        if len(entries) > 1:
            raise InputError(f"The answer has {len(entries)} machines, but this problem has one.")
        return np.zeros(1, np.intp), np.array([_sign(plain(problem), entries[0])])
    wanted = {pair: machine for machine, pair in enumerate(problem.machines)}
    order, signs = np.full(len(wanted), -1), np.ones(len(wanted))
    for at, entry in enumerate(entries):
        named = class_positions(entry.get("classes", ()), problem.classes).tolist()
        if (machine := wanted.get(tuple(sorted(named)))) is None:
            raise InputError(
                f'The data has {len(problem.classes)} classes, so the answer needs "machines", '
                'each with its own "classes": two different ones, or one against the rest.'
            )
        if order[machine] >= 0:
            raise InputError(f"The answer has {problem.name(machine)} twice. Keep one.")
        order[machine], signs[machine] = at, 1.0 if named == sorted(named) else -1.0
    if order.min() < 0:
        raise InputError(
            f"The answer has no machine for {problem.name(int(order.argmin()))}. Add it."
        )
    return order, signs


def _sign(svm: SVM, entry: Mapping[str, Any]) -> float:
    if "classes" not in entry:
        return 1.0
    if not isinstance(svm, Classifier):
        raise InputError(f'{type(svm).__name__} has no classes. Leave "classes" out of the answer.')
    named = class_positions(entry["classes"], svm.classes).tolist()
    if len(set(named)) < len(named):
        raise InputError('"classes" names one class twice. Give [negative, positive].')
    return 1.0 if named[-1] else -1.0


def _claim(svm: SVM, rows: Indices, entry: Mapping[str, Any]) -> Claim:
    alpha = entry.get("alpha")
    if "support" in entry:
        listed = np.asarray(entry["support"], dtype=object).ravel()
        support = as_vector(listed, len(listed), "support")
        if np.asarray(alpha, dtype=object).shape != support.shape:
            raise InputError(
                'With "support", "alpha" must have one entry for each row that it lists.'
            )
        if (support % 1).any() or len(np.unique(support)) < len(support):
            raise InputError('"support" must list whole row numbers, each once.')
        values = as_vector(alpha, len(support), "alpha")
        alpha = scattered(values, support.clip(-1e18, 1e18).astype(np.intp), rows)
    return as_claim(svm, alpha, entry.get("w"), entry.get("b"), entry.get("intercept"))

"""Exact leave-one-out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Labels, Matrix
from svmqp.certificate import DEFAULT_TOL, Assessment, Scores
from svmqp.certificate.segments import End
from svmqp.conventions import Convention
from svmqp.engine import Clock, minimize
from svmqp.errors import InputError, NotOptimalWarning, SvmqpError, warn
from svmqp.inputs import freeze
from svmqp.phrases import Phrase
from svmqp.qp import Candidate, DualQP
from svmqp.recovery.exact import as_solution
from svmqp.results import Result, Solution, result_of
from svmqp.solving import solve_quietly
from svmqp.study.removal import Removals
from svmqp.study.stored import MOST_VALUES, Stored, certified, fits, learns
from svmqp.svms import (
    Answer,
    HardMargin,
    OneClass,
    Problem,
    Quantile,
    Regression,
    SoftMargin,
    check_problem,
)

#: The nouns whose dual has one sum, and a row's weight only in its own box, ridge or that sum.
UPDATED = (HardMargin, SoftMargin, Regression, Quantile, OneClass)


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut:
    """What each row gets from the SVM that is trained on all the others."""

    problem: Problem
    #: `decision_function` at each row.
    scores: Matrix
    predictions: Labels
    #: The largest of the duality gaps of all those SVMs, and the worst status.
    gap: float
    status: str

    def __repr__(self) -> str:
        return (
            f"Leave-one-out of {self.problem!r}: error {self.error:.6g}, {self.status}, gap "
            f"{self.gap:.1e}"
        )

    @property
    def error(self) -> float:
        """The `mean_error` of the predictions, by sample weight."""
        problem, kept = self.problem, self.problem.sample_weight > 0
        y = 1 if problem.y is None else problem.y[kept]
        return mean_error(problem, self.predictions[kept], y, problem.sample_weight[kept])


class _Outcome(NamedTuple):
    score: Any
    prediction: Any
    gap: float = 0.0
    status: str = "optimal"


def mean_error(problem: Problem, predictions: Labels, y: Any, weights: Any = None) -> float:
    """The share of wrong labels; or the mean squared error, pinball loss or rank error."""
    if problem.measure.name.startswith("neg_"):
        return 0.0 - problem.measure.of(predictions, y, weights)
    losses = (predictions - y) ** 2 if problem.task == "regression" else predictions != y
    return float(np.average(losses, axis=0, weights=weights).mean())


def leave_one_out(svm: Problem) -> LeftOut:
    """Each row's score and prediction, as solving `svm.subset` of the other rows gives them.

    So conventions, balanced class weights, the preparation and a kernel that learns from its rows
    all do without the row. A γ is a number, and stays. The only row of a class is an error.
    """
    check_problem(svm)
    if svm.task == "ranking":
        raise InputError(
            "A ranking is judged on pairs, so one row alone has no error.",
            Phrase("Use {tune}, whose folds hold out pairs."),
        )
    if np.count_nonzero(svm.sample_weight) < 2:
        raise InputError("Only one row has a weight, so none can be left out.", "Give two or more.")
    whole = result_of(svm, svm.each_machine(lambda machine: solve_quietly(machine.svm)))
    found = {update.row: update.outcome() for update in updates(whole)}
    every = np.arange(svm.n_samples)
    for row in sorted(set(every.tolist()) - found.keys()):
        rest = np.delete(every, row)
        if not svm.sample_weight[row]:
            found[row] = _outcome(svm, whole, row, every)
        elif (other := _only_other_class(svm, row)) is not None:
            found[row] = _with_one_class(whole, other)
        else:
            found[row] = _outcome(svm, _solved_again(whole, row, rest), row, rest)
    scores, predictions, gaps, statuses = zip(*map(found.__getitem__, every.tolist()), strict=True)
    status = min(set(statuses) - {"optimal"}, default="optimal")
    if status != "optimal":
        cause = f"Some of the SVMs without a row are not certified: the gap is {max(gaps):.1e}."
        warn(NotOptimalWarning(cause, Phrase("Try {standardize=True}.")))
    return LeftOut(svm, freeze(np.array(scores)), freeze(np.array(predictions)), max(gaps), status)


def can_update(problem: Problem) -> bool:
    """Whether leaving out a row changes only the bounds of QPs that the homotopy can follow."""
    if problem.kind not in UPDATED or problem.change is not None or learns(problem):
        return False
    return problem.machines()[0].svm.qp is not None and fits(problem)


class Update(NamedTuple):
    """A problem's optimum without one row, which stays among its rows with α = 0."""

    row: int
    #: The optimum before the row's β was led to 0.
    base: Result
    #: For each machine that changes, its QP and its candidate, and that one's scores.
    points: dict[int, tuple[tuple[DualQP, Candidate], Scores]]

    def result(self) -> Result:
        solutions = list(self.base.detached_solutions)
        for machine, (point, scores) in self.points.items():
            solutions[machine] = _solution(solutions[machine].svm, certified(*point, scores))
        return result_of(self.base.problem, solutions) if self.points else self.base

    def outcome(self) -> _Outcome:
        """One machine has the row's score already, and often needs no `Solution` to be judged."""
        problem, row = self.base.problem, self.row
        if problem.multi_class != "single":
            return _outcome(problem, self.result(), row, np.arange(problem.n_samples))
        for (qp, candidate), scores in self.points.values():
            if (end := End.scored(qp, 1.0, candidate.beta, scores)) and end.is_closed:
                return _of_score(problem, scores.high[row] - end.offsets[0], end.gap, "optimal")
        solution: Any = self.result()
        score = solution.scores[row]
        if problem.task == "novelty" and abs(score) <= solution.score_error:
            score = 0.0
        return _of_score(problem, score, solution.gap, solution.status)


def updates(whole: Result) -> Iterator[Update]:
    """For each row whose absence is an update of this optimum."""
    problem = whole.problem
    if not can_update(problem):
        return
    nouns: list[Any] = [machine.svm for machine in problem.machines()]
    grams = {id(noun.gram): noun.gram for noun in nouns}
    stored = {key: Stored(gram) for key, gram in grams.items()}
    for rows, qps in _alike(problem, nouns):
        streams, bases = [], []
        for noun, qp, solution, own in zip(nouns, qps, whole.solutions, whole.rows, strict=True):
            optimum = minimize(qp, noun.encode(solution.answer), DEFAULT_TOL, Clock())[0]
            bases.append(_solution(noun, optimum))
            store = stored[id(noun.gram)]
            removals = Removals(qp, optimum, store, MOST_VALUES // len(nouns))
            places = np.flatnonzero(np.isin(own, rows) & removals.matters()).tolist()
            streams.append((set(own[places].tolist()), store.scored(map(removals.without, places))))
        base = result_of(problem, bases)
        for row in rows.tolist():
            points = {at: next(each) for at, (its, each) in enumerate(streams) if row in its}
            yield Update(row, base, points)


def _solution(noun: Any, result: Assessment) -> Solution:
    return as_solution(noun, result, solver="ENGINE", form="dual")


def _alike(problem: Problem, nouns: list[Any]) -> Iterator[tuple[Indices, list[DualQP]]]:
    """Sets of rows, each with every machine's QP as it is without any one of them, but for that
    row's own box. Only the row's class and weight can affect the others'."""
    weights, is_taken = problem.sample_weight, problem.weights > 0
    labels = np.zeros(len(weights), np.intp)
    if problem.classes is not None:
        labels = np.unique(problem.y, return_inverse=True)[1]
        is_taken &= np.bincount(labels, is_taken)[labels] > 1
    is_balanced = isinstance(getattr(problem, "class_weight", None), str)
    if not (is_balanced or isinstance(problem.setting("C"), Convention) or problem.y is None):
        yield np.flatnonzero(is_taken), [noun.qp for noun in nouns]
        return
    kinds = np.unique(np.column_stack([labels, weights]), axis=0, return_inverse=True)[1].ravel()
    for kind in np.flatnonzero(np.bincount(kinds, is_taken) > 1):
        rows = np.flatnonzero(kinds == kind)
        others = (weights * (np.arange(len(weights)) != row) for row in rows[:2])
        first, second = (problem.replace(sample_weight=each).machines() for each in others)
        qps = []
        for noun, one, other in zip(nouns, first, second, strict=True):
            qp, lender = one.svm.qp, other.svm.qp
            assert qp is not None
            own = one.rows[qp.rows] == rows[0]
            parts: dict[str, Any] = {
                name: np.where(own, getattr(lender, name), getattr(qp, name))
                for name in ("lower", "upper", "ridge")
            }
            qps.append(replace(qp, gram=noun.gram, **parts))
        yield rows, qps


def _solved_again(whole: Result, row: int, rest: Indices) -> Result:
    """Each machine starts from the whole's α, unless the row takes a class with it."""
    problem, given = whole.problem, getattr(whole.problem, "class_weight", None)
    if isinstance(given, Mapping) and np.count_nonzero(problem.y == problem.y[row]) == 1:
        # The weight of a class that has gone is accepted only beside one for every other class.
        problem = problem.replace(class_weight={**dict.fromkeys(problem.y.tolist(), 1.0), **given})
    try:
        problem = problem.subset(rest)
        is_alike = np.array_equal(problem.classes, whole.problem.classes)  # type: ignore[arg-type]

        def solved(machine: Any) -> Solution:
            start = None
            if is_alike and (old := whole.solutions[machine.number]).solver == "ENGINE":
                alpha = old.alpha[whole.rows[machine.number] != row]
                start = replace(old, answer=Answer(alpha, old.b, level=old.level))
            return solve_quietly(machine.svm, start=start)

        return result_of(problem, problem.each_machine(solved, 1))
    except SvmqpError as error:
        raise error.within(f"Without row {row}") from None


def _of_score(svm: Problem, score: float, gap: float, status: str) -> _Outcome:
    labels = (-1, 1) if svm.task == "novelty" else svm.classes
    return _Outcome(score, score if labels is None else labels[int(score >= 0)], gap, status)


def _outcome(svm: Problem, result: Result, row: int, training: Indices) -> _Outcome:
    """By a model of the rows `training`. A class that it lacks scores −∞."""
    X = svm.kernel.subset(svm.given, np.array([row]), training)
    if svm.needs_diagonal:
        X = np.column_stack([X, svm.given[row, row]])
    scores = result.decision_function(X)[0]
    if np.ndim(scores) and svm.classes is not None and len(scores) < len(svm.classes):
        known, scores = scores, np.full(len(svm.classes), -math.inf)
        scores[np.isin(svm.classes, result.model.classes)] = known  # type: ignore[arg-type]
    return _Outcome(scores, result.predict(X)[0], result.gap, result.status)


def _only_other_class(svm: Problem, row: int) -> int | None:
    """The place in `classes` of the one class that is left without this row, if only one is."""
    if svm.classes is None or len(svm.classes) > 2:
        return None
    labels = np.delete(svm.y, row)[np.delete(svm.weights, row) > 0]
    return int(labels[0] == svm.classes[1]) if (labels == labels[0]).all() else None


def _with_one_class(whole: Result, place: int) -> _Outcome:
    """Every point gets the class that is left, as if it were on that class's margin."""
    classes = whole.problem.classes
    assert classes is not None
    if whole.model.scheme == "single":
        return _Outcome(2.0 * place - 1, classes[place])
    return _Outcome(np.where(np.arange(2) == place, 1.0, -math.inf), classes[place])

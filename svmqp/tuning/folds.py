"""Splitting the rows, and the work on one fold."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Vector
from svmqp.errors import InputError, SvmqpError
from svmqp.inputs import freeze
from svmqp.phrases import Message, Phrase
from svmqp.results import Result, Solution
from svmqp.study.left_out import updates
from svmqp.svms import Problem
from svmqp.svms.measures import Measure
from svmqp.tuning.path import Step, outcomes
from svmqp.tuning.scoring import Sample, path_scores, predictor_of, score

Fold = tuple[Indices, Indices]


class Trial(NamedTuple):
    """One cell on one fold."""

    train_score: float = math.nan
    validation_score: float = math.nan
    gap: float = math.nan
    status: str = "failed"
    seconds: float = 0.0
    error: str | None = None


@dataclass(frozen=True)
class Search:
    """All that the tasks share, so that a task itself is two small numbers."""

    #: One for each combination, on all the rows; or why it cannot be stated.
    problems: Sequence[Problem | Exception]
    y: Labels
    folds: Sequence[Fold]
    steps: Sequence[Step]
    #: One of scikit-learn's kind, or the problem's own measure.
    scorer: Measure | Callable[..., float]
    options: Mapping[str, Any]
    #: For the machines of one task.
    n_jobs: int | None


def split(problem: Problem, y: Labels, cv: Any, groups: Any) -> list[Fold]:
    """The folds that scikit-learn's searches would make: stratified for classes."""
    from sklearn.model_selection import GroupKFold, KFold, check_cv

    has_classes = problem.task in ("classification", "novelty")
    # Any labels can be stratified once they are numbered.
    targets = np.unique(y, return_inverse=True)[1] if has_classes else y
    every = np.arange(problem.n_samples)
    try:
        if problem.task == "ranking" and isinstance(cv, Integral):
            cv = pair_folds(problem, KFold(cv).n_splits) if groups is None else GroupKFold(cv)
        splitter = check_cv(cv, targets, classifier=has_classes)
        folds = [(every[a], every[b]) for a, b in splitter.split(problem.X, targets, groups)]
    except (ValueError, IndexError) as error:
        raise InputError(
            Phrase("{cv} cannot split these rows: {error}", error=error), "Use fewer folds."
        ) from error
    if leaves_one_out(cv) and problem.task != "ranking":
        folds = [fold for fold in folds if problem.sample_weight[fold[1][0]]]
    if not folds or not all(len(_truth(problem, y, rows)[2]) for fold in folds for rows in fold):
        what = "pairs" if problem.task == "ranking" else "rows"
        raise InputError(
            Phrase(
                f"{{cv}} must give at least one fold, with weighted {what} on both sides of each."
            ),
            "Use fewer folds, or shuffle them.",
        )
    return folds


def leaves_one_out(cv: Any) -> bool:
    from sklearn.model_selection import LeaveOneOut

    return type(cv) is LeaveOneOut


def pair_folds(problem: Any, count: int, seed: int | None = 0) -> list[Fold]:
    """Rows that pairs link, as they do a query's, stay together unless that leaves too few folds.

    With no `seed`, they are assigned in order. A fold that holds no pair is left out.
    """
    from scipy.sparse.csgraph import connected_components

    every = np.arange(problem.n_samples)
    pairs, weights = problem.truth_at(every)
    units = connected_components(sparse.coo_array((weights, pairs.T), (len(every),) * 2))[1]
    sizes = np.bincount(units[pairs[:, 0]], minlength=len(every))
    if np.count_nonzero(sizes) < count or 2 * sizes.max() > len(pairs):
        units, sizes = every, np.bincount(pairs.ravel(), minlength=len(every))
    order = every if seed is None else np.random.default_rng(seed).permutation(every)
    places = np.argsort(order[np.argsort(sizes[order] == 0, kind="stable")])
    fold = places[units] % count
    ends = fold[pairs]
    scored = np.unique(ends[ends[:, 0] == ends[:, 1], 0])
    return [(every[fold != at], every[fold == at]) for at in scored]


def run_fold(search: Search, task: tuple[int, int]) -> list[Trial]:
    """A trial for each C, of one combination on one fold."""
    whole, (train, test) = search.problems[task[0]], search.folds[task[1]]
    try:
        if isinstance(whole, Exception):
            raise whole
        problem, present = whole.subset(train), np.flatnonzero(whole.row_weights[train])
        samples = [_sample(whole, search.y, rows, train) for rows in (train, test)]
        results = outcomes(problem, search.steps, search.options, search.n_jobs)
        # A step that went to a polynomial's monomials has a Gram matrix of its own.
        path = [x for x in results if isinstance(x, Solution) and x.svm.gram is problem.gram]
        is_whole_path = len(path) == len(results) and _predicts_from_f(problem)
        if is_whole_path and isinstance(search.scorer, Measure):
            scores = path_scores(path, samples, present, search.scorer)
            return [
                Trial(training, validation, each.gap, each.status, each.seconds)
                for (training, validation), each in zip(scores, path, strict=True)
            ]
    except Exception as error:  # A user's kernel may raise anything; the other cells are kept.
        return [_failed(error)] * len(search.steps)
    return [_trial(result, samples, present, search.scorer) for result in results]


def _predicts_from_f(problem: Any) -> bool:
    """Whether its predictions follow from f alone, in the same way at every C."""
    return not problem.change and problem.qp is not None and problem.task != "novelty"


def run_left_out(search: Search, task: tuple[int, int]) -> list[Trial]:
    """A trial for each fold of one row, of one combination at one C, by updates of one optimum."""
    whole, step = search.problems[task[0]], search.steps[task[1]]
    assert isinstance(whole, Problem)
    folds, trials = {int(fold[1][0]): fold for fold in search.folds}, {}
    (optimum,), every = outcomes(whole, [step], {}, 1), np.arange(whole.n_samples)
    started = time.monotonic()
    for update in () if isinstance(optimum, Exception) else updates(optimum):
        row, result = update.row, update.result()
        seconds, (train, _) = time.monotonic() - started, folds[row]
        samples = [_sample(whole, search.y, rows, every) for rows in folds[row]]
        trial = _trial(result, samples, train[whole.row_weights[train] > 0], search.scorer)
        trials[row], started = trial._replace(seconds=seconds), time.monotonic()
    one_step = replace(search, steps=[step])
    return [trials.get(row) or run_fold(one_step, (task[0], at))[0] for at, row in enumerate(folds)]


def _trial(result: Result | Exception, samples: list[Sample], rows: Indices, scorer: Any) -> Trial:
    """The first of the `samples` is these `rows` of those that the result was trained on."""
    try:
        if isinstance(result, Exception):
            raise result
        predictor = predictor_of(result, samples[0].X, rows)
        training, validation = (score(predictor, each, scorer) for each in samples)
        return Trial(training, validation, result.gap, result.status, result.seconds)
    except Exception as error:
        return _failed(error)


def _sample(whole: Problem, y: Labels, rows: Indices, train: Indices) -> Sample:
    rows, truth, weights = _truth(whole, y, rows)
    X = whole.kernel.subset(whole.given, rows, train)
    if whole.needs_diagonal:
        X = np.column_stack([X, whole.given.diagonal()[rows]])
    return Sample(freeze(X), truth, weights)


def _truth(whole: Any, y: Labels, rows: Indices) -> tuple[Indices, Labels, Vector]:
    """Those of the rows that are scored, what they are scored against, and its weights."""
    if whole.task == "ranking":
        pairs, weights = whole.truth_at(rows)
        return rows, pairs, weights
    rows = rows[whole.sample_weight[rows] > 0]
    return rows, y[rows], whole.sample_weight[rows]


def _failed(error: Exception) -> Trial:
    message = error.message if isinstance(error, SvmqpError) else Message(str(error))
    return Trial(error=message.within(type(error).__name__))

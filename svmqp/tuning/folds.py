"""Splitting the rows, and the work on one fold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Labels
from svmqp.errors import InputError
from svmqp.multiclass import Problem, data_of
from svmqp.tuning.grid import Setting
from svmqp.tuning.path import Step, outcomes
from svmqp.tuning.scoring import Sample, score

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
class Study:
    """All that the tasks share, so that a task itself is two small numbers."""

    problem: Problem
    y: Labels
    folds: Sequence[Fold]
    settings: Sequence[Setting]
    steps: Sequence[Step]
    scorer: Any
    options: Mapping[str, Any]


def split(problem: Problem, y: Labels, cv: Any, groups: Any) -> list[Fold]:
    """The folds that scikit-learn's searches would make: stratified for classes."""
    from sklearn.model_selection import check_cv

    data = data_of(problem)
    has_classes = data.task != "regression"
    # Any labels can be stratified once they are numbered.
    targets = np.unique(y, return_inverse=True)[1] if has_classes else y
    every = np.arange(data.n_samples)
    try:
        splitter = check_cv(cv, targets, classifier=has_classes)
        folds = [(every[a], every[b]) for a, b in splitter.split(data.X, targets, groups)]
    except (ValueError, IndexError) as error:
        raise InputError(f"cv cannot split these rows: {error}") from error
    if not folds or not all(data.sample_weight[rows].any() for fold in folds for rows in fold):
        raise InputError(
            "cv must give at least one fold, with weighted rows on both sides of each. "
            "Use fewer folds, or shuffle them."
        )
    return folds


def run_fold(study: Study, task: tuple[int, int]) -> list[Trial]:
    """A trial for each C, of one setting on one fold."""
    setting, (train, test) = study.settings[task[0]], study.folds[task[1]]
    try:
        problem = setting.applied(study.problem).subset(train)
        samples = _training(problem, study.y[train]), _held_out(study, setting, train, test)
        results = outcomes(problem, study.steps, study.options)
    except Exception as error:  # A user's kernel may raise anything; the other cells are kept.
        return [_failed(error)] * len(study.steps)
    trials = []
    for result in results:
        try:
            if isinstance(result, Exception):
                raise result
            train_score, test_score = (score(result, sample, study.scorer) for sample in samples)
            trials.append(Trial(train_score, test_score, result.gap, result.status, result.seconds))
        except Exception as error:
            trials.append(_failed(error))
    return trials


def _training(problem: Problem, y: Labels) -> Sample:
    data = data_of(problem)
    rows = np.flatnonzero(data.sample_weight)
    X = data.kernel.subset(data.X, rows, np.arange(data.n_samples))
    return Sample(X, y[rows], data.sample_weight[rows], trained=rows)


def _held_out(study: Study, setting: Setting, train: Indices, test: Indices) -> Sample:
    data = data_of(study.problem)
    rows = test[data.sample_weight[test] > 0]
    X = setting.kernel.points(setting.kernel.subset(data.X, rows, train))
    return Sample(X, study.y[rows], data.sample_weight[rows])


def _failed(error: Exception) -> Trial:
    return Trial(error=f"{type(error).__name__}: {error}")

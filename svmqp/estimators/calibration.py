"""Probabilities from scores: a sigmoid for each class, fitted on held-out rows (Platt, 1999)."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold

from svmqp.arrays import Indices, Matrix, Vector

FOLDS = 5


def held_out_rows(classes: Indices) -> Iterator[Indices]:
    """Folds that each leave every class in training. A class's only row is in none of them."""
    counts = np.bincount(classes)[classes]
    if len(rows := np.flatnonzero(counts > 1)):
        folds = StratifiedKFold(min(FOLDS, int(counts[rows].min())))
        yield from (rows[test] for _, test in folds.split(rows, classes[rows]))


def fitted_sigmoids(scores: Matrix, classes: Indices, weights: Vector) -> Any:
    """A classifier whose `predict_proba` takes scores, with a row for each point."""
    every = np.arange(len(classes))
    sigmoids = CalibratedClassifierCV(_Scores(), cv=[(every, every)], ensemble=True)
    with config_context(enable_metadata_routing=False):
        sigmoids.fit(scores.reshape(len(scores), -1), classes, sample_weight=weights)
    return sigmoids.set_params(cv=None)  # The split would make a pickle grow with the rows.


class _Scores(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands for the SVM, whose scores are its X, so that the SVM is not fitted or kept twice."""

    def fit(self, X: Matrix, y: Indices, sample_weight: Any = None) -> Self:
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X: Matrix) -> Matrix:
        return X[:, 0] if X.shape[1] == 1 else X

    predict = decision_function

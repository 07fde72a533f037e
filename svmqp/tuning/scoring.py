"""Scores of a solved fold, on its training rows and on the rows that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Labels, Matrix, Points, Vector
from svmqp.model import Model
from svmqp.results import Fit, Result, Solution
from svmqp.svms.measures import Measure


class Sample(NamedTuple):
    """Rows to score, all of positive weight. For ranking, `y` and `weights` are their pairs'."""

    X: Points
    y: Labels
    weights: Vector


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(Model):
    """A model as a scorer needs it. f at the training rows is not computed again."""

    known_rows: Points = None
    known_scores: Any = None

    def machine_scores(self, X: Any) -> Matrix:
        return self.known_scores if X is self.known_rows else super().machine_scores(X)

    @property
    def classes_(self) -> Labels | None:
        return self.classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = {"classification": "classifier", "novelty": "outlier_detector"}.get(self.task)
        return Tags(estimator_type=kind or "regressor", target_tags=TargetTags(False))


def predictor_of(result: Result, X: Points, rows: Indices) -> Predictor:
    """X holds these `rows` of those that it was trained on."""
    fields = result.model.__getstate__()
    # One class is left to the model, which counts a row within rounding of f = 0 as inside.
    if isinstance(result, Solution) and result.model.task != "novelty":
        fields |= {"known_rows": X, "known_scores": result.scores[rows].reshape(len(rows), -1)}
    return Predictor(**fields)


class _Path(Fit):
    """One noun's solutions at several C, whose model has a machine for each."""

    @cached_property
    def rows(self) -> list[Indices]:
        return [np.arange(self.problem.n_samples)] * len(self.detached_solutions)


def path_scores(
    path: Sequence[Solution], samples: Sequence[Sample], rows: Indices, measure: Measure
) -> list[list[float]]:
    """Each solution's score on its training `rows` and on the rest, with each kernel value once."""
    model = _Path(path[0].svm, path).model
    predictor, held_out = Predictor(**model.__getstate__()), model.machine_scores(samples[1].X)

    def measured(sample: Sample, scores: Vector) -> float:
        vars(predictor).update(known_rows=sample.X, known_scores=scores[:, None])
        return score(predictor, sample, measure)

    return [
        [measured(samples[0], each.scores[rows]), measured(samples[1], scores)]
        for each, scores in zip(path, held_out.T, strict=True)
    ]


def score(predictor: Predictor, sample: Sample, scorer: Any) -> float:
    """The scorer's value. Weights count as copies."""
    X, y, weights = sample
    if isinstance(scorer, Measure):
        return scorer.of(predictor.predict(X), y, weights)
    weighted = {"sample_weight": weights} if (weights != 1).any() else {}
    return float(scorer(predictor, X, y, **weighted))

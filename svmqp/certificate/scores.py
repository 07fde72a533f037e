"""w·φ(xᵢ) at every training row, with a bound on each value's rounding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPSILON, Indices, Mask, Vector
from svmqp.kernels.functionals import FunctionalGram, Part
from svmqp.kernels.gram import Gram
from svmqp.kernels.source import SUM_ROUNDINGS
from svmqp.numerics.doubled import DOUBLED_ERROR, dot, grouped_sums
from svmqp.qp import Candidate, DualQP


@dataclass(frozen=True, eq=False)
class Scores:
    """A primal point's w, as explicit weights or as an expansion over the rows, and its values."""

    w: Vector | None
    expansion: Vector | None
    #: Each row's score is high + low, to within `error`. In plain float64, `low` is 0.
    high: Vector
    low: Vector
    error: Vector
    #: About how far each score would move if w, or the expansion, were rounded once more.
    resolution: Vector

    @property
    def is_precise(self) -> Mask:
        """The rows that were scored in double-double. Their `low` may happen to be 0."""
        return self.error < self.resolution

    @property
    def squared_norm(self) -> float:
        """‖w‖²"""
        if self.w is not None:
            return dot(self.w, self.w)
        assert self.expansion is not None
        return dot(self.expansion, self.high) + float(self.expansion @ self.low)

    def residuals(
        self, qp: DualQP, offsets: Vector, which: Indices | slice = slice(None)
    ) -> Vector:
        """u for some of the QP's variables, by default all."""
        rows = qp.rows[which]
        return qp.residuals(self.high[rows], self.low[rows], offsets, which)

    def scaled(self, factor: float) -> "Scores":
        """Those of `factor` times this w. Only a power of two scales them without rounding."""
        w, expansion = (
            None if part is None else part * factor for part in (self.w, self.expansion)
        )
        error = self.error + self.resolution * (abs(math.frexp(factor)[0]) != 0.5)
        errors = error * abs(factor), self.resolution * abs(factor)
        return Scores(w, expansion, self.high * factor, self.low * factor, *errors)


def score(qp: DualQP, candidate: Candidate) -> Scores:
    """One pass over the data."""
    w, expansion = candidate.w, candidate.expansion
    if w is None and expansion is None:
        if (features := qp.gram.feature_tiles) is not None:
            w = features.precise_combine(qp.rows, candidate.beta.copy())[0]
        else:
            expansion = qp.per_row(candidate.beta)
    return score_rows(qp.gram, w, expansion)


def score_rows(gram: Gram, w: Vector | None, expansion: Vector | None) -> Scores:
    every = np.arange(gram.size)
    if (features := gram.feature_tiles) is not None:
        if w is None:
            assert expansion is not None
            w = features.precise_combine(every, expansion.copy())[0]
        w = w.copy()
        high, low, sizes = features.precise_times(every, w)
        return Scores(w, None, high, low, DOUBLED_ERROR * features.width * sizes, EPSILON * sizes)
    assert expansion is not None
    # Copies of a point are scored once, and as one term.
    points = gram.first_copy
    distinct = np.flatnonzero(points == every)
    merged = (
        expansion
        if len(distinct) == gram.size
        else grouped_sums(points, expansion, np.zeros(gram.size))
    )
    support = np.flatnonzero(merged)
    values = gram.scores(distinct, support, merged[support])
    if len(distinct) < gram.size:
        values = values.take(np.searchsorted(distinct, points), axis=1)
    high, low, error = values
    return Scores(None, expansion.copy(), high, low, error, error / (2 * SUM_ROUNDINGS))


def score_parts(gram: Gram, parts: Sequence[Part], beta: Vector) -> list[Scores]:
    """For the Gram of these parts' functionals, each part's function at its own points.

    The Gram has kept its long functionals' columns and its last scores, to spare a pass over K.
    """
    if not isinstance(gram, FunctionalGram):
        return [score_rows(own, None, beta @ A) for own, A in parts]
    grams = {id(own): own for own, _ in parts if own.feature_tiles is None}
    outputs = {
        key: zip(*gram.tiles.scores_at_points(own, beta), strict=True) for key, own in grams.items()
    }
    scores = []
    for own, A in parts:
        if id(own) in outputs:
            high, error = next(outputs[id(own)])
            scores.append(
                Scores(None, beta @ A, high, 0 * high, error, error / (2 * SUM_ROUNDINGS))
            )
        else:
            scores.append(score_rows(own, None, beta @ A))
    return scores


def with_precise_rows(gram: Gram, scores: Scores, rows: Indices) -> Scores:
    """The same scores, with these rows' worked out again in double-double."""
    if scores.expansion is None or not len(rows):
        return scores
    support = np.flatnonzero(scores.expansion)
    high, low, error = scores.high.copy(), scores.low.copy(), scores.error.copy()
    high[rows], low[rows], error[rows] = gram.precise_scores(
        rows, support, scores.expansion[support]
    )
    return replace(scores, high=high, low=low, error=error)

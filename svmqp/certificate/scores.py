"""w·φ(xᵢ) at every training row, with a bound on each value's rounding."""

from dataclasses import dataclass, replace

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.kernels.gram import Gram
from svmqp.kernels.tiles import SUM_ROUNDINGS
from svmqp.numerics.doubled import DOUBLED_ERROR, dot, grouped_sums
from svmqp.qp import Candidate, DualQP


@dataclass(frozen=True, eq=False)
class Scores:
    """A primal point's w, as explicit weights or as an expansion over the rows, and its values."""

    w: Vector | None
    expansion: Vector | None
    #: For each row: the high part, the low part, and how far their sum may be from the truth.
    table: Matrix
    #: About how far each score would move if w, or the expansion, were rounded once more.
    grain: Vector

    @property
    def squared_norm(self) -> float:
        """‖w‖²"""
        if self.w is not None:
            return dot(self.w, self.w)
        assert self.expansion is not None
        return dot(self.expansion, self.table[0]) + float(self.expansion @ self.table[1])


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
        table = features.precise_times(every, w)
        grain = EPSILON * table[2]
        table[2] *= DOUBLED_ERROR * features.width
        return Scores(w, None, table, grain)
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
    table = gram.scores(distinct, support, merged[support])
    if len(distinct) < gram.size:
        table = table.take(np.searchsorted(distinct, points), axis=1)
    return Scores(None, expansion.copy(), table, table[2] / (2 * SUM_ROUNDINGS))


def sharpened(gram: Gram, scores: Scores, rows: Indices) -> Scores:
    """The same scores, with these rows' worked out again in double-double."""
    if scores.expansion is None or not len(rows):
        return scores
    support, table = np.flatnonzero(scores.expansion), scores.table.copy()
    table[:, rows] = gram.precise_scores(rows, support, scores.expansion[support])
    return replace(scores, table=table)

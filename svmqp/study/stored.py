"""A Gram matrix held in memory, for the many nearby QPs of one study."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from svmqp.arrays import EPSILON, Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, Assessment, Scores, assess, kkt_offsets, score
from svmqp.engine import Clock, minimize
from svmqp.kernels import Spectrum
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.kernels.gram import Gram
from svmqp.kernels.tiles import SUM_ROUNDINGS, tiles_of
from svmqp.numerics.rows import dense
from svmqp.qp import Candidate, DualQP
from svmqp.study.homotopy import Hessian
from svmqp.svms import Problem

#: The most entries in a stored matrix: 1.15 GB.
MOST_ROWS = 12_000
MOST_VALUES = MOST_ROWS**2
# This many points are scored by one matrix product.
BATCH = 128
# A β within this share of the largest from a bound is on it, but for the rounding of many steps.
ON_BOUND = 1e-12


def fits(gram: Gram) -> bool:
    return bool(gram.size * _width(gram) <= MOST_VALUES)


def learns(problem: Problem) -> bool:
    """Whether K's entries depend on which rows there are, or on their weights."""
    # A spectrum learns words, but one that no other row has adds nothing to f.
    return problem.preparation.learns or any(
        not isinstance(part, Spectrum) and part.fitted(problem.X, problem.row_weights) is not part
        for part in problem.kernel.parts
    )


class Stored:
    """K; or the features, if they are fewer than the rows."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.has_features = gram, _width(gram) < gram.size
        if self.has_features:
            self.matrix = np.array(dense(gram.kernel.features(gram.X)), np.float64, order="C")
        else:
            self.matrix = gram.matrix()

    def hessian(self, qp: DualQP) -> Hessian:
        matrix, lengths = self.matrix, self.gram.lengths
        if self.has_features and qp.fixes_sums:
            # Every change of β sums to 0, so centring alters nothing but the rounding.
            matrix = matrix - matrix[self.gram.present].mean(axis=0)
            lengths = np.linalg.norm(matrix, axis=1)
        lengths = np.where(qp.lower < qp.upper, lengths[qp.rows], 0.0)
        shift = float(np.mean(lengths**2) or 1.0) if qp.fixes_sums else qp.intercept_scaling**2
        rows, ridge = np.array(qp.rows), np.array(qp.ridge, np.float64)
        return Hessian(matrix, self.has_features, rows, ridge, lengths, shift, qp.fixes_sums)

    def certified(self, points: Iterable[tuple[DualQP, Candidate]]) -> Iterator[Assessment]:
        """`certified` for each, with their scores taken together from the stored kernel values."""
        remaining = iter(points)
        while batch := list(islice(remaining, BATCH)):
            if self.gram.feature_tiles is not None:
                yield from (certified(*point) for point in batch)
                continue
            expansions = np.array([qp.per_row(candidate.beta) for qp, candidate in batch])
            for point, scores in zip(batch, self._scores(expansions), strict=True):
                yield certified(*point, scores)

    def _scores(self, expansions: Matrix) -> Iterator[Scores]:
        tiles, every = self.gram.tiles, np.arange(self.gram.size)
        support = np.flatnonzero(expansions.any(axis=0))
        coefs, totals = expansions[:, support], np.zeros((2, *expansions.shape))
        # In runs of the tiles' own length, so that their allowance for rounding holds.
        for part in tiles_of(len(support)):
            block = self.matrix[support[part]]
            totals[0] += coefs[:, part] @ block
            totals[1] += np.abs(coefs[:, part]) @ np.abs(block, out=block)
        for expansion, values, sizes in zip(expansions, *totals, strict=True):
            error = 2 * SUM_ROUNDINGS * EPSILON * sizes
            if isinstance(tiles, FormulaTiles):
                error = tiles.allowances(every, every, expansion, sizes)
            yield Scores(None, expansion, values, 0 * values, error, error / (2 * SUM_ROUNDINGS))


def certified(qp: DualQP, candidate: Candidate, scores: Scores | None = None) -> Assessment:
    """A β that should be optimal, with the b that `solve` gives it. The engine mends any other."""
    scores = scores or score(qp, candidate)
    candidate = replace(candidate, offsets=kkt_offsets(qp, candidate.beta, scores))
    result = assess(qp, candidate, DEFAULT_TOL, scores)
    if result.certificate.optimal:
        return result
    return minimize(qp, candidate, DEFAULT_TOL, Clock())[0]


def snapped(qp: DualQP, beta: Vector, size: float = 0.0) -> Vector:
    """Exactly on each bound that it meets but for rounding, on its own scale or that of `size`."""
    near = ON_BOUND * max(np.abs(beta).max(), size)
    below, above = beta - qp.lower, qp.upper - beta
    ends = np.where(below < above, qp.lower, qp.upper)
    return np.where(np.minimum(below, above) <= near, ends, beta)


def _width(gram: Gram) -> int:
    return int(min(gram.feature_tiles.width if gram.feature_tiles else gram.size, gram.size))

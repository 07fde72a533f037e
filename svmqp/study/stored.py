"""A Gram matrix held in memory, for the many nearby QPs of one study."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from svmqp.arrays import EPSILON, TINY, Matrix, Vector
from svmqp.certificate import DEFAULT_TOL, Assessment, Scores, assess, kkt_offsets, score
from svmqp.engine import Clock, minimize
from svmqp.kernels import Spectrum
from svmqp.kernels.gram import Gram
from svmqp.kernels.source import SUM_ROUNDINGS
from svmqp.kernels.tiles import stored_sums, tiles_of
from svmqp.numerics.compiling import compiled
from svmqp.numerics.doubled import two_sum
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

Point = TypeVar("Point", bound=tuple[Any, ...])


def fits(problem: Problem) -> bool:
    """Whether there is room for its matrix; or for all its pairs', as each has its own."""
    machines = problem.machines()[: None if problem.multi_class == "ovo" else 1]
    sizes, width = [len(machine.rows) for machine in machines], _width(problem.gram)
    return sum(size * min(size, width) for size in sizes) <= MOST_VALUES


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
            self.matrix, every = np.empty((gram.size, gram.size)), np.arange(gram.size)
            for part in tiles_of(gram.size):
                self.matrix[part] = gram.tiles.block(every[part], every)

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

    def scored(self, points: Iterable[Point]) -> Iterator[tuple[Point, Scores]]:
        """Each of these tuples, which start with a QP and its candidate, and that one's scores."""
        for batch in batches(points):
            if self.gram.feature_tiles is not None:
                yield from ((point, score(*point[:2])) for point in batch)
            else:
                expansions = np.array([point[0].per_row(point[1].beta) for point in batch])
                yield from zip(batch, self._scores(expansions), strict=True)

    def rescored(self, others: list[Scores], anchor: Scores) -> Iterator[Scores]:
        """As a precise anchor's scores plus those of the difference, whose rounding is less."""
        changes = np.array([each.expansion for each in others]) - anchor.expansion
        for own, change in zip(others, self._scores(changes), strict=True):
            high, low = two_sum(anchor.high, change.high)
            # A quarter more covers the rounding of the difference itself.
            error = anchor.error + 1.25 * change.error + EPSILON * np.abs(low + anchor.low)
            new, old = (high, low + anchor.low, error), (own.high, own.low, own.error)
            high, low, error = np.where(error < own.error, new, old)
            yield replace(own, high=high, low=low, error=error)

    def _scores(self, expansions: Matrix) -> Iterator[Scores]:
        """By matrix products. The allowance is the kernel's own, for terms as large as any."""
        sizes, every = np.abs(expansions), np.arange(self.gram.size)
        scales = sizes.max(axis=1) + TINY
        support = np.flatnonzero(largest := (sizes / scales[:, None]).max(axis=0))
        allowance = self.gram.tiles.scores(every, support, largest[support])[1]
        # Most coefficients stay on a bound and keep their share of the largest: one sum serves.
        shares = expansions[0] / scales[0]
        is_steady = (expansions == scales[:, None] * shares).all(axis=0)
        steady, moving = support[is_steady[support]], support[~is_steady[support]]
        values = scales[:, None] * stored_sums(self.matrix, every, steady, shares[steady])[0]
        for part in tiles_of(len(moving)):
            values += expansions[:, moving[part]] @ self.matrix[moving[part]]
        low = np.zeros(len(every))
        for expansion, high, scale in zip(expansions, values, scales, strict=True):
            error = scale * allowance
            yield Scores(None, expansion, high, low, error, error / (2 * SUM_ROUNDINGS))


def batches(items: Iterable[Point]) -> Iterator[list[Point]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def certified(qp: DualQP, candidate: Candidate, scores: Scores | None = None) -> Assessment:
    """A β that should be optimal, with the b that `solve` gives it. The engine mends any other."""
    scores = scores or score(qp, candidate)
    candidate = replace(candidate, offsets=kkt_offsets(qp, candidate.beta, scores))
    result = assess(qp, candidate, DEFAULT_TOL, scores)
    if result.certificate.optimal:
        return result
    return minimize(qp, candidate, DEFAULT_TOL, Clock())[0]


@compiled
def snapped(beta: Vector, lower: Vector, upper: Vector, size: float) -> Vector:
    """Exactly on each bound that it meets but for rounding, on its own scale or that of `size`."""
    beta = beta.copy()
    for value in beta:
        size = max(size, abs(value))
    for v in range(len(beta)):
        below, above = beta[v] - lower[v], upper[v] - beta[v]
        if min(below, above) <= ON_BOUND * size:
            beta[v] = lower[v] if below < above else upper[v]
    return beta


def _width(gram: Gram) -> int:
    return int(min(gram.feature_tiles.width if gram.feature_tiles else gram.size, gram.size))

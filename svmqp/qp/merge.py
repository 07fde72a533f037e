"""A smaller QP with the same optimum: weightless rows dropped, duplicates made one heavier row."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.numerics.doubled import grouped_sums
from svmqp.numerics.rows import as_rows, first_copies
from svmqp.qp.problem import DualQP


class Merge:
    """`qp` is the smaller problem; `gather` and `scatter` carry β to it and back."""

    def __init__(self, whole: DualQP, first_copy: Indices, ignored: float = 0.0) -> None:
        """Nothing is merged if no more than the share `ignored` of the variables are copies."""
        self.whole = self.qp = whole
        points, has_weight = first_copy[whole.rows], (whole.lower < 0) | (whole.upper > 0)
        if not has_weight.any():
            return
        copies = np.count_nonzero(points != whole.rows)
        if has_weight.all() and copies <= ignored * whole.size:
            return
        self._kept = kept = np.flatnonzero(has_weight)
        low = np.broadcast_to(whole.target_low, whole.size)
        traits = np.column_stack([points, whole.target, low, whole.group, whole.side])
        first = first_copies(as_rows(traits[kept]))
        is_first = first == np.arange(len(kept))
        self._index, leaders = (np.cumsum(is_first) - 1)[first], kept[is_first]

        # Copies have proportional boxes and inverse ridges; either measures a copy's weight.
        ridge, weight = whole.ridge[kept], (np.abs(whole.upper) + np.abs(whole.lower))[kept]
        if ridge.any():
            weight = 1 / ridge
        elif whole.is_hard:
            weight = (
                np.abs(whole.hard_slopes[kept]) if whole.hard_slopes.any() else np.ones(len(kept))
            )
        self._zeros = np.zeros(len(leaders))
        total = grouped_sums(self._index, weight, self._zeros)
        self._share = weight / total[self._index]
        self.qp = replace(
            whole,
            rows=points[leaders],
            target=whole.target[leaders],
            target_low=low[leaders],
            group=whole.group[leaders],
            lower=self._sum(whole.lower),
            upper=self._sum(whole.upper),
            ridge=1 / total if ridge.any() else np.zeros(len(leaders)),
        )

    def gather(self, beta: Vector) -> Vector:
        return beta.copy() if self.qp is self.whole else self._sum(beta)

    def scatter(self, beta: Vector) -> Vector:
        """Each copy's share, exactly at its bound where the merged variable is."""
        if self.qp is self.whole:
            return beta.copy()
        lower, upper = self.whole.lower[self._kept], self.whole.upper[self._kept]
        shares = np.clip(beta[self._index] * self._share, lower, upper)
        shares = np.where((beta <= self.qp.lower)[self._index], lower, shares)
        whole = np.zeros(self.whole.size)
        whole[self._kept] = np.where((beta >= self.qp.upper)[self._index], upper, shares)
        return whole

    def _sum(self, values: Vector) -> Vector:
        return grouped_sums(self._index, values[self._kept], self._zeros)

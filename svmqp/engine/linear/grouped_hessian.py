"""The Hessian in (w, ν) once the groups' offsets are eliminated: I on w, plus each group's scatter.

A scatter is Σ gainᵥ (aᵥ − ā)(aᵥ − ā)ᵀ over the variables inside their box. Each a is a sum of
*terms*: a point's features in one output's stretch of w, or a unit vector. So a short group
needs one small matrix over its terms, and one outer product of points for each entry of that.
"""

import numpy as np

from svmqp.arrays import EPSILON, Indices, Mask, Matrix, Vector
from svmqp.engine.linear.working_point import WorkingPoint
from svmqp.engine.working import SHORT_GROUP
from svmqp.numerics.compiling import compiled, inlined, reordered
from svmqp.numerics.rows import Rows, extent

# Far from the optimum, a sample of this many rows for each feature gives as good a step as all.
SAMPLED_PER_FEATURE = 25


class GroupedHessian:
    """For variables packed group by group. A long group's mean is taken off last."""

    def __init__(
        self,
        point: WorkingPoint,
        terms: tuple[Rows, Rows, int, int],
        variables: Indices,
        gain: Vector,
        starts: Indices,
    ) -> None:
        size = len(point.primal) - len(point.offsets)
        self._point, self._variables, self._gain = point, variables, gain
        self._sum, self._counted = np.zeros((size, size)), np.zeros(len(variables), bool)
        self._terms, self.is_sampled = terms, False
        is_long = np.diff(starts) > SHORT_GROUP
        self._long = [slice(starts[g], starts[g + 1]) for g in np.flatnonzero(is_long)]
        is_single = np.repeat(is_long, np.diff(starts))
        is_first = is_single.copy()
        is_first[starts[:-1]] = True
        self._starts = np.append(np.flatnonzero(is_first), len(variables))
        self._is_centred = ~is_single[is_first]

    def matrix(self) -> Matrix:
        matrix, point = self._sum, self._point
        for group in self._long:
            variables, gain = self._variables[group], (self._gain * self._counted)[group]
            if (weight := gain.sum()) > 0:
                total = point.features.combine(*point.problem.terms(variables, gain))
                if point.coupling:
                    total = np.append(total, -point.coupling.image(variables, gain))
                matrix = matrix - np.outer(total, total / weight)
        return matrix

    def update(self, inside: Mask, may_sample: bool) -> None:
        count, firsts = int(np.count_nonzero(inside)), self._starts[:-1]
        may_sample &= not self._long
        stride = (
            max((count - len(firsts)) // (SAMPLED_PER_FEATURE * len(self._sum)), 1)
            if may_sample
            else 1
        )
        changed = np.flatnonzero(np.logical_or.reduceat(inside != self._counted, firsts))
        bending = np.flatnonzero(np.add.reduceat(inside, firsts, dtype=np.intp) > self._is_centred)
        if stride > 1 or self.is_sampled or 2 * len(changed) > len(bending):
            self._sum[:], changed = 0.0, bending[::stride].copy()
        else:
            self._add_scatters(changed, self._counted, -1.0)
        self._add_scatters(changed, inside, float(stride))
        self._counted[:], self.is_sampled = inside, stride > 1

    def _add_scatters(self, groups: Indices, inside: Mask, factor: float) -> None:
        terms, X, outputs, most = self._terms
        _add_scatters(
            terms, X, outputs, self._variables, self._starts,
            self._is_centred, groups, inside, self._gain, factor,
            np.empty(most, np.intp), np.zeros((most + 1, most)), self._sum,
        )  # fmt: skip


@inlined
def _place(listed: Indices, count: int, term: int) -> int:
    place = 0
    while place < count and listed[place] != term:
        place += 1
    listed[place] = term
    return place


@reordered
def _add_outer_product(
    X: Rows, left: int, right: int, weight: float, row: int, column: int, total: Matrix
) -> None:
    at, column_at, count = extent(X.starts, X.full, left)
    other_at, other_column_at, other_count = extent(X.starts, X.full, right)
    values = X.values[other_at : other_at + other_count]
    columns = X.columns[other_column_at : other_column_at + other_count]
    for k in range(count):
        line, value = total[row + X.columns[column_at + k], column:], weight * X.values[at + k]
        if X.full:
            for other in range(other_count):
                line[other] += value * values[other]
        else:
            for other in range(
                np.uint64(k if row == column and left == right else 0), np.uint64(other_count)
            ):
                line[columns[other]] += value * values[other]


@compiled
def _add_scatters(
    terms: Rows,
    X: Rows,
    outputs: int,
    variables: Indices,
    starts: Indices,
    is_centred: Mask,
    groups: Indices,
    inside: Mask,
    gain: Vector,
    factor: float,
    listed: Indices,
    local: Matrix,
    total: Matrix,
) -> None:
    """The upper triangle. The last row of `local` holds Σ gain × a."""
    points, sums = len(X.starts) - 1, local[-1]
    for group in groups:
        count, weight = 0, 0.0
        for i in range(starts[group], starts[group + 1]):
            first, last = terms.starts[variables[i]], terms.starts[variables[i] + 1]
            weight += gain[i] * inside[i]
            for k in range(first, last if inside[i] else first):
                a = _place(listed, count, terms.columns[k])
                count = max(count, a + 1)
                sums[a] += gain[i] * terms.values[k]
                for other in range(first, last):
                    b = _place(listed, count, terms.columns[other])
                    count = max(count, b + 1)
                    local[a, b] += gain[i] * terms.values[k] * terms.values[other]
        for a in range(count):
            for b in range(count):
                entry = local[a, b] - (sums[a] * sums[b] / weight if is_centred[group] else 0.0)
                is_rounding = abs(entry) <= 8 * EPSILON * abs(local[a, b])
                local[a, b], entry = 0.0, factor * entry
                output, point = divmod(listed[a], points)
                other_output, other_point = divmod(listed[b], points)
                # A term past the last output's is a single entry's.
                row = min(output, outputs) * X.width + max(listed[a] - outputs * points, 0)
                column = min(other_output, outputs) * X.width + max(listed[b] - outputs * points, 0)
                if is_rounding or row > column:
                    continue
                if output >= outputs:
                    total[row, column] += entry
                elif other_output >= outputs:
                    at, column_at, size = extent(X.starts, X.full, point)
                    for k in range(size):
                        total[row + X.columns[column_at + k], column] += entry * X.values[at + k]
                else:
                    _add_outer_product(X, point, other_point, entry, row, column, total)
        for a in range(count):
            sums[a] = 0.0

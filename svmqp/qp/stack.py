"""Many small dual QPs on the points of one Gram matrix, laid end to end."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices
from svmqp.numerics.linking import internal
from svmqp.numerics.rows import as_rows, first_copies
from svmqp.qp.merge import Merge
from svmqp.qp.problem import DualQP, Terms


class Layout(NamedTuple):
    """Where each QP's variables start, and its points; and each point's row in the Gram matrix."""

    starts: Indices
    point_starts: Indices
    points: Indices


class Stack(NamedTuple):
    """The `rows` of `qp` are places in `layout.points`. Its sums hold for each QP alone."""

    qp: DualQP
    layout: Layout

    @classmethod
    def of(cls, *qps: DualQP) -> "Stack":
        """QPs with the same variables and sums, each on every point."""
        qp, count, numbers = qps[0], qps[0].gram.size, np.arange(len(qps) + 1)
        layout = Layout(numbers * qp.size, numbers * count, np.arange(len(qps) * count) % count)
        if len(qps) == 1:
            return cls(qp, layout)
        names = ("target", "target_low", "lower", "upper", "ridge", "group")
        fields: Any = {
            name: np.concatenate([getattr(each.terms, name) for each in qps]) for name in names
        }
        rows = (layout.point_starts[:-1, None] + qp.rows).ravel()
        return cls(replace(qp, rows=rows, **fields), layout)

    @property
    def size(self) -> int:
        return len(self.layout.starts) - 1

    def merged(self, ignored: float) -> tuple["Stack", Merge]:
        """With each QP's duplicates merged, if they are more than the share `ignored` of rows."""
        (_, point_starts, points), firsts = self.layout, self.qp.gram.first_copy
        copies, owners = np.arange(len(points)), None
        if np.count_nonzero(firsts != np.arange(len(firsts))) > ignored * len(firsts):
            owners = np.searchsorted(point_starts, copies, "right")
            copies = first_copies(as_rows(np.column_stack([owners, firsts[points]]) * 1.0))
        merge = Merge(self.qp, copies)
        if merge.qp is self.qp:
            return self, merge
        owners = np.searchsorted(point_starts, merge.qp.rows, "right")
        starts = np.searchsorted(owners, np.arange(self.size + 1), "right")
        return Stack(merge.qp, self.layout._replace(starts=starts)), merge


@internal
def part(terms: Terms, layout: Layout, number: int) -> tuple[Terms, Indices]:
    """One QP of a stack, and its points, in which its `rows` are now places."""
    at, end = layout.starts[number], layout.starts[number + 1]
    first, rows = layout.point_starts[number], np.empty(end - at, np.intp)
    for v in range(len(rows)):
        rows[v] = terms.rows[at + v] - first
    own = Terms(
        rows, terms.target[at:end], terms.target_low[at:end], terms.lower[at:end],
        terms.upper[at:end], terms.ridge[at:end], terms.group[at:end], terms.sums,
        terms.intercept_scaling, terms.constant,
    )  # fmt: skip
    return own, layout.points[first : layout.point_starts[number + 1]]

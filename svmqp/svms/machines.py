"""The two-class machines that a many-class problem is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from svmqp.arrays import Indices, Labels, Points, Vector
from svmqp.inputs import freeze
from svmqp.kernels import Linear
from svmqp.svms.base import SVM
from svmqp.svms.data import Prepared
from svmqp.svms.problem import Machine
from svmqp.svms.variant import Noun, Variant, data_at

if TYPE_CHECKING:
    from svmqp.svms.many_classes import ManyClasses


@dataclass(frozen=True, eq=False)
class Machines(Sequence[Machine]):
    """Made when asked for. Kept ones would make a cycle, and hold a worker's copy of X open."""

    whole: "ManyClasses"

    def __len__(self) -> int:
        return len(self.whole.members)

    def __getitem__(self, at: Any) -> Any:
        numbers = range(len(self))[at]
        if isinstance(numbers, range):
            return [self[number] for number in numbers]
        kind = _Pair if self.whole.multi_class == "ovo" else _OneAgainstRest
        return kind(self.whole, numbers, tuple(self.whole.members[numbers].tolist()))


@dataclass(frozen=True, eq=False)
class _TwoSides(Machine):
    """Its last member is the positive class."""

    whole: "ManyClasses"

    @property
    def labels(self) -> Labels:
        return self.whole.classes[list(self.members)]

    @property
    def name(self) -> str:
        first, *second = map(repr, self.labels.tolist())
        return f"class {first} against {second[0] if second else 'the rest'}"

    @property
    def svm(self) -> Noun:
        whole, rows = self.whole, self.rows
        svm = self._two_classes(rows)
        if whole.change is None:
            return svm
        return Variant(svm, whole.change, whole.params, **data_at(whole, rows))

    def coefficients(self, alpha: Vector) -> Vector:
        return np.where(self.whole.y[self.rows] == self.labels[-1], alpha, -alpha)

    def _two_classes(self, rows: Indices) -> SVM:
        raise NotImplementedError


class _Pair(_TwoSides):
    @property
    def rows(self) -> Indices:
        return np.sort(self.whole.rows_of(np.array(self.members)), kind="stable")

    def held_out(self, X: Points, y: Labels) -> tuple[Points, Labels]:
        rows = np.flatnonzero(np.isin(y, self.labels))
        if self._is_on_features:
            return self.whole.gram.kernel.features(X[rows]), y[rows]
        return self.whole.kernel.subset(X, rows, self.rows), y[rows]

    @property
    def _is_on_features(self) -> bool:
        """Where landmarks are columns of the whole matrix, which a pair's block leaves out."""
        return self.whole.kernel.is_pairwise and self.whole.gram.features is not None

    def _two_classes(self, rows: Indices) -> SVM:
        whole, X = self.whole, self.whole.X
        shared: dict[str, Any] = {"kernel": whole.gram.kernel, "preparation": whole.preparation}
        if self._is_on_features:
            shared["kernel"], X = Linear(), whole.gram.features
        X = freeze(shared["kernel"].subset(X, rows, rows))
        given = X if whole.given is whole.X else freeze(whole.given[rows])
        if whole.class_weight is not None:
            shared["class_weight"] = dict(
                zip(self.labels, map(self._factor, self.members), strict=True)
            )
        weights = whole.sample_weight[rows]
        svm = whole.kind(
            Prepared(given, X), whole.y[rows], sample_weight=weights, **shared, **whole.settings
        )
        svm.inherit(whole, rows)
        return svm

    def _factor(self, member: int) -> float:
        rows = self.whole.rows_of(np.array([member]))
        return float(self.whole.weights[rows].sum() / self.whole.sample_weight[rows].sum())


class _OneAgainstRest(_TwoSides):
    """Its noun's labels are False and True."""

    def held_out(self, X: Points, y: Labels) -> tuple[Points, Labels]:
        return X, y == self.labels[0]

    def _two_classes(self, rows: Indices) -> SVM:
        positive = self.whole.codes == self.members[0]
        return self.whole.on_every_row(positive, positive | self.whole.weigh_rest)

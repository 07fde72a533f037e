"""The noun to start a formulation from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.arrays import Labels, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_count, as_labels, as_matrix, as_vector, check_choice, freeze
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.svms.classification import HasIntercept
from svmqp.svms.labels import several_classes
from svmqp.svms.problem import Task


@dataclass(frozen=True, eq=False, repr=False)
class Blank(HasIntercept):
    """min ½‖w‖², and nothing else until a `Variant` adds to it.

    For two classes `p.y` is ±1. With `outputs=k` there are k functions, and `p.scores` is n × k.
    For classes `p.y` is then each row's place among them, and the top score predicts.
    """

    y: Any = None
    task: Task = field(default="regression", kw_only=True)
    outputs: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.task, "task", ("classification", "regression", "novelty"))
        if self.outputs is not None:
            self._set(outputs=as_count(self.outputs, "outputs"))
        if self.task == "classification":
            self._set(y=as_labels(self.y, self.n_samples))
            self._check_classes()
        elif self.y is not None and np.ndim(self.y) == 2 and self.outputs:
            self._set(y=dense(as_matrix(self.y, "y")))
            if self.y.shape != (self.n_samples, self.outputs):
                raise InputError(
                    f"y has shape {self.y.shape}.",
                    f"Give {self.n_samples} rows, and a column for each of {self.outputs} outputs.",
                )
        elif self.y is not None:
            self._set(y=as_vector(self.y, self.n_samples, "y"))

    @cached_property
    def classes(self) -> Labels | None:
        return several_classes(self.y, self.weights) if self.task == "classification" else None

    @cached_property
    def targets(self) -> Any:
        if self.classes is None:
            return self.y
        if self.outputs is None:
            return freeze(np.where(self.y == self.classes[1], 1.0, -1.0))
        # A class with no weight is as if absent, and its rows may take any place.
        return freeze(self.classes[:-1].searchsorted(self.y))

    def coefficients(self, alpha: Vector) -> Vector:
        is_signed = self.classes is not None and self.outputs is None
        return alpha * self.targets if is_signed else alpha

    def slacks(self, scores: Vector, level: float | None) -> Vector:
        return np.zeros(self.n_samples)

    def _check_classes(self) -> None:
        assert self.classes is not None
        if (count := len(self.classes)) != (self.outputs or 2):
            raise InputError(
                f"y has {count} classes with weight, but there are scores for {self.outputs or 2}.",
                Phrase(f"Use {{outputs={count}}}, for a score for each class."),
            )

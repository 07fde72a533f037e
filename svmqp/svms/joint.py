"""The nouns that learn a function for each class in one problem. The top score predicts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Matrix
from svmqp.errors import TooLargeError
from svmqp.inputs import as_labels, as_number, freeze
from svmqp.phrases import Phrase
from svmqp.svms.classification import ClassWeighted, HasIntercept
from svmqp.svms.labels import MOST_TERMS, several_classes


@dataclass(frozen=True, eq=False, repr=False)
class JointClassifier(ClassWeighted, HasIntercept):
    """Column k of α holds the rows' coefficients in wₖ. Each row of it sums to 0."""

    y: Any = field()
    C: float = 1.0

    task = "classification"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(y=as_labels(self.y, self.n_samples), C=as_number(self.C, "C", above=0))
        if (terms := self.n_samples * (self.outputs - 1)) > MOST_TERMS:
            raise TooLargeError(
                f"{self.outputs:,} classes need {terms:,} margins, and the limit is "
                f"{MOST_TERMS:,}.",
                Phrase('Use {SoftMargin} with {multi_class="ovr"}.'),
                Phrase("If the labels are amounts, use {Regression}."),
            )

    @cached_property
    def classes(self) -> Labels:
        return several_classes(self.y, self.weights)

    @property
    def outputs(self) -> int:  # type: ignore[override]
        return len(self.classes)

    @cached_property
    def targets(self) -> Any:
        """Each row's place among the classes. A class with no weight may take any."""
        return freeze(self.classes[:-1].searchsorted(self.y))

    def leads(self, targets: Indices) -> Any:
        """The sparse matrix that gives each row's own score less each rival's.

        It takes rows × classes to rows × rivals, both laid out a column at a time.
        """
        count, rivals = len(targets), np.arange(self.outputs - 1)[:, None]
        rows, entries = np.arange(count), sparse.eye_array(count * self.outputs, format="csr")
        own = np.tile(targets * count + rows, len(rivals))
        return entries[own] - entries[((rivals + (rivals >= targets)) * count + rows).ravel()]

    def _shortfalls(self, scores: Matrix) -> Any:
        leads = self.leads(self.targets) @ scores.ravel("F")
        return np.maximum(1 - leads.reshape(len(scores), -1, order="F"), 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class CrammerSinger(JointClassifier, name="crammer-singer"):
    """min ½Σ‖wₖ‖² + Σ Cᵢ ζᵢ subject to f_yᵢ(xᵢ) − fₖ(xᵢ) ≥ 1 − ζᵢ for each k ≠ yᵢ, and ζᵢ ≥ 0.

    A row pays for its strongest rival alone (Crammer and Singer, 2001).
    """

    def slacks(self, scores: Matrix, level: float | None) -> Any:
        return self._shortfalls(scores).max(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class WestonWatkins(JointClassifier, name="weston-watkins"):
    """min ½Σ‖wₖ‖² + Σᵢ Σₖ Cᵢ ζᵢₖ subject to f_yᵢ(xᵢ) − fₖ(xᵢ) ≥ 1 − ζᵢₖ and ζᵢₖ ≥ 0, for k ≠ yᵢ.

    A row pays for every rival, and ζ has a column for each (Weston and Watkins, 1999).
    """

    @property
    def slack_shape(self) -> tuple[int, ...]:
        return self.n_samples, self.outputs - 1

    def slacks(self, scores: Matrix, level: float | None) -> Any:
        return self._shortfalls(scores)

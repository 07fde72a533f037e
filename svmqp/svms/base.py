"""What all nouns share: frozen data, a bound kernel, and the way to the dual QP and back."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from svmqp.arrays import Indices, Points, Vector
from svmqp.inputs import as_weights, freeze
from svmqp.kernels.base import Kernel, check_kernel
from svmqp.kernels.gram import Gram
from svmqp.kernels.standard import Linear
from svmqp.qp import Candidate, DualQP

Task = Literal["classification", "regression", "novelty"]


@dataclass(frozen=True, eq=False)
class Answer:
    """An answer in the user's terms: f(x) = w·φ(x) − b, with one α for each row.

    As in a `Candidate`, the model is `w`, or `expansion`, or with neither the one that α implies.
    """

    alpha: Vector
    b: float
    w: Vector | None = None
    expansion: Vector | None = None
    #: The margin ρ or the tube's half-width ε, where ν makes that a variable.
    level: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class SVM(ABC):
    """A description of an SVM. It holds read-only copies of its data."""

    X: Points
    kernel: Kernel = field(default=Linear(), kw_only=True)
    sample_weight: Any = field(default=None, kw_only=True)

    #: X's column names, where it was a DataFrame. New points are then matched by name.
    columns: tuple[str, ...] | None = field(default=None, kw_only=True)

    task: ClassVar[Task]

    def __post_init__(self) -> None:
        check_kernel(self.kernel)
        self._set(columns=self.kernel.column_names(self.X, self.columns))
        self._set(X=self.kernel.points(self.X))
        self._set(sample_weight=as_weights(self.sample_weight, self.n_samples))

    def __repr__(self) -> str:
        settings = [
            f"{item.name}={getattr(self, item.name)!r}"
            for item in sorted(dataclasses.fields(self), key=lambda item: bool(item.kw_only))
            if item.name not in ("X", "y", "sample_weight", "columns")
            and (not item.kw_only or getattr(self, item.name) != item.default)
        ]
        return f"{type(self).__name__}({', '.join([f'{self.n_samples} rows', *settings])})"

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in dataclasses.fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)
        for name in state.keys() & {"X", "y", "sample_weight"}:
            freeze(state[name])

    @property
    def n_samples(self) -> int:
        return int(self.X.shape[0])

    @property
    def weights(self) -> Vector:
        """Each row's weight in the loss: the sample weight, times any class weight."""
        weights: Vector = self.sample_weight
        return weights

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.kernel, self.X, np.flatnonzero(self.weights))

    @cached_property
    def qp(self) -> DualQP | None:
        """The dual QP, if this SVM has one. Only then do the engine, polishing and proofs apply."""
        return self._dual()

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed, which shares what work it can."""
        other = dataclasses.replace(self, **changes)
        if not changes.keys() & {"X", "y", "kernel", "sample_weight", "class_weight"}:
            other.__dict__["gram"] = self.gram
        return other

    def subset(self, rows: Indices) -> Self:
        """The same SVM on some of its rows."""
        data = {
            "X": self.kernel.subset(self.X, rows, rows),
            "sample_weight": self.sample_weight[rows],
        }
        if hasattr(self, "y"):
            data["y"] = self.y[rows]
        return self.replace(**data)

    def decode(self, candidate: Candidate) -> Answer:
        """The user's view of a point of the QP."""
        offsets, scale = candidate.offsets, self.score_scale(candidate.offsets)
        w, expansion = candidate.w, candidate.expansion
        return Answer(
            alpha=self._alpha(candidate.beta) / scale + 0.0,
            b=sum(offsets.tolist()) / len(offsets) / scale + 0.0,
            w=None if w is None else w / scale,
            expansion=None if expansion is None else expansion / scale,
            level=self._level(offsets),
        )

    def encode(self, answer: Answer) -> Candidate:
        """The inverse of `decode`."""
        offsets = self._offsets(answer.b, answer.level)
        scale, w, expansion = self.score_scale(offsets), answer.w, answer.expansion
        return Candidate(
            beta=self._beta(answer.alpha * scale),
            offsets=offsets,
            w=None if w is None else w * scale,
            expansion=None if expansion is None else expansion * scale,
        )

    def score_scale(self, offsets: Vector) -> float:
        """The QP's α, w and b over the user's."""
        return 1.0

    def coefficients(self, alpha: Vector) -> Vector:
        """The coefficient of each φ(xᵢ) in w."""
        return alpha

    @abstractmethod
    def slacks(self, scores: Vector, level: float | None) -> Vector:
        """ζ, given f at the rows."""

    @abstractmethod
    def _dual(self) -> DualQP | None: ...

    def _alpha(self, beta: Vector) -> Vector:
        return beta

    def _beta(self, alpha: Vector) -> Vector:
        return alpha

    def _level(self, offsets: Vector) -> float | None:
        return None

    def _offsets(self, b: float, level: float | None) -> Vector:
        return np.array([b], dtype=np.float64)

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)

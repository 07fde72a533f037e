"""What all nouns share: the way to the dual QP and back."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self, cast

import numpy as np

from svmqp.arrays import Labels, Points, Vector
from svmqp.kernels.base import Kernel
from svmqp.kernels.standard import Linear
from svmqp.preparation import Preparation
from svmqp.qp import Candidate, DualQP
from svmqp.registry import NOUNS, Registered
from svmqp.svms.data import HoldsData
from svmqp.svms.problem import DATA

#: Turns a float, or an array of them, into the kind of number that a dual is to be stated in.
Number = Callable[[Any], Any]


def as_floats(values: Any) -> Any:
    return values


@dataclass(frozen=True, eq=False)
class Answer:
    """An answer in the user's terms: f(x) = w·φ(x) − b, with one α for each row.

    As in a `Candidate`, the model is `w`, or `expansion`, or with neither the one that α implies.
    With several outputs, each of these has a column for each output, and b an entry.
    """

    alpha: Vector
    b: Any
    w: Vector | None = None
    expansion: Vector | None = None
    #: The margin ρ or the tube's half-width ε, where ν makes that a variable; R²; or thresholds.
    level: Any = None
    #: The points beyond the rows that the expansion includes, and their coefficients.
    further: tuple[Points, Vector] | None = None
    #: For a derived dual, the multiplier of every row of its `Program`.
    multipliers: Vector | None = None


@dataclass(frozen=True, eq=False, repr=False)
class SVM(Registered, HoldsData):
    """A description of an SVM. It holds read-only copies of its data.

    A new noun is a frozen dataclass with a `task` and `slacks`, and a primal builder. With a name,
    as in `class Mine(Regressor, name="mine")`, the command line can choose it.
    """

    X: Points
    kernel: Kernel = field(default=Linear(), kw_only=True)
    sample_weight: Any = field(default=None, kw_only=True)
    preparation: Preparation = field(default=Preparation(), kw_only=True)

    registry = NOUNS
    multi_class = "single"
    #: The multiple of ½‖w‖² that is in its objective.
    norm_factor = 1.0
    y, change = cast(Any, None), None
    params = MappingProxyType[str, Any]({})

    def __repr__(self) -> str:
        settings = [f"{name}={value!r}" for name, value in self.telling_settings().items()]
        return f"{type(self).__name__}({', '.join([f'{self.n_samples} rows', *settings])})"

    @property
    def classes(self) -> Labels | None:
        return None

    @property
    def kind(self) -> type[Self]:
        return type(self)

    @property
    def settings(self) -> Mapping[str, Any]:
        names = (item.name for item in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name not in DATA}

    @property
    def targets(self) -> Any:
        """y as the numbers that a primal's terms use."""
        return self.y

    @property
    def base(self) -> Self:
        """The SVM without a variant's change: itself."""
        return self

    @cached_property
    def qp(self) -> DualQP | None:
        """The dual QP, if this SVM states one. Any other's is derived from its primal."""
        return self.dual_qp(as_floats)

    @property
    def objective_scale(self) -> float:
        """The objective as it was stated, over the standard one."""
        return 1.0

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

    def unit(self, level: float | None) -> float:
        """`score_scale`, from the level."""
        return self.score_scale(self._offsets(0.0, level))

    def coefficients(self, alpha: Vector) -> Vector:
        """The coefficient of each φ(xᵢ) in w."""
        return alpha

    def f_from(self, values: Any, points: Points | None = None) -> Any:
        """f, from w·φ(x) − b at the rows or at other points, as numbers or as an expression."""
        return values

    def level_from(self, level: Any, b: Any, norm: float) -> Any:
        """The solution's `level`, which is the primal's own unless it follows from b and ‖w‖."""
        return level

    @property
    def slack_shape(self) -> tuple[int, ...]:
        return (self.n_samples,)

    @abstractmethod
    def slacks(self, scores: Vector, level: float | None) -> Vector:
        """ζ, given f at the rows."""

    def dual_qp(self, number: Number) -> DualQP | None:
        """The dual, where it is stated by hand. Each float goes through `number` before any
        arithmetic, so that `prove` can have the same statement in fractions."""
        return None

    def check_scores(self, scores: Vector) -> None:
        """Refuse an answer, by f at the rows, if it shows that the statement is at fault."""

    def _alpha(self, beta: Vector) -> Vector:
        return self.coefficients(beta)  # A change of sign is its own inverse.

    def _beta(self, alpha: Vector) -> Vector:
        return self.coefficients(alpha)

    def _level(self, offsets: Vector) -> float | None:
        return None

    def _offsets(self, b: float, level: float | None) -> Vector:
        return np.array([b], dtype=np.float64)

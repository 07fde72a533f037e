"""What a picture of a solved problem shows, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.arrays import Indices, Mask, Matrix, Vector
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import as_vector
from svmqp.model import Model
from svmqp.numerics.rows import dense
from svmqp.phrases import Phrase
from svmqp.preparation.steps import accepts
from svmqp.qp import DualQP
from svmqp.results import Result, Solution
from svmqp.svms import Problem

# Past this many, neither the legend nor the regions can be read.
MOST_CLASSES = 30
# One-vs-one holds a score for each pair of classes at each point, so a grid goes in pieces.
POINTS_AT_ONCE = 10_000
# The ν-SVM reports α divided by ρ, so a bound comes back a few roundings off.
BOUND_ROUNDING = 1e-12
#: The space left round the rows, as a share of their range.
PADDING = 0.08


def support_kinds(result: Result) -> tuple[Mask, Mask]:
    """The free support vectors, and those whose α is at a bound other than 0 in some machine.

    Where `has_exact_support` is false, both are empty.
    """
    size = result.problem.n_samples
    support, bounded = np.zeros(size, bool), np.zeros(size, bool)
    for solution, rows in zip(result.solutions, result.rows, strict=True):
        if has_exact_support(solution):
            qp = solution.svm.qp
            support[rows[solution.support]] = True
            bounded[rows[_with_slack(solution) if qp is None else _at_bound(solution, qp)]] = True
    return support & ~bounded, support & bounded


def has_exact_support(solution: Solution) -> bool:
    """Whether α has exact zeros, and bounds that are known. A user's own terms leave them open."""
    svm, is_derived = solution.svm, solution.answer.multipliers is not None
    return svm.qp is not None or (is_derived and not svm.change and "loss" not in svm.settings)


def _with_slack(solution: Solution) -> Indices:
    """The rows in a constraint with a slack, whose multiplier is therefore at its bound."""
    svm: Any = solution.svm
    places: Indices = solution.zeta.nonzero()[0]
    return svm.pairs[places].ravel() if svm.task == "ranking" else places


def _at_bound(solution: Solution, qp: DualQP) -> Indices:
    beta = solution.svm.encode(solution.answer).beta
    bound = np.where(beta > 0, qp.upper, qp.lower)
    rows: Indices = qp.rows[(beta != 0) & (np.abs(beta) >= np.abs(bound) * (1 - BOUND_ROUNDING))]
    return rows


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows that have any weight, in the units of the axes."""

    model: Model
    X: Matrix
    #: The labels or targets; None for one class and for ranking.
    y: Any
    free: Mask
    bounded: Mask
    #: The half-width of a regression's tube, and otherwise None.
    epsilon: float | None
    centre: Vector
    scale: Vector

    def values(self, points: Matrix) -> Matrix:
        """The decision function at points in the units of the axes."""
        pieces = np.array_split(points, 1 + len(points) // POINTS_AT_ONCE)
        return np.concatenate(
            [self.model.decision_function((piece - self.centre) / self.scale) for piece in pieces]
        )

    def limits(self) -> Matrix:
        """The ends of each feature's axis."""
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        room = PADDING * np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
        return np.column_stack([low - room, high + room])

    def grid(self, limits: Matrix, steps: int) -> tuple[Matrix, Matrix]:
        """Evenly spaced values of each feature, and the decision function where they cross."""
        # A histogram kernel takes no negative number, and the padding may reach below zero.
        if not accepts(self.model.kernel, (limits.T - self.centre) / self.scale):
            limits = np.maximum(limits, self.centre[:, None])
        ticks = np.linspace(limits[:, 0], limits[:, 1], steps, axis=1)
        points = np.stack(np.meshgrid(*ticks), axis=-1)
        values = self.values(points.reshape(-1, len(ticks)))
        return ticks, values.reshape(*points.shape[:-1], *values.shape[1:])


def scene_of(result: Result, centre: Any = None, scale: Any = None) -> Scene:
    data = result.problem
    check_drawable(data)
    width, kept = data.X.shape[1], np.flatnonzero(data.weights)
    centre = np.zeros(width) if centre is None else as_vector(centre, width, "centre")
    scale = np.ones(width) if scale is None else as_vector(scale, width, "scale")
    if (scale <= 0).any():
        raise InputError("scale must be positive.", "Give what each feature was divided by.")
    free, bounded = support_kinds(result)
    epsilon = None
    if data.task == "regression":
        epsilon = data.settings.get("epsilon", result.solutions[0].level)
    y = None if data.y is None else data.y[kept]
    X = dense(data.preparation.filled(data.given))[kept] * scale + centre
    return Scene(result.model, X, y, free[kept], bounded[kept], epsilon, centre, scale)


def check_drawable(problem: Problem) -> None:
    """Refuse a problem whose boundary cannot be drawn. It need not have been solved."""
    if problem.kernel.is_pairwise or problem.given.dtype == object:
        raise InputError(
            f"With {problem.kernel!r} these rows are not points, so no plane holds them.",
            "Fit a kernel of one or two numeric features.",
        )
    if problem.outputs and problem.classes is None:
        raise InputError("A picture shows one output, and this has several.", "Fit one of them.")
    most, words = (1, "one feature") if problem.task == "regression" else (2, "two features")
    if problem.X.shape[1] > most:
        what = "A regression" if problem.task == "regression" else "A boundary"
        raise InputError(
            f"{what} can be drawn for at most {words}, and the data has {problem.X.shape[1]}.",
            Phrase("Choose {words} as {X}, and fit again.", words=words),
        )
    if (count := 0 if problem.classes is None else len(problem.classes)) > MOST_CLASSES:
        raise TooLargeError(
            f"A picture can tell {MOST_CLASSES} classes apart, and the data has {count}.",
            "Fit and draw some of them.",
        )

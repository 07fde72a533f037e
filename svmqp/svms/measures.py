"""The default score of each kind of prediction. Higher is better, and a weight of k is k copies."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices, Labels, Vector
from svmqp.errors import InputError


class Measure(NamedTuple):
    #: As scikit-learn names its scorers, and in words.
    name: str
    title: str
    #: A function of the predictions, the truth and the weights.
    of: Callable[..., float]


def pinball_losses(residuals: Vector, tau: float) -> Vector:
    return np.maximum(tau * residuals, (tau - 1) * residuals)


def pinball(tau: float) -> Measure:
    return Measure("neg_mean_pinball_loss", "−pinball loss", partial(_pinball, tau))


def rank_error(order: Labels) -> Measure:
    return Measure("neg_mean_rank_error", "−rank error", partial(_rank_error, order))


def ranks_in(order: Any, labels: Labels) -> Indices:
    """Each label's place in the order; −1 for one that is not there."""
    places = {label: place for place, label in enumerate(np.asarray(order).tolist())}
    return np.array([places.get(label, -1) for label in labels.tolist()], np.intp)


def _accuracy(predicted: Labels, y: Labels, weights: Vector | None = None) -> float:
    return float(np.average(predicted == y, weights=weights))


def _r2(predicted: Vector, y: Vector, weights: Vector | None = None) -> float:
    guesses = (predicted, np.average(y, weights=weights))
    residual, total = (np.average((y - guess) ** 2, weights=weights) for guess in guesses)
    # scikit-learn's rule where y is constant.
    varies = np.ptp(y if weights is None else y[weights > 0])
    return float(1 - residual / total) if varies else float(residual == 0)


def _pinball(tau: float, predicted: Vector, y: Vector, weights: Vector | None = None) -> float:
    return 0.0 - float(np.average(pinball_losses(y - predicted, tau), weights=weights))


def _rank_error(
    order: Labels, predicted: Labels, y: Labels, weights: Vector | None = None
) -> float:
    if (ranks := ranks_in(order, y)).min() < 0:
        raise InputError(
            f"The label {y.tolist()[ranks.argmin()]!r} has no rank among {order.tolist()}.",
            "Leave those rows out.",
        )
    return 0.0 - float(np.average(np.abs(ranks_in(order, predicted) - ranks), weights=weights))


def _ordered_pairs(scores: Vector, pairs: Indices, weights: Vector | None = None) -> float:
    """A tie counts as half, as it does in the area under a ROC curve."""
    signs = np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]])
    return float(np.average((signs + 1) / 2, weights=weights))


ACCURACY = Measure("accuracy", "accuracy", _accuracy)
R2 = Measure("r2", "R²", _r2)
ORDERED_PAIRS = Measure("ordered_pairs", "ordered pairs", _ordered_pairs)


def measure_of(task: str, tau: float | None, order: Labels | None) -> Measure:
    """For a problem or a model. `tau` is a quantile's, and `order` that of ranks."""
    if order is not None:
        return rank_error(order)
    if task == "regression":
        return R2 if tau is None else pinball(tau)
    return ORDERED_PAIRS if task == "ranking" else ACCURACY

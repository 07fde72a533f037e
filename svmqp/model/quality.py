"""The default score of predictions."""

import numpy as np

from svmqp.arrays import Labels, Vector
from svmqp.svms import Task


def default_score(task: Task, predicted: Labels, y: Labels, weights: Vector | None = None) -> float:
    """Accuracy, or R² for regression. A weight of k counts as k rows."""
    if task != "regression":
        return float(np.average(predicted == y, weights=weights))
    guesses = (predicted, np.average(y, weights=weights))
    residual, total = (np.average((y - guess) ** 2, weights=weights) for guess in guesses)
    # scikit-learn's rule where y is constant.
    return float(1 - residual / total) if np.ptp(y) else float(residual == 0)

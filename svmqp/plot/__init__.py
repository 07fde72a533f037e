"""Pictures of solutions and studies, in matplotlib.

Each function draws on `ax`, or on a new figure, and returns the Axes. None shows or saves anything.
"""

from svmqp.plot.boundaries import boundary, side_by_side
from svmqp.plot.loss_curves import losses
from svmqp.plot.scene import check_drawable
from svmqp.plot.solvers import comparison, violations
from svmqp.plot.studies import exact_path, path, score_grid, scores

__all__ = [
    "boundary",
    "check_drawable",
    "comparison",
    "exact_path",
    "losses",
    "path",
    "score_grid",
    "scores",
    "side_by_side",
    "violations",
]

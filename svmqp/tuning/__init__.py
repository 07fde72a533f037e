"""Studies along C, and cross-validation over a grid."""

from svmqp.tuning.path import regularization_path
from svmqp.tuning.search import tune
from svmqp.tuning.table import Cell, Tuning

__all__ = ["Cell", "Tuning", "regularization_path", "tune"]

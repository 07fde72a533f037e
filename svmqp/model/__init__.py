"""The predictor alone, and its file."""

from svmqp.model.loading import load
from svmqp.model.predictor import Model

__all__ = ["Model", "load"]

"""The predictor alone."""

from svmqp.model.predictor import Model

__all__ = ["Model"]

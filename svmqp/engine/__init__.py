"""The exact solver for the dual QP, in NumPy, LAPACK and Numba."""

from svmqp.engine.clock import Clock, watching
from svmqp.engine.driver import minimize

__all__ = ["Clock", "minimize", "watching"]

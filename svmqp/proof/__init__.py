"""Bounds on the optimum that hold despite rounding, and the exact optimum where it is rational."""

from svmqp.proof.proving import prove
from svmqp.proof.record import ExactOptimum, Proof, UnprovableError

__all__ = ["ExactOptimum", "Proof", "UnprovableError", "prove"]

"""What an exact optimum gives: the path in C, leave-one-out, and gradients."""

from svmqp.study.left_out import LeftOut, leave_one_out
from svmqp.study.path import Event, ExactPath, exact_path
from svmqp.study.sensitivity import Gradients, NoDerivativeError, gradients

__all__ = [
    "Event",
    "ExactPath",
    "Gradients",
    "LeftOut",
    "NoDerivativeError",
    "exact_path",
    "gradients",
    "leave_one_out",
]

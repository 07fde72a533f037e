"""The dual of any kernel machine that is a QP, derived from its primal's plain matrices."""

from svmqp.derivation.bounds import Evaluation, certificate_of, is_contradiction, is_descent
from svmqp.derivation.dual import DerivedDual, Point, between
from svmqp.derivation.program import Function, Program
from svmqp.derivation.rounding import best_rounding
from svmqp.derivation.slacks import with_least_slacks

__all__ = [
    "DerivedDual",
    "Evaluation",
    "Function",
    "Point",
    "Program",
    "best_rounding",
    "between",
    "certificate_of",
    "is_contradiction",
    "is_descent",
    "with_least_slacks",
]

"""The nouns as CVXPY problems. Only this part of the package and `variants` import CVXPY."""

from svmqp.builders import noun_primals  # noqa: F401  (registers them)
from svmqp.builders.duals import dual
from svmqp.builders.primals import Terms, Unknowns, primal, primal_of
from svmqp.builders.problem import SVMProblem
from svmqp.builders.qp_matrices import Matrices, matrices
from svmqp.builders.shortcuts import hard_margin_primal, kernel_dual, soft_margin_primal

__all__ = [
    "Matrices",
    "SVMProblem",
    "Terms",
    "Unknowns",
    "dual",
    "hard_margin_primal",
    "kernel_dual",
    "matrices",
    "primal",
    "primal_of",
    "soft_margin_primal",
]

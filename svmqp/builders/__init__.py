"""The nouns as CVXPY problems. No other part of the package imports CVXPY."""

from svmqp.builders.duals import dual
from svmqp.builders.plain_qp import Matrices, matrices
from svmqp.builders.primals import primal
from svmqp.builders.problem import SVMProblem
from svmqp.builders.shortcuts import hard_margin_primal, kernel_dual, soft_margin_primal

__all__ = [
    "Matrices",
    "SVMProblem",
    "dual",
    "hard_margin_primal",
    "kernel_dual",
    "matrices",
    "primal",
    "soft_margin_primal",
]

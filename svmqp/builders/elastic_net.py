"""The term that makes a linear SVM's penalty the elastic net (Zou and Hastie, 2005)."""

import cvxpy as cp

from svmqp.builders.problem import SVMProblem


def sparse_weights(p: SVMProblem, l1: float) -> SVMProblem:
    return p.extend(cost=l1 * cp.norm1(p.w))

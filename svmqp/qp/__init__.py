"""The one dual QP that every noun states, and the plain arrays that answer it."""

from svmqp.qp.feasible import feasible, leftovers
from svmqp.qp.grouping import Grouping
from svmqp.qp.merge import Merge
from svmqp.qp.problem import Candidate, DualQP, Terms
from svmqp.qp.stack import Stack

__all__ = ["Candidate", "DualQP", "Grouping", "Merge", "Stack", "Terms", "feasible", "leftovers"]

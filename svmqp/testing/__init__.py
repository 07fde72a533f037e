"""Tests for other people's solvers: one assertion, a suite of hard problems, and a report card."""

from svmqp.testing.checking import InconclusiveError, assert_optimal, check_solver
from svmqp.testing.folders import grade_folder, write_suite
from svmqp.testing.report import Grade, Report
from svmqp.testing.suite import KERNELS, PROBLEMS, Instance, instances

__all__ = [
    "KERNELS",
    "PROBLEMS",
    "Grade",
    "InconclusiveError",
    "Instance",
    "Report",
    "assert_optimal",
    "check_solver",
    "grade_folder",
    "instances",
    "write_suite",
]

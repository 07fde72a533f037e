"""Many classes from two-class machines, and one call that fits any task.

>>> problem = describe(SoftMargin, X, y, C=10.0, kernel=RBF(0.1))   # a noun, or `ManyClasses`
>>> result = fit(problem)                                           # .solutions, .model
"""

from typing import Any

from svmqp.results import Fit
from svmqp.solving import solve
from svmqp.svms import ManyClasses, Problem, describe

__all__ = ["Fit", "ManyClasses", "Problem", "describe", "fit"]


def fit(problem: Problem, **options: Any) -> Fit:
    """As `solve`, but the result is a `Fit` even where there is one machine."""
    result = solve(problem, **options)
    return result if isinstance(result, Fit) else Fit(problem, result.detached_solutions)

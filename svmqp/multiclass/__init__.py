"""Many classes from two-class machines, and one call that fits any task.

>>> problem = describe(SoftMargin, X, y, C=10.0, kernel=RBF(0.1))   # a noun, or `ManyClasses`
>>> result = fit(problem)                                           # .solutions, .model
"""

from svmqp.multiclass.fitting import fit
from svmqp.multiclass.problem import SCHEMES, ManyClasses, Problem, data_of, describe
from svmqp.multiclass.result import Fit

__all__ = ["SCHEMES", "Fit", "ManyClasses", "Problem", "data_of", "describe", "fit"]

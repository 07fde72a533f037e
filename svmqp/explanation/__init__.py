"""A problem's mathematics, as text and as LaTeX."""

from svmqp.explanation.explaining import explain, stand_in
from svmqp.explanation.layout import Explanation

__all__ = ["Explanation", "explain", "stand_in"]

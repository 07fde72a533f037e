"""The nouns. Each states its dual QP, if it has one, and decodes that QP's answer."""

from svmqp.svms.base import SVM, Answer, Task
from svmqp.svms.classification import Classifier, HardMargin, NuMargin, SoftMargin
from svmqp.svms.novelty import OneClass
from svmqp.svms.regression import NuRegression, Regression, Regressor
from svmqp.svms.variant import Noun, Variant, plain

__all__ = [
    "SVM",
    "Answer",
    "Classifier",
    "HardMargin",
    "Noun",
    "NuMargin",
    "NuRegression",
    "OneClass",
    "Regression",
    "Regressor",
    "SoftMargin",
    "Task",
    "Variant",
    "plain",
]

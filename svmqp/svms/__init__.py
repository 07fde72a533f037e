"""The problems: the nouns, each of which states its dual QP; their variants; and many classes."""

from svmqp.svms.base import SVM, Answer, Number
from svmqp.svms.blank import Blank
from svmqp.svms.classification import Classifier, HardMargin, NuMargin, SoftMargin
from svmqp.svms.describing import describe
from svmqp.svms.joint import CrammerSinger, JointClassifier, WestonWatkins
from svmqp.svms.many_classes import ManyClasses
from svmqp.svms.novelty import SVDD, OneClass
from svmqp.svms.ordinal import Ordinal
from svmqp.svms.problem import Machine, Problem, Task, check_problem
from svmqp.svms.ranking import Ranking, pairs_from
from svmqp.svms.regression import NuRegression, Quantile, Regression, Regressor
from svmqp.svms.variant import Noun, Variant, check_noun

__all__ = [
    "SVDD",
    "SVM",
    "Answer",
    "Blank",
    "Classifier",
    "CrammerSinger",
    "HardMargin",
    "JointClassifier",
    "Machine",
    "ManyClasses",
    "Noun",
    "NuMargin",
    "NuRegression",
    "Number",
    "OneClass",
    "Ordinal",
    "Problem",
    "Quantile",
    "Ranking",
    "Regression",
    "Regressor",
    "SoftMargin",
    "Task",
    "Variant",
    "WestonWatkins",
    "check_noun",
    "check_problem",
    "describe",
    "pairs_from",
]

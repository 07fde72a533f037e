"""scikit-learn's SVM estimators, as thin faces over the nouns."""

from svmqp.estimators.built import Estimator
from svmqp.estimators.classifiers import SVC, NuSVC
from svmqp.estimators.linear import LinearSVC, LinearSVR
from svmqp.estimators.novelty import OneClassSVM
from svmqp.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "Estimator", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"]

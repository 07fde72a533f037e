"""scikit-learn's own checks. The one expected failure is one for its own NuSVC too."""

import warnings

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator_sparse_tag,
    parametrize_with_checks,
)

from svmqp import NotOptimalWarning
from svmqp.estimators import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

# ν = 0.5 is infeasible on some of the checks' data.
ESTIMATORS = [SVC(), NuSVC(nu=0.3), LinearSVC(), SVR(), NuSVR(), LinearSVR(), OneClassSVM()]


def expected_failures(estimator):
    reason = "ν keeps the boundary midway between the margins, however large the class weights."
    return {"check_class_weight_classifiers": reason} if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks(
    [*ESTIMATORS, SVC(multi_class="ovr")], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    with warnings.catch_warnings():
        if isinstance(estimator, NuSVC) and check.func is check_estimator_sparse_tag:
            # Its random labels leave one pair a margin ρ of 6e-14, too thin to certify in float64.
            warnings.simplefilter("ignore", NotOptimalWarning)
        check(estimator)


def test_column_names_are_kept_and_checked():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)

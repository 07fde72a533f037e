"""scikit-learn's own checks, with no expected failure."""

import warnings

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator_sparse_tag,
    parametrize_with_checks,
)

from svmqp import SVC, SVR, LinearSVC, NotOptimalWarning, NuSVC, NuSVR, OneClassSVM

# ν = 0.5 is infeasible on some of the checks' data.
ESTIMATORS = [SVC(), NuSVC(nu=0.3), LinearSVC(), SVR(), NuSVR(), OneClassSVM()]


@parametrize_with_checks([*ESTIMATORS, SVC(multi_class="ovr")])
def test_scikit_learn_checks(estimator, check):
    with warnings.catch_warnings():
        if isinstance(estimator, NuSVC) and check.func is check_estimator_sparse_tag:
            # Its random labels leave one pair a margin ρ of 6e-14, too thin to certify in float64.
            warnings.simplefilter("ignore", NotOptimalWarning)
        check(estimator)


def test_column_names_are_kept_and_checked():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)

"""scikit-learn's own checks, with no expected failure."""

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from svmqp import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM

# ν = 0.5 is infeasible on some of the checks' data.
ESTIMATORS = [SVC(), NuSVC(nu=0.3), LinearSVC(), SVR(), NuSVR(), OneClassSVM()]


@parametrize_with_checks([*ESTIMATORS, SVC(multi_class="ovr")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_kept_and_checked():
    for estimator in ESTIMATORS:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)

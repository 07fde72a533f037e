"""scikit-learn's CPU time on a problem that it can state, at its default tolerance."""

import math
import time
import warnings
from typing import Any

from sklearn import svm as sklearn_svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import svmqp
from benchmarks.stress.posing import Case
from svmqp import kernels, losses

# A shorter time is not compared.
SHORTEST_SECONDS = 0.01
# LIBLINEAR's names for the losses.
LINEAR_LOSSES = {losses.Hinge(): "hinge", losses.SquaredHinge(): "squared_hinge"}


def peer_seconds(case: Case, patience: float) -> float:
    """NaN if it cannot state the problem, and ∞ if it is unfinished after `patience` seconds."""
    svm = case.svm
    model = None if case.change else _liblinear(svm) or _libsvm(svm)
    if model is None:
        return math.nan
    if patience < SHORTEST_SECONDS:
        return math.inf
    is_libsvm = hasattr(model, "kernel")
    iterations, X = svm.n_samples // 2 if is_libsvm else 100, svm.X.copy()
    if hasattr(X, "indices"):
        X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
    while True:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.set_params(max_iter=min(iterations, 2**31 - 1))
            started = time.process_time()
            try:
                model.fit(X, getattr(svm, "y", None), svm.sample_weight.copy())
            except ValueError:  # Its coefficients overflowed.
                return math.inf
            seconds = time.process_time() - started
        if not any(each.category is ConvergenceWarning for each in caught):
            return seconds
        if seconds > patience or iterations > 2**31:
            return math.inf
        iterations *= 3


def _liblinear(svm: Any) -> Any:
    """Or for the logistic loss with the L2 penalty, L-BFGS."""
    loss, penalty, mode = (_setting(svm, name) for name in ("loss", "penalty", "intercept_mode"))
    if not isinstance(svm.kernel, kernels.Linear) or _scheme(svm) == "ovo":
        return None
    shared = {"C": _setting(svm, "C"), "fit_intercept": mode != "none", "random_state": 0}
    if loss == losses.Logistic() and isinstance(svm, svmqp.SoftMargin):
        if mode == "free":
            return LogisticRegression(**shared) if penalty == "l2" else None
        return LogisticRegression(l1_ratio=float(penalty == "l1"), solver="liblinear", **shared)
    if mode == "free":
        return None
    if isinstance(svm, svmqp.CrammerSinger):  # It ignores `max_iter`, so its time has no cap.
        return None
    if isinstance(svm, svmqp.Regression):
        loss = "squared_" * svm.squared + "epsilon_insensitive"
        return sklearn_svm.LinearSVR(epsilon=svm.epsilon, loss=loss, **shared)
    if loss in LINEAR_LOSSES and (penalty == "l2" or loss != losses.Hinge()):
        return sklearn_svm.LinearSVC(penalty, LINEAR_LOSSES[loss], **shared)
    return None


def kernel_settings(kernel: kernels.Kernel) -> dict[str, Any]:
    """scikit-learn's arguments for this kernel; none if it lacks it."""
    match kernel:
        case kernels.Linear():
            return {"kernel": "linear"}
        case kernels.RBF(gamma):
            return {"kernel": "rbf", "gamma": gamma}
        case kernels.Polynomial(degree, gamma, coef0):
            return {"kernel": "poly", "degree": degree, "gamma": gamma, "coef0": coef0}
    return {}


def _libsvm(svm: Any) -> Any:
    shared = {"kernel": "precomputed"} if svm.kernel.is_pairwise else kernel_settings(svm.kernel)
    if not shared or _setting(svm, "intercept_mode") not in ("free", None):
        return None
    match svm:
        case svmqp.NuMargin():
            return sklearn_svm.NuSVC(nu=svm.nu, **shared)
        case svmqp.OneClass():
            return sklearn_svm.OneClassSVM(nu=svm.nu, **shared)
        case svmqp.NuRegression():
            return sklearn_svm.NuSVR(nu=svm.nu, C=svm.C, **shared)
        case svmqp.Regression(squared=False):
            return sklearn_svm.SVR(C=svm.C, epsilon=svm.epsilon, **shared)
    is_hinge = (_setting(svm, "loss"), _setting(svm, "penalty")) == (losses.Hinge(), "l2")
    is_pairwise = _scheme(svm) != "ovr"
    return sklearn_svm.SVC(C=_setting(svm, "C"), **shared) if is_hinge and is_pairwise else None


def _setting(svm: Any, name: str) -> Any:
    return svm.setting(name) if isinstance(svm, svmqp.ManyClasses) else getattr(svm, name, None)


def _scheme(svm: Any) -> str | None:
    return svm.multi_class if isinstance(svm, svmqp.ManyClasses) else None

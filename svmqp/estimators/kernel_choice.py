"""From scikit-learn's `kernel`, `degree`, `gamma` and `coef0` to a kernel object."""

from typing import Any

from svmqp.arrays import Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_count, as_number, check_choice
from svmqp.kernels import RBF, Custom, Kernel, Linear, Polynomial, Precomputed, Sigmoid, scale_gamma

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")


def is_pairwise(kernel: Any) -> bool:
    return kernel.is_pairwise if isinstance(kernel, Kernel) else bool(kernel == "precomputed")


def given_kernel(kernel: Any) -> Kernel | None:
    """The kernel, unless it is a formula that waits for its parameters."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(f"kernel is the class {kernel.__name__}. Call it to make a kernel.")
    if callable(kernel):
        return Custom(kernel)
    check_choice(kernel, "kernel", NAMES)
    return Precomputed() if kernel == "precomputed" else None


def chosen_kernel(
    kernel: Any, degree: Any, gamma: Any, coef0: Any, X: Points, weights: Vector
) -> Kernel:
    degree, coef0 = as_count(degree, "degree"), as_number(coef0, "coef0")
    if isinstance(gamma, str):
        check_choice(gamma, "gamma", ("scale", "auto"))
    else:
        gamma = as_number(gamma, "gamma", least=0)
    if isinstance(kernel, Kernel) and (degree, gamma, coef0) != (3, "scale", 0.0):
        raise InputError(
            f"{kernel!r} carries its own parameters, so degree, gamma and coef0 would have no "
            "effect. Set them on the kernel."
        )
    if (given := given_kernel(kernel)) is not None:
        return given
    if kernel == "linear":
        return Linear()
    if isinstance(gamma, str):
        gamma = scale_gamma(X, weights) if gamma == "scale" else 1 / X.shape[1]
    if kernel == "poly":
        return Polynomial(degree, gamma, coef0)
    return RBF(gamma) if kernel == "rbf" else Sigmoid(gamma, coef0)

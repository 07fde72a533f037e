"""From scikit-learn's `kernel`, `degree`, `gamma` and `coef0` to a kernel object."""

from functools import lru_cache
from typing import Any

from svmqp.arrays import Points, Vector
from svmqp.errors import InputError
from svmqp.inputs import as_number, check_choice
from svmqp.kernels import Custom, Kernel, Precomputed, scale_gamma
from svmqp.kernels.given import Verbatim
from svmqp.kernels.records import holds_records
from svmqp.phrases import Phrase
from svmqp.registry import KERNELS

# The estimators' own parameters, which a kernel that is chosen by name is given if it takes them.
SETTINGS = ("degree", "gamma", "coef0")


def is_pairwise(kernel: Any) -> bool:
    if isinstance(kernel, str):
        return kernel in KERNELS and issubclass(KERNELS[kernel], Precomputed)
    return isinstance(kernel, Kernel) and kernel.is_pairwise


def given_kernel(kernel: Any) -> Kernel | None:
    """The kernel, unless it is a formula that waits for its parameters."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(
            Phrase("{kernel} is the class {name}.", name=kernel.__name__),
            "Call it to make a kernel.",
        )
    if callable(kernel):
        return Custom(kernel)
    kind = _named(kernel)
    return None if _parameters(kind)[0] else kind()


def chosen_kernel(
    kernel: Any, degree: Any, gamma: Any, coef0: Any, X: Points, weights: Vector
) -> Kernel:
    degree, coef0 = as_number(degree, "degree", least=0), as_number(coef0, "coef0")
    if isinstance(gamma, str):
        check_choice(gamma, "gamma", ("scale", "auto"))
    else:
        gamma = as_number(gamma, "gamma", least=0)
    if isinstance(kernel, Kernel) and (degree, gamma, coef0) != (3, "scale", 0.0):
        raise InputError(
            Phrase(
                "{given!r} carries its own parameters, so {degree}, {gamma} and {coef0} would have "
                "no effect.",
                given=kernel,
            ),
            "Set them on the kernel.",
        )
    if (given := given_kernel(kernel)) is not None:
        return Verbatim(kernel) if given is not kernel and holds_records(X) else given
    kind = _named(kernel)
    if isinstance(gamma, str):
        gamma = scale_gamma(X, weights) if gamma == "scale" else 1 / X.shape[1]
    degree = int(degree) if degree.is_integer() else degree
    values = zip(SETTINGS, (degree, gamma, coef0), strict=True)
    return kind(**{name: value for name, value in values if name in _parameters(kind)[0]})


def _named(name: Any) -> type[Kernel]:
    """A registered kernel's class, if the estimators' parameters are enough to make one."""
    name = "polynomial" if isinstance(name, str) and name == "poly" else name
    if not isinstance(name, str) or name not in KERNELS:
        usable = (known for known, kind in KERNELS.items() if not _parameters(kind)[1])
        check_choice(name, "kernel", ("poly", *usable))
    kind: type[Kernel] = KERNELS[name]
    if lacking := _parameters(kind)[1]:
        raise InputError(
            f"The {name} kernel needs {lacking[0]}, which an estimator has no parameter for.",
            f"Give an object, as in kernel={kind.__name__}({lacking[0]}=...).",
        )
    return kind


@lru_cache(256)
def _parameters(kind: type[Kernel]) -> tuple[set[str], list[str]]:
    """Those that an estimator can give, and those that it lacks and that have no default."""
    required = [name for name, each in kind.parameters().items() if each.default is each.empty]
    return kind.parameters().keys() & SETTINGS, [name for name in required if name not in SETTINGS]

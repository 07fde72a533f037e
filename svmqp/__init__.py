"""Support vector machines as convex programs: exact, certified and fast.

Each name is imported when it is first used, so `import svmqp` itself loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "svms": "HardMargin SoftMargin NuMargin Regression NuRegression OneClass Variant",
    "builders": "hard_margin_primal soft_margin_primal kernel_dual primal dual matrices SVMProblem",
    "solving": "solve recover",
    "solution": "Solution",
    "certificate": "Certificate",
    "model": "Model load",
    "comparison": "compare Comparison",
    "verification": "verify verify_model Verdict",
    "proof": "prove Proof",
    "tuning": "regularization_path tune",
    "estimators": "SVC NuSVC LinearSVC SVR NuSVR OneClassSVM",
    "errors": (
        "SvmqpError InputError NotSeparableError NotConvexError BackendError TooLargeError "
        "NotOptimalWarning"
    ),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
_MODULES = ("kernels", "losses", "conventions", "plot", "testing")

__all__ = list(_HOME_OF)

if TYPE_CHECKING:  # The same table, for editors and type checkers.
    from svmqp.builders import (
        hard_margin_primal,
        soft_margin_primal,
        kernel_dual,
        primal,
        dual,
        matrices,
        SVMProblem,
    )
    from svmqp.certificate import Certificate
    from svmqp.comparison import compare, Comparison
    from svmqp.errors import (
        SvmqpError,
        InputError,
        NotSeparableError,
        NotConvexError,
        BackendError,
        TooLargeError,
        NotOptimalWarning,
    )
    from svmqp.estimators import SVC, NuSVC, LinearSVC, SVR, NuSVR, OneClassSVM
    from svmqp.model import Model, load
    from svmqp.proof import prove, Proof
    from svmqp.solution import Solution
    from svmqp.solving import solve, recover
    from svmqp.svms import (
        HardMargin,
        SoftMargin,
        NuMargin,
        Regression,
        NuRegression,
        OneClass,
        Variant,
    )
    from svmqp.tuning import regularization_path, tune
    from svmqp.verification import verify, verify_model, Verdict


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"svmqp.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'svmqp' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"svmqp.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOME_OF, *_MODULES])

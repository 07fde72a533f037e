"""The kinds of error and warning. Each message gives the cause, then the remedy."""

import numpy as np
from numpy.typing import NDArray


class SvmqpError(Exception):
    """The base of every error that svmqp raises."""


class InputError(SvmqpError, ValueError):
    """An argument or a file cannot be used as it is."""


class NotSeparableError(SvmqpError):
    """No hard margin exists.

    `witness` has a weight for each row. They sum to 1 in each class, and the two weighted means
    are one point, which lies in both classes' convex hulls. With no intercept the weights sum to
    1 over all rows, and the two classes' weighted sums are equal.
    """

    def __init__(self, message: str, witness: NDArray[np.float64]) -> None:
        super().__init__(message)
        self.witness = witness

    def __reduce__(self) -> tuple[type, tuple[str, NDArray[np.float64]]]:
        return type(self), (str(self), self.witness)


class NotConvexError(SvmqpError):
    """A kernel, or a term that was added, makes the problem non-convex."""


class BackendError(SvmqpError):
    """A CVXPY backend is missing, cannot take the problem, or failed on it."""


class TooLargeError(SvmqpError):
    """The work is past a stated limit, and was not started."""


class NotOptimalWarning(UserWarning):
    """The certificate did not close the gap. Its bounds still hold."""

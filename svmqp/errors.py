"""The kinds of error and warning. Each gives its cause, then its remedies."""

import inspect
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from svmqp.phrases import Message, Phrase


class _Explained(Exception):
    def __init__(self, cause: str, *remedies: str) -> None:
        super().__init__(Message(cause, *remedies))

    def __str__(self) -> str:
        return "".join(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.message), vars(self)

    @property
    def message(self) -> Message:
        return Message(self.args[0])

    @property
    def cause(self) -> Phrase:
        return self.message.cause

    @property
    def remedies(self) -> tuple[Phrase, ...]:
        """What to do about it. Each lists the `settings` that it names."""
        return self.message.remedies

    def within(self, place: str) -> Self:
        """This error, now opened by the file or the machine that it is about."""
        self.args = (self.message.within(place),)
        return self


def _rebuilt(kind: type[_Explained], message: Message) -> _Explained:
    """Without calling the constructor, whose arguments differ from one kind to another."""
    return kind.__new__(kind, message)


class SvmqpError(_Explained):
    """The base of every error that svmqp raises."""


class InputError(SvmqpError, ValueError):
    """An argument or a file cannot be used as it is."""


class NoDualError(InputError):
    """The problem is no QP, so it has no dual QP. The cause names the term."""


class NotSeparableError(SvmqpError):
    """No hard margin exists.

    `witness` has a weight for each row. They sum to 1 in each class, and the two weighted means
    are one point, which lies in both classes' convex hulls. With no intercept the weights sum to
    1 over all rows, and the two classes' weighted sums are equal.
    """

    def __init__(self, message: str, witness: NDArray[np.float64]) -> None:
        super().__init__(message)
        self.witness = witness


class InfeasibleError(SvmqpError):
    """No point meets all the constraints.

    `witness` has a weight for each constraint, with which they add up to a contradiction.
    """

    def __init__(self, cause: str, *remedies: str, witness: Any) -> None:
        super().__init__(cause, *remedies)
        self.witness = witness


class UnboundedError(SvmqpError):
    """The objective has no minimum. `witness` is a direction in which it falls for ever."""

    def __init__(self, cause: str, *remedies: str, witness: Any) -> None:
        super().__init__(cause, *remedies)
        self.witness = witness


class NotConvexError(SvmqpError):
    """A kernel, or a term that was added, makes the problem non-convex."""


class BackendError(SvmqpError):
    """A CVXPY backend is missing, cannot take the problem, or failed on it."""


class TooLargeError(SvmqpError):
    """The work is past a stated limit, and was not started."""


class NotOptimalWarning(_Explained, UserWarning):
    """The certificate did not close the gap. Its bounds still hold."""


def warn(warning: Warning | str, category: type[Warning] | None = None) -> None:
    """At the line that called into svmqp, however deep in it the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "svmqp":
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, category, stacklevel=level)

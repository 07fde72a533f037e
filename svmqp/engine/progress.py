"""The limits on time and rounds, progress reports, and the record of what a solve has done."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from svmqp.numerics.compiling import loading_seconds
from svmqp.parallel import abandoned
from svmqp.trace import Stop

REPORT_SECONDS = 0.2
UNHURRIED_SECONDS = 2.0

_watcher: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)
_most_iterations: ContextVar[float] = ContextVar("most_iterations", default=math.inf)


@contextmanager
def watching(report: Callable[[float], None]) -> Iterator[None]:
    """Have this thread's solves call `report` with an estimated gap, a few times a second."""
    token = _watcher.set(report)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def limited_to(iterations: float) -> Iterator[None]:
    """End each of this thread's solves after so many rounds, as if its time had run out."""
    token = _most_iterations.set(iterations)
    try:
        yield
    finally:
        _most_iterations.reset(token)


class Clock:
    def __init__(self, time_limit: float | None = None) -> None:
        self._started = self._reported = time.monotonic()
        self._loaded = loading_seconds()
        self._deadline = self._started + (math.inf if time_limit is None else time_limit)
        self.iterations, self._most_iterations = 0, _most_iterations.get()

    @property
    def elapsed(self) -> float:
        """The time since the start, less any spent on compiling and loading machine code."""
        return max(time.monotonic() - self._started - (loading_seconds() - self._loaded), 0.0)

    @property
    def remaining(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def is_unhurried(self) -> bool:
        """Whether a small solve may run to its end with no look at the time."""
        return self.remaining > UNHURRIED_SECONDS

    def admits(self, rounds: int) -> bool:
        """Count these rounds, which have been taken already, unless they were too many."""
        is_within = self.iterations + rounds <= self._most_iterations
        self.iterations += rounds * is_within
        return is_within

    def reserve(self, seconds: float) -> None:
        """Count the time as up, if no more is left than work that must follow will take."""
        if self.remaining <= seconds:
            self._deadline = self._started

    def allows(self, estimate_gap: Callable[[], float]) -> bool:
        """Whether another round may begin. Counts it, and reports to anyone who is watching."""
        if self.iterations >= self._most_iterations or ((end := abandoned.get()) and end.is_set()):
            self._deadline = self._started
        now = time.monotonic()
        if now - self._reported > REPORT_SECONDS and (report := _watcher.get()) is not None:
            self._reported = now
            report(estimate_gap())
        self.iterations += now < self._deadline
        return now < self._deadline


@dataclass
class Run:
    """One solve's clock, and what it has done so far."""

    clock: Clock
    #: The gap that is aimed for; 0 where nothing may be traded for it.
    aim: float = 0.0
    route: list[str] = field(default_factory=list)
    #: The limits on iterations and work that it has met.
    limits: set[Stop] = field(default_factory=set)
    #: Multiply-adds in Decimal.
    decimal_work: float = 0.0

    def log(self, method: str) -> None:
        if self.route[-1:] != [method]:
            self.route.append(method)

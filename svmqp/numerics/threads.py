"""Threads: how many this process may use, and spreading a loop over them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

# In multiply-adds. Waking a thread costs about as much as the first; a piece no longer than the
# second ends soon enough for Ctrl-C to be answered.
WORTH_A_THREAD = 4e6
LONGEST_PIECE = 2e9
# Past this, smaller pieces pay for themselves by keeping a slow thread from holding up the rest.
WORTH_BALANCING = 2e8
# The limits that count where threadpoolctl finds no BLAS, as with Apple's Accelerate.
LIMIT_VARIABLES = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

T = TypeVar("T")

_lock = threading.Lock()
_alone = ContextVar("alone", default=False)


class _Hold:
    """Keeps the libraries whose limit is process-wide at one thread, until the last release."""

    is_per_thread = False

    def __init__(self) -> None:
        self._holders = 0
        self._saved: list[int] = []

    def limits(self) -> list[int]:
        """What the libraries are allowed, but for this hold."""
        if self._holders:
            return self._saved
        return [library.num_threads for library in _libraries(self.is_per_thread)]

    def acquire(self) -> None:
        if not self._holders:
            self._saved = self.limits()
            self._set([1] * len(self._saved))
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._set(self._saved)

    def release_all(self) -> None:
        while self._holders:
            self.release()

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(_libraries(self.is_per_thread), counts, strict=True):
            library.set_num_threads(count)
        # Only the first thread to set OpenBLAS may set it again, and the last holder may differ.
        OpenBLASController.clear_controlling_thread()


class _ThreadHold(_Hold, threading.local):
    """The same for the libraries that keep a limit for each thread."""

    is_per_thread = True


_process_hold, _thread_hold = _Hold(), _ThreadHold()


@cache
def _libraries(per_thread: bool) -> list[LibController]:
    """A BLAS built without threads, such as SCS's, always reports one, which is nobody's limit."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if library.info().get("threading_layer") not in ("disabled", "sequential")
        and _limit_is_per_thread(library) == per_thread
    ]


def _limit_is_per_thread(library: LibController) -> bool:
    """As threadpoolctl sets it. Visual C++'s OpenMP has one limit for the whole process."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and os.name != "nt"
    return bool(library.internal_api == "mkl")


@cache
def _pool() -> ThreadPoolExecutor:
    # These threads run nothing but slices of loops, so their own hold is never released.
    return ThreadPoolExecutor(os.cpu_count(), "svmqp", initializer=lambda: _thread_hold.acquire())


def thread_count() -> int:
    """As many as BLAS is allowed, so `threadpoolctl` and joblib's limits apply here too."""
    if _alone.get():
        return 1
    with _lock:
        limits = _process_hold.limits() + _thread_hold.limits()
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([*(limits or _environment_limits()), cpus or 1])


def _environment_limits() -> list[int]:
    """OpenMP's variable may list a count for each level of nesting, outermost first."""
    values = [os.environ.get(name, "").split(",")[0].strip() for name in LIMIT_VARIABLES]
    return [int(value) for value in values if value.isdecimal() and int(value)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS at one thread, as its idle threads spin on the cores that ours need."""
    with _lock:
        _process_hold.acquire()
        _thread_hold.acquire()
    try:
        yield
    finally:
        with _lock:
            _thread_hold.release()
            _process_hold.release()


@contextmanager
def one_thread() -> Iterator[None]:
    """For a task that shares the machine with others like it: keep its loops on this thread."""
    token = _alone.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _alone.reset(token)


def spread(
    task: Callable[[slice], None], count: int, cost: float, step: int = 1, shares: int = 1
) -> None:
    """Run `task` on slices that cover range(count) and start at multiples of `step`.

    `cost` is the whole loop's, in multiply-adds; where that falls unevenly, ask for many `shares`.
    Tasks write to separate places, so the result does not depend on which thread took which slice.
    """
    if cost < WORTH_A_THREAD or count <= step:
        task(slice(0, count))
        return
    threads = thread_count()
    pieces = max(cost / LONGEST_PIECE, threads * (4 if cost > WORTH_BALANCING else 1), shares)
    length = step * int(-(-count // (pieces * step)))
    queue = deque(slice(at, min(at + length, count)) for at in range(0, count, length))

    def work() -> None:
        try:
            while (piece := _next(queue)) is not None:
                task(piece)
        finally:
            queue.clear()

    helpers = [_pool().submit(work) for _ in range(min(threads, len(queue)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def in_parts(part: Callable[[slice], T], count: int, parts: int, cost: float) -> list[T]:
    """The results on so many even slices of range(count), whatever the number of threads."""
    if parts < 2:
        return [part(slice(None))]
    results: dict[int, T] = {}

    def task(share: slice) -> None:
        for at in range(parts)[share]:
            results[at] = part(slice(at * count // parts, (at + 1) * count // parts))

    spread(task, parts, cost)
    return [results[at] for at in range(parts)]


def _next(queue: deque[slice]) -> slice | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and so none of their holds."""
    global _lock
    _lock = threading.Lock()
    _process_hold.release_all()
    _thread_hold.release_all()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)

"""Threads: how many this process may use, and spreading a loop over them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

# In multiply-adds. Waking a thread costs about as much as the first; a piece no longer than the
# second ends soon enough for Ctrl-C to be answered.
WORTH_A_THREAD = 4e6
LONGEST_PIECE = 2e9
# Past this, smaller pieces pay for themselves by keeping a slow thread from holding up the rest.
WORTH_BALANCING = 2e8

_lock = threading.Lock()
_holders = 0
_allowed: list[int] = []
_alone = ContextVar("alone", default=False)


@cache
def _libraries() -> list[LibController]:
    controllers: list[LibController] = (
        ThreadpoolController().select(user_api="blas").lib_controllers
    )
    return controllers


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="svmqp")


def thread_count() -> int:
    """As many as BLAS is allowed, so `threadpoolctl` and joblib's limits apply here too."""
    if _alone.get():
        return 1
    with _lock:
        limits = _allowed if _holders else [library.num_threads for library in _libraries()]
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([*limits, cpus or 1])


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS at one thread, as its idle threads spin on the cores that ours need.

    The setting is global, so it is restored when the last of any concurrent holders leaves.
    """
    global _holders
    with _lock:
        if not _holders:
            _allowed[:] = [library.num_threads for library in _libraries()]
            _set_blas_threads([1] * len(_allowed))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _set_blas_threads(_allowed)


@contextmanager
def one_thread() -> Iterator[None]:
    """For a task that shares the machine with others like it: keep its loops on this thread."""
    token = _alone.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _alone.reset(token)


def spread(task: Callable[[slice], None], count: int, cost: float, step: int = 1) -> None:
    """Run `task` on slices that cover range(count) and start at multiples of `step`.

    `cost` is the whole loop's, in multiply-adds. Tasks write to separate places, so the result does
    not depend on which thread took which slice.
    """
    if cost < WORTH_A_THREAD or count <= step:
        task(slice(0, count))
        return
    threads = thread_count()
    pieces = max(cost / LONGEST_PIECE, threads * (4 if cost > WORTH_BALANCING else 1))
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


def _next(queue: deque[slice]) -> slice | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
    # Only the first thread to set OpenBLAS may set it again, and the last holder may be another.
    OpenBLASController.clear_controlling_thread()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and so none of their holds."""
    global _lock, _holders
    if _holders:
        _set_blas_threads(_allowed)
    _lock, _holders = threading.Lock(), 0
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)

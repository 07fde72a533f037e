"""Independent tasks on the same data, run here or wherever joblib is configured to."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from numbers import Integral
from threading import Event
from typing import Any, TypeVar

from svmqp.errors import InputError
from svmqp.numerics.threads import one_thread, serial_blas, thread_count
from svmqp.phrases import Phrase

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

#: Is set once nobody waits for this thread's task any more.
abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def worker_count(n_jobs: int | None) -> int:
    """joblib's reading of n_jobs. If nobody has imported joblib, nobody has configured it."""
    _check_count(n_jobs)
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):
        return 1
    import joblib

    return int(joblib.effective_n_jobs(n_jobs))


def _check_count(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            Phrase("{n_jobs} is {count!r}.", count=n_jobs), "Give a count, or -1 for every core."
        )


def has_cluster(n_jobs: int | None) -> bool:
    """Whether tasks would go to other computers."""
    if worker_count(n_jobs) == 1:
        return False
    from joblib.parallel import get_active_backend

    return hasattr(get_active_backend()[0], "client")


def run_on_threads(
    task: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """For compiled tasks, which need no processes. With no `n_jobs`, every thread is used."""
    threads = min(thread_count() if n_jobs is None else worker_count(n_jobs), len(items))
    return list(_side_by_side(task, items, threads) if threads > 1 else map(task, items))


def run_tasks(
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    n_jobs: int | None,
    most_threads: int = 1,
) -> Iterator[Result]:
    """`task(shared, item)` for each item, in order. A cluster is sent `shared` only once.

    If neither `n_jobs` nor joblib asks for workers, up to `most_threads` tasks run side by side.
    """
    _check_count(n_jobs)
    if len(items) <= 1 or worker_count(n_jobs) == 1:
        threads = min(most_threads, len(items), thread_count()) if most_threads > 1 else 1
        if n_jobs is None and threads > 1:
            yield from _side_by_side(partial(task, shared), items, threads)
        else:
            yield from (task(shared, item) for item in items)
        return
    from joblib.parallel import Parallel, delayed, get_active_backend

    backend, _ = get_active_backend()
    client = getattr(backend, "client", None)
    handle = shared if client is None else _upload(client, shared)
    # joblib itself divides the cores among the processes that it starts.
    alone = client is not None or getattr(backend, "uses_threads", False)
    return_as = "generator" if backend.supports_return_generator else "list"
    yield from Parallel(n_jobs, return_as=return_as)(
        delayed(_run_alone)(task, handle, item) if alone else delayed(task)(handle, item)
        for item in items
    )


def _side_by_side(
    task: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """After an error or Ctrl-C, the tasks that have begun find that they are `abandoned`."""
    context, ended = copy_context(), Event()
    context.run(abandoned.set, ended)
    with serial_blas(), ThreadPoolExecutor(threads, "svmqp") as pool:
        try:
            yield from pool.map(lambda item: context.copy().run(_run_alone, task, item), items)
        finally:
            ended.set()


def _run_alone(task: Callable[..., Result], *arguments: Any) -> Result:
    with one_thread():
        return task(*arguments)


class _Parcel:
    """Hides its contents from Dask, which would search containers for keys and futures."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def open(self) -> Any:
        return self.contents


def _upload(client: Any, shared: Any) -> Any:
    """A Dask future of `shared`.

    Scattered data dies with the worker that holds it. A task's result is made again from the
    scheduler's copy, so the data goes as a task, though Dask warns of a large one.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Parcel.open, _Parcel(shared), pure=False)

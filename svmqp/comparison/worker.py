"""A process to run backends in, since one that crashes or never returns can only be killed.

It is started by loky, which does not run the main script again and which pickles lambdas.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import Pipe, current_process
from typing import Any, Self, TypeVar, cast

from joblib.externals.loky.backend.process import LokyProcess
from joblib.externals.loky.backend.reduction import dumps

from svmqp.errors import (
    BackendError,
    InfeasibleError,
    NotSeparableError,
    SvmqpError,
    UnboundedError,
)
from svmqp.phrases import Phrase

# For what no time limit covers: starting Python, importing, and compiling one function.
SETUP_SECONDS = 120.0

Result = TypeVar("Result")
#: Called by a task to say how many seconds may pass before it is next heard from.
Allow = Callable[[float | None], None]


class OverrunError(BackendError):
    """The task outlasted what it had asked for, and was killed."""


class Worker:
    """Runs one task at a time. After a crash or an overrun, the next task gets a new process."""

    def __init__(self, *modules: str) -> None:
        self._modules = modules
        self._process: Any = None
        self._ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin importing `modules`, without waiting."""
        if self._process is None:
            self._pipe, theirs = Pipe()
            with theirs, _allowed_children():
                self._process = LokyProcess(
                    target=_serve, args=(theirs, self._modules, os.getpid())
                )
                self._process.start()

    def wait(self) -> None:
        """Return once the imports are done, or have failed."""
        if not self._ready:
            self._pipe.poll(SETUP_SECONDS)

    def stop(self) -> None:
        process, self._process, self._ready = self._process, None, False
        if process is not None:
            if process.is_alive():
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                process.join()
            self._pipe.close()

    def call(self, task: Callable[[Allow], Result]) -> Result:
        """`task(allow)` in the worker. What it raises comes back, by `explained`."""
        try:
            message = dumps(task, protocol=pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            raise BackendError(
                f"This SVM cannot be sent to a worker process ({error}).",
                Phrase("Use {solve} on it."),
            ) from error
        try:
            self.start()
            self._ready = self._ready or self._reply()
            self._pipe.send_bytes(message)
            result: Result = self._reply()
        except (EOFError, ConnectionError):
            self._process.join(1)
            code = self._process.exitcode
            self.stop()
            cause = signal.strsignal(-code) if code and code < 0 else f"exit code {code}"
            raise BackendError(f"The solver's process crashed ({cause}).") from None
        return result

    def _reply(self) -> Any:
        kind, content = "allow", cast(Any, SETUP_SECONDS)
        while kind == "allow":
            if not self._pipe.poll(content):
                self.stop()
                raise OverrunError(f"No answer within {content:g} s, so it was stopped.")
            kind, content = self._pipe.recv()
        if kind == "error":
            raise content
        return content


def explained(error: Exception) -> SvmqpError:
    """As a plain `BackendError`, which unpickles with no import, unless its kind gives a status."""
    if isinstance(error, NotSeparableError | InfeasibleError | UnboundedError | OverrunError):
        return error
    is_ours = isinstance(error, SvmqpError)
    return BackendError(error.args[0] if is_ours else f"{type(error).__name__}: {error}")


@contextmanager
def _allowed_children() -> Iterator[None]:
    """A `Pool`'s process is a daemon, which may start none lest it leave them orphans.

    A worker ends with its parent, so it is let through.
    """
    parent = current_process()
    was_daemon, parent.daemon = parent.daemon, False
    try:
        yield
    finally:
        parent.daemon = was_daemon


def _serve(pipe: Any, modules: tuple[str, ...], parent: int) -> None:
    # Ctrl-C is the parent's to answer, and a backend's chatter must not reach the parent's output.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    for module in modules:
        import_module(module)
    sending = threading.Lock()

    def send(kind: str, content: Any) -> None:
        with sending:
            pipe.send_bytes(dumps((kind, content)))

    with suppress(EOFError, ConnectionError):  # The parent has gone.
        send("result", True)
        while message := pipe.recv_bytes():
            try:
                task = pickle.loads(message)
                send("result", task(lambda seconds: send("allow", seconds)))
            except Exception as error:
                send("error", explained(error))


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its worker. On POSIX, an orphan's parent changes."""
    while os.name != "posix" or os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)

"""Keeping a backend's native code from spoiling the program's output, or ignoring Ctrl-C."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout

from svmqp.cli.options import SolveOptions
from svmqp.cli.settings import Settings, names_backend


@contextmanager
def contained(options: SolveOptions, grid: Sequence[Settings]) -> Iterator[None]:
    """Where a backend may run, its log goes to standard error, and Ctrl-C ends it at once."""
    has_no_qp = any(s.get("loss") == "logistic" or s.get("penalty") == "l1" for s in grid)
    with ExitStack() as stack:
        if has_no_qp or names_backend(options):
            sys.stdout.flush()
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.callback(os.close, output := os.dup(1))
            stack.callback(os.dup2, output, 1)
            os.dup2(2, 1)
            # Python's handler waits for native code to return. It is needed only to stop workers.
            if options.jobs is None and _has_usual_handler():
                stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
                signal.signal(signal.SIGINT, signal.SIG_DFL)
        yield


def _has_usual_handler() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler

"""All that is printed. Results go to standard output, and everything else to standard error."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.cli.options import SolveOptions
from svmqp.cli.spelling import spelt
from svmqp.display import for_json
from svmqp.errors import SvmqpError
from svmqp.inputs import printable
from svmqp.svms import Problem
from svmqp.tables import Table


def tell(kind: str, *messages: str) -> None:
    for message in messages:
        print(f"{kind}: {printable(spelt(message))}", file=sys.stderr)


def json_text(value: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(_as_json(value), indent=2, allow_nan=False)


def show_json(value: Any) -> None:
    print(json_text(value))


def show_table(table: Table) -> None:
    print(replace(table, rows=[list(map(spelt, row)) for row in table.rows]).text())


def show_pairs(pairs: Mapping[str, str | None]) -> None:
    show_table(Table([(name, text) for name, text in pairs.items() if text is not None]))


def needs_cvxpy(problem: Problem) -> bool:
    from svmqp.recovery.primal import stated_form

    with suppress(SvmqpError):  # The solve will report it.
        return stated_form(problem.machines()[0].svm) is None
    return False


@contextmanager
def contained(options: SolveOptions, problem: Problem) -> Iterator[None]:
    """Where a backend may run, its log goes to standard error, and Ctrl-C ends it at once."""
    with ExitStack() as stack:
        if options.names_backend or needs_cvxpy(problem):
            sys.stdout.flush()
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.callback(os.close, output := os.dup(1))
            stack.callback(os.dup2, output, 1)
            os.dup2(2, 1)
            # Python's handler waits for native code to return. It is needed only to stop workers.
            is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
            is_main = threading.current_thread() is threading.main_thread()
            if options.n_jobs is None and is_usual and is_main:
                stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
                signal.signal(signal.SIGINT, signal.SIG_DFL)
        yield


@contextmanager
def progress(title: str, tol: float | None = None) -> Iterator[Callable[[str], None]]:
    """On a terminal, a passing line with the time, the engine's gap and whatever else is said.

    Its bar counts the digits by which the gap has closed, out of those that `tol` asks for.
    """
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from svmqp.certificate import DEFAULT_TOL
    from svmqp.engine import watching

    def show(gap: float) -> None:
        share = np.log(np.clip(gap, 1e-300, 1)) / np.log(min(tol or DEFAULT_TOL, 0.1))
        # The certificate is still to come, and a full bar would stop the clock.
        line.update(task, total=1, completed=min(np.nan_to_num(share), 0.95), gap=f"gap {gap:.1e}")

    text = TextColumn("{task.description}  {task.fields[gap]}", markup=False)
    columns = (BarColumn(24), TimeElapsedColumn(), text)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as line:
        console.show_cursor()  # Ctrl-C in a backend leaves no chance to restore it.
        task = line.add_task(title, total=None, gap="")
        with watching(show):
            yield lambda text: line.update(task, description=printable(text), gap="")


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, str):
        return spelt(value) if type(value) is not str else value
    return for_json(value) if value is None or isinstance(value, int | float) else str(value)

"""A fit under `max_iter`, `time_limit` or `verbose`, which each machine's worker has to apply."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from svmqp.engine.progress import limited_to, watching
from svmqp.errors import NotOptimalWarning, warn
from svmqp.inputs import as_number, printable
from svmqp.phrases import Phrase
from svmqp.results import Fit, Solution
from svmqp.solving import kept, solve_quietly, warn_unless_optimal
from svmqp.svms import Machine, Problem
from svmqp.trace import Stop


class StoppedEarlyWarning(NotOptimalWarning, ConvergenceWarning):  # type: ignore[misc]
    """A limit that the user set has ended a fit. A filter for either base class catches it."""


def limited_fit(
    problem: Problem,
    max_iter: float,
    time_limit: float | None,
    verbose: bool,
    n_jobs: int | None,
    **options: Any,
) -> Fit:
    """`max_iter` is for each machine, and `time_limit` for them all."""
    deadline = math.inf
    if time_limit not in (None, math.inf):
        # Unlike a monotonic clock, the time of day means the same on another computer.
        deadline = time.time() + as_number(time_limit, "time_limit", least=0)
    task = partial(_solve_machine, max_iter, deadline, verbose, options)
    fit = Fit(problem, problem.each_machine(task, n_jobs))
    stopped = [each for each in fit.detached_solutions if each.status == "user_limit"]
    if not stopped:
        warn_unless_optimal(fit)
        return fit
    is_late = any(each.trace.stopped == Stop.TIME_LIMIT for each in stopped)
    limit = Phrase("{time_limit}" if is_late else "{max_iter}")
    cause = Phrase(
        "The fit reached {limit} with a gap of {gap:.1e}, and is not certified.",
        limit=limit,
        gap=fit.gap,
    )
    remedy = Phrase("Raise {limit}, or leave it out.", limit=limit)
    warn(StoppedEarlyWarning(cause, remedy))
    return fit


def _solve_machine(
    max_iter: float, deadline: float, verbose: bool, options: dict[str, Any], machine: Machine
) -> Solution:
    def say(text: str) -> None:
        print(printable(": ".join(filter(None, ["svmqp", machine.name, text]))), flush=True)

    progress = watching(lambda gap: say(f"gap about {gap:.1e}")) if verbose else nullcontext()
    with limited_to(max_iter), progress:
        remaining = max(deadline - time.time(), 0.0)
        solution = solve_quietly(machine.svm, time_limit=remaining, **options)
    trace = solution.trace
    if trace.stopped == Stop.TIME_LIMIT and time.time() < deadline:
        trace = replace(trace, stopped=Stop.ITERATION_LIMIT.value)
    if verbose:
        say(
            f"{solution.status}, gap {solution.shown_gap:.1e}, objective "
            f"{solution.objective:.10g}, iterations {trace.iterations}"
        )
    return kept(machine, replace(solution, trace=trace))

"""`fit`: solve every machine of a problem."""

import warnings
from typing import Any

from svmqp.errors import InputError, NotOptimalWarning, SvmqpError
from svmqp.multiclass.problem import ManyClasses, Problem
from svmqp.multiclass.result import Fit
from svmqp.multiclass.tasks import check_n_jobs, run_tasks
from svmqp.solution import Detached, detach
from svmqp.solving import solve, solve_quietly


def fit(problem: Problem, *, n_jobs: int | None = None, **options: Any) -> Fit:
    """Solve any noun, `Variant` or `ManyClasses`. `options` go to `solve`, for each machine.

    The machines are joblib tasks, so `n_jobs` and `joblib.parallel_config` apply.
    """
    if not isinstance(problem, ManyClasses):
        check_n_jobs(n_jobs)
        return Fit(problem, [detach(solve(problem, **options))])
    if options.get("start") is not None:
        raise InputError("start is for one machine. Use regularization_path for warm starts.")
    machines = range(len(problem.machines))
    result = Fit(problem, list(run_tasks(_solve_machine, (problem, options), machines, n_jobs)))
    warn_of_machines(result)
    return result


def warn_of_machines(result: Fit) -> None:
    """One warning for all the machines, given here, as a worker's own would be lost."""
    short = [machine for machine, status in enumerate(result.statuses) if status != "optimal"]
    if short and isinstance(result.problem, ManyClasses):
        warnings.warn(
            f"{len(short)} of {len(result.statuses)} machines are not certified, the first being "
            f"{result.problem.name(short[0])} ({result.status}); the largest gap is "
            f"{result.gap:.1e}. Solve solutions[{short[0]}].svm alone for the cause.",
            NotOptimalWarning,
            stacklevel=3,
        )


def _solve_machine(shared: tuple[ManyClasses, dict[str, Any]], machine: int) -> Detached:
    problem, options = shared
    svm = problem.subproblem(machine)
    try:
        return detach(solve_quietly(svm, **options))
    except SvmqpError as error:
        raise problem.blamed(machine, error) from None

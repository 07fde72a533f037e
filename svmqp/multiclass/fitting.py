"""`fit`: solve every machine of a problem."""

from typing import Any

from svmqp.multiclass.problem import ManyClasses, Problem
from svmqp.multiclass.result import Detached, Fit, detach
from svmqp.multiclass.tasks import run_tasks
from svmqp.solving import solve


def fit(problem: Problem, *, n_jobs: int | None = None, **options: Any) -> Fit:
    """Solve any noun, `Variant` or `ManyClasses`. `options` go to `solve`, for each machine.

    The machines are joblib tasks, so `n_jobs` and `joblib.parallel_config` apply.
    """
    if not isinstance(problem, ManyClasses):
        return Fit(problem, [detach(solve(problem, **options))])
    machines = range(len(problem.machines))
    return Fit(problem, list(run_tasks(_solve_machine, (problem, options), machines, n_jobs)))


def _solve_machine(shared: tuple[ManyClasses, dict[str, Any]], machine: int) -> Detached:
    problem, options = shared
    svm = problem.subproblem(machine)
    with problem.blaming(machine):
        return detach(solve(svm, **options))

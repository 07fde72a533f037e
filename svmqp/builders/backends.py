"""Running a CVXPY backend, and saying so when it cannot be run or fails."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cvxpy as cp
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS

from svmqp.builders.problem import SVMProblem, stated
from svmqp.errors import BackendError

# OSQP refuses a limit of zero, and SCS reads it as none.
SHORTEST_LIMIT = 1e-3
# An active-set method takes a few steps for each row. At this many, it is cycling.
STEPS_PER_ROW = 50


class Backend(NamedTuple):
    """A backend's own names for its options. One with no row here runs on its defaults."""

    time_limit: str | None = None
    tolerances: tuple[str, ...] = ()
    #: Options that make it hand over its last iterate when it stalls.
    always: tuple[tuple[str, Any], ...] = ()
    #: The smallest tolerance that it accepts.
    tightest: float = 0.0
    #: Its limit on steps, where it has none by default and can cycle for ever.
    step_limit: str | None = None
    #: Where it takes Ctrl-C for itself: whether a result says that it did.
    was_interrupted: Callable[[Any], bool] = lambda result: False


BACKENDS = {
    "CLARABEL": Backend(
        "time_limit", ("tol_gap_abs", "tol_gap_rel", "tol_feas"), (("accept_unknown", True),)
    ),
    "OSQP": Backend(
        "time_limit",
        ("eps_abs", "eps_rel"),
        was_interrupted=lambda result: result.info.status_val == 10,
    ),
    "ECOS": Backend(
        None,
        ("abstol", "reltol", "feastol"),
        was_interrupted=lambda result: result["info"]["exitFlag"] == -4,
    ),
    "SCS": Backend(
        "time_limit_secs",
        ("eps_abs", "eps_rel"),
        was_interrupted=lambda result: result["info"]["status_val"] == -5,
    ),
    "HIGHS": Backend(
        "time_limit",
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        tightest=1e-10,
        step_limit="qp_iteration_limit",
    ),
    "PIQP": Backend(None, ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")),
}


class BackendFailure(BackendError):
    """A backend gave no answer.

    `status` is what it claimed, such as "infeasible"; or "solver_error", "unsupported" or
    "not_installed".
    """

    def __init__(self, message: str, status: str = "solver_error") -> None:
        super().__init__(message)
        self.status = status


def check_installed(solver: str) -> None:
    if solver not in INSTALLED_SOLVERS:
        raise BackendFailure(
            f"The backend {solver!r} is not installed. Use one of {', '.join(INSTALLED_SOLVERS)}, "
            'or solver="auto".',
            "not_installed",
        )


def capable(problem: SVMProblem) -> list[str]:
    """The installed backends that can take this problem."""
    # ECOS_BB is ECOS inside a branch and bound, and adds nothing where there are no integers.
    names = [name for name in INSTALLED_SOLVERS if name != "ECOS_BB" or problem.is_mixed_integer()]
    return [name for name in names if _takes(problem, name)]


def run(
    problem: SVMProblem,
    solver: str,
    seconds: float,
    tolerance: float | None,
    options: Mapping[str, Any],
) -> None:
    """Solve quietly, as the certificate will judge the answer. The user's options come last."""
    backend = BACKENDS.get(solver, Backend())
    settings = dict(backend.always)
    if tolerance is not None:
        settings |= dict.fromkeys(backend.tolerances, max(tolerance, backend.tightest))
    if backend.step_limit:
        size = sum(part.size for part in (*problem.variables(), *problem.constraints))
        settings[backend.step_limit] = STEPS_PER_ROW * size
    if backend.time_limit and math.isfinite(seconds):
        settings[backend.time_limit] = max(seconds, SHORTEST_LIMIT)
    problem.is_quiet = True
    try:
        problem.solve(solver=solver, **(settings | dict(options)))
    except Exception as error:  # Each backend's wrapper has its own kinds.
        if problem.failed_result is not None and backend.was_interrupted(problem.failed_result):
            raise KeyboardInterrupt from None
        if not _takes(problem, solver):
            raise BackendFailure(
                f"{solver} cannot take this problem, as it lacks a cone that the terms need. Of "
                f"the installed backends, these can: {', '.join(capable(problem)) or 'none'}.",
                "unsupported",
            ) from None
        detail = "" if isinstance(error, cp.SolverError) and not options else f" ({error})"
        raise BackendFailure(f"{solver} failed{detail}. {remedy(problem)}") from error


def remedy(problem: SVMProblem) -> str:
    if stated(problem).svm.qp is not None:
        return 'Use solver="auto", which is exact at any scale, or standardise X.'
    return 'Standardise X, or try another backend; solver="auto" picks Clarabel.'


def _takes(problem: SVMProblem, solver: str) -> bool:
    try:
        # The public way, get_problem_data, would compile the whole problem for each backend.
        problem._construct_chain(solver=solver)
    except cp.SolverError:
        return False
    return True

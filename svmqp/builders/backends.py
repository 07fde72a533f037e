"""Running a CVXPY backend, and saying so when it cannot be run or fails."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cvxpy as cp

from svmqp.builders.cvxpy_internals import installed, takes
from svmqp.builders.problem import SVMProblem, stated
from svmqp.certificate.conjugates import has_conjugate_bound
from svmqp.errors import BackendError, warn
from svmqp.phrases import Message, Phrase

# OSQP refuses a limit of zero, and SCS reads it as none.
SHORTEST_LIMIT = 1e-3
# An active-set method takes a few steps for each row, or a hundred if the QP is degenerate. At this
# many, it is cycling.
STEPS_PER_ROW = 200
# Another backend inside a branch and bound, which adds nothing where there are no integers.
FOR_INTEGERS = ("ECOS_BB", "GLPK_MI")


class Backend(NamedTuple):
    """A backend's own names for its options. One with no row here runs on its defaults."""

    time_limit: str | None = None
    tolerances: tuple[str, ...] = ()
    #: The option that holds a dict of the above, where they are not options themselves.
    within: str | None = None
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
        "time_limit", ("tol_gap_abs", "tol_gap_rel", "tol_feas"), always=(("accept_unknown", True),)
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
    "MOSEK": Backend(
        "MSK_DPAR_OPTIMIZER_MAX_TIME",
        tuple(f"MSK_DPAR_INTPNT_CO_TOL_{name}" for name in ("PFEAS", "DFEAS", "REL_GAP")),
        within="mosek_params",
        always=(("accept_unknown", True),),
    ),
    "CPLEX": Backend(
        "timelimit",
        ("barrier.convergetol", "barrier.qcpconvergetol"),
        within="cplex_params",
        tightest=1e-12,
    ),
    "GUROBI": Backend("TimeLimit", ("BarConvTol", "BarQCPConvTol")),
    "SCIP": Backend("limits/time", within="scip_params"),
    "SCIPY": Backend("time_limit", within="scipy_options"),
    "CVXOPT": Backend(None, ("abstol", "reltol", "feastol"), tightest=1e-8),
    "COPT": Backend("TimeLimit"),
    "XPRESS": Backend("timelimit"),
    "QPALM": Backend("time_limit", ("eps_abs", "eps_rel")),
    "GLOP": Backend("time_limit_sec"),
    "PDLP": Backend("time_limit_sec"),
}


class BackendFailure(BackendError):
    """A backend gave no answer.

    `status` is what it claimed, such as "infeasible"; or "solver_error", "user_limit",
    "unsupported" or "not_installed".
    """

    def __init__(self, cause: str, *remedies: str, status: str = "solver_error") -> None:
        super().__init__(cause, *remedies)
        self.status = status


def check_installed(solver: str) -> None:
    if solver not in installed():
        raise BackendFailure(
            f"The backend {solver!r} is not installed.",
            f"Use one of {', '.join(installed())}.",
            Phrase('Or use {solver="auto"}.'),
            status="not_installed",
        )


def capable(problem: SVMProblem) -> list[str]:
    """The installed backends that can take this problem."""
    useless = () if problem.is_mixed_integer() else FOR_INTEGERS
    return [name for name in installed() if name not in useless and takes(problem, name)]


def for_integers(problem: SVMProblem) -> str:
    """An installed backend that can take this problem. ECOS_BB's branching is the least sure."""
    if not (names := sorted(capable(problem), key=lambda name: name == "ECOS_BB")):
        raise BackendFailure(
            "No installed backend takes these terms together with integer variables.",
            "Install SCIP, with pip install pyscipopt.",
            status="unsupported",
        )
    return names[0]


def run(
    problem: SVMProblem,
    solver: str,
    seconds: float,
    tolerance: float | None,
    options: Mapping[str, Any],
) -> None:
    """Solve quietly, as the certificate will judge the answer."""
    backend, started = BACKENDS.get(solver, Backend()), time.monotonic()
    if math.isfinite(seconds) and not backend.time_limit:
        cause = Phrase("{name} cannot be given a {time_limit}, and runs to its end.", name=solver)
        warn(UserWarning(Message(cause, Phrase('Use {solver="auto"}.'))))
    settings = _settings(backend, problem, seconds, tolerance, options)
    problem.is_quiet = True
    try:
        problem.solve(solver=solver, **settings)
    except Exception as error:  # Each backend's wrapper has its own kinds.
        if problem.failed_result is not None and backend.was_interrupted(problem.failed_result):
            raise KeyboardInterrupt from None
        if not takes(problem, solver):
            raise BackendFailure(
                f"{solver} cannot take this problem, as it lacks a cone that the terms need.",
                f"Of the installed backends, these can: {', '.join(capable(problem)) or 'none'}.",
                status="unsupported",
            ) from None
        if backend.time_limit and time.monotonic() - started >= seconds:
            raise out_of_time(solver) from error
        detail = "" if isinstance(error, cp.SolverError) and not options else f" ({error})"
        raise BackendFailure(f"{solver} failed{detail}.", *remedies(problem)) from error


def out_of_time(solver: str) -> BackendFailure:
    cause = Phrase("{name} had no answer within the {time_limit}.", name=solver)
    return BackendFailure(cause, "Raise it.", status="user_limit")


def remedies(problem: SVMProblem) -> tuple[str, ...]:
    if (svm := stated(problem).svm).qp is None and not has_conjugate_bound(svm):
        return (
            Phrase("Try {standardize=True}."),
            Phrase('Or try another backend; {solver="auto"} picks Clarabel.'),
        )
    return (
        Phrase('Use {solver="auto"}, which is exact at any scale.'),
        Phrase("Or try {standardize=True}."),
    )


def _settings(
    backend: Backend,
    problem: SVMProblem,
    seconds: float,
    tolerance: float | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The user's options come last, and replace only the limits that they name."""
    limits: dict[str, Any] = {}
    if tolerance is not None:
        limits |= dict.fromkeys(backend.tolerances, max(tolerance, backend.tightest))
    if backend.step_limit:
        size = sum(part.size for part in (*problem.variables(), *problem.constraints))
        limits[backend.step_limit] = STEPS_PER_ROW * size
    if backend.time_limit and math.isfinite(seconds):
        limits[backend.time_limit] = max(seconds, SHORTEST_LIMIT)
    if backend.within is None:
        return {**dict(backend.always), **limits, **options}
    inner = {**limits, **options.get(backend.within, {})}
    return {**dict(backend.always), **options, backend.within: inner}

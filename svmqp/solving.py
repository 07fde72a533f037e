"""`solve` and `recover`: the one place that picks a route.

Whatever needs CVXPY is imported where it is used, so that the engine's route never loads it.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from svmqp.certificate import DEFAULT_TOL
from svmqp.certificate.record import RESIDUAL_TOL
from svmqp.engine import Clock
from svmqp.errors import (
    BackendError,
    InputError,
    NoDualError,
    NotConvexError,
    NotOptimalWarning,
    SvmqpError,
    TooLargeError,
    warn,
)
from svmqp.inputs import as_matrix, as_number, as_vector, check_choice
from svmqp.kernels.monomials import monomials_of
from svmqp.numerics.rows import dense
from svmqp.phrases import Message, Phrase
from svmqp.qp import Candidate
from svmqp.recovery.concurrency import is_for_engine, threads_for
from svmqp.recovery.exact import exact_solution
from svmqp.recovery.primal import primal_solution, stated_form
from svmqp.recovery.shortfall import shortfall
from svmqp.recovery.stacked import SmallMachines, StackedFit, unsolved
from svmqp.results import Result, Solution, result_of
from svmqp.svms import SVM, Answer, Machine, ManyClasses, Noun, Problem, SoftMargin, check_problem

if TYPE_CHECKING:
    from svmqp.builders import SVMProblem

AUTO, ENGINE = "AUTO", "ENGINE"
FORMS = ("primal", "dual")
# It comes with CVXPY, and takes every cone.
DEFAULT_BACKEND = "CLARABEL"
# Where nothing can polish, the backend is asked for this share of the certificate's tolerance:
# its own tests are on a rescaled problem.
BACKEND_HEADROOM = 1e-4


@overload
def solve(svm: Noun, solver: str = ..., form: str | None = ..., **options: Any) -> Solution: ...
@overload
def solve(svm: Problem, solver: str = ..., form: str | None = ..., **options: Any) -> Result: ...
def solve(  # type: ignore[misc]
    svm: Problem,
    solver: str = "auto",
    form: str | None = None,
    *,
    polish: bool = True,
    tol: float | None = None,
    start: Any = None,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Solve an SVM, and certify the answer. Anything short of "optimal" warns.

    `solver` is "ENGINE", a CVXPY backend, or "auto": the engine, or Clarabel for terms that
    make no QP or where the primal is asked for. A backend's `form` is by default the
    dual for a kernel and the primal for explicit features. Its answer is finished to the exact
    optimum unless `polish` is false, and `solver_options` go to it as they are.

    `tol` is the relative gap that counts as optimal: by default 1e-9, or 1e-6 where there is no QP.
    `start`, for the engine, is a `Solution` on the same rows, or an α. After `time_limit` seconds
    the best answer so far is certified, but a backend cannot be interrupted while it factors
    a matrix, nor ECOS and PIQP at all.

    Many classes give a `Fit`. The options then apply to each machine, and `n_jobs` spreads those.
    """
    check_problem(svm)
    if start is not None and len(svm.machines()) > 1:
        raise InputError("start is for one machine.", "Use regularization_path for warm starts.")
    options = {"polish": polish, "tol": tol, "start": start, "time_limit": time_limit}
    options |= {"solver": solver, "form": form, "solver_options": solver_options}
    result = with_monomials_tried(solve_machines(svm, options, n_jobs), options, n_jobs)
    warn_unless_optimal(result)
    return result


def solve_machines(
    problem: Problem,
    options: Mapping[str, Any],
    n_jobs: int | None,
    small: SmallMachines | None = None,
) -> Result:
    """`solve` with no warning: the small machines in stacks, and the others singly."""
    small = small or small_machines(problem, options)
    stacks = small.solved(n_jobs) if small else []
    left = unsolved(problem, stacks)
    threads = threads_for(problem, options) if len(left) > 1 else 1
    is_shared = problem.multi_class == "ovr" and len(left) > 1 and problem.kernel.is_formula
    with problem.gram.tiles.caching() if is_shared else nullcontext():
        solutions = problem.each_machine(partial(_solve_machine, options), n_jobs, left, threads)
    if stacks:
        return StackedFit(problem, stacks, dict(zip(left, solutions, strict=True)))
    return result_of(problem, solutions)


def small_machines(problem: Problem, options: Mapping[str, Any]) -> SmallMachines | None:
    """Those that the compiled loop is to take, if there are any."""
    tol = checked_tol(options.get("tol")) or DEFAULT_TOL
    if not (isinstance(problem, ManyClasses) and is_for_engine(options)):
        return None
    small = SmallMachines(problem, tol)
    return small if _clock(options.get("time_limit")).is_unhurried and len(small.numbers) else None


def solve_quietly(
    svm: Noun,
    solver: str = "auto",
    form: str | None = None,
    *,
    polish: bool = True,
    tol: float | None = None,
    start: Any = None,
    time_limit: float | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Solution:
    """`solve` for one machine and with no warning, for a caller that reports many at once."""
    clock = _clock(time_limit)
    solver, tol = checked_solver(solver, form), checked_tol(tol)
    backend = partial(_through_backend, svm, form, polish, tol, clock, solver_options)
    own = stated_form(svm)
    # With no dual of its own, a problem is for the engine unless a backend's options are given.
    is_for_backend = form not in (None, own or "dual") or (solver_options and own != "dual")
    if solver != ENGINE and (solver != AUTO or form == "primal" or is_for_backend):
        if start is not None:
            raise InputError(
                "Only the engine takes a start, and this is for a backend.", "Leave it out."
            )
        solution = backend(solver)
    elif solver_options:
        raise InputError(
            Phrase("The engine takes no {solver_options}."),
            Phrase("Use {tol}, or name a {solver}."),
        )
    elif is_for_backend:
        raise InputError(
            f"The engine solves this problem's {own or 'dual'}, but the {form} was asked for.",
            Phrase('Use {solver="auto"}.'),
        )
    elif own is None:
        fallback = partial(backend, AUTO) if solver == AUTO and not form else None
        solution = _by_derivation(svm, start, tol or DEFAULT_TOL, clock, fallback)
    elif isinstance(svm, SoftMargin) and own == "primal":
        solution = primal_solution(svm, _starting_point(svm, start), tol or DEFAULT_TOL, clock)
    else:
        point = _starting_point(svm.base, start)
        solution = exact_solution(svm.base, point, tol or DEFAULT_TOL, clock)
    svm.check_scores(solution.scores)
    return solution


def with_monomials_tried(result: Result, options: Mapping[str, Any], n_jobs: int | None) -> Result:
    """A polynomial's certified result on its monomials, if this one is not certified.

    A large C can make α cancel where the kernel's values alone did not foretell it. The whole
    problem is solved again, as a model's machines must all have weights or all have α.
    """
    if result.status != "optimal_inaccurate" or not is_for_engine(options):
        return result
    problem, limit = result.problem, options.get("time_limit")
    if (kernel := monomials_of(problem.gram.kernel, problem.X)) is None:
        return result
    left = None if limit is None else max(limit - result.seconds, 0.0)
    again = solve_machines(problem.replace(kernel=kernel), {**options, "time_limit": left}, n_jobs)
    return again if again.status == "optimal" else result


def kept(machine: Machine, solution: Solution) -> Solution:
    """One of many machines' solutions is kept without its own copy of the rows."""
    return solution.detached() if machine.name else solution


def warn_unless_optimal(result: Result) -> None:
    """One warning for all the machines, given here, as a worker's own would be lost."""
    if result.status == "optimal":
        return
    solutions = result.detached_solutions
    short = [m for m, each in enumerate(solutions) if each.status != "optimal"]
    machine = result.problem.machines()[short[0]]
    message = Message(shortfall(solutions[short[0]].on(machine.svm)))
    if machine.name:
        count = f"{len(short)} of {len(solutions)} machines are not certified"
        message = message.within(f"{count}, the first being {machine.name}")
    warn(NotOptimalWarning(message))


def recover(problem: "SVMProblem", *, polish: bool = True, tol: float | None = None) -> Solution:
    """w, b and α from the last solve of a builder's problem. Anything short of "optimal" warns.

    The backend's answer is finished to the exact optimum, and `.raw` keeps it as it was. With
    `polish=False`, or where a user's terms make no QP, the numbers are the backend's own.
    """
    from svmqp.recovery.backend import recovered

    solution = recovered(problem, polish, checked_tol(tol), Clock())
    solution.svm.check_scores(solution.scores)
    warn_unless_optimal(solution)
    return solution


def checked_tol(tol: float | None) -> float | None:
    return None if tol is None else as_number(tol, "tol", above=0)


def checked_solver(solver: str, form: str | None) -> str:
    if form is not None:
        check_choice(form, "form", FORMS)
    if not isinstance(solver, str):
        raise InputError(f"solver must be a name, not {solver!r}.", 'Give one such as "OSQP".')
    return solver.upper()


def engine_form(svm: Noun) -> str | None:
    """The form in which the engine solves this problem, if it can."""
    if own := stated_form(svm):
        return own
    from svmqp.builders.derivations import derive

    try:
        derive(svm)
    except NoDualError:
        return None
    return "dual"


def capable_backends(svm: Noun, form: str | None = None) -> list[str]:
    """The installed CVXPY backends that can take this form of this SVM, if it has that form."""
    from svmqp.builders.backends import capable

    check_problem(svm)
    checked_solver(AUTO, form)
    try:
        return capable(_built(svm, form))
    except NoDualError:
        return []


def _clock(time_limit: float | None) -> Clock:
    is_unlimited = time_limit is None or time_limit == math.inf
    return Clock(math.inf if is_unlimited else as_number(time_limit, "time_limit", least=0))


def _by_derivation(
    svm: Noun, start: Any, tol: float, clock: Clock, fallback: Callable[..., Solution] | None
) -> Solution:
    """`fallback` is for a problem that is no QP, or that the engine alone leaves uncertified."""
    from svmqp.builders.derivations import derive
    from svmqp.recovery.derived import derived_solution, start_from

    try:
        derivation, point = derive(svm), None
        if start is not None:
            answer = _starting_answer(svm.base, start)
            coefs = svm.coefficients(answer.alpha) * svm.unit(answer.level)
            point = start_from(derivation, answer.multipliers, coefs)
        solution = derived_solution(svm, derivation, point, tol, clock)
    except (NoDualError, NotConvexError) as error:
        if fallback is None:
            raise
        obstacle = error
    else:
        if fallback is None or solution.certificate.optimal or clock.expired:
            return solution
        with suppress(BackendError, TooLargeError):
            theirs = (other := fallback()).certificate
            # Its residuals may pass at a tolerance that the engine's gap has met already.
            if theirs.optimal and not solution.certificate.error <= theirs.tol:
                return replace(other, trace=solution.trace.then(other.trace), seconds=clock.elapsed)
        return solution
    solution = fallback(obstacle)
    return replace(
        solution, trace=replace(solution.trace, start=None if start is None else "dropped")
    )


def _solve_machine(options: Mapping[str, Any], machine: Machine) -> Solution:
    return kept(machine, solve_quietly(machine.svm, **options))


def _built(svm: Noun, form: str | None) -> "SVMProblem":
    from svmqp.builders import dual, primal

    if form is None:
        form = "dual" if svm.qp is not None and svm.gram.features is None else "primal"
    return dual(svm) if form == "dual" else primal(svm)


def _through_backend(
    svm: Noun,
    form: str | None,
    polish: bool,
    tol: float | None,
    clock: Clock,
    options: Mapping[str, Any] | None,
    solver: str,
    obstacle: SvmqpError | None = None,
) -> Solution:
    from svmqp.builders.backends import check_installed, for_integers, run
    from svmqp.recovery.backend import recovered, refuse_if_no_optimum

    if not isinstance(options or {}, Mapping):
        raise InputError(
            f"solver_options must be a dict, not {options!r}.", "Give its options by name."
        )
    if solver != AUTO:
        check_installed(solver)
    problem = _built(svm, form)
    if solver == AUTO:
        solver = for_integers(problem) if problem.is_mixed_integer() else DEFAULT_BACKEND
    accuracy = None if stated_form(svm) else BACKEND_HEADROOM * (tol or RESIDUAL_TOL)
    try:
        run(problem, solver, clock.remaining, accuracy, options or {})
    except BackendError:
        refuse_if_no_optimum(problem, clock)
        raise
    return recovered(problem, polish, tol, clock, obstacle)


def _starting_point(svm: SVM, start: Any) -> Candidate | None:
    return None if start is None else svm.encode(_starting_answer(svm, start))


def _starting_answer(svm: SVM, start: Any) -> Answer:
    if not isinstance(start, Solution) and svm.outputs:
        alpha = dense(as_matrix(start, "start"))
        if alpha.shape != (svm.n_samples, svm.outputs):
            raise InputError(
                f"start has shape {np.shape(start)}.",
                f"Give {svm.n_samples} rows, and a column for each of {svm.outputs} outputs.",
            )
        return Answer(alpha.copy(), 0.0)
    if not isinstance(start, Solution):
        return Answer(as_vector(start, svm.n_samples, "start").copy(), 0.0)
    if start.alpha.shape != (svm.n_samples, *[svm.outputs] * bool(svm.outputs)):
        raise InputError(
            f"start is a solution on {len(start.alpha)} rows, but this SVM has {svm.n_samples}."
            if len(start.alpha) != svm.n_samples
            else "start is a solution with another number of outputs.",
            "Give an α with one entry for each row.",
        )
    # An extension that replaces the margin may have no α. Under ‖w‖₁, α does not give w.
    w = start.answer.w if svm.qp is None else None
    return replace(start.answer, alpha=np.nan_to_num(start.alpha), w=w, expansion=None)

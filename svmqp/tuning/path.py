"""Solves along C, each started from the last."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from numbers import Real
from typing import Any

from svmqp.certificate import DEFAULT_TOL
from svmqp.conventions import standard_C
from svmqp.errors import InputError, SvmqpError
from svmqp.recovery.concurrency import is_for_engine, threads_for
from svmqp.recovery.exact import path_solutions
from svmqp.results import Fit, Result, Solution
from svmqp.solving import (
    ENGINE,
    checked_tol,
    kept,
    small_machines,
    solve_machines,
    solve_quietly,
    warn_unless_optimal,
    with_monomials_tried,
)
from svmqp.svms import SVM, Machine, Noun, Problem, check_problem
from svmqp.tuning.grid import C_values

#: What to change in a noun at one step: {"C": value}, or nothing.
Step = Mapping[str, Any]
Options = Mapping[str, Any]


def regularization_path(
    svm: Problem, C: Any, *, n_jobs: int | None = None, **options: Any
) -> list[Any]:
    """A certified `Solution` for each value of `C`, in the order given. `options` go to `solve`.

    For `ManyClasses` each point is a `Fit`, and `n_jobs` spreads the machines.
    """
    check_problem(svm)
    check_options(options, "regularization_path", "Give the rest to the noun.")
    steps = [{"C": value} for value in C_values(svm, C)]
    for step in steps:  # A bad value is refused before any work.
        svm.replace(**step)
    results = outcomes(svm, steps, options, n_jobs)
    for result in results:
        if isinstance(result, Exception):
            raise result
        warn_unless_optimal(result)
    return results


def check_options(options: Options, caller: str, remedy: str, but: Sequence[str] = ()) -> None:
    """A misspelt option would otherwise fail every step, or be ignored by the compiled path."""
    known = inspect.signature(solve_quietly).parameters.keys() - {"svm", *but}
    if unknown := sorted(options.keys() - known):
        listed = ", ".join(sorted(known))
        cause = f"{caller} has no argument {unknown[0]!r}; those that go to solve are {listed}."
        raise InputError(cause, remedy)


def outcomes(
    problem: Problem, steps: Sequence[Step], options: Options, n_jobs: int | None
) -> list[Result | Exception]:
    """A path that neither warns nor raises: a step that fails gives its exception."""
    return [
        each if isinstance(each, Exception) else with_monomials_tried(each, options, n_jobs)
        for each in _first_outcomes(problem, steps, options, n_jobs)
    ]


def _first_outcomes(
    problem: Problem, steps: Sequence[Step], options: Options, n_jobs: int | None
) -> list[Result | Exception]:
    if problem.multi_class != "single" and (whole := _in_stacks(problem, steps, options, n_jobs)):
        return whole
    threads = threads_for(problem, options) if n_jobs is None else 1
    paths = problem.each_machine(partial(_machine_path, steps, options), n_jobs, None, threads)
    if problem.multi_class == "single":
        return [*paths[0]]
    results: list[Result | Exception] = []
    for step, point in zip(steps, zip(*paths, strict=True), strict=True):
        errors = [outcome for outcome in point if isinstance(outcome, Exception)]
        results.append(errors[0] if errors else Fit(problem.replace(**step), point))
    return results


def _in_stacks(
    problem: Problem, steps: Sequence[Step], options: Options, n_jobs: int | None
) -> list[Result | Exception]:
    """Empty unless every machine is small. A stack from nothing then beats a start for each."""
    results, last = list[Result | Exception](), None
    try:
        for each in (problem.replace(**step) for step in steps):
            small = small_machines(each, options)
            if small is None or len(small.numbers) < len(each.machines()):
                return []
            small.inherit(last or small)
            results.append(solve_machines(each, options, n_jobs, last := small))
    except SvmqpError:  # The usual way tells which steps fail.
        return []
    return results


def _machine_path(
    steps: Sequence[Step], options: Options, machine: Machine
) -> list[Solution | Exception]:
    """From the smallest C up, as a small C is the quickest to solve from nothing."""
    svm, path, start = machine.svm, dict[int, Solution | Exception](), dict[str, Solution]()

    def size(at: int) -> float:
        C = standard_C(steps[at].get("C"), svm.sample_weight)
        return float(C) if isinstance(C, Real) else math.inf

    order = sorted(range(len(steps)), key=size)
    with svm.gram.tiles.caching() if svm.kernel.is_formula else nullcontext():
        compiled = _compiled_path(svm, [steps[at] for at in order], options)
        for at in order:
            try:
                solution = next(compiled, None) or solve_quietly(
                    svm.replace(**steps[at]), **{**options, **start}
                )
            except Exception as error:  # A user's change or kernel may raise anything.
                path[at] = machine.blamed(error)
            else:
                path[at] = kept(machine, solution)
                start = {"start": solution} if solution.solver == ENGINE else {}
    return [path[at] for at in range(len(steps))]


def _compiled_path(svm: Noun, steps: Sequence[Step], options: Options) -> Iterator[Solution]:
    """The first steps' solutions, or all. An error is left for the step's own solve to raise."""
    is_plain = options.get("time_limit") is None and options.get("start") is None
    if isinstance(svm, SVM) and is_plain and is_for_engine(options):
        with suppress(SvmqpError):
            tol = checked_tol(options.get("tol")) or DEFAULT_TOL
            yield from path_solutions([svm.replace(**step) for step in steps], tol)

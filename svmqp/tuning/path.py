"""Solves along C, each started from the last."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, overload

from svmqp.conventions import standard_C
from svmqp.multiclass import Fit, ManyClasses, Problem
from svmqp.multiclass.fitting import warn_of_machines
from svmqp.multiclass.tasks import check_n_jobs, run_tasks
from svmqp.solution import Detached, Solution, detach
from svmqp.solving import ENGINE, solve, solve_quietly
from svmqp.svms import Noun, plain
from svmqp.tuning.grid import C_values

#: What to change in a noun at one step: {"C": value}, or nothing.
Step = Mapping[str, Any]
Options = Mapping[str, Any]


@overload
def regularization_path(
    svm: Noun, C: Any, *, n_jobs: int | None = None, **options: Any
) -> list[Solution]: ...
@overload
def regularization_path(
    svm: ManyClasses, C: Any, *, n_jobs: int | None = None, **options: Any
) -> list[Fit]: ...
def regularization_path(
    svm: Problem, C: Any, *, n_jobs: int | None = None, **options: Any
) -> list[Solution] | list[Fit]:
    """A certified `Solution` for each value of `C`, in the order given. `options` go to `solve`.

    For `ManyClasses` each point is a `Fit`, and `n_jobs` spreads the machines.
    """
    check_n_jobs(n_jobs)
    steps = [{"C": value} for value in C_values(svm, C)]
    # Made first, so that a bad value is refused before any work.
    problems = [svm.replace(**step) for step in steps]
    if isinstance(svm, ManyClasses):
        machines = range(len(svm.machines))
        paths = list(run_tasks(_checked_machine_path, (svm, steps, options), machines, n_jobs))
        fits = [Fit(*point) for point in zip(problems, zip(*paths, strict=True), strict=True)]
        for result in fits:
            warn_of_machines(result)
        return fits
    solutions: dict[int, Solution] = {}
    last = None
    for at in _rising(svm, steps):
        last = solutions[at] = solve(svm.replace(**steps[at]), **_started(last, options))
    return [solutions[at] for at in range(len(steps))]


def outcomes(
    problem: Problem, steps: Sequence[Step], options: Options
) -> Sequence[Solution | Fit | Exception]:
    """A path that neither warns nor raises: a step that fails gives its exception."""
    if not isinstance(problem, ManyClasses):
        solved = dict(_walk(problem, steps, options))
        return [solved[at] for at in range(len(steps))]
    paths = [_machine_path(problem, steps, options, m) for m in range(len(problem.machines))]
    results: list[Fit | Exception] = []
    for step, point in zip(steps, zip(*paths, strict=True), strict=True):
        errors = [outcome for outcome in point if isinstance(outcome, Exception)]
        results.append(errors[0] if errors else Fit(problem.replace(**step), point))
    return results


def _walk(
    svm: Noun, steps: Sequence[Step], options: Options
) -> Iterator[tuple[int, Solution | Exception]]:
    last = None
    for at in _rising(svm, steps):
        try:
            last = solve_quietly(svm.replace(**steps[at]), **_started(last, options))
        except Exception as error:  # A user's change or kernel may raise anything.
            yield at, error
        else:
            yield at, last


def _machine_path(
    problem: ManyClasses, steps: Sequence[Step], options: Options, machine: int
) -> list[Detached | Exception]:
    path: dict[int, Detached | Exception] = {}
    for at, outcome in _walk(problem.subproblem(machine), steps, options):
        if isinstance(outcome, Exception):
            path[at] = problem.blamed(machine, outcome)
        else:
            path[at] = detach(outcome)
    return [path[at] for at in range(len(steps))]


def _checked_machine_path(
    shared: tuple[ManyClasses, Sequence[Step], Options], machine: int
) -> list[Any]:
    path = _machine_path(*shared, machine)
    for outcome in path:
        if isinstance(outcome, Exception):
            raise outcome
    return path


def _rising(svm: Noun, steps: Sequence[Step]) -> list[int]:
    """The steps from the smallest C up: a small C is the quickest to solve from nothing."""

    def size(at: int) -> float:
        C = standard_C(steps[at].get("C"), plain(svm).sample_weight)
        return float(C) if isinstance(C, Real) else math.inf

    return sorted(range(len(steps)), key=size)


def _started(last: Solution | None, options: Options) -> Options:
    """Only the engine takes a start."""
    is_warm = last is not None and last.solver == ENGINE
    return {**options, "start": last} if is_warm else options

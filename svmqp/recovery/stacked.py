"""Many classes' small machines, solved in stacks. A `Solution` is made only when it is read."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.certificate import assess, score
from svmqp.certificate.stacked import GAP, OBJECTIVE, certificate_of
from svmqp.engine.linear.shared_sweeps import LANES
from svmqp.engine.small.methods import SWEEPS, Methods, Route, methods_for
from svmqp.engine.small.stacks import is_stackable, most_rows, solve_stack, source_for
from svmqp.kernels.source import Source
from svmqp.numerics.compiling import loading_seconds
from svmqp.numerics.threads import serial_blas, spread
from svmqp.parallel import has_cluster, run_tasks
from svmqp.qp import Candidate
from svmqp.recovery.exact import as_solution
from svmqp.results import Fit, Solution
from svmqp.svms import ManyClasses, Problem
from svmqp.trace import Stop, Trace

# A stack has about this share of all the variables, within these limits.
SHARE, FEWEST_VARIABLES, MOST_VARIABLES = 1 / 16, 4000, 30_000
# What a variable costs beside its kernel values, in multiply-adds.
VARIABLE_COST = 20_000


class Kept(NamedTuple):
    """What is kept of a stack's certified machines."""

    numbers: Indices
    #: αy, by machine and row of X.
    coefficients: Any
    w: Matrix | None
    offsets: Vector
    figures: Matrix
    rounds: Indices
    routes: list[Route]
    seconds: Vector
    tol: float
    assumptions: tuple[str, ...]


def small_machines(problem: Any) -> Indices:
    """The numbers of those of a `ManyClasses` that are small enough for a stack."""
    if (qp := problem.row_variables) is None or not is_stackable(qp):
        return np.empty(0, np.intp)
    return np.flatnonzero(problem.sizes <= most_rows(qp, many=True))


def solved_stacks(problem: Any, numbers: Indices, tol: float, n_jobs: int | None) -> list[Kept]:
    ends = np.cumsum(problem.sizes[numbers])
    shared, kept = _Shared(problem, numbers, tol), dict[int, Kept]()
    if problem.multi_class == "ovr" and SWEEPS in shared.methods:
        # These share their sweeps. An even number of stacks keeps two cores busy.
        count = 2 * math.ceil(len(numbers) / LANES / 2) if len(numbers) > 3 else 1
        stacks = np.array_split(numbers, count)
    else:
        length = min(max(SHARE * ends[-1], FEWEST_VARIABLES), MOST_VARIABLES)
        stacks = np.split(numbers, np.flatnonzero(np.diff(ends // length)) + 1)
    if has_cluster(n_jobs):
        kept.update(enumerate(run_tasks(_solved, shared, stacks, n_jobs)))
    else:

        def task(share: slice) -> None:
            kept.update((at, _solved(shared, stacks[at])) for at in range(len(stacks))[share])

        with serial_blas():
            shared.source  # noqa: B018 (made here, on every thread)
            spread(task, len(stacks), VARIABLE_COST * float(ends[-1]), shares=len(stacks))
    return [kept[at] for at in range(len(stacks))]


def unsolved(problem: Problem, stacks: list[Kept]) -> list[int]:
    """The machines that no stack has certified."""
    is_left = np.ones(len(problem.machines()), bool)
    is_left[np.concatenate([each.numbers for each in stacks])] = False
    return [*np.flatnonzero(is_left).tolist()]


@dataclass(frozen=True)
class _Shared:
    """What the stacks have in common. Each computer makes its own `source`."""

    problem: ManyClasses
    numbers: Indices
    tol: float

    @cached_property
    def methods(self) -> Methods:
        assert self.problem.row_variables is not None
        size = int(self.problem.sizes[self.numbers].mean())
        return methods_for(self.problem.row_variables, size, is_cold=True)

    @cached_property
    def source(self) -> Source:
        problem, order = self.problem, np.argsort(self.problem.codes, kind="stable")
        assert problem.row_variables is not None
        return source_for(problem.row_variables, problem.sizes[self.numbers], order, self.methods)


def _solved(shared: _Shared, numbers: Indices) -> Kept:
    problem, source = shared.problem, shared.source
    started, stack = time.monotonic() - loading_seconds(), problem.stack(numbers)
    found, rounds, is_finished, routes, _ = solve_stack(stack, shared.methods, source, shared.tol)
    (starts, _, points), which = stack.layout, np.flatnonzero(is_finished)
    shape, used = (len(numbers), problem.n_samples), np.flatnonzero(found.beta)
    coefs = sparse.csr_array((found.beta[used], points[used], np.searchsorted(used, starts)), shape)
    seconds = max(time.monotonic() - loading_seconds() - started, 0.0)
    return Kept(
        numbers[which],
        coefs if is_finished.all() else coefs[which],
        found.w if found.w is None or is_finished.all() else found.w[which],
        found.offsets[which, 0],
        found.figures[which],
        rounds[which],
        [routes[at] for at in which],
        np.diff(starts)[which] * seconds / starts[-1],
        found.tol,
        found.assumptions,
    )


class StackedFit(Fit):
    def __init__(self, problem: Problem, kept: list[Kept], singles: Mapping[int, Solution]) -> None:
        self.problem, self._kept, self._singles = problem, kept, singles

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self._kept, self._singles)

    @cached_property
    def detached_solutions(self) -> list[Solution]:  # type: ignore[override]
        machines, made = self.problem.machines(), dict(self._singles)
        for kept in self._kept:
            for at, number in enumerate(kept.numbers.tolist()):
                made[number] = _solution(machines[number], kept, at).detached()
        return [made[number] for number in range(len(made))]

    @property
    def status(self) -> str:
        statuses = (each.status for each in self._singles.values())
        return next((status for status in statuses if status != "optimal"), "optimal")

    @property
    def gap(self) -> float:
        gaps = [float(kept.figures[:, GAP].max(initial=0.0)) for kept in self._kept]
        return max(gaps + [each.gap for each in self._singles.values()])

    @property
    def objective(self) -> float:
        stacked = sum(float(kept.figures[:, OBJECTIVE].sum()) for kept in self._kept)
        return stacked + sum(each.objective for each in self._singles.values())

    @property
    def seconds(self) -> float:
        return float(self._each("seconds", lambda each: each.seconds).sum())

    @property
    def iterations(self) -> Indices:
        return np.asarray(self._each("rounds", lambda each: each.trace.iterations))

    @cached_property
    def coefficients(self) -> Any:
        machines = self.problem.machines()
        return self._by_machine(lambda number, each: machines[number].coefficients(each.alpha))

    @cached_property
    def _functions(self) -> tuple[Any, Vector]:
        offsets = self._each("offsets", lambda each: each.b)
        if self._kept[0].w is not None:
            return self._each("w", lambda each: each.w), offsets
        return self._by_machine(lambda _, each: each.answer.expansion), offsets

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(
            np.concatenate([*(each.numbers for each in self._kept), [*self._singles]])
        )

    def _each(self, name: str, read: Callable[[Solution], Any]) -> Any:
        """A field of the stacks, and the same of the single machines, in the machines' order."""
        singles = [np.array([read(each)]) for each in self._singles.values()]
        values = np.concatenate([getattr(kept, name) for kept in self._kept] + singles)
        return values[self._order] if singles else values

    def _by_machine(self, read: Callable[[int, Solution], Any]) -> Any:
        machines, parts = self.problem.machines(), [kept.coefficients for kept in self._kept]
        if self._singles:
            vectors = [read(number, each) for number, each in self._singles.items()]
            parts.append(self._by_row(vectors, [machines[number].rows for number in self._singles]))
        matrix = sparse.vstack(parts, format="csr")
        return matrix[self._order] if self._singles else matrix


def _solution(machine: Any, kept: Kept, at: int) -> Solution:
    """Its scores are worked out again. Its certificate is the one that it was given."""
    svm, coefs = machine.svm, kept.coefficients
    beta, own = np.zeros(svm.n_samples), slice(*coefs.indptr[at : at + 2])
    beta[np.searchsorted(machine.rows, coefs.indices[own])] = coefs.data[own]
    candidate = Candidate(beta, kept.offsets[at : at + 1], None if kept.w is None else kept.w[at])
    certificate = certificate_of(kept.figures[at], kept.tol, kept.assumptions)
    result = assess(svm.qp, candidate, certificate.tol, score(svm.qp, candidate))
    result = replace(result, certificate=certificate, objective=float(kept.figures[at, OBJECTIVE]))
    return replace(
        as_solution(svm, result, solver="ENGINE", form="dual"),
        trace=Trace(kept.routes[at], None, Stop.CONVERGED.value, int(kept.rounds[at])),
        seconds=float(kept.seconds[at]),
    )

"""Many classes' small machines, solved in stacks. A `Solution` is made only when it is read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.certificate import assess, score
from svmqp.certificate.stacked import GAP, OBJECTIVE, certificate_of
from svmqp.engine import Clock
from svmqp.engine.linear.shared_sweeps import LANES
from svmqp.engine.small.methods import SWEEPS, Methods, Route, methods_for
from svmqp.engine.small.stacks import is_stackable, most_rows, solve_stack, source_for
from svmqp.kernels.source import Source
from svmqp.numerics.threads import serial_blas
from svmqp.parallel import has_cluster, run_on_threads, run_tasks
from svmqp.qp import Candidate
from svmqp.recovery.exact import as_solution
from svmqp.results import Fit, Solution
from svmqp.svms import ManyClasses, Problem
from svmqp.svms.stacking import row_variables, stack_of
from svmqp.trace import Stop, Trace

# A stack has about this share of all the variables, within these limits.
SHARE, FEWEST_VARIABLES, MOST_VARIABLES = 1 / 16, 4000, 30_000


class Kept(NamedTuple):
    """What is kept of a stack's certified machines."""

    numbers: Indices
    #: αy by machine and row of X, as the values, indices and pointers of a CSR matrix.
    coefficients: tuple[Vector, Indices, Indices]
    w: Matrix | None
    offsets: Vector
    figures: Matrix
    rounds: Indices
    routes: list[Route]
    seconds: Vector
    tol: float
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class SmallMachines:
    """Those of a problem's machines that a stack can take. Each computer makes its own `source`."""

    problem: ManyClasses
    tol: float

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.tol)

    @cached_property
    def numbers(self) -> Indices:
        if (qp := self.variables) is None or not is_stackable(qp):
            return np.empty(0, np.intp)
        return (self.problem.sizes <= most_rows(qp, many=True)).nonzero()[0]

    @cached_property
    def variables(self) -> Any:
        return row_variables(self.problem)

    @cached_property
    def methods(self) -> Methods:
        size = int(self.problem.sizes[self.numbers].sum()) // len(self.numbers)
        return methods_for(self.variables, size, is_cold=True)

    @cached_property
    def source(self) -> Source:
        sizes = self.problem.sizes[self.numbers]
        return source_for(self.variables, sizes, self.problem.by_class, self.methods)

    def inherit(self, other: "SmallMachines") -> None:
        """Share the kernel values that were stored for the same rows at another C."""
        is_alike = other.problem.gram is self.problem.gram and other.methods == self.methods
        if is_alike and "source" in vars(other):
            vars(self)["source"] = other.source

    def solved(self, n_jobs: int | None) -> list[Kept]:
        stacks = self._stacks()
        if len(stacks) > 1 and has_cluster(n_jobs):
            return list(run_tasks(_solved, self, stacks, n_jobs))
        with serial_blas():
            self.source  # noqa: B018 (made here, on every thread)
            return run_on_threads(partial(_solved, self), stacks, n_jobs)

    def _stacks(self) -> list[Indices]:
        numbers = self.numbers
        if self.problem.multi_class == "ovr" and SWEEPS in self.methods:
            # These share their sweeps. An even number of stacks keeps two cores busy.
            count = 2 * math.ceil(len(numbers) / LANES / 2) if len(numbers) > 3 else 1
            return np.array_split(numbers, count)
        ends = self.problem.sizes[numbers].cumsum()
        length = min(max(SHARE * ends[-1], FEWEST_VARIABLES), MOST_VARIABLES)
        if ends[-1] <= length:
            return [numbers]
        return np.split(numbers, np.flatnonzero(np.diff(ends // length)) + 1)


def unsolved(problem: Problem, stacks: list[Kept]) -> list[int]:
    """The machines that no stack has certified."""
    solved = {number for kept in stacks for number in kept.numbers.tolist()}
    return [number for number in range(len(problem.machines())) if number not in solved]


def _solved(small: SmallMachines, numbers: Indices) -> Kept:
    source, clock = small.source, Clock()
    stack = stack_of(small.problem, small.variables, numbers)
    found, rounds, is_finished, routes, _ = solve_stack(stack, small.methods, source, small.tol)
    (starts, _, points), which = stack.layout, is_finished.nonzero()[0]
    sizes = starts[1:] - starts[:-1]
    used = (found.beta * is_finished.repeat(sizes)).nonzero()[0]
    return Kept(
        numbers[which],
        (found.beta[used], points[used], np.append(used.searchsorted(starts[which]), len(used))),
        found.w if found.w is None or len(which) == len(numbers) else found.w[which],
        found.offsets[which, 0],
        found.figures[which],
        rounds[which],
        [routes[at] for at in which.tolist()],
        sizes[which] * (clock.elapsed / len(points)),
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
        machines, width = self.problem.machines(), self.problem.n_samples
        parts = [
            sparse.csr_array(kept.coefficients, (len(kept.numbers), width)) for kept in self._kept
        ]
        if self._singles:
            vectors = [read(number, each) for number, each in self._singles.items()]
            parts.append(self._by_row(vectors, [machines[number].rows for number in self._singles]))
        matrix = sparse.vstack(parts, format="csr") if len(parts) > 1 else parts[0]
        return matrix[self._order] if self._singles else matrix


def _solution(machine: Any, kept: Kept, at: int) -> Solution:
    """Its scores are worked out again. Its certificate is the one that it was given."""
    svm, (coefs, rows, starts) = machine.svm, kept.coefficients
    beta, own = np.zeros(svm.n_samples), slice(*starts[at : at + 2])
    beta[np.searchsorted(machine.rows, rows[own])] = coefs[own]
    candidate = Candidate(beta, kept.offsets[at : at + 1], None if kept.w is None else kept.w[at])
    certificate = certificate_of(kept.figures[at], kept.tol, kept.assumptions)
    result = assess(svm.qp, candidate, certificate.tol, score(svm.qp, candidate))
    result = replace(result, certificate=certificate, objective=float(kept.figures[at, OBJECTIVE]))
    return replace(
        as_solution(svm, result, solver="ENGINE", form="dual"),
        trace=Trace(kept.routes[at], None, Stop.CONVERGED.value, int(kept.rounds[at])),
        seconds=float(kept.seconds[at]),
    )

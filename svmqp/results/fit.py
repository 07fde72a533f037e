"""The solutions of a problem's machines, as one result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices
from svmqp.model import Model
from svmqp.results.reading import Absent, Result
from svmqp.results.solution import Solution
from svmqp.svms import Problem


class Fit(Result):
    """`solutions[m]` is on the rows `rows[m]` of X. A noun has one machine, on every row."""

    problem: Problem
    detached_solutions: Sequence[Solution]

    def __init__(self, problem: Problem, solutions: Sequence[Solution]) -> None:
        self.problem, self.detached_solutions = problem, solutions

    def __repr__(self) -> str:
        count = len(self.iterations)
        return (
            f"Fit of {self.problem!r}: {count} machine{'s' * (count > 1)}, {self.status}, gap "
            f"{self.gap:.1e}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.detached_solutions)

    @cached_property
    def solutions(self) -> list[Solution]:
        pairs = zip(self.detached_solutions, self.problem.machines(), strict=True)
        return [solution.on(machine.svm) for solution, machine in pairs]

    @property
    def status(self) -> str:
        """The first status that is not "optimal", if any machine has one."""
        statuses = (each.status for each in self.detached_solutions)
        return next((status for status in statuses if status != "optimal"), "optimal")

    @property
    def gap(self) -> float:
        """The largest of the machines' gaps."""
        return max(each.gap for each in self.detached_solutions)

    @property
    def objective(self) -> float:
        """The sum of the machines' objectives."""
        return sum(each.objective for each in self.detached_solutions)

    @property
    def seconds(self) -> float:
        """The sum of the machines' times."""
        return sum(each.seconds for each in self.detached_solutions)

    @property
    def iterations(self) -> Indices:
        """Each machine's rounds in the engine."""
        return np.array([each.trace.iterations for each in self.detached_solutions])

    @cached_property
    def support(self) -> Indices:
        """The rows with α ≠ 0 in any machine."""
        return np.flatnonzero(np.bincount(self.coefficients.indices))

    def without_data(self, keep_alpha: bool) -> "Fit":
        """The model and the certificates; and, if asked, the support vectors' α."""
        gone: Any = Absent()
        solutions = [
            replace(
                each.on(gone),
                answer=replace(each.answer, alpha=gone, w=None, expansion=None, multipliers=None),
                scores=gone,
                raw=None,
                variables={},
                multipliers={},
            )
            for each in self.detached_solutions
        ]
        alphas = [
            sparse.coo_array(each.alpha) if keep_alpha else None for each in self.detached_solutions
        ]
        return _WithoutData(Absent(repr(self.problem)), solutions, self.model, alphas)


class _WithoutData(Fit):
    def __init__(
        self, problem: Any, solutions: Sequence[Solution], model: Model, alphas: list[Any]
    ) -> None:
        super().__init__(problem, solutions)
        self.model, self._alphas = model, alphas

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.detached_solutions, self.model, self._alphas)

    @cached_property
    def solutions(self) -> list[Solution]:
        """Each w is stored once, in the model."""
        solutions, problem = [], cast(Any, self.problem)
        for machine, (each, alpha) in enumerate(
            zip(self.detached_solutions, self._alphas, strict=True)
        ):
            w = None
            if self.model.anchors is None:
                w = self.model.coefs.T if np.ndim(each.b) else self.model.coefs[machine]
            answer = replace(
                each.answer, alpha=each.alpha if alpha is None else alpha.toarray(), w=w
            )
            solutions.append(replace(each, svm=problem, answer=answer))
        if len(solutions) == 1:
            vars(solutions[0])["model"] = self.model
        return solutions


def result_of(problem: Problem, solutions: Sequence[Solution]) -> Result:
    """A noun's one solution, or else the `Fit` of them all."""
    return solutions[0] if problem.multi_class == "single" else Fit(problem, solutions)

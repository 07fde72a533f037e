"""The machines of one problem, as one model."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Matrix, Vector
from svmqp.model import Model
from svmqp.multiclass.problem import ManyClasses, Problem, data_of
from svmqp.solution import Detached, Solution, attach
from svmqp.svms import Answer


class Fit:
    """A solved problem of any task: one `Solution` for each machine, and one `Model` for all.

    `solutions[m]` is on the rows `rows[m]` of X. A plain noun has one machine, on every row.
    """

    def __init__(self, problem: Problem, machines: Sequence[Detached]) -> None:
        self.problem, self._machines = problem, list(machines)

    def __repr__(self) -> str:
        count = len(self._machines)
        return (
            f"Fit of {self.problem!r}: {count} machine{'s' * (count > 1)}, {self.status}, gap "
            f"{self.gap:.1e}, {len(self.support)} support vectors"
        )

    def __reduce__(self) -> tuple[type, tuple[Problem, list[Detached]]]:
        return type(self), (self.problem, self._machines)

    @cached_property
    def solutions(self) -> list[Solution]:
        problem = self.problem
        if not isinstance(problem, ManyClasses):
            return [attach(self._machines[0], problem)]
        return [attach(parts, problem.subproblem(m)) for m, parts in enumerate(self._machines)]

    @cached_property
    def rows(self) -> list[Indices]:
        if isinstance(self.problem, ManyClasses):
            return [self.problem.rows(m) for m in range(len(self._machines))]
        return [np.arange(data_of(self.problem).n_samples)]

    @property
    def answers(self) -> list[Answer]:
        """Each machine's α, b and w, without the cost of making its noun again."""
        return [parts["answer"] for parts in self._machines]

    @property
    def statuses(self) -> list[str]:
        return [parts["status"] for parts in self._machines]

    @property
    def status(self) -> str:
        """The first status that is not "optimal", if any machine has one."""
        return next((status for status in self.statuses if status != "optimal"), "optimal")

    @property
    def gap(self) -> float:
        """The largest of the machines' gaps."""
        return float(max(parts["certificate"].gap for parts in self._machines))

    @property
    def objective(self) -> float:
        """The sum of the machines' objectives."""
        return float(sum(parts["objective"] for parts in self._machines))

    @property
    def seconds(self) -> float:
        """The sum of the machines' times."""
        return float(sum(parts["seconds"] for parts in self._machines))

    @cached_property
    def coefficients(self) -> Any:
        """A sparse matrix of machines × rows of X: αᵢyᵢ for classes, and otherwise αᵢ."""
        problem, answers = data_of(self.problem), self.answers
        if isinstance(problem, ManyClasses):
            return self._by_row([a.alpha * problem.signs(m) for m, a in enumerate(answers)])
        return self._by_row([problem.coefficients(answers[0].alpha)])

    @cached_property
    def support(self) -> Indices:
        """The rows with α ≠ 0 in any machine."""
        return np.flatnonzero(np.bincount(self.coefficients.indices))

    @cached_property
    def model(self) -> Model:
        problem, answers = self.problem, self.answers
        if not isinstance(problem, ManyClasses):
            return self.solutions[0].model
        kernel, anchors = problem.gram.kernel, None
        if weights := [answer.w for answer in answers if answer.w is not None]:
            coefs = np.array(weights)
        else:
            coefs = self._by_row([a.expansion for a in answers if a.expansion is not None])
            used = np.flatnonzero(np.bincount(coefs.indices))
            anchors, coefs = kernel.anchors(problem.X, used), coefs[:, used]
        return Model(
            task="classification",
            kernel=kernel,
            anchors=anchors,
            coefs=coefs,
            offsets=np.array([answer.b for answer in answers]),
            n_features=problem.X.shape[1] if problem.X.ndim == 2 else None,
            classes=problem.classes,
            scheme=problem.multi_class,
            metadata={"columns": problem.columns} if problem.columns else {},
        )

    def decision_function(self, X: Any) -> Matrix:
        return self.model.decision_function(X)

    def predict(self, X: Any) -> Labels:
        return self.model.predict(X)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `svmqp.load` reads."""
        self.model.save(path)

    def _by_row(self, vectors: Sequence[Vector]) -> Any:
        """A vector on each machine's own rows, as one sparse matrix of machines × all rows."""
        columns = [rows[vector != 0] for rows, vector in zip(self.rows, vectors, strict=True)]
        values = np.concatenate([vector[vector != 0] for vector in vectors])
        return sparse.csr_array(
            (values, np.concatenate(columns), np.cumsum([0, *map(len, columns)])),
            shape=(len(vectors), data_of(self.problem).n_samples),
        )

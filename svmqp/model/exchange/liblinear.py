"""LIBLINEAR's model, as its file and its Python interface hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from svmqp.arrays import Matrix, Vector
from svmqp.model.exchange.text import ModelText, line_of


class Solver(NamedTuple):
    #: The number that -s takes.
    number: int
    task: str
    #: By its registered name. In regression it is applied to |y − f| − ε.
    loss: str
    penalty: str = "l2"
    #: Whether it takes -R, which leaves the intercept out of the penalty.
    may_free_intercept: bool = False


CRAMMER_SINGER = "MCSVM_CS"
SOLVERS = {
    "L2R_LR": Solver(0, "classification", "logistic", may_free_intercept=True),
    "L2R_L2LOSS_SVC_DUAL": Solver(1, "classification", "squared-hinge"),
    "L2R_L2LOSS_SVC": Solver(2, "classification", "squared-hinge", may_free_intercept=True),
    "L2R_L1LOSS_SVC_DUAL": Solver(3, "classification", "hinge"),
    CRAMMER_SINGER: Solver(4, "classification", "hinge"),
    "L1R_L2LOSS_SVC": Solver(5, "classification", "squared-hinge", "l1", may_free_intercept=True),
    "L1R_LR": Solver(6, "classification", "logistic", "l1", may_free_intercept=True),
    "L2R_LR_DUAL": Solver(7, "classification", "logistic"),
    "L2R_L2LOSS_SVR": Solver(11, "regression", "squared-hinge", may_free_intercept=True),
    "L2R_L2LOSS_SVR_DUAL": Solver(12, "regression", "squared-hinge"),
    "L2R_L1LOSS_SVR_DUAL": Solver(13, "regression", "hinge"),
    "ONECLASS_SVM": Solver(21, "novelty", "hinge"),
}


@dataclass(frozen=True, eq=False)
class LiblinearModel:
    """A w for each class. Two have only the first one's, but for Crammer and Singer's solver."""

    solver_type: str
    labels: list[int]
    #: A row for each feature, and with a bias one more; a column for each w.
    table: Matrix
    #: The value of the constant feature; negative where there is none.
    bias: float
    #: The one-class SVM's b.
    rho: float = 0.0

    @classmethod
    def parsed(cls, text: ModelText) -> Self:
        name, classes = text.choice("solver_type", SOLVERS), text.count("nr_class", 2)
        features, (bias,) = text.count("nr_feature", 1), text.values("bias", 1)
        task = SOLVERS[name].task
        labels = text.labels(classes) if task == "classification" else []
        count = _w_count(name, labels)
        table = [text.numbers(words, count, f"line {n}") for n, words in text.body.items()]
        if len(table) != (needed := features + (bias >= 0)):
            raise text.damaged(f"it has {len(table)} lines of weights, but needs {needed}.")
        rho = text.values("rho", 1)[0] if task == "novelty" else 0.0
        return cls(name, labels, np.array(table), bias, rho)

    @classmethod
    def in_memory(cls, model: Any) -> Self:
        """From a `liblinear.liblinear.model`."""
        name = next(key for key, each in SOLVERS.items() if each.number == model.param.solver_type)
        task = SOLVERS[name].task
        labels = model.get_labels() if task == "classification" else []
        shape = model.nr_feature + (model.bias >= 0), _w_count(name, labels)
        table = np.ctypeslib.as_array(model.w, shape).copy()
        return cls(name, labels, table, model.bias, model.rho if task == "novelty" else 0.0)

    @property
    def task(self) -> str:
        return SOLVERS[self.solver_type].task

    @property
    def coefs(self) -> Matrix:
        """Each w, as a row."""
        return self.table[: len(self.table) - (self.bias >= 0)].T

    @property
    def offsets(self) -> Vector:
        """Each b."""
        offsets: Vector = self.rho - max(self.bias, 0.0) * self.table[-1]
        return offsets

    def lines(self) -> Iterator[str]:
        yield f"solver_type {self.solver_type}"
        yield line_of("nr_class", len(self.labels) or 2)
        if self.labels:
            yield line_of("label", *self.labels)
        yield line_of("nr_feature", self.coefs.shape[1])
        yield line_of("bias", self.bias)
        if self.task == "novelty":
            yield line_of("rho", self.rho)
        yield "w"
        yield from (line_of(*row) for row in self.table)


def _w_count(solver_type: str, labels: list[int]) -> int:
    return len(labels) if len(labels) > 2 or solver_type == CRAMMER_SINGER else 1

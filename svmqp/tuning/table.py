"""The result of a search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.errors import SvmqpError
from svmqp.inputs import printable
from svmqp.kernels import Kernel
from svmqp.multiclass import Fit, ManyClasses, Problem, fit
from svmqp.solution import Solution
from svmqp.tuning.folds import Trial
from svmqp.tuning.grid import Setting


@dataclass(frozen=True)
class Cell:
    """One point of the grid, over all the folds. If any fold failed, the mean scores are NaN."""

    #: None for a noun without one.
    C: Any
    kernel: Kernel
    params: Mapping[str, Any]
    trials: tuple[Trial, ...]

    @property
    def train_score(self) -> float:
        return float(np.mean([trial.train_score for trial in self.trials]))

    @property
    def validation_score(self) -> float:
        return float(np.mean([trial.validation_score for trial in self.trials]))

    @property
    def validation_std(self) -> float:
        return float(np.std([trial.validation_score for trial in self.trials]))

    @property
    def gap(self) -> float:
        """The largest of the folds' gaps."""
        return float(np.max([trial.gap for trial in self.trials]))

    @property
    def seconds(self) -> float:
        """The time spent in solves, over all the folds."""
        return sum(trial.seconds for trial in self.trials)

    @property
    def status(self) -> str:
        """One of "failed", "optimal" if every fold is, or the first fold's that is not."""
        short = (trial.status for trial in self.trials if trial.status != "optimal")
        return "failed" if self.error else next(short, "optimal")

    @property
    def error(self) -> str | None:
        """Why the first fold that failed did."""
        return next((trial.error for trial in self.trials if trial.error), None)

    def to_dict(self) -> dict[str, Any]:
        """A row of the table. A parameter with a column's name is prefixed with "param_"."""
        measured = {name: getattr(self, name) for name in MEASURED}
        params = {f"param_{k}" if k in measured else k: value for k, value in self.params.items()}
        cost = {} if self.C is None else {"C": self.C}
        return {**cost, "kernel": self.kernel, **params, **measured}


MEASURED = (
    "train_score", "validation_score", "validation_std", "gap", "status", "seconds", "error"
)  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """A `Cell` for each point of the grid, in `rows`: by kernel, then `params`, then C."""

    svm: Problem
    rows: Sequence[Cell]
    #: What `best` is refitted with: `n_jobs`, and the options for `solve`.
    options: Mapping[str, Any]

    @cached_property
    def best_row(self) -> Cell:
        """The first of the cells with the highest mean validation score."""
        scored = [cell for cell in self.rows if not math.isnan(cell.validation_score)]
        if not scored:
            cause = self.rows[0].error or "the scorer gave NaN"
            raise SvmqpError(f"No cell has a score, so none is best. In the first, {cause}")
        return max(scored, key=lambda cell: cell.validation_score)

    @cached_property
    def best(self) -> Solution | Fit:
        """`best_row`, refitted on all the rows when first read. For many classes it is a `Fit`."""
        cell = self.best_row
        problem = Setting(cell.kernel, cell.params).applied(self.svm)
        result = fit(problem if cell.C is None else problem.replace(C=cell.C), **self.options)
        return result if isinstance(problem, ManyClasses) else result.solutions[0]

    def to_frame(self) -> Any:
        """The cells as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame([cell.to_dict() for cell in self.rows])

    def __repr__(self) -> str:
        lines = self._shown().to_string(max_rows=60, max_colwidth=80).splitlines()
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        return str(self._shown().to_html(max_rows=60))

    def _shown(self) -> Any:
        frame = self.to_frame().dropna(axis="columns", how="all")
        return frame.fillna({"error": ""})

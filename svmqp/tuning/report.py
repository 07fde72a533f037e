"""The result of a search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from svmqp.conventions import Convention
from svmqp.errors import SvmqpError
from svmqp.kernels import Kernel
from svmqp.phrases import Message, Phrase, Setting
from svmqp.results import Result
from svmqp.solving import solve
from svmqp.svms import Problem
from svmqp.tables import Table, Tabulated
from svmqp.tuning.folds import Trial
from svmqp.tuning.grid import Combination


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

    def describe(self, with_kernel: bool = True) -> str:
        """Its settings but for C."""
        params = [f"{name}={_number(value)}" for name, value in self.params.items()]
        return ", ".join([repr(self.kernel)] * with_kernel + params)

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
class Tuning(Tabulated):
    """A `Cell` for each point of the grid, in `rows`: by kernel, then `params`, then C."""

    svm: Problem
    rows: Sequence[Cell]
    #: What `best` is refitted with: `n_jobs`, and the options for `solve`.
    options: Mapping[str, Any]
    #: What the scores measure.
    scoring: str = "score"

    @cached_property
    def best_row(self) -> Cell:
        """The first of the cells with the highest mean validation score."""
        scored = [cell for cell in self.rows if not math.isnan(cell.validation_score)]
        if not scored:
            cause = self.rows[0].error or "the scorer gave NaN"
            raise SvmqpError(
                Message(cause).within("No cell has a score, so none is best. The first")
            )
        return max(scored, key=lambda cell: cell.validation_score)

    @cached_property
    def best(self) -> Result:
        """`best_row`, refitted on all the rows when first read. For many classes it is a `Fit`."""
        cell = self.best_row
        problem = Combination(cell.kernel, cell.params).applied(self.svm)
        return solve(problem if cell.C is None else problem.replace(C=cell.C), **self.options)

    @property
    def hints(self) -> list[Phrase]:
        """For each number whose best value is the least or the greatest tried, a word on that."""
        if all(math.isnan(cell.validation_score) for cell in self.rows):
            return []
        best, hints = self.best_row, []
        alike = [_numbers(cell) for cell in self.rows if type(cell.kernel) is type(best.kernel)]
        for name, value in _numbers(best).items():
            tried = [each[name] for each in alike if name in each]
            if min(tried) < max(tried) and value in (min(tried), max(tried)):
                end, further = (
                    ("largest", "larger") if value == max(tried) else ("least", "smaller")
                )
                is_limit = value == 0 or (name, value) in (("degree", 1), ("nu", 1), ("k", 1))
                hint = Phrase(
                    "The best cell is on the grid's edge: {value:.6g} is the {end} {name} tried. "
                    "Try {further} values too.",
                    value=value, end=end, name=Setting(name), further=further,
                )  # fmt: skip
                hints += [] if is_limit else [hint]
        return hints

    def to_frame(self) -> Any:
        """The cells as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame([cell.to_dict() for cell in self.rows])

    def to_table(self, with_hints: bool = True) -> Table:
        """`*` marks the best cell, and `!` a gap that is not certified."""
        first, errors = self.rows[0], dict.fromkeys(cell.error for cell in self.rows if cell.error)
        is_scored = any(not math.isnan(cell.validation_score) for cell in self.rows)
        with_kernel = len({repr(cell.kernel) for cell in self.rows}) > 1 or not first.params
        # One convention is shown by its own number; with several, each is named.
        is_bare = isinstance(first.C, Convention) and len({type(c.C) for c in self.rows}) == 1
        rows = [
            [
                "*" * (is_scored and cell is self.best_row),
                cell.describe(with_kernel),
                _number(*vars(cell.C).values()) if is_bare else _cost(cell.C),
                *_measures(cell),
            ]
            for cell in self.rows
        ]
        cost = "" if first.C is None else "λ" if is_bare and hasattr(first.C, "lam") else "C"
        headings = ["", "setting", cost, "training", "validation", "±", "gap"]
        remarks = [*errors, *self.hints * with_hints]
        return Table([*rows, *(["", remark] for remark in remarks)], headings, words=[1])


def _numbers(cell: Cell) -> dict[str, Any]:
    """Its settings that are numbers, with those of its convention, its kernel and its loss."""
    found: dict[str, Any] = {}
    for name, value in {"C": cell.C, "kernel": cell.kernel, **cell.params}.items():
        value = getattr(value, "kernel", value)  # A map holds the kernel that was tuned.
        own = [item.name for item in fields(value) if item.init] if is_dataclass(value) else None
        found |= {name: value} if own is None else {key: getattr(value, key) for key in own}
    return {k: x for k, x in found.items() if isinstance(x, Real) and not isinstance(x, bool)}


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _cost(C: Any) -> str:
    return "" if C is None else _number(C)


def _measures(cell: Cell) -> list[str]:
    if cell.error or math.isnan(cell.validation_score):
        return ["–", "failed", "–", "–"]
    scores = (cell.train_score, cell.validation_score, cell.validation_std)
    shown = [f"{score:.4f}" if abs(score) < 100 else f"{score:.3g}" for score in scores]
    return [*shown, f"{cell.gap:.0e}" + "!" * (cell.status != "optimal")]

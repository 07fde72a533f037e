"""How well a model predicts labelled rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Labels
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_vector
from svmqp.model.predictor import Model
from svmqp.svms.measures import ranks_in
from svmqp.svms.ranking import as_pairs, pairs_from
from svmqp.tables import Table, Tabulated

# With more classes, a matrix is too wide to read, and only its largest mistakes are shown.
MOST_COLUMNS = 12
_TITLES = {"r2": "R²", "rmse": "RMS error", "mae": "mean absolute error"}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Tabulated):
    n_samples: int
    #: By name, such as "accuracy" or "rmse". R² is None where the targets are all equal.
    measures: Mapping[str, float | None]
    #: The model's classes and any others among the labels, in order; None where there are none.
    classes: Labels | None = None
    #: The count of rows of each true class, down, that got each prediction, across.
    confusion: Any = None
    #: How to write each class that is a number, such as "+1" for 1.
    spellings: Mapping[Any, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """The measures, on one line."""
        parts = []
        for name, value in self.measures.items():
            if value is not None:
                digits = ".4f" if name in ("accuracy", "r2") else ".6g"
                parts.append(f"{_TITLES.get(name, name.replace('_', ' '))} {value:{digits}}")
            if name == "accuracy":
                parts[-1] += f" ({self.confusion.trace()} of {self.n_samples})"
        return ", ".join(parts)

    def to_dict(self) -> dict[str, Any]:
        matrix = {"classes": self.classes, "confusion": self.confusion}
        counts = {name: each.tolist() for name, each in matrix.items() if each is not None}
        return {"n_samples": self.n_samples, **self.measures, **counts}

    def to_table(self) -> Table:
        """The confusion matrix, with each class's recall and precision, under the summary."""
        if self.classes is None:
            return Table([[f"{self.n_samples:,} rows", self.summary]])
        names = [self.spellings.get(label, str(label)) for label in self.classes.tolist()]
        counts = self.confusion
        recall, precision = (_shares(counts.diagonal(), counts.sum(axis)) for axis in (1, 0))
        if len(names) > MOST_COLUMNS:
            wrong = counts - np.diag(counts.diagonal())
            usual = [f"{names[row.argmax()]} ({row.max():,})" * bool(row.any()) for row in wrong]
            sizes = [f"{size:,}" for size in counts.sum(axis=1)]
            headings = ["true", "rows", "recall", "precision", "most often taken for"]
            rows = list(zip(names, sizes, recall, precision, usual, strict=True))
            return Table(rows, headings, words=[0, 4], title=self.summary)
        lines = [
            [name, *(f"{count:,}" for count in row), share]
            for name, row, share in zip(names, counts, recall, strict=True)
        ]
        lines.append(["precision", *precision, ""])
        headings = ["true \\ predicted", *names, "recall"]
        return Table(lines, headings, words=[0], title=self.summary)


def evaluate(model: Any, X: Any, y: Any, *, groups: Any = None) -> Evaluation:
    """Score a `Model`, a `Solution` or a `Fit` on these rows. It prints as a confusion matrix.

    For one class, `y` is 1 for an inlier and −1 for an outlier. For a ranking it is pairs, or
    targets that are paired within any `groups`.
    """
    model = getattr(model, "model", model)
    if not isinstance(model, Model):
        raise InputError(f"Expected a model, not {type(model).__name__}.", "Give solve's result.")
    return evaluation_of(model, model.predict(X), y, groups)


def evaluation_of(model: Model, predicted: Labels, y: Any, groups: Any = None) -> Evaluation:
    count, measure = len(predicted), model.measure
    name = measure.name.removeprefix("neg_")
    if model.task == "ranking":
        is_paired = np.shape(y)[1:] == (2,)
        pairs = as_pairs(y, count) if is_paired else pairs_from(as_vector(y, count, "y"), groups)
        return Evaluation(count, {name: measure.of(predicted, pairs)})
    if model.task == "regression":
        y = as_vector(y, count, "y")
        errors, score = np.abs(predicted - y), measure.of(predicted, y)
        own = (score if np.ptp(y) else None) if name == "r2" else abs(score)
        sizes = {"rmse": float(np.mean(errors**2) ** 0.5), "mae": float(errors.mean())}
        return Evaluation(count, {name: own, **sizes})
    y = as_labels(y, count)
    known = [-1, 1] if model.classes is None else model.classes.tolist()
    labels = list(dict.fromkeys([*known, *np.unique(y).tolist(), *np.unique(predicted).tolist()]))
    found, is_other_kind = set(y.tolist()), isinstance(known[0], str) != isinstance(y[0], str)
    if found.isdisjoint(known) and (is_other_kind or len(found) > 1):
        raise InputError(
            f"The labels are like {y.tolist()[0]!r}, and the model's classes like {known[0]!r}.",
            "Name the classes as in training.",
        )
    places = ranks_in(np.array(labels, object), y), ranks_in(np.array(labels, object), predicted)
    confusion = sparse.coo_array((np.ones(count, int), places), (len(labels),) * 2).toarray()
    measures = {name: abs(measure.of(predicted, y)), "accuracy": float(confusion.trace() / count)}
    return Evaluation(count, measures, np.array(labels), confusion, model.preparation.spellings)


def _shares(parts: Any, wholes: Any) -> list[str]:
    return [f"{a / b:.4f}" if b else "–" for a, b in zip(parts, wholes, strict=True)]

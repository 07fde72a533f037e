"""A solution as a table with a row for each training row."""

from typing import TYPE_CHECKING, Any

import numpy as np

from svmqp.arrays import Vector
from svmqp.losses import Hinge
from svmqp.svms import NuMargin, NuRegression, OneClass, Ordinal, Regression

if TYPE_CHECKING:
    from svmqp.results.reading import Result
    from svmqp.results.solution import Solution

# A row is on its margin if it is within rounding of it, or within this share of f's own scale.
ON_MARGIN = 1e-8


def result_frame(result: "Result") -> Any:
    import pandas as pd

    problem, frames = result.problem, []
    if problem.multi_class == "single":
        return _machine_frame(result.solutions[0])
    for solution, rows in zip(result.solutions, result.rows, strict=True):
        frames.append(_machine_frame(solution).assign(y=problem.y[rows]).set_axis(rows))
    names = [machine.name for machine in problem.machines()]
    return pd.concat(frames, keys=names, names=["machine", "row"])


def _machine_frame(solution: "Solution") -> Any:
    import pandas as pd

    svm = solution.svm
    columns = {} if svm.y is None else {"y": svm.y}
    columns |= {"alpha": solution.alpha, "f": solution.scores}
    if svm.task != "ranking":  # Its slacks and margins belong to pairs.
        own: Any = None if svm.change is None else solution.variables.get("zeta")
        columns["zeta"] = _by_row(own if np.shape(own)[:1] == (svm.n_samples,) else solution.zeta)
        columns["slack_multiplier"] = _slack_multipliers(solution)
        columns["place"] = _places(solution)
    outputs = range(svm.outputs or 0) if svm.classes is None else svm.classes
    flat: dict[str, Any] = {}
    for name, values in columns.items():
        names = [name] if values.ndim == 1 else [f"{name}_{output}" for output in outputs]
        flat |= dict(zip(names, np.atleast_2d(values.T), strict=True))
    return pd.DataFrame(flat).rename_axis("row")


def _by_row(values: Any) -> Any:
    return np.asarray(values).reshape(len(values), -1).sum(axis=1)


def _slack_multipliers(solution: "Solution") -> Vector:
    """Those of ζ ≥ 0, on the scale of α. They are 0 where the primal has no such constraint."""
    svm: Any = solution.svm.base
    sizes = np.abs(solution.alpha)
    unit, multipliers = svm.unit(solution.level), np.zeros(svm.n_samples)
    stated: Any = solution.multipliers.get("slack")
    if np.shape(stated)[:1] in ((svm.n_samples,), svm.gram.present.shape):
        rows = slice(None) if len(stated) == svm.n_samples else svm.gram.present
        multipliers[rows] = _by_row(stated) / unit
    elif solution.svm.change is None:  # ζᵢ is stationary where its cost is |αᵢ| + μᵢ.
        if isinstance(svm, NuMargin | OneClass):
            return np.asarray(svm.weights / unit - sizes)
        has_tube = isinstance(svm, Regression | NuRegression) and not svm.setting("squared")
        if has_tube or type(svm.setting("loss")) is Hinge:
            return np.asarray(svm.costs - sizes)
    return multipliers


def _places(solution: "Solution") -> Any:
    """Where each row is: against the margin, the tube, or the region of inliers."""
    svm: Any = solution.svm.base
    f = solution.scores
    if svm.task == "classification":
        margins, scale = _least_margins(solution), 1.0
        depth, is_wrong = 1 - margins, margins < 0
        if len(ties := np.flatnonzero(margins == 0)):  # A tie goes to one of the classes.
            is_wrong[ties] = solution.predict(svm.given)[ties] != svm.y[ties]
    else:
        depth, scale, is_wrong = f, float(f.std()), np.zeros(len(f), bool)
        if svm.task == "regression" and svm.y is not None:
            half_width = solution.level if isinstance(svm, NuRegression) else svm.setting("epsilon")
            depth = (half_width or 0.0) - np.abs(svm.y.T - f.T).T
        depth = depth.reshape(len(f), -1).min(axis=1)
    is_on = np.abs(depth) <= solution.score_error + ON_MARGIN * scale
    return np.select([is_on, is_wrong, depth > 0], ["on", "misclassified", "inside"], "outside")


def _least_margins(solution: "Solution") -> Any:
    svm, f = solution.svm.base, solution.scores
    if isinstance(svm, Ordinal):
        return (svm.sides * (f[:, None] - solution.level)).min(axis=1)
    if svm.outputs is None:
        return svm.targets * f
    is_own = svm.targets[:, None] == np.arange(svm.outputs)
    return f[is_own] - np.where(is_own, -np.inf, f).max(axis=1)

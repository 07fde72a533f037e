"""The words and numbers of a printed comparison, whatever it is then laid out in."""

import math
from collections.abc import Sequence
from itertools import groupby

from svmqp.comparison.row import Row
from svmqp.solving import ENGINE
from svmqp.svms import plain

SOLVER_HEADINGS = ("solver", "form", "time", "claimed", "gap", "Δw", "Δb", "gap", "objective")
#: The headings above those, each with the columns that it spans.
SPANS = (("the solver's own answer", range(2, 7)), ("polished", range(7, 9)))
CLAIMS = {"optimal_inaccurate": "inaccurate", "user_limit": "hit limit"}
# Ten digits, which is what a gap of 1e-9 vouches for, and the point.
OBJECTIVE_WIDTH = 11
UNCERTIFIED = "*"


def groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return {name: list(group) for name, group in groupby(rows, lambda row: row.name)}


def solver_cells(row: Row) -> list[str]:
    """A row without a solution has only its first two, and `error` takes the others' place."""
    if row.seconds is None or row.raw_status is None:
        return [row.solver, row.form]
    distances = [None, None] if row.solver == ENGINE else [row.w_distance, row.b_distance]
    return [
        row.solver,
        row.form,
        _duration(row.seconds),
        CLAIMS.get(row.raw_status, row.raw_status),
        *map(_magnitude, [row.raw_gap, *distances, row.gap]),
        _objective(row),
    ]


def best_rows(rows: Sequence[Row]) -> list[Row]:
    """For each SVM that has any solution, the best certified one."""
    solved = groups([row for row in rows if row.solution is not None]).values()
    return [min(group, key=lambda row: (row.status != "optimal", row.gap)) for group in solved]


def optimum_headings(best: Sequence[Row]) -> list[str]:
    scored = [row.solution for row in best if row.solution and row.score is not None]
    names = {"R²" if plain(one.svm).task == "regression" else "accuracy" for one in scored}
    score = ["score"] if len(names) > 1 else list(names)
    return ["SVM", "objective", "margin", "support", *score]


def optimum_cells(row: Row) -> list[str]:
    score = "–" if row.score is None else f"{row.score:.4f}"
    return [row.name, _objective(row), f"{row.margin:.4g}", f"{row.n_support:,}", score]


def convention_line(row: Row) -> str:
    if row.convention is None:
        return ""
    return f"as stated, {row.convention} = {row.stated_objective:.10g}; equivalent C = {row.C:.6g}"


def notes(rows: Sequence[Row]) -> list[str]:
    solved = [row for row in rows if row.solution is not None]
    by_residuals = dict.fromkeys(row.name for row in solved if row.evidence == "residuals")
    candidates = {
        "gap: the relative duality gap, computed from the data.": solved,
        "Δw, Δb: the distance from the exact optimum; Δw is relative to ‖w‖.": any(
            row.solver != ENGINE and row.w_distance is not None for row in solved
        ),
        f"{', '.join(by_residuals)}: no dual bound, so gap is the largest KKT residual.": (
            by_residuals
        ),
        f"{UNCERTIFIED} Not certified as optimal.": any(row.status != "optimal" for row in solved),
    }
    return [note for note, applies in candidates.items() if applies]


def _objective(row: Row) -> str:
    mark = "" if row.status == "optimal" else UNCERTIFIED
    texts = (f"{mark}{row.objective:.{digits}g}" for digits in range(10, 0, -1))
    return next(text for text in texts if len(text) <= OBJECTIVE_WIDTH)


def _magnitude(value: float | None) -> str:
    if value is None:
        return "–"
    if not math.isfinite(value) or value >= 9e99:
        return "∞"
    return f"{value:.0e}" if value >= 1e-99 else "0"


def _duration(seconds: float) -> str:
    value, unit = (1000 * seconds, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{value:.{int(value < 9.95)}f} {unit}"

"""What `compare` returns, and how it prints: how each solver did, then each SVM's optimum."""

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from svmqp.comparison.row import Row
from svmqp.display import Printed, for_json
from svmqp.solving import ENGINE
from svmqp.tables import Table, wrapped
from svmqp.tex import tex_text

SOLVER_HEADINGS = ("solver", "form", "time", "claimed", "gap", "Δw", "Δb", "gap", "objective")
#: The headings above those, each with the columns that it spans.
SPANS = (("the solver's own answer", range(2, 7)), ("polished", range(7, 9)))
CLAIMS = {"optimal_inaccurate": "inaccurate", "user_limit": "hit limit"}
# Ten digits, which is what a gap of 1e-9 vouches for, and the point.
OBJECTIVE_WIDTH = 11
UNCERTIFIED, DROPPED = "*", "†"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printed):
    """A `Row` for each SVM, form and solver. It prints as tables, in 80 columns."""

    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        notes = "\n".join(line for note in _notes(self.rows) for line in wrapped(note))
        return "\n\n".join(filter(None, [*(table.text() for table in self.to_tables()), notes]))

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(html.escape, _notes(self.rows)))
        return (
            "".join(table.html() for table in self.to_tables()) + f"<p><small>{notes}</small></p>"
        )

    def to_tables(self) -> list[Table]:
        """A line for each solve; and, if any succeeded, a line for each SVM's best solution."""
        solved = [row for row in self.rows if row.solution is not None]
        return [_solver_table(self.rows), *([_optimum_table(solved)] if solved else [])]

    def to_latex(self) -> str:
        """The tables and their notes, for a document's body or a `table`. It needs no package."""
        tables = [rf"\noindent{table.latex()}\par\medskip" for table in self.to_tables()]
        notes = [rf"\noindent {tex_text(note)}\par" for note in _notes(self.rows)]
        opening = r"{\footnotesize\setlength{\tabcolsep}{4pt}"
        return "\n".join([opening, *tables, *notes, "}"])

    def to_frame(self) -> Any:
        """A pandas DataFrame with every field of the rows but `solution`."""
        import pandas as pd

        return pd.DataFrame([row.values() for row in self.rows])

    def to_records(self) -> list[dict[str, Any]]:
        """The same as dicts for JSON, which has no infinity: such a number becomes None."""
        return [{key: for_json(value) for key, value in row.values().items()} for row in self.rows]


def _by_name(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return {name: list(group) for name, group in groupby(rows, lambda row: row.name)}


def _solver_table(rows: Sequence[Row]) -> Table:
    lines = []
    for name, group in _by_name(rows).items():
        lines.append([name])
        for above, row in zip([None, *group], group, strict=False):
            is_repeat = above is not None and above.error == row.error
            failure = ["As above." if is_repeat else " ".join(str(row.error).split())]
            lines.append([row.solver, row.form, *(failure if row.error else _measures(row))])
    return Table(lines, SOLVER_HEADINGS, words=(0, 1, 3), spans=SPANS)


def _measures(row: Row) -> list[str]:
    assert row.seconds is not None
    assert row.raw_status is not None
    distances = [None, None] if row.solver == ENGINE else [row.w_distance, row.b_distance]
    return [
        _duration(row.seconds),
        CLAIMS.get(row.raw_status, row.raw_status),
        *map(_magnitude, [row.raw_gap, *distances, row.gap]),
        _objective(row),
    ]


def _optimum_table(solved: Sequence[Row]) -> Table:
    groups = _by_name(solved).values()
    best = [min(group, key=lambda row: (row.status != "optimal", row.gap)) for group in groups]
    scored = [row.solution for row in best if row.solution and row.score is not None]
    names = {solution.svm.measure.title for solution in scored}
    headings = ["SVM", "objective", "margin", "support", *(["score"] if len(names) > 1 else names)]
    lines = []
    for row in best:
        score = "–" if row.score is None else f"{row.score:.4f}"
        line = [row.name, _objective(row, False), f"{row.margin:.4g}", f"{row.n_support:,}", score]
        lines.append(line[: len(headings)])
        if row.convention is not None:
            stated = f"{row.convention} = {row.stated_objective:.10g}; equivalent C = {row.C:.6g}"
            lines.append(["  as stated", stated])
    return Table(lines, headings, words=[0])


def _notes(rows: Sequence[Row]) -> list[str]:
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
        f"{DROPPED} The solver's answer was dropped as a start: the engine solved it afresh.": any(
            row.start == "dropped" for row in solved
        ),
    }
    return [note for note, applies in candidates.items() if applies]


def _objective(row: Row, with_start: bool = True) -> str:
    mark = "" if row.status == "optimal" else UNCERTIFIED
    mark += DROPPED if with_start and row.start == "dropped" else ""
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

"""Solvers' answers: a comparison's time against gap, and a verdict's KKT violations."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from svmqp.arrays import EPSILON
from svmqp.comparison import Comparison
from svmqp.errors import InputError
from svmqp.plot import style
from svmqp.verification import Verdict

#: A logarithmic axis has no zero, so anything smaller than a rounding is drawn here.
FLOOR = EPSILON / 2
#: Each axis reaches at least this high, so that mere rounding is not blown up to fill it.
LEAST_TOP = 1e-6


def comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    """Each solver's time against the true gap of its own answer, before polishing.

    Shape and colour give the solver; a primal is filled and a dual hollow. With several SVMs, each
    point has its SVM's number. Rows with no answer, or no finite gap, are counted in the title.
    """
    style.expect(result, Comparison, "a Comparison, from compare(...)")
    drawn = [row for row in result if row.seconds and row.raw_gap is not None]
    drawn = [row for row in drawn if math.isfinite(row.raw_gap or 0.0)]
    if not drawn:
        raise InputError(
            "No row of the comparison has a time and a gap.", "Print it for the causes."
        )
    solvers = list(dict.fromkeys(row.solver for row in drawn))
    names = list(dict.fromkeys(row.name for row in drawn))
    ax = style.axes(ax)
    for row in drawn:
        position = (row.seconds or 0.0, max(row.raw_gap or 0.0, FLOOR))
        ax.add_line(_mark(solvers.index(row.solver), row.form, position))
        if len(names) > 1:
            number = str(names.index(row.name) + 1)
            ax.annotate(number, position, (6, 3), textcoords="offset points", size="x-small")
    ax.set(xscale="log", yscale="log")
    ax.margins(0.1)
    ax.autoscale_view()
    ax.set_ylim(FLOOR / 10, max(ax.get_ylim()[1], LEAST_TOP))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    if len([at for at in ax.get_xticks() if ax.get_xlim()[0] <= at <= ax.get_xlim()[1]]) > 1:
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.25)

    entries: style.Entries = [(_mark(at, "primal"), name) for at, name in enumerate(solvers)]
    for form in dict.fromkeys(row.form for row in drawn):
        key = _mark(0, form)
        key.set_color(style.INK)
        entries.append((key, f"{form} ({'filled' if form == 'primal' else 'hollow'})"))
    if len(names) > 1:
        blank = Line2D([], [], linestyle="")
        entries += [(blank, f"{at}: {name}") for at, name in enumerate(names, 1)]
    title = "Lower left is better"
    if missing := len(result) - len(drawn):
        title += f"; {missing} of {len(result)} rows have no gap to draw"
    residuals = " or KKT residual" * any(row.evidence == "residuals" for row in drawn)
    style.label(ax, "seconds", f"true gap{residuals}, before polishing", title)
    style.add_legend(ax, entries)
    return ax


def _mark(solver: int, form: str, *positions: tuple[float, float]) -> Line2D:
    return Line2D(
        [x for x, _ in positions],
        [y for _, y in positions],
        linestyle="",
        marker=style.marker(solver),
        color=style.colour(solver),
        fillstyle="full" if form == "primal" else "none",
        markersize=8,
        markeredgewidth=1.5,
    )


def violations(verdict: Verdict, ax: Axes | None = None) -> Axes:
    """How far f is from where the KKT conditions put it, at each row; the worst are numbered.

    A row that the answer predicts differently from the optimum is a triangle.
    """
    style.expect(verdict, Verdict, "a Verdict, from verify(...)")
    sizes = verdict.kkt_violations
    differs = np.zeros(len(sizes), bool)
    differs[verdict.differing_rows] = True
    ax = style.axes(ax)
    entries: style.Entries = []
    kinds = {"predicted as by the optimum": ~differs, "predicted differently": differs}
    for index, (name, members) in enumerate(kinds.items()):
        if members.any():
            rows, colour = np.flatnonzero(members), style.colour(index)
            broken = rows[sizes[rows] > 0]
            ax.vlines(broken, 0, sizes[broken], color=colour, linewidth=0.7, alpha=0.5)
            area = np.where(sizes[rows] > 0, 24, 24 if index else 5)
            dots = ax.scatter(rows, sizes[rows], area, colour, marker=style.marker(index), lw=0)
            entries.append((dots, name))
    top = sizes[np.isfinite(sizes)].max(initial=LEAST_TOP)
    numbered: list[int] = []
    for row in verdict.worst_rows.tolist():
        # A number is left out where it would be printed over a worse row's.
        if sizes[row] > top / 100 and all(abs(row - at) > len(sizes) / 20 for at in numbered):
            numbered.append(row)
            position = (row, sizes[row])
            ax.annotate(str(row), position, (0, 5), textcoords="offset points", ha="center", size=8)
    ax.set_ylim(-0.04 * top, 1.12 * top)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    title = f"{verdict.outcome.replace('_', ' ')}: suboptimality {verdict.suboptimality:.1e}"
    style.label(ax, "training row", "KKT violation, in units of f", title)
    if differs.any():
        style.add_legend(ax, entries)
    return ax

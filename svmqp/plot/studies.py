"""Many solves in one picture: the path in C, and cross-validated scores."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from svmqp.conventions import standard_C
from svmqp.errors import InputError
from svmqp.inputs import as_labels, as_vector, check_choice
from svmqp.phrases import Phrase
from svmqp.plot import style
from svmqp.plot.boundaries import SOLVED
from svmqp.plot.scene import has_exact_support, support_kinds
from svmqp.plot.slices import Slice
from svmqp.results import Result
from svmqp.study import ExactPath
from svmqp.study.left_out import mean_error
from svmqp.tuning import Tuning

#: With more lines than this, the largest are named and the rest are grey.
MOST_NAMED = 6
#: With more cells than this, their numbers no longer fit in them.
MOST_PRINTED = 100
#: An exact path is drawn at this many values of C, and at up to as many of its breakpoints.
PATH_POINTS = 150
HEIGHTS = {"w": "weight", "alpha": "α", "support": "support vectors", "margin": "margin, 1/‖w‖"}
_USE_MARGIN = Phrase('Use {show="margin"}.')


def path(
    solutions: Iterable[Result],
    ax: Axes | None = None,
    *,
    show: str | None = None,
    feature_names: Sequence[str] | None = None,
) -> Axes:
    """What `regularization_path` found, against C on the standard scale.

    `show` is "w", "alpha", "margin", or "support" for the counts of free and bounded support
    vectors. It defaults to the first of "w", "support" and "margin" that the problem has.
    """
    points = sorted((point for _, point in style.named(solutions, Result, SOLVED)), key=_cost)
    first = points[0]
    has_support = has_exact_support(first.solutions[0])
    show = show or ("w" if hasattr(first, "w") else "support" if has_support else "margin")
    check_choice(show, "show", tuple(HEIGHTS))
    if show == "margin":
        heights = np.array([[each.margin for each in point.solutions] for point in points])
        names = [machine.name for machine in first.problem.machines()]
    elif show == "support":
        if not has_support:
            cause = "Here α has no plain box, so no support vector is free or bounded."
            raise InputError(cause, _USE_MARGIN)
        heights = np.array([np.sum(support_kinds(point), axis=1) for point in points])
        names = ["free", "bounded"]
    elif len(first.solutions) > 1:
        raise InputError(f"Each machine has its own {show}.", _USE_MARGIN)
    else:
        values = [np.ravel(getattr(point.solutions[0], show)) for point in points]
        if len({len(value) for value in values}) > 1:
            raise InputError("The solutions are not of the same data.", "Use regularization_path.")
        heights, problem = np.array(values), first.problem
        features = problem.preparation.feature_names if feature_names is None else feature_names
        names = _line_names(show, heights.shape[1] // (problem.outputs or 1), features)
        if problem.outputs:
            kinds = range(problem.outputs) if problem.classes is None else problem.classes
            names = [f"{name}, {kind}" for name in names for kind in kinds]

    ax, costs = style.axes(ax), [_cost(point) for point in points]
    entries = _draw_lines(
        ax, costs, heights, np.abs(heights).max(axis=0), names, style.marked_stroke
    )
    if show == "support":
        ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    style.label(ax, "C", HEIGHTS[show])
    if any(names):
        style.add_legend(ax, entries)
    return ax


def exact_path(path: ExactPath, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """Each row's α / C along what `svmqp.exact_path` found, with a tick at each breakpoint.

    With validation rows X and y, their error is drawn too, against a scale on the right.
    """
    style.expect(path, ExactPath, "the result of exact_path")
    if (X is None) != (y is None):
        raise InputError("Validation rows need both X and y.", "Give both, or neither.")
    grid, corners = np.geomspace(path.C_min, path.C_max, PATH_POINTS), path.breakpoints
    costs = np.union1d(grid, corners[:: 1 + len(corners) // PATH_POINTS])
    errors = None if X is None else [_error(path(C), X, y) for C in costs]
    heights = path.alpha(costs) / costs[:, None]
    ax, names = style.axes(ax), _line_names("alpha", heights.shape[1], None)
    entries = _draw_lines(ax, costs, heights, np.abs(heights).mean(axis=0), names, style.stroke)
    look: dict[str, Any] = {"color": style.INK, "transform": ax.get_xaxis_transform()}
    (ticks,) = ax.plot(corners, 0 * corners, "|", gid="breakpoints", **look)
    entries.append((ticks, "breakpoints"))
    style.label(ax, "C", "α / C")
    if errors is not None:
        right = ax.twinx()
        (line,) = right.plot(costs, errors, color=style.INK, linewidth=2, gid="validation")
        right.set_ylabel("validation error")
        right.spines["top"].set_visible(False)
        entries.append((line, "validation error"))
    style.add_legend(ax, entries)
    if errors is not None and (legend := ax.get_legend()):
        legend.set_bbox_to_anchor((1.16, 1))
    return ax


def _error(solution: Result, X: Any, y: Any) -> float:
    predictions = solution.predict(X)
    check = as_labels if solution.problem.task == "classification" else as_vector
    return mean_error(solution.problem, predictions, check(y, len(predictions), "y"))


def _draw_lines(
    ax: Axes,
    costs: Any,
    heights: Any,
    sizes: Any,
    names: list[str],
    look: Callable[[int], dict[str, Any]],
) -> style.Entries:
    """A line against C for each column of `heights`. Those of the largest `sizes` are named."""
    order = np.argsort(-sizes, kind="stable")
    rest = [at for at in order[MOST_NAMED:] if heights[:, at].any()]
    entries: style.Entries = []
    for index, at in enumerate(sorted(order[:MOST_NAMED])):
        entries.append((ax.plot(costs, heights[:, at], zorder=3, **look(index))[0], names[at]))
    if rest:
        # One line with breaks in it, as there may be a million features.
        broken = np.vstack([heights[:, rest], np.full(len(rest), np.nan)]).T
        across = np.tile([*costs, np.nan], len(rest))
        (grey,) = ax.plot(across, broken.ravel(), color=style.FAINT, linewidth=0.6, alpha=0.6)
        entries.append((grey, f"{len(rest)} more"))
    ax.set_xscale("log")
    return entries


def _cost(point: Result) -> float:
    if (C := point.problem.setting("C")) is None:
        raise InputError(
            "A path is drawn against C, and this SVM has none.", Phrase("Use {SoftMargin}.")
        )
    return float(standard_C(C, point.problem.sample_weight))


def _line_names(show: str, count: int, features: Sequence[str] | None) -> list[str]:
    if show != "w" or features is None:
        return [f"w[{at}]" if show == "w" else f"row {at}" for at in range(count)]
    if len(features) != count:
        raise InputError(
            f"feature_names has {len(features)} names for {count} weights.", "Give one each."
        )
    return list(features)


def scores(tuning: Tuning, ax: Axes | None = None, *, over: str | None = None) -> Axes:
    """Training and validation scores along one setting, with the others at their best values.

    `over` is "C", "sigma", "gamma", "kernel" or a name in `params`; by default, the first setting
    that was varied. The band is one standard deviation over the folds.
    """
    cells = Slice(tuning, over)
    (axis,), spread = cells.axes, cells.measured("validation_std")
    training, validation = cells.measured("train_score"), cells.measured("validation_score")
    ax = style.axes(ax)
    across = np.array(axis.values, float) if axis.is_numeric else np.arange(len(spread))
    if not axis.is_numeric:
        ax.set_xticks(across, axis.ticks, rotation=20, ha="right", **style.VERBATIM)
    elif across.min() > 0 and across.max() >= 20 * across.min():
        ax.set_xscale("log")
    low, high = validation - spread, validation + spread
    ax.fill_between(across, low, high, color=style.colour(0), alpha=0.15, linewidth=0)
    entries: style.Entries = []
    for index, name, heights in ((1, "training", training), (0, "validation", validation)):
        entries.append((ax.plot(across, heights, gid=name, **style.marked_stroke(index))[0], name))
    ring = ax.plot(across[axis.best], validation[axis.best], "o", ms=12, mfc="none", mec=style.INK)
    style.label(ax, axis.symbol, tuning.scoring, cells.held)
    style.add_legend(ax, [*entries, (ring[0], "best")])
    return ax


def score_grid(
    tuning: Tuning,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    show: str = "validation",
) -> Axes:
    """The "validation" or "training" score over two settings, such as C and γ; the best is framed.

    `x` and `y` are named as `over` is in `scores`.
    """
    check_choice(show, "show", ("validation", "training"))
    cells = Slice(tuning, x, y)
    across, up = cells.axes
    values = cells.measured("train_score" if show == "training" else "validation_score").T
    ax = style.axes(ax)
    image = ax.imshow(values, "cividis", aspect="auto", origin="lower")
    ax.figure.colorbar(image, ax=ax, label=f"{show} {tuning.scoring}")
    low, high = image.get_clim()
    if values.size <= MOST_PRINTED:
        for (row, column), value in np.ndenumerate(values):
            ink = "white" if value < (low + high) / 2 else style.INK
            text = "failed" if np.isnan(value) else f"{value:.2f}"
            ax.text(column, row, text, ha="center", va="center", size="small", color=ink)
    corner = (across.best - 0.5, up.best - 0.5)
    for edge, width in (("white", 4), (style.INK, 2)):
        ax.add_patch(
            Rectangle(corner, 1, 1, fill=False, ec=edge, lw=width, clip_on=False, zorder=3)
        )
    for side, axis in ((ax.xaxis, across), (ax.yaxis, up)):
        every = 1 + len(axis.values) // 12
        side.set_ticks(range(0, len(axis.values), every), axis.ticks[::every], **style.VERBATIM)
    title = "; ".join(filter(None, ["the best in validation is framed", cells.held]))
    style.label(ax, across.symbol, up.symbol, title)
    return ax

"""A solved problem over its one or two features, alone or beside others."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import getp
from matplotlib.axes import Axes

from svmqp.arrays import Matrix
from svmqp.comparison import Comparison
from svmqp.errors import InputError, TooLargeError
from svmqp.plot import layers, style
from svmqp.plot.scene import Scene, scene_of
from svmqp.plot.titles import heading
from svmqp.results import Result

SOLVED = "a Solution or a Fit, such as solve(svm) or an estimator's fit_"
PANELS_ACROSS, MOST_PANELS = 4, 24


def boundary(
    solution: Result,
    ax: Axes | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
    title: str | None = None,
    legend: bool = True,
    rings: bool = True,
    centre: Any = None,
    scale: Any = None,
) -> Axes:
    """The rows, the boundary, the dashed margins, and the support vectors.

    Free support vectors have a round ring, and bounded ones a square. A variant or a smooth loss
    has no such bounds, and so no rings. Over one feature the picture is of f itself, with
    the tube for regression. Rows of weight 0 are left out.

    The axes are in the units of the rows as given, whatever the preparation. If you gave it
    (X − centre) / scale, pass those two for X's own units.
    """
    style.expect(solution, Result, SOLVED)
    scene = scene_of(solution, centre, scale)
    names = _axis_names(scene, feature_names, target_name)
    ax = style.axes(ax)
    entries = _draw(ax, scene, scene.limits(), rings)
    style.label(ax, *names, _title(solution) if title is None else title)
    if legend:
        style.add_legend(ax, entries)
    return ax


def side_by_side(
    solutions: Mapping[str, Result] | Iterable[Result] | Comparison,
    ax: Iterable[Axes] | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
    rings: bool = True,
    centre: Any = None,
    scale: Any = None,
) -> list[Axes]:
    """A `boundary` for each solution, over the same ranges and with one legend.

    A dict's keys are the titles. Of a `Comparison`, each SVM and form is drawn once. `ax` holds an
    Axes for each panel, and so does the list that is returned.
    """
    if isinstance(solutions, Comparison):
        solutions = {f"{row.name}, {row.form}": row.solution for row in solutions if row.solution}
    pairs = style.named(solutions, Result, SOLVED)
    if len(pairs) > MOST_PANELS:
        raise TooLargeError(
            f"{len(pairs)} panels are more than {MOST_PANELS}.", "Draw some of them."
        )
    scenes = [scene_of(solution, centre, scale) for _, solution in pairs]
    if len({scene.X.shape[1] for scene in scenes}) > 1:
        raise InputError("The solutions differ in their number of features.", "Draw them apart.")
    names = [_axis_names(scene, feature_names, target_name) for scene in scenes]
    ends = np.hstack([scene.limits() for scene in scenes])
    limits = np.column_stack([ends.min(axis=1), ends.max(axis=1)])

    panels = _panels(ax, len(scenes))
    entries: style.Entries = []
    for panel, scene, (title, solution), pair in zip(panels, scenes, pairs, names, strict=True):
        entries = _merged(entries, _draw(panel, scene, limits, rings))
        style.label(panel, *pair, _title(solution) if title is None else title)
        if ax is None and len(limits) == 2 and panels.index(panel) % _shape(len(panels))[1]:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    style.add_legend(panels[0].figure if ax is None else panels[-1], entries)
    return panels


def _merged(entries: style.Entries, more: style.Entries) -> style.Entries:
    """Each line of two legends once, with the lines after the markers.

    A class has a line for each look, as it may be first in one panel and second in another.
    """
    once = {
        (name, getp(handle, "marker"), getp(handle, "color")): handle
        for handle, name in entries + more
    }
    return [(once[key], key[0]) for key in sorted(once, key=lambda key: key[1] == "None")]


def _shape(count: int) -> tuple[int, int]:
    down = math.ceil(count / PANELS_ACROSS)
    return down, math.ceil(count / down)


def _panels(given: Iterable[Axes] | None, count: int) -> list[Axes]:
    if given is None:
        down, across = _shape(count)
        figure = style.new_figure(max(3.0 * across, 8.0), 2.9 * down + 0.4)
        return [figure.add_subplot(down, across, at + 1) for at in range(count)]
    panels = [style.axes(panel) for panel in np.ravel(np.array(given, dtype=object))]
    if len(panels) != count:
        raise InputError(
            f"ax holds {len(panels)} Axes for {count} solutions.", "Give one for each."
        )
    return panels


def _draw(ax: Axes, scene: Scene, limits: Matrix, rings: bool) -> style.Entries:
    lines = (layers.regions if len(limits) == 2 else layers.curve)(ax, scene, limits)
    points = layers.rows(ax, scene) + (layers.rings(ax, scene) if rings else [])
    ax.set_xlim(*limits[0])
    if len(limits) == 2:
        ax.set_ylim(*limits[1])
    elif scene.model.scheme != "single" and (classes := scene.model.classes) is not None:
        ax.set_yticks(range(len(classes)), map(style.shown, classes), **style.VERBATIM)
    return points + lines


def _axis_names(scene: Scene, features: Any, target: str | None) -> tuple[str, str]:
    width = scene.X.shape[1]
    if features is None:
        features = scene.model.preparation.columns or (["x₁", "x₂"] if width == 2 else ["x"])
    names = [features] if isinstance(features, str) else list(features)
    if len(names) != width:
        raise InputError(
            f"feature_names has {len(names)} names for {width}.", "Give one a feature."
        )
    if width == 2:
        return names[0], names[1]
    target = target or (scene.model.preparation.layout or {}).get("label_name")
    if scene.model.task == "regression":
        return names[0], target or "y"
    return names[0], "f(x)" if scene.model.scheme == "single" else target or "class"


def _title(solution: Result) -> str:
    doubt = "" if solution.status == "optimal" else f" ({solution.status})"
    return heading(solution.problem) + doubt

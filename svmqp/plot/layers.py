"""The layers of a boundary's picture. Each draws itself and returns its lines of the legend."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from svmqp.arrays import Mask, Matrix
from svmqp.plot.scene import Scene
from svmqp.plot.style import INK, Entries, colour, marker

GRID_STEPS = 200
# Votes jump, so their contours cannot be interpolated, and need a finer grid.
FINE_STEPS = 500
TINT = 0.11
# Lines lie over the rows and their rings, with a white edge that parts them from a crowd.
SOLID: dict[str, Any] = {"color": INK, "linewidth": 1.4, "linestyle": "-", "zorder": 4}
DASHED: dict[str, Any] = SOLID | {"linewidth": 0.9, "linestyle": "--"}
SOLID["path_effects"] = [withStroke(linewidth=3.4, foreground="white")]
DASHED["path_effects"] = [withStroke(linewidth=2.1, foreground="white")]
DOTTED: dict[str, Any] = DASHED | {"linestyle": ":"}
#: For each kind of support vector: its shape, its area, and its line width.
RINGS = (("free", "o", 125, 1.2), ("bounded", "s", 94, 0.7))
#: Up to this many rows the markers have their full size; with more they shrink.
FEW_ROWS, FULL_SIZE = 100, 26
#: More rings than that fade, down to this opacity, so that the rows show through them.
FAINTEST = 0.2


def regions(ax: Axes, scene: Scene, limits: Matrix) -> Entries:
    """Over two features: each class's tint, the boundary, and with two classes the margins."""
    many = scene.model.scheme != "single"
    (across, up), values = scene.grid(limits, FINE_STEPS if many else GRID_STEPS)

    def tint(lead: Matrix, index: int) -> None:
        if lead.max() > 0:
            ax.contourf(across, up, lead, [0, lead.max()], colors=[colour(index)], alpha=TINT)

    def outline(height: Matrix, levels: Any, line: dict[str, Any], name: str) -> Entries:
        if not (crossed := [level for level in levels if height.min() < level < height.max()]):
            return []
        plural = {f"{key}s": line[key] for key in ("color", "linewidth", "linestyle")}
        drawn = ax.contour(across, up, height, crossed, **plural)
        drawn.set(gid=name, zorder=line["zorder"], path_effects=line["path_effects"])
        return [(Line2D([], [], **line), name)]

    if many:
        entries: Entries = []
        runner_up, best = np.moveaxis(np.sort(values, axis=-1)[..., -2:], -1, 0)
        for index, score in enumerate(np.moveaxis(values, -1, 0)):
            lead = score - np.where(score == best, runner_up, best)
            tint(lead, index)
            entries = outline(lead, [0], SOLID | {"linewidth": 1.0}, "boundary") or entries
        return entries
    if scene.model.task == "ranking":
        return outline(
            values, MaxNLocator().tick_values(values.min(), values.max()), DASHED, "f(x)"
        )
    if (cuts := scene.model.thresholds) is not None:
        for index, (low, high) in enumerate(pairwise([-np.inf, *cuts, np.inf])):
            tint(np.minimum(values - low, high - values), index)
        return outline(values, np.unique(cuts), SOLID, "thresholds")
    if scene.model.task == "novelty":
        tint(values, 0)
        return outline(values, [0], SOLID, "boundary")
    tint(-values, 0)
    tint(values, 1)
    return outline(values, [0], SOLID, "boundary") + outline(values, [-1, 1], DASHED, "margins")


def curve(ax: Axes, scene: Scene, limits: Matrix) -> Entries:
    """Over one feature: f itself, with its tube or with the levels that matter."""
    (across,), values = scene.grid(limits, FINE_STEPS)
    if values.ndim == 2:
        winners = values.argmax(axis=1)
        cuts = np.flatnonzero(np.diff(winners))
        edges = [across[0], *(across[cuts] + across[cuts + 1]) / 2, across[-1]]
        for index, low, high in zip(winners[[*cuts, -1]], edges, edges[1:], strict=False):
            ax.axvspan(low, high, color=colour(index), alpha=TINT, linewidth=0)
        lines = [ax.axvline(edge, gid="boundary", **SOLID) for edge in edges[1:-1]]
        return [(line, "boundary") for line in lines[:1]]
    entries: Entries = [(ax.plot(across, values, gid="f", **SOLID)[0], "f(x)")]
    if scene.epsilon is not None:
        low, high = values - scene.epsilon, values + scene.epsilon
        ax.fill_between(across, low, high, color=colour(0), alpha=TINT, linewidth=0)
        tube = ax.plot(across, low, across, high, gid="tube", **DASHED)
        return [*entries, (tube[0], f"tube, ε = {scene.epsilon:.3g}")]
    if scene.model.task in ("regression", "ranking"):
        return entries
    if (levels := scene.model.thresholds) is not None:
        lines = [ax.axhline(level, gid="thresholds", **DOTTED) for level in levels]
        return [*entries, (lines[0], "thresholds")]
    entries.append((ax.axhline(0, gid="boundary", **DOTTED), "f = 0"))
    if scene.model.task == "classification":
        margins = [ax.axhline(level, gid="margins", **DASHED) for level in (-1, 1)]
        entries.append((margins[0], "margins"))
    return entries


def rows(ax: Axes, scene: Scene) -> Entries:
    """The rows, with a colour and a shape for each class."""
    positions, area = _positions(scene), FULL_SIZE * _shrinkage(scene)
    entries: Entries = []
    for index, (name, members) in enumerate(_groups(scene)):
        look: dict[str, Any] = {"color": colour(index), "marker": marker(index)}
        x, y = positions[members].T
        ax.scatter(x, y, area, linewidths=0, zorder=2, gid="rows", **look)
        entries.append((Line2D([], [], linestyle="", markersize=5, **look), name))
    return entries


def rings(ax: Axes, scene: Scene) -> Entries:
    """A circle round each free support vector, and a square round each bounded one."""
    positions, shrinkage = _positions(scene), _shrinkage(scene)
    entries: Entries = []
    for members, (name, shape, area, width) in zip((scene.free, scene.bounded), RINGS, strict=True):
        if members.any():
            x, y = positions[members].T
            edge: dict[str, Any] = {"edgecolors": INK, "linewidths": width * shrinkage**0.5}
            edge["alpha"] = np.clip(FEW_ROWS / len(x), FAINTEST, 1.0)
            ax.scatter(x, y, area * shrinkage, "none", marker=shape, zorder=3, gid=name, **edge)
            ring = Line2D([], [], linestyle="", marker=shape, ms=9, mew=width, mfc="none", mec=INK)
            entries.append((ring, f"{name} support vector"))
    return entries


def _shrinkage(scene: Scene) -> float:
    return float(np.clip((FEW_ROWS / len(scene.X)) ** 0.6, 0.1, 1.0))


def _positions(scene: Scene) -> Matrix:
    """Where each row is drawn. Over one feature, its height is its target, its class or its f."""
    if scene.X.shape[1] == 2:
        return scene.X
    if scene.model.task == "regression":
        return np.column_stack([scene.X, scene.y])
    if scene.model.scheme != "single":
        return np.column_stack([scene.X, np.argmax([mask for _, mask in _groups(scene)], axis=0)])
    return np.column_stack([scene.X, scene.values(scene.X)])


def _groups(scene: Scene) -> list[tuple[str, Mask]]:
    if scene.model.classes is not None:
        return [(str(name), scene.y == name) for name in scene.model.classes]
    if scene.model.task != "novelty":
        return [("rows", np.ones(len(scene.X), bool))]
    inside = scene.values(scene.X) >= 0
    return [("inlier", inside), ("outlier", ~inside)]

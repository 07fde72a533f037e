"""A search's scores along one setting or two, with the others as in its best cell."""

from numbers import Real
from typing import Any

import numpy as np

from svmqp.arrays import Matrix
from svmqp.conventions import Convention, standard_C
from svmqp.errors import InputError
from svmqp.kernels import RBF
from svmqp.plot.style import expect, shown
from svmqp.plot.titles import brief
from svmqp.tuning import Tuning

SYMBOLS = {"gamma": "γ", "sigma": "σ", "lam": "λ"}


class Axis:
    """One setting: its different values, rising if they are numbers, and each cell's place."""

    def __init__(self, name: str, by_cell: list[Any], best_cell: int) -> None:
        self.name, self.symbol = name, SYMBOLS.get(name, name)
        self.is_numeric = all(isinstance(x, Real) and not isinstance(x, bool) for x in by_cell)
        # Other values may be arrays or dicts, but the cells of one value share that one object.
        key: Any = float if self.is_numeric else id
        distinct = {key(x): x for x in (sorted(by_cell) if self.is_numeric else by_cell)}
        place = {each: at for at, each in enumerate(distinct)}
        self.values, self.places = list(distinct.values()), [place[key(x)] for x in by_cell]
        self.ticks = [shown(brief(value)) for value in self.values]
        self.best = self.places[best_cell]


class Slice:
    """Along the settings of these names. None stands for the first other one that was varied."""

    def __init__(self, tuning: Tuning, *names: str | None) -> None:
        settings, chosen = _settings(tuning), dict[int, Axis]()
        for at, name in sorted(enumerate(names), key=lambda pair: pair[1] is None):
            chosen[at] = _axis_named(name, settings, "two settings" if chosen else "a setting")
            settings = [ways for ways in settings if chosen[at] not in ways]
        self.axes = [chosen[at] for at in range(len(names))]
        held = [ways[0] for ways in settings if len(ways[0].values) > 1]
        self.held = ", ".join(f"{axis.symbol} = {axis.ticks[axis.best]}" for axis in held)
        self._cells = {
            tuple(axis.places[at] for axis in self.axes): cell
            for at, cell in enumerate(tuning.rows)
            if all(axis.places[at] == axis.best for axis in held)
        }

    def measured(self, field: str) -> Matrix:
        """One of the cells' fields, with a dimension for each axis."""
        shape = [len(axis.values) for axis in self.axes]
        return np.reshape([getattr(self._cells[at], field) for at in np.ndindex(*shape)], shape)


def _settings(tuning: Tuning) -> list[list[Axis]]:
    """For each setting, the ways to read it, such as γ or σ. The first is the table's."""
    expect(tuning, Tuning, "the result of tune(...)")
    cells, settings = tuning.rows, list[dict[str, Any]]()
    if cells[0].C is not None:
        # As in the table, one convention is shown by its own number.
        is_bare = isinstance(cells[0].C, Convention) and len({type(c.C) for c in cells}) == 1
        own = (
            {name: [vars(c.C)[name] for c in cells] for name in vars(cells[0].C)} if is_bare else {}
        )
        costs = [standard_C(cell.C, tuning.svm.sample_weight) for cell in cells]
        settings.append(own | {"C": own.get("C", costs)})
    kernels = [cell.kernel for cell in cells]
    widths = ("gamma", "sigma") if all(isinstance(kernel, RBF) for kernel in kernels) else ()
    by_width = {name: [getattr(kernel, name) for kernel in kernels] for name in widths}
    settings.append(by_width | {"kernel": kernels})
    settings += [{key: [cell.params[key] for cell in cells]} for key in cells[0].params]
    best = next(at for at, cell in enumerate(cells) if cell is tuning.best_row)
    return [[Axis(name, values, best) for name, values in ways.items()] for ways in settings]


def _axis_named(name: str | None, settings: list[list[Axis]], needed: str) -> Axis:
    choices = [axis for ways in settings for axis in ways]
    for axis in choices:
        if axis.name == name or (name is None and len(axis.values) > 1):
            return axis
    if name is None:
        raise InputError(f"This picture needs {needed} with several values.", "Give tune more.")
    names = ", ".join(repr(axis.name) for axis in choices)
    raise InputError(f"There is no setting {name!r} to draw along.", f"Choose from {names}.")

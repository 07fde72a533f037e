"""What `plot` solves for each kind of picture. Each gives its Axes, and its solves' statuses."""

from typing import Any

import numpy as np

from svmqp import multiclass, plot
from svmqp.cli import problems, training
from svmqp.cli.groups import given
from svmqp.cli.options import DataOptions, FormatOptions, SolveOptions, SvmOptions
from svmqp.cli.settings import (
    combinations,
    listed_values,
    refuse,
    require_one_value,
    solve_keywords,
    title,
)
from svmqp.cli.terminal import progress
from svmqp.errors import InputError, TooLargeError
from svmqp.tuning import regularization_path

MOST_PANELS = 12
USUAL_PATH = np.logspace(-3, 2, 21).tolist()


def boundaries(
    file: str,
    svm: SvmOptions,
    data: DataOptions,
    formats: FormatOptions,
    solve: SolveOptions,
    columns: list[str] | None,
) -> tuple[Any, list[str]]:
    lists, keywords = listed_values(svm), solve_keywords(solve)
    if len(grid := combinations(lists)) > MOST_PANELS:
        raise TooLargeError(f"That is over {MOST_PANELS} panels. List fewer values.")
    rows = training.load(file, data, formats, grid, columns=columns)
    stated = {title(settings, lists): problems.problem_of(settings, rows) for settings in grid}
    for problem in stated.values():
        plot.check_drawable(problem)
    with progress("Solving"):
        fits = {name: multiclass.fit(problem, **keywords) for name, problem in stated.items()}
    names, target = rows.file.feature_names, rows.file.layout["label_name"]
    if len(fits) == 1:
        (only,) = fits.values()
        ax = plot.boundary(only, feature_names=names, target_name=target, **vars(rows.scaling))
    else:
        if names and data.standardize:
            names = [f"{name}, standardised" for name in names]
        ax = plot.side_by_side(fits, feature_names=names, target_name=target)[0]
    rows.hint()
    return ax, [result.status for result in fits.values()]


def path(
    file: str,
    svm: SvmOptions,
    data: DataOptions,
    formats: FormatOptions,
    solve: SolveOptions,
    columns: list[str] | None,
    show: str | None,
) -> tuple[Any, list[str]]:
    lists, keywords = listed_values(svm), solve_keywords(solve)
    require_one_value(lists, lists.keys() - {"C", "lam"})
    if "lam" not in lists:
        lists.setdefault("C", USUAL_PATH)
    grid = combinations(lists)
    rows = training.load(file, data, formats, grid, columns=columns)
    costs = [problems.arguments_of(settings, rows)["C"] for settings in grid]
    with progress("Solving"):
        solutions = regularization_path(problems.problem_of(grid[0], rows), costs, **keywords)
    ax = plot.path(solutions, show=show, feature_names=rows.file.feature_names)
    rows.hint()
    return ax, [solution.status for solution in solutions]


def losses(svm: SvmOptions) -> Any:
    refuse((n for n in given(svm) if n not in ("loss", "delta", "tau")), "to --kind losses")
    grid = combinations({"loss": list(problems.LOSSES), **listed_values(svm)})
    if len(grid) > MOST_PANELS:
        raise InputError(f"That is over {MOST_PANELS} losses. List fewer values.")
    return plot.losses([problems.loss_of(settings) for settings in grid])

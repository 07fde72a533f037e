"""`svmqp plot`."""

from dataclasses import replace
from typing import Annotated, Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DataOptions, SolveOptions, SvmOptions, Values, argument, given, option
from svmqp.cli.status import Status

MOST_PANELS = 12
USUAL_PATH = [10 ** (step / 4) for step in range(-12, 9)]


def plot(
    path: Annotated[str | None, argument("DATA", options.DATA_HELP)] = None,
    *,
    output: Annotated[str, option("--output -o", "PICTURE", "A .png, .svg or .pdf file.")],
    kind: Annotated[
        str, option("--kind", "NAME", "boundary (default), path, or losses, with no DATA.")
    ] = "boundary",
    columns: Annotated[
        Values, option("--columns", "A,B", "The features to fit: names, or numbers from 1.")
    ] = None,
    show: Annotated[
        str | None, option("--show", "NAME", "A path's w, alpha, margin or support.")
    ] = None,
    as_json: options.Json = False,
    svm: SvmOptions,
    data: DataOptions,
    solve: SolveOptions,
) -> int:
    """Draw a boundary, the path in C, or the losses.

    A boundary needs one or two features. Values listed with commas are drawn side by side.
    compare, tune and verify draw their own results with --plot.

    \b
    Examples:
      svmqp plot train.csv --columns height,weight --kernel rbf -o rbf.png
      svmqp plot train.csv --columns 1,2 -C 0.1,1,10 -o panels.svg
      svmqp plot train.csv --kind path --standardize -o path.png
      svmqp plot --kind losses --loss hinge,logistic -o losses.pdf
    """
    from svmqp.cli import outputs, settings, spelling, terminal, training
    from svmqp.inputs import check_choice, printable

    check_choice(kind, "--kind", ("boundary", "path", "losses"))
    settings.refuse(["show"] * (show is not None and kind != "path"), f"to --kind {kind}")
    if (path is None) != (kind == "losses"):
        raise svmqp.InputError(f"--kind {kind} {'needs' if path is None else 'takes no'} DATA.")
    outputs.check_picture(output, path, data.weights)
    lists, results = settings.listed_values(svm), []
    if kind == "path" and "lam" not in lists:
        lists.setdefault("C", USUAL_PATH)
    if path is None:
        lists.setdefault("loss", spelling.choices("loss"))
        own = [n for n in lists if any(settings.takes("loss", each, n) for each in lists["loss"])]
        named = [*lists, *given(data), *given(solve), *["columns"] * bool(columns)]
        settings.refuse((n for n in named if n not in ("loss", *own)), "to these losses")
    grid = settings.combinations(lists, lists.keys() - {"C", "lam"} if kind == "path" else ())
    if kind != "path" and len(grid) > MOST_PANELS:
        raise svmqp.TooLargeError(f"That is over {MOST_PANELS} to draw.", "List fewer values.")
    if path is None:
        ax = svmqp.plot.losses([settings.built("loss", each) for each in grid])
    else:
        rows, keywords = _rows(path, data, grid, columns), settings.solve_keywords(solve)
        with terminal.progress("Solving"):
            if kind == "path":
                costs = [rows.arguments(each)["C"] for each in grid]
                results = svmqp.regularization_path(rows.problem(grid[0]), costs, **keywords)
                names = results[0].problem.preparation.feature_names
                ax = svmqp.plot.path(results, show=show, feature_names=names)
            else:
                problems = {settings.title(each, lists): rows.problem(each) for each in grid}
                ax, results = _boundaries(problems, keywords)
        training.hint(results[0].problem)
    outputs.save_picture(ax, output)
    if as_json:
        terminal.show_json({"picture": output, "kind": kind})
    else:
        print(f"Saved {printable(output)}")
    return max((Status.of(each.status) for each in results), default=Status.SUCCESS)


def _rows(path: str, data: DataOptions, grid: list[Any], columns: Values) -> Any:
    from svmqp.cli import settings, training
    from svmqp.datafiles.subsets import with_features

    rows = training.load(path, data, grid)
    if not (choices := [int(x) if x.isdecimal() else x for x in settings.split(columns)]):
        return rows
    if not training.takes_features(grid):
        settings.refuse(["columns"], "to that --kernel")
    try:
        return replace(rows, file=with_features(rows.file, choices))
    except svmqp.InputError as error:
        raise error.within("--columns") from None


def _boundaries(problems: dict[str, Any], keywords: Any) -> tuple[Any, Any]:
    for problem in problems.values():
        svmqp.plot.check_drawable(problem)
    fits = {name: svmqp.solve(problem, **keywords) for name, problem in problems.items()}
    if len(fits) == 1:
        return svmqp.plot.boundary(next(iter(fits.values()))), [*fits.values()]
    return svmqp.plot.side_by_side(fits)[0], [*fits.values()]

"""`svmqp plot`."""

from typing import Annotated

from svmqp.cli.options import (
    DATA_HELP,
    DataOptions,
    FormatOptions,
    Json,
    SolveOptions,
    SvmOptions,
    Values,
    argument,
    option,
)
from svmqp.cli.status import Status


def plot(
    path: Annotated[str | None, argument("DATA", DATA_HELP)] = None,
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
    as_json: Json = False,
    svm: SvmOptions,
    data: DataOptions,
    solve: SolveOptions,
    formats: FormatOptions,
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
    from svmqp.cli import drawings, pictures, terminal
    from svmqp.cli.groups import given
    from svmqp.cli.settings import refuse
    from svmqp.errors import InputError
    from svmqp.inputs import check_choice, printable

    check_choice(kind, "--kind", ("boundary", "path", "losses"))
    if show is not None and kind != "path":
        refuse(["show"], f"to --kind {kind}")
    if (path is None) != (kind == "losses"):
        raise InputError(f"--kind {kind} {'needs' if path is None else 'takes no'} DATA.")
    pictures.check_picture(output, path, data.weights)
    if path is None:
        refuse(
            [*given(data), *given(solve), *given(formats), *["columns"] * bool(columns)],
            "to --kind losses",
        )
        ax, statuses = drawings.losses(svm), ["optimal"]
    elif kind == "path":
        ax, statuses = drawings.path(path, svm, data, formats, solve, columns, show)
    else:
        ax, statuses = drawings.boundaries(path, svm, data, formats, solve, columns)
    pictures.save(ax, output)
    if as_json:
        terminal.show_json({"picture": output, "kind": kind})
    else:
        print(f"Saved {printable(output)}")
    return max(map(Status.of, statuses))

"""`svmqp export`."""

from typing import Annotated

import svmqp
from svmqp.cli.options import Json, argument, option
from svmqp.cli.status import Status


def export(
    model_path: Annotated[str, argument("MODEL", "A file from fit -o, tune -o or save().")],
    path: Annotated[str, argument("OUTPUT", "The file to write.")],
    *,
    format: Annotated[str, option("--format", "NAME", "libsvm (default) or liblinear.")] = "libsvm",
    numbered: Annotated[
        bool, option("--numbered", None, "Write the classes as 0, 1, …, as text labels need.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Write a saved model for LIBSVM or LIBLINEAR to predict from.

    \b
    Examples:
      svmqp export model.svmqp model.libsvm
      svmqp export model.svmqp model.liblinear --format liblinear --numbered
    """
    from svmqp.cli import terminal
    from svmqp.datafiles.destinations import check_destination
    from svmqp.model.exchange.text import is_model_text

    check_destination(path, "LIBSVM or LIBLINEAR model", is_model_text, [model_path])
    model = svmqp.load(model_path)
    model.export(path, format, numbered=numbered)
    if model.scheme == "ovo" and not (model.imported or model.first_wins_ties):
        terminal.tell("note", "Where votes tie, LIBSVM takes the smallest label; this does not.")
    classes = [] if model.classes is None else model.classes.tolist()
    if as_json:
        terminal.show_json({"model": path, "format": format, "classes": classes or None})
    else:
        labels = {f"label {at}": str(label) for at, label in enumerate(classes) if numbered}
        terminal.show_pairs({"saved": path} | labels)
    return Status.SUCCESS

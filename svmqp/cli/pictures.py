"""Picture files. matplotlib is loaded only once one has been asked for."""

from pathlib import PurePath
from typing import Any

from svmqp.cli.outputs import check_output
from svmqp.errors import InputError
from svmqp.model.archive import replacing

FORMATS = (".png", ".svg", ".pdf")
DOTS_PER_INCH = 150


def check_picture(path: str | None, *inputs: str | None) -> None:
    if path is None:
        return
    check_output(path, *inputs)
    if PurePath(path).suffix.lower() not in FORMATS:
        raise InputError(f"The picture {path!r} must end in .png, .svg or .pdf. Rename it.")
    import matplotlib

    matplotlib.use("agg")


def save(ax: Any, path: str) -> None:
    """Write the figure that holds `ax`. A file already there stays until the new one is whole."""
    from matplotlib import pyplot

    try:
        with replacing(path) as file:
            ax.figure.savefig(file, format=PurePath(path).suffix[1:].lower(), dpi=DOTS_PER_INCH)
    finally:
        pyplot.close(ax.figure)

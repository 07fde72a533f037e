"""Models and pictures: checking their paths, and writing them."""

import re
from pathlib import PurePath
from typing import Any

from svmqp.datafiles.destinations import check_destination, opening, replacing
from svmqp.errors import InputError
from svmqp.model.archive import is_model_file

# How a picture of each format opens. An SVG's root may follow declarations and comments.
FORMATS = {".png": rb"\x89PNG", ".svg": rb"(?s)\s*(?:<[?!].*?>\s*)*+<svg", ".pdf": rb"%PDF-"}
DOTS_PER_INCH = 150


def check_model_output(path: str | None, *inputs: str | None) -> None:
    if path is not None:
        check_destination(path, "model file", is_model_file, inputs)


def check_picture(path: str | None, *inputs: str | None) -> None:
    if path is None:
        return
    if (pattern := FORMATS.get(PurePath(path).suffix.lower())) is None:
        raise InputError(f"The picture {path!r} must end in .png, .svg or .pdf.", "Rename it.")
    check_destination(path, "picture", lambda old: bool(re.match(pattern, opening(old))), inputs)
    import matplotlib

    matplotlib.use("agg")


def save_picture(ax: Any, path: str) -> None:
    """Write the figure that holds `ax`. A file already there stays until the new one is whole."""
    from matplotlib import pyplot

    with replacing(path) as file:
        ax.figure.savefig(file, format=PurePath(path).suffix[1:].lower(), dpi=DOTS_PER_INCH)
    pyplot.close(ax.figure)

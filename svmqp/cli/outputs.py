"""Models, predictions and pictures: checking their paths, and writing them."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from svmqp.datafiles.destinations import check_destination
from svmqp.datafiles.predictions import holds_predictions
from svmqp.errors import InputError
from svmqp.model.archive import is_model_file, replacing

# How a picture of each format opens. An SVG's root may follow declarations and comments.
FORMATS = {".png": rb"\x89PNG", ".svg": rb"(?s)\s*(?:<[?!].*?>\s*)*+<svg", ".pdf": rb"%PDF-"}
OPENING_BYTES = 4096
DOTS_PER_INCH = 150


def check_model_output(path: str | None, *inputs: str | None) -> None:
    if path is not None:
        check_destination(path, "model", is_model_file, inputs)


def check_predictions_output(path: str | None, labels: Iterable[object], *inputs: str) -> None:
    if path is not None:
        check_destination(
            path, "file of predictions", lambda p: holds_predictions(p, labels), inputs
        )


def write_text(text: str, path: str | None) -> None:
    if path is None:
        print(text, end="", flush=True)
        return
    with replacing(path) as file:
        file.write(text.encode())


def check_picture(path: str | None, *inputs: str | None) -> None:
    if path is None:
        return
    if PurePath(path).suffix.lower() not in FORMATS:
        raise InputError(f"The picture {path!r} must end in .png, .svg or .pdf.", "Rename it.")
    check_destination(path, "picture", _is_picture, inputs)
    import matplotlib

    matplotlib.use("agg")


def save_picture(ax: Any, path: str) -> None:
    """Write the figure that holds `ax`. A file already there stays until the new one is whole."""
    from matplotlib import pyplot

    with replacing(path) as file:
        ax.figure.savefig(file, format=PurePath(path).suffix[1:].lower(), dpi=DOTS_PER_INCH)
    pyplot.close(ax.figure)


def _is_picture(path: str) -> bool:
    with open(path, "rb") as file:
        return bool(re.match(FORMATS[PurePath(path).suffix.lower()], file.read(OPENING_BYTES)))

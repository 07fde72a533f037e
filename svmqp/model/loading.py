"""Reading a model file: svmqp's own, LIBSVM's or LIBLINEAR's."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from zipfile import BadZipFile

from svmqp.datafiles.destinations import FilePath
from svmqp.errors import InputError, TooLargeError
from svmqp.model.archive import UnreadableError, read_archive
from svmqp.model.checks import check_model
from svmqp.model.encoding import decode
from svmqp.model.exchange.importing import imported_model
from svmqp.model.exchange.text import is_model_text
from svmqp.model.format1 import migrated
from svmqp.model.predictor import Model


def load(path: FilePath, *, predict: Callable[..., Any] | None = None) -> Model:
    """The model that `save`, LIBSVM or LIBLINEAR wrote to `path`. Loading runs no code from it.

    `predict` is the rule of a variant that had one.
    """
    model = _imported(path) if is_model_text(path) else _saved(path)
    return model if predict is None else replace(model, rule=predict)


def _imported(path: FilePath) -> Model:
    model = imported_model(path)
    try:
        check_model(model)
    except ValueError as error:
        raise InputError(f"{os.fspath(path)} is damaged ({error}).", "Save it again.") from error
    return model


def _saved(path: FilePath) -> Model:
    try:
        with open(path, "rb") as file:
            try:
                version, stored, arrays = read_archive(file)
                fields = {name: decode(value, arrays) for name, value in stored.items()}
                model = Model(**(migrated(fields) if version == 1 else fields))
                check_model(model)
            except (UnreadableError, TooLargeError, MemoryError):
                raise
            except Exception as error:  # zipfile, json and NumPy each fail in many ways.
                cause = f" ({error})" if isinstance(error, ValueError | BadZipFile) else ""
                raise InputError(
                    f"{os.fspath(path)} is damaged, or is not an svmqp model file{cause}.",
                    "Copy it or save it again.",
                ) from error
    except OSError as error:
        raise InputError(
            f"Cannot read {os.fspath(path)}: {error.strerror}.", "Check the path."
        ) from error
    return model

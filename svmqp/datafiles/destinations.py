"""Outputs: whether a path may be written to, and writing it whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from svmqp.errors import InputError

FilePath = str | os.PathLike[str]
_OPENING_BYTES = 2**12


def opening(path: FilePath) -> bytes:
    """Enough of a file to tell its kind by; nothing if it cannot be read."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_OPENING_BYTES)
    return b""


def check_destination(
    path: str, kind: str, is_of_kind: Callable[[str], bool], inputs: Iterable[str | None]
) -> None:
    """Before the work starts. An output never replaces one of the run's `inputs`."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    if path in ("", "-") or path.endswith(("/", os.sep)) or is_special:
        raise InputError(f"The output {path!r} is not the name of a file.", "Give one.")
    if any(_is_same_file(path, source) for source in inputs if source is not None):
        raise InputError(f"The output {path!r} would overwrite a file of this run.", "Rename it.")
    try:
        with suppress(FileNotFoundError):
            os.close(os.open(path, os.O_WRONLY))
        check_kind(path, kind, is_of_kind)
        # The file is drafted in its folder, and then renamed.
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path!r}: {error.strerror}.", "Give another path."
        ) from None


def check_kind(path: FilePath, kind: str, is_of_kind: Callable[[str], bool]) -> None:
    """An output replaces only an empty file, or one of its own kind."""
    if os.path.isfile(name := os.fspath(path)) and os.path.getsize(name) and not is_of_kind(name):
        raise InputError(
            f"The output {name!r} exists and is not a {kind}, so it is not replaced.",
            "Give another name, or delete it first.",
        )


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is whole, and otherwise vanishes."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{os.fspath(path)} is a folder or a device.", "Give a file's name.")
    target = Path(os.path.realpath(path))
    draft = target.parent / f".svmqp-{secrets.token_hex(8)}.tmp"
    try:
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {os.fspath(path)}: {error.strerror}.", "Save it somewhere else."
        ) from error


def _is_same_file(path: str, source: str) -> bool:
    if os.path.realpath(path) == os.path.realpath(source):
        return True
    try:
        read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        return os.path.samestat(os.stat(path), read)
    except OSError:
        return False

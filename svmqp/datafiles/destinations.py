"""Whether a path may be written to, which is settled before the work that it is to hold."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress

from svmqp.errors import InputError


def check_destination(
    path: str, kind: str, is_of_kind: Callable[[str], bool], inputs: Iterable[str | None]
) -> None:
    """An output replaces only an empty file, or one of its own kind that this run does not read."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    if path in ("", "-") or path.endswith(("/", os.sep)) or is_special:
        raise InputError(f"The output {path!r} is not the name of a file.", "Give one.")
    if any(_is_same_file(path, source) for source in inputs if source is not None):
        raise InputError(f"The output {path!r} would overwrite a file of this run.", "Rename it.")
    try:
        with suppress(FileNotFoundError):
            os.close(os.open(path, os.O_WRONLY))
            if os.path.getsize(path) and not is_of_kind(path):
                raise InputError(
                    f"The output {path!r} exists and is not a {kind}, so it is not replaced.",
                    "Give another name, or delete it first.",
                )
        # The file is drafted in its folder, and then renamed.
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {path!r}: {error.strerror}.", "Give another path."
        ) from None


def _is_same_file(path: str, source: str) -> bool:
    if os.path.realpath(path) == os.path.realpath(source):
        return True
    try:
        read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        return os.path.samestat(os.stat(path), read)
    except OSError:
        return False

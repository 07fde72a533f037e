"""A path or standard input, unpacked and, where it is text, decoded."""

import io
import sys
import zipfile
from contextlib import nullcontext
from typing import IO

import chardet
from xopen import xopen

from svmqp.errors import InputError, TooLargeError

# Reading takes several times a file's size in memory, and a small archive can unpack to any size.
MAX_BYTES = 4 * 2**30
_BLOCK_BYTES = 2**24
# A file of numbers has too few letters to tell one code page from another, and a training file
# and its test file must be read alike. So there is one code page, and a note when it is used.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
PARQUET = b"PAR1"
ZIP = b"PK\x03\x04"
WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")


def file_content(path: str) -> bytes:
    """The bytes of a file, or of standard input for "-", with any compression undone."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            content = _within_limit(stream)
    except OSError as error:
        raise InputError(f"it cannot be opened ({error.strerror}). Check the path.") from error
    try:
        with xopen(io.BytesIO(content), "rb", threads=0) as stream:
            content = _within_limit(stream)
        return _unzipped(content) if content.startswith(ZIP) else content
    except (InputError, TooLargeError, MemoryError):
        raise
    except Exception as error:  # Each codec has its own errors, with no common base.
        raise InputError(f"it cannot be unpacked ({error}). Copy or save it again.") from error


def decoded(content: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text, with every line ended by a line feed."""
    name = (
        encoding
        or chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    )
    if name is None:
        raise InputError("it is not text, Excel or Parquet. Save it as CSV, or give --encoding.")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), name).read()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it cannot be read as {name} ({error}). Give --encoding.") from error
    if encoding is None and not (content.isascii() or name.lower().startswith("utf")):
        notes.append(f"Read the text as {name}; if letters look wrong, give --encoding.")
    return text.removeprefix("\ufeff")


def _within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        content.write(block)
        if content.tell() > MAX_BYTES:
            raise TooLargeError(
                f"it holds more than the limit of {MAX_BYTES:,} bytes. "
                "Use fewer rows, or load it yourself and pass the arrays."
            )
    return content.getvalue()


def _unzipped(content: bytes) -> bytes:
    """An archive's one file. A workbook is an archive too, and is left whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in names if not name.endswith("/")]
        if {"[Content_Types].xml", "mimetype"} & set(files):
            return content
        if len(files) != 1:
            raise InputError(f"the archive holds {len(files)} files. Unpack it, and give one.")
        with archive.open(files[0]) as stream:
            return _within_limit(stream)

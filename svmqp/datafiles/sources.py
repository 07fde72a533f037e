"""A path or standard input, unpacked and, where it is text, decoded."""

import io
import os
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, repeat, takewhile
from typing import IO, BinaryIO, TypeAlias, TypeVar

import chardet
from xopen import xopen

from svmqp.errors import InputError, TooLargeError
from svmqp.phrases import Message, Phrase

#: Opens the content afresh, from its start.
Source: TypeAlias = Callable[[], BinaryIO]
Item = TypeVar("Item")
Done = TypeVar("Done")

# A small archive can unpack to any size.
MAX_BYTES = 4 * 2**30
BLOCK_SIZE = 2**22
_SAMPLE_SIZE = 2**16
_HEAD_SIZE = 2**18
# A title and a header are looked for in this many rows, which the first block always has.
HEAD_ROWS = 60
# A file of numbers has too few letters to tell one code page from another, and a training file
# and its test file must be read alike. So there is one code page, and a note when it is used.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
PARQUET = b"PAR1"
ZIP = b"PK\x03\x04"
WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_PACKED = (ZIP, b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class Text:
    source: Source
    #: None where it opens in ASCII. The first block that is not then decides.
    encoding: str | None
    notes: list[str]

    def __iter__(self) -> Iterator[str]:
        """Blocks of whole lines, each line ended by a line feed."""
        return (with_line_feeds(block).decode() for block in self.in_utf8(repeat(BLOCK_SIZE)))

    def in_utf8(self, sizes: Iterable[int]) -> Iterator[bytes]:
        """Blocks of whole lines, of about these sizes. They may keep their carriage returns."""
        encoding = self.encoding
        try:
            if encoding and not encoding.lower().startswith("utf-8"):
                with self.source() as stream, io.TextIOWrapper(stream, encoding) as file:
                    texts = (file.read(size) + "".join(islice(file, HEAD_ROWS)) for size in sizes)
                    yield from (t.removeprefix("\ufeff").encode() for t in takewhile(bool, texts))
                return
            for block in _whole_lines(self.source, sizes):
                if not block.isascii():
                    encoding = encoding or _encoding_of(block, self.notes)
                    block = block.decode(encoding).removeprefix("\ufeff").encode()
                yield block
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"it cannot be read as {encoding} ({error}).", Phrase("Give {encoding}.")
            ) from error

    @cached_property
    def head(self) -> str:
        """The first lines, by which the format is told."""
        return with_line_feeds(next(self.in_utf8([_HEAD_SIZE]), b"")).decode()


def source_of(path: str) -> Source:
    """A file, or standard input for "-", with any compression undone."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            if path != "-" and stream.seekable():
                is_packed = stream.read(8).startswith(_PACKED)
                if not is_packed:
                    _check_size(stream.seek(0, os.SEEK_END))
                    return lambda: open(path, "rb")
                stream.seek(0)
            content = _within_limit(stream)
    except OSError as error:
        raise InputError(f"it cannot be opened ({error.strerror}).", "Check the path.") from error
    try:
        with xopen(io.BytesIO(content), "rb", threads=0) as stream:
            content = _within_limit(stream)
        return partial(io.BytesIO, _unzipped(content) if content.startswith(ZIP) else content)
    except (InputError, TooLargeError, MemoryError):
        raise
    except Exception as error:  # Each codec has its own errors, with no common base.
        raise InputError(f"it cannot be unpacked ({error}).", "Copy or save it again.") from error


def text_of(source: Source, encoding: str | None, notes: list[str]) -> Text:
    if encoding is not None:
        return Text(source, encoding, notes)
    with source() as stream:
        opening = stream.read(_SAMPLE_SIZE)
        # More letters tell encodings apart better, and a whole line ends on a whole letter.
        opening += b"" if opening.isascii() else stream.read(BLOCK_SIZE) + stream.readline()
    found = _encoding_of(opening, notes)
    return Text(source, None if found == "ascii" else found, notes)


def with_line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def first_and_later(
    blocks: Callable[[], Iterator[Item]], default: Item
) -> tuple[Item, Callable[[], Iterator[Item]]]:
    """The first block, and a way to pass over the others. Only a second pass reads it again."""
    begun = [blocks()]
    return next(begun[0], default), lambda: begun.pop() if begun else islice(blocks(), 1, None)


def read_ahead(work: Callable[[Item], Done], items: Iterable[Item], count: int) -> Generator[Done]:
    """As `Executor.map` on `count` threads, which would take every item before it gave one."""
    with ThreadPoolExecutor(count) as pool:
        running: deque[Future[Done]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= 2 * count:  # So that no thread waits for its next item.
                yield running.popleft().result()
        yield from (future.result() for future in running)


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Open each error's message with the file's name."""
    try:
        yield
    except (InputError, TooLargeError) as error:
        error.within("Standard input" if path == "-" else repr(os.fspath(path)))
        raise


def whole_text(path: str | os.PathLike[str]) -> str:
    return "".join(text_of(source_of(os.fspath(path)), None, []))


def _encoding_of(sample: bytes, notes: list[str]) -> str:
    found = chardet.detect(sample, max_bytes=len(sample) or 1, include_encodings=_ENCODINGS)
    if (name := found["encoding"]) is None:
        raise InputError(
            "it is not text, Excel or Parquet.", "Save it as CSV.", Phrase("Or give {encoding}.")
        )
    note = Message(f"Read the text as {name}.", Phrase("If letters look wrong, give {encoding}."))
    if not (sample.isascii() or name.lower().startswith("utf") or note in notes):
        notes.append(note)
    return str(name)


def _whole_lines(source: Source, sizes: Iterable[int]) -> Iterator[bytes]:
    """Each block's end is found first, so that it is read in one piece and never copied."""
    with source() as file:
        for least in sizes:
            start = file.tell()
            file.seek(least, os.SEEK_CUR)
            size = least + sum(map(len, islice(file, HEAD_ROWS)))
            file.seek(start)
            if not (block := file.read(size)):
                return
            yield block


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(
            f"it holds more than the limit of {MAX_BYTES:,} bytes.",
            "Use fewer rows, or load it yourself and pass the arrays.",
        )


def _within_limit(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(BLOCK_SIZE):
        content.write(block)
        _check_size(content.tell())
    return content.getvalue()


def _unzipped(content: bytes) -> bytes:
    """An archive's one file. A workbook is an archive too, and is left whole."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in names if not name.endswith("/")]
        if {"[Content_Types].xml", "mimetype"} & set(files):
            return content
        if len(files) != 1:
            raise InputError(f"the archive holds {len(files)} files.", "Unpack it, and give one.")
        with archive.open(files[0]) as stream:
            return _within_limit(stream)

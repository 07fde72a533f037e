"""A model file's container: an uncompressed zip of one JSON document and some .npy arrays.

Nothing is compressed, so nothing in the file can be larger than the file. That one rule bounds the
memory that reading takes, whatever the headers claim.
"""

import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

from numpy.lib import format as npy
from numpy.typing import NDArray

from svmqp.datafiles.destinations import (
    FilePath,
    check_kind,
    opening,
    replacing,
)
from svmqp.errors import InputError

FORMAT = 3
DOCUMENT = "model.json"
# A zip opens with its first member's header of 30 bytes, and then that member's name.
_OPENING = re.compile(rb"(?s)PK\x03\x04.{26}" + re.escape(DOCUMENT.encode()))
# Booleans, numbers, dates and text of a fixed width: the dtypes that need no pickle.
PLAIN_KINDS = "biufcmMSU"

Arrays = dict[str, NDArray[Any]]


class UnreadableError(InputError):
    """The file may be sound, but this program lacks what it needs."""


def write_archive(path: FilePath, model: Mapping[str, Any], arrays: Arrays) -> None:
    document = json.dumps({"svmqp_format": FORMAT, "model": model}, indent=1, allow_nan=False)
    check_kind(path, "model file", is_model_file)
    with replacing(path) as file, ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(ZipInfo(DOCUMENT), document)
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def is_model_file(path: FilePath) -> bool:
    """Whether it opens as a model file does, with the document, even if the rest is damaged."""
    return _OPENING.match(opening(path)) is not None


def read_archive(file: BinaryIO) -> tuple[int, dict[str, Any], Arrays]:
    """The file's format, the model's fields as JSON, and the arrays that they name."""
    with ZipFile(file) as archive:
        members = archive.infolist()
        if any(member.compress_type != ZIP_STORED for member in members):
            raise ValueError("it is compressed, and model files never are")
        claimed = sum(max(member.file_size, member.compress_size) for member in members)
        if claimed > (size := os.fstat(file.fileno()).st_size):
            raise ValueError(f"it claims to hold {claimed:,} bytes, but has {size:,}")
        document = json.loads(archive.read(DOCUMENT))
        if (version := document["svmqp_format"]) > FORMAT:
            raise UnreadableError(
                f"{file.name} is a model file of format {version}, and this svmqp reads up to "
                f"format {FORMAT}.",
                "Upgrade svmqp.",
            )
        names = [member.filename for member in members if member.filename != DOCUMENT]
        return version, document["model"], {name: _read_array(archive, name) for name in set(names)}


def _read_array(archive: ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError("an array is not in version 1.0 of the .npy format")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN_KINDS or not dtype.itemsize:
            raise ValueError(f"an array has the dtype {dtype}")
        claimed = math.prod(shape) * dtype.itemsize
        if claimed != (size := archive.getinfo(name).file_size - member.tell()):
            raise ValueError(f"an array claims {claimed:,} bytes, but has {size:,}")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)

"""A model's fields as JSON and plain arrays, and back.

What JSON holds exactly is written as it is. Anything else is an object with one key, its kind.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import MOST_FEATURES
from svmqp.kernels import Kernel
from svmqp.model.archive import PLAIN_KINDS, Arrays, UnreadableError
from svmqp.phrases import Phrase
from svmqp.preparation import Preparation
from svmqp.registry import KERNELS

# The fields of a preparation that its model sets.
ON_MODEL = ("width", "centre", "scale", "is_fitted")


def encode(value: Any, arrays: Arrays) -> Any:
    """`value` for JSON. Its arrays are added to `arrays`, and referred to by name."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    match value:
        case np.str_():
            return str(value)
        case np.generic():
            return {"scalar": encode(np.asarray(value), arrays)}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case _ if value is None or type(value) in (bool, int, float, str):
            return value
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case Mapping():
            return {"dict": [each(pair) for pair in value.items()]}
        case np.ndarray() if value.dtype.kind in PLAIN_KINDS:
            arrays[name := f"{len(arrays)}.npy"] = value
            return {"array": name}
        case np.ndarray() if value.dtype.kind in "OT" and value.ndim == 1:
            return {"objects" if value.dtype == object else "strings": each(value)}
        case _ if sparse.issparse(value):
            matrix = value.tocsr()
            parts = each([matrix.data, matrix.indices, matrix.indptr])
            return {"csr": [*parts, *map(int, matrix.shape)]}
        case Preparation():
            stored = {k: x for k, x in vars(value).items() if k not in ON_MODEL and x is not None}
            return {"preparation": encode(stored, arrays)}
        case Kernel() if value.registered_name and is_dataclass(value):
            stored = {
                item.name: encode(getattr(value, item.name), arrays)
                for item in fields(value)
                if item.init
            }
            return {"kernel": [value.registered_name, stored]}
        case Kernel():
            raise InputError(
                f"A model with a {type(value).__name__} kernel cannot be saved: a model file holds "
                "no code, only a kernel's name and its fields.",
                'Make it a dataclass with a name, as in class Mine(Kernel, name="mine").',
                "Or train on its values with Precomputed(), or pickle the model.",
            )
    raise InputError(
        f"A model that holds a {type(value).__name__} cannot be saved.",
        "Use numbers or strings as labels, and those, lists, dicts or arrays as metadata.",
    )


def decode(value: Any, arrays: Arrays) -> Any:
    """The inverse of `encode`. An array is used up, so that no file can multiply its contents."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, body),) = value.items()
    if kind == "kernel":
        return _kernel(body[0], body[1], arrays)
    if kind[0].isupper():  # Format 1 keys a kernel by its class.
        return _kernel(kind, body, arrays)
    body = decode(body, arrays)
    match kind:
        case "scalar":
            return body[()]
        case "float":
            return float(body)
        case "tuple":
            return tuple(body)
        case "dict":
            return dict(body)
        case "array":
            return arrays.pop(body)
        case "objects":
            return np.fromiter(body, dtype=object, count=len(body))
        case "strings":
            return np.array(body, dtype=np.dtypes.StringDType())
        case "preparation":
            return Preparation(**body)
        case "csr":
            return _sparse_matrix(*body)
    raise ValueError(f"it holds an unknown kind of value, {kind!r}")


def _kernel(name: str, stored: dict[str, Any], arrays: Arrays) -> Any:
    """A file can name only a class that is registered already, so it never causes an import."""
    if name not in KERNELS:
        raise UnreadableError(
            f"This model's kernel, {name!r}, is not one of svmqp's own.",
            Phrase("Import the module that defines it first, as a {plugin}, or install it."),
        )
    values = {key: decode(value, arrays) for key, value in stored.items()}
    ordered = [item.name for item in fields(KERNELS[name]) if item.init and not item.kw_only]
    return KERNELS[name](*[values.pop(key) for key in ordered if key in values], **values)


def _sparse_matrix(data: Any, indices: Any, starts: Any, count: int, width: int) -> Any:
    check_width(width)
    matrix = sparse.csr_array((data, indices, starts), shape=(count, width))
    # The compiled loops trust every index. SciPy skips the order of an empty matrix's row starts.
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("a sparse matrix's rows are out of order")
    return matrix


def check_width(width: int) -> None:
    if width > MOST_FEATURES:
        raise TooLargeError(
            f"The model file claims {width:,} columns, and the limit is {MOST_FEATURES:,}.",
            "It is probably damaged: copy it or save it again.",
        )

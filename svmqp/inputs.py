"""Users' arrays and numbers, checked and copied into the few forms that the rest relies on."""

import math
import unicodedata
from contextlib import suppress
from numbers import Real
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from svmqp.arrays import Labels, Points, Vector
from svmqp.errors import InputError, TooLargeError
from svmqp.phrases import Phrase, Setting

# Squares and sums of larger numbers would leave float64's range.
LARGEST_VALUE = 1e100
# The compiled loops index the stored values with 32 bits, and w is a dense vector.
MOST_VALUES = 2**32 - 1
MOST_FEATURES = 10**8
# A kernel matrix that is made whole takes 16 GB at this size.
MOST_KERNEL_VALUES = 2 * 10**9
PIECE_VALUES = 2**15

Array = TypeVar("Array")

# Read-only copies made here, by their role. Nobody can change them, so they are shared, and neither
# copied nor checked again.
_frozen: WeakValueDictionary[tuple[str, int], Any] = WeakValueDictionary()


def freeze(array: Array, role: str = "points") -> Array:
    """Make an array that nobody else holds read-only."""
    held: Any = array
    for part in (held,) if isinstance(held, np.ndarray) else (held.data, held.indices, held.indptr):
        part.setflags(write=False)
    if role != "points" or held.ndim == 2:
        _frozen[role, id(held)] = held
    return array


def as_matrix(X: Any, name: str = "X", dtype: type = np.float64) -> Points:
    """A read-only dense or CSR copy of X. A flat list of numbers is one feature."""
    if ("points", id(X)) in _frozen and X.dtype == dtype:
        return X
    return freeze(_sparse_copy(X, name, dtype) if sparse.issparse(X) else _copy(X, name, dtype))


def _sparse_copy(X: Any, name: str, dtype: type) -> Points:
    _check_shape(X.shape, X.nnz, name)
    _refuse_complex(X, name)
    matrix = sparse.csr_array(X, dtype=dtype, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (at := _first_unusable(matrix.data)) is not None:
        row = int(np.searchsorted(matrix.indptr, at, side="right")) - 1
        raise _unusable(name, matrix.data[at], f"row {row}, column {matrix.indices[at]}")
    return matrix


def _copy(X: Any, name: str, dtype: type) -> Points:
    """A piece at a time, so that it is checked while it is in the processor's cache."""
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiub"
    X = X if is_plain else _numbers(X, name, dtype)
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    _check_shape(X.shape, X.size, name)
    matrix, step = np.empty(X.shape, dtype) if is_plain else X, PIECE_VALUES // X.shape[1] + 1
    for top in range(0, len(X), step):
        # −0 becomes 0, so that equal rows have equal bits.
        values = np.add(X[top : top + step], 0.0, out=matrix[top : top + step]).ravel()
        if (at := _first_unusable(values)) is not None:
            row, column = divmod(at, X.shape[1])
            raise _unusable(name, values[at], f"row {top + row}, column {column}")
    return matrix


def as_objects(X: Any, name: str = "X") -> Points:
    """A read-only array with one of the user's objects for each row."""
    if isinstance(X, str) or not hasattr(X, "__len__") or len(X) == 0:
        raise InputError(f"{name} must be a sequence with one item for each row.")
    if getattr(X, "ndim", 1) == 2 and X.shape[1] == 1:
        X = np.asarray(X)[:, 0]
    return freeze(np.fromiter(X, dtype=object, count=len(X)))


def as_vector(values: Any, length: int, name: str) -> Vector:
    """A read-only copy of one finite number for each row."""
    vector: Vector = _one_per_row(_numbers(values, name, np.float64), length, name)
    if (row := _first_unusable(vector)) is not None:
        raise _unusable(name, vector[row], f"row {row}")
    return freeze(vector)


def as_weights(weights: Any, length: int) -> Vector:
    """Sample weights; ones where none are given."""
    if weights is None:
        return freeze(np.ones(length), "weights")
    if ("weights", id(weights)) in _frozen and len(weights) == length:
        return cast(Vector, weights)
    if isinstance(weights, Real):
        weights = np.full(length, weights)
    vector = as_vector(weights, length, "sample_weight")
    if vector.min() < 0:
        row = int(np.argmax(vector < 0))
        raise InputError(
            Phrase("{sample_weight} is negative at row {row} ({x:g}).", row=row, x=vector[row]),
            "Weights must be 0 or more; 0 leaves a row out.",
        )
    if not vector.any():
        raise InputError(
            Phrase("{sample_weight} is zero for every row."), "Give some rows a positive weight."
        )
    return freeze(vector, "weights")


def as_labels(y: Any, length: int, name: str = "y") -> Labels:
    """A read-only copy of one label for each row, none of them missing."""
    if ("labels", id(y)) in _frozen and len(y) == length:
        return cast(Labels, y)
    labels = np.array(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # NumPy turns a NaN or a number among strings into text, so look at the originals.
        _check_objects(np.array(y, dtype=object).ravel(), name)
    labels = _one_per_row(labels, length, name)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        row = int(np.argmin(np.isfinite(labels)))
        raise _unusable(name, labels[row], f"row {row}")
    if labels.dtype.kind == "O":
        _check_objects(labels, name)
    return cast(Labels, freeze(labels, "labels"))


def as_number(
    value: Any, name: str, *, above: float = -math.inf, least: float = -math.inf
) -> float:
    """A finite number that is greater than `above` and at least `least`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    with suppress(OverflowError):
        if isinstance(value, Real) and math.isfinite(value) and above < float(value) >= least:
            return float(value)
    limit = f" greater than {above:g}" if above > -math.inf else ""
    limit += f" of {least:g} or more" if least > -math.inf else ""
    raise _must_be(name, f"a finite number{limit}", value)


def as_count(value: Any, name: str) -> int:
    """A whole number of 1 or more."""
    if isinstance(value, Real) and math.isfinite(value) and float(value) == int(float(value)) >= 1:
        return int(float(value))
    raise _must_be(name, "a whole number of 1 or more", value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise _must_be(name, f"one of {', '.join(map(repr, choices))}", value)


def check_matrix_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_KERNEL_VALUES:
        raise TooLargeError(
            f"A {rows:,} × {columns:,} kernel matrix has more than {MOST_KERNEL_VALUES:,} values.",
            "Give solve the points and the kernel itself, as the engine forms no such matrix.",
        )


def folded(text: str) -> str:
    """One spelling for texts that differ in case, width, spacing or how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def printable(text: object) -> str:
    """Users' text with its control characters spelt out, so that a terminal cannot act on it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _about(name: str, statement: str) -> Phrase:
    """A sentence whose subject is an argument, which the command line may spell otherwise."""
    head, *key = name.partition("[")
    return Phrase.of(Setting(head) if head.isidentifier() else head, *key, " ", statement)


def _must_be(name: str, what: str, value: Any) -> InputError:
    return InputError(_about(name, f"must be {what}, not {value!r}."))


def _numbers(values: Any, name: str, dtype: type) -> Any:
    _refuse_complex(values, name)
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    try:
        return np.array(values, dtype=dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        cells = np.array(values, dtype=object)
        for index, cell in np.ndenumerate(cells):
            if isinstance(cell, list | tuple) or np.ndim(cell) > 0:
                break
            try:
                float(cell)
            except OverflowError:
                raise InputError(f"{name} has a number past float64.", "Rescale it.") from None
            except (TypeError, ValueError):
                axes = zip(("row", "column"), index, strict=False)
                place = "".join(f", {axis} {at}" for axis, at in axes)
                raise InputError(
                    f"{name}{place} is {cell!r}, not a number.", "Encode it, or fill it in."
                ) from None
        raise InputError(f"{name} must be rows of numbers, all of one length.") from error


def _refuse_complex(values: Any, name: str) -> None:
    if getattr(getattr(values, "dtype", None), "kind", "") == "c":
        raise InputError(
            f"{name} is complex.", "Give the real and imaginary parts as two features."
        )


def _check_shape(shape: tuple[int, ...], stored: int, name: str) -> None:
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"{name} has shape {shape}.", "It must be rows × features, and not empty.")
    if stored > MOST_VALUES or shape[1] > MOST_FEATURES:
        raise TooLargeError(
            f"{name} has {stored:,} values in {shape[1]:,} columns; the limits are "
            f"{MOST_VALUES:,} and {MOST_FEATURES:,}.",
            "Drop the empty columns, or sample the rows.",
        )


def _one_per_row(array: Any, length: int, name: str) -> Any:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0].copy()
    if array.ndim == 0:
        raise InputError(
            _about(name, "is missing, or a single value."), "Give one entry for each row."
        )
    if array.ndim != 1:
        raise InputError(_about(name, f"has shape {array.shape}."), "Give one entry for each row.")
    if len(array) != length:
        raise InputError(
            _about(name, f"has {len(array)} entries but X has {length} rows."),
            "Give one entry for each row.",
        )
    return array


def _check_objects(labels: Labels, name: str) -> None:
    for row, label in enumerate(labels):
        # pandas's NA has no truth value, so it is known by its text.
        if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>", "NaT")):
            raise InputError(
                f"{name} is missing ({label}) at row {row}.", "Label or drop that row."
            )
        if isinstance(label, str) != isinstance(labels[0], str):
            raise InputError(
                f"{name} mixes text and numbers: {labels[0]!r} at row 0, {label!r} at row {row}.",
                "Use labels of one kind.",
            )


def _first_unusable(values: Vector) -> int | None:
    # NaN fails both comparisons.
    if values.size == 0 or -LARGEST_VALUE <= float(values.min()) <= float(values.max()) <= (
        LARGEST_VALUE
    ):
        return None
    return int(np.argmin(np.abs(values.astype(np.float64)) <= LARGEST_VALUE))


def _unusable(name: str, value: float, place: str) -> InputError:
    if math.isfinite(value):
        return InputError(
            _about(name, f"is {value:g} at {place}, past {LARGEST_VALUE:g}."), "Rescale it."
        )
    cause = "NaN" if math.isnan(value) else "infinity"
    return InputError(_about(name, f"has {cause} at {place}."), "Fill it in, or drop that row.")

"""A QP's matrices as files for other programs: MPS, MATLAB's and NumPy's."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import io, sparse

from svmqp.builders.factor import MOST_BACKEND_VALUES
from svmqp.datafiles.destinations import replacing
from svmqp.errors import InputError, TooLargeError
from svmqp.numerics.rows import dense

# MPS has no infinity, and its readers take a number of this size for one.
MPS_INFINITY = 1e30


def save_qp(qp: Any, path: str | PathLike[str]) -> None:
    writers = {".mps": _write_mps, ".mat": _write_mat, ".npz": _write_npz}
    if (writer := writers.get(Path(path).suffix.lower())) is None:
        raise InputError(
            f"The ending of {Path(path).name!r} names no format.", "Give .mps, .mat or .npz."
        )
    if _holds_other_arrays(Path(path), set(vars(qp))):
        raise InputError(
            f"{Path(path)} exists, and holds something other than a QP.",
            "Give another name, or delete it.",
        )
    with replacing(path) as file:
        writer(qp, file)


def _holds_other_arrays(path: Path, names: set[str]) -> bool:
    """Users keep their data in files with these endings too."""
    if path.suffix.lower() == ".mps" or not path.is_file() or not path.stat().st_size:
        return False
    try:
        if path.suffix.lower() == ".mat":
            held = {name for name, *_ in io.whosmat(path, appendmat=False)}
        else:
            with np.load(path) as archive:
                held = set(archive)
    except Exception:  # Either reader may raise anything on a file that is not its own.
        return True
    return not {"P", "q"} <= held <= names


def _write_mat(qp: Any, file: BinaryIO) -> None:
    """As `quadprog` takes them: vectors are columns, and an array that is not needed is []."""
    arrays = {name: np.empty((0, 0)) if own is None else own for name, own in vars(qp).items()}
    io.savemat(file, arrays, do_compression=True, oned_as="column")


def _write_npz(qp: Any, file: BinaryIO) -> None:
    """Dense, as NumPy could hold a sparse matrix only by pickling it."""
    arrays = {name: array for name, array in vars(qp).items() if array is not None}
    for name, array in arrays.items():
        if sparse.issparse(array) and (size := int(np.prod(array.shape))) > MOST_BACKEND_VALUES:
            raise TooLargeError(
                f"A .npz file holds dense arrays, and {name} would have {size:,} values.",
                "Save it as .mat or .mps, which keep it sparse.",
            )
        arrays[name] = dense(array)
    np.savez_compressed(file, **arrays)


def _write_mps(qp: Any, file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in _mps_lines(qp))


def _mps_lines(qp: Any) -> Iterator[str]:
    """Free MPS, with every digit. The objective's right-hand side is minus its constant."""
    blocks = [("N", ["cost"], qp.q[None], [0.0 - qp.constant])]
    for kind, name, matrix, side in (("L", "G", qp.G, qp.h), ("E", "A", qp.A, qp.b)):
        if matrix is not None:
            blocks.append((kind, [f"{name}{at}" for at in range(len(side))], matrix, side))
    rows = [row for _, names, _, _ in blocks for row in names]
    yield from ("NAME svmqp", "ROWS")
    yield from (f" {kind} {row}" for kind, names, _, _ in blocks for row in names)
    yield "COLUMNS"
    M = sparse.vstack([sparse.csr_array(matrix) for _, _, matrix, _ in blocks]).tocsc()
    for column in range(len(qp.q)):
        # A column must have an entry to exist.
        for row, value in _entries(M, column) or [(0, 0.0)]:
            yield f" x{column} {rows[row]} {value!r}"
    yield "RHS"
    sides = np.concatenate([side for *_, side in blocks]).clip(-MPS_INFINITY, MPS_INFINITY)
    yield from (f" rhs {row} {x!r}" for row, x in zip(rows, sides.tolist(), strict=True) if x)
    yield "BOUNDS"
    for column in range(len(qp.q)):
        lower = -np.inf if qp.lb is None else float(qp.lb[column])
        upper = np.inf if qp.ub is None else float(qp.ub[column])
        if lower > -np.inf:
            yield f" LO bound x{column} {lower!r}"
        else:
            yield f" {'MI' if upper < np.inf else 'FR'} bound x{column}"
        if upper < np.inf:
            yield f" UP bound x{column} {upper!r}"
    # One triangle stands for both.
    if (P := sparse.tril(qp.P, format="csc")).count_nonzero():
        yield "QUADOBJ"
        for column in range(len(qp.q)):
            yield from (f" x{column} x{row} {value!r}" for row, value in _entries(P, column))
    yield "ENDATA"


def _entries(matrix: Any, column: int) -> list[tuple[int, float]]:
    own = slice(*matrix.indptr[column : column + 2])
    return list(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))

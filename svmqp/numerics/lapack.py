"""SciPy's LAPACK for compiled code. It is linked by name, so the machine code can be kept."""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from svmqp.arrays import Indices, Matrix
from svmqp.numerics.compiling import inlined

LOWER = ord("L")


def routine(name: str, arguments: int, library: str = "lapack") -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"svmqp_{name}", address)
    return types.ExternalFunction(f"svmqp_{name}", types.void(*[types.uintp] * arguments))


_potrf, _pstrf = routine("dpotrf", 5), routine("dpstrf", 9)


@inlined
def cholesky(A: Matrix, size: int, least_pivot: float, order: Indices) -> int:
    """RᵀR in place, in the upper triangle of A's leading block. Returns how many rows R has.

    With a `least_pivot` it pivots until none is so large, and `order` lists the rows as taken.
    Without one, it gives 0 unless the block is positive definite.
    """
    # Fortran takes everything by address, and reads the transpose. Integers are four bytes.
    whole, real = np.empty(5 + size, np.int32), np.empty(1 + 2 * size)
    whole[0], whole[1], whole[2], real[0] = size, A.shape[1], 0, least_pivot
    letter = np.empty(1, np.uint8)
    letter[0] = LOWER
    side, matrix, at, tol = letter.ctypes.data, A.ctypes.data, whole.ctypes.data, real.ctypes.data
    if least_pivot:
        _pstrf(side, at, matrix, at + 4, at + 20, at + 8, tol, tol + 8, at + 12)
    else:
        _potrf(side, at, matrix, at + 4, at + 12)
        whole[2] = 0 if whole[3] else size
    for i in range(size):
        order[i] = whole[5 + i] - 1 if least_pivot else i
    # Reading these keeps them alive through the call.
    return int(whole[2]) if letter[0] == LOWER and real[0] == least_pivot else 0

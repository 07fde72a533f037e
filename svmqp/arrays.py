"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[Any]
# A Matrix, a scipy.sparse.csr_array, or a one-dimensional array of objects such as strings.
Points: TypeAlias = Any
Interval: TypeAlias = tuple[float, float]

EPSILON = float(np.finfo(np.float64).eps)
# Stands in for zero in a divisor.
TINY = 1e-300

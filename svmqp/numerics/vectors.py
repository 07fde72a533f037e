"""Arithmetic on vectors for `portable` code. Numba is slow to compile NumPy's expressions."""

import math

import numpy as np

from svmqp.arrays import Indices, Vector
from svmqp.numerics.linking import linked, linked_reordered


@linked_reordered
def inner(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@linked
def mixed(a: float, x: Vector, b: float, y: Vector) -> Vector:
    """ax + by, where y counts as 0 past its end."""
    out, shared = np.empty(len(x)), min(len(x), len(y))
    for i in range(shared):
        out[i] = a * x[i] + b * y[i]
    for i in range(shared, len(x)):
        out[i] = a * x[i]
    return out


@linked
def filled(count: int, value: float) -> Vector:
    out = np.empty(count)
    for i in range(count):
        out[i] = value
    return out


@linked
def largest_size(x: Vector) -> float:
    """Infinite if any is NaN."""
    most = 0.0
    for i in range(len(x)):
        most = max(most, abs(x[i]) if x[i] == x[i] else math.inf)
    return most


@linked
def least(x: Vector) -> float:
    lowest = math.inf
    for i in range(len(x)):
        lowest = min(lowest, x[i])
    return lowest


@linked
def picked(x: Vector, places: Indices) -> Vector:
    out = np.empty(len(places))
    for i in range(len(places)):
        out[i] = x[np.uint64(places[i])]
    return out


@linked
def put(x: Vector, places: Indices, values: Vector) -> None:
    for i in range(len(places)):
        x[np.uint64(places[i])] = values[i]

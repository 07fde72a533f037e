"""FLINT's rationals, and the exact ways into and out of them."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpz
from numpy.typing import NDArray

Rational: TypeAlias = fmpq
#: An array of Python's or FLINT's integers, of rationals, or of balls.
Numbers: TypeAlias = NDArray[Any]

ZERO, ONE = fmpq(0), fmpq(1)


def rational(value: float | Fraction) -> Rational:
    """The number that a float is, with no rounding."""
    return fmpq(*value.as_integer_ratio())


def rationals(values: NDArray[np.float64]) -> Numbers:
    return objects(map(rational, values.tolist()))


def fraction(value: Rational) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def objects(items: Iterable[Any]) -> Numbers:
    return np.fromiter(items, dtype=object)


def zeros(count: int) -> Numbers:
    return np.full(count, ZERO, dtype=object)


def total(values: Iterable[Rational]) -> Rational:
    return sum(values, ZERO)


def common_denominator(values: Iterable[Rational]) -> fmpz:
    common = fmpz(1)
    for value in values:
        if common % value.q:
            common = common.lcm(value.q)
    return common

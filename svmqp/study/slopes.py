"""Derivatives of a problem's data, such as kernel values, by its numeric parameters."""

import dataclasses
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Matrix, Points, Vector
from svmqp.kernels import Kernel, Landmarks
from svmqp.kernels.gram import Gram
from svmqp.numerics.rows import dense, take

#: Within this share of its range, a multiplier is on its bound and a constraint is tight.
AT_EVENT = 1e-10


class Rule(NamedTuple):
    """Finite differences, with the relative step that balances rounding against truncation."""

    step: float
    central: dict[int, float]
    #: At 0 a parameter may have only one side.
    forward: dict[int, float]


SECOND_ORDER = Rule(2.0**-16, {-1: -1 / 2, 1: 1 / 2}, {0: -3 / 2, 1: 2.0, 2: -1 / 2})
FOURTH_ORDER = Rule(
    2.0**-11,
    {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12},
    {0: -25 / 12, 1: 4.0, 2: -3.0, 3: 4 / 3, 4: -1 / 4},
)


class Parameter(NamedTuple):
    name: str
    value: float
    #: What it belongs to, with another value.
    changed: Callable[[float], Any]


def slope(
    function: Callable[[float], Any], at: float, size: float = 1.0, rule: Rule = FOURTH_ORDER
) -> Any:
    """The derivative of a smooth function that involves no solve. `size` is for a value of 0."""
    step, stencil = rule.step * (abs(at) or size), rule.central if at else rule.forward
    return sum(weight * function(at + k * step) for k, weight in stencil.items()) / step


def parameters_of(
    owner: Any, changed: Callable[[Any], Any] = lambda new: new
) -> Iterator[Parameter]:
    """A dataclass's real numbers, and those of any kernels in it, by path: "left.gamma"."""
    for item in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
        value, setter = getattr(owner, item.name), partial(_with, owner, item.name, changed)
        if isinstance(value, Kernel):
            for inner in parameters_of(value, setter):
                yield inner._replace(name=f"{item.name}.{inner.name}")
        elif isinstance(value, float) or (type(value) is int and item.type in (float, "float")):
            yield Parameter(item.name, float(value), setter)


def values_at_rows(gram: Gram, points: Points, weights: Vector) -> Vector:
    """K(X, points) @ weights"""
    if gram.kernel.is_pairwise and gram.features is None:
        return np.asarray(weights @ points)
    return _product(gram.kernel, gram.X, points, weights)


def expanded(kernel: Kernel, points: Points, X: Points, coefs: Vector) -> Vector:
    """K(points, X) @ coefs"""
    if not len(support := np.flatnonzero(coefs)) or not points.shape[0]:
        return np.zeros(points.shape[0])
    return _product(kernel, points, kernel.anchors(X, support), coefs[support])


def bilinear(kernel: Kernel, X: Points, left: Matrix, coefs: Vector) -> Vector:
    """leftᵀ K(X, X) @ coefs"""
    used = np.flatnonzero(left.any(axis=1))
    return np.asarray(expanded(kernel, take(X, used), X, coefs) @ left[used])


def _product(kernel: Kernel, points: Points, anchors: Points, coefs: Vector) -> Vector:
    if kernel.is_pairwise:
        return np.asarray(kernel.block(points, anchors) @ coefs)
    if (features := kernel.features(anchors)) is not None:
        return np.asarray(kernel.features(points) @ (coefs @ features))
    if hasattr(points, "toarray") != hasattr(anchors, "toarray"):
        points, anchors = dense(points), dense(anchors)
    return kernel.tiles(anchors).facing(points).expand(coefs[:, None])[:, 0]


def _with(owner: Any, name: str, changed: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(owner, Landmarks):  # Its constructor's arguments are not its fields.
        object.__setattr__(owner := copy(owner), name, value)
        return changed(owner)
    return changed(dataclasses.replace(owner, **{name: value}))

"""Derivatives of a problem's data, such as kernel values, by its numeric parameters."""

import dataclasses
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, NamedTuple

from svmqp.kernels import Kernel, Landmarks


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


def _with(owner: Any, name: str, changed: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(owner, Landmarks):  # Its constructor's arguments are not its fields.
        object.__setattr__(owner := copy(owner), name, value)
        return changed(owner)
    return changed(dataclasses.replace(owner, **{name: value}))

"""The settings that a search tries, and how each changes a problem."""

import inspect
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from svmqp.errors import InputError, TooLargeError
from svmqp.kernels import Kernel
from svmqp.phrases import Phrase
from svmqp.svms.problem import DATA, Problem

# Each cell is at least two solves and a row of the table.
MOST_CELLS = 1_000_000
# A longer range is likelier a typo than a plan.
MOST_IN_RANGE = 200


@dataclass(frozen=True)
class Combination:
    """Everything of a cell but C. Its cells share a Gram matrix and warm starts."""

    kernel: Kernel
    params: Mapping[str, Any]

    def applied(self, problem: Problem) -> Problem:
        changes = {key: value for key, value in self.params.items() if not _takes(problem, key)}
        if for_change := {key: value for key, value in self.params.items() if key not in changes}:
            changes["params"] = {**problem.params, **for_change}
        return problem.replace(kernel=self.kernel, **changes)


def combinations_of(
    problem: Problem, kernels: Any, params: Mapping[str, Any] | None, C_count: int
) -> list[Combination]:
    """Every combination, with the kernel changing slowest."""
    if not isinstance(params := params or {}, Mapping):
        raise InputError(f"params is {params!r}.", "Give a dict from names to lists of values.")
    arguments = _arguments(problem) - {"C"}
    for key in params:
        if key not in arguments and not _takes(problem, key):
            raise InputError(
                f"params names {key!r}, which is not one of {', '.join(sorted(arguments))}, nor a "
                "parameter of a Variant's change.",
                "Give C and kernels by their own arguments.",
            )
    axes = [
        [problem.kernel] if kernels is None else _values(kernels, "kernels"),
        *(_values(values, f"params[{key!r}]") for key, values in params.items()),
    ]
    if (cells := C_count * np.prod([float(len(axis)) for axis in axes])) > MOST_CELLS:
        raise TooLargeError(
            f"The grid has {cells:,.0f} cells; the limit is {MOST_CELLS:,}.",
            "Search a coarser one.",
        )
    return [
        Combination(kernel, dict(zip(params, rest, strict=True)))
        for kernel, *rest in product(*axes)
    ]


def C_values(problem: Problem, C: Any) -> list[Any]:
    if "C" not in _arguments(problem):
        raise InputError(
            f"{problem.kind.__name__} has no C.",
            Phrase("Use {SoftMargin}."),
            Phrase("Or vary its own arguments with tune, as in {params}={{'nu': [0.1, 0.5]}}."),
        )
    return _values(C, "C")


def number_in(text: str) -> float:
    """A number, a fraction such as 1/13 or a power such as 2^-5; NaN if it is none of them."""
    first, sign, second = text.partition("^" if "^" in text else "/")
    try:
        if sign == "^":
            return math.pow(float(first), float(second)) if float(first) > 0 else math.nan
        return float(first) / float(second) if sign else float(first)
    except (ValueError, ArithmeticError):
        return math.nan


def grid_range(text: str) -> list[float]:
    """The powers of 2 in "2^-5..2^15", of ten in "0.01..100", or the whole numbers in "2..5".

    Both ends are included. A step may follow, so "2^-5..2^15:2" has every second power.
    """
    span, _, stride = text.partition(":")
    ends = [end.strip() for end in span.split("..")]
    values, bases = [*map(number_in, ends)], {end.partition("^")[0] for end in ends}
    base, places = None, values
    if all("^" in end for end in ends) and len(bases) == 1:
        base, places = number_in(*bases), [number_in(end.partition("^")[2]) for end in ends]
    elif any("^" in end for end in ends):
        places = [math.nan]
    elif all(0 < value < math.inf and math.log10(value) % 1 == 0 for value in values):
        # 1..10 counts, as it would for a degree.
        base, places = (None, values) if values == [1, 10] else (10, [*map(math.log10, values)])
    step = number_in(stride or "1")
    is_whole = len(places) == 2 and all(map(float.is_integer, [*places, step]))
    if not (is_whole and step > 0 and places[0] <= places[1] and np.isfinite(values).all()):
        raise InputError(
            f"{text!r} is not a range.",
            "Write one that rises, such as 2^-5..2^15, 2^-5..2^15:2, 0.01..100 or 2..5.",
        )
    if (places[1] - places[0]) / step >= MOST_IN_RANGE:
        raise TooLargeError(f"{text!r} has over {MOST_IN_RANGE} values.", "Give powers, or a step.")
    steps = range(int(places[0]), int(places[1]) + 1, int(step))
    return [float(at) if base is None else float(Fraction(base) ** at) for at in steps]


def _values(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) and re.fullmatch(r"[\d\s.^:eE+-]+\.\.[\d\s.^:eE+-]+", values):
        return grid_range(values)
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return [values]
    listed = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not listed:
        raise InputError(f"{name} is empty.", "Give at least one value.")
    return listed


def _arguments(problem: Problem) -> set[str]:
    scheme = set() if problem.multi_class == "single" else {"multi_class"}
    return scheme | problem.kind.parameters().keys() - (DATA - {"preparation"})


def _takes(problem: Problem, key: str) -> bool:
    """Whether `key` is for a variant's change, rather than for the noun."""
    if problem.change is None:
        return False
    parameters = inspect.signature(problem.change).parameters
    takes_any = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    is_named = key in problem.params or key in list(parameters)[1:]
    return is_named or (takes_any and key not in _arguments(problem))

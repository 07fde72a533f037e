"""What a proof says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

from svmqp.errors import InputError
from svmqp.phrases import Phrase

SHOWN_DIGITS = 17
# An exact optimum can have a hundred thousand digits. Past this many bits it is shown rounded.
SHOWN_BITS = 64
USE_BOUNDS = Phrase("Leave out {exact=True}, and use the bounds.")


class UnprovableError(InputError):
    """`prove` has no rigorous argument for this SVM."""


@dataclass(frozen=True, repr=False)
class ExactOptimum:
    """An optimum whose KKT conditions were checked in rational arithmetic, scaled as a `Solution`.

    Where b is not unique it is the midpoint of its interval; where α is not, this is one of them.
    """

    #: None where the kernel has no explicit features.
    w: tuple[Fraction, ...] | None
    b: Fraction
    alpha: tuple[Fraction, ...]
    objective: Fraction
    #: The margin ρ of a `NuMargin`, or the tube's half-width ε of a `NuRegression`.
    level: Fraction | None = None

    def __repr__(self) -> str:
        return f"ExactOptimum(objective={_brief(self.objective)}, b={_brief(self.b)})"


@dataclass(frozen=True, repr=False)
class Proof:
    """dual ≤ lower ≤ the optimum ≤ upper ≤ primal, on the scale of `Solution.objective`.

    `primal` and `dual` judge the solution that was given. `lower` and `upper` are the same two
    numbers, unless the exact optimum was found, which closes them.
    """

    #: The objective of the solution's model; `math.inf` if it breaks a hard constraint.
    primal: Fraction | float
    #: The dual objective of the solution's α, once that is made exactly feasible; else −`math.inf`.
    dual: Fraction | float
    exact: ExactOptimum | None
    #: Why `exact` is None.
    note: str = ""
    #: Where the problem that the bounds are about is not quite the one that was written.
    assumptions: tuple[str, ...] = ()
    #: For a `Fit`, each machine's proof. The bounds are then their sums, and `gap` their largest.
    parts: tuple["Proof", ...] = ()

    @property
    def lower(self) -> Fraction | float:
        if self.parts:
            return sum(part.lower for part in self.parts)
        return self.dual if self.exact is None else self.exact.objective

    @property
    def upper(self) -> Fraction | float:
        if self.parts:
            return sum(part.upper for part in self.parts)
        return self.primal if self.exact is None else self.exact.objective

    @property
    def width(self) -> float:
        """(upper − lower) / max(|upper|, |lower|)"""
        return _relative_width(self.lower, self.upper)

    @property
    def gap(self) -> float:
        """The same measure between `primal` and `dual`: how far the solution is from optimal."""
        return max(_relative_width(each.dual, each.primal) for each in self.parts or [self])

    def __repr__(self) -> str:
        if self.exact is not None:
            claim = f"the optimum is exactly rational, {_brief(self.exact.objective)}"
        else:
            ends = _digits(self.lower, ROUND_FLOOR), _digits(self.upper, ROUND_CEILING)
            claim = f"{ends[0]} ≤ the optimum ≤ {ends[1]}"
        return f"Proof({claim}; the solution's gap is {self.gap:.1e})"


def combined(parts: Sequence[Proof]) -> Proof:
    return Proof(
        sum(part.primal for part in parts),
        sum(part.dual for part in parts),
        None,
        "Each machine's own proof is in parts.",
        tuple(dict.fromkeys(line for part in parts for line in part.assumptions)),
        tuple(parts),
    )


def _relative_width(lower: Fraction | float, upper: Fraction | float) -> float:
    if isinstance(upper, float) or isinstance(lower, float):
        return math.inf
    return 0.0 if upper == lower else float((upper - lower) / max(abs(upper), abs(lower)))


def _digits(value: Fraction | float, rounding: str | None = None) -> str:
    if isinstance(value, float):
        return str(value)
    return f"{Context(SHOWN_DIGITS, rounding).divide(value.numerator, value.denominator):g}"


def _brief(value: Fraction) -> str:
    is_short = max(value.numerator.bit_length(), value.denominator.bit_length()) <= SHOWN_BITS
    return str(value) if is_short else f"about {_digits(value)}"

"""The dual QP in rational numbers, as the noun itself states it when it is given fractions.

`SVM.qp` holds C × weight, νn and the ridges rounded to float64, which is a slightly different
problem.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from svmqp.arrays import Indices
from svmqp.proof.rationals import ONE, ZERO, Numbers, Rational, rational, total, zeros
from svmqp.svms import SVM


class Variable(NamedTuple):
    """One β's target, box and ridge. An end of the box is None where there is none."""

    target: Rational
    lower: Rational | None
    upper: Rational | None
    ridge: Rational = ZERO

    def clipped(self, beta: Rational) -> Rational:
        if self.lower is not None and beta < self.lower:
            return self.lower
        return self.upper if self.upper is not None and beta > self.upper else beta

    def end(self, direction: Rational) -> Rational | None:
        return self.upper if direction > 0 else self.lower

    def can_move(self, beta: Rational, direction: Rational) -> bool:
        end = self.end(direction)
        return bool(direction != 0 and (end is None or beta != end))

    def is_free(self, beta: Rational) -> bool:
        return self.can_move(beta, ONE) and self.can_move(beta, -ONE)

    def loss(self, residual: Rational) -> Rational | None:
        """The largest uβ − ½rβ² over the box; None where it is infinite."""
        beta = self.clipped(residual / self.ridge) if self.ridge else self.end(residual)
        if beta is None:
            return None if residual else ZERO
        return beta * (residual - self.ridge * beta / 2)


@dataclass(frozen=True, eq=False)
class RationalQP:
    """`DualQP`, exactly. With no `sums`, the kernel is K + `lift`, and μ = −lift × Σβ."""

    variables: list[Variable]
    rows: Indices
    group: Indices
    sums: list[Rational]
    lift: Rational
    n_samples: int
    constant: Rational
    #: Whether some coefficient came as a float, from arithmetic that may have rounded.
    has_floats: bool

    def per_row(self, beta: Numbers) -> Numbers:
        """Each data row's coefficient in w."""
        coefs = zeros(self.n_samples)
        np.add.at(coefs, self.rows, beta)
        return coefs

    def leftovers(self, beta: Numbers) -> list[Rational]:
        """By how much each group's sum exceeds its target."""
        return [total(beta[self.group == group]) - goal for group, goal in enumerate(self.sums)]

    def is_feasible(self, beta: Numbers) -> bool:
        inside = all(
            v.clipped(value) == value for v, value in zip(self.variables, beta, strict=True)
        )
        return inside and not any(self.leftovers(beta))


def rational_qp(svm: SVM) -> RationalQP:
    qp = svm.dual_qp(np.frompyfunc(_as_fraction, 1, 1))
    assert qp is not None
    fields = (qp.target, np.broadcast_to(qp.target_low, qp.size), qp.lower, qp.upper, qp.ridge)
    rows = [list(map(_exact, row)) for row in zip(*fields, strict=True)]
    variables = [Variable(target + low, *rest) for target, low, *rest in rows]
    sums = list(map(_exact, qp.sums)) if qp.fixes_sums else []
    lift = ZERO if qp.fixes_sums else rational(qp.intercept_scaling) ** 2
    given = np.concatenate([*fields, qp.sums, [qp.constant]], dtype=object)
    has_floats = any(isinstance(x, float) and math.isfinite(x) and x % 1 for x in given)
    return RationalQP(
        variables, qp.rows, qp.group, sums, lift, svm.n_samples, _exact(qp.constant), has_floats
    )


def _as_fraction(value: float) -> Fraction | float:
    return Fraction(value) if math.isfinite(value) else value


def _exact(value: Any) -> Any:
    """None for an infinite end of a box."""
    return None if abs(value) == math.inf else rational(np.asarray(value).item())

"""A noun may divide its answer by its level, which must leave the added constraints true."""

from collections.abc import Callable, Mapping

from svmqp.builders.expressions import contains
from svmqp.builders.primal_form import Primal
from svmqp.certificate.record import RESIDUAL_TOL
from svmqp.errors import InputError
from svmqp.phrases import Phrase


def refuse_if_rescaling_breaks(
    primal: Primal, unit: float, violations: Callable[[float], Mapping[str, float]]
) -> None:
    """`violations` gives each constraint's, with every variable divided by a number."""
    if unit == 1:
        return
    before = violations(1.0)
    for name, after in violations(unit).items():
        # A backend's own violation is magnified with the rest.
        is_broken = after > RESIDUAL_TOL + 2 * before[name] / unit and name in primal.constraints
        if is_broken and not contains(primal.constraints[name], primal.parts[str(primal.level)]):
            raise InputError(
                f"{primal.svm.kind.__name__} divides f by {primal.level} = {unit:.3g} after the "
                f"solve, and the model would then break the constraint {name!r}.",
                f"Write its limit as a multiple of p.{primal.level}.",
                Phrase("Or use {SoftMargin}."),
            )

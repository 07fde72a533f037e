"""The errors for a derived problem with no optimum, each with a witness that has been checked."""

from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.builders.derivations import Derivation
from svmqp.derivation import is_contradiction, is_descent
from svmqp.errors import InfeasibleError, NoDualError, UnboundedError

# A witness's entry under this share of its largest is rounding, and names nothing.
NEGLIGIBLE = 1e-9


def infeasible(derivation: Derivation, ray: Vector) -> Exception:
    whole = derivation.dual.multipliers(ray, is_direction=True)
    whole /= np.abs(whole).max()
    trials = (np.where(np.abs(whole) > noise, whole, 0.0) for noise in (NEGLIGIBLE, EPSILON))
    weights = next((each for each in trials if is_contradiction(derivation.program, each)), None)
    if weights is None:
        return _unconfirmed("infeasible")
    witness = _significant(derivation.named(weights, with_bounds=True))
    return InfeasibleError(
        f"No model meets the constraint{'s' * (len(witness) > 1)} {_listed(witness)}.",
        "Loosen one, or give it a slack with a cost.",
        "This error's witness has the weights with which they add up to a contradiction.",
        witness=witness,
    )


def unbounded(derivation: Derivation, offsets: Vector) -> Exception:
    direction = derivation.dual.direction(offsets)
    if not is_descent(derivation.program, direction):
        return _unconfirmed("unbounded")
    witness = _significant(derivation.variables(direction / np.abs(direction).max()))
    constraints = _listed(derivation.constraints)
    return UnboundedError(
        f"The objective has no minimum: it falls for ever as {_listed(witness)} move"
        f"{'s' * (len(witness) == 1)}"
        + f", which {constraints} do not stop" * bool(constraints)
        + ".",
        "Bound them, or raise their cost.",
        "This error's witness has the direction.",
        witness=witness,
    )


def _unconfirmed(claim: str) -> NoDualError:
    return NoDualError(
        f"The derived dual suggests that the problem is {claim}, but its witness does not hold.",
        "Rescale the terms, so that their numbers are of a like size.",
    )


def _significant(witness: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in witness.items() if np.abs(part).max() > NEGLIGIBLE}


def _listed(names: Any) -> str:
    *first, last = [repr(name) for name in names] or [""]
    return f"{', '.join(first)} and {last}" if first else last

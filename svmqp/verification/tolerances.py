"""What the caller asks of an answer, and the limits that follow."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmqp.arrays import EPSILON
from svmqp.inputs import as_number, check_choice

# Loose enough for any solver that is run to convergence in float64; too tight for a wrong one.
VERIFY_TOL = 1e-6
# The relative error allowed in each number that a solver gives. Rounding to float32 errs by half
# of this at most; a float64 answer also carries the arithmetic that made it.
ROUNDINGS = {"float64": 16 * EPSILON, "float32": float(np.finfo(np.float32).eps)}
# Rounding widens no limit past this, which would let wrong answers through.
WIDEST_LIMIT = 1e-2
# The objective rises by at least ½‖w − w*‖², which says little where the loss dwarfs ½‖w*‖². So w
# is held as closely as `tol` would hold it, were the norm this share of the objective.
NORM_SHARE = 0.1


class Tolerances(NamedTuple):
    """The limits on the relative errors in the primal, the dual, α's constraints, w and b."""

    primal: float
    dual: float
    feasibility: float
    weights: float
    offset: float


@dataclass(frozen=True)
class Criteria:
    tol: float = VERIFY_TOL
    precision: str = "float64"
    time_limit: float | None = None
    #: What the answer says of its own precision. It can excuse a failure, but never earn a pass.
    declared_precision: str = "float64"
    #: Passes an answer to the right problem whose worst KKT violation is within this.
    kkt_tol: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "tol", as_number(self.tol, "tol", above=0))
        check_choice(self.precision, "precision", tuple(ROUNDINGS))
        if self.kkt_tol is not None:
            object.__setattr__(self, "kkt_tol", as_number(self.kkt_tol, "kkt_tol", above=0))
        if self.time_limit is not None:
            seconds = as_number(self.time_limit, "time_limit", least=0)
            object.__setattr__(self, "time_limit", seconds)

    @property
    def limits(self) -> Tolerances:
        """Before any allowance for rounding."""
        distance = math.sqrt(self.tol / NORM_SHARE)
        return Tolerances(self.tol, self.tol, self.tol, distance, distance)

    @property
    def rounding(self) -> float:
        return ROUNDINGS[self.precision]

    @property
    def excusable_rounding(self) -> float:
        return max(self.rounding, ROUNDINGS[self.declared_precision])

"""What a certificate says, and the one rule that awards "optimal"."""

import math
from dataclasses import dataclass

from svmqp.numerics.compiling import inlined

# Far above float64's rounding on most problems, and far below any other solver's tolerance.
DEFAULT_TOL = 1e-9
# With no exact finish, the residuals are a backend's. Interior-point methods stop near 1e-8.
RESIDUAL_TOL = 1e-6


@dataclass(frozen=True)
class Certificate:
    """dual ≤ the optimum ≤ primal, with the KKT residuals of the answer that gave those bounds."""

    primal: float
    dual: float
    #: (primal − dual) / max(|primal|, |dual|); infinite where a bound is missing.
    gap: float
    #: The largest gap, and the largest relative infeasibility, that counts as optimal.
    tol: float
    #: How far α leaves its box, relative to the largest α.
    box_violation: float
    #: How far α's sums miss, relative to Σ|α|.
    equality_violation: float
    #: How far the primal point breaks a hard constraint.
    primal_violation: float
    #: ‖w − Σαyφ(x)‖, relative to the larger of the two.
    stationarity: float
    #: The largest error, in units of f, in a row's complementary slackness.
    complementarity: float
    #: How much of primal − dual is the allowance for the certificate's own rounding. For
    #: residuals, the share of the objective that the kernel matrix's rounding could be worth.
    rounding: float = 0.0
    #: "duality gap", or "residuals" where a user's terms leave no bound to compute.
    kind: str = "duality gap"
    assumptions: tuple[str, ...] = ()

    @property
    def infeasibility(self) -> float:
        return max(self.box_violation, self.equality_violation, self.primal_violation)

    @property
    def error(self) -> float:
        """What `tol` gates. A repaired point can close the gap, so feasibility counts too."""
        if self.kind == "residuals":
            return max(self.infeasibility, self.stationarity, self.complementarity)
        return max(self.infeasibility, self.gap)

    @property
    def optimal(self) -> bool:
        return self.error <= self.tol

    @property
    def status(self) -> str:
        return "optimal" if self.optimal else "optimal_inaccurate"


@inlined
def relative_gap(primal: float, dual: float) -> float:
    if not (math.isfinite(primal) and math.isfinite(dual)):
        return math.inf
    # Bounds that cross show that something is wrong, and must not pass for a closed gap.
    return abs(primal - dual) / (max(abs(primal), abs(dual)) or 1.0)

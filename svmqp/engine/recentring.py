"""Solving again where large targets or offsets have drowned w·φ(x) in their rounding.

Tiny features do that, and so does one target of 1e20. The gap cannot see it, as it is a share of an
objective that those large terms make up. This is one round of iterative refinement for QPs (Weber,
Sager and Gleixner, 2019): the offsets are moved into the targets, and the targets that are then far
from every score are clipped, which leaves their variables on the same bounds.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmqp.certificate import DEFAULT_TOL, Assessment, certify
from svmqp.engine.checking import is_noise
from svmqp.engine.optimality import largest_ordinary
from svmqp.errors import InfeasibleError
from svmqp.qp import Candidate, DualQP

# A target is clipped at this many times the largest ordinary score.
REACH = 100.0
# Another solve is worth its time if its numbers are this many times smaller.
LEAST_GAIN = 100.0


def recentred(
    qp: DualQP, result: Assessment, solve: Callable[[DualQP, Candidate], Assessment]
) -> Assessment:
    """The same result, unless its KKT conditions are coarse beside its scores and can be mended."""
    found, bounds = result.candidate, result.certificate
    height = largest_ordinary(np.abs(result.scores.high))
    if not (bounds.optimal and bounds.complementarity > DEFAULT_TOL * height):
        return result
    lengths = qp.gram.lengths[qp.rows]
    if is_noise(result.scores.squared_norm, np.abs(found.beta) @ lengths):
        return result
    reach, zeros = REACH * max(height, bounds.complementarity), np.zeros(qp.size)
    shifted = qp.residuals(zeros, zeros, found.offsets, slice(None))
    # So small a move of the offsets leaves a penalised intercept's own variable as it is.
    is_held = (qp.ridge > 0) & (lengths == 0) & qp.is_general
    is_far = (np.abs(shifted) > reach) & ((qp.ridge == 0) | is_held)
    target = np.where(is_far, np.sign(shifted) * reach, shifted)
    if LEAST_GAIN * np.abs(target).max() >= np.abs(qp.target).max():
        return result
    lower, upper = (np.where(is_held, found.beta, end) for end in (qp.lower, qp.upper))
    near = replace(qp, target=target, target_low=0.0, constant=0.0, lower=lower, upper=upper)
    near = replace(near, ridge=qp.ridge * ~is_held)
    if 0 < qp.intercept_scaling < math.inf:  # Likewise Σβ, which stands for that variable.
        near = replace(near, intercept_scaling=math.inf, sums=found.beta.sum(keepdims=True))
    try:
        finer = solve(near, replace(found, offsets=0 * found.offsets)).candidate
    except InfeasibleError:
        return result
    if (finer.beta != found.beta)[is_far].any():
        return result
    again = certify(qp, replace(finer, offsets=found.offsets + finer.offsets), bounds.tol)
    return again if again.certificate.optimal else result

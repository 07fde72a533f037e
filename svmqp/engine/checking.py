"""Handing an iterate to the certificate, and reading from its verdict whether and why to stop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate import (
    DEFAULT_TOL,
    Assessment,
    aimed_share,
    assess,
    best_offsets,
    certify,
    kkt_offsets,
    refined,
    score,
    with_precise_rows,
)
from svmqp.engine.iterate import Iterate
from svmqp.engine.optimality import largest_ordinary
from svmqp.engine.progress import Run
from svmqp.qp import Candidate, DualQP
from svmqp.trace import Stop

# A computed value is noise below this share of its terms, or this many roundings of the scores.
NOISE, NOISE_ROUNDINGS = 1e3 * EPSILON, 32


def checked(
    state: Iterate, tol: float, run: Run, precise: bool = False, shift: Vector | float = 0.0
) -> Assessment:
    """The certificate's pass over the data, which is also the engine's last."""
    qp, candidate = state.problem.whole, state.candidate()
    scores = score(qp, candidate)
    if not qp.is_general and _w_vanishes(state, scores.squared_norm):
        candidate = state.without_w(candidate)
        scores, shift = score(qp, candidate), 0.0
    elif precise:
        scores = with_precise_rows(qp.gram, scores, np.unique(qp.rows[qp.free(candidate.beta)]))
    if qp.is_general:
        state.adopt(scores)
        shift = state.problem.signed(np.broadcast_to(shift, qp.size))
        state.centre_offsets(np.flatnonzero(state.free), shift)
        offsets = state.whole_offsets()
    elif run.clock.expired:
        offsets = best_offsets(qp, scores)
    else:
        offsets = kkt_offsets(qp, candidate.beta, scores, shift)
    result = assess(qp, replace(candidate, offsets=offsets), tol, scores)
    if qp.is_general and qp.contains_zero and not result.certificate.optimal:
        result = _or_zero(state, result)
    # A finer look is wasted on an answer that the next round will improve anyway.
    is_last = precise or run.clock.expired or _meets_kkt(result)
    return refined(qp, result) if is_last else result


def is_finished(qp: DualQP, result: Assessment, tol: float) -> bool:
    """A small gap can hide a row on the wrong bound, so the KKT conditions must hold too."""
    return result.certificate.error <= aimed_share(qp) * tol and (
        tol > DEFAULT_TOL or _meets_kkt(result)
    )


def stop_reason(result: Assessment, run: Run, is_rounding: Callable[[float], bool]) -> Stop:
    """Rounding is blamed only on evidence: `is_rounding` looks for it in the bounds' spread."""
    bounds = result.certificate
    if bounds.optimal:
        return Stop.CONVERGED
    if run.clock.expired:
        return Stop.TIME_LIMIT
    spread = abs(bounds.primal - bounds.dual)
    if 4 * result.indefiniteness >= spread > 0:
        return Stop.MATRIX_ROUNDING
    if is_rounding(spread):
        return Stop.FLOAT64
    limits = (Stop.ITERATION_LIMIT, Stop.WORK_LIMIT)
    return next((limit for limit in limits if limit in run.limits), Stop.STALLED)


def is_dual_rounding(result: Assessment, spread: float) -> bool:
    """The KKT conditions hold, or the allowance for rounding is most of the gap."""
    return _meets_kkt(result) or spread <= 2 * result.certificate.rounding < np.inf


def _or_zero(state: Iterate, result: Assessment) -> Assessment:
    """β = 0 if that is optimal: what rounding leaves of a β has no size to be judged against."""
    qp, problem = state.problem.whole, state.problem
    if (np.abs(state.beta) * problem.stiffness).max() > NOISE * problem.unit:
        return result
    zero = certify(
        qp, Candidate(np.zeros(qp.size), result.candidate.offsets), result.certificate.tol
    )
    return zero if zero.certificate.optimal else result


def _w_vanishes(state: Iterate, squared_norm: float) -> bool:
    """Whether w is zero but for the rounding in β, where no target could make so little matter."""
    size = float(np.abs(state.beta) @ state.problem.lengths)
    if np.ptp(state.qp.target) or not size or squared_norm > NOISE * size * size:
        return False
    return state.w_is_rounding()


def _meets_kkt(result: Assessment) -> bool:
    sizes, height = np.abs(result.residuals), np.abs(result.scores.high).max()
    size = min(sizes.max(), largest_ordinary(sizes + height))
    size += np.abs(result.candidate.offsets).max(initial=0.0)
    return bool(
        result.certificate.complementarity <= kkt_noise(size, result.scores.resolution.max())
    )


def kkt_noise(size: Any, resolution: Any) -> Any:
    """The violation that rounding explains, for residuals of this size."""
    return NOISE * size + NOISE_ROUNDINGS * resolution


def is_noise(squared_norm: Any, reach: Any) -> Any:
    """Whether ‖w‖² is what rounding leaves of terms whose lengths sum to `reach`."""
    return squared_norm <= (NOISE * reach) ** 2

"""The engine's main loop: a head start, then exact steps until the certificate is content."""

from dataclasses import replace

import numpy as np

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate import (
    AMBITION,
    DEFAULT_TOL,
    Assessment,
    best_offsets,
    certify,
    kkt_offsets,
    score,
    sharpened,
)
from svmqp.engine.active_set import Effort, settle, snap_to_bounds
from svmqp.engine.augmented import augment
from svmqp.engine.clock import Clock
from svmqp.engine.decomposition import decompose, rough_dtype
from svmqp.engine.iterate import Iterate
from svmqp.engine.separability import refuse_if_conflicting
from svmqp.numerics.threads import serial_blas
from svmqp.qp import Candidate, DualQP

# Up to this many features, a Newton step in w is cheaper than working in the kernel.
FEW_FEATURES = 1000
# The head start ends with the KKT violation at this share of a typical pull.
HEAD_START_ACCURACY = 1e-3
# Rounds that fail to halve the gap, before each effort gives way to the next.
PATIENCE = {Effort.PLAIN: 1, Effort.PRECISE: 2, Effort.DECIMAL: 3}


def minimize(qp: DualQP, start: Candidate | None, tol: float, clock: Clock) -> Assessment:
    """The optimum with its certificate, or the best answer that time and float64 allowed."""
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        qp.convexity()
        if qp.is_hard:
            refuse_if_conflicting(qp)
        state = Iterate(qp)
        if not _head_start(state, start, clock):
            settle(state, Effort.PLAIN, 0.0, clock)
        best = latest = _judge(state, Effort.PLAIN, 0.0, tol, clock)
        for effort in Effort:
            failures = 0
            while failures < PATIENCE[effort]:
                if _is_finished(state, latest, tol) or clock.expired:
                    return latest if latest.certificate.optimal else best
                if effort == Effort.PLAIN and latest.certificate.complementarity == 0:
                    break
                lean = _lean(qp, latest) if effort > Effort.PLAIN else 0.0
                settle(state, effort, lean, clock)
                latest = _judge(state, effort, lean, tol, clock)
                failures += not latest.certificate.error < best.certificate.error / 2
                best = min(latest, best, key=lambda result: result.certificate.error)
            if best.certificate.error <= AMBITION * tol:
                break
        return best


def _head_start(state: Iterate, start: Candidate | None, clock: Clock) -> bool:
    """Get near the optimum cheaply. Returns whether that went all the way."""
    qp, every = state.qp, state.every
    beta = state.gathered(np.zeros(state.whole.size) if start is None else start.beta)
    if state.features is not None and state.features.width <= min(FEW_FEATURES, qp.size):
        state.move(every.variables, beta, every)
        if start is not None:
            state.align_w()
            state.recentre(np.flatnonzero(state.free))
        converged = augment(state, clock)
        if state.whole.is_hard and not converged:
            state.restart()
        snap_to_bounds(state, every.variables, gently=False)
        return converged
    dtype = rough_dtype(state)
    state.move(every.variables, beta, every, dtype)
    decompose(state, HEAD_START_ACCURACY, dtype, clock)
    return False


def _judge(state: Iterate, effort: Effort, lean: float, tol: float, clock: Clock) -> Assessment:
    """The certificate's pass over the data, which is also the engine's last."""
    qp = state.whole
    candidate = state.candidate()
    scores = score(qp, candidate)
    if _vanishes(state, scores.squared_norm):
        zeros = np.zeros_like(scores.expansion if scores.w is None else scores.w)
        candidate = replace(candidate, **{"expansion" if scores.w is None else "w": zeros})
        scores = score(qp, candidate)
    elif effort > Effort.PLAIN:
        free = (qp.lower < candidate.beta) & (candidate.beta < qp.upper)
        scores = sharpened(qp.gram, scores, np.unique(qp.rows[free]))
    offsets = (
        best_offsets(qp, scores) if clock.expired else kkt_offsets(qp, candidate.beta, scores, lean)
    )
    return certify(qp, replace(candidate, offsets=offsets), tol, scores)


def _vanishes(state: Iterate, squared_norm: float) -> bool:
    """Whether w is zero but for the rounding in β."""
    rows, beta = state.qp.rows[: state.real], state.beta[: state.real]
    size = float(np.abs(state.beta) @ state.lengths)
    if not size or squared_norm > 1e3 * EPSILON * size**2:
        return False
    if state.features is not None:
        implied, blur = state.features.precise_combine(rows, beta)
        # With a target to fit, even a w this small can matter, and it is known apart from β.
        faint = np.abs(state.w) @ blur <= EPSILON**2 * np.abs(beta).sum() or not np.ptp(
            state.qp.target
        )
        return bool(faint and (np.abs(implied) <= 4 * blur).all())
    if np.ptp(state.qp.target):
        return False
    rows, beta = rows[beta != 0], beta[beta != 0]
    return bool(
        beta @ state.qp.gram.precise_scores(rows, rows, beta)[0] <= (4 * EPSILON * size) ** 2
    )


def _is_finished(state: Iterate, result: Assessment, tol: float) -> bool:
    """A small gap can hide a row on the wrong bound, so the KKT conditions must hold too."""
    certificate = result.certificate
    is_close = certificate.error <= AMBITION * tol
    reach = np.abs(result.candidate.offsets).max() + np.abs(state.qp.target).max()
    noise = 4 * result.scores.table[2].max() + 1e3 * EPSILON * reach
    if is_close and (tol > DEFAULT_TOL or certificate.complementarity <= noise):
        return True
    state.adopt(result.scores)
    return False


def _lean(qp: DualQP, result: Assessment) -> float:
    """How far past the margin to aim, so that rounding cannot leave a row on its costly side.

    That costs β for each unit where falling short costs Cᵢ − β, so it pays only for a large C.
    """
    beta: Vector = result.candidate.beta
    free = (qp.lower < beta) & (beta < qp.upper) & (qp.ridge == 0) & (qp.side != 0)
    if not free.any() or (qp.upper - qp.lower)[free].sum() < 8 * np.abs(beta[free]).sum():
        return 0.0
    misses = (qp.side * result.residuals)[free]
    reach = np.abs(result.candidate.offsets).max() + np.abs(qp.target[free]).max()
    noise = np.ptp(misses) + result.scores.table[2][qp.rows[free]].max() + EPSILON * reach
    return float(min(2 * noise, 1e-9 * reach))

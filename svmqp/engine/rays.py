"""Showing that a general dual has no optimum, by a ray that is checked against the data.

A ray of β shows that the primal's constraints conflict, and a ray of μ that it has no minimum
(Farkas, 1902).
"""

from dataclasses import replace

import numpy as np

from svmqp.arrays import EPSILON, Indices, Matrix, Vector
from svmqp.engine.working import WorkingQP
from svmqp.errors import InfeasibleError
from svmqp.numerics.rows import dense
from svmqp.qp import DualQP, feasible
from svmqp.qp.projection import refuse_if_equalities_fail

# Σdφ and Bᵀd may be this share of their terms' size, and tᵀd must be far more than that.
RAY_SLACK, CLEAR_SLOPE = 1e3 * EPSILON, 1e-9
# In each round of refinement an entry this small, beside the largest, is taken for a zero.
NEGLIGIBLE = (1e-10, 1e-10, 1e-10, 1e-8, 1e-8, 1e-6, 1e-6, 1e-4, 1e-4, 0.0)


def refuse_if_unbounded(problem: WorkingQP) -> None:
    """Raise if no β in the boxes meets a general dual's equalities."""
    qp = problem.whole
    if qp.is_general and not qp.contains_zero:
        beta = problem.scattered(problem.gathered(np.zeros(qp.size)))
        if not qp.meets_equalities(feasible(qp, beta)):
            refuse_if_equalities_fail(qp)


def recession_problem(qp: DualQP) -> DualQP:
    """The dual of the hard constraints alone, which has the same rays."""
    lower, upper = (
        np.where(np.isinf(end) & (qp.ridge == 0), end, 0.0) for end in (qp.lower, qp.upper)
    )
    return replace(qp, lower=lower, upper=upper, sums=np.zeros(len(qp.sums)), constant=0.0)


def refuse_if_ray(problem: WorkingQP, variables: Indices, direction: Vector) -> None:
    """Raise if a ray lies near this direction of some of the working copy's variables."""
    qp, ray = recession_problem(problem.whole), np.zeros(problem.qp.size)
    ray[variables] = direction
    ray = problem.scattered(ray)
    for negligible in NEGLIGIBLE:
        ray = np.clip(ray, qp.lower, qp.upper)
        ray[np.abs(ray) <= negligible * np.abs(ray).max()] = 0.0
        if not ray @ qp.target > CLEAR_SLOPE * (np.abs(ray) @ np.abs(qp.target)):
            return
        support = np.flatnonzero(ray := ray / np.abs(ray).sum())
        system, misses, is_flat = _flatness(qp, support, ray[support])
        if is_flat:
            raise InfeasibleError(
                "The constraints cannot all hold: with the weights in .witness, they add up to a "
                "contradiction.",
                "Loosen one of them, or give it a slack with a cost.",
                witness=ray,
            )
        # The least relative change that clears the misses.
        system = system * ray[support]
        sizes = np.abs(system).sum(axis=1) + (~system.any(axis=1))
        change = np.linalg.lstsq(system / sizes[:, None], -misses / sizes, rcond=1e-12)[0]
        ray[support] *= 1 + change


def _flatness(qp: DualQP, support: Indices, coefs: Vector) -> tuple[Matrix, Vector, bool]:
    """A matrix that a ray on this support must annul, its product, and whether that is zero."""
    gram, rows, B = qp.gram, qp.rows[support], qp.equalities[support]
    B = B[:, np.unique(B.indices)].T.toarray()
    excess = B @ coefs
    is_flat = bool((np.abs(excess) <= RAY_SLACK * (np.abs(B) @ np.abs(coefs))).all())
    if (features := gram.feature_tiles) is not None:
        image, rounding = features.precise_combine(rows, coefs)
        used = np.flatnonzero(rounding)
        is_flat &= bool((np.abs(image) <= RAY_SLACK / EPSILON * rounding).all())
        matrix, image = dense(features.features[rows][:, used]).T, image[used]
    else:
        matrix, image = gram.tiles.block(rows, rows), gram.precise_scores(rows, rows, coefs)[0]
        slack = RAY_SLACK**2 if gram.kernel.is_formula else gram.rounding
        is_flat &= bool(coefs @ image <= slack * (np.abs(coefs) @ gram.lengths[rows]) ** 2)
    return np.vstack([matrix, B]), np.concatenate([image, excess]), is_flat

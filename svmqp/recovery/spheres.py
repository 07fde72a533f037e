"""A linear `SVDD` far from the origin, where R² = ‖w‖² − 2b cancels, is solved near it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import EPSILON, Vector
from svmqp.certificate import relative_gap
from svmqp.kernels import Linear
from svmqp.numerics.centring import median_row
from svmqp.numerics.rows import dense, spread_sample
from svmqp.results import Solution
from svmqp.svms import SVDD, Noun

# Rows are far off if their squared distance from the origin is this many times their spread's.
FAR = 1e3


def far_centre(noun: Noun) -> Vector | None:
    if type(noun) is not SVDD or type(noun.kernel) is not Linear:
        return None
    centre = median_row(sample := noun.X[spread_sample(noun.gram.present)])
    spread = np.median(np.square(dense(sample) - centre).sum(axis=1))
    return centre if centre @ centre > FAR * spread else None


def solved_about(centre: Vector, svm: Any, solve: Callable[[SVDD], Solution]) -> Solution:
    """The upper bound is taken again at w as float64 holds it so far out."""
    centres = sparse.csr_array(centre[None])[np.zeros(svm.n_samples, np.intp)]
    near = SVDD(svm.X - centres, svm.nu, sample_weight=svm.weights)
    found = solve(near)
    w, bounds = found.w + centre, found.certificate
    v, squared_radius = w - centre, found.level
    scores = squared_radius - v @ v + 2 * (near.X @ v) - near.diagonal
    slacks = svm.weights @ svm.slacks(scores, None) / (svm.nu * svm.weights.sum())
    objective = float(squared_radius + slacks)
    if (upper := objective + bounds.rounding) > bounds.primal:
        bounds = replace(bounds, primal=upper, gap=relative_gap(upper, bounds.dual))
    b, shift = float(w @ w - squared_radius) / 2, float(w @ w - v @ v) / 2
    moved = EPSILON * float(np.linalg.norm(w))
    return replace(
        found,
        svm=svm,
        answer=replace(found.answer, w=w, b=b),
        scores=scores,
        score_error=found.score_error + moved * (2 * abs(squared_radius) ** 0.5 + moved),
        norm=float(np.linalg.norm(w)),
        b_interval=(min(b, found.b_interval[0] + shift), max(b, found.b_interval[1] + shift)),
        objective=objective,
        certificate=bounds,
        status=bounds.status if found.status == "optimal" else found.status,
        variables={**found.variables, "w": w, "b": b},
    )

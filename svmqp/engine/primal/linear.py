"""A smooth loss with ½‖w‖² on explicit features: truncated Newton (Lin, Weng and Keerthi, 2008)."""

import math
from functools import partial

import numpy as np

from svmqp.arrays import TINY, Vector
from svmqp.engine.newton.design import ThreadedDesign
from svmqp.engine.newton.hessian import SampledHessian
from svmqp.engine.newton.systems import solve_system
from svmqp.engine.primal.convergence import Convergence
from svmqp.engine.primal.risk import Point, Risk, quadratic
from svmqp.engine.progress import Run
from svmqp.kernels.features import FeatureTiles


def linear_newton(risk: Risk, features: FeatureTiles, start: Point, tol: float, run: Run) -> Point:
    run.log("Newton")
    scaling, width = risk.intercept_scaling, features.width
    design = ThreadedDesign.of_rows(features, has_intercept=scaling > 0)
    point = np.append(start.coefs, start.b)[: design.size]
    ridge = np.append(np.ones(width), scaling and scaling**-2)[: design.size]
    scores = np.zeros(design.count)
    if start.coefs.any():
        scores = features.times(np.arange(design.count), start.coefs)
    terms = risk.at(1 - risk.signs * (scores - start.b))
    hessian = SampledHessian(design)
    convergence = Convergence(tol, len(features.rows.values), run)
    # The gap is half the gradient's square in these units. Mending Σβ moves v by a typical row.
    units = 1 / np.maximum(ridge, TINY)
    if scaling == math.inf:
        values = features.rows.values
        units[-1] = 1 + values @ values / design.count

    def is_accurate(limit: float, step: Vector, scores: Vector, residual: Vector) -> bool:
        return bool((units * residual) @ residual <= limit)

    while True:
        descent = design.combine(design.every, terms.beta) - ridge * point
        square = float((units * descent) @ descent)
        objective = float(np.abs(terms.beta).sum() + (ridge * point) @ point / 2) + TINY
        if not convergence.wants_step(square / 2 / objective):
            break
        hessian.update(design.every, terms.curvature + TINY**0.5, ridge)
        accuracy = partial(is_accurate, convergence.forcing**2 * square)
        step, scores = solve_system(hessian, descent, accuracy, run.clock)
        penalty = quadratic(float((ridge * point) @ step), float((ridge * step) @ step))
        length, terms = risk.line_search(terms, scores, penalty)
        point += length * step
        convergence.record(length * float(descent @ step) / objective)
    b = float(point[width]) if scaling else 0.0
    return Point(point[:width], b, terms.beta)

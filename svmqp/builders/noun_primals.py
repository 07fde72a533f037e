"""Each built-in noun's primal, written straight from the textbook and not derived from its dual."""

from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.builders.loss_terms import loss_terms
from svmqp.builders.primals import Terms, Unknowns, primal_of
from svmqp.builders.user_terms import as_cost
from svmqp.svms import (
    SVDD,
    Blank,
    CrammerSinger,
    HardMargin,
    JointClassifier,
    NuMargin,
    NuRegression,
    OneClass,
    Ordinal,
    Quantile,
    Ranking,
    Regression,
    SoftMargin,
    WestonWatkins,
)
from svmqp.svms.classification import HasIntercept


@primal_of(Blank)
def blank(svm: Blank, p: Unknowns) -> Terms:
    p.f(intercept=svm.intercept_mode != "none")
    return Terms(_penalty(svm, "l2", p), {})


@primal_of(HardMargin)
def hard_margin(svm: HardMargin, p: Unknowns) -> Terms:
    margins = cp.multiply(p.at_rows(svm.signs), p.f(intercept=svm.intercept_mode != "none"))
    return Terms(_penalty(svm, "l2", p), {"margin": margins >= 1})


@primal_of(SoftMargin)
def soft_margin(svm: SoftMargin, p: Unknowns) -> Terms:
    margins = cp.multiply(p.at_rows(svm.signs), p.f(intercept=svm.intercept_mode != "none"))
    total, constraints = loss_terms(svm.loss, margins, p.zeta, p.weights)
    penalty, scale = _penalty(svm, svm.penalty, p), svm.objective_scale
    if scale != 1:
        penalty = scale * penalty
    return Terms(penalty + p.times_C(scale * svm.equivalent_C, total), constraints)


@primal_of(NuMargin)
def nu_margin(svm: NuMargin, p: Unknowns) -> Terms:
    margins, rho = cp.multiply(p.at_rows(svm.signs), p.f()), p.level("rho")
    objective = p.half_norm - svm.nu * p.weights.sum() * rho + p.weights @ p.zeta
    return Terms(objective, {"margin": margins >= rho - p.zeta, "slack": p.zeta >= 0})


@primal_of(OneClass)
def one_class(svm: OneClass, p: Unknowns) -> Terms:
    objective = p.half_norm - svm.nu * p.weights.sum() * p.b + p.weights @ p.zeta
    return Terms(objective, {"margin": p.f() >= -p.zeta, "slack": p.zeta >= 0})


@primal_of(Regression)
def regression(svm: Regression, p: Unknowns) -> Terms:
    tube = _tube(svm, p, p.f(intercept=svm.intercept_mode != "none"), svm.epsilon)
    total = p.weights @ (cp.square(p.zeta) if svm.squared else p.zeta)
    return Terms(_penalty(svm, "l2", p) + p.times_C(svm.C, total), tube)


@primal_of(NuRegression)
def nu_regression(svm: NuRegression, p: Unknowns) -> Terms:
    epsilon = p.level("epsilon")
    total = svm.nu * p.weights.sum() * epsilon + p.weights @ p.zeta
    return Terms(p.half_norm + p.times_C(svm.C, total), _tube(svm, p, p.f(), epsilon))


@primal_of(Quantile)
def quantile(svm: Quantile, p: Unknowns) -> Terms:
    errors = p.at_rows(svm.y) - p.f()
    constraints = {"above": svm.tau * errors <= p.zeta, "below": (svm.tau - 1) * errors <= p.zeta}
    return Terms(p.half_norm + p.times_C(svm.C, p.weights @ p.zeta), constraints)


@primal_of(SVDD)
def svdd(svm: SVDD, p: Unknowns) -> Terms:
    squared_radius, room = 2 * (p.half_norm - p.b), 2 * p.f() - p.at_rows(svm.diagonal)
    objective = squared_radius + p.weights / (svm.nu * svm.weights.sum()) @ p.zeta
    return Terms(objective, {"margin": room >= -p.zeta, "slack": p.zeta >= 0})


@primal_of(Ranking)
def ranking(svm: Ranking, p: Unknowns) -> Terms:
    f, kept = p.f(intercept=False), np.flatnonzero(svm.sample_weight)
    (higher, lower), zeta = svm.pairs[kept].T, p.zeta[kept]
    constraints = {"margin": f[higher] - f[lower] >= 1 - zeta, "slack": zeta >= 0}
    return Terms(p.half_norm + p.times_C(svm.C, svm.sample_weight[kept] @ zeta), constraints)


@primal_of(Ordinal)
def ordinal(svm: Ordinal, p: Unknowns) -> Terms:
    count, ranks = p.zeta.shape
    thresholds = np.ones((count, 1)) @ cp.vstack([p.level("thresholds", (ranks,))])
    margins = cp.multiply(p.at_rows(svm.sides), _repeated(p.f(intercept=False), ranks) - thresholds)
    constraints = {"margin": margins >= 1 - p.zeta, "slack": p.zeta >= 0}
    return Terms(p.half_norm + p.times_C(svm.C, cp.sum(p.weights @ p.zeta)), constraints)


@primal_of(CrammerSinger)
def crammer_singer(svm: CrammerSinger, p: Unknowns) -> Terms:
    return _against_rivals(svm, p, _repeated(p.zeta, svm.outputs - 1))


@primal_of(WestonWatkins)
def weston_watkins(svm: WestonWatkins, p: Unknowns) -> Terms:
    return _against_rivals(svm, p, p.zeta)


def _against_rivals(svm: JointClassifier, p: Unknowns, slacks: Any) -> Terms:
    """`slacks` has an entry for each row and each class but its own."""
    scores = cp.vec(p.f(intercept=svm.intercept_mode != "none"), order="F")
    leads = cp.reshape(svm.leads(p.at_rows(svm.targets)) @ scores, slacks.shape, order="F")
    constraints = {"margin": leads >= 1 - slacks, "slack": p.zeta >= 0}
    if svm.intercept_mode == "free":  # Only the differences between the b's count.
        constraints["centre"] = cp.sum(p.b) == 0
    total = cp.sum(p.weights @ p.zeta)
    return Terms(_penalty(svm, "l2", p) + p.times_C(svm.C, total), constraints)


def _repeated(column: Any, count: int) -> Any:
    """For a product with a row of ones, CVXPY would take memory in the square of its length."""
    return cp.vstack([column] * count).T


def _penalty(svm: HasIntercept, penalty: Any, p: Unknowns) -> Any:
    """As in LIBLINEAR, a penalised intercept is the weight b/s of one more feature."""
    is_penalized, s = svm.intercept_mode == "penalized", svm.intercept_scaling
    if penalty == "l1":
        return cp.norm1(p.w) + cp.abs(p.b) / s if is_penalized else cp.norm1(p.w)
    cost = as_cost(penalty(p.w), "The penalty") if callable(penalty) else p.half_norm
    return cost + 0.5 / s**2 * cp.sum_squares(p.b) if is_penalized else cost


def _tube(svm: Regression | NuRegression, p: Unknowns, f: Any, epsilon: Any) -> dict[str, Any]:
    errors = p.at_rows(svm.y) - f
    return {
        "above": errors <= epsilon + p.zeta,
        "below": -errors <= epsilon + p.zeta,
        "slack": p.zeta >= 0,
    }

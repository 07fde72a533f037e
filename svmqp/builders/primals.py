"""Each noun's primal, written straight from the textbook and not derived from its dual."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svmqp.builders.factor import Basis, Factor
from svmqp.builders.formulation import Formulation, Outcome, power_of, row_data, with_unit_C
from svmqp.builders.problem import SVMProblem
from svmqp.builders.slacks import is_known, slack_terms
from svmqp.builders.terms import as_cost
from svmqp.errors import InputError
from svmqp.qp import Candidate
from svmqp.svms import (
    SVM,
    Answer,
    HardMargin,
    Noun,
    NuMargin,
    NuRegression,
    OneClass,
    Regression,
    SoftMargin,
    Variant,
    plain,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Primal(Formulation):
    #: α as a combination of the named constraints' multipliers.
    alpha: Mapping[str, float]
    #: Where w is in the coordinates of a factor of K, the way back from them.
    basis: Basis | None

    form = "primal"

    def candidate(self, outcome: Outcome) -> Candidate:
        svm, parts = plain(self.solved(outcome)), outcome.parts
        # NuMargin's variables are on the QP's scale, which is ρ times the user's.
        unit = parts["rho"] if parts.get("rho", 0) > 0 else 1.0
        w = parts["w"] / unit
        answer = Answer(
            alpha=self._alpha(svm, outcome.multipliers) / (self.scale * unit),
            b=parts.get("b", 0.0) / unit,
            w=w if self.basis is None else None,
            expansion=None if self.basis is None else self.basis.expansion(w),
            level=parts.get("rho", parts.get("epsilon")),
        )
        return svm.encode(answer)

    def _alpha(self, svm: SVM, multipliers: Mapping[str, Any]) -> Any:
        """NaN where the constraint that α prices has gone, or no longer has one entry a row."""
        alpha = np.zeros(svm.n_samples)
        for name, factor in self.alpha.items():
            values = multipliers.get(name)
            shape = values.shape if isinstance(values, np.ndarray) else None
            if shape == alpha.shape:
                alpha += factor * np.asarray(values)
            elif shape == svm.gram.present.shape:
                alpha[svm.gram.present] += factor * np.asarray(values)
            else:
                alpha += np.nan
        return alpha


class _Unknowns:
    """The variables that every primal shares. A row with no weight is in no constraint or cost."""

    def __init__(self, svm: SVM, factor: Factor, C: Any) -> None:
        self._rows, self._count, self._C = svm.gram.present, svm.n_samples, C
        self.w = cp.Variable(factor.features.shape[1], name="w")
        has_b = getattr(svm, "intercept_mode", "free") != "none"
        self.b = cp.Variable(name="b") if has_b else cp.Constant(0.0)
        self.zeta = cp.Variable(svm.n_samples, name="zeta")
        self.scores = factor.features @ self.w - self.b
        self.f, self.slack = self.present(self.scores), self.present(self.zeta)
        self.weights = self.present(svm.weights)
        self.half_norm = 0.5 * cp.sum_squares(self.w)

    def present(self, values: Any) -> Any:
        return values if len(self._rows) == self._count else values[self._rows]

    def priced(self, C: float, total: Any) -> Any:
        """C × total, where the builder's C may be a parameter."""
        if self._C is None:
            return C * total
        return (self._C if total.is_affine() else power_of(self._C, 1)) * total


class _Terms(NamedTuple):
    objective: Any
    constraints: dict[str, Any]
    alpha: dict[str, float]
    level: Any = None


def primal(svm: Noun, *, C: Any = None) -> SVMProblem:
    """The SVM's primal as a CVXPY problem.

    Without explicit features, `w` holds coordinates in a factor of K: ‖w‖ and `scores` mean what
    they should, but its single entries mean nothing. `C` may be a `cvxpy.Parameter` to stand for
    the SVM's own.
    """
    started, svm = time.monotonic(), with_unit_C(svm, C)
    base = plain(svm)
    writer = next((_WRITERS[kind] for kind in type(base).__mro__ if kind in _WRITERS), None)
    if writer is None:
        raise InputError(f"{type(base).__name__} has no primal builder. Use dual(svm).")
    factor = Factor(base)
    unknowns = _Unknowns(base, factor, C)
    terms = writer(base, unknowns)
    parts = {"w": unknowns.w, "b": unknowns.b}
    if terms.level is not None:
        parts[terms.level.name()] = terms.level
    slack = {} if isinstance(base, HardMargin) else {"zeta": unknowns.zeta}
    is_soft = isinstance(base, SoftMargin)
    formulation = Primal(
        svm=base,
        parts=parts,
        constraints=terms.constraints,
        extras={"scores": unknowns.scores, **slack, **row_data(base)},
        C=C,
        scale=base.objective_scale if isinstance(base, SoftMargin) else 1.0,
        is_custom=is_soft and _has_own_terms(base),
        alpha=terms.alpha,
        basis=factor.basis,
    )
    problem = SVMProblem.stating(cp.Minimize(terms.objective), formulation, started)
    return _changed(problem, svm, started) if isinstance(svm, Variant) else problem


def _has_own_terms(svm: Any) -> bool:
    return callable(svm.penalty) or not is_known(svm.loss)


def _changed(problem: SVMProblem, variant: Variant, started: float) -> SVMProblem:
    changed = variant.change(problem, **variant.params, **variant.row_data)
    formulation = getattr(changed, "formulation", None)
    if formulation is None or formulation.parts.get("w") is not problem.w:
        raise InputError(
            f"{variant.name} returned {type(changed).__name__}, which is no extension of the "
            "problem that it was given. Return problem.extend(...)."
        )
    formulation = dataclasses.replace(formulation, svm=variant, is_custom=True)
    return SVMProblem.stating(changed.objective, formulation, started)


def _hard_margin(svm: HardMargin, p: _Unknowns) -> _Terms:
    margins = cp.multiply(p.present(svm.signs), p.f)
    return _Terms(_penalty(svm, "l2", p), {"margin": margins >= 1}, {"margin": 1.0})


def _soft_margin(svm: SoftMargin, p: _Unknowns) -> _Terms:
    margins = cp.multiply(p.present(svm.signs), p.f)
    loss = slack_terms(svm.loss, margins, p.slack, p.weights)
    penalty, scale = _penalty(svm, svm.penalty, p), svm.objective_scale
    if scale != 1:
        penalty = scale * penalty
    objective = penalty + p.priced(scale * svm.equivalent_C, loss.total)
    return _Terms(objective, loss.constraints, loss.alpha)


def _penalty(svm: HardMargin | SoftMargin, penalty: Any, p: _Unknowns) -> Any:
    """As in LIBLINEAR, a penalised intercept is the weight b/s of one more feature."""
    is_penalized, s = svm.intercept_mode == "penalized", svm.intercept_scaling
    if penalty == "l1":
        return cp.norm1(p.w) + cp.abs(p.b) / s if is_penalized else cp.norm1(p.w)
    cost = as_cost(penalty(p.w), "The penalty") if callable(penalty) else p.half_norm
    return cost + 0.5 / s**2 * cp.square(p.b) if is_penalized else cost


def _nu_margin(svm: NuMargin, p: _Unknowns) -> _Terms:
    rho = cp.Variable(name="rho")
    margins = cp.multiply(p.present(svm.signs), p.f)
    objective = p.half_norm - svm.nu * p.weights.sum() * rho + p.weights @ p.slack
    constraints = {"margin": margins >= rho - p.slack, "slack": p.slack >= 0}
    return _Terms(objective, constraints, {"margin": 1.0}, rho)


def _one_class(svm: OneClass, p: _Unknowns) -> _Terms:
    objective = p.half_norm - svm.nu * p.weights.sum() * p.b + p.weights @ p.slack
    return _Terms(objective, {"margin": p.f >= -p.slack, "slack": p.slack >= 0}, {"margin": 1.0})


def _regression(svm: Regression, p: _Unknowns) -> _Terms:
    return _tube(svm, p, svm.epsilon, p.weights @ p.slack)


def _nu_regression(svm: NuRegression, p: _Unknowns) -> _Terms:
    epsilon = cp.Variable(name="epsilon")
    total = svm.nu * p.weights.sum() * epsilon + p.weights @ p.slack
    return _tube(svm, p, epsilon, total)._replace(level=epsilon)


def _tube(svm: Regression | NuRegression, p: _Unknowns, epsilon: Any, total: Any) -> _Terms:
    errors = p.present(svm.y) - p.f
    constraints = {
        "above": errors <= epsilon + p.slack,
        "below": -errors <= epsilon + p.slack,
        "slack": p.slack >= 0,
    }
    return _Terms(p.half_norm + p.priced(svm.C, total), constraints, {"above": 1.0, "below": -1.0})


_WRITERS: dict[type, Any] = {
    HardMargin: _hard_margin,
    SoftMargin: _soft_margin,
    NuMargin: _nu_margin,
    OneClass: _one_class,
    Regression: _regression,
    NuRegression: _nu_regression,
}

"""A derived dual as a CVXPY problem, and as matrices."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from svmqp.arrays import Matrix, Vector
from svmqp.builders.derivations import Derivation, derive
from svmqp.builders.factor import refuse_if_too_large
from svmqp.builders.formulation import Formulation, Outcome, row_data
from svmqp.builders.problem import SVMProblem
from svmqp.errors import InputError
from svmqp.qp import Candidate, DualQP
from svmqp.svms import Noun


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivedForm(Formulation):
    derivation: Derivation

    form = "dual"

    def prices(self, objective: Any, multipliers: Mapping[str, Any]) -> Vector:
        return np.ravel(multipliers.get("balance", ()))

    def candidate(self, outcome: Outcome) -> Candidate:
        return Candidate(outcome.parts["beta"], 0.0 - outcome.dual_prices)

    def extended(self, constraints: Mapping[str, Any], costs: tuple[Any, ...]) -> NoReturn:
        raise InputError(
            "This dual was derived from its primal, and a term added to it would have no meaning "
            "there.",
            "Make the change in the primal, and take the dual of that.",
        )


def derived_dual(svm: Noun) -> SVMProblem:
    """max tᵀβ − ½βᵀQβ + constant over a box, with the equalities `balance`."""
    started, derivation = time.monotonic(), derive(svm)
    qp = derivation.dual.qp
    beta, features = cp.Variable(qp.size, name="beta"), qp.gram.features
    if features is not None and features.shape[1] <= qp.size:
        curvature = cp.sum_squares(features[qp.rows].T @ beta)
        if qp.ridge.any():
            curvature += qp.ridge @ cp.square(beta)
    else:
        curvature = cp.quad_form(beta, cp.psd_wrap(hessian(qp)))
    constraints = {}
    if len(bounded := np.flatnonzero(np.isfinite(qp.lower))):
        constraints["lower"] = beta[bounded] >= qp.lower[bounded]
    if len(bounded := np.flatnonzero(np.isfinite(qp.upper))):
        constraints["upper"] = beta[bounded] <= qp.upper[bounded]
    if len(qp.sums):
        constraints["balance"] = qp.equalities.T @ beta - qp.sums == 0
    formulation = DerivedForm(
        svm=svm,
        parts={"beta": beta},
        written=constraints,
        constraints=constraints,
        extras=row_data(svm) | _alpha(svm, derivation, beta),
        derivation=derivation,
    )
    objective = cp.Maximize(qp.target @ beta - 0.5 * curvature + qp.constant)
    return SVMProblem.stating(objective, formulation, started)


def hessian(qp: DualQP) -> Matrix:
    refuse_if_too_large(qp.size**2, f"The dual's matrix of {qp.size:,} variables")
    qp.convexity()
    Q = qp.gram.tiles.block(qp.rows, qp.rows)
    return np.asarray((Q + Q.T) / 2 + np.diag(qp.ridge))


def _alpha(svm: Noun, derivation: Derivation, beta: Any) -> dict[str, Any]:
    """α, as far as the model has a part in the Gram matrix."""
    count, solved = svm.n_samples, derivation.program.functions
    if not all(any(own is function for own in solved) for function in derivation.outputs):
        return {}
    columns = [derivation.dual.coefficients(at)[:count] @ beta for at in range(svm.outputs or 1)]
    coefs = cp.vstack(columns).T if svm.outputs else columns[0]
    return {"alpha": cp.multiply(svm.coefficients(np.ones(coefs.shape)), coefs)}

"""The soft margin in CVXPY, as one would write it without svmqp."""

from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from benchmarks.speed.cases import Job, Machine
from benchmarks.speed.data import Data
from svmqp.verification.claim import Claim


def primal(options: dict[str, Any], machine: Machine, data: Data) -> Job:
    def job() -> Claim:
        X, y = data.X, _signs(data)
        w, b, zeta = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
        margin = cp.multiply(y, X @ w - b) >= 1 - zeta
        cost = cp.sum_squares(w) / 2 + machine.params["C"] * cp.sum(zeta)
        _solve(cp.Problem(cp.Minimize(cost), [margin]), options)
        return Claim(margin.dual_value, w.value, float(b.value))

    return job


def dual(options: dict[str, Any], machine: Machine, data: Data) -> Job:
    def job() -> Claim:
        y, params = _signs(data), machine.params
        K = pairwise_kernels(
            data.X, metric=params.get("kernel", "rbf"), filter_params=True, **params
        )
        alpha = cp.Variable(len(y))
        gain = cp.sum(alpha) - cp.quad_form(alpha, cp.psd_wrap(K * np.outer(y, y))) / 2
        balance = y @ alpha == 0
        _solve(cp.Problem(cp.Maximize(gain), [balance, alpha >= 0, alpha <= params["C"]]), options)
        return Claim(alpha.value, None, -float(balance.dual_value))

    return job


def _signs(data: Data) -> Any:
    return np.where(data.y == data.y.max(), 1.0, -1.0)


def _solve(problem: Any, options: dict[str, Any]) -> None:
    problem.solve(**options)
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        raise RuntimeError(f"it ended as {problem.status}")

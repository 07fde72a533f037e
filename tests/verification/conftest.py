"""A small dense solver, written from the textbook, in which the tests plant faults."""

from types import SimpleNamespace

import numpy as np
import piqp
import pytest
from scipy.spatial.distance import cdist


def blobs(seed, n=40, features=3, classes=2, shift=1.0):
    """Overlapping classes of unequal size, away from the origin so that b is not near 0."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) * classes // n * (np.arange(n) % 7 > 0))
    centres = (
        0.8
        * np.eye(max(classes, features))[:classes, :features]
        * np.arange(1, classes + 1)[:, None]
    )
    return rng.normal(size=(n, features)) + centres[y] + shift, y


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def smo(K, signs, C, tol=1e-10, steps=50_000):
    """Maximal-violating-pair SMO. Returns α and b."""
    beta, gradient = np.zeros(len(K)), signs.astype(float)
    lower, upper = np.minimum(signs * C, 0), np.maximum(signs * C, 0)
    for step in range(steps + 1):
        i = np.where(beta < upper, gradient, -np.inf).argmax()
        j = np.where(beta > lower, gradient, np.inf).argmin()
        if gradient[i] - gradient[j] <= tol or step == steps:
            break
        curvature = max(K[i, i] + K[j, j] - 2 * K[i, j], 1e-12)
        move = min((gradient[i] - gradient[j]) / curvature, upper[i] - beta[i], beta[j] - lower[j])
        beta[i], beta[j] = min(beta[i] + move, upper[i]), max(beta[j] - move, lower[j])
        gradient -= move * (K[i] - K[j])
    return beta * signs, -(gradient[i] + gradient[j]) / 2


def interior_point(K, signs, C, balanced=True):
    """The dual by PIQP, whose α is never exactly at a bound. Returns α and b."""
    n, solver = len(K), piqp.DenseSolver()
    solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = 1e-12
    solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = 1e-13
    sums = {"A": signs[None, :].astype(float), "b": np.zeros(1)} if balanced else {}
    Q = np.asfortranarray(K * np.outer(signs, signs))
    solver.setup(Q, -np.ones(n), **sums, x_l=np.zeros(n), x_u=np.full(n, float(C)))
    solver.solve()
    return solver.result.x.copy(), -solver.result.y[0] if balanced else 0.0


@pytest.fixture(scope="session")
def lab():
    return SimpleNamespace(blobs=blobs, rbf=rbf, smo=smo, interior_point=interior_point)

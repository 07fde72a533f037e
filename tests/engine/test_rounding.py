"""Answers whose floats must be chosen together."""

from itertools import product

import numpy as np
import pytest

import svmqp
from svmqp.kernels import RBF, Precomputed
from svmqp.numerics.lattice import nearest_combination


def test_a_skewed_lattice_gives_its_closest_vector():
    rng = np.random.default_rng(0)
    short, skew = np.eye(4, 3) + 0.1 * rng.normal(size=(4, 3)), np.eye(3)
    for i, j in [(0, 1), (1, 2), (2, 0)] * 2:
        skew[:, i] += rng.integers(3, 9) * skew[:, j]
    target = short @ [2.1, -0.9, 1.2]
    best = min(product(range(-4, 5), repeat=3), key=lambda z: np.linalg.norm(short @ z - target))
    assert (skew @ nearest_combination(short @ skew, target)).tolist() == list(best)


def test_a_nearly_flat_hard_margin_is_certified_and_proved():
    X = np.random.default_rng(1).normal(size=(14, 2))
    solution = svmqp.solve(svmqp.HardMargin(X, np.arange(14) % 2, kernel=RBF(gamma=0.003)))
    assert solution.trace.route[-1] == "lattice rounding"
    assert solution.status == "optimal"
    assert np.abs(solution.alpha).max() > 1e9
    assert svmqp.prove(solution).gap <= 1e-9


@pytest.mark.parametrize(("change", "is_psd"), [(0.0, True), (-(2.0**-40), False)])
def test_only_a_matrix_that_is_exactly_psd_escapes_the_widening(change, is_psd):
    X = np.random.default_rng(0).integers(-30, 30, (12, 2)).astype(float)
    K = X @ X.T + change * np.diag(np.arange(12) == 0)
    svm = svmqp.SoftMargin(K, np.arange(12) % 2, C=3e5, kernel=Precomputed())
    if is_psd:
        explicit = svmqp.solve(svmqp.SoftMargin(X, svm.y, C=svm.C))
        assert svmqp.solve(svm).objective == pytest.approx(explicit.objective, rel=1e-9)
    else:
        with pytest.warns(svmqp.NotOptimalWarning, match="PSD only"):
            svmqp.solve(svm)

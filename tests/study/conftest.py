import numpy as np
import pytest

from svmqp import Quantile, Regression, SoftMargin
from svmqp.conventions import MeanLoss
from svmqp.kernels import RBF, Polynomial, Precomputed
from svmqp.losses import Pinball

random = np.random.default_rng(0)
X = random.normal(size=(16, 2))
t = X[:, 0] + random.normal(size=16)
y = (t > np.median(t)).astype(int)
GRID = random.integers(3, size=(16, 2)).astype(float)
COUNTS = np.resize([1.0, 2.0, 0.0, 1.0, 3.0], 16)

PROBLEMS = {
    "rbf": SoftMargin(X, y, 2.3, kernel=RBF(0.7)),
    "empty margin": SoftMargin(X, y, 0.013),
    "duplicates and ties": SoftMargin(GRID, y, 1.3, kernel=RBF(0.5)),
    "more margin rows than rank": SoftMargin(GRID, GRID[:, 0] > 0, 7.0),
    "w is zero": SoftMargin(np.tile(X[:4], (4, 1)), np.arange(16) < 4, 1.0),
    "weights": SoftMargin(X, y, MeanLoss(21.0), sample_weight=COUNTS, class_weight="balanced"),
    "no intercept": SoftMargin(X, y, 0.7, kernel=Polynomial(2, 0.5, 1), intercept_mode="none"),
    "penalised": SoftMargin(X, y, 0.7, loss=Pinball(0.3), intercept_mode="penalized"),
    "precomputed": SoftMargin(RBF(0.7)(X), y, 2.3, kernel=Precomputed()),
    "regression": Regression(X, t, 1.7, 0.2, kernel=RBF(0.7), sample_weight=COUNTS),
    "no tube": Regression(GRID, t.round(), 1.7, 0.0),
    "quantile": Quantile(X[:9], t[:9], 0.11, 0.5, kernel=RBF(3.0)),
}


@pytest.fixture(params=PROBLEMS)
def problem(request):
    """Small problems with a piecewise linear loss, most of them degenerate in some way."""
    return PROBLEMS[request.param]


@pytest.fixture
def data():
    """Rows, their classes, and numbers to regress on."""
    return X, y, t

from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def data():
    """Overlapping classes, a noisy target, weights with zeros among them, and new rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    target = X @ [1, -1, 0.5] + 0.5 + 0.6 * rng.normal(size=40)
    return SimpleNamespace(
        X=X,
        y=np.where(target > 0, 1.0, -1.0),
        target=target,
        weights=rng.integers(0, 4, 40).astype(float),
        new=rng.normal(size=(10, 3)),
    )

import numpy as np
import pytest

import svmqp

NOUNS = ["Quantile", "SVDD", "Ranking", "Ordinal", "CrammerSinger", "WestonWatkins"]


@pytest.fixture(params=NOUNS)
def name(request):
    return request.param


@pytest.fixture
def names():
    return NOUNS


@pytest.fixture
def stated():
    """A function that states a noun on 40 noisy rows. Ranking has 40 pairs of them."""
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * random.normal(size=40)
    pairs = random.permutation(svmqp.pairs_from(y))[:40]
    labels = np.array(["ash", "elm", "oak"])[(X + 0.5 * random.normal(size=(40, 3))).argmax(axis=1)]
    arguments = {
        "Quantile": {"y": y, "C": 2.0, "tau": 0.8},
        "SVDD": {"nu": 0.23},
        "Ranking": {"pairs": pairs, "C": 2.0},
        "Ordinal": {"y": 10 * np.digitize(y, [-1, 0, 1]), "C": 2.0},
        "CrammerSinger": {"y": labels, "C": 2.0},
        "WestonWatkins": {"y": labels, "C": 2.0},
    }
    return lambda name, **changes: getattr(svmqp, name)(**{"X": X, **arguments[name], **changes})

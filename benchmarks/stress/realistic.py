"""Problems of 300 to 20,000 rows that look like users' data. Each is a function of its seed."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from benchmarks.atlas.data import Drawn
from benchmarks.stress.arithmetic import dense
from benchmarks.stress.posing import MANY_CLASSES, Case, Random, Sample, chance, pick, posed
from svmqp import kernels

FEWEST_ROWS, MOST_ROWS = 300, 20_000
# A matrix that is stored whole, or that a user's function computes, has at most this many.
MOST_GIVEN_ROWS = 3000
KINDS = {
    "SoftMargin": 0.25,
    "many classes": 0.08,
    "logistic": 0.06,
    "L1": 0.06,
    "HardMargin": 0.04,
    "NuMargin": 0.05,
    "Regression": 0.08,
    "NuRegression": 0.04,
    "Quantile": 0.03,
    "OneClass": 0.04,
    "SVDD": 0.03,
    "Ranking": 0.03,
    "Ordinal": 0.03,
    "CrammerSinger": 0.03,
    "WestonWatkins": 0.03,
    "variant": 0.12,
}
KERNELS = {
    "Linear": 0.42,
    "RBF": 0.3,
    "Polynomial": 0.1,
    "Laplacian": 0.03,
    "ChiSquare": 0.02,
    "Intersection": 0.02,
    "Combined": 0.03,
    "Precomputed": 0.03,
    "Custom": 0.01,
    "Landmarks": 0.02,
    "Clipped": 0.01,
    "Spectrum": 0.01,
}
DATA = {"table": 0.45, "one-hot": 0.2, "gaussian": 0.1, "embeddings": 0.15, "words": 0.1}


def case(seed: int) -> Case:
    random = np.random.default_rng([seed, 2])
    kind = pick(random, KINDS)
    family = pick(random, {"Linear": 0.9, "Landmarks": 0.1} if kind == "L1" else KERNELS)
    # The logarithm of the size leans to the small end, and further where cost grows as its square.
    share = random.beta(1, 1.7 if family == "Linear" else 4)
    most = {"Precomputed": MOST_GIVEN_ROWS, "Custom": MOST_GIVEN_ROWS, "Clipped": 600}
    rows = int(FEWEST_ROWS * (most.get(family, MOST_ROWS) / FEWEST_ROWS) ** share)
    classes = int(random.integers(3, 8)) if kind in MANY_CLASSES else 2
    X, y, amounts = _data(random, seed, rows, classes, family)
    weights = np.ones(rows)
    if chance(random, 0.2):
        weights = rows / classes / np.bincount(y)[y]
    elif chance(random, 0.1):
        weights = np.exp(random.normal(size=rows))
    kernel, points = _kernel(random, family, X)
    C = 10 ** (random.uniform(-4, 6) if chance(random, 0.4) else random.uniform(-2, 3))
    return posed(random, kind, family, Sample(points, kernel, y, amounts, weights, C))


def _data(random: Random, seed: int, rows: int, classes: int, family: str) -> tuple[Any, Any, Any]:
    shape = pick(random, DATA)
    widths = {"embeddings": (30, 400), "words": (300, 20_000), "one-hot": (8, 200)}
    low, high = widths.get(shape, (2, 60))
    if family not in ("Linear", "RBF", "Polynomial"):
        low, high = min(low, 20), 40
    elif family != "Linear":
        low, high = min(low, 100), min(high, 300)
    width = int(low * (high / low) ** random.random())
    scalings = {"": 0.4, "TF-IDF" if shape == "words" else "standardised": 0.5, "unit rows": 0.1}
    noise = random.uniform(0, 0.3) * chance(random, 0.5)
    drawn = Drawn(shape, rows, width, classes, noise, pick(random, scalings), seed)
    X, y = drawn.load(Path())
    signal = X @ (random.normal(size=width) / (np.ravel(abs(X).mean(axis=0)) + 0.1))
    signal = (signal - signal.mean()) / signal.std()
    amounts = signal + np.sin(2 * signal) + y + (0.1 + 2 * noise) * random.standard_t(4, rows)
    amounts = (amounts + 3 * chance(random, 0.5)) * 10 ** (
        random.uniform(0, 4) * chance(random, 0.3)
    )
    if chance(random, 0.2):  # Ties.
        X, amounts = X if sparse.issparse(X) else np.round(X, 1), np.round(amounts)
    if chance(random, 0.2):  # Imbalance: most of one class gives way to copies of other rows.
        is_replaced = (y == 0) & (random.random(rows) < 0.9)
        origins = np.where(is_replaced, random.choice(np.flatnonzero(y), rows), np.arange(rows))
        X, y, amounts = X[origins], y[origins], amounts[origins]
    elif chance(random, 0.15):  # Duplicates, with labels of their own.
        is_replaced = random.random(rows) < 0.1
        X = X[np.where(is_replaced, random.integers(rows, size=rows), np.arange(rows))]
    y[: 2 * classes] = np.arange(2 * classes) % classes
    return X if shape == "words" or chance(random, 0.3) else dense(X), y, amounts


def _kernel(random: Random, family: str, X: Any) -> tuple[kernels.Kernel, Any]:
    if family == "Linear":
        return kernels.Linear(), X
    full, jitter = dense(X), 10 ** random.uniform(-1.5, 1) if chance(random, 0.6) else 1.0
    scale = 1 / (X.shape[1] * full.var())  # scikit-learn's default γ.
    rbf = kernels.RBF(jitter * scale if chance(random, 0.9) else 1 / X.shape[1])
    match family:
        case "RBF":
            return rbf, X
        case "Polynomial":
            return kernels.Polynomial(int(random.integers(2, 5)), scale, random.integers(2)), X
        case "Laplacian":
            return kernels.Laplacian(jitter / full.std(axis=0).sum()), X
        case "ChiSquare":
            return kernels.ChiSquare(jitter / np.abs(full).sum(axis=1).mean()), np.abs(full)
        case "Intersection":
            return kernels.Intersection(), np.abs(full)
        case "Combined":
            other = kernels.Polynomial(2, scale, 1)
            return rbf + scale * kernels.Linear() if chance(random, 0.5) else rbf * other, full
        case "Landmarks":
            return kernels.Landmarks(rbf, full[: random.integers(10, 200)]), full
        case "Clipped":
            return kernels.Clipped(kernels.Sigmoid(jitter * scale, random.normal())), full
        case "Spectrum":
            letters = np.array(list("acgt"))[np.argsort(np.argsort(full, axis=0), axis=0) % 4]
            return kernels.Spectrum(3), ["acg" + "".join(row) for row in letters]
        case "Custom":
            cauchy = kernels.Custom(lambda A, B: 1 / (1 + scale * cdist(A, B) ** 2), psd=True)
            return cauchy, full
    return kernels.Precomputed(psd=True), np.exp(-rbf.gamma * cdist(full, full, "sqeuclidean"))

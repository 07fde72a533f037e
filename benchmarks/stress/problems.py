"""The campaign's problems. Each is a function of its seed alone."""

import numpy as np
from scipy import sparse

import svmqp
from benchmarks.stress.posing import MANY_CLASSES, Case, Random, Sample, chance, pick, posed
from svmqp import kernels, losses
from svmqp.arrays import Matrix, Points, Vector
from svmqp.svms import SVM

NOUNS = {
    "SoftMargin": 0.5,
    "HardMargin": 0.14,
    "NuMargin": 0.09,
    "Regression": 0.1,
    "NuRegression": 0.08,
    "OneClass": 0.09,
}
KERNELS = {
    "Linear": 0.34,
    "RBF": 0.24,
    "Polynomial": 0.16,
    "Laplacian": 0.04,
    "ChiSquare": 0.03,
    "Intersection": 0.03,
    "Combined": 0.04,
    "Precomputed": 0.04,
    "Custom": 0.02,
    "Landmarks": 0.02,
    "Clipped": 0.02,
    "Spectrum": 0.02,
}
FURTHER = (*MANY_CLASSES, "logistic", "L1", "Quantile", "SVDD", "Ranking", "variant", "variant")
MOST_FURTHER_ROWS = 30


def problem(seed: int) -> tuple[SVM, str]:
    """The SVM, and the name of its kind of kernel."""
    random = np.random.default_rng(seed)
    noun, family = pick(random, NOUNS), pick(random, KERNELS)
    X, signal = _data(random)
    n = len(X)
    y = np.where(signal > 0, 1, -1)
    if chance(random, 0.08) or abs(y.sum()) == n:
        y = np.where(np.arange(n) == np.argmax(signal), 1, -1)
    weights = 10 ** random.uniform(-6, 6, n) if chance(random, 0.2) else np.ones(n)
    kernel, points = _kernel(random, family, X)
    shared = {"kernel": kernel, "sample_weight": weights}
    C, nu = 10 ** random.uniform(-6, 8), random.uniform(0.02, 1)
    mode = pick(random, {"free": 0.6, "none": 0.2, "penalized": 0.2})

    if noun == "HardMargin":
        return svmqp.HardMargin(points, y, intercept_mode=mode, **shared), family
    if noun == "SoftMargin":
        choices = [losses.SquaredHinge(), losses.HuberHinge(10 ** random.uniform(-2, 1))]
        choices += [losses.Pinball(random.uniform(0, 1)), losses.LeastSquares()]
        loss = losses.Hinge() if chance(random, 0.6) else choices[random.integers(4)]
        return svmqp.SoftMargin(points, y, C, loss=loss, intercept_mode=mode, **shared), family
    if noun == "NuMargin":
        limit = 2 * min(weights[y > 0].sum(), weights[y < 0].sum()) / weights.sum()
        return svmqp.NuMargin(points, y, nu * limit, **shared), family
    if noun == "OneClass":
        return svmqp.OneClass(points, nu, **shared), family
    unit = 10 ** random.uniform(-3, 3)
    targets = unit * (signal + chance(random, 0.15) * 10 ** random.uniform(0, 6))
    if noun == "Regression":
        epsilon = unit * random.uniform(0, 0.5) * chance(random, 0.9)
        return svmqp.Regression(points, targets, C, epsilon, **shared), family
    return svmqp.NuRegression(points, targets, C, nu, **shared), family


def further_case(seed: int) -> Case:
    """The same hostile data, under what states no dual QP, many classes, and the later nouns."""
    random = np.random.default_rng([seed, 1])
    kind = str(random.choice(FURTHER))
    family = pick(random, {"Linear": 0.9, "Landmarks": 0.1} if kind == "L1" else KERNELS)
    X, signal = _data(random)
    while len(X) > MOST_FURTHER_ROWS:
        X, signal = _data(random)
    n = len(X)
    classes = min(random.integers(3, 6), n) if kind in MANY_CLASSES else 2
    cuts = np.sort(random.choice(np.arange(1, n), classes - 1, replace=False))
    labels = np.searchsorted(cuts, np.argsort(np.argsort(signal)), "right")
    weights = 10 ** random.uniform(-6, 6, n) if chance(random, 0.2) else np.ones(n)
    kernel, points = _kernel(random, family, X)
    amounts, C = signal * 10 ** random.uniform(-3, 3), 10 ** random.uniform(-6, 8)
    return posed(random, kind, family, Sample(points, kernel, labels, amounts, weights, C))


def _data(random: Random) -> tuple[Matrix, Vector]:
    """Points, and a number for each whose sign is its class."""
    # A few are large enough for the engine to work in several working sets.
    n = int(random.integers(260, 330) if chance(random, 0.0015) else random.integers(3, 31))
    p = n + int(random.integers(1, 10)) if n < 31 and chance(random, 0.1) else random.integers(1, 7)
    X = random.normal(size=(n, p))
    if chance(random, 0.15):
        X = np.round(X)
    normal = random.normal(size=p)
    normal /= np.linalg.norm(normal)
    signal = X @ normal
    if chance(random, 0.2):  # A thin margin: the points nearest the boundary are moved onto it.
        near = np.argsort(np.abs(signal))[: p + 2]
        thin = random.choice([-1, 1], len(near)) * 10 ** random.uniform(-8, -2)
        X[near] += np.outer(thin - signal[near], normal)
        signal[near] = thin
    elif chance(random, 0.65):
        signal += random.normal(size=n) * random.uniform(0, 1.5)
    if chance(random, 0.2):  # Duplicates or near-duplicates, with either label.
        copies, originals = random.integers(n, size=(2, n // 4 + 1))
        blur = chance(random, 0.5) * 10 ** random.uniform(-12, -4)
        X[copies] = X[originals] + blur * random.normal(size=(len(copies), p))
    if chance(random, 0.1):
        X[random.random(n) < 0.5] += 10 ** random.uniform(1, 6) * random.normal(size=p)
    if chance(random, 0.5):
        X *= 10 ** random.uniform(-6, 6, p if chance(random, 0.5) else 1)
    if chance(random, 0.2):
        X += 10 ** random.uniform(0, 8) * random.choice([-1, 0, 1], p)
    if chance(random, 0.1):
        X[:, random.integers(p)] = random.choice([0, 1, 1e6])
    return X, signal


def _kernel(random: Random, family: str, X: Matrix) -> tuple[kernels.Kernel, Points]:
    variance, jitter = X.var(axis=0).sum() or 1.0, 10 ** random.uniform(-3, 2)
    rbf = kernels.RBF(jitter / variance)
    stored = sparse.csr_array(X) if chance(random, 0.15) else X
    histograms = np.abs(X)
    match family:
        case "Linear":
            return kernels.Linear(), stored
        case "RBF":
            return rbf, stored
        case "Polynomial":
            gamma = 1 / variance if chance(random, 0.7) else 1.0
            return kernels.Polynomial(int(random.integers(2, 4)), gamma, random.integers(2)), stored
        case "Laplacian":
            return kernels.Laplacian(jitter / np.sqrt(variance)), stored
        case "ChiSquare":
            return kernels.ChiSquare(jitter * (histograms.mean() or 1.0) / variance), histograms
        case "Intersection":
            return kernels.Intersection(), histograms
        case "Combined":
            other = kernels.Polynomial(2, 1 / variance, 1)
            return rbf + jitter * other if chance(random, 0.5) else rbf * other, X
        case "Landmarks":
            return kernels.Landmarks(rbf, X[: random.integers(1, len(X) + 1)]), X
        case "Clipped":
            return kernels.Clipped(kernels.Sigmoid(jitter / variance, random.normal())), X
        case "Spectrum":
            letters = np.array(list("acgt"))[(np.argsort(X, axis=0) % 4)]
            return kernels.Spectrum(2), ["ac" + "".join(row) for row in letters]
    # Whole numbers times a power of two, so that the given matrix is exactly PSD.
    whole = np.round(X / (np.abs(X).max() or 1.0) * 1000) * 2.0 ** random.integers(-20, 10)
    if family == "Custom":
        return kernels.Custom(lambda A, B: A @ B.T), whole
    return kernels.Precomputed(), whole @ whole.T

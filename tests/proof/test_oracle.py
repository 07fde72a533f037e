"""Proofs against an oracle that restates each dual in Fractions and tries every active set."""

import itertools
import math
import warnings
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

import svmqp
from svmqp import conventions, losses
from svmqp.kernels import Linear, Polynomial
from svmqp.proof import prove

INF = math.inf
X = np.array([[0.1, 0.7], [1.3, -0.2], [0.4, 0.3], [1.1, 1.9], [0.0, 1.6]])
Y = [-1, 1, -1, 1, 1]
WEIGHTS = [0.3, 1.7, 0.9, 0.1, 1.1]
S = [F(weight) for weight in WEIGHTS]
N = sum(S)


def dot(x, z):
    return sum(F(a) * F(b) for a, b in zip(x, z, strict=True))


KERNELS = {
    "linear": (Linear(), dot),
    "cubic": (Polynomial(3, 0.3, 0.7), lambda x, z: (F(0.3) * dot(x, z) + F(0.7)) ** 3),
    "combined": (
        0.1 * Linear() + Linear() * Polynomial(1, coef0=1),
        lambda x, z: F(0.1) * dot(x, z) + dot(x, z) * (dot(x, z) + 1),
    ),
}


def eliminate(rows):
    """The solution of an augmented system, or None if it is singular."""
    for k in range(len(rows)):
        pivot = next((i for i in range(k, len(rows)) if rows[i][k]), None)
        if pivot is None:
            return None
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [F(entry) / rows[k][k] for entry in rows[k]]
        for i, row in enumerate(rows):
            if i != k and row[k]:
                rows[i] = [a - row[k] * b for a, b in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


def brute_force(Q, gains, boxes, equalities):
    """max gains·α − ½αᵀQα over the boxes, with each (a, c) of the equalities giving a·α = c."""
    n, values = len(gains), []
    for held in itertools.product(*[[None, *(e for e in box if abs(e) != INF)] for box in boxes]):
        free, alpha = [i for i in range(n) if held[i] is None], [end or 0 for end in held]
        system = [
            [*(Q[i][j] for j in free), *(a[i] for a, _ in equalities), gains[i] - dot(Q[i], alpha)]
            for i in free
        ] + [
            [*(a[j] for j in free), *[0] * len(equalities), c - dot(a, alpha)]
            for a, c in equalities
        ]
        if (solved := eliminate(system)) is None:
            continue
        for i, value in zip(free, solved, strict=False):
            alpha[i] = value
        if all(low <= value <= high for value, (low, high) in zip(alpha, boxes, strict=True)):
            values.append(dot(gains, alpha) - dot(alpha, [dot(row, alpha) for row in Q]) / 2)
    return max(values)


def signed_gram(k, points, signs, lift=0):
    rows = list(zip(points, signs, strict=True))
    return [[s * t * (k(x, z) + lift) for z, t in rows] for x, s in rows]


def margin_optimum(k, boxes, ridges=(0,) * 5, lift=None, points=X, y=Y):
    Q = signed_gram(k, points, y, lift or 0)
    for i in range(len(y)):
        Q[i][i] += ridges[i]
    return brute_force(Q, [1] * len(y), boxes, [(y, 0)] if lift is None else [])


def check(svm, optimum):
    solution = svmqp.solve(svm)
    proof = prove(solution)
    assert proof.exact.objective == optimum
    assert proof.dual <= optimum <= proof.primal
    assert proof.gap <= 1e-9
    assert solution.certificate.dual <= optimum <= solution.certificate.primal
    assert float(proof.exact.b) == pytest.approx(solution.b, abs=1e-7)
    if proof.exact.w is not None:
        assert np.array(proof.exact.w, float) == pytest.approx(solution.w, abs=1e-7)
    if solution.level is not None:
        assert float(proof.exact.level) == pytest.approx(solution.level, abs=1e-7)

    rng, answer = np.random.default_rng(0), solution.answer
    parts = {name: getattr(answer, name) for name in ("alpha", "b", "w", "expansion")}
    for size in (0.05, 30.0):
        noisy = {
            name: part + size * rng.normal(size=np.shape(part))
            for name, part in parts.items()
            if part is not None
        }
        wrong = replace(solution, answer=replace(answer, **noisy))
        loose = prove(wrong)
        assert loose.exact is None
        assert loose.lower <= optimum <= loose.upper
        assert loose.width > 1e-4
        assert prove(wrong, exact=True).exact.objective == optimum


C = F(0.7)
LOSSES = {
    losses.Hinge(): lambda c: ((0, c), 0),
    losses.SquaredHinge(): lambda c: ((0, INF), 1 / (2 * c)),
    losses.HuberHinge(0.3): lambda c: ((0, c), F(0.3) / c),
    losses.Pinball(0.3): lambda c: ((-F(0.3) * c, c), 0),
    losses.LeastSquares(): lambda c: ((-INF, INF), 1 / (2 * c)),
}
LIFTS = {"free": None, "none": 0, "penalized": F(1.1) ** 2}


@pytest.mark.parametrize("mode", LIFTS)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("name", ["linear", "cubic"])
def test_every_loss_and_intercept(name, loss, mode):
    kernel, k = KERNELS[name]
    boxes, ridges = zip(*(LOSSES[loss](C * s) for s in S), strict=True)
    svm = svmqp.SoftMargin(
        X, Y, 0.7, kernel=kernel, loss=loss, sample_weight=WEIGHTS,
        intercept_mode=mode, intercept_scaling=1.1,
    )  # fmt: skip
    check(svm, margin_optimum(k, boxes, ridges, LIFTS[mode]))


@pytest.mark.parametrize("mode", LIFTS)
def test_hard_margin(mode):
    kernel, k = KERNELS["cubic"]
    svm = svmqp.HardMargin(X, Y, kernel=kernel, intercept_mode=mode, intercept_scaling=1.1)
    check(svm, margin_optimum(k, [(0, INF)] * 5, lift=LIFTS[mode]))


@pytest.mark.parametrize(
    ("convention", "standard"),
    [
        (conventions.Unhalved(0.7), C / 2),
        (conventions.MeanLoss(0.7), C / (2 * N)),
        (conventions.Lambda(0.7), 1 / (2 * C * N)),
        (conventions.Pegasos(0.7), 1 / (C * N)),
        (conventions.InverseC(0.7), 1 / C),
    ],
)
def test_conventions_are_not_rounded(convention, standard):
    svm = svmqp.SoftMargin(X, Y, convention, sample_weight=WEIGHTS)
    check(svm, margin_optimum(dot, [(0, standard * s) for s in S]))


@pytest.mark.parametrize(
    ("class_weight", "factors"),
    [
        ({1: 0.3}, {-1: 1, 1: F(0.3)}),
        ("balanced", {-1: N / (2 * (S[0] + S[2])), 1: N / (2 * (S[1] + S[3] + S[4]))}),
    ],
)
def test_class_weights_are_not_rounded(class_weight, factors):
    svm = svmqp.SoftMargin(X, Y, 0.7, sample_weight=WEIGHTS, class_weight=class_weight)
    check(svm, margin_optimum(dot, [(0, C * s * factors[y]) for s, y in zip(S, Y, strict=True)]))


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", KERNELS)
def test_nu_margin_and_one_class(name, storage):
    kernel, k = KERNELS[name]
    boxes, total = [(0, s) for s in S], F(0.45) * N
    shared = {"nu": 0.45, "kernel": kernel, "sample_weight": WEIGHTS}
    margin = brute_force(signed_gram(k, X, Y), [0] * 5, boxes, [(Y, 0), ([1] * 5, total)])
    check(svmqp.NuMargin(storage(X), Y, **shared), margin)
    novelty = brute_force(signed_gram(k, X, [1] * 5), [0] * 5, boxes, [([1] * 5, total)])
    check(svmqp.OneClass(storage(X), **shared), novelty)


@pytest.mark.parametrize("C", [0.7, 70.1])
@pytest.mark.parametrize("name", ["linear", "cubic"])
def test_regressions(name, C):
    kernel, k = KERNELS[name]
    y, signs = [0.3, 1.9, -0.7], [1, 1, 1, -1, -1, -1]
    Q, boxes = signed_gram(k, [*X[:3], *X[:3]], signs), [(0, F(C) * s) for s in S[:3]] * 2
    gains = [sign * F(value) for sign, value in zip(signs, y * 2, strict=True)]
    shared = {"C": C, "kernel": kernel, "sample_weight": WEIGHTS[:3]}
    tube = brute_force(Q, [gain - F(0.1) for gain in gains], boxes, [(signs, 0)])
    check(svmqp.Regression(X[:3], y, epsilon=0.1, **shared), tube)
    equalities = [(signs, 0), ([1] * 6, F(C) * F(0.6) * sum(S[:3]))]
    check(svmqp.NuRegression(X[:3], y, nu=0.6, **shared), brute_force(Q, gains, boxes, equalities))


@given(
    st.lists(st.tuples(st.integers(-2, 2), st.integers(0, 2)), min_size=5, max_size=5),
    st.sampled_from([1.0, 0.1]),
    st.sampled_from([0.1, 1.0, 1000.0]),
)
def test_grids_with_ties_and_near_ties(cells, spacing, C):
    points = np.array(cells) * spacing + 0.3
    optimum = margin_optimum(dot, [(0, F(C))] * 5, points=points)
    with warnings.catch_warnings(action="ignore", category=svmqp.NotOptimalWarning):
        solution = svmqp.solve(svmqp.SoftMargin(points, Y, C))
    assert prove(solution).exact.objective == optimum
    assert solution.certificate.dual <= optimum <= solution.certificate.primal

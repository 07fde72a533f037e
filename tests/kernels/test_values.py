from collections import Counter

import mpmath
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from sklearn.metrics import pairwise

import svmqp
from svmqp.kernels import (
    RBF,
    ChiSquare,
    Custom,
    Intersection,
    Landmarks,
    Laplacian,
    Linear,
    Polynomial,
    Precomputed,
    Sigmoid,
    Spectrum,
    scale_gamma,
)
from svmqp.kernels.gram import Gram


def histograms(n, seed):
    random = np.random.default_rng(seed)
    return random.random((n, 7)) * (random.random((n, 7)) < 0.4)


def rbf(A, B):
    return pairwise.rbf_kernel(A, B, gamma=0.3)


ORACLES = [
    (Linear(), pairwise.linear_kernel),
    (Polynomial(3), lambda A, B: (A @ B.T) ** 3),
    (Polynomial(2, 0.5, 1), lambda A, B: pairwise.polynomial_kernel(A, B, 2, 0.5, 1)),
    (RBF(0.3), rbf),
    (RBF(sigma=2), lambda A, B: pairwise.rbf_kernel(A, B, gamma=1 / 8)),
    (Sigmoid(0.3, -1), lambda A, B: pairwise.sigmoid_kernel(A, B, 0.3, -1)),
    (Laplacian(0.3), lambda A, B: pairwise.laplacian_kernel(A, B, 0.3)),
    (ChiSquare(0.3), lambda A, B: pairwise.chi2_kernel(A, B, 0.3)),
    (Intersection(), lambda A, B: np.minimum(A[:, None], B[None]).sum(axis=2)),
    (RBF(0.3) + 2 * Linear(), lambda A, B: rbf(A, B) + 2 * A @ B.T),
    (RBF(0.3) * Polynomial(2), lambda A, B: rbf(A, B) * (A @ B.T) ** 2),
    (Landmarks(RBF(0.3)), lambda A, B: rbf(A, B) @ rbf(B, B)),
]


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "oracle"), ORACLES, ids=[repr(pair[0]) for pair in ORACLES])
def test_values_match_an_oracle(kernel, oracle, store):
    A, B = histograms(70, 0), histograms(45, 1)
    assert kernel(store(A), store(B)) == pytest.approx(oracle(A, B), rel=1e-13, abs=1e-14)


@pytest.mark.parametrize(("kernel", "oracle"), [pair for pair in ORACLES if pair[0].is_psd])
def test_a_model_predicts_as_its_gram_matrix_does(kernel, oracle):
    X, new = histograms(300, 0), histograms(20, 1)
    y = X[:, 0] + X[:, 1] > X[:, 2]
    direct = svmqp.solve(svmqp.SoftMargin(X, y, 3, kernel=kernel))
    stored = svmqp.solve(svmqp.SoftMargin(oracle(X, X), y, 3, kernel=Precomputed()))
    assert direct.objective == pytest.approx(stored.objective, rel=1e-9)
    expected = stored.decision_function(oracle(new, X))
    assert direct.decision_function(new) == pytest.approx(expected, abs=1e-6)


def exact_value(kernel, x, z):
    pairs = [(mpmath.mpf(a), mpmath.mpf(b)) for a, b in zip(x, z, strict=True)]
    match kernel:
        case Polynomial(degree, gamma, coef0):
            return (gamma * sum(a * b for a, b in pairs) + coef0) ** degree
        case RBF(gamma):
            return mpmath.exp(-gamma * sum((a - b) ** 2 for a, b in pairs))
        case Laplacian(gamma):
            return mpmath.exp(-gamma * sum(abs(a - b) for a, b in pairs))
        case ChiSquare(gamma):
            return mpmath.exp(-gamma * sum((a - b) ** 2 / (a + b) for a, b in pairs if a + b))
    return exact_value(kernel.left, x, z) * exact_value(kernel.right, x, z)


@given(
    st.sampled_from([RBF(0.7), RBF(90), Laplacian(2), ChiSquare(2), Polynomial(3, 0.3, 1)])
    | st.just(RBF(90) * Polynomial(2)),
    st.sampled_from([0, 30, 1e8]),
    st.integers(0, 1000),
)
def test_scores_lie_within_their_stated_errors(kernel, offset, seed):
    X = histograms(12, seed)
    X[::2, :2] += offset
    coefs, rows = np.random.default_rng(seed).normal(size=12) * 1e4, np.arange(12)
    gram = Gram(kernel, X)
    with mpmath.workdps(80):
        exact = [
            sum(c * exact_value(kernel, x, z) for c, z in zip(coefs, X, strict=True)) for x in X
        ]
        for table in (gram.scores(rows, rows, coefs), gram.precise_scores(rows, rows, coefs)):
            for value, (high, low, error) in zip(exact, table.T, strict=True):
                assert abs(value - high - low) <= error
    # The allowance of the precise ones must be too small to hide a float64 rounding.
    assert (table[2] < 1e-20 * np.abs(coefs).sum() * gram.lengths.max() ** 2).all()


def test_precise_scores_are_kept_only_for_the_same_terms():
    X, kernel, every = histograms(12, 0), RBF(0.5), np.arange(12)
    gram, coefs = Gram(kernel, X), np.random.default_rng(0).normal(size=6)
    for rows, columns, sign in [([3, 1, 3], 0, 1), ([1, 7], 0, 1), ([7], 0, -1), ([7, 2], 6, -1)]:
        own = every[columns:][:6]
        exact = [[float(exact_value(kernel, X[i], X[j])) for j in own] for i in rows]
        found = gram.precise_scores(np.array(rows), own, sign * coefs)[0]
        assert found == pytest.approx(exact @ (sign * coefs), abs=1e-14)


def test_spectrum_counts_shared_substrings():
    strings, y = ["abab", "baba", "aabb", "bbbb", "a"], [1, 1, 0, 0, 0]
    counts = [Counter(s[i : i + 2] for i in range(len(s) - 1)) for s in strings]
    expected = [[sum(a[word] * b[word] for word in a) for b in counts] for a in counts]
    assert Spectrum(2)(strings).tolist() == expected
    solution = svmqp.solve(svmqp.HardMargin(strings, y, kernel=Spectrum(2)))
    assert solution.predict(["ababab", "bbbbzz"]).tolist() == [1, 0]


def test_custom_takes_any_objects():
    sets = [{1, 2}, {2, 3}, {7}, {7, 8, 9}]
    kernel = Custom(lambda A, B: [[len(a & b) for b in B] for a in A])
    solution = svmqp.solve(svmqp.HardMargin(sets, [0, 0, 1, 1], kernel=kernel))
    assert solution.predict([{1, 2, 3}, {7, 9}]).tolist() == [0, 1]


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_scale_gamma_counts_a_weight_as_copies(store):
    X, weights = histograms(9, 0), np.arange(9)
    expected = 1 / (7 * np.repeat(X, weights, axis=0).var())
    assert scale_gamma(store(X), weights * 1.0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(), "one of gamma and sigma"),
        (lambda: RBF(1, sigma=1), "one of gamma and sigma"),
        (lambda: Polynomial(2.5), "whole number"),
        (lambda: -1 * Linear(), "0 or more"),
        (lambda: Precomputed() + Linear(), "Combine the matrices"),
        (lambda: ChiSquare(1)([[1, 2], [3, -4]]), "negative at row 1, column 1"),
        (lambda: Spectrum(2)(["ab", 3]), "row 1"),
        (lambda: Linear()([[1, 2]], [[1, 2, 3]]), "features must match"),
        (lambda: Custom(lambda A, B: A)([[1, 2, 3]]), "a column for each point of B"),
        (lambda: Custom(lambda A, B: A * np.nan)([[1]]), "NaN"),
        (lambda: svmqp.solve(svmqp.OneClass([[1, 2, 3]], kernel=Precomputed())), "square"),
        (lambda: svmqp.solve(svmqp.OneClass([1e90], kernel=Polynomial(3))), "overflows"),
    ],
)
def test_misuse_names_its_cause(make, message):
    with pytest.raises(svmqp.InputError, match=message):
        make()


@pytest.mark.parametrize(("dtype", "ulps"), [(np.float64, 1), (np.float32, 8)])
def test_the_compiled_exponential_is_as_good_as_its_format(dtype, ulps):
    x = np.random.default_rng(0).uniform(0, 4, 2000).astype(dtype).astype(np.float64)
    tiles = Laplacian(1.0).tiles(np.append(0.0, x)[:, None])
    values = tiles.product(np.arange(1, 2001), np.array([0]), np.ones(1, dtype))
    with mpmath.workprec(100):
        errors = [abs(float(v) * mpmath.exp(at) - 1) for v, at in zip(values, x, strict=True)]
    assert max(errors) <= ulps * np.finfo(dtype).eps

"""The Gram of functionals, against the dense matrix in extended precision."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse

from svmqp.certificate.scores import score_parts
from svmqp.errors import NotConvexError
from svmqp.kernels import RBF, Custom, Linear, Polynomial, Sigmoid
from svmqp.kernels.functionals import combinations, gram_of_functionals
from svmqp.kernels.gram import Gram

COUNT = 90


def functionals(rng, points, most, long):
    A = np.zeros((COUNT, points))
    for row in A:
        count = rng.integers(most + 1)
        row[rng.choice(points, count, replace=False)] = rng.normal(size=count)
    A[:long] = rng.normal(size=(long, points))
    if long > 1:
        A[1] = -A[0]
    return sparse.csr_array(A)


def example(name):
    rng = np.random.default_rng(0)
    X, Z = rng.normal(size=(50, 3)), rng.normal(size=(40, 2))
    rbf, cubic = Gram(RBF(gamma=0.4), X), Gram(Polynomial(3, gamma=0.5, coef0=1.0), Z)
    linear, custom = Gram(Linear(), X), Gram(Custom(lambda A, B: (A @ B.T + 1) ** 2), Z)
    grams, most, long, F = {
        "points": ([rbf], 1, 0, None),
        "contrast": ([rbf], 1, 2, None),
        "pairs": ([rbf], 2, 0, None),
        "many long": ([rbf], 2, 20, None),
        "outputs": ([rbf] * 4, 2, 1, None),
        "mixed": ([rbf, cubic, linear, rbf, custom], 3, 2, rng.normal(size=(COUNT, 2))),
        "sparse extra": ([cubic], 1, 0, sparse.eye_array(COUNT, 5, format="csr")),
        "linear": ([linear], 2, 1, rng.normal(size=(COUNT, 2))),
        "linear outputs": ([linear] * 9, 1, 0, None),
        "linear outputs and extra": ([linear] * 3, 2, 0, rng.normal(size=(COUNT, 2))),
    }[name]
    parts = [(gram, functionals(rng, gram.size, most, long)) for gram in grams]
    F_dense = np.zeros((COUNT, 0)) if F is None else sparse.csr_array(F).toarray()
    total = F_dense.astype(np.longdouble) @ F_dense.T
    for gram, A in parts:
        high, low = gram.kernel.precise_block(gram.X, gram.X)
        A = A.toarray().astype(np.longdouble)
        total += A @ (high.astype(np.longdouble) + low) @ A.T
    return gram_of_functionals(parts, F), total, parts, F_dense


KERNELS = ["points", "contrast", "pairs", "many long", "outputs", "mixed", "sparse extra"]
LINEAR = ["linear", "linear outputs", "linear outputs and extra"]


@pytest.mark.parametrize("name", KERNELS + LINEAR)
def test_blocks_and_products(name):
    gram, K, _, _ = example(name)
    rng, K = np.random.default_rng(1), K.astype(float)
    rows, columns = np.arange(0, COUNT, 2), np.append(rng.permutation(COUNT)[:30], [0, 1])
    coefs, size = rng.normal(size=32), np.abs(K).max()
    assert gram.size == COUNT
    assert np.allclose(pickle.loads(pickle.dumps(gram)).matrix() if name != "mixed" else K, K)
    assert np.allclose(gram.tiles.block(rows, columns), K[rows][:, columns], 0, 1e-14 * size)
    assert np.allclose(gram.tiles.diagonal(), K.diagonal(), 0, 1e-14 * size)
    assert (gram.lengths**2 >= K.diagonal() * (1 - 1e-12)).all()
    for dtype, tolerance in ((np.float64, 1e-13), (np.float32, 1e-4)):
        product = gram.tiles.product(rows, columns, coefs.astype(dtype))
        assert np.allclose(product, K[rows][:, columns] @ coefs, 0, tolerance * size)
    flips = sparse.diags_array(rng.choice([-1.0, 1.0], COUNT), format="csr")[rows]
    assert np.allclose(combinations(gram, flips).matrix(), flips @ K @ flips.T, 0, 1e-14 * size)


@pytest.mark.parametrize("name", KERNELS)
def test_scores_are_within_their_allowances(name):
    gram, K, _, _ = example(name)
    every, coefs = np.arange(COUNT), np.random.default_rng(2).normal(size=COUNT)
    truth, size = K @ coefs, (np.abs(K) @ np.abs(coefs)).max()
    values, errors = gram.tiles.scores(every, every, coefs)
    assert (np.abs(values - truth) <= errors).all()
    assert errors.max() < 1e-12 * size
    high, low, errors = gram.precise_scores(every, every, coefs)
    assert np.abs(high.astype(np.longdouble) + low - truth).max() < 2e-18 * size
    assert errors.max() < 1e-25 * size
    block = gram.decimal_block(every[:8]).astype(float)
    assert np.allclose(block, K[:8, :8].astype(float), 0, 1e-15 * size)


@pytest.mark.parametrize("name", LINEAR)
def test_explicit_features_stand_side_by_side(name):
    gram, _, parts, F = example(name)
    expected = np.hstack([A @ part.features for part, A in parts] + [F])
    assert np.allclose(sparse.csr_array(gram.features).toarray(), expected)
    rng, tiles = np.random.default_rng(0), gram.feature_tiles
    for rows in (np.arange(COUNT), np.array([3, 7])):
        w, coefs = rng.normal(size=expected.shape[1]), rng.normal(size=len(rows))
        for values in (tiles.times(rows, w), tiles.precise_times(rows, w)[0]):
            assert np.allclose(values, expected[rows] @ w)
        for values in (tiles.combine(rows, coefs), tiles.precise_combine(rows, coefs)[0]):
            assert np.allclose(values, coefs @ expected[rows])


@pytest.mark.parametrize("kernel", [RBF(gamma=0.3), Polynomial(3, gamma=0.2, coef0=1.0)])
def test_contrasts_of_many_tiles_are_within_their_allowances(kernel):
    rng = np.random.default_rng(0)
    points, A = Gram(kernel, rng.normal(size=(2300, 4))), rng.normal(size=(3, 2300))
    gram = gram_of_functionals(
        [(points, sparse.vstack([sparse.csr_array(A), sparse.eye_array(2300)]))]
    )
    every, first = np.arange(gram.size), np.arange(3)
    values, errors = gram.tiles.scores(every, first, np.array([1.0, -2.0, 0.5]))
    high, low, _ = gram.precise_scores(every, first, np.array([1.0, -2.0, 0.5]))
    assert (np.abs(values - high - low) <= errors).all()
    assert (errors < 1e-13 * gram.lengths * gram.lengths[first].sum()).all()


@pytest.mark.parametrize("name", ["pairs", "contrast", "outputs", "mixed"])
def test_each_function_is_scored_at_its_own_points(name):
    gram, _, parts, _ = example(name)
    beta = np.random.default_rng(3).normal(size=COUNT)
    for (own, A), scores in zip(parts, score_parts(gram, parts, beta), strict=True):
        every = np.arange(own.size)
        high, low, _ = own.precise_scores(every, every, beta @ A)
        slack = 1e-13 * (own.features is not None)
        assert (np.abs(scores.high - high - low) <= scores.error + slack).all()
        assert scores.error.max() < 1e-11 * np.abs(high).max()


def test_a_part_that_is_not_convex_is_refused():
    X = np.random.default_rng(0).normal(size=(30, 2))
    gram = gram_of_functionals([(Gram(Sigmoid(gamma=2.0, coef0=-1.0), X), sparse.eye_array(30))])
    with pytest.raises(NotConvexError):
        gram.convexity(False)


@pytest.mark.parametrize("size", [1.0, 1e6])
def test_scores_near_a_start_need_only_the_changes(size, monkeypatch):
    gram, K, _, _ = example("contrast")
    every, start = np.arange(COUNT), np.random.default_rng(3).normal(size=COUNT)
    start[5] *= size
    assert np.allclose(gram.tiles.product(every, every, start), K.astype(float) @ start)
    own = gram.tiles.spaces[0].gram.tiles
    monkeypatch.setattr(own, "scores", scores := Mock(wraps=own.scores))
    coefs = np.where(every < 8, 0.1, start)
    values, errors = gram.tiles.scores(every, every, coefs)
    assert (np.abs(values - K @ coefs) <= errors).all()
    assert errors.max() < 1e-11 * size
    assert 0 < len(scores.call_args.args[1]) <= 6

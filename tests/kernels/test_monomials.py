"""A polynomial kernel on unscaled data, where only its monomials can hold the optimum."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp.kernels import Polynomial
from svmqp.kernels.monomials import Monomials

KERNEL = Polynomial(3, gamma=0.3, coef0=2)
exactly = np.frompyfunc(Fraction, 1, 1)


def gram_of(kernel, X):
    return svmqp.OneClass(X, kernel=kernel).gram


def unscaled(n=60, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((n, 2))
    return X * (900, 3), X[:, 0] + 0.3 * random.normal(size=n) > X[:, 1]


def exact_gram(kernel, A, B):
    products = exactly(A) @ exactly(B).T
    return (Fraction(kernel.gamma) * products + Fraction(kernel.coef0)) ** kernel.degree


@pytest.fixture(scope="module")
def solution():
    return svmqp.solve(svmqp.SoftMargin(*unscaled(), kernel=KERNEL))


@pytest.mark.parametrize("kernel", [KERNEL, Polynomial(3), Polynomial(4, 0.01, 1)])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_the_monomials_give_the_kernel_to_double_double(kernel, store):
    X, _ = unscaled(8)
    high, low = gram_of(kernel, store(X)).kernel.precise_features(store(X))
    features = exactly(high) + exactly(low)
    assert np.abs(features @ features.T / exact_gram(kernel, X, X) - 1).max() < 1e-30


def test_the_certificates_products_are_those_of_the_unrounded_features():
    X, _ = unscaled(8)
    gram, rows = gram_of(Polynomial(3, 0.3), X), np.arange(8)
    features = exactly(gram.kernel.precise_features(X)).sum(axis=0)
    w, coefs = (
        np.linalg.svd(gram.tiles.features[:3])[2][-1],
        np.linalg.svd(gram.tiles.features)[0][:, -1].copy(),
    )
    high, low, sizes = gram.tiles.precise_times(rows, w)
    assert (np.abs(exactly(high) + exactly(low) - features @ exactly(w)) < 1e-30 * sizes).all()
    combined = (exactly(coefs) @ features).astype(float)
    assert gram.tiles.precise_combine(rows, coefs)[0] == pytest.approx(combined, rel=1e-10, abs=0)


def test_an_unscaled_cubic_is_certified_for_the_kernel_as_stated(solution):
    X, signs = solution.svm.X, solution.svm.signs
    assert solution.status == "optimal"
    assert solution.svm.kernel == KERNEL
    assert repr(solution.model.kernel) == repr(KERNEL)
    beta = exactly(solution.alpha * signs)
    beta[np.argmin(np.abs(solution.alpha - 0.5))] -= beta.sum()
    dual = beta @ exactly(signs) - beta @ exact_gram(KERNEL, X, X) @ beta / 2
    assert solution.certificate.dual <= dual <= solution.certificate.primal
    assert solution.decision_function(X) == pytest.approx(solution.scores, abs=1e-10)


def test_a_saved_model_predicts_the_same(solution, tmp_path):
    solution.save(tmp_path / "model")
    new, _ = unscaled(seed=1)
    loaded = svmqp.load(tmp_path / "model")
    assert np.array_equal(loaded.decision_function(new), solution.decision_function(new))


@pytest.mark.parametrize(("degree", "width"), [(3, 10**8), (10**9, 1), (10**9, 10**8)])
def test_a_file_cannot_ask_for_absurdly_many(degree, width):
    with pytest.raises(svmqp.TooLargeError):
        Monomials(degree, width=width)


def test_scaled_data_keeps_the_kernel_and_a_part_keeps_the_wholes_choice():
    X, _ = unscaled()
    assert gram_of(KERNEL, X / 900).feature_tiles is None
    assert gram_of(KERNEL, X).subset(np.flatnonzero(X[:, 0] < 60)[:1]).feature_tiles is not None


def test_what_may_be_stated_does_not_depend_on_the_route():
    with pytest.raises(svmqp.InputError):
        svmqp.SoftMargin(*unscaled(), kernel=KERNEL, penalty="l1")


def test_a_hard_margin_is_refused_with_a_witness():
    X, y = unscaled()
    with pytest.raises(svmqp.NotSeparableError, match=r"Polynomial\(degree=3") as caught:
        svmqp.solve(svmqp.HardMargin(X, y, kernel=KERNEL))
    coefs = exactly(caught.value.witness * np.where(y, 1, -1))
    K = exact_gram(KERNEL, X, X)
    assert coefs @ K @ coefs < 1e-20 * (abs(coefs) @ K @ abs(coefs))


@pytest.mark.parametrize("noun", [svmqp.SoftMargin, svmqp.NuMargin])
def test_a_proof_is_about_the_kernel_as_stated(noun):
    solution = svmqp.solve(noun(*unscaled(), 0.8, kernel=KERNEL))
    proof, bounds = svmqp.prove(solution), solution.certificate
    assert proof.dual <= proof.exact.objective <= proof.primal
    assert bounds.dual <= proof.exact.objective <= bounds.primal
    assert proof.gap < 1e-9


def test_an_estimator_looks_as_it_does_on_the_kernel_and_is_verified():
    X, y = unscaled()
    model = svmqp.SVC(kernel="poly", gamma=1).fit(X, y)
    assert not hasattr(model, "coef_")
    assert model.dual_coef_.shape == (1, len(model.support_vectors_))
    assert svmqp.verify_model(model, X, y).optimal


def test_columns_that_training_never_saw_change_nothing(solution):
    X, _ = unscaled(seed=1)
    wider = solution.model._widened(3).decision_function(np.c_[X, X[:, 0]])
    assert wider == pytest.approx(solution.decision_function(X))

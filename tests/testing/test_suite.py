from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.metrics.pairwise import polynomial_kernel

import svmqp
from svmqp.kernels import RBF
from svmqp.testing import instances

SUITE = {instance.name: instance for instance in instances()}
exactly = np.vectorize(Fraction, otypes=[object])


def check_conditions(instance, alpha, margins, norm, slack):
    C = instance.svm.C
    assert 0 <= min(alpha) <= max(alpha) <= C
    assert abs(alpha @ instance.svm.y) <= slack
    assert all(margins[alpha < C] >= 1 - slack)
    assert all(margins[alpha > 0] <= 1 + slack)
    primal = norm / 2 + Fraction(C) * np.maximum(1 - margins, 0).sum()
    assert abs(primal - Fraction(instance.objective)) <= slack * primal


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_every_seed_plants_optima_in_float32_inputs(seed):
    for instance in instances(seed):
        svm, kernel = instance.svm, instance.svm.kernel
        for value in (svm.X, svm.C, *vars(kernel).values()):
            assert np.array_equal(np.float32(value).astype(float), value), instance.name
        if instance.w is not None:
            X, alpha, w = map(exactly, (svm.X, instance.alpha, instance.w))
            assert list((alpha * svm.y) @ X) == list(w)
            check_conditions(instance, alpha, svm.y * (X @ w - Fraction(instance.b)), w @ w, 0)
            continue
        if isinstance(kernel, RBF):
            K = np.exp(-kernel.gamma * np.square(svm.X[:, None] - svm.X).sum(axis=2))
        else:
            K = polynomial_kernel(svm.X, **vars(kernel))
        beta = instance.alpha * svm.y
        margins = svm.y * (K @ beta - instance.b)
        check_conditions(instance, instance.alpha, margins, beta @ K @ beta, 1e-11)


@pytest.mark.parametrize("name", SUITE)
def test_the_engine_and_the_proof_find_what_was_planted(name):
    instance = SUITE[name]
    solution = svmqp.solve(instance.svm)
    assert solution.objective == pytest.approx(instance.objective, rel=1e-9, abs=0)
    if instance.w is not None:
        exact = svmqp.prove(solution).exact
        assert (exact.objective, list(exact.w)) == (instance.objective, list(instance.w))


def test_instances_are_what_their_names_say():
    def free(name):
        return np.sum((SUITE[name].alpha > 0) & (SUITE[name].alpha < SUITE[name].svm.C))

    assert free("no_free_vector") == free("tiny_C") == 0
    assert free("rank_deficient") > 2 * np.linalg.matrix_rank(SUITE["rank_deficient"].svm.X)
    assert SUITE["separable"].alpha.max() < SUITE["separable"].svm.C
    assert not SUITE["zero_weights"].w.any()
    assert np.bincount(SUITE["imbalanced"].svm.y > 0).tolist() == [250, 10]
    assert SUITE["wide"].svm.X.shape[1] > SUITE["wide"].svm.n_samples
    spreads = SUITE["unscaled"].svm.X.std(axis=0)
    assert spreads.max() > 1e4 * spreads.min()
    svm = SUITE["duplicates"].svm
    assert set(map(tuple, svm.X[svm.y > 0])) & set(map(tuple, svm.X[svm.y < 0]))


def test_the_seed_alone_decides_the_data():
    again, other = (instances(seed, kernels="rbf")[0].svm.X for seed in (0, 1))
    assert np.array_equal(again, SUITE["rbf"].svm.X)
    assert not np.array_equal(other, again)


@pytest.mark.parametrize(
    "arguments",
    [{"seed": -1}, {"seed": 0.5}, {"kernels": []}, {"kernels": "x"}, {"kernels": RBF(1)}],
)
def test_bad_arguments(arguments):
    with pytest.raises(svmqp.InputError, match=next(iter(arguments))):
        instances(**arguments)

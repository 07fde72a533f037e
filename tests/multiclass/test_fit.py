import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics.pairwise import rbf_kernel

import svmqp
from svmqp import HardMargin, InputError, NuMargin, OneClass, Regression, SoftMargin
from svmqp.conventions import MeanLoss
from svmqp.kernels import RBF, Landmarks, Precomputed
from svmqp.multiclass import ManyClasses, describe, fit

X, y = load_iris(return_X_y=True)
SCHEMES = pytest.mark.parametrize("scheme", ["ovo", "ovr"])


@pytest.mark.parametrize(
    ("kind", "targets"), [(SoftMargin, y == 1), (Regression, X[:, 0]), (OneClass, None)]
)
def test_one_machine_is_the_noun_itself(kind, targets):
    problem = describe(kind, X, targets, kernel=RBF(0.5))
    assert type(problem) is kind
    result = fit(problem)
    assert result.objective == svmqp.solve(problem).objective
    assert_array_equal(result.support, result.solutions[0].support)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(3, 6), st.sampled_from(["ovo", "ovr"]), st.integers(0, 1000))
def test_the_model_is_its_machines_with_each_support_vector_once(classes, scheme, seed):
    points, labels = make_blobs(50, centers=classes, cluster_std=3, random_state=seed)
    result = fit(describe(SoftMargin, points, labels, multi_class=scheme, kernel=RBF(0.1)))
    separately = np.column_stack([each.decision_function(points) for each in result.solutions])
    assert_allclose(result.model.machine_scores(points), separately, atol=1e-12)
    used = {
        row for s, at in zip(result.solutions, result.rows, strict=True) for row in at[s.support]
    }
    assert_array_equal(result.model.anchors, points[sorted(used)])


@SCHEMES
def test_landmarks_are_all_the_rows_in_every_machine(scheme):
    K = rbf_kernel(X, gamma=0.5)
    expected = fit(describe(SoftMargin, K, y, multi_class=scheme)).decision_function(K)
    for kernel, data in ((RBF(0.5), X), (Precomputed(), K)):
        result = fit(describe(SoftMargin, data, y, multi_class=scheme, kernel=Landmarks(kernel)))
        assert_allclose(result.decision_function(data), expected, atol=1e-7)


def test_a_convention_counts_a_machines_rows_without_class_weights():
    common = {"class_weight": {1: 3.0}, "kernel": RBF(0.5)}
    mean = fit(describe(SoftMargin, X, y, C=MeanLoss(200.0), **common))
    standard = fit(describe(SoftMargin, X, y, C=1.0, **common))
    assert_allclose(mean.decision_function(X), standard.decision_function(X), atol=1e-9)


def test_a_variant_gets_each_machines_rows():
    def capped(p, cap, length):
        assert_array_equal(length, p.X[:, 0])
        return p.extend(constraints=[p.w <= cap])

    problem = ManyClasses(
        SoftMargin, X, y, change=capped, params={"cap": 0.5}, row_data={"length": X[:, 0]}
    )
    assert_allclose(fit(problem).model.coefs.max(axis=1), 0.5, atol=1e-6)


@SCHEMES
def test_a_saved_model_predicts_the_same(scheme, tmp_path):
    names = np.array(["setosa", "versicolor", "virginica"])[y]
    result = fit(describe(SoftMargin, X, names, multi_class=scheme, kernel=RBF(0.5)))
    result.save(tmp_path / "iris.model")
    assert_array_equal(svmqp.load(tmp_path / "iris.model").predict(X), result.predict(X))


def test_an_inseparable_pair_is_named_with_a_witness_on_all_the_rows():
    with pytest.raises(svmqp.NotSeparableError, match="class 1 against 2") as caught:
        fit(describe(HardMargin, X, y))
    witness = caught.value.witness
    assert not witness[y == 0].any()
    assert_allclose(witness[y == 1] @ X[y == 1], witness[y == 2] @ X[y == 2], atol=1e-8)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_uncertified_machines_warn_once(n_jobs):
    problem = describe(SoftMargin, X, y, kernel=RBF(0.5))
    with pytest.warns(svmqp.NotOptimalWarning, match="3 of 3 machines") as caught:
        result = fit(problem, time_limit=0, n_jobs=n_jobs)
    assert len(caught) == 1
    assert result.status == "user_limit"


def test_refusals_come_before_any_solve():
    with pytest.raises(InputError, match=r"against 2: nu is 0\.5.*0\.181818"):
        describe(NuMargin, X[:105], y[:105], nu=0.5)
    with pytest.raises(InputError, match="HardMargin has no class_weight"):
        describe(svmqp.HardMargin, X, y, class_weight="balanced")
    with pytest.raises(svmqp.TooLargeError, match="regression"):
        describe(SoftMargin, np.arange(2000.0), np.arange(2000))


@pytest.mark.parametrize("mask", [y > 0, y >= 0], ids=["some", "all"])
def test_a_subset_may_be_given_as_a_mask(mask):
    part = describe(SoftMargin, X, y).subset(mask)
    assert_array_equal(part.X, X[mask])
    assert_array_equal(part.y, y[mask])


def test_a_variant_of_many_classes_checks_its_arguments():
    problem = describe(SoftMargin, X, y)
    with pytest.raises(TypeError, match="parms"):
        svmqp.Variant(problem, lambda p, cap=1: p, parms={"cap": 2})
    with pytest.raises(InputError, match="a function of its primal"):
        svmqp.Variant(problem, None)

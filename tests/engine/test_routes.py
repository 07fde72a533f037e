"""Each of the engine's routes, judged by a gap that is worked out here in plain NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import svmqp
from svmqp.engine import active_set, clock, watching
from svmqp.kernels import RBF, Linear, Polynomial


def plain_gap(solution, K):
    svm, alpha = solution.svm, solution.alpha
    y, beta = svm.signs, solution.alpha * solution.svm.signs
    assert ((alpha >= 0) & (alpha <= svm.C)).all()
    assert abs(beta.sum()) <= 1e-14 * alpha.sum()
    scores = K @ beta
    primal = beta @ scores / 2 + svm.C * np.maximum(0, 1 - y * (scores - solution.b)).sum()
    return 1 - (alpha.sum() - beta @ scores / 2) / primal


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


@pytest.mark.parametrize(
    ("n", "p", "C", "gamma"),
    [(2500, 4, 10, 0.3), (1500, 2, 1e4, 0.5), (1200, 8, 100, 0.3), (2800, 10, 10, 3)],
    ids=["shrinking", "large C", "large block", "conjugate gradients"],
)
def test_kernels(n, p, C, gamma, overlapping):
    X, y = overlapping(n, p)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, C, kernel=RBF(gamma)))
    assert solution.gap <= 1e-10
    assert abs(plain_gap(solution, rbf(X, gamma))) <= 1e-10


@pytest.mark.parametrize(
    ("n", "p", "density"),
    [(2500, 20, 1), (2500, 80, 0.1), (60, 900, 1), (1500, 20_000, 0.002)],
    ids=["few dense", "few sparse", "more features than rows", "many sparse"],
)
def test_features(n, p, density):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, format="csr", rng=random)
    scores = X @ random.normal(size=p) + 0.5 * random.normal(size=n)
    solution = svmqp.solve(
        svmqp.SoftMargin(X if density < 1 else X.toarray(), scores > np.median(scores))
    )
    assert abs(plain_gap(solution, (X @ X.T).toarray())) <= 1e-10


def test_more_free_rows_than_a_block_holds(monkeypatch, overlapping):
    monkeypatch.setattr(active_set, "MOST_FREE", 150)
    X, y = overlapping(400, 10)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, 10, kernel=RBF(1)))
    assert np.count_nonzero((solution.alpha > 0) & (solution.alpha < 10)) > 300
    assert abs(plain_gap(solution, rbf(X, 1))) <= 1e-10


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
@pytest.mark.parametrize("other_C", [0.01, 1, 100])
def test_any_start_gives_the_same_optimum(kernel, other_C, overlapping):
    svm = svmqp.SoftMargin(*overlapping(700), kernel=kernel)
    cold = svmqp.solve(svm)
    for start in (svmqp.solve(svm.replace(C=other_C)), np.linspace(-5, 5, 700) * other_C):
        assert svmqp.solve(svm, start=start).scores == pytest.approx(cold.scores, abs=1e-9)


def test_a_start_at_the_optimum_needs_no_rounds(monkeypatch, overlapping):
    svm = svmqp.SoftMargin(*overlapping(2000), kernel=RBF(0.3))
    start = svmqp.solve(svm)
    monkeypatch.setattr("svmqp.engine.decomposition.smo", None)
    assert svmqp.solve(svm, start=start).objective == pytest.approx(start.objective, rel=1e-12)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
@pytest.mark.parametrize("ticks", [0, 3, 6])
def test_a_time_limit_leaves_true_bounds(kernel, ticks, monkeypatch, overlapping):
    svm = svmqp.SoftMargin(*overlapping(3000), 10, kernel=kernel)
    optimum = svmqp.solve(svm).objective
    readings = iter(range(10_000))
    monkeypatch.setattr(clock, "time", type("Ticks", (), {"monotonic": readings.__next__}))
    gaps = []
    with watching(gaps.append), pytest.warns(svmqp.NotOptimalWarning, match="time limit"):
        stopped = svmqp.solve(svm, time_limit=ticks)
    assert stopped.status == "user_limit"
    assert stopped.certificate.dual < optimum < stopped.certificate.primal < np.inf
    assert len(gaps) >= ticks


def test_an_optimum_that_float64_cannot_hold_warns_with_true_bounds():
    # w is the constant and the linear term of a cubic; the rest cancels to twenty digits.
    svm = svmqp.SoftMargin(1e5 + np.arange(6), [0, 1, 0, 0, 1, 1], kernel=Polynomial(3, coef0=1))
    with pytest.warns(svmqp.NotOptimalWarning, match="float64 cannot hold"):
        solution = svmqp.solve(svm)
    proof = svmqp.prove(solution)
    assert solution.status == "optimal_inaccurate"
    assert solution.certificate.dual <= proof.upper
    assert proof.lower <= solution.certificate.primal


@pytest.mark.parametrize("mode", ["free", "penalized", "none"])
@pytest.mark.parametrize(("kernel", "power"), [(Linear(), 1), (Polynomial(2, coef0=1), 2)])
def test_a_witness_is_a_point_in_both_hulls(kernel, power, mode, overlapping):
    X, y = overlapping(1200, 4)
    with pytest.raises(svmqp.NotSeparableError) as caught:
        svmqp.solve(svmqp.HardMargin(X, y, kernel=kernel, intercept_mode=mode))
    witness = caught.value.witness
    assert witness.min() >= 0
    assert witness.sum() == pytest.approx(1 if mode == "none" else 2)
    features = X if power == 1 else np.einsum("ij,ik->ijk", *[np.c_[X, np.ones(1200)]] * 2)
    assert np.abs(np.tensordot(witness * y, features, 1)).max() < 1e-13


def test_a_witness_in_hundreds_of_polynomial_features():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1500, 10)), random.choice([-1, 1], 1500)
    with pytest.raises(svmqp.NotSeparableError) as caught:
        svmqp.solve(svmqp.HardMargin(X, y, kernel=Polynomial(3, coef0=1)))
    Z = np.c_[X, np.ones(1500)]
    assert np.abs(np.einsum("n,ni,nj,nk", caught.value.witness * y, Z, Z, Z)).max() < 1e-10


def test_the_same_point_with_both_labels_is_a_witness_under_any_kernel():
    with pytest.raises(svmqp.NotSeparableError) as caught:
        svmqp.solve(svmqp.HardMargin([1, 0.0, 2, -0.0], [0, 0, 1, 1], kernel=RBF(1)))
    assert caught.value.witness.tolist() == [0, 1, 0, 1]


def test_a_margin_under_the_kernels_rounding_is_still_found():
    svm = svmqp.HardMargin([-1, 0, 2.0**-30, 1], [0, 0, 1, 1], kernel=Polynomial(1, coef0=1))
    assert svmqp.solve(svm).margin == pytest.approx(2.0**-31)

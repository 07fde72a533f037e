"""Each of the engine's routes, judged by a gap that is worked out here in plain NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import svmqp
from svmqp import losses
from svmqp.engine import watching
from svmqp.engine.finish import active_set
from svmqp.kernels import RBF, Linear, Polynomial
from svmqp.trace import Trace

pytestmark = pytest.mark.usefixtures("step_by_step")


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
    ("n", "p", "C", "gamma", "route"),
    [
        (200, 4, 10, 0.3, ("active set",)),
        (2500, 4, 10, 0.3, ("SMO", "active set")),
        (1500, 2, 1e4, 0.5, ("SMO", "active set")),
        (1200, 8, 100, 0.3, ("SMO", "active set")),
        (3300, 10, 10, 3, ("SMO", "conjugate gradients")),
    ],
    ids=["one block", "shrinking", "large C", "large block", "conjugate gradients"],
)
def test_kernels(n, p, C, gamma, route, overlapping):
    X, y = overlapping(n, p)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, C, kernel=RBF(gamma)))
    assert solution.trace == Trace(route, None, "converged")
    assert solution.gap <= 1e-10
    assert abs(plain_gap(solution, rbf(X, gamma))) <= 1e-10


@pytest.mark.parametrize(
    ("n", "p", "density", "route"),
    [
        (2500, 20, 1, ("augmented Lagrangian",)),
        (2500, 80, 0.1, ("augmented Lagrangian",)),
        (60, 900, 1, ("active set",)),
        (1500, 20_000, 0.002, ("coordinate descent",)),
    ],
    ids=["few dense", "few sparse", "more features than rows", "many sparse"],
)
def test_features(n, p, density, route):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, format="csr", rng=random)
    scores = X @ random.normal(size=p) + 0.5 * random.normal(size=n)
    solution = svmqp.solve(
        svmqp.SoftMargin(X if density < 1 else X.toarray(), scores > np.median(scores))
    )
    assert solution.trace.route == route
    assert abs(plain_gap(solution, (X @ X.T).toarray())) <= 1e-10


def test_more_free_rows_than_a_block_holds(monkeypatch, overlapping):
    monkeypatch.setattr(active_set, "MOST_FREE", 150)
    monkeypatch.setattr(active_set, "MOST_NEWCOMERS", active_set.NEWCOMERS)
    monkeypatch.setattr("svmqp.engine.kernel.route.is_worth_trying", lambda *_: False)
    sizes, solve_block = [], active_set.solve_block

    def measured(state, variables, *rest):
        sizes.append(len(variables))
        return solve_block(state, variables, *rest)

    monkeypatch.setattr(active_set, "solve_block", measured)
    X, y = overlapping(400, 10)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, 10, kernel=RBF(1)))
    assert sizes
    assert max(sizes) < 400
    assert np.count_nonzero((solution.alpha > 0) & (solution.alpha < 10)) > 300
    assert abs(plain_gap(solution, rbf(X, 1))) <= 1e-10


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)])
def test_progress_reports_change_nothing(kernel, tick, overlapping):
    svm, gaps = svmqp.SoftMargin(*overlapping(1500), 100, kernel=kernel), []
    quiet = svmqp.solve(svm)
    tick()
    with watching(gaps.append):
        assert np.array_equal(svmqp.solve(svm).alpha, quiet.alpha)
    assert gaps[-1] < gaps[0]


RUNGS = (
    "active set",
    "double-double active set",
    "double-double active set with a margin shift",
    "exact-gradient decimal active set",
    "decimal active set",
    "decimal active set with a margin shift",
    "lattice rounding",
)


@pytest.mark.parametrize(
    ("n", "p", "C", "gamma", "rungs"),
    [
        (8, 1, 1e4, 1, 1),
        (8, 1, 1e8, 1e-4, 2),
        (8, 1, 1e10, 1, 3),
        (20, 2, 1e15, 1e-6, 7),
        (24, 2, 1e16, 1e-6, 7),
    ],
)
def test_each_rung_of_precision(n, p, C, gamma, rungs, overlapping):
    pytest.importorskip("flint")
    solution = svmqp.solve(svmqp.SoftMargin(*overlapping(n, p), C, kernel=RBF(gamma)))
    # In between these, which rung succeeds depends on the last bits.
    assert solution.trace.route == RUNGS[: len(solution.trace.route)]
    assert len(solution.trace.route) >= rungs
    assert svmqp.prove(solution).gap <= 1e-9


@pytest.mark.parametrize(
    ("seed", "loss", "mode", "C"),
    [
        (12, losses.Pinball(1.0), "none", 1e7),
        (0, losses.Pinball(0.5), "none", 1e4),
        (12, losses.Pinball(0.5), "penalized", 1e6),
        (12, losses.HuberHinge(0.01), "free", 1e6),
    ],
)
def test_a_large_C_on_rare_categories(seed, loss, mode, C):
    random, n = np.random.default_rng(seed), 1500
    X = np.hstack([
        np.eye(k)[random.choice(k, n, p=random.dirichlet(np.full(k, 0.4)))]
        for k in (5, 8, 16, 7, 14, 6, 5, 2, 30)
    ])  # fmt: skip
    signal = X @ random.normal(size=X.shape[1])
    signal = signal / signal.std() + random.normal(size=n)
    y = np.where(signal > np.quantile(signal, 0.76), 1, -1)
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, C, loss=loss, intercept_mode=mode))
    assert solution.trace.route[0] == "augmented Lagrangian"
    w, b, alpha = solution.w, solution.b, solution.alpha
    is_penalised, v = mode == "penalized", (alpha * y) @ X
    primal = (w @ w + is_penalised * b**2) / 2 + C * loss(1 - y * (X @ w - b)).sum()
    curved = v @ v + is_penalised * (alpha @ y) ** 2 + loss.conjugate.ridge / C * alpha @ alpha
    assert alpha.sum() - curved / 2 == pytest.approx(primal, rel=1e-9)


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

"""Explicit features of every shape: the Newton systems, and each way through the linear route."""

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import losses
from svmqp.engine import Clock
from svmqp.engine.linear.face import descend_face
from svmqp.engine.linear.lagrangian import LEAST_SAMPLE
from svmqp.engine.newton.design import ThreadedDesign
from svmqp.engine.newton.factors import RowsFactor, UnknownsFactor
from svmqp.engine.newton.hessian import Hessian
from svmqp.kernels.features import FeatureTiles
from svmqp.numerics.rows import as_rows, evenly_spread
from svmqp.svms import ManyClasses

pytestmark = pytest.mark.usefixtures("step_by_step")


def bordered(count, width, density):
    """A design whose last variable has no features, and the same as one dense matrix."""
    random = np.random.default_rng(0)
    X = sparse.random_array((count, width), density=density, format="csr", rng=random)
    border = sparse.random_array((count + 1, 3), density=0.6, format="csr", rng=random)
    rows = np.append(random.permutation(count), -1)
    A = np.hstack([X.toarray()[rows] * (rows >= 0)[:, None], border.toarray()])
    features = FeatureTiles(X if density < 1 else X.toarray())
    return ThreadedDesign(features.rows, rows, as_rows(border.sorted_indices())), A


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("kind", [UnknownsFactor, RowsFactor])
def test_a_factor_follows_rows_that_come_and_go(kind, density):
    design, A = bordered(120, 50, density)
    random, factor = np.random.default_rng(1), kind(design)
    ridge, inside = np.append(np.ones(50), [1e-3] * 3), random.random(121) < 0.7
    for scale, flipped in [(1, 0), (1, 0.1), (15, 0.05), (0.25, 0.9), (3, 0.02)]:
        inside ^= random.random(121) < flipped
        inside[-1], variables = scale != 15, np.flatnonzero(inside)
        curvature, vector = scale * (1.0 + variables % 3), random.normal(size=53)
        factor.prepare(variables, curvature)
        factor.factor(ridge)
        matrix = np.diag(ridge) + A[variables].T * curvature @ A[variables]
        assert factor.solve(vector) == pytest.approx(np.linalg.solve(matrix, vector), abs=1e-9)


def test_too_many_unknowns_and_rows_to_factor_are_iterated_on():
    random = np.random.default_rng(0)
    X = sparse.random_array((6000, 7000), density=0.001, format="csr", rng=random)
    hessian, descent = (
        Hessian(ThreadedDesign.of_rows(FeatureTiles(X), False)),
        random.normal(size=7000),
    )
    hessian.update(np.arange(6000), np.full(6000, 2.0), np.ones(7000))
    step, _ = hessian.solve(descent, 1e-5, 0.0, Clock())
    assert step + 2 * X.T @ (X @ step) == pytest.approx(descent, abs=1e-3)


def one_hot(count, levels):
    """Five columns of words, beside a raw age and income."""
    random = np.random.default_rng(0)
    columns = random.integers(levels, size=(count, 5)) + levels * np.arange(5)
    hot = sparse.csr_array((np.ones(5 * count), columns.ravel(), 5 * np.arange(count + 1)))
    age, income = random.integers(18, 80, count), np.round(random.lognormal(10, 0.6, count))
    scores = hot @ random.normal(size=hot.shape[1]) + age / 20 + random.logistic(size=count)
    return sparse.hstack([hot, np.c_[age, income]], format="csr"), scores > np.median(scores)


@pytest.mark.parametrize("is_standardised", [False, True])
def test_categories_do_not_slow_the_iterations(is_standardised):
    """Against the same columns in a random order, in which no category can be seen."""
    random, X = np.random.default_rng(0), one_hot(6000, 300)[0]
    X = sparse.csr_array(X / (X.toarray().std(axis=0) if is_standardised else 1))
    ridge, counts = np.append(np.ones(X.shape[1]), 0.0), []
    for columns in (np.arange(X.shape[1]), random.permutation(X.shape[1])):
        own = X[:, columns].sorted_indices()
        A = sparse.hstack([own, -np.ones((6000, 1))], format="csr")
        hessian = Hessian(ThreadedDesign.of_rows(FeatureTiles(own), True))
        hessian.update(np.arange(6000), np.full(6000, 2.0), ridge)
        wanted = random.normal(size=len(ridge))
        step, _ = hessian.solve(ridge * wanted + 2 * A.T @ (A @ wanted), 1e-10, 0.0, Clock())
        assert step == pytest.approx(wanted, abs=1e-3)
        counts.append(hessian.iterations)
    assert counts[0] < 0.9 * counts[1]


def counts(count):
    """By Zipf's law. The first rows have only the commonest words, and one has none."""
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(1, count), 40)
    ranks = (np.where(owners < 10, 8, 9000) ** random.random(len(owners))).astype(int)
    X = sparse.csr_array((np.ones(len(owners)), (owners, ranks)), (count, 9000))
    scores = X @ random.normal(size=9000)
    return X, scores > np.median(scores)


def test_common_words_do_not_slow_the_iterations_on_a_face():
    X, y = counts(400)
    qp = svmqp.SoftMargin(X, y, loss=losses.LeastSquares()).qp
    features, every, beta, primal = FeatureTiles(X), np.arange(400), np.zeros(400), np.zeros(9001)
    beta[0], lengths = 0.5, np.sqrt(features.squared_norms)
    passes = descend_face(
        features.rows, every, qp.terms, lengths, 1.0, beta, primal, np.array([0.5]), every, 1e-11
    )
    K, ones = (X @ X.T).toarray() + np.diag(qp.ridge), np.ones((400, 1))
    wanted = np.linalg.solve(np.block([[K, -ones], [ones.T, 0]]), np.append(qp.target, 0))
    assert np.append(beta, primal[-1]) == pytest.approx(wanted, abs=1e-9)
    assert primal[:-1] == pytest.approx(beta @ X, abs=1e-12)
    assert passes < 55


def test_sweeps_reach_the_last_digits_beside_a_huge_alpha():
    X, y = words(600)
    X, y = sparse.vstack([X, X[:30]], format="csr"), np.append(y, ~y[:30])
    loss = losses.SquaredHinge()
    solution = svmqp.solve(svmqp.SoftMargin(X, y, 1e4, loss=loss, intercept_mode="none"))
    assert_optimal(solution, X, y, 1e4, loss, "none")
    assert solution.trace.route == (SWEEPS,)


def words(count, twins=0):
    """Unit rows, of which the first few have a near twin that coordinate descent is slow on."""
    random = np.random.default_rng(0)
    X = sparse.random_array((count, 5000), density=0.004, format="csr", rng=random)
    near = X[:twins].copy()
    near.data *= 1 + 0.02 * random.normal(size=near.nnz)
    X = sparse.vstack([X, near], format="csr")
    X = sparse.csr_array(X / np.sqrt(X.power(2).sum(axis=1))[:, None])
    return X, X @ random.normal(size=5000) > 0.3


def embeddings(count, width):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 8)) @ random.normal(size=(8, width))
    X += random.normal(size=(count, width))
    return X, X[:, 0] + random.normal(size=count) > 0


def assert_optimal(solution, X, y, C, loss, mode):
    """By both objectives, worked out here."""
    signs, w, b, alpha = np.where(y, 1.0, -1.0), solution.w, solution.b, solution.alpha
    slacks, v = np.maximum(1 - signs * (X @ w - b), 0), (alpha * signs) @ X
    primal, dual = w @ w / 2, alpha.sum() - v @ v / 2
    if isinstance(loss, losses.Hinge):
        primal += C * slacks.sum()
        assert alpha.max() <= C
    else:
        primal, dual = primal + C * slacks @ slacks, dual - alpha @ alpha / (4 * C)
    if mode == "penalized":
        primal, dual = primal + b * b / 2, dual - (alpha @ signs) ** 2 / 2
    assert alpha.min() >= 0
    assert mode != "free" or abs(alpha @ signs) < 1e-10
    assert primal == pytest.approx(dual, rel=1e-9)
    assert solution.status == "optimal"


NEWTON, SWEEPS = "augmented Lagrangian", "coordinate descent"
SHAPES = {
    "one-hot": (lambda: one_hot(1500, 230), 1, losses.SquaredHinge(), (NEWTON,)),
    "one-hot, hinge": (lambda: one_hot(1200, 210), 1, losses.Hinge(), (NEWTON,)),
    "one-hot, wide": (lambda: one_hot(600, 900), 1, losses.Hinge(), (NEWTON,)),
    "words": (lambda: words(800), 1, losses.SquaredHinge(), (SWEEPS,)),
    "words, hinge": (lambda: words(800), 1, losses.Hinge(), (SWEEPS,)),
    "words, twins": (lambda: words(800, 60), 100, losses.Hinge(), (SWEEPS, ...)),
    "counts": (lambda: counts(600), 1, losses.SquaredHinge(), (SWEEPS,)),
    "counts, hinge": (lambda: counts(600), 1, losses.Hinge(), (SWEEPS, ...)),
    "embeddings": (lambda: embeddings(700, 500), 0.1, losses.Hinge(), (SWEEPS, NEWTON)),
}


@pytest.mark.parametrize("mode", ["free", "penalized", "none"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_each_shape_is_solved_by_its_route(shape, mode, is_compiled, monkeypatch):
    make, C, loss, route = SHAPES[shape]
    if is_compiled:
        monkeypatch.undo()
    X, y = make()
    solution = svmqp.solve(svmqp.SoftMargin(X, y, C, loss=loss, intercept_mode=mode))
    assert_optimal(solution, X, y, C, loss, mode)
    assert solution.trace.route[0] == route[0]
    assert ... in route or solution.trace.route == route


@pytest.mark.parametrize("mode", ["free", "penalized", "none"])
@pytest.mark.parametrize("loss", [losses.Hinge(), losses.SquaredHinge()])
@pytest.mark.parametrize(("classes", "route"), [(3, SWEEPS), (19, SWEEPS), (5, NEWTON)])
def test_one_against_the_rest_is_solved_in_stacks(classes, route, loss, mode, monkeypatch):
    monkeypatch.undo()
    X = (words(300) if route == SWEEPS else embeddings(800, 12))[0]
    y = (X @ np.random.default_rng(1).normal(size=(X.shape[1], classes))).argmax(axis=1)
    settings = {"C": 1, "loss": loss, "intercept_mode": mode}
    fit = svmqp.solve(ManyClasses(svmqp.SoftMargin, X, y, settings, "ovr"))
    assert len(fit.solutions) == classes
    for label, solution in enumerate(fit.solutions):
        assert_optimal(solution, X, y == label, 1, loss, mode)
        assert solution.trace.route == (route,)
    if route == SWEEPS:  # Most sweeps were shared, so few are left for each machine.
        alone = [svmqp.solve(each.svm).trace.iterations for each in fit.solutions]
        assert fit.iterations.sum() < sum(alone)


@pytest.mark.parametrize("loss", [losses.Hinge(), losses.SquaredHinge()])
def test_a_sample_that_misses_a_class_and_a_feature_does_no_harm(loss):
    random, count = np.random.default_rng(0), 8000
    unseen = np.setdiff1d(np.arange(count - 1), evenly_spread(LEAST_SAMPLE, count))
    X, y = np.c_[random.normal(size=(count, 3)), np.zeros(count)], np.zeros(count, bool)
    y[unseen[:40]], X[unseen[20:50], 3] = True, 5.0
    solution = svmqp.solve(svmqp.SoftMargin(X, y, loss=loss))
    assert (solution.status, solution.trace.route) == ("optimal", (NEWTON,))
    assert solution.w == pytest.approx((solution.alpha * np.where(y, 1, -1)) @ X, abs=1e-10)


@pytest.mark.parametrize(
    "settings", [{"loss": losses.Logistic()}, {"loss": losses.SquaredHinge(), "penalty": "l1"}]
)
def test_empty_columns_change_nothing(settings):
    X, y = embeddings(60, 8)
    wide = sparse.csr_array(X) @ sparse.eye_array(500, format="csr")[7::50][:8]
    narrow = svmqp.solve(svmqp.SoftMargin(X, y, **settings))
    cold = svmqp.solve(svm := svmqp.SoftMargin(wide, y, **settings))
    warm = svmqp.solve(svm, start=cold)
    assert warm.trace.start == "kept"
    for solution in (cold, warm):
        assert solution.w[7::50][:8] == pytest.approx(narrow.w, abs=1e-8)
        assert np.count_nonzero(solution.w) == np.count_nonzero(narrow.w)

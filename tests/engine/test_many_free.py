"""Cached lines of K, and conjugate gradients on a stored Hessian."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import svmqp
from svmqp.engine.finish import active_set, large_factor
from svmqp.engine.kernel import hessian, systems
from svmqp.engine.working import WorkingQP
from svmqp.kernels import RBF, cache
from svmqp.kernels.formula_tiles import FormulaTiles
from svmqp.losses import LeastSquares, SquaredHinge

pytestmark = pytest.mark.usefixtures("step_by_step")


def noisy(rows, features):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, features))
    return X, X[:, 0] + random.normal(size=rows) > 0, np.exp(-cdist(X, X, "sqeuclidean") / features)


@pytest.mark.parametrize("lines", [0, 40, 1000])
def test_a_cache_of_any_size_gives_the_same_values(monkeypatch, lines):
    monkeypatch.setattr(cache, "MOST_STORED_BYTES", lines * 8 * 160)
    X, _, K = noisy(150, 250)
    tiles, random = RBF(1 / 250).tiles(X), np.random.default_rng(0)
    with tiles.caching():
        for _ in range(3):
            rows, columns = random.integers(150, size=(2, 70))
            coefs = random.normal(size=70)
            values, errors = tiles.scores(rows, columns, coefs)
            assert (np.abs(values - K[np.ix_(rows, columns)] @ coefs) <= errors).all()
            assert tiles.block(rows, columns) == pytest.approx(K[np.ix_(rows, columns)], abs=1e-14)


def test_a_cache_takes_from_older_lines_what_they_hold():
    K, asked = noisy(600, 3)[2], []

    def fill(out, rows, columns):
        asked.append(len(rows) * len(columns))
        out[: len(rows), : len(columns)] = K[np.ix_(rows, columns)]

    kept = cache.LineCache(600, 1000.0)
    for points in np.random.default_rng(0).permutation(600).reshape(6, 100):
        assert np.array_equal(kept.lines[kept.fetch(points, fill), :600], K[points])
    assert sum(asked) == 100 * (600 + 500 + 400 + 300 + 200 + 100)


def test_a_finish_near_the_optimum_takes_few_bounded_variables(monkeypatch):
    X, y, _ = noisy(2000, 5)
    sizes, solve_block = [], active_set.solve_block

    def counted(state, variables, *rest):
        sizes.append(len(variables) - state.free.sum())
        return solve_block(state, variables, *rest)

    monkeypatch.setattr(active_set, "solve_block", counted)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, 10, kernel=RBF(1.0)))
    assert (solution.status, len(sizes)) == ("optimal", 1)
    assert sizes[0] < 100


def test_a_wide_solve_works_out_each_line_once_and_keeps_none(monkeypatch):
    X, y, _ = noisy(700, 250)
    counts, sweep = [], FormulaTiles._sweep_here

    def counted(self, across, rows, along, columns, coefs, out, at):
        counts.append(len(rows) * len(columns) * (out.dtype == np.float64))
        sweep(self, across, rows, along, columns, coefs, out, at)

    monkeypatch.setattr(FormulaTiles, "_sweep_here", counted)
    svm = svmqp.SoftMargin(X, y, 10, kernel=RBF(1 / 250))
    assert svmqp.solve(svm).status == "optimal"
    assert sum(counts) < 2 * 700**2  # A working set's block may come before its lines.
    assert svm.gram.tiles._cache is None


@pytest.mark.parametrize("room", [2**30, 8 * 100**2])
def test_products_take_in_variables_that_are_not_stored(monkeypatch, room):
    monkeypatch.setattr(hessian, "MOST_STORED_BYTES", room)
    X, y, K = noisy(300, 4)
    problem = WorkingQP(svmqp.SoftMargin(X, y, 2, kernel=RBF(0.25), loss=SquaredHinge()).qp)
    variables, direction = np.arange(20, 290), np.sin(np.arange(270))
    image = hessian.Hessian(problem, np.arange(200), np.float64).times(variables, direction)
    assert image == pytest.approx(K[20:290, 20:290] @ direction + direction / 4, abs=1e-12)


@pytest.mark.parametrize(
    ("features", "C", "options", "needs_rank"),
    [
        (300, 10, {}, False),
        (12, 100, {}, True),
        (12, 100, {"intercept_mode": "none"}, True),
        (3, 1e4, {"loss": LeastSquares()}, True),
    ],
    ids=["well conditioned", "no ridge", "no intercept", "small ridge"],
)
def test_conjugate_gradients_reach_the_factors_answer(
    monkeypatch, features, C, options, needs_rank
):
    X, y, _ = noisy(600, features)
    svm = svmqp.SoftMargin(X, y, C, kernel=RBF(1 / features), **options)
    factored, ranks, factor = svmqp.solve(svm), [], systems.PartialCholesky
    monkeypatch.setattr(active_set, "MOST_FREE", 100)
    monkeypatch.setattr(
        systems, "PartialCholesky", lambda *given: ranks.append(given[-1]) or factor(*given)
    )
    solution = svmqp.solve(svm)
    assert "conjugate gradients" not in factored.trace.route
    assert (solution.status, solution.trace.route[-1]) == ("optimal", "conjugate gradients")
    assert solution.scores == pytest.approx(factored.scores, abs=1e-8)
    assert bool(ranks) == needs_rank


def test_the_factor_by_blocks_leaves_out_a_few_dependent_rows():
    B = np.random.default_rng(0).normal(size=(450, 500))
    B[[70, 300]] = B[[3, 100]]
    A = np.where(np.tri(450, k=-1), np.nan, B @ B.T)
    assert large_factor.factor_in_place(A, 1e-7) == [70, 300]
    kept = np.delete(np.arange(450), [70, 300])
    R = np.linalg.cholesky(B[kept] @ B[kept].T).T
    assert np.abs(np.triu(A)[np.ix_(kept, kept)] - R).max() < 1e-10
    assert large_factor.factor_in_place(B[:, :300] @ B[:, :300].T, 1e-7) is None


def test_the_finish_takes_up_the_factor_by_blocks(monkeypatch):
    X, y, _ = noisy(700, 10)
    X[:8], y[:8] = X[-8:] + 1e-6, y[-8:]
    svm = svmqp.SoftMargin(X, y, 100, kernel=RBF(0.5))
    plain = svmqp.solve(svm)
    monkeypatch.setattr("svmqp.engine.finish.basis.LARGE", 100)
    solution = svmqp.solve(svm)
    assert (solution.status, solution.trace.route) == ("optimal", plain.trace.route)
    assert solution.scores == pytest.approx(plain.scores, abs=1e-9)


def test_a_cache_lasts_until_its_last_user_ends():
    tiles = RBF(1).tiles(noisy(20, 250)[0])
    first, second = tiles.caching(), tiles.caching()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert tiles._cache is not None
    assert tiles._cache is None


@pytest.mark.parametrize("C", [2e4, 5e4])
def test_a_ridge_within_the_rounding_of_float32_takes_few_steps(monkeypatch, C):
    monkeypatch.setattr(active_set, "MOST_FREE", 100)
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1200, 3)), random.choice([-1, 1], 1200)
    solution = svmqp.solve(svmqp.SoftMargin(X, y, C, loss=LeastSquares(), kernel=RBF(0.2)))
    assert (solution.status, solution.trace.route) == ("optimal", ("conjugate gradients",))
    assert solution.trace.iterations < 10
